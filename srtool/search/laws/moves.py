"""Moves that make any formula larger, wherever the score test says that they would pay.

For a part `u` of the formula, a shape `S`, and an argument `v` that is a small product of inputs or
another part, a move puts one of these in the place of `u`:

    u + c·S(v)      a term, inside any sum, function or exponent
    u·S(v)^c        a factor
    u·(1 + c·v)     or over it, or times exp(c·v): to first order these are one move
    S(u)            a bend

Each is linear in `c` to first order, so a `Shelf` tests every start of every shape at once, with
the formula's own constants projected out. Only the best are fitted.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from heapq import nlargest
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Call,
    Input,
    Node,
    Number,
    Power,
    Product,
    Ref,
    add,
    inputs_of,
    inverted,
    multiply,
    negated,
    walk,
)
from srtool.formula.formula import Constant, Formula
from srtool.search.laws.shapes import BENDS, FACTORS, PLAIN, TERMS, Range, Shape, uses_only
from srtool.search.laws.shelf import Shelf
from srtool.search.laws.sites import Parent, Proposal, Site, distinct, terms_of
from srtool.search.laws.terms import substituted

# How many of each kind of move are fitted.
_FITTED = 14
_ONE = Number(1.0)


class Stock:
    """Every start of the shapes on the arguments. It gives their `logarithms`, if asked."""

    def __init__(
        self,
        shapes: Sequence[Shape],
        arguments: Sequence[Node],
        values: np.ndarray,
        places: Iterable[Any] = (),
        logarithms: bool = False,
    ) -> None:
        range_ = Range(values, places)
        self.shapes, self.arguments = shapes, arguments
        self.constants, grids = zip(*(s.on_grid(values, range_) for s in shapes), strict=True)
        self.kinds = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
        self.firsts = np.searchsorted(self.kinds, np.arange(len(grids)))
        self.values = np.vstack(grids)
        if logarithms:
            sizes = np.abs(self.values)
            self.values = np.log(sizes + 1e-9 * sizes.max(axis=1, keepdims=True))
        self.shelf = Shelf(self.values, np.zeros(len(self.values)), int, np.float64)

    def best(
        self, parent: Parent, slope: np.ndarray, most: int
    ) -> Iterator[tuple[float, int, float]]:
        """The `most` promising of each shape: the gain, the item and its coefficient."""
        kinds = self.kinds[self.shelf.order]
        return self.shelf.best(parent.residual, parent.basis, slope, 1.0, most, kinds)

    def placed(self, parent: Parent, item: int, argument: Node | None = None) -> tuple[Node, int]:
        """The item as a part of the parent's next proposal, and how many constants it has."""
        kind = self.kinds[item]
        shape, constants = self.shapes[kind], self.constants[kind][item - self.firsts[kind]]
        # The place of a jump has no slope to follow, and is chosen among the gaps between rows.
        jumps = shape.text.startswith("step")
        nodes: dict[Node, Node] = {
            Input(1 + k): parent.free(value, jumps and not k) for k, value in enumerate(constants)
        }
        nodes[Input(0)] = argument or self.argument(item)
        return substituted(shape.node, nodes), len(constants)

    def argument(self, item: int) -> Node:
        return self.arguments[item % len(self.arguments)]


