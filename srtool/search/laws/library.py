"""The small terms and factors from which laws are built, each with its price in nats."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, product
from math import pi, tau
from typing import NamedTuple

import numpy as np

from srtool.search.laws.groups import dimensionless_powers, small_powers
from srtool.search.laws.rows import Rows
from srtool.search.laws.shelf import Shelf
from srtool.search.laws.terms import BRACKET, Factor, Term, applied, bracket, powers_price

FUNCTION_PRICE = 3.0
# For a constant that is not a simple number, and more if it must carry a unit.
CONSTANT_PRICE, _UNIT_PRICE = 3.0, 5.0
# Rows drawn by lot seldom pin down a sine that turns more often than this.
_MOST_RADIANS = 150.0
_SIMPLE = (1.0, 0.5, 2.0, pi, tau)
_WAVES = tuple(np.geomspace(0.3, 15, 24))


class _Shape(NamedTuple):
    """`function(c·u)` for a term u, or `function(1 + c·u)` if it is `shifted`. The c is each of the
    simple `rates` for many u, and gives u each of the typical `sizes` for fewer.
    """

    function: str
    rates: tuple[float, ...]
    sizes: tuple[float, ...]
    plenty: float = 1.0
    shifted: bool = False

    def factor(self, u: Term) -> Factor:
        inside = (u.one, u) if self.shifted else (u,)
        if self.function == "sqrt":  # as a quadratic's root has it
            return bracket(u.one, u.one.with_factor(bracket(*inside), 0.5))
        return Factor(self.function, inside)

    def log_sizes(self, u: np.ndarray) -> np.ndarray:
        if self.function == "expm1":  # without overflow
            return np.maximum(u, 0) + np.log(1e-30 - np.expm1(-np.abs(u)))
        values = applied(self.function, u + self.shifted) + (self.function == "sqrt")
        return np.log(np.abs(values) + 1e-7)


_SHAPES = (
    _Shape(BRACKET, (1, -1), (-3, -1, -0.3, -0.1, 0.1, 0.3, 1, 3), 4, shifted=True),
    _Shape("sin", _SIMPLE, _WAVES),
    _Shape("cos", _SIMPLE, _WAVES),
    _Shape("expm1", (1, -1), (-3, -0.5, 0.1, 0.5, 3)),
    _Shape("logistic", (1, -1), (-5, -2, -0.5, 0.5, 2, 5)),
    _Shape("tanh", (1,), (0.3, 1, 3)),
    _Shape("atan", (1,), (0.3, 1, 3), 0.3),
    _Shape("log", (1,), (0.1, 10), 0.5),
    _Shape("log", (1, -1), (0.3, 3), 0.3, shifted=True),
    _Shape("sqrt", (1, -1), (-0.1, 0.3, 1, 3, 10), 0.5, shifted=True),
)


class Library:
    """`dimensions` has a row for each input, if their units are known. `room` scales its size."""

    def __init__(
        self, rows: Rows, dimensions: np.ndarray | None, functions: Collection[str], room: float
    ) -> None:
        self.rows, self.functions, self.room = rows, functions, room
        inputs = rows.x.shape[1]
        self.dimensions = np.zeros((inputs, 0)) if dimensions is None else dimensions
        self.one = Term(1.0, (0.0,) * inputs)
        self._prices: dict[tuple[float, ...], float] = {}
        powers = small_powers(inputs, int(12_000 * room))
        if self.dimensions.any():
            powers = np.vstack([dimensionless_powers(self.dimensions, int(3000 * room)), powers])
        roots = powers[: int(300 * room)] / 2
        roots = roots[~((roots % 1 != 0) @ rows.negative.any(axis=0))]
        self._stock_terms(np.unique(np.vstack([powers, roots]), axis=0))
        self._shapes = [shape for shape in _SHAPES if shape.function in (*functions, BRACKET)]
        logs, prices, makers = zip(*map(self._factors, self._shapes), strict=True)
        starts = np.cumsum([0, *map(len, prices)])

        kinds = np.repeat(np.arange(len(prices)), np.diff(starts))

        def factor(k: int) -> Term:
            return self.one.with_factor(makers[kinds[k]](k - starts[kinds[k]]))

        self.factors = Shelf(np.vstack(logs), np.concatenate(prices), factor)
        self.kinds = kinds[self.factors.order]

    def price(self, term: Term) -> float:
        """Of all that is inside the term's factors. A coefficient near a simple one costs less."""
        total = 0.0
        for (function, terms), power in term.factors:
            total += (
                FUNCTION_PRICE * (function != BRACKET)
                + (abs(power) != 1)
                + (abs(power) not in (0.5, 1, 2))
            )
            for inner in terms:
                distances = (
                    5 * abs(abs(inner.coefficient) / c - 1) + 0.3 * (c != 1) for c in _SIMPLE
                )
                if inner.powers not in self._prices:
                    self._prices[inner.powers] = float(powers_price(np.array(inner.powers)))
                total += 1 + CONSTANT_PRICE * min(1.0, *distances)
                total += self._prices[inner.powers] + self.price(inner)
        return total

    def functions_of(self, u: Term) -> list[Factor]:
        return [shape.factor(u.scaled(rate)) for shape in self._shapes for rate in shape.rates[:2]]

    def _has_unit(self, powers: np.ndarray) -> np.ndarray:
        return np.abs(powers @ self.dimensions).sum(axis=-1) > 1e-9

    def _extras(self) -> Iterator[tuple[Term, np.ndarray, float]]:
        """What may multiply a monomial: nothing, a sum of two like things, or a sine. Each comes
        with the powers that have its dimension, and with its price.
        """
        eye = np.eye(len(self.one.powers))
        yield self.one, 0 * eye[0], 0.0
        products = [a + b for a, b in combinations(eye, 2)]
        angles: list[tuple[tuple[Term, ...], np.ndarray, float]]
        angles = [((_monomial(row),), row, 2 * row.sum()) for row in (*eye, *products)]
        for (a, b), sign in product([*combinations(eye, 2), *product(eye, products)], (-1.0, 1.0)):
            if not a @ b and abs((a - b) @ self.rows.centres) < 2.5 and not self._has_unit(a - b):
                terms, price = (_monomial(a), _monomial(b, sign)), 1.5 + 3 * b.sum() + (sign > 0)
                yield self.one.with_factor(bracket(*terms)), a, price
                if b.sum() == 1 and sign < 0:
                    yield self.one.with_factor(bracket(*terms), 2.0), 2 * a, price
                    angles.append((terms, a, 4.0))
        for inside, powers, price in angles if "sin" in self.functions else ():
            angle = self.rows.factor(bracket(*inside))
            if np.ptp(angle) > 0.3 and np.abs(angle).max() < _MOST_RADIANS:
                price += _UNIT_PRICE * self._has_unit(powers)
                for name, rate, power in (
                    ("sin", 1, 1),
                    ("cos", 1, 1),
                    ("sin", 1, 2),
                    ("sin", 0.5, 2),
                ):
                    wave = Factor(name, tuple(term.scaled(rate) for term in inside))
                    yield self.one.with_factor(wave, power), 0 * powers, price + power

    def _stock_terms(self, powers: np.ndarray) -> None:
        extras, units, extra_prices = zip(*self._extras(), strict=True)
        own = powers_price(powers)
        powers, own = powers[order := np.argsort(own, kind="stable")], own[order]
        prices = np.array(extra_prices)[:, None] + own
        if self.dimensions.any():
            charges = {
                unit: _UNIT_PRICE * self._has_unit(powers + unit) for unit in set(map(tuple, units))
            }
            prices += [charges[tuple(unit)] for unit in units]
        # Half of the room is kept for plain monomials, and every extra gets in on its own.
        half, mixed = int(8000 * self.room), (prices[1:] - 4 * (own == 0)).ravel()
        plain = np.argsort(prices[0], kind="stable")[:half]
        others = np.argpartition(mixed, half)[:half] if len(mixed) > half else np.arange(len(mixed))
        extra, monomial = np.unravel_index(
            np.concatenate([plain, len(powers) + others]), prices.shape
        )
        chosen = powers[monomial]
        values = self.rows.monomials(chosen) * np.array(list(map(self.rows.term, extras)))[extra]
        self.terms = Shelf(
            values, prices[extra, monomial], lambda k: extras[extra[k]].times(_monomial(chosen[k]))
        )
        self._price_as_arguments(extras, extra[self.terms.order], chosen[self.terms.order])

    def _price_as_arguments(
        self, extras: Sequence[Term], extra: np.ndarray, chosen: np.ndarray
    ) -> None:
        is_wave = np.array([any(f.function != BRACKET for f, _ in e.factors) for e in extras])[
            extra
        ]
        # A function seldom holds a sine, and a bracket seldom holds another. A fit can find a
        # monomial that the library lacks, but not a sum.
        self._in_function = 5.0 * is_wave - ((extra > 0) & ~is_wave) * (
            4.0 - 2 * chosen.any(axis=1)
        )
        self._in_bracket = 1.0 * is_wave + 3.0 * ((extra > 0) & ~is_wave)
        # With a monomial outside, 1 + u and 1 + 1/u are the same factor.
        is_flipped = chosen[np.arange(len(chosen)), (chosen != 0).argmax(axis=1)] < 0
        self._in_bracket[is_flipped & (extra == 0)] = np.inf

    def _factors(self, shape: _Shape) -> tuple[np.ndarray, np.ndarray, Callable[[int], Factor]]:
        terms, is_bracket = self.terms, shape.function == BRACKET
        own_prices = terms.prices + (self._in_bracket if is_bracket else self._in_function)
        count = min(int(2000 * shape.plenty * self.room), np.isfinite(own_prices).sum())
        many = np.argsort(own_prices, kind="stable")[1:count]
        few = many[: int(2000 * shape.plenty * self.room) // len(shape.sizes)]
        which = np.concatenate([np.tile(many, len(shape.rates)), np.tile(few, len(shape.sizes))])
        # The largest size of each argument.
        typical = np.exp(np.log(np.abs(terms.values[few]) + 1e-12).mean(axis=1))
        simple = np.outer(shape.rates, terms.sizes[many]).ravel()
        reach = np.concatenate([simple, np.outer(shape.sizes, 1 / typical).ravel()])
        prices = own_prices[which] + (not is_bracket) * (FUNCTION_PRICE + shape.shifted)
        prices[len(simple) :] += CONSTANT_PRICE + np.log(len(shape.sizes))
        most = _MOST_RADIANS if shape.sizes is _WAVES else 1e9
        kept = (np.abs(reach) > 0.05) & (np.abs(reach) < most)
        which, reach = which[kept], reach[kept]
        logs = shape.log_sizes(terms.values[which] * reach[:, None].astype(np.float32))
        rates = (reach / terms.sizes[which]).tolist()
        return logs, prices[kept], lambda k: shape.factor(terms[which[k]].scaled(rates[k]))


def _monomial(powers: np.ndarray, coefficient: float = 1.0) -> Term:
    return Term(coefficient, tuple(powers.tolist()))
