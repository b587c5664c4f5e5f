"""Rewrite an edited tape until it has no redundant constant, so that moves need not care."""

import numpy as np

from srtool.fitting.compiling import inlined
from srtool.fitting.tape import FREE, FROZEN, ONE
from srtool.search.tapes.grammar import BRACKETS, EXP, TOP, Grammar
from srtool.search.tapes.outline import NONE, outline
from srtool.search.tapes.splicing import Tape, copied, hand_over, spliced, without_term

Array = np.ndarray


@inlined
def tidied(tape: Tape, grammar: Grammar) -> tuple[Tape, Array]:
    """A tidy copy, and its outline."""
    tape = copied(tape)
    parts, i = outline(tape, len(grammar.features)), 0
    while i < len(tape):
        node, part = tape[i], parts[i]
        is_in_exp = part.is_term and parts[part.up].function == EXP
        like = _earlier_like(parts, i)
        if part.function == BRACKETS and (part.terms == 1 or part.is_term):
            tape = _opened(tape, parts, i, grammar.rules)
        elif like != NONE:
            tape[like].value += node.value
            tape = without_term(tape, parts, i)
        elif is_in_exp and (node.op == ONE or (node.tie == FROZEN and node.value == 0)):
            tape = without_term(tape, parts, i)
        elif part.is_term and _lacks_a_scale(parts[part.up], grammar.functions):
            node.tie, node.pooled = FROZEN, False
        else:
            i += 1
            continue
        parts, i = outline(tape, len(grammar.features)), 0
    return tape, parts


@inlined
def _lacks_a_scale(total: np.record, functions: Array) -> bool:
    return functions[total.function].scale_free and not total.frozen


@inlined
def _earlier_like(parts: Array, i: int) -> int:
    """A term of the same sum that differs only in its coefficient."""
    if parts[i].is_term and not parts[i].depth:
        for j in range(parts[parts[i].up].first, i):
            if parts[j].up == parts[i].up and parts[j].key == parts[i].key:
                return j
    return NONE


@inlined
def _opened(tape: Tape, parts: Array, bracket: int, rules: np.record) -> Tape:
    """Without brackets that hold a single term, or that nothing else multiplies."""
    part = parts[bracket]
    if part.terms == 1:
        tape[part.term].value *= tape[bracket - 1].value
        hand_over(tape[bracket], tape[bracket - 1])
    else:
        stiffness = rules.stiffness if parts[part.up].function == TOP else rules.inner_stiffness
        for i in range(part.first, bracket):
            if parts[i].up == bracket:
                tape[i].value *= tape[bracket].value
                tape[i].tie, tape[i].pooled = FREE, False
                tape[i].stiffness = stiffness * (tape[i].op != ONE)
        tape[part.up].arg += part.terms - 1
    return spliced(tape, bracket, bracket + 1, tape[:0])
