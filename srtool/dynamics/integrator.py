"""Integrate a system together with its sensitivities, on the tape interpreter.

The *sensitivities* S are the states' slopes in the constants and in the starting state. They obey
dS/dt = (∂f/∂x)·S + ∂f/∂θ, and one backward pass over the tape gives both matrices. For each state,
an array here holds its value, then its slope in each constant, then that in each state.

A search integrates thousands of systems, so the steps of Dormand and Prince are compiled. A stiff
system exhausts their budget, and goes to SciPy's LSODA.
"""

import warnings
from dataclasses import replace

import numpy as np
from scipy.integrate import RK45, ODEintWarning, odeint

from srtool.dynamics.kernels import DONE, STIFF, linearise_rows, shoot
from srtool.fitting.tape import Batch, FormulaTape
from srtool.formula.expression import Input, Sum, children
from srtool.formula.formula import Constant, Formula

Array = np.ndarray

# A seventh stage, at the step's end, is the first of the next step.
_TABLEAU = (
    np.vstack([np.pad(RK45.A, ((0, 0), (0, 1))), RK45.B]),
    np.append(RK45.C, 1.0),
    np.array(RK45.E),
    np.array(RK45.P),
)


class Rates:
    """A system's right-hand side, ready to run at any values of its constants."""

    def __init__(self, rates: Formula, variables: int) -> None:
        free = replace(rates, constants=(Constant(1.0),) * rates.size)
        tape = FormulaTape(free, {Input(index): index for index in range(variables)})
        self.nodes = Batch.of([tape.code])[0]
        self.states = len(children(rates.expression))
        self._constant = np.full(len(self.nodes), -1)
        self._constant[list(tape.positions.values())] = list(tape.positions)
        tied = np.flatnonzero(self.nodes["tie"] > 0)
        self._constant[tied] = self._constant[tied - self.nodes["tie"][tied]]
        self._varies = np.flatnonzero(self._constant >= 0)
        self.width = 1 + rates.size + self.states

    def at(self, constants: Array) -> "Rates":
        self.nodes["value"][self._varies] = constants[self._constant[self._varies]]
        return self

    def linearised(self, x: Array) -> Array:
        """The rates and their slopes on rows of variables: states by `width` by rows."""
        found = np.zeros((self.states, self.width, len(x)))
        linearise_rows(self.nodes, self._constant, np.ascontiguousarray(x.T), found)
        return found

    def integrated(
        self, drives: Array, ends: Array, starts: Array, sizes: Array, tolerance: float, stiff: bool
    ) -> Array:
        """Rows by states by `width`, or NaN if it fails. The last of the `drives` is the time.

        Each segment goes from one of the `starts`, over the rows between two `ends`.
        """
        found = np.zeros((len(drives), self.states, self.width))
        found[ends[:-1], :, 0] = starts
        found[ends[:-1], :, -self.states :] = np.eye(self.states)
        status = shoot(self.nodes, self._constant, drives, ends, sizes, tolerance, _TABLEAU, found)
        if status == STIFF and stiff:
            for rows in map(slice, ends[:-1], ends[1:]):
                found[rows] = self._by_lsoda(drives[rows], found[rows.start], sizes, tolerance)
        elif status != DONE:
            found[:] = np.nan
        return found

    def _by_lsoda(self, drives: Array, start: Array, sizes: Array, tolerance: float) -> Array:
        times, states = drives[:, -1], self.states

        def slopes(flat: Array, time: float) -> Array:
            y = flat.reshape(-1, states)
            x = np.array([[*y[0], *(np.interp(time, times, d) for d in drives.T[:-1]), time]])
            return self.linearised(x)[:, :, 0].T

        def change(flat: Array, time: float) -> Array:
            found = slopes(flat, time)
            moved = flat.reshape(-1, states)[1:] @ found[-states:]
            moved[:-states] += found[1:-states]
            return np.append(found[0], moved)

        def jacobian(flat: Array, time: float) -> Array:
            # Newton's iteration needs no more than the blocks on the diagonal.
            return np.kron(np.eye(self.width), slopes(flat, time)[-states:].T)

        # As in the compiled steps, the states alone set the step size.
        absolute = np.append(0.01 * tolerance * sizes, np.full(start.size - states, 1e100))
        with warnings.catch_warnings():
            warnings.simplefilter("error", ODEintWarning)
            try:
                flat = odeint(
                    change, start.T.ravel(), times, Dfun=jacobian, rtol=tolerance, atol=absolute,
                    mxstep=2000, tcrit=times if drives.shape[1] > 1 else None,
                )  # fmt: skip
            except ODEintWarning:
                return np.full(start.shape, np.nan)
        return flat.reshape(len(times), -1, states).transpose(0, 2, 1)


def warm_up() -> None:
    rates, rows = Rates(Formula(Sum((Input(0),))), 2), np.array([[0.0], [1.0]])
    rates.linearised(np.ones((2, 2)))
    rates.integrated(rows, np.array([0, 2]), rows[1:], np.ones(1), 1e-3, False)
