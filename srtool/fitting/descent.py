"""Fit a batch of tapes by Levenberg–Marquardt.

With the weighted residual r and Jacobian J, and penalties P, a step solves
`(JᵀJ + P + λ·diag(JᵀJ)) · step = Jᵀr - P·values`, and the damping λ rises until the step helps.
The first step moves only the constants that multiply the top-level terms. Squared error is
quadratic in those, so that step is exact, and the constants inside a new term then see a true
gradient.
"""

import numpy as np

from srtool.fitting.compiling import inlined, kernel
from srtool.fitting.interpreter import forward, link
from srtool.fitting.linear_algebra import cholesky, solve
from srtool.fitting.sweep import (
    BLOCK,
    CURVATURE,
    LOSS,
    Links,
    Rows,
    buffers,
    constants,
    place,
    rows_for,
    sweep,
)

Array = np.ndarray


@inlined
def _levenberg_marquardt(
    nodes: Array, links: Links, data: Rows, work: Array, steps: int, tolerance: float
) -> float:
    _, slot, count = links
    values, penalties, linear = constants(nodes, links)
    squares, vectors = np.zeros((2, count + 4, count + 4)), np.zeros((2, count))
    gram, lower, step, extra = squares[0], squares[1], vectors[0], vectors[1]
    loss = sweep(nodes, links, data, work, gram, LOSS)
    if loss == np.inf or count == 0:
        return loss
    damping, moved = 1e-3, True
    for attempt in range(steps + 1):
        if moved:
            sweep(nodes, links, data, work, gram, CURVATURE)
        for a in range(count):
            step[a] = gram[count, a] - penalties[a] * values[a]
            held = 1e-12 if linear[a] else 1e30
            extra[a] = penalties[a] + (damping if attempt else held) * gram[a, a]
        cholesky(gram, extra, lower)
        solve(lower, step)
        place(nodes, slot, values, step, 1.0)
        trial = sweep(nodes, links, data, work, gram, LOSS)
        gain, moved = loss - trial, trial < loss
        if moved:
            loss = trial
            for a in range(count):
                values[a] += step[a]
        if attempt:
            if (np.abs(gain) <= tolerance * loss and damping <= 1e-3) or damping > 1e8:
                break
            damping = max(damping / 6, 1e-14) if moved else max(damping * 12, 1e-9)
    for a in range(count):
        step[a] = 0.0
    place(nodes, slot, values, step, 0.0)
    return loss


@kernel
def fit_tapes(
    nodes: Array, starts: Array, data: Rows, steps: int, tolerance: float, outputs: Array
) -> Array:
    """Each tape's loss, and in `outputs`, if that has room, its values on the rows.

    With fewer than no `steps`, the outputs are all.
    """
    work, losses = buffers(starts, data), np.zeros(len(starts) - 1)
    for t in range(len(losses)):
        tape = nodes[starts[t] : starts[t + 1]]
        links = link(tape)
        if steps >= 0:
            losses[t] = _levenberg_marquardt(tape, links, rows_for(data, t), work, steps, tolerance)
        for offset in range(0, outputs.shape[1], BLOCK):
            own, raw = outputs[t, offset : offset + BLOCK], work[0]
            forward(tape, links[0], data[0], offset, len(own), raw, work[1])
            for k in range(len(own)):
                own[k] = tape[-1].value * raw[len(tape) - 1, k]
    return losses
