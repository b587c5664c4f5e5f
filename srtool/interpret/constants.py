"""The constants of a formula, each with its place in it and its standard error."""

import numpy as np
import pandas as pd

from srtool.formula.cycles import cycles
from srtool.formula.expression import Call, Node, Power, Product, Ref, Sum, children
from srtool.formula.formula import Formula
from srtool.interpret.sample import Sample


def constants(sample: Sample) -> pd.DataFrame:
    """One row a constant. `constituent` is 0 for a term that depends on no input.

    The standard errors are those saved with the fit. On the fit's own rows they are found afresh
    for a formula that has none, or whose fit did not see whole timestamps.
    """
    formula = sample.model.formula
    errors = np.array([constant.standard_error for constant in formula.constants], dtype=float)
    if (np.isnan(errors).all() or sample.hours) and sample.uncertainty:
        errors[formula.free] = sample.uncertainty.standard_errors
    places: dict[int, tuple[int, str]] = {}
    numbers = {part: number for number, part in enumerate(formula.constituents, 1)}
    for term in formula.terms:
        for path in _paths(term):
            if isinstance(leaf := path[-1], Ref):
                places.setdefault(leaf.index, (numbers.get(term, 0), _role(formula, path)))
    rows = [
        (*place, (c := formula.constants[index]).name, c.value, errors[index], c.frozen)
        for index, place in places.items()
    ]
    names = ["constituent", "role", "name", "value", "standard_error", "frozen"]
    return pd.DataFrame(rows, columns=names)


def _paths(node: Node) -> list[tuple[Node, ...]]:
    """The way from `node` down to each of its leaves."""
    return [(node, *path) for child in children(node) for path in _paths(child)] or [(node,)]


def _role(formula: Formula, path: tuple[Node, ...]) -> str:
    leaf, parent, outer = (*reversed(path), None, None)[:3]
    match parent:
        case None:
            return "offset"
        case Product() if outer is None:
            return "coefficient"
        case Power(exponent=exponent) if exponent == leaf:
            return "exponent"
        case Power() if len(path) > 2:
            call = next((node for node in reversed(path) if isinstance(node, Call)), None)
            return "period" if call in [cycle.node for cycle in cycles(formula)] else "scale"
        case Sum():
            is_wave = isinstance(outer, Call) and outer.function in ("sin", "cos")
            return "phase" if is_wave else "shift"
    return "scale"
