"""The errors under which laws are judged, and the least squares that fits a batch under them.

A law may span many decades, on both sides of zero. So beside the problem's own family there are
errors that are absolute below some scale, and relative above it.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_many
from srtool.formula.expression import Call, Node, Number, Power, Product, Ref, multiply, walk
from srtool.formula.formula import Formula
from srtool.likelihoods import LINKS, NORMAL, Likelihood
from srtool.likelihoods.exponential import ExponentialFamily
from srtool.search.criterion import EXACT
from srtool.search.finish.snapping import snapped
from srtool.search.laws.terms import substituted

# In nats: to name a family other than the problem's own.
FAMILY_LENGTH = 3.0
# Its square must not vanish.
_LEAST_SCALE = 1e-140


@dataclass(frozen=True)
class Arcsinh(ExponentialFamily):
    """Normal errors in `asinh(y / scale)`. It only compares laws, and no model is saved with it."""

    scale: float = 1.0

    def variance(self, mean: Any) -> np.ndarray:
        return np.square(mean) + np.square(self.scale)

    def unit_deviance(self, y: np.ndarray, mean: Any) -> np.ndarray:
        return (np.arcsinh(y / self.scale) - np.arcsinh(mean / self.scale)) ** 2

    def cdf(self, y: np.ndarray, eta: Any, dispersion: Any = 1.0) -> np.ndarray:
        return NORMAL.cdf(np.arcsinh(y / self.scale), [np.arcsinh(eta[0] / self.scale)], dispersion)

    def quantile(self, level: Any, eta: Any, dispersion: Any = 1.0) -> np.ndarray:
        centre = np.arcsinh(eta[0] / self.scale)
        return self.scale * np.sinh(NORMAL.quantile(level, [centre], dispersion))


def families_for(problem: Problem, chooses_family: bool) -> list[Likelihood]:
    """The problem's own comes first. It stays alone where the user has said how errors scatter."""
    own = problem.family
    if not isinstance(own, ExponentialFamily) or problem.censored is not None:
        return [own]
    own = own.with_link("identity")
    if problem.sigma is not None or (own.is_quadratic and not chooses_family):
        return [own]
    sizes = np.abs(problem.y[problem.y != 0])
    scales = np.quantile(sizes, [0.01, 0.15, 0.5, 0.85]) / [10, 1, 1, 1]
    scales = scales.clip(_LEAST_SCALE * max(sizes.max(), 1)).tolist()
    return list(dict.fromkeys([own, NORMAL, *(Arcsinh(scale=scale) for scale in scales)]))


def likeliest(families: Sequence[Likelihood], formula: Formula, problem: Problem) -> Likelihood:
    prediction, outcome = formula.evaluate(problem.x), problem.outcome

    def misfit(family: Likelihood) -> float:
        # Rounding must not choose the family, or it would rank the exact formulas.
        rounding = EXACT**2 * np.mean(prediction**2 / (family.variance(prediction) + 1e-300))
        dispersion = max(family.losses(outcome, prediction).mean(), rounding, 1e-300)
        densities = family.log_density(outcome, family.predictors(prediction), dispersion)
        return np.nan_to_num(-densities.sum(), nan=np.inf) + FAMILY_LENGTH * (family != families[0])

    return min(families, key=misfit) if families[1:] else families[0]


