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
from typing import Any

import numpy as np
from scipy.linalg import lapack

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
    if problem.family.has_classes:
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


def noise_misfits(residual: Array, decays: Array, shares: Array) -> Array:
    """Minus twice the log likelihood of the residual, for each share of the variance that lasts."""
    return _restricted(residual[None], decays, shares)[0]


def _restricted(vectors: Array, decays: Array, shares: Array) -> tuple[Array, Array]:
    """For each share, minus twice the restricted log likelihood, and the likeliest variance, of the
    last vector. It is the residual of a regression on the others.
    """
    differences = vectors.copy()
    differences[:, 1:] -= decays[:-1] * vectors[:, :-1]
    variances, lower = _factors(decays, shares[:, None], 1 - shares[:, None])
    solved = lapack.dpttrs(variances, lower, np.tile(differences, len(shares)).T)[0]
    gram = solved.T.reshape(len(vectors), len(shares), -1).swapaxes(0, 1) @ differences.T
    explained, spare = np.linalg.slogdet(gram[:, :-1, :-1])[1], len(decays) - len(vectors) + 1
    log_variance = np.linalg.slogdet(gram)[1] - explained - np.log(spare)
    volume = np.log(variances).reshape(len(shares), -1).sum(axis=1)
    return volume + explained + spare * log_variance, np.exp(log_variance)


def _factors(decays: Array, lasting: Any, fleeting: Any) -> tuple[Array, Array]:
    """A row less the decayed row before it is correlated with its neighbours only. In the `LDLᵀ` of
    that tridiagonal covariance, D has the variances of the Kalman filter's innovations.
    """
    before = np.append(0.0, decays[:-1])
    diagonal = lasting * (1 - before**2) + fleeting * (1 + before**2)
    beside = (-fleeting * before).ravel()
    return lapack.dpttrf(diagonal.ravel(), beside[min(1, len(beside) - 1) :])[:2]


def filter_for(decays: Array, lasting: float, fleeting: float) -> Array:
    """The Kalman filter for noise that is a decaying level of variance `lasting`, plus independent
    noise of variance `fleeting`, as the kernels' `whiten` takes it.
    """
    variances = _factors(decays, lasting, fleeting)[0]
    kept = fleeting / variances
    return np.array([variances**-0.5, decays * kept, decays * (1 - kept)])


def whitened(vector: Array, filter_: Array) -> Array:
    """Each value's standardised innovation, given the earlier ones."""
    if not filter_.shape[1]:
        return vector.copy()
    scales, lasts, joins = filter_
    levels = _accumulated(np.append(0.0, (joins * vector)[:-1])[None], lasts)[0]
    return scales * (vector - levels)


def _accumulated(vectors: Array, decays: Array, backwards: bool = False) -> Array:
    """Each value, plus the decayed sum of those before it."""
    bands = np.array([np.ones(len(decays)), -decays], order="F")
    return lapack.dtbtrs(bands, vectors.T, "L", "T" if backwards else "N", "U")[0].T
