"""The one criterion: how many nats it takes to state a formula, and then the rows given it.

The rows are stated under the noise model that suits the formula best. Errors are even in
`asinh(y / scale)`, so they are absolute below the scale and relative above it, whatever the sign.
Along a series, each error may also carry over a share of the one before it.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import inf, log

import numpy as np
from scipy.linalg import orth

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian
from srtool.formula.expression import (
    Call,
    Input,
    Level,
    Node,
    Number,
    Power,
    Sum,
    inputs_of,
    multiply,
    walk,
)
from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL
from srtool.search.laws.rows import EXACT

# The function that the user must allow, for each that has no name of its own there.
_ALLOWED_BY = dict.fromkeys(("cos", "asin", "acos", "atan"), "sin")
_ALLOWED_BY |= {"step": "hinge", "expm1": "exp", "logistic": "exp"}
_MOST_LEVERAGE = 0.99
_FEWEST_PLACES = 6
_SCALE_PRICE, _MEMORY_PRICE, _SIGN_PRICE = 3.0, 4.0, 3.0


@dataclass(frozen=True)
class Candidate:
    """A form with a `name` is stated by choosing it from a list, at its `form_price`."""

    formula: Formula
    name: str | None = None
    form_price: float | None = None


@dataclass(frozen=True)
class Length:
    """`unexplained` is a share of the variance, measured where the errors are even."""

    nats: float
    scale: float
    unexplained: float
    is_exact: bool


class Criterion:
    """If not `rescales`, errors are as even as the problem's weights make them. `order` is the
    input along which the rows form a series.
    """

    def __init__(self, problem: Problem, rescales: bool, order: int | None) -> None:
        self.problem, self.weights = problem, problem.weights
        sizes = np.abs(problem.y[problem.y != 0])
        self.even = 100 * float(sizes.max())
        least, *middle = np.quantile(sizes, [0.01, 0.15, 0.5, 0.85]).tolist()
        relative = [max(scale, 1e-140 * self.even) for scale in (least / 10, *middle)]
        self.scales = [self.even, *relative] if rescales else [self.even]
        self._order = None if order is None else np.argsort(problem.x[:, order], kind="stable")

    def __call__(self, candidate: Candidate) -> Length:
        prediction = candidate.formula.evaluate(self.problem.x)
        if not np.isfinite(prediction).all():
            return Length(inf, self.even, inf, False)
        best = min((self.of_rows(prediction, s) for s in self.scales), key=lambda one: one.nats)
        return replace(best, nats=best.nats + self.price(candidate))

    def of_rows(self, prediction: np.ndarray, scale: float) -> Length:
        y, weights = self.problem.y, self.weights
        seen, spread = np.arcsinh(y / scale), np.hypot(y, scale)
        errors = (seen - np.arcsinh(prediction / scale)) * np.sqrt(weights)
        variance, floor = np.mean(errors**2), EXACT**2 * np.mean((y / spread) ** 2)
        nats = len(y) / 2 * log(max(variance, floor)) + np.log(spread).sum()
        if self._order is not None and variance > floor:
            errors = errors[self._order]
            kept = np.clip(errors[1:] @ errors[:-1] / (errors @ errors), 0, 0.9999)
            nats += min((len(y) - 1) / 2 * log(1 - kept**2) + _MEMORY_PRICE, 0)
        nats += _SCALE_PRICE * (scale != self.even)
        return Length(float(nats), scale, float(variance / seen.var()), bool(variance < floor))

    def in_family(self, formula: Formula) -> float:
        """The leave-one-out loss in nats, under the family by which the guided search chose."""
        problem, mean = self.problem, formula.evaluate(self.problem.x)
        losses = self.weights * problem.family.losses(problem.outcome, mean)
        left_out = losses / (1 - self._leverages(formula)) ** 2
        return len(losses) / 2 * log(left_out.sum() + 1e-300) + self._sign_price(formula)

    def _leverages(self, formula: Formula) -> np.ndarray:
        variances = self.problem.family.variance(formula.evaluate(self.problem.x))
        slopes = jacobian(formula, self.problem.x) * np.sqrt(self.weights / variances)[:, None]
        slopes = np.nan_to_num(slopes / np.abs(slopes).max(axis=0), posinf=0, neginf=0)
        basis = orth(slopes) if slopes.size else slopes
        return np.minimum((basis**2).sum(axis=1), _MOST_LEVERAGE)

    def _sign_price(self, formula: Formula) -> float:
        """For a positive target's turning negative as inputs that come near zero reach it."""
        x = self.problem.x[:100]
        low, high = self.problem.x.min(axis=0), self.problem.x.max(axis=0)
        nearer = np.where((low > 0) & (low < 0.05 * high), low / 100, x)
        return _SIGN_PRICE * bool(self.problem.y.min() > 0 > formula.evaluate(nearer).min())

    def price(self, candidate: Candidate) -> float:
        """A free constant costs half the log of the rows, and more where they are few."""
        rows, free = len(self.problem.y), len(candidate.formula.free)
        nats = free * (log(rows) / 2 + 0.5 + (free + 1) / max(rows - free - 1, 0.5))
        nats += self._sign_price(candidate.formula)
        if candidate.form_price is not None:
            return nats + candidate.form_price
        for node in walk(candidate.formula.expression):
            match node:
                case Input() | Level():
                    nats += 1 + log(len(self.problem.columns))
                case Call(function):
                    nats += 1.0 if function == "sqrt" else 2.5
                case Sum(terms):
                    nats += len(terms) - 1
                case Power() | Number():
                    nats += 0.5
        return nats

    def evened(self, formula: Formula, scale: float) -> tuple[Formula, Problem]:
        """The formula and the problem, both mapped to where the errors are even."""
        node = Call("asinh", multiply(Number(1 / scale), formula.expression))
        problem = replace(self.problem, y=np.arcsinh(self.problem.y / scale), family=NORMAL)
        return Formula(node, formula.constants), problem


def hides_a_step(x: np.ndarray, values: np.ndarray) -> bool:
    """Whether a smooth curve leaps between two of many rows, so that they cannot show its width."""
    values = values[np.unique(x, return_index=True)[1]]
    return len(values) > 30 and bool(np.abs(np.diff(values[2:-2])).max() > 0.45 * np.ptp(values))


def skips_over_a_wave(formula: Formula, x: np.ndarray) -> bool:
    """Whether the rows meet some sine at too few places to trace it. It can then fit any values."""
    for node in walk(formula.expression):
        if isinstance(node, Call) and node.function in ("sin", "cos") and inputs_of(node):
            gaps = np.diff(np.unique(formula.evaluate(x, node.argument)))
            if len(gaps) < _FEWEST_PLACES or np.median(gaps) > np.pi / 2:
                return True
    return False


def shows_a_peak(x: np.ndarray, values: np.ndarray) -> bool:
    """Whether the rows see both flanks of a peak or a dip."""
    ends = values[[x.argmin(), x.argmax()]]
    depths = (values.max() - ends.max(), ends.min() - values.min())
    return bool(max(depths) > 0.3 * np.ptp(values))


def with_relatives(functions: Collection[str]) -> set[str]:
    """The allowed functions, and those that come with them."""
    return {*functions, *(name for name, by in _ALLOWED_BY.items() if by in functions), "abs"}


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
