"""Kernels that measure fitted tapes, and foretell how well others would fit.

Both work on the tape's linearisation, with the weighted residual r and root weight w of
its working response. Q is an orthonormal basis of the Jacobian (shortened by the ridge), and the
leverage of a row is `h = Σ Q²`. Had the row been left out, its output would be lower by about
`h / (1 - h) · r / w`. If rows are not independent, r and Q first pass through a whitening filter.
"""

from typing import NamedTuple

import numpy as np

from srtool.fitting.compiling import inlined, kernel
from srtool.fitting.interpreter import link
from srtool.fitting.linear_algebra import add_gram, cholesky, whiten
from srtool.fitting.sweep import Rows, linearise, rows_for
from srtool.fitting.tape import CALL, FREE, ONE
from srtool.formula.functions import FUNCTIONS

Array = np.ndarray

# `error` and `left_out` are the mean squared residual, on the fitted rows and on each left out in
# turn. The second is filtered, which leaves the share `whitened` of it.
# Over the leverages, `leverage` is `Σ h`, and `reliance` is `Σ h² / (1 - h)`: large if constants
# rest on single rows. `precision` is the log of how much more narrowly the rows fix the constants
# than their priors do. For `sharpness` and `arcs`, see `_measure_calls`.
MEASURES = np.dtype(
    [
        (name, "f8")
        for name in (
            "error",
            "left_out",
            "whitened",
            "leverage",
            "reliance",
            "precision",
            "sharpness",
            "arcs",
        )
    ]
)

_HAS_POLE, _IS_SHARP, _IS_PERIODIC = np.array(
    [(f.pole and f.domain[0] < 0, f.sharp, f.periodic) for f in FUNCTIONS.values()]
).T.copy()
_TURN = 2 * np.pi
_MOST_LEVERAGE = 0.995
_LEAST_SLACK = 0.05
_LEAST_LEFT_BY_A_STEP = 0.95
# In standardised units, such a constant only makes up for a function that has vanished.
_RUNAWAY = 1e10


class Examination(NamedTuple):
    """A tape's raw results and adjoints, Q with the filtered residual as its last row, and the loss
    that zeroing each node's value would add.
    """

    raw: Array
    adjoint: Array
    basis: Array
    worth: Array


@inlined
def _measure_calls(nodes: Array, raw: Array, measures: np.record) -> None:
    """A pole among the rows makes the error infinite.

    `sharpness` is the log of how many different shapes the constants inside waves and peaks could
    have given: an argument that spans s turns passes through about s bends, and each constant in
    it can move them in about s distinguishable ways. `arcs` counts the waves of a fitted
    frequency that the rows do not go round twice.
    """
    first = link(nodes)[0]
    for i in range(len(nodes)):
        code = nodes[i].arg
        if nodes[i].op == CALL and (_IS_SHARP[code] or _HAS_POLE[code]):
            low = high = raw[i - 1, 0]
            for k in range(raw.shape[1]):
                low, high = min(low, raw[i - 1, k]), max(high, raw[i - 1, k])
            if _HAS_POLE[code]:
                measures.error = np.inf if low <= 0 <= high else measures.error
                continue
            slopes = 0
            for j in range(first[i], i):
                slopes += nodes[j].tie == FREE and nodes[j].op != ONE
            measures.sharpness += slopes * np.log(max((high - low) / _TURN, 1.0))
            measures.arcs += _IS_PERIODIC[code] and slopes > 0 and high - low < 2 * _TURN


@kernel
def examine(
    nodes: Array, starts: Array, data: Rows, foretells: bool
) -> tuple[Array, Array, tuple[Array, ...]]:
    """The `MEASURES` of each tape of a batch, its output for each row had that row been left out,
    and the `Examination` of the last tape.

    If it only `foretells`, both losses are what a Gauss–Newton step promises, and that is all.
    """
    results, rows = np.zeros(len(starts) - 1, MEASURES), data[0].shape[1]
    outputs, residual = np.empty((1 if foretells else len(results), rows)), np.empty(rows)
    raw, adjoint, basis, worth, count = data[0], data[0], data[0], residual, 0
    for t in range(len(results)):
        tape, measures = nodes[starts[t] : starts[t + 1]], results[t]
        columns, response, weights, filter_ = rows_for(data, t)
        raw, adjoint, basis = linearise(tape, columns, weights)
        count, output, loss = len(basis) - 4, outputs[t % len(outputs)], 1e-300
        for k in range(rows):
            output[k] = tape[-1].value * raw[-1, k]
            basis[count, k] = residual[k] = weights[k] * (response[k] - output[k])
            loss += residual[k] ** 2
        lower, pull, kept, left = _project(tape, basis, filter_)
        if foretells:
            measures.error = measures.left_out = left / rows
            continue
        _leave_out(
            basis, lower, pull, filter_.shape[1] > 0, kept, residual, weights, output, measures
        )
        measures.error = loss / rows if loss < np.inf and measures.left_out < np.inf else np.inf
        _measure_calls(tape, raw, measures)
        worth = _measure_constants(tape, lower, kept / rows, measures)
    return results, outputs, (raw, adjoint, basis[: count + 1], worth)