class LeastSquares:
    """The problem's likelihood, near the formula `near`: `evened` formulas fit the `target`."""

    def __init__(self, problem: Problem, near: Formula) -> None:
        self.family = family = problem.family
        self.x, self.rows, self.pooled_error = problem.x, len(problem.y), 0.0
        self.scale = family.scale if isinstance(family, Arcsinh) else None
        self.target, self.weights = problem.y, problem.weights
        if self.scale:
            self.target = np.arcsinh(problem.y / self.scale)
        elif not family.is_quadratic:
            prediction = near.evaluate(problem.x)
            linked, slope = family.linked(prediction), LINKS[family.link].slope(prediction)
            response, weights = family.working(problem.outcome, linked)
            self.target = prediction + slope * (response - linked)
            self.weights = self.weights * weights / slope**2

    def pooled(self, near: Formula, rows: np.ndarray, nearest: np.ndarray) -> "LeastSquares":
        """On a few `rows`, each with the mean error of those that have it as their `nearest`."""
        errors, pooled = self.errors(near), copy(self)
        pooled.x, pooled.weights = self.x[rows], np.bincount(nearest, self.weights, len(rows))
        means = np.bincount(nearest, errors * np.sqrt(self.weights), len(rows)) / pooled.weights
        pooled.target = near.evaluate(pooled.x, self.evened(near.expression)) + means
        pooled.pooled_error = float(errors @ errors - pooled.weights @ means**2)
        return pooled

    def misfit(self, loss: float) -> float:
        """In nats, up to a constant."""
        rounding = EXACT**2 * (self.weights @ self.target**2)
        return self.rows / 2 * float(np.log(np.maximum(loss + self.pooled_error, rounding)))

    def evened(self, node: Node) -> Node:
        return Call("asinh", multiply(Number(1 / self.scale), node)) if self.scale else node

    def errors(self, formula: Formula) -> np.ndarray:
        fitted = formula.evaluate(self.x, self.evened(formula.expression))
        return (self.target - fitted) * np.sqrt(self.weights)

    def share(self, errors: np.ndarray) -> float:
        """Of the target's variance. It is NaN for a formula so wild that no row has any weight."""
        deviations = self.target - self.weights @ self.target / self.weights.sum()
        return float(errors @ errors / (self.weights @ deviations**2))

    def snapped(self, formula: Formula, problem: Problem) -> Formula:
        rows = Problem(problem.columns, self.x, self.target, self.weights)
        evened = Formula(self.evened(formula.expression), formula.constants)
        evened = snapped(evened, rows, len(self.x))
        if self.scale and isinstance(node := evened.expression, Call):
            return Formula(multiply(Number(self.scale), node.argument), evened.constants)
        return evened

    def fit(self, formulas: Sequence[Formula], steps: int) -> list[tuple[Formula, float]]:
        """Each formula refitted, with its squared error.

        The coefficient of a free power or an exponential is fitted by its logarithm. The valley
        along which the two trade off is then straight, and far quicker to follow. The tolerance is
        small, as the first steps along such a valley gain next to nothing.
        """
        straightened, signs = [], []
        for formula in formulas:
            values = formula.values
            logged = [k for k in _curved_coefficients(formula) if values[k]]
            signs.append((logged, np.sign(values[logged])))
            nodes: dict[Node, Node] = {
                Ref(k): Product((Number(sign), Call("exp", Ref(k))))
                for k, sign in zip(*signs[-1], strict=True)
            }
            if logged:
                values[logged] = np.log(np.abs(values[logged]))
                node = substituted(formula.expression, nodes)
                formula = replace(formula.with_values(values), expression=node)
            straightened.append(Formula(self.evened(formula.expression), formula.constants))
        fits = refit_many(
            straightened, self.x, self.target, self.weights, steps=steps, tolerance=1e-7
        )
        results = []
        for formula, (fitted, loss), (logged, sign) in zip(formulas, fits, signs, strict=True):
            values = fitted.values
            values[logged] = sign * np.exp(values[logged])
            results.append((formula.with_values(values), loss))
        return results


def _curved_coefficients(formula: Formula) -> set[int]:
    found = set()
    for node in walk(formula.expression):
        if type(node) is Product and any(map(_is_exponential, node.factors)):
            found |= {factor.index for factor in node.factors if type(factor) is Ref}
    return found.intersection(formula.free)


def _is_exponential(node: Node) -> bool:
    if type(node) is Power:
        return type(node.exponent) is not Number or _is_exponential(node.base)
    return type(node) is Call and node.function == "exp"
