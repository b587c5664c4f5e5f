"""A constant that places a step, as in `[x > x0]`, has no slope to follow. So it is scanned."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from srtool.formula.formula import Formula
from srtool.given.optima import Optimum, in_calls
from srtool.given.starting_values import constants_of
from srtool.inference import Bounds, Fit
from srtool.inference.arrow import Objective, descend
from srtool.inference.rows import GroupRows

_TRIED_AT_ONCE = 24
# The likelihood ratio of a change point has this 95% point, in place of χ²'s 3.84.
_STEP_RISE = 7.35


def thresholds(formula: Formula) -> list[int]:
    inside = {index for step in in_calls(formula, "step") for index in constants_of(step)}
    return sorted(inside.intersection(formula.free))


def edges(formula: Formula, index: int, x: np.ndarray) -> np.ndarray:
    """The values of a constant at which a row passes from one side of a step to the other.

    They are exact if the step's argument is linear in the constant.
    """
    value = formula.constants[index].value
    nudge = 1e-3 * (abs(value) or 1.0)
    nudged = formula.with_values(formula.values + nudge * np.eye(formula.size)[index])
    found = []
    for step in in_calls(formula, "step"):
        here, there = formula.evaluate(x, step.argument), nudged.evaluate(x, step.argument)
        with np.errstate(all="ignore"):
            found.append(value - here * nudge / (there - here))
    crossings = np.unique(np.concatenate(found))
    crossings = crossings[np.isfinite(crossings)]
    apart = np.diff(crossings, prepend=-np.inf) > 1e-9 * np.ptp(crossings) if len(crossings) else []
    return crossings[apart]


def placed(formula: Formula, index: int, places: np.ndarray) -> list[Formula]:
    others = np.arange(formula.size) != index
    return [formula.with_values(np.where(others, formula.values, place)) for place in places]


def scan(
    best: Optimum, x: np.ndarray, improve: Callable[[Sequence[Formula]], list[Optimum]]
) -> Optimum:
    """Try each threshold midway between rows, on ever finer grids, and refit the rest there."""
    for index in thresholds(best[0]):
        crossings = edges(best[0], index, x)
        places = (crossings[1:] + crossings[:-1]) / 2
        while len(places):
            stride = -(-len(places) // _TRIED_AT_ONCE)
            tried = improve(placed(best[0], index, places[::stride]))
            winner = min(tried, key=lambda optimum: optimum[1], default=best)
            # A tie moves the threshold to the middle of its gap.
            best = winner if winner[1] <= best[1] * (1 + 1e-9) else best
            if stride == 1:
                break
            middle = int(np.searchsorted(places, best[0].constants[index].value))
            places = places[max(middle - stride, 0) : middle + stride + 1]
    return best


def step_limits(fit: Fit, group: int, index: int) -> tuple[float, float]:
    """The range of the gaps between rows in which a step fits about as well as where it is."""
    form, problem = fit.rows.form, replace(fit.rows.of_group(group), family=fit.likelihood)
    values = fit.values[:, : form.size]
    bounds = Bounds(fit.objective.bounds.matrix[:, : form.size], fit.objective.bounds.limits)
    crossings = edges(form.with_values(values[group]), index, problem.x)
    if len(crossings) < 2:
        return -np.inf, np.inf
    here = np.searchsorted(crossings, values[group, index]) - 1
    offsets = np.unique(np.rint(np.geomspace(1, len(crossings), 24)).astype(int))
    gaps = np.unique(np.clip(here + np.r_[-offsets, 0, offsets], 0, len(crossings) - 2))
    starts = np.tile(values[group], (len(gaps), 1))
    starts[:, index] = (crossings[gaps] + crossings[gaps + 1]) / 2
    rows = GroupRows.whole(form, problem, len(gaps))
    losses = descend(Objective(rows, rows.free, bounds), starts, 20)[2]
    plausible = gaps[losses <= losses.min() * (1 + 1e-9) + _STEP_RISE * fit.dispersion]
    return float(crossings[plausible[0]]), float(crossings[plausible[-1] + 1])
