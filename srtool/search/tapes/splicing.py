"""Build and edit tapes. Each function leaves its arguments as they are, and returns a new tape."""

import numpy as np

from srtool.fitting.compiling import shared_subroutine, subroutine
from srtool.fitting.tape import ADD, CALL, FREE, FROZEN, MULTIPLY, NODE, ONE, POWER
from srtool.search.tapes.grammar import BRACKETS, RAISED

Tape = np.ndarray


@shared_subroutine
def spliced(tape: Tape, start: int, stop: int, new: Tape) -> Tape:
    result = np.empty(len(tape) - (stop - start) + len(new), NODE)
    for k in range(len(result)):
        if start <= k < start + len(new):
            result[k] = new[k - start]
        else:
            result[k] = tape[k if k < start else k - len(new) + stop - start]
    return result


@shared_subroutine
def joined(first: Tape, second: Tape) -> Tape:
    return spliced(first, len(first), len(first), second)


@shared_subroutine
def copied(tape: Tape) -> Tape:
    return joined(tape, tape[:0])


@subroutine
def single(op: int, arg: int) -> Tape:
    """One node, with a frozen value of 1."""
    tape = np.zeros(1, NODE)
    tape[0].op, tape[0].arg, tape[0].tie, tape[0].value = op, arg, FROZEN, 1.0
    return tape


@subroutine
def hand_over(source: np.record, target: np.record) -> None:
    """Give one node the coefficient of another, outside any pool."""
    target.tie, target.value, target.stiffness = source.tie, source.value, source.stiffness
    target.pooled = False


@subroutine
def term(factors: Tape, coefficient: float, stiffness: float) -> Tape:
    result = copied(factors)
    root = result[-1]
    root.tie, root.value, root.stiffness, root.pooled = FREE, coefficient, stiffness, False
    return result


@shared_subroutine
def times(host: Tape, factor: Tape) -> Tape:
    """The product, with the host's coefficient."""
    result = joined(host, joined(factor, single(MULTIPLY, 2)))
    hand_over(result[-1], result[len(host) - 1])
    hand_over(host[-1], result[-1])
    return result


@subroutine
def applied(function: int, terms: Tape, count: int, stiffness: float) -> Tape:
    """A function of a sum of `count` terms. A power starts as the inverse."""
    total = joined(terms, single(ADD, count))
    if function == RAISED:
        return joined(total, joined(term(single(ONE, 0), -1.0, stiffness), single(POWER, 2)))
    return total if function == BRACKETS else joined(total, single(CALL, function))


@shared_subroutine
def with_term(tape: Tape, total: int, new: Tape) -> Tape:
    """`total` is the place of the sum's ADD."""
    result = spliced(tape, total, total, new)
    result[total + len(new)].arg += 1
    return result


@shared_subroutine
def without_term(tape: Tape, parts: np.ndarray, end: int) -> Tape:
    result = spliced(tape, parts[end].first, end + 1, tape[:0])
    result[parts[end].up - (len(tape) - len(result))].arg -= 1
    return result


@subroutine
def without_factor(tape: Tape, parts: np.ndarray, end: int) -> Tape:
    product = parts[end].up
    other = product - 1 if end < product - 1 else parts[end].first - 1
    rest = copied(tape[parts[other].first : other + 1])
    hand_over(tape[product], rest[-1])
    return spliced(tape, parts[product].first, product + 1, rest)
