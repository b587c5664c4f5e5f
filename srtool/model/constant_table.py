"""A model's constants as a DataFrame."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

import pandas as pd

from srtool.columns import Column
from srtool.formula.expression import (
    ByLevel,
    Clamp,
    Level,
    Node,
    Product,
    Ref,
    Softmax,
    multiply,
    walk,
)
from srtool.formula.formula import Formula
from srtool.model.estimates import LEVEL, Estimate, Estimates


def constant_table(
    formula: Formula, columns: Sequence[Column], estimates: Estimates | None, df: float
) -> pd.DataFrame:
    """One row for each constant and derived value. The common ones have no `group`."""
    found: list[tuple[str | None, Estimate]]
    if estimates is None:
        found = [(None, estimate) for estimate in _searched(formula, columns, df)]
    else:
        curves = estimates.common, *(estimates.groups.curves if estimates.groups else ())
        found = [(c.level, e) for c in curves for e in (*c.constants, *c.derived)]
    names = ["group", *(item.name for item in fields(Estimate))]
    return pd.DataFrame([{"group": group, **asdict(e)} for group, e in found], columns=names)


def _searched(formula: Formula, columns: Sequence[Column], df: float) -> Iterator[Estimate]:
    from scipy.special import stdtrit

    quantile = float(stdtrit(df, (1 + LEVEL) / 2))
    names = dict(reversed(list(_names(formula, formula.expression, columns))))
    for index, constant in enumerate(formula.constants):
        name, value, error = constant.name or names[index], constant.value, constant.standard_error
        if error is None:
            yield Estimate(name, value, status="fixed" if constant.frozen else "fitted")
        else:
            yield Estimate(name, value, error, value - quantile * error, value + quantile * error)


def _names(formula: Formula, whole: Node, columns: Sequence[Column]) -> Iterator[tuple[int, str]]:
    """A coefficient has the name of what it multiplies, as in a regression's table."""
    from srtool.formula.printing.text import node_text

    if isinstance(whole, Softmax):
        for number, score in enumerate(whole.scores, 1):
            yield from ((k, f"class {number}: {n}") for k, n in _names(formula, score, columns))
        return
    if isinstance(body := Formula(whole).body, Clamp):
        yield from _names(formula, body.argument, columns)
        return
    for term in Formula(whole).terms:
        first, *rest = term.factors if isinstance(term, Product) else (term,)
        if isinstance(first, Ref):
            term = multiply(*rest)
            yield first.index, node_text(formula, term, columns) if rest else "intercept"
        if isinstance(term, ByLevel):
            for code, value in enumerate(term.values):
                if isinstance(value, Ref):
                    yield value.index, node_text(formula, Level(term.index, code), columns)
        inner = [node.index for node in walk(term) if isinstance(node, Ref)]
        for number, index in enumerate(inner, 1):
            yield index, f"constant {number} in {node_text(formula, term, columns)}"
