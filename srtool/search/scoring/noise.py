"""Noise that neighbouring rows share, along time or within a group, and the filter that removes it.

The noise is modelled as a level that decays as `exp(-gap / memory)`, plus independent noise. Gaps
and uneven sampling need nothing special, and a group is a level that never decays. Whitening by
this model discounts a gain at the periods where the noise is strong (days, for weather), and not
at the others (24 h).

Pure whitening would also magnify the shortest periods, and fill a formula with details that
barely move its predictions. So the independent part is never taken to be less than the residual's
whole variance.
"""

from dataclasses import dataclass

import numpy as np

from srtool.fitting.problem import Problem
from srtool.search.scoring.kernels import filter_for, whitened

NO_FILTER = np.empty((3, 0))
_LEAST_ROWS = 40
# Twice the log-likelihood by which shared noise must beat independent noise.
_LEAST_EVIDENCE = 16.0
_LEAST_EFFECTIVE_ROWS = 25.0
_LASTING_SHARES = (0.3, 0.6, 0.85, 0.97, 0.999)


@dataclass(frozen=True, eq=False)
class Noise:
    """`rows` is how many independent rows the filtered residual is worth. `gain` is twice the
    log-likelihood by which this noise beats independent noise.
    """

    filter: np.ndarray
    rows: float
    memory: float = 0.0
    gain: float = 0.0


def find_order(problem: Problem) -> int | None:
    """The input along which the rows form a series: a timestamp, else one that the table is sorted
    by, else one that is evenly spaced. Whether their errors are alike is found later.
    """
    if len(problem.y) < _LEAST_ROWS:
        return None
    kinds = [column.kind for column in problem.columns]
    if "time" in kinds:
        return kinds.index("time")
    if problem.family.name == "binary":
        # Sorted by an input that matters, the outcomes come in runs.
        return None
    head = problem.x[:5000]
    for index in (index for index, kind in enumerate(kinds) if kind == "number"):
        steps = np.diff(head[:, index])
        if np.mean(steps > 0) > 0.9 or np.mean(steps < 0) > 0.9:
            return index
        gaps = np.diff(np.sort(head[:, index]))
        if gaps.min() > 0 and np.mean(gaps < 1.01 * np.median(gaps)) > 0.6:
            return index
    return None


def estimate_noise(residual: np.ndarray, gaps: np.ndarray) -> Noise:
    """The likeliest noise model for a residual. `gaps` are from each row to the next: infinite
    between groups, and zero within one.
    """
    rows, variance = len(residual), float(np.mean(residual**2))
    if variance < 1e-20:
        return Noise(NO_FILTER, float(rows))
    steps = gaps[np.isfinite(gaps) & (gaps > 0)]
    memories = np.geomspace(np.median(steps), steps.sum() / 8, 10) if len(steps) else np.ones(1)
    best, least = None, rows * np.log(variance) - _LEAST_EVIDENCE
    for memory in memories:
        decays = np.exp(-gaps / memory)
        for share in _LASTING_SHARES:
            filter_ = filter_for(decays, share, 1 - share)
            surprises = whitened(residual, filter_)
            misfit = rows * np.log(surprises @ surprises / rows) - 2 * np.log(filter_[0]).sum()
            if misfit < least:
                best, least = (memory, share), misfit
    if best is None:
        return Noise(NO_FILTER, float(rows))
    memory, share = best
    filter_ = filter_for(np.exp(-gaps / memory), share, 1.0)
    surprises = whitened(residual, filter_)
    worth = max(float(surprises @ surprises) / variance, min(_LEAST_EFFECTIVE_ROWS, float(rows)))
    gain = rows * np.log(variance) - least
    return Noise(filter_, worth, float(memory) if len(steps) else 0.0, float(gain))