def enlargements(
    parent: Parent, inputs: Sequence[int], functions: Collection[str]
) -> Iterator[Proposal]:
    """By every move, with arguments made of the `inputs`."""

    def allowed(shapes: Sequence[Shape]) -> list[Shape]:
        return [shape for shape in shapes if uses_only(shape.node, functions)]

    arguments, values = _arguments(parent, inputs)
    sites = parent.sites
    sums = [sites[k] for k in distinct([site.slope for site in sites])]
    products = [sites[k] for k in distinct([site.log_slope for site in sites])]
    terms, plain = Stock(allowed(TERMS), arguments, values), Stock([PLAIN], arguments, values)
    # A factor may vanish where the target is smallest, and a divisor where it is largest.
    ranked = np.argsort(np.abs(parent.squares.target))
    places = [values[:, rows].mean(axis=1) for rows in (ranked[:2], ranked[-2:])]
    factors = Stock(allowed([PLAIN, *FACTORS]), arguments, values, places, logarithms=True)
    for stock, move, slopes in (
        (terms, _with_term, [(site, site.slope) for site in sums]),
        (plain, _with_slope, [(site, site.log_slope) for site in products]),
        (factors, _with_factor, [(site, site.log_slope) for site in products]),
    ):
        most = 2 if stock is plain else 1
        hits = [(*hit, site) for site, slope in slopes for hit in stock.best(parent, slope, most)]
        for _, item, c, site in nlargest(_FITTED // most, hits, key=lambda hit: hit[0]):
            yield from move(parent, site, stock, item, c)
    yield from _bends(parent, allowed(BENDS))
    yield from _with_constants(parent, sums)
    yield from splits(parent)


def plain_forms(problem: Problem, inputs: Sequence[int]) -> Iterator[Formula]:
    """Where moves start from: the mean, a sum of the inputs, its exponential, and their powers."""
    refs = [Ref(1 + k) for k in range(len(inputs))]
    line = [multiply(ref, Input(k)) for ref, k in zip(refs, inputs, strict=True)]
    powers = [
        Power(Input(k), ref) if problem.x[:, k].min() > 0 else Call("exp", term)
        for ref, k, term in zip(refs, inputs, line, strict=True)
    ]
    constants = (
        Constant(float(np.median(problem.y) or problem.y.mean())),
        *[Constant(0.0)] * len(refs),
    )
    yield Formula(Ref(0), constants[:1])
    for node in (
        add(Ref(0), *line),
        multiply(Ref(0), Call("exp", add(*line))),
        multiply(Ref(0), *powers),
    ):
        yield Formula(node, constants)


def _arguments(parent: Parent, inputs: Sequence[int]) -> tuple[list[Node], np.ndarray]:
    """Small products of inputs, and the formula's own parts, alone and times an input."""
    xs: list[Node] = [Input(k) for k in inputs]
    parts = [site.node for site in parent.sites[::-1] if inputs_of(site.node)]
    nodes = [*xs, *(Power(x, Number(power)) for power in (-1.0, 2.0, 0.5) for x in xs)]
    nodes += [Call("log", x) for x in xs]
    nodes += [multiply(a, b) for a, b in combinations(xs, 2)]
    nodes += [multiply(a, inverted(b)) for a, b in permutations(xs, 2)]
    nodes += [_without_coefficient(part) for part in parts]
    nodes += [multiply(x, part) for part in parts if isinstance(part, Power | Call) for x in xs]
    values = [parent.formula.evaluate(parent.x, node) for node in nodes]
    kept = [k for k in distinct(values) if np.ptp(values[k])]
    return [nodes[k] for k in kept], np.array([values[k] for k in kept])


def _without_coefficient(node: Node) -> Node:
    return multiply(*filter(inputs_of, node.factors)) if isinstance(node, Product) else node


def _with_term(parent: Parent, site: Site, stock: Stock, item: int, c: float) -> Iterator[Proposal]:
    # The full step would need the other constants to move with it, so it starts as a nudge.
    node, count = stock.placed(parent, item)
    share = np.linalg.norm(parent.residual) / np.linalg.norm(c * stock.values[item] * site.slope)
    term = multiply(parent.free(c * min(float(share), 1)), node)
    yield parent.proposal(site.put(add(site.node, term)), count + 1)


def _with_slope(
    parent: Parent, site: Site, stock: Stock, item: int, c: float
) -> Iterator[Proposal]:
    v = stock.argument(item)
    c = np.copysign(min(abs(c), 0.3 / np.abs(stock.values[item]).max()), c)
    for sign, factor in (
        (1, partial(add, _ONE)),
        (-1, lambda term: inverted(add(_ONE, term))),
        (1, partial(Call, "exp")),
    ):
        node = factor(multiply(parent.free(sign * c), v))
        yield parent.replaced(site, multiply(site.node, node), 1)


def _with_factor(
    parent: Parent, site: Site, stock: Stock, item: int, c: float
) -> Iterator[Proposal]:
    """To a whole power and to a free one, with the argument as it is and to a free power."""
    whole, v = Number(float(np.copysign(1 + (np.rint(abs(c)) == 2), c))), stock.argument(item)
    for is_free, is_raised in product((False, True), (False, True)[: 1 + bool(stock.kinds[item])]):
        node, count = stock.placed(parent, item, Power(v, parent.free(1.0)) if is_raised else v)
        if not count and parent.formula.evaluate(parent.x, v).sum() < 0:
            node = negated(node)
        node = Power(node, parent.free(np.clip(c, -2, 2)) if is_free else whole)
        yield parent.replaced(site, multiply(site.node, node), count + is_free + is_raised)


def _bends(parent: Parent, shapes: Sequence[Shape]) -> Iterator[Proposal]:
    """A bend has no coefficient to test. It is judged by what would be left once it is made."""
    sites = [site for site in parent.sites[::-1] if inputs_of(site.node)]
    sites = [
        sites[k] for k in distinct([np.append(s.values, s.slope * s.values**2) for s in sites])
    ]
    if not sites or not shapes:
        return
    signs = np.sign([site.values.sum() for site in sites])
    nodes = [s.node if sign > 0 else negated(s.node) for s, sign in zip(sites, signs, strict=True)]
    values = signs[:, None] * [site.values for site in sites]
    stock = Stock(shapes, nodes, values, [values.min(axis=1) * 0.9])
    starts = len(stock.values) // len(sites)
    logs = np.log(np.abs(stock.values / np.tile([site.values for site in sites], (starts, 1))))
    slopes = np.tile([site.log_slope for site in sites], (starts, 1))
    changes = np.where(slopes == 0, 0, logs * slopes)
    changes -= slopes * ((changes * slopes).sum(axis=1) / (slopes**2).sum(axis=1))[:, None]
    changes = parent.beyond(changes)
    gains = np.nan_to_num(changes @ parent.residual / np.linalg.norm(changes, axis=1), nan=-np.inf)
    lefts = np.nan_to_num(np.linalg.norm(parent.residual - changes, axis=1), nan=np.inf)
    best: dict[tuple[int, int], int] = {}
    for item in np.argsort(lefts).tolist():
        best.setdefault((stock.kinds[item], item % len(sites)), item)
    for item in nlargest(2 * _FITTED, best.values(), key=lambda item: abs(gains[item])):
        yield parent.replaced(sites[item % len(sites)], *stock.placed(parent, item))


def _with_constants(parent: Parent, sums: Sequence[Site]) -> Iterator[Proposal]:
    """A shift of any part, which frees a fixed number, or a coefficient where there is none."""
    options: list[tuple[np.ndarray, Any]] = [(site.slope, (site, add, 0.0)) for site in sums]
    options += [(site.log_slope, (site, multiply, 1.0)) for site in parent.sites]
    options = [options[k] for k in distinct([slope for slope, _ in options])]
    shelf = Shelf(np.array([s for s, _ in options]), np.zeros(len(options)), int, np.float64)
    ones = np.ones(len(parent.x))
    for gain, item, _ in shelf.best(parent.residual, parent.basis, ones, 1.0, _FITTED // 2):
        site, join, start = options[item][1]
        if gain > 1:
            yield parent.proposal(site.put(join(parent.free(start), site.node)), 1)


def splits(parent: Parent) -> Iterator[Proposal]:
    """A term as two of its kind that differ in one constant: near rates, or peaks that overlap."""
    formula, terms = parent.formula, terms_of(parent.formula.expression)
    for site in (site for site in parent.sites if any(site.node is term for term in terms)):
        own = [k for k in formula.free if Ref(k) in walk(site.node)]
        inner = [k for k in own if Ref(k) in walk(_without_coefficient(site.node))]
        for index in inner if len(inner) < min(len(own), 3) else ():
            slope = parent.slopes[formula.free.index(index)]
            change = 0.3 * np.linalg.norm(site.log_slope) / np.linalg.norm(slope)
            halves = []
            for sign in (-1, 1):
                values = formula.values / [1 if k in inner else 2 for k in range(formula.size)]
                values[index] += sign * change
                halves.append(substituted(site.node, {Ref(k): parent.free(values[k]) for k in own}))
            yield parent.proposal(site.put(add(*halves)), len(own))
