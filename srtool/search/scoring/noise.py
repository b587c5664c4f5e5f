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

from srtool.fitting.compiling import kernel
from srtool.fitting.linear_algebra import whiten
from srtool.fitting.problem import Problem

Array = np.ndarray

NO_FILTER = np.empty((3, 0))
_LEAST_ROWS = 40
# Twice the log-likelihood by which shared noise must beat independent noise.
_LEAST_EVIDENCE = 16.0
_LEAST_EFFECTIVE_ROWS = 25.0
_LASTING_SHARES = np.array([0.3, 0.6, 0.85, 0.97, 0.999])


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
        misfits = noise_misfits(residual, np.exp(-gaps / memory), _LASTING_SHARES)
        if misfits.min() < least:
            best, least = (memory, _LASTING_SHARES[misfits.argmin()]), misfits.min()
    if best is None:
        return Noise(NO_FILTER, float(rows))
    memory, share = best
    filter_ = filter_for(np.exp(-gaps / memory), share, 1.0)
    surprises = whitened(residual, filter_)
    worth = max(float(surprises @ surprises) / variance, min(_LEAST_EFFECTIVE_ROWS, float(rows)))
    gain = rows * np.log(variance) - least
    return Noise(filter_, worth, float(memory) if len(steps) else 0.0, float(gain))


@kernel
def noise_misfits(residual: Array, decays: Array, shares: Array) -> Array:
    """Minus twice the log-likelihood of the residual, for each share of the variance that lasts.

    It is the filter of `filter_for`. A logarithm is slow, so it is taken of many rows' product.
    """
    state = np.zeros((5, len(shares)))
    doubts, levels, squares, products, logs = state[0], state[1], state[2], state[3], state[4]
    for j in range(len(shares)):
        doubts[j], products[j] = shares[j], 1.0
    for k in range(len(residual)):
        decay = decays[k]
        for j in range(len(shares)):
            variance, surprise = doubts[j] + 1 - shares[j], residual[k] - levels[j]
            gain = doubts[j] / variance
            squares[j] += surprise**2 / variance
            products[j] *= variance
            levels[j] = decay * (levels[j] + gain * surprise)
            doubts[j] = decay**2 * (1 - shares[j]) * gain + (1 - decay**2) * shares[j]
            if k % 64 == 63:
                logs[j], products[j] = logs[j] + np.log(products[j]), 1.0
    for j in range(len(shares)):
        logs[j] += np.log(products[j]) + len(residual) * np.log(squares[j] / len(residual))
    return logs


@kernel
def filter_for(decays: Array, lasting: float, fleeting: float) -> Array:
    """The Kalman filter for noise that is a decaying level of variance `lasting`, plus independent
    noise of variance `fleeting`, as `whiten` takes it.
    """
    filter_ = np.empty((3, len(decays)))
    doubt = lasting
    for k in range(len(decays)):
        gain = doubt / (doubt + fleeting)
        filter_[0, k] = 1 / np.sqrt(doubt + fleeting)
        filter_[1, k], filter_[2, k] = decays[k] * (1 - gain), decays[k] * gain
        doubt = decays[k] ** 2 * fleeting * gain + (1 - decays[k] ** 2) * lasting
    return filter_


@kernel
def whitened(vector: Array, filter_: Array) -> Array:
    result = np.zeros((4, len(vector)))
    for k in range(len(vector)):
        result[0, k] = vector[k]
    whiten(result, 0, filter_)
    return result[0]
