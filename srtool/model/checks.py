"""Every position in a model must point at something."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING

from srtool.columns import Column
from srtool.formula.expression import (
    ByLevel,
    Level,
    Offset,
    Reader,
    Ref,
    Softmax,
    inputs_of,
    walk,
)
from srtool.formula.formula import Formula
from srtool.likelihoods.censoring import Censorable
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.estimates import Estimates
from srtool.model.plain_data import MalformedError
from srtool.model.records import Entry

if TYPE_CHECKING:
    from srtool.model.model import Model


def demand(holds: bool, otherwise: str) -> None:
    if not holds:
        raise MalformedError(otherwise)


def check_model(model: "Model") -> None:
    columns, classes = model.columns, len(model.classes)
    demand(0 <= model.chosen < len(model.front), "the chosen formula is not on the front")
    demand(model.order in (None, *range(len(columns))), "the order names no column")
    demand(classes != 1, "there is only one class")
    for each in (model.family, *filter(None, (entry.family for entry in model.front))):
        counts = {each.levels, len(each.shape) + 2} if isinstance(each, Ordinal) else {0}
        demand(counts == {len(model.levels)}, "the cut points do not match the levels")
        fits = not isinstance(each, Censorable) or len(each.parameters) == 1 + len(each.shape)
        demand(fits, "a family's shape does not match its parameters")
    for column in columns:
        check_column(column)
    scores = classes if classes > 2 else 0
    for entry in model.front:
        _check_entry(entry, columns, scores)
    if model.estimates is not None:
        _check_estimates(model.estimates, columns, scores)


def check_column(column: Column) -> None:
    if column.kind in ("time", "time_of_day") or column.origin is not None:
        try:
            datetime.fromisoformat(column.origin or "")
        except ValueError:
            raise MalformedError(f"column {column.name!r} has no valid origin") from None


def _check_entry(entry: Entry, columns: Sequence[Column], scores: int) -> None:
    """`scores` is the number of classes under a softmax, or 0."""
    check_formula(entry.formula, columns, scores)
    if entry.spread is not None:
        check_formula(entry.spread.scale, columns, 0)
        demand(bool(entry.spread.quantiles) and entry.spread.rows > 0, "a spread has no errors")
        free = len(entry.spread.scale.free)
        demand(all(len(s) == free for s in entry.spread.shifts), "a spread's shifts do not fit")
    if entry.centiles is not None:
        check_formula(entry.centiles.sd, columns, 0)
        check_formula(entry.centiles.skew, columns, 0)
        demand(entry.centiles.shoulders > 0, "a distribution's shoulders are not above 0")
    demand(all(0 <= r.input < len(columns) for r in entry.ratios), "a ratio names no column")
    for position, step in enumerate(entry.lineage):
        demand(all(0 <= p < position for p in step.parents), "a step's parent is no earlier step")


def _check_estimates(estimates: Estimates, columns: Sequence[Column], scores: int) -> None:
    check_formula(estimates.form, columns, scores)
    if estimates.back is not None:
        check_formula(estimates.back, [Column("target")], 0)
    size, curves, roots = estimates.form.size, [estimates.common], []
    if (groups := estimates.groups) is not None:
        levels = len(columns[groups.column].levels) if 0 <= groups.column < len(columns) else 0
        fits = 0 < len(groups.curves) == levels and len(groups.logs) == size
        demand(fits, "the groups' estimates do not match their column")
        curves, roots = [*curves, *groups.curves], [groups.root]
    lengths = {len(row) for root in (*roots, *(c.root for c in curves)) for row in (root, *root)}
    shapes = {(len(curve.constants), len(curve.derived)) for curve in curves}
    fits = lengths == {size} and shapes == {(size, len(estimates.common.derived))}
    demand(fits and all(len(pair) == 2 for pair in estimates.scatter), "the estimates do not fit")


def check_formula(formula: Formula, columns: Sequence[Column], scores: int) -> None:
    top = formula.expression
    found = len(top.scores) if isinstance(top, Softmax) else 0
    demand(found == scores, "a formula's scores do not match the classes")
    for node in walk(top):
        if isinstance(node, Ref):
            demand(0 <= node.index < formula.size, "a formula refers to a constant that it lacks")
        if isinstance(node, Reader):
            demand(0 <= node.index < len(columns), "a formula refers to an unknown column")
        if isinstance(node, Level):
            levels = len(columns[node.index].levels)
            demand(-1 <= node.code < levels, "a formula refers to a level that its column lacks")
        if isinstance(node, Offset):
            fits = len(node.keys) == len(node.values) and all(a < b for a, b in pairwise(node.keys))
            if columns[node.index].kind == "category":
                fits &= set(node.keys) <= set(range(len(columns[node.index].levels)))
            demand(fits, "a table of offsets does not match its groups")
        if isinstance(node, ByLevel):
            fits = 0 < len(node.values) == len(columns[node.index].levels)
            varies = any(map(inputs_of, (*node.values, node.unseen)))
            demand(fits and not varies, "a table of values does not match its column's levels")
