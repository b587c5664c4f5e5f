"""A formula whose constants may differ from row to row."""

from srtool.formula.expression import Input, Ref, rewrite
from srtool.formula.formula import Formula


def constants_as_inputs(formula: Formula, first: int) -> Formula:
    """Constant k becomes the input `first + k`."""
    return Formula(
        rewrite(formula.expression, lambda n: Input(first + n.index) if isinstance(n, Ref) else n)
    )
