"""The constants of a formula, each with its place in it and its standard error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from srtool.formula.cycles import cycles
from srtool.formula.expression import (
    ByLevel,
    Call,
    Level,
    Node,
    Power,
    Product,
    Ref,
    Softmax,
    Sum,
    children,
    inputs_of,
    walk,
)
from srtool.formula.formula import Formula
from srtool.interpret.sample import Sample


def constants(sample: Sample) -> pd.DataFrame:
    """One row a constant. `constituent` is 0 for a term that depends on no input, and under a
    softmax it numbers the class. `inputs` are those that the constant acts on, and `level` is set
    if it holds for one level alone.

    The standard errors are those saved with the fit. On the fit's own rows they are found afresh
    for a formula that has none, or whose fit did not see whole timestamps.
    """
    formula, columns = sample.model.formula, sample.model.columns
    errors = np.array([constant.standard_error for constant in formula.constants], dtype=float)
    if (np.isnan(errors).all() or sample.hours) and sample.uncertainty:
        errors[formula.free] = sample.uncertainty.standard_errors[formula.free]
    waves = [cycle.node for cycle in cycles(formula)]
    rows: dict[int, tuple] = {}
    for number, term in _numbered_terms(formula):
        for path, level in _paths(term):
            if isinstance(leaf := path[-1], Ref) and leaf.index not in rows:
                near = next(filter(inputs_of, reversed(path)), leaf)
                inputs = [
                    columns[i].name for i in (level[:1] if level else sorted(inputs_of(near)))
                ]
                picked = [(n.index, n.code) for n in walk(near) if isinstance(n, Level)]
                index, code = level or (picked[0] if len(picked) == len(inputs) == 1 else (0, None))
                label = None if code is None else [*columns[index].levels, "a new level"][code]
                own = formula.constants[leaf.index]
                estimate = (own.name, own.value, errors[leaf.index], own.frozen)
                rows[leaf.index] = (number, _role(path, waves), inputs, label, *estimate)
    place = ["constituent", "role", "inputs", "level"]
    return pd.DataFrame(
        list(rows.values()), columns=[*place, "name", "value", "standard_error", "frozen"]
    )


def _numbered_terms(formula: Formula) -> Iterator[tuple[int, Node]]:
    if isinstance(formula.expression, Softmax):
        for number, score in enumerate(formula.expression.scores, 1):
            yield from ((number, term) for term in Formula(score).terms)
    else:
        numbers = {part: number for number, part in enumerate(formula.constituents, 1)}
        yield from ((numbers.get(term, 0), term) for term in formula.terms)


def _paths(node: Node) -> list[tuple[tuple[Node, ...], tuple[int, int] | None]]:
    """The way from `node` down to each of its leaves, and the input and level that it is for."""
    if isinstance(node, ByLevel):
        leaves = ((n, path) for n, child in enumerate(children(node)) for path, _ in _paths(child))
        return [((path[-1],), (node.index, code)) for code, path in leaves]
    below = [((node, *path), level) for child in children(node) for path, level in _paths(child)]
    return below or [((node,), None)]


def _role(path: tuple[Node, ...], waves: list[Call]) -> str:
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
            return "period" if call in waves else "scale"
        case Sum():
            is_wave = isinstance(outer, Call) and outer.function in ("sin", "cos")
            return "phase" if is_wave else "shift"
    return "weight"
