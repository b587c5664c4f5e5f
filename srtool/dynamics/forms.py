"""The two forms in which a system is compared with its runs, each as a predictor for the one fit.

The *weak form* multiplies each equation by a test function φ that is zero outside a window, and
integrates: -∫φ'x dt = ∫φ f(x) dt. It needs no solver and no good starting values, but every state.
*Shooting* integrates the system over segments of the runs, each from a fitted start. Short segments
keep the fit stable where a system oscillates or is chaotic; whole runs tell the most.

A *path* has a value of each state for each row.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from srtool.columns import Column
from srtool.dynamics.integrator import Rates
from srtool.dynamics.runs import Runs
from srtool.dynamics.smoothing import RESOLUTION, Smoothed
from srtool.fitting.problem import Problem
from srtool.formula.formula import Constant, Formula
from srtool.inference import Fit, Spec, fit

Array = np.ndarray

_MOST_GRID = 1200
_MOST_SEGMENTS = 48


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted system, and its `residuals` in the form that it was fitted in."""

    rates: Formula
    path: Array
    residuals: Array
    fit: Fit


class Form(ABC):
    """Each of the values `y` belongs to one `state`, and has an error of about `sigma`, of which
    the `floor` is beyond any system's reach.
    """

    runs: Runs
    y: Array
    state: Array
    sigma: Array
    floor: Array

    @abstractmethod
    def starts(self, path: Array) -> list[Constant]:
        """The constants that the form adds after the system's own."""

    @abstractmethod
    def linearised(self, rates: Rates, starts: Array, path: Array) -> tuple[Array, Array, Array]:
        """The prediction of `y`, its slopes as constants by values, and the system's path."""

    def moved(self, path: Array, starts: Array) -> Array:
        """A path from which the form takes these `starts`."""
        return path

    def predictor(self, rates: Formula, path: Array) -> "SystemPredictor":
        constants = (*rates.constants, *self.starts(path))
        return SystemPredictor(self, Rates(rates, len(self.runs.columns)), path, constants)

    def fit(
        self,
        rates: Formula,
        path: Array,
        steps: int = 20,
        tolerance: float = 2e-4,
        among: Array | None = None,
        **known: Any,
    ) -> Solution | None:
        """Fitted to the values `among`, with what is `known` for the `Spec`. None if it fails."""
        predictor = self.predictor(rates, path)
        if not np.isfinite(predictor.at(np.array([c.value for c in predictor.constants]))[0]).all():
            return None
        x = np.arange(len(self.y), dtype=float)[:, None]
        problem = Problem((Column("position"),), x, self.y, sigma=self.sigma)
        if among is not None:
            problem = problem.take(np.flatnonzero(among))
        spec = Spec(predictor, bounds=self.runs.bounds, **known)
        found = fit(spec, problem, steps * bool(predictor.constants), tolerance)
        prediction, _, path = predictor.at(found.constants)
        rates = rates.with_values(found.constants[: rates.size])
        return Solution(rates, path, self.y - prediction, found)


@dataclass(eq=False)
class SystemPredictor:
    """The one input of its rows is their position among the form's values."""

    form: Form
    rates: Rates
    path: Array
    constants: Sequence[Constant]
    _known: dict[bytes, tuple[Array, Array, Array]] = field(default_factory=dict)

    @np.errstate(all="ignore")
    def at(self, values: Array) -> tuple[Array, Array, Array]:
        if (key := values.tobytes()) not in self._known:
            own = self.rates.width - self.rates.states - 1
            found = self.form.linearised(self.rates.at(values), values[own:], self.path)
            self._known = dict([*self._known.items()][-1:]) | {key: found}
        return self._known[key]

    def evaluate(self, x: Array, values: Array) -> Array:
        return self.at(values)[0][x[:, 0].astype(int)]

    def linearise(self, x: Array, values: Array) -> tuple[Array, Array]:
        prediction, slopes, _ = self.at(values)
        rows = slice(None) if len(x) == len(prediction) else x[:, 0].astype(int)
        return prediction[rows], slopes[:, rows]


