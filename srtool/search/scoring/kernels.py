"""Kernels that measure fitted tapes, and foretell how well others would fit.

Both work on the tape's linearisation, with the working residual r and weight w of
`fitting.response`. Q is an orthonormal basis of the Jacobian (shortened by the ridge), and the
leverage of a row is `h = Σ Q²`. Had the row been left out, its output would be lower by about
`h / (1 - h) · r / w`. If rows are not independent, r and Q first pass through a whitening filter.
"""

from typing import NamedTuple

import numpy as np

from srtool.fitting.compiling import inlined, kernel
from srtool.fitting.descent import linearise
from srtool.fitting.interpreter import link
from srtool.fitting.linear_algebra import add_gram, cholesky, whiten
from srtool.fitting.response import OUTPUT, RESIDUAL, WEIGHT, Rows, respond
from srtool.fitting.tape import CALL, FREE, ONE
from srtool.formula.functions import FUNCTIONS

Array = np.ndarray

# `error` and `left_out` are the mean deviance, on the fitted rows and on each left out in turn.
# Over the leverages, `freedom` is `Σ h`, and `reliance` is `Σ h² / (1 - h)`: large if constants
# rest on single rows. `precision` is the log of how much more narrowly the rows fix the constants
# than their priors do. For `sharpness` and `arcs`, see `_measure_calls`.
MEASURES = np.dtype(
    [
        (name, "f8")
        for name in ("error", "left_out", "freedom", "reliance", "precision", "sharpness", "arcs")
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
    nodes: Array, starts: Array, data: Rows, filter_: Array, foretells: bool
) -> tuple[Array, tuple[Array, ...]]:
    """The `MEASURES` of each tape of a batch, and the `Examination` of the last.

    If it only `foretells`, both losses are what a Gauss–Newton step promises, and that is all.
    """
    results, rows = np.zeros(len(starts) - 1, MEASURES), len(data[1])
    raw, adjoint, basis, worth, count = data[0], data[0], data[0], data[1], 0
    for t in range(len(results)):
        tape, measures = nodes[starts[t] : starts[t + 1]], results[t]
        raw, adjoint, basis, response, loss = linearise(tape, data)
        count = len(basis) - 4
        lower, pull, kept, left = _project(tape, basis, response[RESIDUAL], filter_, loss)
        if foretells:
            measures.error = measures.left_out = left / rows
            continue
        share = _leave_out(basis, lower, pull, response, filter_.shape[1] > 0, kept, measures)
        measures.left_out = respond(data, 0, rows, response, basis[count + 2 :]) / rows * share
        measures.error = loss / rows if loss < np.inf and measures.left_out < np.inf else np.inf
        _measure_calls(tape, raw, measures)
        worth = _measure_constants(tape, lower, loss / rows, measures)
    return results, (raw, adjoint, basis[: count + 1], worth)


@inlined
def _project(
    nodes: Array, basis: Array, residual: Array, filter_: Array, loss: float
) -> tuple[Array, Array, float, float]:
    """Put the residual after the Jacobian in `basis`, and filter both.

    Returns the Cholesky factor that turns the Jacobian into Q, the residual along Q, its squared
    length, and what the filter and a full step would leave of the deviance, `loss`.
    """
    count, rows, before = len(basis) - 4, len(residual), 1e-300
    for k in range(rows):
        basis[count, k] = residual[k]
        before += residual[k] ** 2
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
    # Far from a fit, a step can promise more than the whole deviance, but not the squared residual.
    left = max(loss * kept / before - gain, loss * max(0.7 * (kept - gain) / before, 1e-14))
    return lower[:count], pull, kept, left


@inlined
def _leave_out(
    basis: Array,
    lower: Array,
    pull: Array,
    response: Array,
    is_filtered: bool,
    kept: float,
    measures: np.record,
) -> float:
    """Turn the Jacobian into Q, and each row's output into what it would be had it been left out.

    Returns the share of the squared residual that the filter leaves, and so of the deviance.
    """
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
            # The constants were fitted to unfiltered rows; judge what the filtered fit would give.
            step = pull[a]
            for k in range(rows):
                residual[k] -= step * basis[a, k]
    freedom = reliance = before = after = stepped = 0.0
    for k in range(rows):
        h, r, w = min(leverage[k], _MOST_LEVERAGE), response[RESIDUAL, k], response[WEIGHT, k]
        lift = 1 / (1 - h)
        response[OUTPUT, k] -= h * lift * r * w / (w * w + 1e-300)
        freedom += h
        reliance += h * h * min(lift, 1 / _LEAST_SLACK)
        before += (r * lift) ** 2
        after += (residual[k] * lift) ** 2
        stepped += residual[k] ** 2
    measures.freedom, measures.reliance = freedom, reliance
    # A larger gain is no refinement: the constants are far from a fit, and may never reach one.
    after *= max(_LEAST_LEFT_BY_A_STEP * kept / (stepped + 1e-300), 1.0)
    return after / before if before > 0 else 1.0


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
