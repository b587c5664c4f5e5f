"""One pass of a tape over the rows: its weighted squared error, and the normal equations."""

import numpy as np

from srtool.fitting.compiling import kernel, subroutine
from srtool.fitting.interpreter import backward, forward, link
from srtool.fitting.linear_algebra import add_gram, whiten
from srtool.fitting.tape import ADD, FREE

Array = np.ndarray
Links = tuple[Array, Array, int]
# The columns, the response, its root weights and the whitening filter.
Rows = tuple[Array, Array, Array, Array]

# Rows are taken in blocks whose buffers stay in the processor's cache.
BLOCK = 256
LOSS, GRADIENT, CURVATURE = range(3)


@subroutine
def buffers(starts: Array, data: Rows) -> Array:
    """Room for the longest tape of a batch. A filter runs through all rows in one block."""
    longest = 0
    for t in range(len(starts) - 1):
        longest = max(longest, starts[t + 1] - starts[t])
    # The odd width keeps the buffers' rows out of each other's cache sets.
    return np.zeros((5, longest + 4, max(BLOCK, data[3].shape[1]) + 8))


@subroutine
def rows_for(data: Rows, tape: int) -> Rows:
    """The batch's response and weights have a row for each tape, or one for all."""
    columns, responses, root_weights, filter_ = data
    return columns, responses[tape % len(responses)], root_weights[tape % len(responses)], filter_


@subroutine
def sweep(nodes: Array, links: Links, data: Rows, work: Array, gram: Array, wanted: int) -> float:
    """The loss. Past LOSS, `gram` gets Jᵀr in its last row, and for CURVATURE JᵀJ above it.

    CURVATURE must follow a sweep at the same values, reuses it, and returns no loss.
    """
    first, slot, count = links
    columns, response, root_weights, filter_ = data
    raw, slope, adjoint, jacobian, residual = work[0], work[1], work[2], work[3], work[4]
    root, block = len(nodes) - 1, work.shape[2] - 8
    if wanted != LOSS:
        for a in range(count + 1):
            for b in range(count + 4):
                gram[a, b] = 0.0
    loss, scale = 0.0, nodes[root].value
    for offset in range(0, len(response), block):
        rows = min(block, len(response) - offset)
        aims, weights = response[offset:], root_weights[offset:]
        if wanted != CURVATURE or len(response) > block:
            forward(nodes, first, columns, offset, rows, raw, slope)
            for k in range(rows):
                residual[0, k] = weights[k] * (aims[k] - scale * raw[root, k])
            whiten(residual, 0, filter_)
            for k in range(rows):
                loss += residual[0, k] ** 2
        if wanted == LOSS:
            continue
        for k in range(rows):
            adjoint[root, k] = weights[k]
        backward(nodes, first, slot, rows, raw, slope, adjoint, jacobian)
        for a in range(0, count, 4):
            whiten(jacobian, a, filter_)
        for k in range(rows):
            jacobian[count, k] = residual[0, k]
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
def place(nodes: Array, slot: Array, values: Array, step: Array, share: float) -> None:
    for i in range(len(nodes)):
        if slot[i] >= 0:
            nodes[i].value = values[slot[i]] + share * step[slot[i]]


@subroutine
def constants(nodes: Array, links: Links) -> tuple[Array, Array, Array]:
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


@kernel
def linearise(nodes: Array, columns: Array, root_weights: Array) -> tuple[Array, Array, Array]:
    """Every node's raw result and adjoint, and the weighted Jacobian with four spare rows."""
    first, slot, count = link(nodes)
    rows = len(root_weights)
    work, jacobian = np.empty((3, len(nodes), rows)), np.zeros((count + 4, rows))
    raw, slope, adjoint = work[0], work[1], work[2]
    forward(nodes, first, columns, np.int64(0), rows, raw, slope)
    for k in range(rows):
        adjoint[-1, k] = root_weights[k]
    backward(nodes, first, slot, rows, raw, slope, adjoint, jacobian)
    return raw, adjoint, jacobian
