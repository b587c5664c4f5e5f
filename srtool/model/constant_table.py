"""A model's constants as a DataFrame."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

import pandas as pd
from scipy.special import stdtrit

from srtool.columns import Column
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
    multiply,
)
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS
from srtool.formula.printing.text import node_text
from srtool.model.estimates import LEVEL, Estimate, Estimates
from srtool.model.terms import terms


def constant_table(
    formula: Formula,
    columns: Sequence[Column],
    estimates: Estimates | None,
    df: float,
    classes: Sequence[str] = (),
) -> pd.DataFrame:
    """One row for each constant and derived value. The common ones have no `group`."""
    found: list[tuple[str | None, Estimate]]
    if estimates is None:
        found = [(None, estimate) for estimate in _searched(formula, columns, df, classes)]
    else:
        curves = estimates.common, *(estimates.groups.curves if estimates.groups else ())
        found = [(c.level, e) for c in curves for e in (*c.constants, *c.derived)]
    names = ["group", *(item.name for item in fields(Estimate))]
    return pd.DataFrame([{"group": group, **asdict(e)} for group, e in found], columns=names)


def _searched(
    formula: Formula, columns: Sequence[Column], df: float, classes: Sequence[str]
) -> Iterator[Estimate]:
    quantile = float(stdtrit(df, (1 + LEVEL) / 2))
    sums = {"": formula.expression}
    if isinstance(formula.expression, Softmax):
        sums = {f"{n}: ": s for n, s in zip(classes, formula.expression.scores, strict=True)}
    pairs = [(k, own + n) for own, node in sums.items() for k, n in _names(formula, node, columns)]
    names = dict(reversed(pairs))
    for index, constant in enumerate(formula.constants):
        name, value, error = constant.name or names[index], constant.value, constant.standard_error
        if error is None:
            yield Estimate(name, value, status="fixed" if constant.frozen else "fitted")
        else:
            yield Estimate(name, value, error, value - quantile * error, value + quantile * error)


def _names(formula: Formula, whole: Node, columns: Sequence[Column]) -> Iterator[tuple[int, str]]:
    """A coefficient has the name of what it multiplies, as in a regression's table."""
    for term in terms(Formula(whole)):
        first, *rest = term.factors if isinstance(term, Product) else (term,)
        if isinstance(first, Ref):
            term = multiply(*rest)
            yield first.index, node_text(formula, term, columns) if rest else "intercept"
        if isinstance(term, ByLevel):
            for code, value in enumerate(term.values):
                if isinstance(value, Ref):
                    yield value.index, node_text(formula, Level(term.index, code), columns)
        for index, role in _roles(term):
            yield index, f"{role} in {node_text(formula, term, columns)}"
    for index, role in _roles(whole):
        yield index, f"{role} around the sum"


def _roles(node: Node, is_wave: bool = False) -> Iterator[tuple[int, str]]:
    is_wave = FUNCTIONS[node.function].periodic if isinstance(node, Call) else is_wave
    for part in children(node):
        if not isinstance(part, Ref):
            yield from _roles(part, is_wave)
        elif isinstance(node, Power) and node.exponent == part:
            yield part.index, "exponent"
        elif isinstance(node, Power):
            yield part.index, "period" if is_wave else "scale"
        elif isinstance(node, Sum):
            yield part.index, "phase" if is_wave else "shift"
        else:
            yield part.index, "weight"
