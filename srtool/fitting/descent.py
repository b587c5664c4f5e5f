"""Kernels that fit a batch of tapes: Levenberg–Marquardt, Adam and plain gradient descent.

With the working residual r and Jacobian J of `response`, and penalties P, a step solves
`(JᵀJ + P + λ·diag(JᵀJ)) · step = Jᵀr - P·values`, and the damping λ rises until the step helps.
The first step moves only the constants that multiply the top-level terms. Squared error is
quadratic in those, so that step is exact, and the constants inside a new term then see a true
gradient.
"""

import numpy as np

from srtool.fitting.compiling import inlined, kernel, subroutine
from srtool.fitting.interpreter import backward, forward, link
from srtool.fitting.linear_algebra import add_gram, cholesky, solve
from srtool.fitting.response import OUTPUT, RESIDUAL, WEIGHT, Rows, respond
from srtool.fitting.tape import ADD, FREE

Array = np.ndarray
Links = tuple[Array, Array, int]

OPTIMISER_CODES = {"lm": 0, "adam": 1, "gd": 2}
# Rows are taken in blocks whose buffers stay in the processor's cache.
BLOCK = 256
LOSS, GRADIENT, CURVATURE = range(3)


@subroutine
def _sweep(nodes: Array, links: Links, data: Rows, work: Array, gram: Array, wanted: int) -> float:
    """The loss. Past LOSS, `gram` gets Jᵀr in its last row, and for CURVATURE JᵀJ above it.

    CURVATURE must follow a sweep at the same values, reuses it, and returns no loss.
    """
    first, slot, count = links
    columns, target = data[0], data[1]
    raw, slope, adjoint, jacobian, response = work[0], work[1], work[2], work[3], work[4]
    root = len(nodes) - 1
    if wanted != LOSS:
        for a in range(count + 1):
            for b in range(count + 4):
                gram[a, b] = 0.0
    loss, scale = 0.0, nodes[root].value
    for offset in range(0, len(target), BLOCK):
        rows = min(BLOCK, len(target) - offset)
        if wanted != CURVATURE or len(target) > BLOCK:
            forward(nodes, first, columns, offset, rows, raw, slope)
            for k in range(rows):
                response[OUTPUT, k] = scale * raw[root, k]
            loss += respond(data, offset, rows, response, jacobian)
        if wanted == LOSS:
            continue
        for k in range(rows):
            adjoint[root, k], jacobian[count, k] = response[WEIGHT, k], response[RESIDUAL, k]
        backward(nodes, first, slot, rows, raw, slope, adjoint, jacobian)
        if wanted == CURVATURE:
            add_gram(jacobian, count + 1, rows, gram)
        else:
            for a in range(count):
                total = 0.0
                for k in range(rows):
                    total += jacobian[a, k] * jacobian[count, k]
                gram[count, a] += total
    for i in range(len(nodes)):
        if nodes[i].tie == FREE:
            loss += nodes[i].penalty * nodes[i].value ** 2
    return loss if loss < np.inf else np.inf


@subroutine
def _place(nodes: Array, slot: Array, values: Array, step: Array, share: float) -> None:
    for i in range(len(nodes)):
        if slot[i] >= 0:
            nodes[i].value = values[slot[i]] + share * step[slot[i]]


@subroutine
def _constants(nodes: Array, links: Links) -> tuple[Array, Array, Array]:
    """Each constant's value and penalty, and 1 if it only multiplies a top-level term."""
    first, slot, count = links
    table = np.zeros((3, count))
    values, penalties, linear = table[0], table[1], table[2]
    term = len(nodes) - 2 if nodes[len(nodes) - 1].op == ADD else -1
    while term >= 0:
        if nodes[term].tie == FREE:
            linear[slot[term]] = 1.0
        term = first[term] - 1
    for i in range(len(nodes)):
        if nodes[i].tie == FREE:
            values[slot[i]], penalties[slot[i]] = nodes[i].value, nodes[i].penalty
        elif slot[i] >= 0:
            linear[slot[i]] = 0.0
    return values, penalties, linear


