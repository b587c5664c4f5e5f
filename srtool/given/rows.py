"""One form on groups of rows, each group with its own values of the constants."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian
from srtool.formula.expression import Input, Node, Ref, Sum, as_levels, rewrite
from srtool.formula.formula import Formula


class GroupRows:
    """`problem` is sorted by group, and the groups have `sizes` rows. `values` are groups by
    constants. Each constant is read from a column of its own, so one sweep serves all groups.
    """

    def __init__(self, form: Formula, problem: Problem, sizes: np.ndarray) -> None:
        self.form, self.problem, self.sizes = form, problem, sizes
        self.starts = np.cumsum(sizes) - sizes
        self.free = np.array([not constant.frozen for constant in form.constants], dtype=bool)
        self.counts = np.ones(len(problem.y)) if problem.counts is None else problem.counts
        # Not rescaled, so that with true error bars the loss is χ².
        self.weights = self.counts if problem.sigma is None else self.counts / problem.sigma**2
        self._width = width = problem.x.shape[1]
        self._x = np.asfortranarray(np.pad(problem.x, ((0, 0), (0, form.size))))

        def shifted(node: Node) -> Node:
            return Sum((Input(width + node.index), node)) if isinstance(node, Ref) else node

        zeroed = form.with_values(np.zeros(form.size))
        self._shifted = replace(zeroed, expression=rewrite(as_levels(form.expression), shifted))

    @classmethod
    def whole(cls, form: Formula, problem: Problem, copies: int = 1) -> "GroupRows":
        """All rows as one group; in several `copies`, to descend from several starts at once."""
        rows = len(problem.y)
        repeated = problem.take(np.tile(np.arange(rows), copies)) if copies > 1 else problem
        return cls(form, repeated, np.full(copies, rows))

    def holding(self, indices: Collection[int]) -> "GroupRows":
        """The same rows, with these constants frozen at whatever values each group has."""
        table = enumerate(self.form.constants)
        constants = tuple(replace(c, frozen=c.frozen or i in indices) for i, c in table)
        return GroupRows(replace(self.form, constants=constants), self.problem, self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def rounding(self) -> float:
        """A dispersion below this is only rounding."""
        y, family = self.problem.y, self.problem.family
        size = np.mean(self.weights * y * y) / max(family.variance(y.mean()), 1e-300)
        return (1e-24 if family.name == "normal" else 1e-14) * float(size) + 1e-300

    def of_group(self, group: int) -> Problem:
        return self.problem.take(self.starts[group] + np.arange(self.sizes[group]))

    def sums(self, cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(cells, self.starts)

    def mean(self, values: np.ndarray) -> np.ndarray:
        self._x[:, self._width :] = np.repeat(values, self.sizes, axis=0)
        return self._shifted.evaluate(self._x)

    def losses(self, values: np.ndarray) -> np.ndarray:
        """Each group's deviance: infinite where the form has no value."""
        with np.errstate(over="ignore"):
            deviance = self.problem.family.losses(self.problem.outcome, self.mean(values))
            return self.sums(self.weights * deviance)

    def pearson(self, values: np.ndarray) -> float:
        mean = self.mean(values)
        squares = self.weights * (self.problem.y - mean) ** 2
        return float(np.sum(squares / np.maximum(self.problem.family.variance(mean), 1e-300)))

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """Rows by constants, and 0 for a frozen constant."""
        self._x[:, self._width :] = np.repeat(values, self.sizes, axis=0)
        slopes = np.zeros((len(self._x), len(self.free)), order="F")
        slopes[:, self.form.free] = jacobian(self._shifted, self._x)
        return slopes

    def linearise(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's `JᵀWJ` and `JᵀWr`, with the weights of Fisher scoring."""
        mean, slopes = self.mean(values), self.slopes(values)
        with np.errstate(all="ignore"):
            weighted = slopes * (self.weights / self.problem.family.variance(mean))[:, None]
            gram = np.empty((len(self), self.form.size, self.form.size))
            for index, slope in enumerate(slopes.T):
                gram[:, index] = self.sums(weighted * slope[:, None])
            pull = self.sums(weighted * (self.problem.y - mean)[:, None])
        sound = np.isfinite(gram).all(axis=(1, 2)) & np.isfinite(pull).all(axis=1)
        gram[~sound], pull[~sound] = 0.0, 0.0
        return gram, pull


def at_points(formula: Formula, groups: int) -> GroupRows:
    """A function of the constants alone, such as a derived value: one empty row for each group."""
    nothing = Problem((), np.empty((groups, 0)), np.zeros(groups))
    return GroupRows(formula, nothing, np.ones(groups, dtype=int))
