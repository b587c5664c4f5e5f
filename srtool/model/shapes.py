"""What a constituent is like apart from its constants, so that it is known in another formula."""

import math
from collections.abc import Sequence

from srtool.columns import Column
from srtool.formula.cycles import cycles
from srtool.formula.expression import (
    ByLevel,
    Call,
    Input,
    Level,
    Node,
    Number,
    Offset,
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
from srtool.model.terms import constituents

SAME_PERIOD = 0.1


class Shapes:
    """Names a constituent by its shape without constants. Cycles differ by their periods.

    Of two levels either says the same, so the level is named only with `every_level`.
    """

    def __init__(self, columns: Sequence[Column], every_level: bool = False) -> None:
        self.columns, self.every_level = columns, every_level
        self.periods: dict[int, list[float]] = {}

    def of(self, formula: Formula) -> list[str]:
        sums = score_formulas(formula) if isinstance(formula.expression, Softmax) else [formula]
        shapes = (self.name(part, term) for part in sums for term in constituents(part).values())
        return list(dict.fromkeys(shapes))

    def name(self, formula: Formula, constituent: Node) -> str:
        return self._shape(formula, without_guards(constituent))

    def _shape(self, formula: Formula, node: Node) -> str:
        parts = [self._shape(formula, part) for part in children(node) if inputs_of(part)]
        match node:
            case Input(index):
                return self.columns[index].name
            case Level(index, code) if self.every_level or len(self.columns[index].levels) > 2:
                return f"[{self.columns[index].name} = {self.columns[index].levels[code]}]"
            case Level(index) | ByLevel(index):
                return f"[{self.columns[index].name}]"
            case Offset(index):
                return f"offset[{self.columns[index].name}]"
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
