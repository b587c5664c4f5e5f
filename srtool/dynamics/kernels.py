"""The compiled part of `integrator`: rates with their slopes, and Dormand and Prince's steps."""

from typing import Any

import numpy as np

from srtool.fitting.compiling import kernel, subroutine
from srtool.fitting.interpreter import backward, forward, link
from srtool.fitting.tape import COLUMN, FREE

Array = np.ndarray

DONE, FAILED, STIFF = range(3)
# A state that has moved this many times its measured spread has blown up.
_BLOWN_UP = 1e6
_BLOCK = 64


@subroutine
def _workspace(nodes: Array, rows: int) -> Any:
    shape = (len(nodes), rows)
    first = link(nodes)[0]
    return first, np.full(len(nodes), -1), np.empty(shape), np.empty(shape), np.ones(shape)


@subroutine
def _linearise(
    nodes: Array, constant: Array, work: Any, columns: Array, offset: int, rows: int, found: Array
) -> None:
    """The tape is the sum of the rates. A node's adjoint is the slope of the rate above it."""
    first, no_slots, raw, slope, adjoint = work
    forward(nodes, first, columns, offset, rows, raw, slope)
    backward(nodes, first, no_slots, rows, raw, slope, adjoint, slope)
    states, width, root = found.shape[0], found.shape[1], len(nodes) - 2
    for state in range(states - 1, -1, -1):
        for k in range(rows):
            found[state, 0, offset + k] = nodes[root].value * raw[root, k]
        for i in range(first[root], root + 1):
            is_state = nodes[i].op == COLUMN and nodes[i].arg < states
            if is_state or nodes[i].tie >= FREE:
                for k in range(rows):
                    # A kink such as sqrt(0) gives no direction.
                    if np.abs(adjoint[i, k]) < np.inf:
                        if constant[i] >= 0:
                            found[state, 1 + constant[i], offset + k] += adjoint[i, k] * raw[i, k]
                        if is_state:
                            place = width - states + nodes[i].arg
                            found[state, place, offset + k] += adjoint[i, k] * nodes[i].value
        root = first[root] - 1


@kernel
def linearise_rows(nodes: Array, constant: Array, columns: Array, found: Array) -> None:
    work = _workspace(nodes, min(_BLOCK, columns.shape[1]))
    for offset in range(0, columns.shape[1], _BLOCK):
        rows = min(_BLOCK, columns.shape[1] - offset)
        _linearise(nodes, constant, work, columns, offset, rows, found)


@kernel
def shoot(
    nodes: Array,
    constant: Array,
    drives: Array,
    ends: Array,
    sizes: Array,
    tolerance: float,
    tableau: Any,
    found: Array,
) -> int:
    weights, places, errors, dense = tableau
    states, width, clock = found.shape[1], found.shape[2], drives.shape[1] - 1
    work, x = _workspace(nodes, 1), np.empty((states + clock + 1, 1))
    slopes, stages = np.empty((states, width, 1)), np.empty((7, states, width))
    y, trial = np.empty((states, width)), np.empty((states, width))
    budget = 1500 + 3 * len(drives)
    for segment in range(len(ends) - 1):
        row, last = ends[segment], ends[segment + 1] - 1
        time, known = drives[row, clock], 0
        step = drives[min(row + 1, last), clock] - time
        for i in range(states):
            for p in range(width):
                y[i, p] = found[row, i, p]
        while row < last:
            budget -= 1
            if budget < 0:
                return STIFF
            # A step ends at each corner of the driving inputs.
            limit = drives[row + 1 if clock else last, clock]
            h = min(step, limit - time)
            for stage in range(known, 7):
                for i in range(states):
                    for p in range(width):
                        trial[i, p], slopes[i, p, 0] = y[i, p], 0.0
                    for earlier in range(stage):
                        weight = h * weights[stage, earlier]
                        for p in range(width):
                            trial[i, p] += weight * stages[earlier, i, p]
                    x[i, 0] = trial[i, 0]
                share = time + h * places[stage] - drives[row, clock]
                share /= drives[row + 1, clock] - drives[row, clock]
                for j in range(clock + 1):
                    x[states + j, 0] = (1 - share) * drives[row, j] + share * drives[row + 1, j]
                _linearise(nodes, constant, work, x, 0, 1, slopes)
                for i in range(states):
                    for p in range(width):
                        stages[stage, i, p] = slopes[i, p, 0] if p < width - states else 0.0
                    for j in range(states):
                        slope = slopes[i, width - states + j, 0]
                        for p in range(1, width):
                            stages[stage, i, p] += slope * trial[j, p]
            known, error = 1, 0.0
            for i in range(states):
                miss = 0.0
                for stage in range(7):
                    miss += h * errors[stage] * stages[stage, i, 0]
                error += (miss / (min(np.abs(y[i, 0]), sizes[i]) + 0.01 * sizes[i])) ** 2
            error = np.sqrt(error / states) / tolerance
            if not error <= 1:
                step = h * (max(0.2, 0.9 * error**-0.2) if error < np.inf else 0.2)
                if step < 1e-12 * (drives[row + 1, clock] - drives[row, clock]):
                    return FAILED
                continue
            reached = limit if h == limit - time else time + h
            while row < last and drives[row + 1, clock] <= reached:
                row += 1
                u = (drives[row, clock] - time) / h
                for stage in range(7):
                    weight = dense[stage, 2] + u * dense[stage, 3]
                    weight = h * u * (dense[stage, 0] + u * (dense[stage, 1] + u * weight))
                    for i in range(states):
                        for p in range(width):
                            here = found[row, i, p] if stage else y[i, p]
                            found[row, i, p] = here + weight * stages[stage, i, p]
            for i in range(states):
                if np.abs(trial[i, 0] - found[ends[segment], i, 0]) > _BLOWN_UP * sizes[i]:
                    return FAILED
                for p in range(width):
                    y[i, p], stages[0, i, p] = trial[i, p], stages[6, i, p]
            time, step = reached, max(h * min(5.0, 0.9 * error**-0.2), step if h < step else 0.0)
    return DONE
