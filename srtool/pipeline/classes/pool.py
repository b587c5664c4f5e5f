"""The constituents that the classes' scores may share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Level,
    Node,
    Number,
    Product,
    Ref,
    Softmax,
    add,
    inputs_of,
    multiply,
    shifted,
)
from srtool.formula.formula import Constant, Formula

# A constituent that an earlier one follows this closely adds nothing.
ALIKE = 0.995
# A few far rows must not give their column a large coefficient at little cost.
WIDEST = 4.0


@dataclass(frozen=True, eq=False)
class Pool:
    """`design` is a column of ones, then each of `nodes` less its centre and over its scale.

    The levels of one category form one of the `groups`, and every other node a group of its own.
    A group `is_found` if a search chose it on clear evidence.
    """

    nodes: list[Node]
    constants: tuple[Constant, ...]
    groups: np.ndarray
    is_found: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    design: np.ndarray

    def formula(self, coefficients: np.ndarray) -> Formula:
        """The scores in the user's units. The first class has no constant term.

        Of two classes the first has no score at all, and the formula is the second's probability.
        """
        slopes = coefficients[1:] / self.scales[:, None]
        offsets = coefficients[0] - self.centres @ slopes
        constants = list(self.constants)

        def constant(value: float) -> Ref:
            constants.append(Constant(float(value)))
            return Ref(len(constants) - 1)

        scores = []
        for position, own in enumerate(slopes.T):
            first = [constant(offsets[position] - offsets[0])] if position else []
            terms = (multiply(constant(own[j]), self.nodes[j]) for j in np.flatnonzero(own))
            scores.append(add(*first, *terms))
        whole = Softmax(tuple(scores)) if len(scores) > 2 else Call("logistic", scores[1])
        return Formula(Number(0.0), tuple(constants)).with_expression(whole)


def gather(problem: Problem, searched: Sequence[Formula], shares: np.ndarray, most: int) -> Pool:
    """The inputs and the searches' constituents: the `most` that tell the classes apart best."""
    constants: tuple[Constant, ...] = ()
    offered = list(_plain_inputs(problem))
    plain = len(offered)
    for formula in searched:
        offered += [shifted(shape_of(term), len(constants)) for term in formula.constituents]
        constants += formula.constants
    table, weights = Formula(Number(0.0), constants), problem.weights / len(problem.y)

    values = np.array([table.evaluate(problem.x, node) for node in offered])
    values = values.reshape(len(offered), len(problem.y))
    with np.errstate(all="ignore"):
        centres, spans = values @ weights, np.ptp(values, axis=1)
        unit = (values - centres[:, None]) / spans[:, None]
        deviations = np.sqrt(unit**2 @ weights)
        standard = unit / deviations[:, None] * np.sqrt(weights)
    means = standard @ (shares * np.sqrt(weights)[:, None])
    strengths = (means**2 / np.maximum(weights @ shares, 1e-12)).sum(axis=1)
    usable = np.flatnonzero(np.isfinite(strengths))
    strongest = np.sort(usable[np.argsort(-strengths[usable], kind="stable")[: 2 * most]])

    likeness = np.abs(standard[strongest] @ standard[strongest].T)
    distinct: list[int] = []
    for place in range(len(strongest)):
        if not (likeness[place, distinct] > ALIKE).any():
            distinct.append(place)
    kept = strongest[distinct]
    kept = np.sort(kept[np.argsort(-strengths[kept], kind="stable")[:most]])

    nodes = [offered[index] for index in kept]
    is_level = np.array([isinstance(node, Level) for node in nodes], dtype=bool)
    scales = np.where(is_level, 0.5, np.maximum(deviations[kept], 1 / WIDEST))
    owners = [-1 - node.index if isinstance(node, Level) else j for j, node in enumerate(nodes)]
    groups = np.unique(np.array(owners, dtype=int), return_inverse=True)[1]
    chosen = standard[usable[usable >= plain]]
    is_chosen = (np.abs(standard[kept] @ chosen.T) > ALIKE).any(axis=1)
    # A search may take many weak inputs at once, and the best of them owe much to chance.
    by_chance = shares.shape[1] + 2 * np.log(max(plain, 1))
    is_clear = (kept >= plain) | (len(weights) * strengths[kept] > by_chance)
    is_found = np.bincount(groups, is_chosen & is_clear) > 0
    design = np.column_stack([np.ones(len(weights)), unit[kept].T / scales])
    return Pool(nodes, constants, groups, is_found, centres[kept], scales * spans[kept], design)


def _plain_inputs(problem: Problem) -> Iterator[Node]:
    """Each held within its range, since nothing shows that a score goes on rising beyond it."""
    for index, (column, values) in enumerate(zip(problem.columns, problem.x.T, strict=True)):
        if column.is_group:
            continue
        if column.kind == "category":
            shares = np.bincount(values.astype(int), problem.weights) / len(values)
            yield from (Level(index, int(c), float(shares[c])) for c in np.flatnonzero(shares))
        else:
            yield Clamp(Input(index), float(values.min()), float(values.max()))


def shape_of(term: Node) -> Node:
    """A constituent without its coefficient."""
    return multiply(*filter(inputs_of, term.factors)) if isinstance(term, Product) else term
