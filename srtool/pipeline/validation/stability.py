"""Repeat the search on resampled rows, and count how often each input and constituent returns.

Rows are drawn without replacement, in whole units. A bootstrap's repeated rows would defeat the
leave-one-out loss that the search selects by.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.cycles import cycles
from srtool.formula.expression import (
    ByLevel,
    Call,
    Input,
    Level,
    Node,
    Number,
    Power,
    Product,
    Softmax,
    Sum,
    children,
    inputs_of,
    without_guards,
)
from srtool.formula.formula import Formula
from srtool.formula.printing.text import period_text
from srtool.model.classes import score_formulas
from srtool.model.records import Stability
from srtool.pipeline.method import Method
from srtool.pipeline.validation.folds import expanded, find_units, record_place, subsample
from srtool.search.settings import Found

REPEATS, SHARE_OF_UNITS, BLOCKS = 20, 0.7, 10
# Whatever the chosen formula lacks is listed only if it comes back at least this often.
WORTH_LISTING = 0.25
SAME_PERIOD = 0.1


class Shapes:
    """Names a constituent by its shape without constants. Cycles differ by their periods."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.periods: dict[int, list[float]] = {}

    def of(self, formula: Formula) -> list[str]:
        bare = Formula(without_guards(formula.expression), formula.constants)
        sums = score_formulas(bare) if isinstance(bare.expression, Softmax) else [bare]
        shapes = (self._shape(part, term) for part in sums for term in part.constituents)
        return list(dict.fromkeys(shapes))

    def _shape(self, formula: Formula, node: Node) -> str:
        parts = [self._shape(formula, part) for part in children(node) if inputs_of(part)]
        match node:
            case Input(index):
                return self.columns[index].name
            case Level(index, code):
                return f"[{self.columns[index].name} = {self.columns[index].levels[code]}]"
            case ByLevel(index):
                return f"[{self.columns[index].name}]"
            case Sum():
                terms = sorted(set(parts))
                return terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"
            case Product():
                return "·".join(sorted(parts))
            case Power(_, Number(-1)):
                return f"inverse({parts[0]})"
            case Power(_, exponent):
                return f"{'exp' if inputs_of(exponent) else 'power'}({', '.join(parts)})"
            case Call(function) if len(inputs_of(node)) == 1:
                for cycle in cycles(Formula(node, formula.constants)):
                    if cycle.node is node:
                        return f"sin({parts[0]}; {self._period(cycle.input, cycle.period)})"
                return f"{function}({parts[0]})"
        name = node.function if isinstance(node, Call) else "clip"
        return f"{name}({parts[0]})"

    def _period(self, index: int, period: float) -> str:
        known = self.periods.setdefault(index, [])
        near = [other for other in known if math.isclose(other, period, rel_tol=SAME_PERIOD)]
        if not near:
            known.append(period)
        nearest = min(known, key=lambda other: abs(other - period))
        return period_text(nearest, self.columns[index])


def measure_stability(
    method: Method, problem: Problem, found: Found, report: Callable[[float], None]
) -> Stability:
    chosen, problem = found.front[found.chosen].formula, expanded(problem)[0]
    groups, kind = problem.groups, "groups"
    if groups is None and (place := record_place(problem, found)) is not None:
        # Neighbours share their noise, so dropping single rows would hardly change a series.
        groups, kind = np.searchsorted(np.sort(place), place) * BLOCKS // len(place), "blocks"
    units = find_units(problem, groups, kind)
    if units.count * (1 - SHARE_OF_UNITS) < 1:
        raise SrtoolError(f"there are too few {units.kind} to resample")

    def resampled(number: int) -> Formula:
        rng = np.random.default_rng([method.options.random_state, number])
        rows = subsample(units, SHARE_OF_UNITS, rng)
        again = method.rerun(problem.take(rows), seed=int(rng.integers(2**31)))
        return again.front[again.chosen].formula

    works = [partial(resampled, number) for number in range(REPEATS)]
    formulas = list(method.repeat(works, report))

    def shares(parts_of: Callable[[Formula], list[str]]) -> dict[str, float]:
        own = parts_of(chosen)
        counts = Counter(dict.fromkeys(own, 0))
        counts.update(part for formula in formulas for part in parts_of(formula))
        return {
            part: count / REPEATS
            for part, count in counts.most_common()
            if part in own or count >= WORTH_LISTING * REPEATS
        }

    inputs = shares(lambda formula: [problem.columns[index].name for index in formula.inputs])
    return Stability(REPEATS, inputs, shares(Shapes(problem.columns).of))
