"""Moves that reshape or shrink a formula. No cheap test ranks these, so a few are drawn by lot."""

from math import tau
from typing import NamedTuple

import numpy as np

from srtool.fitting.compiling import brief_kernel, inlined, subroutine
from srtool.fitting.tape import CALL, COLUMN, FREE, FROZEN, MULTIPLY, ONE
from srtool.search.scoring.kernels import Examination
from srtool.search.space.calendar import CALENDAR
from srtool.search.tapes import siblings
from srtool.search.tapes.grammar import BRACKETS, EXP, SIN, TOP
from srtool.search.tapes.outline import NONE, mixed
from srtool.search.tapes.prices import is_log
from srtool.search.tapes.siblings import Children, ParentTape, draw, leaders, offer
from srtool.search.tapes.splicing import (
    applied,
    copied,
    hand_over,
    joined,
    single,
    spliced,
    term,
    without_factor,
    without_term,
)

Array = np.ndarray

_NEARLY_STRAIGHT = 0.9


class Edits(NamedTuple):
    """How many children each move may have. One that has no choice to make is on at 1."""

    delete_terms: int = 0
    delete_frozen_terms: int = 0
    knock_out: int = 0
    drop_factors: int = 0
    straighten: int = 0
    swap_features: int = 0
    round_exponents: int = 0
    round_periods: int = 0
    uncentre: int = 0


@brief_kernel
def edit(
    parent: ParentTape, edits: Edits, seen: Examination, columns: Array, keeps_bias: bool
) -> tuple[Array, Array]:
    """The children of the edits. Free terms are deleted in the order of their worth."""
    tape, parts, children = parent.tape, parent.parts, siblings.no_children(parent.tape)
    odds = np.zeros((6, len(tape)))
    weak, frozen, varying = odds[0], odds[1], odds[2]
    factors, features, straight = odds[3], odds[4], odds[5]
    for i in range(len(tape)):
        node, part, lot = tape[i], parts[i], draw(parent.random)
        if part.is_term and _is_removable(parent, i, keeps_bias):
            weak[i] = (node.tie == FREE) / (seen.worth[i] + 1e-300)
            frozen[i], varying[i] = lot * (node.tie == FROZEN), lot * (part.factors > 0)
        if part.up != NONE:
            factors[i] = lot * (tape[part.up].op == MULTIPLY and node.op != MULTIPLY)
            features[i] = draw(parent.random) * (node.op == COLUMN)
        if node.op == CALL and edits.straighten:
            straight[i] = _line_through(seen.raw[i - 1], seen.raw[i])[2] - _NEARLY_STRAIGHT
        if part.function == EXP and edits.round_exponents:
            _round_exponents(parent, i, 1.0, children)
            _round_exponents(parent, i, 0.5, children)
        if part.is_term and parts[part.up].function == SIN and edits.round_periods:
            _round_period(parent, i, children)
        if part.function != NONE and edits.uncentre:
            _uncentre(parent, i, children)
    for chances, most in (
        (weak, edits.delete_terms),
        (frozen, edits.delete_frozen_terms),
        (varying, edits.knock_out),
    ):
        for i in leaders(chances, most):
            piece = tape[parts[i].first : i + 1]
            offer(children, without_term(tape, parts, i), piece, siblings.DELETED, 0)
    for i in leaders(factors, edits.drop_factors):
        piece = tape[parts[i].first : i + 1]
        offer(children, without_factor(tape, parts, i), piece, siblings.DROPPED, 0)
    for i in leaders(straight, edits.straighten):
        _straighten(parent, i, seen.raw, children)
    for i in leaders(features, edits.swap_features):
        _swap_feature(parent, i, columns, children)
    return siblings.end_to_end(children)


@inlined
def _is_removable(parent: ParentTape, end: int, keeps_bias: bool) -> bool:
    """Whether the formula is still whole without this term."""
    tape, parts = parent.tape, parent.parts
    total = parts[parts[end].up]
    if parts[end].factors:
        return total.varying > 1 or (total.function == TOP and total.terms > 1)
    for i in range(total.first, parts[end].up):
        is_line = parts[i].up == parts[end].up and tape[i].op == COLUMN
        if is_line and parent.grammar.features[tape[i].arg].is_centred:
            # The feature's centre would stand in for the bias.
            return False
    return not (keeps_bias and total.function == TOP)


@subroutine
def _line_through(x: Array, y: Array) -> tuple[float, float, float]:
    """Its intercept, slope and R²."""
    mean_x = mean_y = xx = xy = yy = 0.0
    for k in range(len(x)):
        mean_x, mean_y = mean_x + x[k] / len(x), mean_y + y[k] / len(x)
    for k in range(len(x)):
        u, v = x[k] - mean_x, y[k] - mean_y
        xx, xy, yy = xx + u * u, xy + u * v, yy + v * v
    return mean_y - xy / xx * mean_x, xy / xx, xy * xy / (xx * yy)


