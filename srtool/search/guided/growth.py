"""Moves that add to a formula what its residual asks for, ranked by `screening` at `sites`."""

import numpy as np

from srtool.fitting.compiling import inlined, kernel, subroutine
from srtool.fitting.tape import ADD, CALL, COLUMN, FROZEN, ONE
from srtool.search.guided.screening import Dictionary, columns_of, likeliest, screen
from srtool.search.guided.sites import (
    CROWD,
    inner_atoms,
    inner_sites,
    sensitivities,
    used_inputs,
    with_few_strangers,
)
from srtool.search.scoring.kernels import Examination
from srtool.search.tapes import siblings
from srtool.search.tapes.grammar import BRACKETS, EXP, INVERSE, RAISED, TOP
from srtool.search.tapes.outline import NONE
from srtool.search.tapes.prices import is_log
from srtool.search.tapes.siblings import Children, ParentTape, draw, offer
from srtool.search.tapes.splicing import (
    Tape,
    applied,
    joined,
    single,
    spliced,
    term,
    times,
    with_term,
)

Array = np.ndarray


@kernel
def grow(
    parent: ParentTape,
    seen: Examination,
    dictionary: Dictionary,
    filter_: Array,
    rows: float,
    may_bracket: bool,
    at_top: int,
    inside: int,
) -> tuple[Array, Array]:
    """The children of so many picks `at_top` and `inside`. The noise has a filter and `rows`."""
    children, (atoms, nodes, values) = siblings.no_children(parent.tape), dictionary
    used = used_inputs(parent)
    screened = screen(seen.adjoint[-1:], values, seen.basis, filter_)
    for pick in likeliest(parent, atoms, np.arange(len(atoms)), screened, used, rows, at_top):
        atom = atoms[pick.atom]
        new = term(nodes[atom.start : atom.stop], pick.coefficient, parent.grammar.rules.stiffness)
        _add_constituent(parent, new, atom.input, pick.atom * atom.depth, children)

    sites = inner_sites(parent, used, may_bracket)
    slopes = sensitivities(parent.tape, parent.parts, seen.raw, seen.adjoint, sites, values)
    offered = inner_atoms(parent, atoms, used)
    columns = columns_of(values, offered)
    if len(offered) > CROWD:
        rough = screen(slopes, columns, seen.basis[-1:], filter_)[0]
        offered = with_few_strangers(offered, rough, atoms, used)
        columns = columns_of(values, offered)
    screened = screen(slopes, columns, seen.basis, filter_)
    for pick in likeliest(parent, atoms, offered, screened, used, rows, inside):
        atom, site = atoms[pick.atom], sites[pick.site]
        factors, variant = nodes[atom.start : atom.stop], pick.atom * atom.depth
        if site >= len(parent.tape) or parent.parts[site].function not in (NONE, TOP):
            _insert(parent, site, factors, pick.coefficient, variant, children)
        else:
            scale = _best_scale(slopes[pick.site], values[:, pick.atom]) * atom.multiplies
            shape = pick.coefficient, atom.largest, scale
            _multiply(parent, site, factors, shape, variant, children)
    return siblings.end_to_end(children)


@inlined
def _best_scale(sensitivity: Array, values: Array) -> float:
    """What keeps a term nearest to itself once it is multiplied by these values."""
    along = size = 0.0
    for k in range(len(values)):
        along += sensitivity[k] ** 2 * values[k]
        size += (sensitivity[k] * values[k]) ** 2
    return along / size if along else 1.0


@inlined
def _add_constituent(
    parent: ParentTape, new: Tape, index: int, variant: int, children: Children
) -> None:
    """Add a term in the input `index`, and try it in the place of a straight line in that too."""
    tape, parts, features = parent.tape, parent.parts, parent.grammar.features
    top = len(tape) - 1
    child = with_term(tape, top, new)
    if len(new) == 1 and features[new[0].arg].is_centred and parts[top].varying == parts[top].terms:
        # The feature's centre could otherwise stand in for a constant.
        child = with_term(child, len(child) - 1, term(single(ONE, 0), 0.0, 0.0))
    offer(children, child, new, siblings.ADDED, variant)
    for i in range(top):
        is_line = parts[i].up == top and tape[i].op == COLUMN and not tape[i].pooled
        if is_line and features[tape[i].arg].input == index:
            offer(children, spliced(tape, i, i + 1, new), new, siblings.BENT, variant)
            return


