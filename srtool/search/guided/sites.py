"""Where inside a formula it may grow, and which atoms are tried there.

A *site* is somewhere that an atom can go. It is the node of a sum to add it to, or of a term to
multiply. The last node is the whole formula, and past it come the features: a product of one with
the atom is added. A site's *sensitivity* is how the output answers to a change there.
"""

import numpy as np

from srtool.fitting.compiling import inlined
from srtool.fitting.tape import COLUMN
from srtool.search.tapes.grammar import TOP
from srtool.search.tapes.outline import NONE
from srtool.search.tapes.siblings import ParentTape, draw, leaders
from srtool.search.tapes.splicing import Tape

Array = np.ndarray

_MOST_FACTORS = 4
# Inner sites are offered so many shapes, and then so many features of unused inputs.
_MOST_SHAPES, _MOST_STRANGERS = 64, 24
# With more atoms than this, it pays to thin them out by a rough test first.
CROWD = _MOST_SHAPES + 2 * _MOST_STRANGERS
_MOST_SITES, _MOST_HOSTS = 20, 4
# In a wider table, an unused input's shapes are only tried at the top.
_FEW_INPUTS = 6


@inlined
def used_inputs(parent: ParentTape) -> Array:
    used = np.zeros(parent.grammar.rules.inputs, np.int64)
    for i in range(len(parent.tape)):
        if parent.tape[i].op == COLUMN and parent.parts[i].up != NONE:
            used[parent.grammar.features[parent.tape[i].arg].input] = 1
    return used


@inlined
def inner_atoms(parent: ParentTape, atoms: Array, used: Array) -> Array:
    """Every feature, and shapes drawn by lot."""
    features, is_narrow = len(parent.grammar.features), len(used) <= _FEW_INPUTS
    offered, count, shapes = np.zeros(len(atoms), np.int64), 0, 0
    for k in range(features, len(atoms)):
        shapes += is_narrow or used[atoms[k].input]
    for k in range(len(atoms)):
        is_drawn = draw(parent.random) * shapes < _MOST_SHAPES
        offered[count] = k
        count += k < features or (is_drawn and (is_narrow or used[atoms[k].input] > 0))
    return offered[:count]


@inlined
def with_few_strangers(offered: Array, shares: Array, atoms: Array, used: Array) -> Array:
    """Of the atoms of unused inputs, keep those with the largest shares at any site."""
    odds, count = np.zeros(len(offered)), 0
    for j in range(len(offered)):
        if used[atoms[offered[j]].input]:
            odds[j], count = 1.0, count + 1
        for site in range(len(shares)):
            odds[j] = max(odds[j], shares[site, j])
    kept = leaders(odds, count + _MOST_STRANGERS)
    for j in range(len(kept)):
        kept[j] = offered[kept[j]]
    return kept


@inlined
def inner_sites(parent: ParentTape, used: Array, may_bracket: bool) -> Array:
    parts, features = parent.parts, parent.grammar.features
    odds = np.zeros(len(parts) + len(features))
    for k in range(len(features)):
        is_known = len(used) <= 2 * _FEW_INPUTS or used[features[k].input]
        odds[len(parts) + k] = draw(parent.random) * (is_known and not features[k].is_log)
    hosts = leaders(odds, _MOST_HOSTS)
    for i in range(len(odds)):
        odds[i] = 0.0
    for i in hosts:
        odds[i] = 2.0
    for i in range(len(parts)):
        part = parts[i]
        if part.function == TOP:
            odds[i] = draw(parent.random) * (may_bracket and part.terms > 1)
        elif part.function != NONE or (part.is_term and 0 < part.factors < _MOST_FACTORS):
            odds[i] = draw(parent.random)
    return leaders(odds, _MOST_SITES + len(hosts))


@inlined
def sensitivities(
    tape: Tape, parts: Array, raw: Array, adjoint: Array, sites: Array, values: Array
) -> Array:
    slopes = np.zeros((len(sites), raw.shape[1]))
    for j in range(len(sites)):
        site = sites[j]
        if site >= len(tape):
            for k in range(raw.shape[1]):
                slopes[j, k] = adjoint[-1, k] * values[k, site - len(tape)]
        else:
            is_sum, value = parts[site].function not in (NONE, TOP), tape[site].value
            for k in range(raw.shape[1]):
                slopes[j, k] = adjoint[site, k] * (1.0 if is_sum else value * raw[site, k])
    return slopes
