"""Where some rows can be predicted with certainty, the likeliest constants are infinite.

That happens if a threshold separates the classes, or a level has no events. Firth's penalty, the
logarithm of the information's determinant, keeps the constants finite and removes most of their
bias. It is used only then, so that any other fit is the textbook's.
"""

from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.inference.result import Fit

# A row with less deviance than this is predicted with certainty.
_CERTAIN = 1e-6
# The weight of the shuffled rows that blur a separation.
_BLUR = 0.1


@np.errstate(all="ignore")
def is_separated(fit: Fit) -> bool:
    """Whether only rows that are predicted with certainty determine some constant."""
    rows, family = fit.rows, fit.rows.problem.family
    if family.has_dispersion and not family.is_tallied(rows.outcome):
        return False
    is_extreme = family.has_classes | np.isin(rows.problem.y, family.support)
    is_certain = is_extreme & (np.abs(family.deviance(rows.outcome, fit.eta)) < _CERTAIN)
    if not (is_certain.any() and fit.objective.varies.any()):
        return False
    told = rows.with_problem(counts=rows.counts * is_certain).linearise(fit.values)[0]
    leverage = np.sum(told @ fit.errors.firm * fit.errors.firm)
    return bool(is_certain.all() or leverage > 0.5)


def blurred(problem: Problem) -> Problem:
    """The rows, and a faint copy with shuffled inputs. Their optimum is a finite place to start."""
    rows = np.arange(len(problem.y))
    both = problem.take(np.tile(rows, 2))
    both.x[len(rows) :] = problem.x[np.random.default_rng(0).permutation(rows)]
    counts = np.repeat([1.0, _BLUR], len(rows))
    return replace(both, counts=counts if both.counts is None else counts * both.counts)
