"""Standard errors and intervals of a fit's constants, and of values derived from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from srtool.formula.expression import Node, Ref, walk
from srtool.formula.formula import Formula
from srtool.inference.predictors import at_constants
from srtool.inference.profile import profile_limits
from srtool.inference.result import Fit
from srtool.model.estimates import LEVEL, Estimate

Array = np.ndarray

# A limit that misses the symmetric one by this share of its margin makes an interval lopsided.
_LOPSIDED = 0.15
# Profiles refit many times, so their work, in rows times squared constants, is capped. So are the
# constants of a fit whose groups must be treated all together.
_MOST_PROFILE_WORK = 400_000
_MOST_COUPLED = 40


class _Delta(NamedTuple):
    """What the delta method says of one quantity, for each group. An interval reaches its `margin`
    to each side, or else to the `limits`, where the constants have `moved`.
    """

    values: Array
    errors: Array
    margin: Array
    limits: Array
    moved: list[Array]


def estimates(
    fit: Fit, quantities: Sequence[tuple[str, Node]], profiled: Collection[str]
) -> list[list[Estimate]]:
    """Of each named function of the constants, for each group. The interval is the profile's, where
    the name is among the `profiled` and that is valid and quick, and else the delta method's.
    """
    deltas = {
        node: _delta(fit, node, fit.values, fit.errors.roots, fit.errors.df)
        for _, node in quantities
        if _is_free(fit, node) and fit.errors.df > 0
    }
    wanted = {node for name, node in quantities if name in profiled and _can_profile(fit)}
    margins = {
        node: np.where(_is_known(fit, node, delta), delta.margin, 0.0)
        for node, delta in deltas.items()
        if node in wanted and not _is_quadratic(fit, delta)
    }
    for node, limits in zip(margins, _profiles(fit, margins), strict=True):
        deltas[node] = deltas[node]._replace(limits=limits)
    return [_estimates(fit, name, node, deltas.get(node)) for name, node in quantities]


def _estimates(fit: Fit, name: str, node: Node, delta: _Delta | None) -> list[Estimate]:
    if delta is None:
        values, is_free = at_constants(node, fit.values)[0].tolist(), _is_free(fit, node)
        return [Estimate(name, value, status="fitted" if is_free else "fixed") for value in values]
    values, limits = delta.values, delta.limits
    is_held, bounds = np.zeros(len(values), dtype=bool), fit.objective.bounds
    if isinstance(node, Ref) and len(bounds.limits):
        ends = bounds.ends(fit.values, node.index, fit.rows.free)
        is_held = _active_bounds(fit) @ (bounds.matrix[:, node.index] != 0)
        # A limit that has come to rest against a bound is that bound.
        for end in filter(np.isfinite, ends):
            limits = np.where(np.abs(limits - end) < 1e-4 * np.abs(values - end), end, limits)
        limits = np.clip(limits, *ends)
    found = _as_estimates(name, delta._replace(limits=limits))
    return [
        (replace(e, status="at a bound", standard_error=None) if held else e)
        if known
        else Estimate(name, e.value, status="undetermined")
        for e, known, held in zip(found, _is_known(fit, node, delta), is_held, strict=True)
    ]


def central_estimate(fit: Fit, name: str, node: Node) -> Estimate | None:
    """At the centre of the groups; None if it is the same in all of them."""
    if not fit.varies[_constants_in(node)].any():
        return None
    return _as_estimates(name, _delta(fit, node, fit.constants[None], fit.root[None], fit.df))[0]


def _constants_in(node: Node) -> list[int]:
    return [part.index for part in walk(node) if isinstance(part, Ref)]


def _is_free(fit: Fit, node: Node) -> bool:
    return bool(fit.rows.free[_constants_in(node)].any())


def _is_known(fit: Fit, node: Node, delta: _Delta) -> Array:
    return np.isfinite(delta.errors) & fit.errors.determines(at_constants(node, fit.values)[1])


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


def _is_quadratic(fit: Fit, delta: _Delta) -> bool:
    """Whether the delta method's limits are the profile's, as closely as that would be traced."""
    if fit.objective.is_coupled:
        return False
    least = fit.objective.losses(fit.values)
    rises = (fit.objective.losses(values) - least for values in delta.moved)
    return all(np.allclose(rise, _rise(fit), 4e-3, 0) for rise in rises)


def _profiles(fit: Fit, margins: Mapping[Node, Array]) -> Array:
    """Quantities by sides by groups."""
    nodes = [node for node in margins for _ in range(2)]
    signed = np.array([side * margin for margin in margins.values() for side in (-1, 1)])
    trace = partial(profile_limits, fit.objective, fit.values, rise=_rise(fit))

    def alone(node: Node, margin: Array) -> Array:
        groups = np.eye(len(margin), dtype=bool)
        if not fit.varies[_constants_in(node)].any():
            return np.full(len(margin), trace([node], margin * groups[:1])[0, 0])
        return np.array([trace([node], margin[None] * pulled)[0, pulled][0] for pulled in groups])

    # Only a formula takes other constants in each copy of the rows.
    can_copy = isinstance(fit.rows.predictors[0], Formula) and not fit.objective.is_coupled
    found = trace(nodes, signed) if can_copy and nodes else list(map(alone, nodes, signed))
    return np.reshape(found, (len(margins), 2, len(fit.values)))


@np.errstate(all="ignore")
def _delta(fit: Fit, node: Node, values: Array, roots: Array, df: float) -> _Delta:
    """The constants move as far as they may in the direction that changes the quantity most: by a
    factor, if they are log-normal.
    """
    logs = fit.mixed is not None and fit.mixed.population.logs
    centre, slopes = at_constants(node, values)
    along = np.einsum("gi,gir->gr", slopes, roots)
    errors = np.linalg.norm(along, axis=1)
    direction = np.nan_to_num(np.einsum("gir,gr->gi", roots, along) / errors[:, None])
    critical = stdtrit(df, (1 + LEVEL) / 2)
    move = critical * direction
    moved = [np.where(logs, values * np.exp(s / values), values + s) for s in (-move, move)]
    low, high = (at_constants(node, each)[0] for each in moved)
    # Past a pole or the end of a domain, that side is open.
    limits = np.where(low <= centre, low, -np.inf), np.where(high >= centre, high, np.inf)
    errors = np.where(np.isfinite(centre), errors, np.nan)
    return _Delta(centre, errors, critical * errors, np.array(limits), moved)


@np.errstate(all="ignore")
def _as_estimates(name: str, delta: _Delta) -> list[Estimate]:
    values, errors, margin, limits, _ = delta
    limits = np.where(margin > 1e-12 * np.abs(values), limits, [values - margin, values + margin])
    is_lopsided = (
        np.abs(np.abs(limits - values) - margin) > _LOPSIDED * margin + 1e-12 * np.abs(values)
    ).any(axis=0)
    cells = zip(values.tolist(), errors.tolist(), *limits.tolist(), is_lopsided, strict=True)
    return [
        Estimate(name, value, error, low, high, "lopsided" if lopsided else "fitted")
        for value, error, low, high, lopsided in cells
    ]
