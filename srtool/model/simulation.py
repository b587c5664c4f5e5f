"""Integrate a system with LSODA, which suits stiff and other equations alike."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from srtool.columns import Column
from srtool.formula.expression import children
from srtool.formula.formula import Formula

Array = np.ndarray

_TOLERANCE = 1e-9
# The relative change in a constant that shows the trajectory's slope in it.
_NUDGE = 1e-6
_BLOWN_UP = 1e100
# Some seconds of work, beyond what the corners of the driving inputs need.
_MOST_STEPS = 100_000


class Trajectory(NamedTuple):
    """`values` and their standard `errors` are times by states. They end at a `failure`."""

    values: Array
    errors: Array
    failure: str | None = None


@np.errstate(all="ignore")
def simulated(
    rates: Formula,
    columns: Sequence[Column],
    start: Array,
    times: Array,
    drives: Mapping[int, Array],
    root: Array | None = None,
) -> Trajectory:
    """`drives` go straight from one time to the next. `root` is that of the covariance of the
    constants and the start, which the delta method carries along.

    Its slopes come from nudged copies of the system, which all take the same steps.
    """
    # Every command that opens a model file imports this module.
    from scipy.integrate import LSODA

    states, first = len(start), len(columns)
    own = np.append(rates.values, start)
    errors = np.zeros((len(own), 1)) if root is None else root
    uncertain = np.flatnonzero(errors.any(axis=1))
    nudges = _NUDGE * np.where(own != 0, np.abs(own), np.linalg.norm(errors, axis=1))
    copies = own + np.vstack([0 * own, np.diag(nudges)[uncertain]])
    weights = errors[uncertain] / nudges[uncertain, None]
    x = np.hstack([np.zeros((len(copies), first)), copies])
    whole = rates.with_constants_as_inputs(first).expression
    formulas = [Formula(rate) for rate in children(whole)]

    def change(time: float, y: Array) -> Array:
        x[:, :states], x[:, first - 1] = y.reshape(-1, states), time
        for index, values in drives.items():
            x[:, index] = np.interp(time, times, values)
        return np.array([formula.evaluate(x) for formula in formulas]).T.ravel()

    def where(time: float) -> str:
        return f"at {columns[-1].name} = {time_text(columns[-1], time, 6)}"

    sizes = np.array([max(abs(c.low), abs(c.high)) or 1.0 for c in columns[:states]])
    floor = (
        1e-3 * _TOLERANCE * np.tile(np.where(start != 0, np.fmin(sizes, abs(start)), sizes), len(x))
    )
    found, failure = [copies[:, -states:].ravel()] * int(np.sum(times == times[0])), None
    varies = any(np.ptp(values) for values in drives.values())
    legs = iter(_legs(times) if varies else [(times[-1], np.inf)])

    def leg(time: float, y: Array) -> LSODA:
        end, longest = next(legs)
        return LSODA(
            change, time, y, end, rtol=_TOLERANCE, atol=floor,
            max_step=longest, lband=states - 1, uband=states - 1,
        )  # fmt: skip

    solver = leg(times[0], found[0])
    steps = _MOST_STEPS + 200 * len(times) * varies
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while len(found) < len(times) and not failure:
            if solver.status == "finished":
                solver = leg(solver.t, solver.y)
            before, steps = solver.t, steps - 1
            solver.step()
            if np.isnan(solver.y).any():
                failure = (
                    f"the equations have no value {where(before)}, so the trajectory ends there"
                )
            elif solver.t == before or np.abs(solver.y).max() > _BLOWN_UP:
                failure = f"the trajectory blows up {where(before)}"
            elif steps < 0:
                failure = (
                    f"the solver gave up {where(before)}, after many steps; simulate less time"
                )
            elif len(passed := times[len(found) : np.searchsorted(times, solver.t, "right")]):
                found += list(solver.dense_output()(passed).T)
    paths = np.reshape(found, (len(found), len(copies), states))
    spread = np.einsum("tcs,cr->tsr", paths[:, 1:] - paths[:, :1], weights)
    return Trajectory(paths[:, 0], np.linalg.norm(spread, axis=2), failure)


def _legs(times: Array) -> list[tuple[float, float]]:
    """The end and longest step of each stretch of like gaps, so that no step skips a pulse."""
    times = times[np.diff(times, append=np.inf) > 1e-12 * np.abs(times).max()]
    gaps = np.diff(times)
    if not len(gaps):
        return [(times[-1], np.inf)]
    starts = np.flatnonzero(np.diff(np.log2(gaps / np.median(gaps)).round(), prepend=np.inf))
    ends = times[np.append(starts[1:], len(gaps))]
    return list(zip(ends, np.minimum.reduceat(gaps, starts), strict=True))


def stamps_of(column: Column, hours: Array) -> pd.DatetimeIndex:
    return (pd.Timestamp(column.origin) + pd.to_timedelta(hours, "h")).round("ms")


def time_text(column: Column, time: float, digits: int = 12) -> str:
    return str(stamps_of(column, np.array([time]))[0]) if column.origin else f"{time:.{digits}g}"
