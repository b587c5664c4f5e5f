"""What the fit knows of a predictor: its values and their slopes, given its constants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from srtool.formula.expression import Call, Node, Ref, Softmax, as_levels, walk
from srtool.formula.formula import Constant, Formula
from srtool.formula.slopes import linearised
from srtool.likelihoods import LINKS

Array = np.ndarray


class Predictor(Protocol):
    """One parameter of a likelihood on its link's scale, such as an integrated trajectory.

    `x` holds the problem's rows, and `values` one number for each of the `constants`. In a fit by
    group, `x` is sorted by group, and `values` is constants by rows.
    """

    @property
    def constants(self) -> Sequence[Constant]:
        """Their names and starting values, and which of them are frozen."""

    def evaluate(self, x: Array, values: Array) -> Array:
        """One number for each row: NaN where there is none."""

    def linearise(self, x: Array, values: Array) -> tuple[Array, Array]:
        """The same, and its slopes as constants by rows."""


@dataclass(frozen=True, eq=False)
class Linear:
    """The sum of a `design`'s columns, each times a constant. It does not vary by group."""

    design: Array
    constants: Sequence[Constant]

    def evaluate(self, x: Array, values: Array) -> Array:
        return self.design @ values

    def linearise(self, x: Array, values: Array) -> tuple[Array, Array]:
        return self.design @ values, self.design.T


class NodePredictor:
    """One node of a formula, taken to the `link`'s scale. `used` are its constants' positions."""

    def __init__(self, formula: Formula, node: Node, link: str = "identity") -> None:
        if isinstance(node, Call) and node.function == LINKS[link].function:
            node, link = node.argument, "identity"
        self.node, self.link = as_levels(node), None if link == "identity" else LINKS[link]
        self.used = sorted({part.index for part in walk(self.node) if isinstance(part, Ref)})
        self.constants = [formula.constants[index] for index in self.used]
        self._free = {Ref(i): k for k, i in enumerate(self.used) if not self.constants[k].frozen}

    def evaluate(self, x: Array, values: Array) -> Array:
        value = linearised(self.node, dict(zip(self.used, values, strict=True)), x, {})[0]
        return self.link.of(value) if self.link else value

    def linearise(self, x: Array, values: Array) -> tuple[Array, Array]:
        table = dict(zip(self.used, values, strict=True))
        value, found = linearised(self.node, table, x, self._free)
        slopes = np.zeros((len(values), len(x)))
        for position, slope in found.items():
            slopes[position] = slope
        if self.link is None:
            return value, slopes
        return self.link.of(value), slopes / self.link.slope(value)


def parts_of(
    predictors: Sequence[Formula | Predictor], link: str
) -> Iterator[tuple[Predictor, Array]]:
    """For each parameter, its predictor and the positions of its constants among all."""
    first = 0
    for predictor in predictors:
        if isinstance(predictor, Formula):
            top = predictor.expression
            for node in top.scores if isinstance(top, Softmax) else (top,):
                part = NodePredictor(predictor, node, link if link in LINKS else "identity")
                yield part, first + np.array(part.used, dtype=int)
        else:
            yield predictor, first + np.arange(len(predictor.constants))
        first, link = first + len(predictor.constants), "identity"


@np.errstate(all="ignore")
def at_constants(node: Node, values: Array) -> tuple[Array, Array]:
    """A function of the constants alone, and its slopes, for each row of `values`."""
    slopes = np.zeros(values.shape)
    if isinstance(node, Ref):
        slopes[:, node.index] = 1.0
        return values[:, node.index].copy(), slopes
    alongs = {Ref(index): index for index in range(values.shape[1])}
    value, found = linearised(node, values.T, np.empty((len(values), 0)), alongs)
    for index, slope in found.items():
        slopes[:, index] = slope
    return value + np.zeros(len(values)), slopes
