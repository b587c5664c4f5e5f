"""Starting points for a function of a standardised argument z: a few scales and positions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from srtool.search.space.defined import record_of
from srtool.search.space.structure import Apply, Term, Terms, is_scale_free
from srtool.search.tuning import TUNING

_MARKS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# A pole or a root starts this far beyond the rows, in their standard deviations.
_MARGIN = 0.7


class Shape(NamedTuple):
    """`function(slope · z + bias)`."""

    function: str
    slope: float
    bias: float
    exponent: float = 1.0

    def values(self, z: np.ndarray) -> np.ndarray:
        argument = self.slope * z + self.bias
        if self.function == "power":
            return argument**self.exponent
        return record_of(self.function)(np, argument)[0]

    def of(self, terms: Terms, mean: float = 0.0, spread: float = 1.0) -> Apply:
        """The shape applied to a sum whose values have this mean and spread."""
        slope = self.slope / spread
        bias, inner = self.bias - slope * mean, []
        for term in terms:
            if not term.factors:
                bias += slope * term.coefficient
            elif term.pooled:
                inner.append(term.times(slope))
            else:
                inner.append(Term(slope * term.coefficient, term.factors, TUNING.inner_stiffness))
        # Of a scale-free function's terms, the first is the one that gets frozen.
        if is_scale_free(self.function) and not bends_locally(self.function):
            return Apply(self.function, (Term(bias), *inner), self.exponent)
        return Apply(self.function, (*inner, *[Term(bias)] * (self.function != "exp")))


def bends_locally(function: str) -> bool:
    return function not in ("linear", "power") and record_of(function).local


def shapes_for(z: np.ndarray, functions: Iterable[str], fine: bool = False) -> list[Shape]:
    """Shapes that bend within the range of `z`. `fine` adds narrow peaks and faster waves."""
    ordered = np.sort(z)
    marks = ordered[(_MARKS * len(z)).astype(int)].tolist()
    low, high = float(ordered[0]), float(ordered[-1])
    places = {
        "centre": [0.0],
        "quartiles": sorted(set(marks[1:4])),
        "spread": [mark for mark in sorted(set(marks)) if low < mark < high],
    }
    poles, shapes = (low - _MARGIN, high + _MARGIN), []
    for name in functions:
        if name == "power":
            shapes += [Shape(name, -1 / pole, 1.0, -2.0) for pole in poles]
        for slope, at, bias, is_fine in (
            () if name in ("linear", "power") else record_of(name).starts
        ):
            if at == "beyond":
                shapes += [Shape(name, -slope / pole, slope) for pole in poles]
            elif at == "ends":
                shapes += [
                    Shape(name, slope / z, 0.0) for z in (max(high, slope), min(low, -slope))
                ]
            elif fine or not is_fine:
                shapes += [Shape(name, slope, bias - slope * place) for place in places[at]]
    return shapes
