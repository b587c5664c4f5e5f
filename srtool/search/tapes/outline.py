"""The tree that a tape spells, as one record for each node and the subtree that ends there."""

import numpy as np

from srtool.fitting.compiling import scalar, shared_subroutine
from srtool.fitting.interpreter import arity
from srtool.fitting.tape import ADD, CALL, COLUMN, FREE, FROZEN, MULTIPLY, ONE
from srtool.search.tapes.grammar import BRACKETS, RAISED, TOP

Array = np.ndarray

NONE = -1
# The subtree starts at `first`, hangs from `up`, and is part of the nearest `term`. It multiplies
# so many `factors`, nests sums to a `depth`, and has `size` free constants. Its `key` is the same
# for any order and any constants.
# A sum is the argument of a `function`. Of its `terms`, some are `varying` and some `frozen`.
PART = np.dtype(
    [(name, "i8") for name in ("first", "up", "term", "factors", "depth", "size", "key")]
    + [(name, "i8") for name in ("function", "terms", "varying", "frozen")]
    + [("price", "f8"), ("is_term", "?")],
    align=True,
)


@scalar
def mixed(number: int) -> int:
    """A hash of 52 bits, so that sums of hashes do not overflow."""
    bits = (np.uint64(number) + np.uint64(0x2545F4914F6CDD1D)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(bits >> np.uint64(12))  # type: ignore[return-value]


@shared_subroutine
def outline(tape: Array, features: int) -> Array:
    """Columns past the `features` are the workspace's companions, which hang from nothing."""
    parts = np.zeros(len(tape), PART)
    for i in range(len(tape)):
        node, part = tape[i], parts[i]
        part.first, part.up, part.term, part.function = i, NONE, NONE, NONE
        for _ in range(arity(node.op, node.arg)):
            inner, child = tape[part.first - 1], parts[part.first - 1]
            part.first = child.first
            if inner.op == COLUMN and inner.arg >= features:
                continue
            child.up, child.is_term = i, node.op == ADD
            if inner.op == ADD:
                is_bracket = node.op in (ADD, MULTIPLY)
                child.function = BRACKETS if is_bracket else node.arg if node.op == CALL else RAISED
            if child.is_term:
                child.key = mixed(child.key + (inner.tie == FROZEN) + 2 * inner.pooled)
                part.terms += 1
                part.varying += child.factors > 0
                part.frozen += inner.tie == FROZEN
            part.depth = max(part.depth, child.depth)
            part.factors += child.factors
            part.size += child.size
            part.key += child.key
        part.size += node.tie == FREE
        if node.op == ADD:
            part.function, part.depth = TOP, part.depth + 1
        if node.op != MULTIPLY:
            part.factors = node.op != ONE
            part.key = mixed(part.key + node.op + 8 * node.arg * (node.op != ADD))
    for i in range(len(tape) - 1, -1, -1):
        if parts[i].up != NONE:
            parts[i].term = i if parts[i].is_term else parts[parts[i].up].term
    return parts
