"""Rank what could be added to a fitted formula by the score test, in float32, without fitting it.

With the residual r and the basis Q of `scoring.kernels`, adding a column u would remove
`(r·u)² / (‖u‖² - ‖Q·u‖²)` of the loss.
"""

from typing import NamedTuple

import numpy as np

from srtool.fitting.compiling import inlined, kernel, subroutine
from srtool.search.tapes.prices import inputs_price
from srtool.search.tapes.siblings import ParentTape, draw

Array = np.ndarray

# An atom's tape is `nodes[start:stop]`. Atoms of one `kind` are one function of one feature, from
# different starting points. One that `multiplies` has a zero that means something.
ATOM = np.dtype(
    [(name, "i8") for name in ("start", "stop", "input", "kind", "depth", "multiplies")]
    + [("price", "f8"), ("largest", "f8")]
)
PICK = np.dtype([("site", "i8"), ("atom", "i8"), ("coefficient", "f8")])


class Dictionary(NamedTuple):
    """`values` is rows by atoms. The first atoms are the features."""

    atoms: Array
    nodes: Array
    values: Array


@kernel
def screen(sensitivities: Array, atoms: Array, basis: Array, filter_: Array) -> Array:
    """For each site's sensitivity g and each column d of `atoms`: the share of the squared error
    that adding `c · g · d` would remove, and that c. Both are sites by atoms.
    """
    sites, vectors, (rows, width) = len(sensitivities), len(basis), atoms.shape
    error, plain = 1e-30, _unfiltered(basis, filter_)
    for k in range(rows):
        error += basis[-1, k] ** 2
    weighted = np.empty((sites * vectors, rows), np.float32)
    for a in range(len(weighted)):
        for k in range(rows):
            weighted[a, k] = sensitivities[a // vectors, k] * plain[a % vectors, k]
    products, results = np.dot(weighted, atoms), np.zeros((2, sites, width))
    for site in range(sites):
        sizes, last = _sizes(sensitivities[site], atoms, filter_), (site + 1) * vectors - 1
        known = results[0, site]
        for a in range(site * vectors, last):
            for j in range(width):
                known[j] += products[a, j] ** 2
        for j in range(width):
            along, size = products[last, j], sizes[j]
            novelty = max(1.0001 * size - known[j], 1e-4 * size)
            share = min(along**2 / (novelty * error), 0.999) if 0 < size < np.inf else 0.0
            results[0, site, j], results[1, site, j] = share, along / novelty
    return results


@inlined
def _unfiltered(basis: Array, filter_: Array) -> Array:
    """Vectors whose products with a column are those of the basis with that column, filtered."""
    if not filter_.shape[1]:
        return basis
    result = np.empty(basis.shape)
    for a in range(len(basis)):
        later = 0.0
        for k in range(basis.shape[1] - 1, -1, -1):
            own = filter_[0, k] * basis[a, k]
            result[a, k], later = own + filter_[2, k] * later, filter_[1, k] * later - own
    return result


@inlined
def _sizes(sensitivity: Array, atoms: Array, filter_: Array) -> Array:
    """The squared length of each filtered column `g · d`: `whiten`, with the atoms side by side."""
    sizes, levels = np.zeros(atoms.shape[1], np.float32), np.zeros(atoms.shape[1], np.float32)
    for k in range(len(atoms)):
        weight = np.float32(sensitivity[k])
        if not filter_.shape[1]:
            for j in range(len(sizes)):
                sizes[j] += (weight * weight) * atoms[k, j] * atoms[k, j]
            continue
        scale, lasts = np.float32(filter_[0, k] ** 2), np.float32(filter_[1, k])
        joins = np.float32(filter_[2, k])
        for j in range(len(sizes)):
            value, level = weight * atoms[k, j], levels[j]
            sizes[j] += scale * (value - level) * (value - level)
            levels[j] = lasts * level + joins * value
    return sizes


@subroutine
def columns_of(values: Array, chosen: Array) -> Array:
    """Padded with zeros, so that no row ends in a part of a vector."""
    result = np.zeros((len(values), (len(chosen) + 7) // 8 * 8), np.float32)
    for k in range(len(values)):
        for j in range(len(chosen)):
            result[k, j] = values[k, np.uint64(chosen[j])]
    return result


@subroutine
def likeliest(
    parent: ParentTape,
    atoms: Array,
    offered: Array,
    screened: Array,
    used: Array,
    rows: float,
    most: int,
) -> Array:
    """The picks that should gain most over their price: one a kind, and few of any one input."""
    known = 0
    for is_used in used:
        known += is_used
    rules, gains = parent.grammar.rules, screened[0]
    newcomer = inputs_price(known + 1, rules) - inputs_price(known, rules)
    for j in range(len(offered)):
        atom = atoms[offered[j]]
        cost = atom.price + newcomer * (not used[atom.input])
        # The test cannot see what fitting a shape will add, so let near misses through by lot.
        scale = rows * (1 - 0.3 * draw(parent.random))
        for site in range(len(gains)):
            gains[site, j] = scale * gains[site, j] - cost if gains[site, j] > 0 else -np.inf
    picks = np.zeros(most, PICK)
    for count in range(most):
        pick, best, column = picks[count], -np.inf, 0
        for site in range(len(gains)):
            for j in range(len(offered)):
                if gains[site, j] > best:
                    best, pick.site, column = gains[site, j], site, j
        if best == -np.inf:
            return picks[:count]
        pick.atom, pick.coefficient = offered[column], screened[1, pick.site, column]
        atom, crowd = atoms[pick.atom], 0
        for k in range(count + 1):
            crowd += picks[k].site == pick.site and atoms[picks[k].atom].input == atom.input
        is_full = crowd >= (3 if len(used) > 2 else 6)
        for j in range(len(offered)):
            other = atoms[offered[j]]
            if other.kind == atom.kind or (is_full and other.input == atom.input):
                gains[pick.site, j] = -np.inf
    return picks