@inlined
def _levenberg_marquardt(
    nodes: Array, links: Links, data: Rows, work: Array, steps: int, tolerance: float
) -> float:
    _, slot, count = links
    values, penalties, linear = _constants(nodes, links)
    squares, vectors = np.zeros((2, count + 4, count + 4)), np.zeros((2, count))
    gram, lower, step, extra = squares[0], squares[1], vectors[0], vectors[1]
    loss = _sweep(nodes, links, data, work, gram, LOSS)
    if loss == np.inf or count == 0:
        return loss
    damping, moved = 1e-3, True
    for attempt in range(steps + 1):
        if moved:
            _sweep(nodes, links, data, work, gram, CURVATURE)
        for a in range(count):
            step[a] = gram[count, a] - penalties[a] * values[a]
            held = 1e-12 if linear[a] else 1e30
            extra[a] = penalties[a] + (damping if attempt else held) * gram[a, a]
        cholesky(gram, extra, lower)
        solve(lower, step)
        _place(nodes, slot, values, step, 1.0)
        trial = _sweep(nodes, links, data, work, gram, LOSS)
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
    _place(nodes, slot, values, step, 0.0)
    return loss


@inlined
def _gradient_descent(
    nodes: Array, links: Links, data: Rows, work: Array, steps: int, rate: float, adam: bool
) -> float:
    """Descend the mean loss over the rows, and keep the best values met."""
    _, slot, count = links
    values, penalties, _ = _constants(nodes, links)
    gram, vectors = np.zeros((count + 4, count + 4)), np.zeros((4, count))
    best, mean, variance, step = vectors[0], vectors[1], vectors[2], vectors[3]
    least, mean_start, variance_start = np.inf, 1.0, 1.0
    for done in range(steps + 1):
        loss = _sweep(nodes, links, data, work, gram, GRADIENT)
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
        _place(nodes, slot, values, step, 0.0)
    _place(nodes, slot, best, step, 0.0)
    return least


@kernel
def fit_tapes(
    nodes: Array,
    starts: Array,
    data: Rows,
    optimiser: int,
    steps: int,
    tolerance: float,
    rate: float,
) -> Array:
    longest = 0
    for t in range(len(starts) - 1):
        longest = max(longest, starts[t + 1] - starts[t])
    # The odd width keeps the buffers' rows out of each other's cache sets.
    work = np.zeros((5, longest + 4, BLOCK + 8))
    losses = np.empty(len(starts) - 1)
    for t in range(len(losses)):
        tape = nodes[starts[t] : starts[t + 1]]
        if optimiser == 0:
            losses[t] = _levenberg_marquardt(tape, link(tape), data, work, steps, tolerance)
        else:
            losses[t] = _gradient_descent(tape, link(tape), data, work, steps, rate, optimiser == 1)
    return losses


@kernel
def linearise(nodes: Array, data: Rows) -> tuple[Array, Array, Array, Array, float]:
    """Every node's raw result and adjoint, the weighted Jacobian with four spare rows, the
    response, and the deviance.
    """
    first, slot, count = link(nodes)
    rows, root = len(data[1]), len(nodes) - 1
    work, jacobian = np.empty((3, len(nodes) + 4, rows)), np.zeros((count + 4, rows))
    raw, slope, adjoint = work[0, : root + 1], work[1], work[2, : root + 1]
    response = work[0, root + 1 :]
    forward(nodes, first, data[0], 0, rows, raw, slope)
    for k in range(rows):
        response[OUTPUT, k] = nodes[root].value * raw[root, k]
    loss = respond(data, 0, rows, response, slope[root + 1 :])
    for k in range(rows):
        adjoint[root, k] = response[WEIGHT, k]
    backward(nodes, first, slot, rows, raw, slope, adjoint, jacobian)
    return raw, adjoint, jacobian, response, loss
