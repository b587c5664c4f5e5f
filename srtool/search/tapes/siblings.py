"""Children on their way from the moves that made them to the back end that fits them."""

from typing import NamedTuple

import numpy as np

from srtool.fitting.compiling import brief_kernel, inlined, kernel, shared_subroutine, subroutine
from srtool.fitting.tape import COLUMN, FREE, NODE
from srtool.search.tapes.grammar import Grammar
from srtool.search.tapes.outline import mixed, outline
from srtool.search.tapes.prices import add_prices, inputs_price, singled_out
from srtool.search.tapes.splicing import Tape
from srtool.search.tapes.tidying import tidied

Array = np.ndarray
# Each child's tape, the terms or factor that its move changed, that move, and its variant.
Children = list[tuple[Tape, Tape, int, int]]

MOVES = (
    *("start", "add", "bend", "insert", "multiply", "delete", "drop", "round", "swap"),
    *("crossover", "keep"),
)
ADDED, BENT, INSERTED, MULTIPLIED, DELETED, DROPPED, ROUNDED, SWAPPED = range(1, 9)
# A child has a tape of some `length`, and then a `piece` of so many nodes. `variant` tells apart
# children of one structure that start far from each other.
LABEL = np.dtype([(name, "i8") for name in ("length", "piece", "move", "variant")])
# A child that is worth fitting: the `siblings` that it is from, and where its piece lies.
ENTRY = np.dtype(
    [(name, "i8") for name in ("siblings", "start", "stop", "move", "key", "size", "inputs")]
    + [("price", "f8")]
)
_MOST_DEPTH = 3


class ParentTape(NamedTuple):
    """A parent's tape and outline. `random` is the state of the random draws of its moves."""

    tape: Tape
    parts: Array
    grammar: Grammar
    random: Array


@subroutine
def draw(state: Array) -> float:
    """A random number above 0 and up to 1."""
    state[0] += 1
    return (mixed(state[0]) + 1) / 2.0**52


@subroutine
def leaders(odds: Array, most: int) -> Array:
    """The places of the highest positive odds, the highest first."""
    places, count = np.zeros(most + 1, np.int64), 0
    for i in range(len(odds)):
        if odds[i] > 0:
            rank = count
            while rank and odds[places[rank - 1]] < odds[i]:
                places[rank] = places[rank - 1]
                rank -= 1
            places[rank], count = i, min(count + 1, most)
    return places[:count]


@subroutine
def no_children(tape: Tape) -> Children:
    return [(tape, tape, k, k) for k in range(0)]


@subroutine
def offer(children: Children, tape: Tape, piece: Tape, move: int, variant: int) -> None:
    children.append((tape, piece, move, variant))


@shared_subroutine
def _put(nodes: Array, start: int, tape: Tape) -> int:
    for k in range(len(tape)):
        nodes[start + k] = tape[k]
    return start + len(tape)


@shared_subroutine
def end_to_end(children: Children) -> tuple[Array, Array]:
    """The nodes and labels of siblings."""
    labels, total = np.zeros(len(children), LABEL), 0
    for k in range(len(children)):
        (tape, piece, move, variant), label = children[k], labels[k]
        label.length, label.piece, label.move, label.variant = len(tape), len(piece), move, variant
        total += len(tape) + len(piece)
    nodes, total = np.empty(total, NODE), 0
    for tape, piece, _, _ in children:
        total = _put(nodes, _put(nodes, total, tape), piece)
    return nodes, labels


@brief_kernel
def appraised(tape: Tape, grammar: Grammar) -> tuple[Tape, Array]:
    """The tape made tidy, and its outline with prices."""
    tape, parts = tidied(tape, grammar)
    add_prices(tape, parts, grammar)
    return tape, parts


@brief_kernel
def outlined(tape: Tape, grammar: Grammar) -> Array:
    return outline(tape, len(grammar.features))


@kernel
def sift(
    nodes: Array, labels: Array, sibling_sets: Array, ridges: Array, grammar: Grammar, seen: Array
) -> tuple[Array, Array, Array]:
    """Tidy and price the children that are within the limits and not `seen`: a table of hashes,
    in which a newer one displaces an older. Returns a batch's nodes and starts, and their entries.

    Set k ends before label `sibling_sets[k]`, and its stiffnesses are multiplied by `ridges[k]`.
    """
    batch, starts = np.empty(len(nodes), NODE), np.zeros(len(labels) + 1, np.int64)
    entries, count, stop, siblings = np.zeros(len(labels), ENTRY), 0, 0, 0
    for k in range(len(labels)):
        label, entry = labels[k], entries[count]
        while sibling_sets[siblings] <= k:
            siblings += 1
        start, stop = stop + label.length, stop + label.length + label.piece
        tape, parts = appraised(nodes[start - label.length : start], grammar)
        whole = parts[-1]
        mark = mixed(whole.key + label.variant)
        if seen[mark % len(seen)] == mark or not _is_allowed(tape, parts, grammar.rules):
            continue
        seen[mark % len(seen)] = mark
        for i in range(len(tape)):
            node = tape[i]
            if node.op == COLUMN and node.tie == FREE and parts[i].is_term:
                node.stiffness = max(node.stiffness, grammar.features[node.arg].stiffness)
            node.penalty = node.stiffness * ridges[siblings]
        entry.siblings, entry.start, entry.stop, entry.move = siblings, start, stop, label.move
        entry.key, entry.size = whole.key, whole.size
        entry.inputs = singled_out(tape, parts, grammar)
        entry.price = whole.price + inputs_price(entry.inputs, grammar.rules)
        count += 1
        starts[count] = _put(batch, starts[count - 1], tape)
    return batch[: starts[count]], starts[: count + 1], entries[:count]


@inlined
def _is_allowed(tape: Tape, parts: Array, rules: np.record) -> bool:
    whole, pooled = parts[-1], 0
    for i in range(len(tape)):
        pooled += tape[i].pooled and parts[i].up == len(tape) - 1
    is_small = whole.size - pooled <= rules.most_size and whole.varying <= rules.most_terms
    return is_small and whole.terms > 0 and whole.depth <= _MOST_DEPTH + 1 and whole.price < np.inf


@brief_kernel
def taken(nodes: Array, starts: Array, chosen: Array) -> tuple[Array, Array]:
    """The nodes and starts of some of a batch's tapes."""
    batch, ends = np.empty(len(nodes), NODE), np.zeros(len(chosen) + 1, np.int64)
    for k in range(len(chosen)):
        ends[k + 1] = _put(batch, ends[k], nodes[starts[chosen[k]] : starts[chosen[k] + 1]])
    return batch[: ends[-1]], ends
