"""Noise that rows share, along a series or within a group.

The noise is modelled as a level that decays as `exp(-gap / memory)`, plus independent noise. Gaps
and uneven sampling need nothing special, and a group is a level that never decays. Whitening by
this model gives its exact likelihood. The search scores formulas on whitened rows, and a fit takes
its constants' covariance from the same model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack, orth, pinvh
from scipy.special import expit

from srtool.fitting.backend import NO_FILTER
from srtool.fitting.problem import Problem
from srtool.fitting.response import Response
from srtool.inference.offsets import SharedNoise

Array = np.ndarray


_LEAST_ROWS = 40
# Twice the log-likelihood by which shared noise must beat independent noise.
_LEAST_EVIDENCE = 16.0
_LEAST_EFFECTIVE_ROWS = 25.0
_LASTING_SHARES = np.array([0.3, 0.6, 0.85, 0.97, 0.999])
# For errors, missing a weak dependence costs more. Independent rows reach this once in about 500.
_LEAST_EVIDENCE_FOR_ERRORS = 10.0
# Even a random walk shows the size of its steps.
_LEAST_DF = 4.0
_GRID = 7
# A long series shows its noise in this many runs of this many rows.
_RUNS, _RUN_ROWS = 50, 100
# With more clusters than this, no one of them pulls the fit enough to need the jackknife.
_MOST_JACKKNIFED = 500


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
    if problem.family.has_classes or problem.family.has_events:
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

    Whitening discounts a gain at the periods where the noise is strong (days, for weather), and not
    at the others (24 h). Pure whitening would also magnify the shortest periods, and fill a formula
    with details that barely move its predictions. So along a series the independent part is the
    residual's whole variance.
    """
    rows, variance = len(residual), float(np.mean(residual**2))
    if variance < 1e-20:
        return Noise(NO_FILTER, float(rows))
    steps = gaps[np.isfinite(gaps) & (gaps > 0)]
    memories = np.geomspace(np.median(steps), steps.sum(), 12) if len(steps) else np.ones(1)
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


def group_noise(response: Response, linked: Array, groups: Array) -> Noise:
    """The same for rows that are sorted by their `groups`. This filter is exact."""
    shared, codes = SharedNoise(response, linked), np.unique(groups, return_inverse=True)[1]
    gain, ridge = shared.gain(codes)
    if not gain > 0:
        return Noise(NO_FILTER, float(len(codes)))
    share = 1 / (1 + ridge / shared.weights.mean())
    filter_ = filter_for(np.append(np.diff(codes) == 0, 0.0), share, 1 - share)
    residual = shared.residual * np.sqrt(shared.weights)
    # Rows that merely repeat each other leave nothing to judge a formula by.
    worth = np.sum(whitened(residual, filter_) ** 2) / np.mean(residual**2)
    return Noise(filter_, float(min(worth, len(codes))), 0.0, gain)


def series_of(
    problem: Problem, order: int | None, sizes: Array, residual: Array
) -> tuple[Array, Array] | None:
    """The rows in the order of their series, and the gap from each to the next; None unless the
    neighbours' residuals agree. Each of the groups, which have `sizes` rows in turn, is a series of
    its own, and so is each of the problem's.
    """
    along = problem.position if order is None else problem.x[:, order]
    if along is None or len(along) < _LEAST_ROWS:
        return None
    keys = [np.repeat(np.arange(len(sizes)), sizes)]
    keys += [] if problem.groups is None else [problem.groups]
    rows = np.lexsort([along, *keys])
    is_last = np.diff(np.array(keys)[:, rows]).any(axis=0)
    scaled = residual[rows] / np.abs(residual).max()
    # In standard errors of a correlation. This only spares the work of the exact test.
    agreement = (scaled[1:] * scaled[:-1]) @ ~is_last / (scaled @ scaled) * np.sqrt(len(rows))
    gaps = np.append(np.where(is_last, np.inf, np.diff(along[rows])), np.inf)
    return (rows, gaps) if agreement > 1.5 else None


def series_covariance(
    basis: Array, residual: Array, rows: Array, gaps: Array
) -> tuple[Array, float] | None:
    """The covariance of `basis @ errors` and its degrees of freedom, given the `residual` of a
    regression on the basis. None if the errors may well be independent.

    The noise model is that of restricted maximum likelihood. The degrees of freedom are the number
    of independent rows that its lasting part is worth.
    """
    steps, unit = gaps[np.isfinite(gaps) & (gaps > 0)], float(np.abs(residual).max())
    if not (len(steps) and len(rows) > 2 * len(basis)):
        return None
    basis = basis[:, rows]
    vectors, seen_gaps = _some_runs(basis, residual[rows] / unit, gaps)
    independent = _restricted(vectors, np.zeros(len(seen_gaps)), np.zeros(1))[0][0]
    # Ever finer grids, in logarithms of the memory and log odds of the lasting share.
    ranges = np.log([[np.median(steps) / 2, steps.sum()], [0.03, 1e3]])
    for _ in range(3):
        axes = [np.linspace(low, high, _GRID) for low, high in ranges]
        memories, shares = np.exp(axes[0]), expit(axes[1])
        found = (_restricted(vectors, np.exp(-seen_gaps / memory), shares) for memory in memories)
        misfits, variances = np.array(list(found)).swapaxes(0, 1)
        best = np.unravel_index(misfits.argmin(), misfits.shape)
        near = zip(axes, best, strict=True)
        ranges = np.array([axis[np.clip([k - 1, k + 1], 0, _GRID - 1)] for axis, k in near])
    if not independent - misfits[best] > _LEAST_EVIDENCE_FOR_ERRORS:
        return None
    decays, share = np.exp(-gaps / memories[best[0]]), shares[best[1]]
    sums, fleeting = _accumulated(basis, decays, backwards=True), basis @ basis.T
    lasting = sums * (1 - np.append(0.0, decays[:-1]) ** 2) @ sums.T
    covariance = variances[best] * unit**2 * (share * lasting + (1 - share) * fleeting)
    return covariance, max(len(rows) * np.trace(fleeting) / np.trace(lasting), _LEAST_DF)


def _some_runs(basis: Array, residual: Array, gaps: Array) -> tuple[Array, Array]:
    """Evenly spread runs of rows: an orthonormal basis with the residual last, and their gaps."""
    kept = np.arange(len(gaps))
    if len(gaps) > _RUNS * _RUN_ROWS:
        starts = np.linspace(0, len(gaps) - _RUN_ROWS, _RUNS).astype(int)
        kept = (starts[:, None] + np.arange(_RUN_ROWS)).ravel()
    span = orth(basis[:, kept].T, 1e-8).T
    return np.vstack([span, residual[kept]]), np.add.reduceat(gaps, kept)


def between_clusters(
    scores: Array, clusters: Array, information_of: Callable[[Array], Array]
) -> tuple[Array, int]:
    """The jackknife covariance of the rows' summed `scores`, and the number of clusters. In their
    basis, all rows together have the identity as their information.

    A cluster's rows may share a slope as well as a level, so this assumes no model of the noise.
    """
    _, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(codes, score) for score in scores])
    if len(sums) <= _MOST_JACKKNIFED:
        for cluster, rows in enumerate(np.split(np.argsort(codes), np.cumsum(sizes)[:-1])):
            rest = np.eye(len(scores)) - information_of(rows)
            sums[cluster] = pinvh(rest, atol=1e-6) @ sums[cluster]
    return sums.T @ sums * (1 - 1 / len(sums)), len(sums)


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