class WeakForm(Form):
    """The integrals are over smooth curves through the measurements, on a grid of the rows' times.

    `x` has the variables on that grid, and `slopes` the curves' slopes.
    """

    def __init__(self, smoothed: Smoothed) -> None:
        self.runs = runs = smoothed.runs
        share = min(_MOST_GRID / len(runs.times), 3)
        times, drives, tests = [], [], []
        for span in runs.spans:
            rows = np.arange(span.start, span.stop)
            places = np.linspace(rows[0], rows[-1], max(int(share * len(rows)), 9))
            drives.append(np.array([np.interp(places, rows, d[span]) for d in runs.drives.T]).T)
            times.append(drives[-1][:, -1])
        states, slopes = smoothed.at(times), smoothed.at(times, 1)
        known = np.isfinite(states).all(axis=1)
        cycles = turning_points(smoothed.path[:, runs.measured]) / 2 / len(times)
        for at, span in zip(times, runs.spans, strict=True):
            # Wide windows average more noise, but each must see less than half of a cycle.
            count = np.clip(max(24, 3 * cycles), 1, max((span.stop - span.start) / 2, 1))
            tests.append(_test_functions(at, min(count, len(at) / 4)))
        windows = sparse.block_diag(tests, format="csr")
        self._windows = windows[np.flatnonzero(windows @ ~known == 0)][:, np.flatnonzero(known)]
        self.x, self.slopes = np.hstack([states, np.vstack(drives)])[known], slopes[known]
        means = (self._windows @ self.slopes).T
        self.y, self.state = means.ravel(), np.repeat(np.arange(runs.states), means.shape[1])
        spread = np.sqrt(np.mean(means**2, axis=1, keepdims=True)) + 1e-300 if means.size else means
        # Errors grow with the rate, as the curves are least sure where they change fast.
        self.sigma = np.hypot(spread, means).ravel()
        self.floor = RESOLUTION * self.sigma

    def starts(self, path: Array) -> list[Constant]:
        return []

    def linearised(self, rates: Rates, starts: Array, path: Array) -> tuple[Array, Array, Array]:
        found = rates.linearised(self.x)[:, : -rates.states].transpose(1, 0, 2)
        means = (self._windows @ found.reshape(-1, len(self.x)).T).T.reshape(len(found), -1)
        return means[0], means[1:], path


def _test_functions(times: Array, count: float) -> sparse.csr_array:
    """Overlapping bumps, `count` of which span the times, as weights that sum to 1."""
    places = np.linspace(0, count, len(times))
    centres = np.linspace(0.25, count - 0.25, int(3 * count) + 1)[:, None]
    reach = np.minimum(0.5, np.minimum(centres, count - centres))
    weights = np.maximum(1 - ((places - centres) / reach) ** 2, 0) ** 2 * np.gradient(times)
    return sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))


def turning_points(path: Array) -> int:
    """How often the busiest state turns, counting only turns across the middle of its range."""
    low, high = np.nanpercentile(path, [35, 65], axis=0)
    sides = [side[side != 0] for side in (1.0 * (path > high) - (path < low)).T]
    return max(int(np.count_nonzero(np.diff(side))) for side in sides)


class Shooting(Form):
    """About `segments` in all, and at least one a run. Only a `stiff` form pays for LSODA."""

    def __init__(
        self,
        runs: Runs,
        sigma: Array,
        segments: int = 1,
        *,
        tolerance: float = 1e-6,
        stiff: bool = False,
    ) -> None:
        self.runs, self.y, self.state, self.sigma = runs, runs.y, runs.state, sigma
        self.floor = RESOLUTION * runs.sizes[runs.state]
        self.tolerance, self.stiff = tolerance, stiff
        cuts = [runs.ends]
        for span in runs.spans:
            rows = np.sort(runs.row[(span.start <= runs.row) & (runs.row < span.stop)])
            # A segment needs several measurements for each value of its start.
            count = min(segments * len(rows) // len(runs.y), len(rows) // (5 * runs.states))
            cuts.append(rows[np.arange(1, max(count, 1)) * len(rows) // max(count, 1)])
        self.ends = np.unique(np.concatenate(cuts))
        self.segment = np.searchsorted(self.ends, runs.row, side="right") - 1
        self.known = np.full((len(self.ends) - 1, runs.states), np.nan)
        if runs.known is not None:
            self.known[np.searchsorted(self.ends, runs.ends[:-1])] = runs.known

    def with_noise(self, sigma: Array) -> "Shooting":
        other = copy(self)
        other.sigma = sigma
        return other

    def starts(self, path: Array) -> list[Constant]:
        fixed = np.isfinite(self.known)
        values = np.where(fixed, self.known, path[self.ends[:-1]])
        return [Constant(v, frozen=f) for v, f in zip(values.flat, fixed.flat, strict=True)]

    def moved(self, path: Array, starts: Array) -> Array:
        path = path.copy()
        path[self.ends[:-1]] = starts.reshape(self.known.shape)
        return path

    def linearised(self, rates: Rates, starts: Array, path: Array) -> tuple[Array, Array, Array]:
        runs, states = self.runs, self.runs.states
        sizes = runs.sizes.copy()
        hidden = np.setdiff1d(np.arange(states), runs.measured)
        sizes[hidden] = np.where(
            (own := np.abs(path[:, hidden]).max(axis=0)) > 0, own, sizes[hidden]
        )
        found = rates.integrated(
            runs.drives, self.ends, starts.reshape(-1, states), sizes, self.tolerance, self.stiff
        )
        measured, shared = found[runs.row, runs.state], rates.width - states - 1
        slopes = np.zeros((shared + len(starts), len(self.y)))
        slopes[:shared] = measured[:, 1:-states].T
        places = shared + states * self.segment + np.arange(states)[:, None]
        slopes[places, np.arange(len(self.y))] = measured[:, -states:].T
        return measured[:, 0], slopes, found[:, :, 0].copy()


def segment_counts(path: Array) -> list[int]:
    """From a segment for each cycle, to whole runs."""
    counts = [int(np.clip(turning_points(path) / 2, 3, _MOST_SEGMENTS))]
    while counts[-1] > 1:
        counts.append(max(counts[-1] // 4, 1))
    return counts
