"""The parts of a fitted formula that a move may replace, and how its fit responds to each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from srtool.fitting.refit import jacobian
from srtool.formula.expression import (
    Call,
    Input,
    Node,
    Power,
    Product,
    Ref,
    Sum,
    add,
    children,
    inputs_of,
    multiply,
    with_children,
)
from srtool.formula.formula import Constant, Formula
from srtool.search.laws.noise import LeastSquares
from srtool.search.laws.terms import substituted


class Proposal(NamedTuple):
    """An unfitted formula, with how many constants it has gained once it is tidied."""

    formula: Formula
    gained: int = 0


@dataclass(frozen=True, eq=False)
class Site:
    """`put` gives the expression with another node in this one's place. `slope` is that of the
    weighted fit in the node's `values`, and `log_slope` that in their logarithm.
    """

    node: Node
    put: Callable[[Node], Node]
    values: np.ndarray
    slope: np.ndarray
    log_slope: np.ndarray


class Parent:
    """A fitted formula on a sample of rows. `basis` spans what its constants can do, and the
    `residual` is what they cannot. An input that is mentioned twice is also one site.
    """

    def __init__(self, formula: Formula, squares: LeastSquares, is_named: bool = False) -> None:
        self.is_named = is_named
        self.formula, self.squares, self.x = formula, squares, squares.x
        self.constants = [Constant(c.value, frozen=c.frozen) for c in formula.constants]
        self.size, root = len(self.constants), formula.expression
        places: list[tuple[Node, Callable[[Node], Node]]] = []
        probed = self._probed(root, lambda node: node, places)
        probe = Formula(squares.evened(probed), (*self.constants, *[Constant(0.0)] * len(places)))
        slopes = np.nan_to_num(
            jacobian(probe, self.x).T * np.sqrt(squares.weights), posinf=0, neginf=0
        )
        self.slopes, own = slopes[: len(formula.free)], slopes[len(formula.free) :]
        self.sites = [self._site(*place, slope) for place, slope in zip(places, own, strict=True)]
        for node in map(Input, formula.inputs):
            if len(mentions := [site.slope for site in self.sites if site.node == node]) > 1:
                put = partial(lambda old, new: substituted(root, {old: new}), node)
                self.sites.append(self._site(node, put, np.sum(mentions, axis=0)))
        units = self.slopes.T / (np.abs(self.slopes).max(axis=1, initial=0) + 1e-300)
        vectors, strengths, _ = np.linalg.svd(units, full_matrices=False)
        self.basis = vectors[:, strengths > 1e-12 * strengths.max(initial=0)]
        self.residual = self.beyond(np.nan_to_num(squares.errors(formula)))

    def standard_errors(self) -> np.ndarray:
        """Of the free constants."""
        squares, sizes = self.squares, np.linalg.norm(self.slopes, axis=1) + 1e-300
        variance = (self.residual @ self.residual + squares.pooled_error) / squares.rows
        inverse = np.linalg.pinv(np.nan_to_num(self.slopes / sizes[:, None]))
        return np.sqrt(variance) * np.linalg.norm(inverse, axis=0) / sizes

    def beyond(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - vectors @ self.basis @ self.basis.T

    def free(self, value: float, frozen: bool = False) -> Ref:
        """A new constant, for the next proposal only."""
        self.constants.append(Constant(float(value), frozen=frozen))
        return Ref(len(self.constants) - 1)

    def proposal(self, expression: Node, gained: int) -> Proposal:
        formula = Formula(expression, tuple(self.constants))
        del self.constants[self.size :]
        return Proposal(formula, gained)

    def replaced(self, site: Site, node: Node, gained: int) -> Proposal:
        """With the node in the site's place, scaled to the same size where that matters most."""
        ratios = site.values / Formula(node, tuple(self.constants)).evaluate(self.x)
        logs = np.log(np.abs(ratios))
        known = np.isfinite(logs)
        weights = (site.log_slope / (np.abs(site.log_slope).max() + 1e-300))[known] ** 2
        scale = np.exp(weights @ logs[known] / weights.sum())
        scale = np.copysign(scale, weights @ np.sign(ratios[known]))
        # What is nearly right as it stands must not gain a coefficient.
        node = node if abs(scale - 1) < 0.05 else multiply(self.free(scale), node)
        return self.proposal(site.put(node), gained)

    def _site(self, node: Node, put: Callable[[Node], Node], slope: np.ndarray) -> Site:
        values = self.formula.evaluate(self.x, node)
        return Site(node, put, values, slope, np.nan_to_num(slope * values, posinf=0, neginf=0))

    def _probed(self, node: Node, put: Callable[[Node], Node], places: list) -> Node:
        """With a constant of 0 added at every site, whose slope is the site's."""

        def put_part(position: int, new: Node) -> Node:
            parts = (*own[:position], new, *own[position + 1 :])
            join = {Sum: add, Product: multiply}.get(type(node))
            return put(join(*parts) if join else with_children(node, parts))

        shift = Ref(self.size + len(places))
        places.append((node, put))
        own = children(node) if isinstance(node, Sum | Product | Power | Call) else ()
        parts = [
            self._probed(part, partial(put_part, k), places)
            if inputs_of(part) or isinstance(node, Sum | Power)
            else part
            for k, part in enumerate(own)
        ]
        return Sum((with_children(node, tuple(parts)) if parts else node, shift))


def terms_of(node: Node) -> tuple[Node, ...]:
    return node.terms if isinstance(node, Sum) else (node,)


def distinct(vectors: list[np.ndarray]) -> Iterator[int]:
    """The positions of those that are no multiple of an earlier one."""
    seen: list[np.ndarray] = []
    for position, vector in enumerate(vectors):
        unit = vector / np.abs(vector).max()
        unit /= np.linalg.norm(unit)
        if np.isfinite(unit).all() and not (seen and np.abs(seen @ unit).max() > 1 - 1e-12):
            seen.append(unit)
            yield position
