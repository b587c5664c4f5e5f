"""A smooth curve through one state's measurements, and the size of their noise."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.ndimage import uniform_filter1d

from srtool.dynamics.runs import Runs
from srtool.formula.expression import Input, children
from srtool.formula.formula import Formula

Array = np.ndarray

# A smaller error, as a share of a state's spread, earns no term: solvers leave as much in the
# trajectories that they compute.
RESOLUTION = 1e-4
_DEGREE, _ORDER, _MOST_KNOTS = 5, 3, 1500
# From following every point, to averaging some forty knots.
_PENALTIES = np.geomspace(1e-5, 1e9, 22)
# Where the noise is mostly relative, this share of the typical size is the least that is additive.
_ADDITIVE_SHARES = (1.0, 0.3, 0.1, 0.03)


def smooth(times: Array, values: Array, noise: Array) -> BSpline:
    """The spline whose third derivative is penalised as the restricted likelihood prefers."""
    if len(times) <= _ORDER:
        ends = (values[0], values[-1])
        return BSpline(np.repeat([times[0], times[-1] + (len(times) == 1)], 2), ends, 1)
    inner = times[np.unique(np.linspace(0, len(times) - 1, _MOST_KNOTS).round().astype(int))]
    knots = np.pad(inner, _DEGREE, mode="edge")
    weights = np.mean(noise) / noise
    basis = sparse.diags_array(weights) @ BSpline.design_matrix(times, knots, _DEGREE)
    centre = values.mean()
    target = weights * (values - centre)

    roughness = sparse.eye_array(basis.shape[1], format="csr")
    for order in range(1, _ORDER + 1):
        degree, own = _DEGREE + 1 - order, knots[order:-order]
        spans = (own[degree:] - own[:-degree]) / degree
        roughness = sparse.diags_array(1 / spans) @ (roughness[1:] - roughness[:-1])
    # Time is counted in local spacings: those who sample densely expect quick changes.
    spacing = uniform_filter1d(np.pad(np.diff(inner), 1, mode="edge"), 41, mode="nearest")
    roughness = sparse.diags_array(spacing**_ORDER * np.sqrt(spans / spacing)) @ roughness

    gram, penalty, moments = (
        _bands(basis.T @ basis),
        _bands(roughness.T @ roughness),
        target @ basis,
    )
    best = (np.inf, np.zeros(basis.shape[1]))
    # A few points cannot tell a quick change from noise, and only the noise can be averaged later.
    for size in _PENALTIES[: np.searchsorted(_PENALTIES, (len(times) / 40) ** (2 * _ORDER)) + 1]:
        try:
            root = cholesky_banded(gram + size * penalty, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            continue
        fitted = cho_solve_banded((root, True), moments, check_finite=False)
        misfit = np.sum((target - basis @ fitted) ** 2) + size * np.sum((roughness @ fitted) ** 2)
        score = (len(times) - _ORDER) * np.log(misfit + 1e-300) + 2 * np.log(root[0]).sum()
        if (score := score - roughness.shape[0] * np.log(size)) < best[0]:
            best = (score, fitted)
    return BSpline(knots, best[1] + centre, _DEGREE)


def noise_of(curve: Array, residuals: Array) -> Array:
    """The likeliest standard deviation of each residual: constant, or growing with the `curve`."""
    typical = np.sqrt(np.mean(curve**2)) or 1.0
    shapes = [np.ones(len(curve)), *(np.hypot(curve / typical, s) for s in _ADDITIVE_SHARES)]
    fitted = [shape * np.sqrt(np.mean((residuals / shape) ** 2) + 1e-300) for shape in shapes]
    scores = np.array([2 * np.log(deviations).sum() for deviations in fitted])
    scores[1:] += np.log(len(curve)) / independent_share(residuals / fitted[scores.argmin()])
    return fitted[scores.argmin()]


def independent_share(residuals: Array) -> float:
    """What a residual is worth beside an independent one, by their first autocorrelation."""
    alike = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300), 0, 0.9999)
    return float((1 - alike) / (1 + alike))


def _bands(matrix: sparse.sparray) -> Array:
    return np.array([np.pad(matrix.diagonal(-k), (0, k)) for k in range(_DEGREE + 1)])


class Smoothed:
    """The states along smooth curves, one for each run.

    A hidden state that is the rate of a measured one, in the system `rates`, gets the slope
    of that one's curve. Any other has NaN. `noise` is the standard deviation of each measurement.
    """

    def __init__(self, runs: Runs, rates: Formula) -> None:
        self.runs, self.noise = runs, np.ones(len(runs.y))
        # The noise is first taken to be constant, and the curves then show how it grows.
        for _ in range(2):
            curves = [{k: self._curve(span, k) for k in runs.measured} for span in runs.spans]
            fitted = self._on(curves, [runs.times[span] for span in runs.spans], {})
            self.noise = noise_by_state(runs, fitted[runs.row, runs.state])
        self._curves = curves
        self.velocities = {
            rate.index: state
            for state, rate in enumerate(children(rates.expression))
            if isinstance(rate, Input) and state in runs.measured
            if rate.index < runs.states and rate.index not in runs.measured
        }

    def _curve(self, span: slice, state: int) -> BSpline | None:
        runs = self.runs
        own = (runs.state == state) & (span.start <= runs.row) & (runs.row < span.stop)
        rows, first = np.unique(runs.row[own], return_index=True)
        if not len(rows):
            return None
        return smooth(runs.times[rows], runs.values[rows, state], self.noise[own][first])

    def _on(self, curves: list, times: list[Array], velocities: Mapping, order: int = 0) -> Array:
        parts = []
        for own, at in zip(curves, times, strict=True):
            part = np.full((len(at), self.runs.states), np.nan)
            sources = [
                *((k, k, order) for k in own),
                *((v, k, order + 1) for v, k in velocities.items()),
            ]
            for state, source, derivative in sources:
                if (curve := own.get(source)) is not None:
                    part[:, state] = curve(np.clip(at, curve.t[0], curve.t[-1]), derivative)
            parts.append(part)
        return np.vstack(parts)

    def at(self, times: list[Array], order: int = 0) -> Array:
        """The states, or their derivative of some `order`, at each run's `times`."""
        return self._on(self._curves, times, self.velocities, order)

    @property
    def path(self) -> Array:
        return self.at([self.runs.times[span] for span in self.runs.spans])


def noise_by_state(runs: Runs, fitted: Array) -> Array:
    """For each measurement. It is never taken to be less than the `RESOLUTION`."""
    noise = np.empty(len(fitted))
    for state in runs.measured:
        own = runs.state == state
        least = RESOLUTION * runs.sizes[state]
        noise[own] = np.hypot(noise_of(fitted[own], runs.y[own] - fitted[own]), least)
    return noise
