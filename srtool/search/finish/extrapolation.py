"""How far beyond its range the rows support each input's effect.

An input's *effect* `d` is what the formula gains when the input moves from its median to its
value. Beyond the range, the danger is that the true effect bends away from the formula's. So, as in
Pregibon's link test, the true effect is taken to be `d·(1 + c·u)`, with `u` the input's distance
from its median, and the residuals give a confidence limit for `c`. Going on from the edge `e` to a
point `p` then gains more than it risks while `c·(|u(e)| + |u(p)|) < 1`.

So a weak effect stops at the edge, and a clear one goes far. One that blows up, as an exponential
or a pole does, must also pass with the effect's own size as `u`. One that grows no faster than a
line can do no more harm than a regression, so once it is supported it goes on for ever. A
faster term beside a bump, a bend or a passing wave in its input only completes a local shape, and
stops at the edge.
"""

from collections.abc import Collection, Mapping
from math import inf

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Call,
    Input,
    Node,
    add,
    children,
    inputs_of,
    walk,
    with_children,
)
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS
from srtool.inference.rows import finite

# Beyond the edge, in ranges. The last two only show how the effect grows in the end.
_DISTANCES = np.array([0, *2.0 ** np.arange(-3, 7), 2**20, 2**21])
# A line that passes this far is supported. Real tables do alike from 1/4 to 1.
_SUPPORTED = 0.25
_STANDARD_ERRORS = 2.0
# Few laws have a higher power, and the margin tells a line from rounding.
_LINE, _POWER = 1.01, 4.01
_PROBED_ROWS = 16


def substituted(node: Node, inputs: Mapping[int, Node], spared: Collection[Node]) -> Node:
    """With other nodes for some inputs, except inside the calls that are `spared`."""
    if isinstance(node, Input):
        return inputs.get(node.index, node)
    if not (parts := children(node)) or (spared and isinstance(node, Call) and node in spared):
        return node
    return with_children(node, tuple([substituted(part, inputs, spared) for part in parts]))


