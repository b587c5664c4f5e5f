"""What each piece of a formula must earn. The numbers are in `tuning`."""

from math import lgamma

import numpy as np

from srtool.fitting.compiling import inlined, subroutine
from srtool.fitting.tape import ADD, COLUMN, FREE, MULTIPLY
from srtool.search.tapes.grammar import EXP, SIN, TOP, Grammar
from srtool.search.tapes.outline import NONE
from srtool.search.tapes.splicing import Tape
from srtool.search.tuning import LARGEST_POOL

Array = np.ndarray

_NARROW = 20


@subroutine
def _log_choices(offered: int, taken: int) -> float:
    return lgamma(offered + 1.0) - lgamma(taken + 1.0) - lgamma(offered - taken + 1.0)


@subroutine
def inputs_price(used: int, rules: np.record) -> float:
    """The price of singling out `used` inputs. Once half are in, the rest are no surprise."""
    rate = rules.choice + rules.wide * np.log(max(rules.inputs / _NARROW, 1.0))
    return rate * _log_choices(rules.inputs, min(used, rules.inputs // 2))


@subroutine
def singled_out(tape: Tape, parts: Array, grammar: Grammar) -> int:
    """How many inputs the formula uses outside its pools."""
    used, count = np.zeros(grammar.rules.inputs), 0
    for i in range(len(tape)):
        if tape[i].op == COLUMN and parts[i].up != NONE and not tape[i].pooled:
            feature = grammar.features[tape[i].arg]
            for k in range(feature.start, feature.stop):
                count += not used[grammar.reads[k]]
                used[grammar.reads[k]] = 1.0
    return count


@subroutine
def add_prices(tape: Tape, parts: Array, grammar: Grammar) -> None:
    """Fill in the price of every subtree of an outline."""
    rules = grammar.rules
    for i in range(len(tape)):
        node, part = tape[i], parts[i]
        if node.op == COLUMN and part.up != NONE:
            feature, is_frozen_term = grammar.features[node.arg], part.is_term and node.tie != FREE
            if feature.is_circular and not (is_frozen_term and parts[part.up].function == SIN):
                part.price = np.inf
            elif node.pooled:
                part.price += rules.pooled + feature.price * feature.is_piece
            else:
                part.price += feature.price + rules.term
                part.price += rules.centred * (feature.is_centred and not part.is_term)
        elif node.op == MULTIPLY:
            part.price += rules.product
        elif node.op == ADD:
            part.price += grammar.functions[part.function].price + _pool_price(
                tape, parts, i, rules
            )
            part.price += rules.nesting * (part.function != TOP and part.depth > 1)
        part.price += rules.constant * (node.tie == FREE and not node.pooled)
        if part.is_term and part.factors:
            part.price += _term_price(tape, parts, i, grammar)
            is_inner = parts[part.up].function != TOP and not node.pooled
            parts[part.up].price += rules.inner * is_inner
        if part.up != NONE:
            parts[part.up].price += part.price


@inlined
def _pool_price(tape: Tape, parts: Array, total: int, rules: np.record) -> float:
    """A pool of all the inputs is no choice, but a pool of some is."""
    size = 0
    for i in range(parts[total].first, total):
        size += tape[i].pooled and parts[i].up == total
    if not size or rules.poolable > LARGEST_POOL:
        return 0.0
    return _log_choices(rules.poolable, min(size, rules.poolable))


@inlined
def _term_price(tape: Tape, parts: Array, end: int, grammar: Grammar) -> float:
    """What a term costs for the features that it holds, given the function around it."""
    node, part, rules = tape[end], parts[end], grammar.rules
    has_time = orders_rows = False
    leaves, levels, wave_price = 0, 0, 0.0
    for i in range(part.first, end + 1):
        if tape[i].op == COLUMN:
            feature, is_own = grammar.features[tape[i].arg], parts[i].term == end
            has_time |= is_own and feature.hours > 0
            orders_rows |= is_own and feature.orders_rows
            leaves, levels = leaves + 1, levels + feature.is_level
            wave_price += feature.wave_price
    if part.depth == leaves == levels == 1:
        # Levels have a value each already, so a function of them only relabels.
        return np.inf
    price, code = rules.off_calendar * (has_time and part.factors > 1), parts[part.up].function
    function = grammar.functions[code]
    if node.tie == FREE and function.local:
        price += rules.off_calendar * (has_time or (orders_rows and not function.periodic))
        price += wave_price if function.periodic else 0.0
    elif node.tie != FREE and code == EXP and is_log(node, grammar.features):
        # A rounded exponent has no leverage to pay for, but the rows chose it all the same.
        exponent = np.abs(np.rint(1e6 * node.value / grammar.features[node.arg].scale) / 1e6)
        price += rules.exponent * (0.5 + max(exponent - 1, 0.0) + (exponent != np.rint(exponent)))
    return price


@subroutine
def is_log(node: np.record, features: Array) -> bool:
    return node.op == COLUMN and features[node.arg].is_log
