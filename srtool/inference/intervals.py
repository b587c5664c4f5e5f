"""Standard errors and intervals of a fit's constants, and of values derived from them."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from srtool.formula.expression import Node, Ref, walk
from srtool.inference.predictors import at_constants
from srtool.inference.profile import profile_limit
from srtool.inference.result import Fit
from srtool.model.estimates import LEVEL, Estimate

Array = np.ndarray

# A limit that misses the symmetric one by this share of its margin makes an interval lopsided.
_LOPSIDED = 0.15
# Profiles refit many times, so their work, in rows times squared constants, is capped. So are the
# constants of a fit whose groups must be treated all together.
_MOST_PROFILE_WORK = 400_000
_MOST_COUPLED = 40


def estimates(fit: Fit, name: str, node: Node, profiled: bool = True) -> list[Estimate]:
    """Of one function of the constants, for each group. The interval is the profile's, where that
    is wanted, valid and quick, and else the delta method's.
    """
    values, slopes = at_constants(node, fit.values)
    if not fit.rows.free[_constants_in(node)].any():
        return [Estimate(name, float(value), status="fixed") for value in values]
    if not (df := fit.errors.df) > 0:
        return [Estimate(name, float(value)) for value in values]
    errors, limits, moved = _delta_limits(fit, node, fit.values, fit.errors.roots, df)
    is_known = np.isfinite(errors) & fit.errors.determines(slopes)
    margin = np.where(is_known, stdtrit(df, (1 + LEVEL) / 2) * errors, 0.0)
    if profiled and _can_profile(fit) and not _is_quadratic(fit, moved):
        limits = np.array([_profile(fit, node, side * margin) for side in (-1, 1)])
    is_held, bounds = np.zeros(len(values), dtype=bool), fit.objective.bounds
    if isinstance(node, Ref) and len(bounds.limits):
        ends = bounds.ends(fit.values, node.index, fit.rows.free)
        is_held = _active_bounds(fit) @ (bounds.matrix[:, node.index] != 0)
        # A limit that has come to rest against a bound is that bound.
        for end in filter(np.isfinite, ends):
            limits = np.where(np.abs(limits - end) < 1e-4 * np.abs(values - end), end, limits)
        limits = np.clip(limits, *ends)
    found = _as_estimates(name, values, errors, limits, margin)
    return [
        (replace(e, status="at a bound", standard_error=None) if held else e)
        if known
        else Estimate(name, e.value, status="undetermined")
        for e, known, held in zip(found, is_known, is_held, strict=True)
    ]


def central_estimate(fit: Fit, name: str, node: Node) -> Estimate | None:
    """At the centre of the groups; None if it is the same in all of them."""
    if not fit.varies[_constants_in(node)].any():
        return None
    centre = fit.constants[None]
    error, limits, _ = _delta_limits(fit, node, centre, fit.root[None], fit.df)
    margin = error * fit.critical_value(LEVEL)
    return _as_estimates(name, at_constants(node, centre)[0], error, limits, margin)[0]


def _constants_in(node: Node) -> list[int]:
    return [part.index for part in walk(node) if isinstance(part, Ref)]


def _active_bounds(fit: Fit) -> Array:
    """Groups by bounds: whether the values rest on it, and would do better beyond."""
    bounds, arrow = fit.objective.bounds, fit.arrow
    variance = np.einsum("bi,gij,bj->gb", bounds.matrix, arrow.covariance, bounds.matrix)
    outward = -arrow.step @ bounds.matrix.T
    matters = outward > 1e-3 * np.sqrt(np.abs(variance) * fit.dispersion)
    return matters & (bounds.slack(fit.values) < 1e-4 * outward)


def _can_profile(fit: Fit) -> bool:
    work = len(fit.rows.problem.y) * fit.rows.free.sum() ** 2
    is_small = work <= _MOST_PROFILE_WORK
    if fit.objective.is_coupled:
        is_small = fit.effective_df <= _MOST_COUPLED and work * len(fit.rows) <= _MOST_PROFILE_WORK
    is_noisy = fit.dispersion > 1e6 * fit.rows.rounding
    return bool(is_small and is_noisy and fit.mixed is None and not fit.errors.is_robust)


def _rise(fit: Fit) -> float:
    """Of the loss, at the limits of a profile."""
    return float(stdtrit(fit.errors.df, (1 + LEVEL) / 2) ** 2 * fit.dispersion)


def _is_quadratic(fit: Fit, moved: list[Array]) -> bool:
    """Whether the delta method's limits are the profile's, as closely as that would be traced."""
    if fit.objective.is_coupled:
        return False
    least = fit.objective.losses(fit.values)
    return all(np.allclose(fit.objective.losses(v) - least, _rise(fit), 4e-3, 0) for v in moved)


def _profile(fit: Fit, node: Node, margin: Array) -> Array:
    def limit(pulled: Array | bool) -> Array:
        return profile_limit(fit.objective, fit.values, node, margin * pulled, _rise(fit))

    if not fit.objective.is_coupled:
        return limit(True)
    groups = np.eye(len(margin), dtype=bool)
    if not fit.varies[_constants_in(node)].any():
        return np.full(len(margin), limit(groups[0])[0])
    return np.array([limit(pulled)[pulled][0] for pulled in groups])


@np.errstate(all="ignore")
def _delta_limits(
    fit: Fit, node: Node, values: Array, roots: Array, df: float
) -> tuple[Array, Array, list[Array]]:
    """Standard errors by the delta method, the quantity's limits, and the constants there. Those
    move as far as they may in the direction that changes it most: by a factor, if log-normal.
    """
    logs = fit.mixed is not None and fit.mixed.population.logs
    centre, slopes = at_constants(node, values)
    along = np.einsum("gi,gir->gr", slopes, roots)
    errors = np.linalg.norm(along, axis=1)
    direction = np.nan_to_num(np.einsum("gir,gr->gi", roots, along) / errors[:, None])
    move = stdtrit(df, (1 + LEVEL) / 2) * direction
    moved = [np.where(logs, values * np.exp(s / values), values + s) for s in (-move, move)]
    low, high = (at_constants(node, each)[0] for each in moved)
    # Past a pole or the end of a domain, that side is open.
    limits = np.where(low <= centre, low, -np.inf), np.where(high >= centre, high, np.inf)
    return np.where(np.isfinite(centre), errors, np.nan), np.array(limits), moved


def _as_estimates(
    name: str, values: Array, errors: Array, limits: Array, margin: Array
) -> list[Estimate]:
    limits = np.where(margin > 1e-12 * np.abs(values), limits, [values - margin, values + margin])
    is_lopsided = (
        np.abs(np.abs(limits - values) - margin) > _LOPSIDED * margin + 1e-12 * np.abs(values)
    ).any(axis=0)
    cells = zip(values.tolist(), errors.tolist(), *limits.tolist(), is_lopsided, strict=True)
    return [
        Estimate(name, value, error, low, high, "lopsided" if lopsided else "fitted")
        for value, error, low, high, lopsided in cells
    ]