class LinkTest:
    """One step of Fisher scoring from a fitted formula, with each term's multiplier left free."""

    @np.errstate(all="ignore")
    def __init__(self, formula: Formula, rows: Problem) -> None:
        self.formula, self.link, family = formula, formula.link, rows.family
        # The last column is a copy of the input under test, which can be moved alone.
        self.x = np.asfortranarray(np.column_stack([rows.x, rows.y]))
        self.terms = [(term, inputs_of(term)) for term in formula.terms]
        self.parts = np.array([formula.evaluate(rows.x, term) for term in formula.terms])
        self.body = self.parts.sum(axis=0)
        self.mean = self._mean(self.body)
        linked, step = family.linked(self.mean), 1e-6 * (self.body.std() or 1.0)
        response, weights = family.working(rows.outcome, linked)
        roots = np.sqrt(weights * rows.weights)
        # The formula's own link need not be the family's.
        self.roots = finite(roots * (family.linked(self._mean(self.body + step)) - linked) / step)
        design = finite(np.vstack([self.parts, np.ones(len(rows.y))]) * self.roots).T
        basis, sizes, _ = np.linalg.svd(design / (np.abs(design).max(axis=0) + 1e-300), False)
        self.basis = basis[:, sizes > 1e-9 * sizes[0]]
        self.leverages = (self.basis**2).sum(axis=1)
        self.residuals = self._unexplained(finite((response - linked) * roots))
        variance = self.residuals @ self.residuals / max(len(rows.y) - len(formula.free), 1)
        self.variance = variance if family.has_dispersion else max(variance, 1.0)

    @np.errstate(all="ignore")
    def support(
        self, index: int, edges: tuple[float, float], spared: Collection[Node]
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far the input may go down and up, and how far that takes a typical prediction."""
        own = [k for k, (_, inputs) in enumerate(self.terms) if index in inputs]
        copy = Input(self.x.shape[1] - 1)
        moved = substituted(add(*(self.terms[k][0] for k in own)), {index: copy}, spared)
        if spared and copy.index not in inputs_of(moved):
            return np.full(2, inf), np.zeros(2)
        rest, values = self.body - self.parts[own].sum(axis=0), self.x[:, index]
        order = np.argsort(values, kind="stable")
        self.x[:, -1] = middle = values[order[len(order) // 2]]
        central = rest + self.formula.evaluate(self.x, moved)
        effect, centre = self.body - central, self._mean(central)
        bend = self._limit(effect * (values - middle), order)

        steps = _DISTANCES * (edges[1] - edges[0])
        points = np.array([edges[0] - steps, edges[1] + steps])
        far = np.abs(points - middle)
        risks = bend * (far + far[:, :1])
        if not (risks[:, 1] < 1).any():
            return np.zeros(2), np.zeros(2)
        rows = order[np.arange(_PROBED_ROWS) * (len(order) - 1) // (_PROBED_ROWS - 1)]
        x = np.tile(self.x[rows], (points.size, 1))
        x[:, -1] = np.repeat(points, len(rows))
        # Sides by distances by rows.
        means = self._mean(rest[rows] + self.formula.evaluate(x, moved).reshape(*points.shape, -1))
        sizes = np.abs(means - centre[rows]).max(axis=-1)
        degrees = np.log2(sizes[:, -1] / (sizes[:, -2] + 1e-300))
        is_power = (degrees <= _POWER) & (self.link is None) & (np.diff(sizes) >= 0).all(axis=1)
        if not is_power.all():
            swell = self._limit(effect * (self.mean - centre), order) * (sizes + sizes[:, :1])
            risks = np.where(is_power[:, None], risks, np.maximum(risks, swell))
        if len(own) > 1 and _bends_locally(moved, copy.index):
            risks[~(degrees <= _LINE)] = inf
        passed = np.logical_and.accumulate(risks[:, 1:-2] < 1, axis=1).sum(axis=1)
        is_line = (degrees <= _LINE) & (_DISTANCES[passed] >= _SUPPORTED)
        is_free = is_line | (passed == len(_DISTANCES) - 3)

        changes = finite(np.median(means - means[:, :1], axis=-1))
        reached = changes[is_free[:, None] | (np.arange(len(steps)) <= passed[:, None])]
        # An effect that has not levelled off by the end has no limit.
        growth = (changes[:, -1] - changes[:, -2])[is_free] / np.ptp(self.mean)
        growth = np.append(growth, (means[is_free, -1, 0] == inf) * 1.0)
        endless = [(growth < -1e-3).any(), (growth > 1e-3).any()]
        moves = np.where(endless, inf, [-reached.min(), reached.max()])
        return np.where(is_free, inf, steps[passed]), moves

    def _limit(self, regressor: np.ndarray, order: np.ndarray) -> float:
        """The upper confidence limit of the size of a further term's coefficient."""
        new = self._unexplained(finite(regressor * self.roots))
        size = new @ new
        estimate = new @ self.residuals / size
        # The HC3 variance, as a few far rows with errors of their own size can decide the test.
        room = np.maximum(1 - self.leverages - new**2 / size, 1e-6)
        errors = (self.residuals - estimate * new) / room
        variance = max(self.variance, new**2 @ errors**2 / size) / size
        # Neighbours along the input that share their errors are worth fewer rows.
        along = self.residuals[order]
        alike = min(max(along[1:] @ along[:-1] / (along @ along + 1e-300), 0), 1 - 1 / len(along))
        return abs(estimate) + _STANDARD_ERRORS * np.sqrt(variance * (1 + alike) / (1 - alike))

    def _unexplained(self, column: np.ndarray) -> np.ndarray:
        return column - self.basis @ (column @ self.basis)

    def _mean(self, body: np.ndarray) -> np.ndarray:
        return body if self.link is None else FUNCTIONS[self.link](np, body)[0]


def _bends_locally(node: Node, index: int) -> bool:
    calls = (part for part in walk(node) if isinstance(part, Call) and index in inputs_of(part))
    return any(f.local or f.periodic for f in (FUNCTIONS[call.function] for call in calls))
