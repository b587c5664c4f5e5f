"""What a system says about a table: its simulation, its fixed points, and what drives each rate."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.optimize import root

from srtool.dynamics.forms import Shooting
from srtool.dynamics.integrator import Rates
from srtool.dynamics.runs import Runs, read_runs
from srtool.dynamics.smoothing import Smoothed
from srtool.errors import SrtoolError
from srtool.formula.expression import Node
from srtool.model.system import System

Array = np.ndarray

_DRAWN_TIMES = 400
_GUESSES = 40
# Fixed points are looked for up to this many ranges beyond the simulation's.
_BEYOND = 1.5
# A share of the fastest rate, or of a state's range, below which a number is zero.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class FixedPoint:
    """`rates` are the real parts of the Jacobian's eigenvalues. Around a spiral, paths turn once a
    `period`.
    """

    state: tuple[float, ...]
    stability: str
    rates: tuple[float, ...]
    period: float | None


class SystemExplanation:
    """On another table than the fit's, the constants stay, and only the starts are fitted."""

    def __init__(self, system: System, frame: pd.DataFrame) -> None:
        self.system, states = system, len(system.states)
        needed = [s for s in system.states if s not in system.hidden]
        if lacking := [n for n in (*needed, *system.drives, system.time.name) if n not in frame]:
            raise SrtoolError(f"the data lacks the column {lacking[0]!r}")
        idle = {
            c.name: 0.0
            for c in system.columns[states:]
            if c.name not in (*system.drives, system.time.name)
        }
        frame = frame.drop(columns=list(system.hidden), errors="ignore").assign(**idle)
        own = read_runs(frame, system.columns, states, system.by if system.by in frame else None)
        self.runs = own
        self._rates = Rates(system.entry.rates, len(system.columns)).at(system.entry.rates.values)
        self.form, self.path, self.is_own = self._simulated(own)
        self.r2 = own.explained(self.path[own.row, own.state])

    def _simulated(self, runs: Runs) -> tuple[Shooting, Array, bool]:
        system, entry = self.system, self.system.entry
        count = system.segments if system.segments > len(system.runs) else 1
        form = Shooting(runs, runs.sizes[runs.state], count, tolerance=1e-9, stiff=True)
        path = np.tile(entry.starts[0], (len(runs.times), 1))
        if len(entry.starts) == len(form.known):
            own = form.linearised(self._rates, np.ravel(entry.starts), path)
            if np.isclose(
                np.sum((runs.y - own[0]) ** 2), entry.squared_error, 1e-3, 1e-9 * runs.y @ runs.y
            ):
                return form, own[2], True
        smoothed = Smoothed(runs, entry.rates).path
        held = replace(
            entry.rates, constants=tuple(replace(c, frozen=True) for c in entry.rates.constants)
        )
        if (solution := form.fit(held, np.where(np.isnan(smoothed), path, smoothed), 60)) is None:
            raise SrtoolError("the system cannot be integrated from the start of this table")
        return form, solution.path, False

    @cached_property
    def curves(self) -> list[tuple[Array, Array]]:
        """For each segment, rows of all variables at times close enough to draw, and the states'
        standard errors from those of the constants.
        """
        found, runs = [], self.runs
        for first, end in pairwise(self.form.ends):
            own = runs.drives[first:end]
            count = max(_DRAWN_TIMES // (len(self.form.ends) - 1), 20)
            times = np.union1d(own[:, -1], np.linspace(own[0, -1], own[-1, -1], count))
            drives = np.column_stack([np.interp(times, own[:, -1], column) for column in own.T])
            inputs = {name: drives[:, k - runs.states] for name, k in self.system.drives.items()}
            is_fitted = self.is_own and len(self.form.known) == 1
            start = (
                {} if is_fitted else dict(zip(self.system.states, self.path[first], strict=True))
            )
            values, errors, _ = self.system.trajectory(start, times, inputs, band=is_fitted)
            found.append((np.hstack([values, drives[: len(values)]]), errors))
        return found

    @cached_property
    def x(self) -> Array:
        return np.vstack([rows for rows, _ in self.curves])

    @cached_property
    def shares(self) -> list[list[tuple[Node, float]]]:
        """For each rate, each term's share of their mean absolute sizes along the simulation."""
        found = []
        for rate in self.system.rates:
            terms = rate.terms if rate.link is None else (rate.expression,)
            sizes = np.array([np.nanmean(np.abs(rate.evaluate(self.x, term))) for term in terms])
            found.append(list(zip(terms, (sizes / (sizes.sum() or 1.0)).tolist(), strict=True)))
        return found

    def linearised(self, states: Array) -> tuple[Array, Array]:
        """The rates and their Jacobians at rows of states, with driving inputs at their means."""
        others = np.tile(self.runs.drives.mean(axis=0), (len(states), 1))
        found = self._rates.linearised(np.hstack([states, others])).transpose(2, 0, 1)
        return found[:, :, 0], found[:, :, -states.shape[1] :]

    @cached_property
    def fixed_points(self) -> list[FixedPoint]:
        """Those near the simulation. Where they form a line or a surface, only one of them."""
        if len(self.system.columns) - 1 in self.system.entry.rates.inputs:
            return []
        path = self.x[:, : self.runs.states]
        low, span = path.min(axis=0), np.ptp(path, axis=0) + 1e-300
        pace = np.abs(self.linearised(path)[0] / span).max() or 1.0

        def scaled(u: Array) -> tuple[Array, Array]:
            rates, jacobian = (own[0] for own in self.linearised((low + span * u)[None]))
            return rates / span / pace, jacobian * span / span[:, None] / pace

        guesses = np.random.default_rng(0).uniform(-0.5, 1.5, (_GUESSES, len(low)))
        found: dict[tuple, FixedPoint] = {}
        for guess in ((path[-1] - low) / span, -low / span, *guesses):
            u = root(scaled, guess, jac=True, method="lm").x
            rates, jacobian = scaled(u)
            if np.abs(rates).max() < 1e-9 and np.abs(u - 0.5).max() < 0.5 + _BEYOND:
                state = np.where(np.abs(low / span + u) < _NEGLIGIBLE, 0.0, low + span * u)
                point = _classified(state, np.linalg.eigvals(jacobian), pace)
                found.setdefault(() if point.stability == _DEGENERATE else tuple(u.round(3)), point)
        return sorted(found.values(), key=lambda point: point.state)


_DEGENERATE = "neutral in some direction; there may be many such points"


def _classified(state: Array, eigenvalues: Array, pace: float) -> FixedPoint:
    real = np.where(np.abs(eigenvalues.real) < _NEGLIGIBLE, 0.0, eigenvalues.real)
    turn = np.abs(eigenvalues.imag).max()
    kind = "spiral" if turn > _NEGLIGIBLE else "node"
    if np.abs(eigenvalues).min() < _NEGLIGIBLE:
        stability = _DEGENERATE
    elif real.max() > 0:
        stability = "unstable saddle" if real.min() < 0 else f"unstable {kind}"
    else:
        stability = f"stable {kind}" if real.max() < 0 else "neutral centre"
    period = float(2 * np.pi / turn / pace) if kind == "spiral" else None
    return FixedPoint(
        tuple(state.tolist()), stability, tuple(np.sort(real * pace).tolist()), period
    )
