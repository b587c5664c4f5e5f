"""The small functions of one argument that moves put into a formula, with their starting values."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from srtool.columns import Column
from srtool.formula.expression import Call, Node, Number, Power, inputs_of, walk
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.search.settings import SEARCH_FUNCTIONS

# The function that the user must allow, for each that has no name of its own there.
_ALLOWED_BY = dict.fromkeys(("cos", "asin", "acos", "atan"), "sin")
_ALLOWED_BY |= {"step": "hinge", "expm1": "exp", "logistic": "exp"}
_WIDTHS = np.geomspace(0.004, 1, 7)
# More kinds of shape than this are a patchwork, which explains nothing.
_MOST_KINDS = 2


class Range:
    """What a start may know of arguments: each attribute has one value for each of them."""

    def __init__(self, values: np.ndarray, places: Iterable[Any] = ()) -> None:
        self.low, *self.quartiles, self.high = np.quantile(values, np.linspace(0, 1, 5), axis=1)
        self.span, self.size = self.high - self.low, np.median(np.abs(values), axis=1)
        self.places = list(places)


@dataclass(frozen=True)
class Shape:
    """`text` is in the argument `v`, and in as many of the constants `k`, `m` and `n` as each of
    its `starts` has.
    """

    text: str
    starts: Callable[[Range], list[tuple]] = lambda _: [()]
    title: str = ""

    @cached_property
    def node(self) -> Node:
        return parse_formula(self.text, [Column(name) for name in "vkmn"]).expression

    def on_grid(self, arguments: np.ndarray, range_: Range) -> tuple[np.ndarray, np.ndarray]:
        """The constants and the values at every start, with the arguments changing fastest."""
        count, rows = arguments.shape
        starts = [[np.broadcast_to(k, count) for k in start] for start in self.starts(range_)]
        constants = np.reshape(starts, (len(starts), len(starts[0]), count)).swapaxes(0, 1)
        constants = constants.reshape(len(constants), len(starts) * count)
        columns = np.vstack([np.tile(arguments.ravel(), len(starts)), constants.repeat(rows, 1)])
        return constants.T, Formula(self.node).evaluate(columns.T).reshape(-1, rows)


def _rates(*sizes: float) -> Callable[[Range], list[tuple]]:
    return lambda r: [(size / r.size,) for size in sizes]


def _below(r: Range) -> list[tuple]:
    """Shifts that put the zero a little below the rows, or far below them."""
    near = [(share * r.span - r.low,) for share in (0.01, 0.1)]
    return [*near, *((share * r.size - np.minimum(r.low, 0),) for share in (0.1, 0.5, 2, 6))]


def _above(r: Range) -> list[tuple]:
    return [(r.high + share * r.span,) for share in (0.02, 0.2, 1)]


def _knees(r: Range) -> list[tuple]:
    rates = (-12 / r.span, -4 / r.span, 4 / r.span, 12 / r.span)
    return [(rate, np.exp(-rate * place)) for rate, place in product(rates, r.quartiles)]


def _zeros(r: Range) -> list[tuple]:
    rates = np.outer((-6, -2, 2, 6), 1 / r.span)
    return [(rate, np.exp(-rate * place)) for rate, place in product(rates, r.places)]


def _placed(r: Range) -> list[tuple]:
    return list(product(r.places, np.outer(_WIDTHS, r.span)))


def _placed_twice(r: Range) -> list[tuple]:
    return [(place, width, 5 * width) for place, width in _placed(r)]


PLAIN = Shape("v")
EXPONENTIAL = Shape(
    "exp(k*v)", lambda r: [(k / r.span,) for k in (-30, -10, -3, -1, 1, 3, 10)], "exponential"
)
# Each may multiply a part of a formula, to some power, or stand in for that part.
FACTORS = (
    Shape("k + v", _below),
    Shape("k - v", _above),
    Shape("1 - exp(-k*v)", _rates(0.3, 1, 3)),
    Shape("exp(k*v) - 1", _rates(0.3, 1, 3)),
    Shape("1 + m*exp(k*v)", _knees),
    Shape("v - k", lambda r: [(place,) for place in r.places]),
    Shape("1 - m*exp(k*v)", _zeros),
    Shape("m + (v - k)^2", lambda r: list(product(r.places, np.outer((0.03, 0.2), r.span) ** 2))),
    Shape("log(1 + k*v)", _rates(1, 10)),
    Shape("tanh(k*v)", _rates(0.5, 1.5)),
)
# Each may stand in for a part.
BENDS = (
    Shape("v^k", lambda _: [(k,) for k in (0.5, 1.01, 2)]),
    Shape("1/(k + 1/v)", lambda r: [*_rates(0.1, 1, 5)(r), (-0.5 / r.high,)]),
    Shape("exp(k*v)", _rates(-1, 0.3, 1)),
    Shape("exp(k/v)", lambda r: [(k * r.size,) for k in (-1, 1)]),
    Shape("k + log(v)", lambda r: [(k - np.log(r.size),) for k in (1, 4)]),
    *FACTORS,
)
# Each may be added to a part.
TERMS = (
    PLAIN,
    EXPONENTIAL,
    Shape("v^k", lambda _: [(k,) for k in (-2.5, -1.3, -0.4, 0.3, 0.7, 1.5, 3, 6)]),
    Shape("1/(k + v)", _below),
    Shape("(1 + k*v^m)^n", lambda r: [(r.size**-m, m, n) for m in (-2, 1, 2) for n in (-2, -0.5)]),
)
# Each may be added to a curve in one input.
PEAKS = (
    Shape("gauss((v - k)/m)", _placed, "Gaussian peak"),
    Shape("1/(1 + ((v - k)/m)^2)", _placed, "Lorentzian peak"),
    Shape("exp(-(v - k)/n)/(1 + exp(-(v - k)/m))", _placed_twice, "rise and fall"),
)
CURVES = (
    PLAIN,
    EXPONENTIAL,
    *PEAKS,
    Shape("step(v - k)", lambda r: [(place,) for place in r.places], "step"),
    Shape("step(v - k)*exp(-hinge(v - k)/m)", _placed, "decay from an onset"),
    Shape("1 - exp(-hinge(v - k)/m)", _placed, "rise from an onset"),
    Shape("exp(-hinge(v - k)/n) - exp(-hinge(v - k)/m)", _placed_twice, "pulse from an onset"),
)
CHIRP = Shape("sin(k + m*v + n*v^2)", title="chirp")
SWEEP = Shape("sin(k + m*exp(n*v))", title="logarithmic sweep")


def name_of(formula: Formula, x: np.ndarray, index: int) -> str | None:
    """Of a sum of `CURVES` in one input, such as `2 × Lorentzian peak`.

    It has none if a shape stands on a row or two, and so fits their noise, or if the rows do not
    show what its title says.
    """
    shapes, titles = (
        {_outline(shape.node, 0): shape for shape in (*CURVES, CHIRP, SWEEP)},
        Counter[str](),
    )
    along = x[:, index]
    for term in formula.constituents:
        shape, values = shapes[_outline(term, index)], formula.evaluate(x, term)
        sizes = np.abs(values - np.median(values))
        if (
            len(set(along[sizes > 0.05 * sizes.max()])) < 4
            or (shape in PEAKS and not shows_a_peak(along, values))
            or (
                "step" not in shape.text
                and shape not in (*PEAKS, CHIRP, SWEEP)
                and hides_a_step(along, values)
            )
        ):
            return None
        titles[shape.title] += 1
    names = [f"{n} × {title}" if n > 1 else title for title, n in titles.items() if title]
    return " + ".join(names) if 0 < len(names) <= _MOST_KINDS else None


def _outline(node: Node, index: int) -> tuple[str, ...]:
    """What is done to the input, whatever the constants."""
    parts = (p for p in walk(node) if isinstance(p, Call | Power) and index in inputs_of(p))
    return tuple(part.function if isinstance(part, Call) else "power" for part in parts)


def hides_a_step(x: np.ndarray, values: np.ndarray) -> bool:
    """Whether a smooth curve leaps between two of many rows, so that they cannot show its width."""
    values = values[np.unique(x, return_index=True)[1]]
    return len(values) > 30 and bool(np.abs(np.diff(values[2:-2])).max() > 0.45 * np.ptp(values))


def shows_a_peak(x: np.ndarray, values: np.ndarray) -> bool:
    """Whether the rows see both flanks of a peak or a dip."""
    ends = values[[x.argmin(), x.argmax()]]
    depths = (values.max() - ends.max(), ends.min() - values.min())
    return bool(max(depths) > 0.3 * np.ptp(values))


def with_relatives(functions: Collection[str]) -> set[str]:
    """The allowed functions, and those that come with them."""
    return {*functions, *(name for name, by in _ALLOWED_BY.items() if by in functions), "abs"}


def avoids_excluded(node: Node, functions: Collection[str]) -> bool:
    """For a form that comes from elsewhere. With every function allowed, it may hold any."""
    return set(functions) >= set(SEARCH_FUNCTIONS) or uses_only(node, with_relatives(functions))


def uses_only(node: Node, functions: Collection[str]) -> bool:
    """Whole powers are products, and need no function."""
    for part in walk(node):
        match part:
            case Call(function, argument) if inputs_of(argument):
                needed = {function}
            case Power(base, Number(power)) if inputs_of(base) and (power < 0 or power % 1):
                needed = {
                    "power",
                    "sqrt" if power % 1 == 0.5 else "power" if power % 1 else "inverse",
                }
            case Power(base, exponent) if inputs_of(base) and not isinstance(exponent, Number):
                needed = {"power"}
            case _:
                continue
        if needed.isdisjoint(functions):
            return False
    return True