@inlined
def _project(nodes: Array, basis: Array, filter_: Array) -> tuple[Array, Array, float, float]:
    """Filter the Jacobian in `basis`, and the residual after it.

    Returns the Cholesky factor that turns the Jacobian into Q, the residual along Q, its squared
    length, and what a full step would leave of that.
    """
    count, rows = len(basis) - 4, basis.shape[1]
    for a in range(0, count + 1, 4):
        whiten(basis, a, filter_)
    squares, vectors = np.zeros((2, count + 4, count + 4)), np.zeros((2, count))
    gram, lower, ridge, pull = squares[0], squares[1], vectors[0], vectors[1]
    add_gram(basis, count + 1, rows, gram)
    a, kept, gain = 0, gram[count, count], 0.0
    for node in nodes:
        if node.tie == FREE:
            ridge[a] = node.penalty + 1e-13 * gram[a, a]
            pull[a] = gram[count, a] - node.penalty * node.value
            gain -= node.penalty * node.value**2
            a += 1
    cholesky(gram, ridge, lower)
    for a in range(count):
        for b in range(a):
            pull[a] -= lower[a, b] * pull[b]
        pull[a] /= lower[a, a]
        gain += pull[a] ** 2
    return lower[:count], pull, kept, max(kept - gain, 1e-14 * kept)


@inlined
def _leave_out(
    basis: Array,
    lower: Array,
    pull: Array,
    is_filtered: bool,
    kept: float,
    unfiltered: Array,
    weights: Array,
    output: Array,
    measures: np.record,
) -> None:
    """Turn the Jacobian into Q, and each row's output into what it is without that row."""
    count, rows = len(pull), basis.shape[1]
    residual, leverage = basis[count], basis[count + 1]
    for a in range(count):
        for b in range(a):
            share = lower[a, b]
            for k in range(rows):
                basis[a, k] -= share * basis[b, k]
        share = 1 / lower[a, a]
        for k in range(rows):
            basis[a, k] *= share
            leverage[k] += basis[a, k] ** 2
        if is_filtered:
            # A back end may have fitted unfiltered rows; judge what the filtered fit would give.
            step = pull[a]
            for k in range(rows):
                residual[k] -= step * basis[a, k]
    total = reliance = before = after = stepped = 0.0
    for k in range(rows):
        h, r, w = min(leverage[k], _MOST_LEVERAGE), unfiltered[k], weights[k]
        lift = 1 / (1 - h)
        output[k] -= h * lift * r * w / (w * w + 1e-300)
        total += h
        reliance += h * h * min(lift, 1 / _LEAST_SLACK)
        before += (r * lift) ** 2
        after += (residual[k] * lift) ** 2
        stepped += residual[k] ** 2
    measures.leverage, measures.reliance = total, reliance
    # A larger gain is no refinement: the constants are far from a fit, and may never reach one.
    after *= max(_LEAST_LEFT_BY_A_STEP * kept / (stepped + 1e-300), 1.0)
    measures.left_out, measures.whitened = after / rows, after / before if before > 0 else 1.0


@inlined
def _measure_constants(nodes: Array, lower: Array, error: float, measures: np.record) -> Array:
    """Add their `precision`, and return each node's worth."""
    worth, column, a = np.zeros(len(nodes)), np.zeros(len(lower)), 0
    for i in range(len(nodes)):
        node, variance = nodes[i], 1e-300
        if node.tie != FREE:
            continue
        for b in range(a, len(lower)):
            column[b] = 1.0 if b == a else 0.0
            for c in range(a, b):
                column[b] -= lower[b, c] * column[c]
            column[b] /= lower[b, b]
            variance += column[b] ** 2
        if lower[a, a] < np.inf:
            prior = max(node.penalty, 0.5 * error + 1e-13)
            measures.precision += np.log(max(lower[a, a] ** 2 / prior, 1.0))
        if np.abs(node.value) > _RUNAWAY:
            measures.error = np.inf
        worth[i] = node.value**2 / variance if variance > 1e-300 else 0.0
        a += 1
    return worth
