"""Fit a batch of tapes by Adam or by plain gradient descent, as the evolution may."""

import numpy as np

from srtool.fitting.compiling import inlined, kernel
from srtool.fitting.interpreter import link
from srtool.fitting.sweep import (
    GRADIENT,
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
def _gradient_descent(
    nodes: Array, links: Links, data: Rows, work: Array, steps: int, rate: float, adam: bool
) -> float:
    """Descend the mean loss over the rows, and keep the best values met."""
    _, slot, count = links
    values, penalties, _ = constants(nodes, links)
    gram, vectors = np.zeros((count + 4, count + 4)), np.zeros((4, count))
    best, mean, variance, step = vectors[0], vectors[1], vectors[2], vectors[3]
    least, mean_start, variance_start = np.inf, 1.0, 1.0
    for done in range(steps + 1):
        loss = sweep(nodes, links, data, work, gram, GRADIENT)
        if loss < least or done == 0:
            least = loss
            for a in range(count):
                best[a] = values[a]
        if loss == np.inf:
            break
        mean_start *= 0.9
        variance_start *= 0.999
        for a in range(count):
            downhill = 2 * (gram[count, a] - penalties[a] * values[a]) / len(data[1])
            if adam:
                mean[a] += 0.1 * (downhill - mean[a])
                variance[a] += 0.001 * (downhill**2 - variance[a])
                size = np.sqrt(variance[a] / (1 - variance_start)) + 1e-8
                downhill = mean[a] / (1 - mean_start) / size
            values[a] += rate * downhill
        place(nodes, slot, values, step, 0.0)
    place(nodes, slot, best, step, 0.0)
    return least


@kernel
def descend_tapes(
    nodes: Array, starts: Array, data: Rows, steps: int, rate: float, adam: bool
) -> Array:
    work, losses = buffers(starts, data), np.zeros(len(starts) - 1)
    for t in range(len(losses)):
        tape = nodes[starts[t] : starts[t + 1]]
        losses[t] = _gradient_descent(tape, link(tape), rows_for(data, t), work, steps, rate, adam)
    return losses