@inlined
def _straighten(parent: ParentTape, call: int, raw: Array, children: Children) -> None:
    """Replace a function that hardly bends over the rows by a straight line in its argument."""
    tape, first = parent.tape, parent.parts[call].first
    intercept, slope, _ = _line_through(raw[call - 1], raw[call])
    terms = joined(term(single(ONE, 0), intercept, 0.0), term(tape[first:call], slope, 0.0))
    line = applied(BRACKETS, terms, 2, 0.0)
    hand_over(tape[call], line[-1])
    offer(children, spliced(tape, first, call + 1, line), line, siblings.SWAPPED, 0)


@subroutine
def _round_exponents(parent: ParentTape, total: int, step: float, children: Children) -> None:
    """Freeze a product's powers at the nearest steps. Those that round to zero drop out."""
    child, parts, features = copied(parent.tape), parent.parts, parent.grammar.features
    variant = left = 0
    for i in range(parts[total].first, total):
        node = child[i]
        if parts[i].up == total and node.tie == FREE and is_log(node, features):
            steps = node.value / features[node.arg].scale / step
            if np.abs(steps - np.rint(steps)) < 0.3:
                exponent = np.rint(steps) * step
                node.value, node.tie, node.pooled = exponent * features[node.arg].scale, FROZEN, 0
                variant = mixed(variant + int(2 * exponent))
        left += parts[i].up == total and node.value != 0
    if variant and left:
        offer(children, child, child[parts[total].first : total + 2], siblings.ROUNDED, variant)


@inlined
def _round_period(parent: ParentTape, end: int, children: Children) -> None:
    """Freeze a cycle in time at a calendar period that the record can hardly tell from it."""
    node, total = parent.tape[end], parent.parts[end].up
    if node.op != COLUMN or node.tie != FREE:
        return
    feature, nearest = parent.grammar.features[node.arg], np.inf
    for period in CALENDAR:
        rate = np.sign(node.value) * tau * feature.scale * feature.hours / period
        nearest = rate if np.abs(rate - node.value) < np.abs(nearest - node.value) else nearest
    if feature.hours > 0 and np.abs(nearest - node.value) < 0.5:
        child = copied(parent.tape)
        child[end].value, child[end].tie, child[end].pooled = nearest, FROZEN, 0
        piece = child[parent.parts[total].first : total + 2]
        offer(children, child, piece, siblings.ROUNDED, int(1e3 * nearest))


@inlined
def _uncentre(parent: ParentTape, total: int, children: Children) -> None:
    """Give a sum's products their inputs' own origins, as a law would have them."""
    child, parts, features = copied(parent.tape), parent.parts, parent.grammar.features
    changed, is_changed = child[:0], False
    for i in range(parts[total].first, total):
        node, part = child[i], parts[i]
        if part.term != NONE and parts[part.term].up == total:
            if node.op == COLUMN and not part.is_term and features[node.arg].twin != NONE:
                node.arg, is_changed = features[node.arg].twin, True
            if part.is_term and is_changed:
                changed, is_changed = joined(changed, child[part.first : i + 1]), False
    if len(changed):
        offer(children, child, changed, siblings.SWAPPED, 0)


@inlined
def _swap_feature(parent: ParentTape, leaf: int, columns: Array, children: Children) -> None:
    """Try another view of the same input, or another input that moves with it."""
    tape, parts, (features, _, functions, _) = parent.tape, parent.parts, parent.grammar
    row, host = tape[leaf].arg, tape[parts[leaf].term]
    function = parts[parts[parts[leaf].term].up].function
    if host.pooled or (
        host.tie == FROZEN and function != TOP and not functions[function].scale_free
    ):
        return
    odds = np.zeros(len(features))
    for k in range(len(features)):
        odds[k] = k != row and features[k].input == features[row].input
    alike = leaders(odds, len(features))
    if not len(alike) or draw(parent.random) < 0.3:
        mean = 0.0
        for j in range(columns.shape[1]):
            mean += columns[row, j] / columns.shape[1]
        for k in range(len(features)):
            likeness = 0.0
            for j in range(columns.shape[1]):
                likeness += columns[k, j] * (columns[row, j] - mean)
            odds[k] = likeness * (k != row)
        alike = leaders(odds, 3)
    if len(alike):
        child = copied(tape)
        child[leaf].arg = alike[int(0.999 * len(alike) * draw(parent.random))]
        if not (function == EXP and is_log(child[leaf], features)):
            offer(children, child, child[leaf : leaf + 1], siblings.SWAPPED, 0)
