"""Bands around a curve whose constants have a covariance: for the curve itself, and for new rows.

Rows are encoded, and limits are on the formula's scale: a rate, if there is a denominator.
"""

import numpy as np
from scipy.special import betaincinv, expit, gammaincinv, logit, ndtr, ndtri, stdtrit

from srtool.columns import UNSEEN
from srtool.errors import SrtoolError
from srtool.formula.expression import Ref, Softmax
from srtool.formula.formula import Formula, evaluated
from srtool.formula.slopes import linearised
from srtool.model.estimates import Estimates
from srtool.model.intervals import check_level

Limits = tuple[np.ndarray, np.ndarray]

_DRAWS = 1000
_ROWS_AT_ONCE = 500


def curve_band(estimates: Estimates, x: np.ndarray, level: float) -> Limits:
    """Limits that hold the true curve at each row with probability `level`."""
    return _band(estimates, x, level, None)


def row_band(
    estimates: Estimates, x: np.ndarray, level: float, denominators: np.ndarray | float = 1.0
) -> Limits:
    """Limits that hold a new row's target; for yes or no, its risk."""
    return _band(estimates, x, level, None if estimates.family.has_classes else denominators)


def is_new_group(estimates: Estimates, x: np.ndarray) -> np.ndarray:
    if estimates.groups is None:
        return np.zeros(len(x), dtype=bool)
    return x[:, estimates.groups.column] == UNSEEN


def _band(
    estimates: Estimates, x: np.ndarray, level: float, denominators: np.ndarray | float | None
) -> Limits:
    check_level(level)
    if not estimates.scatter:
        raise SrtoolError(
            "there is no interval, as no rows were left to show the size of the errors"
        )
    if isinstance(estimates.form.expression, Softmax):
        raise SrtoolError("three or more classes have probabilities, but no interval")
    with np.errstate(all="ignore"):
        mean, variance = _curve(estimates, x)
        noise = np.zeros(len(x))
        if denominators is not None:
            factor = np.interp(mean, *np.transpose(estimates.scatter))
            noise = factor * estimates.family.variance(mean) / denominators
        critical = stdtrit(estimates.degrees_of_freedom, (1 + level) / 2)
        spread = _of_curve if denominators is None else _of_row
        limits = np.array(
            [spread(estimates, mean, variance + noise, s * critical) for s in (-1, 1)]
        )
        if (new := is_new_group(estimates, x)).any():
            gaps = _among_groups(estimates, x[new], level) - mean[new]
            widths = np.sqrt(gaps**2 + critical**2 * noise[new]) * [[-1], [1]]
            limits[:, new] = np.clip(mean[new] + widths, *estimates.family.support)
    if estimates.back is not None:
        limits = _undone(estimates.back, limits, mean)
    return limits[0], limits[1]


def _undone(back: Formula, limits: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """From the scale of the fit to the target's. A root or a reciprocal holds on one side of 0."""
    rises = np.diff(back.evaluate(np.array([[-0.2], [-0.1], [0.1], [0.2]])))
    if not ((rises > 0).all() or (rises < 0).all()):
        limits = np.where(limits * mean < 0, np.copysign(0, mean), limits)
    return np.sort([back.evaluate(limit[:, None]) for limit in limits], axis=0)


def _curve(estimates: Estimates, x: np.ndarray) -> Limits:
    """Each row's mean, and its variance by the delta method."""
    groups, form = estimates.groups, estimates.form
    curves, which = [estimates.common], np.zeros((), dtype=int)
    codes = x[:, groups.column] if groups else np.zeros(len(x))
    if groups is not None:
        used, which = np.unique(np.nan_to_num(codes).astype(int), return_inverse=True)
        curves = [estimates.common if code == UNSEEN else groups.curves[code] for code in used]
    values = np.array([[e.value for e in curve.constants] for curve in curves])
    roots = np.reshape([curve.root for curve in curves], (len(curves), form.size, form.size))
    alongs = {Ref(index): index for index in form.free}
    mean, found = linearised(form.expression, values[which].T, x, alongs)
    slopes = np.zeros((form.size, len(x)))
    for index, slope in found.items():
        slopes[index] = slope
    spread = np.einsum("kn,nkr->rn", slopes, roots[which]) if groups else roots[0].T @ slopes
    variance = np.einsum("rn,rn->n", spread, spread)
    return mean + 0 * codes, np.where(np.isnan(variance), np.inf, variance)


def _of_curve(
    estimates: Estimates, mean: np.ndarray, variance: np.ndarray, critical: float
) -> np.ndarray:
    """Symmetric on the scale that keeps it within the family's bounds."""
    shift = critical * np.sqrt(variance)
    if estimates.family.needs_intercept:  # a score or a risk has no bounds
        return mean + shift
    match estimates.family.support:
        case (0, 1):
            return expit(logit(mean) + shift / np.maximum(mean * (1 - mean), 1e-300))
        case (0, _):
            return mean * np.exp(shift / np.maximum(mean, 1e-300))
    return mean + shift


def _of_row(
    estimates: Estimates, mean: np.ndarray, variance: np.ndarray, critical: float
) -> np.ndarray:
    """A quantile of the normal, gamma or beta distribution with this mean and variance."""
    share, variance = ndtr(critical), np.maximum(variance, 1e-24 * mean**2)
    match estimates.family.support:
        case (0, 1):
            size = np.maximum(mean * (1 - mean) / variance - 1, 1e-3)
            return betaincinv(mean * size, (1 - mean) * size, share)
        case (0, _):
            return gammaincinv(np.maximum(mean**2 / variance, 1e-3), share) * variance / mean
    return mean + critical * np.sqrt(variance)


def _among_groups(estimates: Estimates, x: np.ndarray, level: float) -> np.ndarray:
    """The range of the curves of new groups, by drawing some: they differ too much to linearise."""
    groups, form = estimates.groups, estimates.form
    assert groups is not None
    normal = np.random.default_rng(0).standard_normal((_DRAWS // 2, form.size))
    shifts = np.vstack([normal, -normal]) @ np.transpose(groups.root)
    values = np.where(groups.logs, form.values * np.exp(shifts), form.values + shifts)
    shares = [(1 - level) / 2, (1 + level) / 2]
    distinct, which = np.unique(np.nan_to_num(x), axis=0, return_inverse=True)
    parts = []
    for rows in np.split(distinct, range(_ROWS_AT_ONCE, len(distinct), _ROWS_AT_ONCE)):
        curves = evaluated(
            form.expression, np.tile(values.T, len(rows)), rows.repeat(_DRAWS, axis=0)
        )
        common = form.evaluate(rows)
        gaps = np.nan_to_num(curves.reshape(-1, _DRAWS) - common[:, None])
        # A few groups show their spread only roughly.
        widening = stdtrit(max(len(groups.curves) - 1, 1), shares[1]) / ndtri(shares[1])
        parts.append(common + widening * np.quantile(gaps, shares, axis=1))
    return np.hstack(parts)[:, which]