@inlined
def _insert(
    parent: ParentTape,
    site: int,
    factors: Tape,
    coefficient: float,
    variant: int,
    children: Children,
) -> None:
    tape, (features, _, functions, rules) = parent.tape, parent.grammar
    if site >= len(tape):
        new = term(times(single(COLUMN, site - len(tape)), factors), coefficient, rules.stiffness)
        offer(children, with_term(tape, len(tape) - 1, new), new, siblings.ADDED, variant)
    elif functions[RAISED].allowed or not (
        parent.parts[site].function == EXP and is_log(factors[-1], features)
    ):
        new = term(factors, coefficient, rules.inner_stiffness)
        offer(children, with_term(tape, site, new), new, siblings.INSERTED, variant)


@subroutine
def _multiply(
    parent: ParentTape,
    site: int,
    factors: Tape,
    shape: tuple[float, float, float],
    variant: int,
    children: Children,
) -> None:
    """Multiply a term by what is `1 + coefficient · atom` to first order, or by the atom itself
    and a `scale`, unless that is 0.
    """
    tape, part, rules = parent.tape, parent.parts[site], parent.grammar.rules
    (coefficient, largest, scale), one = shape, term(single(ONE, 0), 1.0, 0.0)
    if part.function == TOP:
        tape = _bracketed(parent)
    host = tape[part.first : site + 1]

    def multiply_by(factor: Tape, scale: float) -> None:
        grown = times(host, factor)
        grown[-1].value *= scale
        child = spliced(tape, part.first, site + 1, grown)
        offer(children, child, factor, siblings.MULTIPLIED, variant)

    if part.depth:
        line = joined(one, term(factors, coefficient, rules.inner_stiffness))
        multiply_by(applied(BRACKETS, line, 2, 0.0), 1.0)
    else:
        is_inner = parent.parts[part.up].function != TOP
        stiffness = rules.inner_stiffness if is_inner else rules.stiffness
        new = term(times(host, factors), coefficient * host[-1].value, stiffness)
        move = siblings.INSERTED if is_inner else siblings.ADDED
        offer(children, with_term(tape, part.up, new), new, move, variant)
    gentle = min(max(coefficient, -0.8 / largest), 0.8 / largest)
    curve = _curve(parent, site, factors, gentle)
    if len(curve):
        multiply_by(curve, 1.0)
    if scale:
        multiply_by(factors, scale)


@inlined
def _curve(parent: ParentTape, site: int, factors: Tape, slope: float) -> Tape:
    """An exponential, inverse or power that starts as `1 + slope · factors`, or an empty tape."""
    tape, parts, (features, _, functions, rules) = parent.tape, parent.parts, parent.grammar
    is_power, stiffness = is_log(factors[-1], features), rules.inner_stiffness
    function = RAISED if is_power else (EXP, INVERSE, RAISED)[int(2.999 * draw(parent.random))]
    has_exp = False
    for i in range(parts[site].first, site + 1):
        has_exp |= parts[i].term == site and tape[i].op == CALL and tape[i].arg == EXP
    if functions[function].allowed and (function == EXP or is_power):
        return tape[:0] if has_exp else applied(EXP, term(factors, slope, stiffness), 1, 0.0)
    if functions[function].allowed and parts[site].depth:
        line = joined(term(single(ONE, 0), 1.0, 0.0), term(factors, -slope, stiffness))
        return applied(function, line, 2, stiffness)
    return tape[:0]


@inlined
def _bracketed(parent: ParentTape) -> Tape:
    """The whole formula as one term. Its largest coefficient is frozen to set the scale."""
    tape, top = parent.tape, len(parent.tape) - 1
    whole, largest = term(tape, 1.0, parent.grammar.rules.stiffness / 4), top - 1
    for i in range(top):
        if parent.parts[i].up == top and np.abs(tape[i].value) > np.abs(tape[largest].value):
            largest = i
    whole[largest].tie, whole[largest].pooled = FROZEN, False
    return joined(whole, single(ADD, 1))
