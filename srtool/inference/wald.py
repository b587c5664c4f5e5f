"""Errors of anything that a formula's constants determine, by the delta method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from srtool.formula.expression import Node, Ref
from srtool.formula.formula import Formula
from srtool.formula.slopes import slopes

Array = np.ndarray

# The share of a standard error over which a statistic is taken to be straight.
_STEP = 0.01


def delta_errors(statistic: Callable[[Array], Array], constants: Array, root: Array) -> Array:
    """The constants' covariance is `root @ root.T`."""
    variance = np.zeros(np.shape(statistic(constants)))
    for step in _STEP * root.T[root.any(axis=0)]:
        variance += ((statistic(constants + step) - statistic(constants - step)) / (2 * _STEP)) ** 2
    return np.sqrt(variance)


class Wald(NamedTuple):
    """A fitted formula, with the `root` and the degrees of freedom that its fit gave it."""

    formula: Formula
    root: Array
    df: float

    def errors(self, statistic: Callable[[Formula], Array]) -> Array:
        formula = self.formula
        return delta_errors(
            lambda own: statistic(formula.with_values(own)), formula.values, self.root
        )

    def combined(self, node: Node, x: Array, combine: Callable[[Array], Array]) -> Array:
        """The standard errors of a linear function of a node's values. It takes the rows last."""
        rises = slopes(self.formula, x, list(map(Ref, range(self.formula.size))), node)
        return np.linalg.norm(combine(self.root.T @ np.nan_to_num(rises.T)), axis=0)

    def critical_value(self, level: float = 0.95) -> float:
        return float(stdtrit(self.df, (1 + level) / 2))

    def margins(self, statistic: Callable[[Formula], Array], level: float = 0.95) -> Array:
        """How far the statistic's confidence interval reaches to each side."""
        return self.critical_value(level) * self.errors(statistic)
