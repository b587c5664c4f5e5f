"""Tell optima apart: which are the same, which mirror each other, and which to prefer."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from srtool.formula.expression import Call, walk
from srtool.formula.formula import Formula
from srtool.given.starting_values import constants_of

# Losses this close, as a share, belong to equally good optima.
SAME = 1e-7

Optimum = tuple[Formula, float]


def ranked(optima: Sequence[Optimum], floor: float) -> list[Optimum]:
    """Best first. Among equals, such as a wave and its negative, the plainest constants win."""
    optima = sorted((o for o in optima if np.isfinite(o[1])), key=lambda optimum: optimum[1])
    tied = [o for o in optima if o[1] <= max(optima[0][1] * (1 + SAME), floor)]
    return sorted(tied, key=lambda optimum: _awkwardness(optimum[0].values)) + optima[len(tied) :]


def _awkwardness(values: np.ndarray) -> tuple[float, ...]:
    """Two exchanged terms are equally plain, so then the one with the larger constant is first."""
    sizes = np.abs(np.arcsinh(values))
    return (values < 0).sum(), round(sizes.sum(), 2), *(-float(f"{size:.4g}") for size in sizes)


def in_calls(formula: Formula, *functions: str) -> list[Call]:
    return [n for n in walk(formula.expression) if isinstance(n, Call) and n.function in functions]


def phases(formula: Formula, x: np.ndarray) -> list[int]:
    """The free constants that change nothing when they gain a whole turn."""
    inside = {index for wave in in_calls(formula, "sin", "cos") for index in constants_of(wave)}
    if not inside:
        return []
    curve, turns = formula.evaluate(x), math.tau * np.eye(formula.size)
    return [
        index
        for index in sorted(inside.intersection(formula.free))
        if _is_same(formula.with_values(formula.values + turns[index]).evaluate(x), curve)
    ]


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max() <= 1e-9 * np.abs(second).max())


def wrapped(angles: np.ndarray, around: np.ndarray | float = 0.0) -> np.ndarray:
    return angles - math.tau * np.rint((angles - around) / math.tau)


def mirrors(formula: Formula, among: Sequence[int], x: np.ndarray) -> Iterator[Formula]:
    """Starts from which a symmetry of the form, if it has one, leads to an equal optimum: one
    constant with the other sign, two constants exchanged, or a phase half a turn on.
    """
    values, unit = formula.values, np.eye(formula.size)
    for index in among:
        yield formula.with_values(values - 2 * values[index] * unit[index])
    for a, b in combinations(among[:8], 2):
        yield formula.with_values(values + (values[b] - values[a]) * (unit[a] - unit[b]))
    for index in phases(formula, x):
        yield formula.with_values(values + math.pi * unit[index])


def distinct(optima: Sequence[Optimum], x: np.ndarray) -> list[Optimum]:
    """The first of each kind. Signs and phases alone make no other kind."""
    if not optima:
        return []
    sizes = np.delete(np.abs([formula.values for formula, _ in optima]), phases(optima[0][0], x), 1)
    is_alike, kept = (np.abs(sizes[:, None] - sizes) <= 0.01 * sizes).all(axis=2), list[int]()
    for place in range(len(optima)):
        if not is_alike[place, kept].any():
            kept.append(place)
    return [optima[place] for place in kept]
