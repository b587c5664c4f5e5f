"""A Python module that needs only NumPy."""

import ast
import inspect
from collections.abc import Sequence
from functools import cache

from srtool.columns import MISSING_MARKS, Column
from srtool.formula.primitives import NUMPY_NAMES
from srtool.model.export import cells
from srtool.model.export.code import (
    RESULT,
    CodePrinter,
    assignments,
    derivations,
    result_names,
    variable_names,
)
from srtool.model.export.notes import column_note, target_note
from srtool.model.export.subject import Subject, other_spellings
from srtool.model.model import Model

HEAD = '''\
"""A formula found by srtool. It needs only NumPy."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy


def predict(columns):
    """One prediction a row. The comments below say what a missing cell counts as.

    `columns` maps the original column names to arrays, as a dict or a DataFrame does.
    """\
'''
NAMES = {**NUMPY_NAMES, "max": "maximum", "min": "minimum", "pow": "power"}


class PythonPrinter(CodePrinter):
    def function(self, name: str) -> str:
        return name if name == "erf" else f"numpy.{NAMES.get(name, name)}"

    def choice(self, condition: str, then: str, otherwise: str) -> str:
        return self.call("where", condition, then, otherwise)

    def table(self, index: int, values: Sequence[float], unseen: float) -> str:
        return f"pick({self.variables[index]}, [{self.literals(*values, unseen)}])"


def python_module(model: Model) -> str:
    subject = Subject.of(model)
    variables = variable_names(subject)
    printer = PythonPrinter(subject.formula, variables)
    body = [f"# {target_note(model)}"]
    for index, column in subject.read.items():
        encoding = _encoding(column, column.name in subject.required, model)
        body += [f"# {column_note(column, codes=False)}", f"{variables[index]} = {encoding}"]
    inputs = ", ".join(variables[index] for index in subject.read)
    if len(subject.read) > 1:
        body.append(f"{inputs} = numpy.broadcast_arrays({inputs})")
    derived = derivations(printer, subject.read, subject.derived)
    body += (f"{variables[index]} = {value}" for index, value in derived)
    if needed := ", ".join(variables[index] for index in subject.formula.term_inputs):
        body.append(f"gaps = numpy.isnan([{needed}]).any(axis=0)")
    else:
        body.append("rows = max((numpy.size(columns[name]) for name in columns), default=1)")
        body.append("gaps = numpy.zeros(rows, dtype=bool)")
    body += assignments(subject, printer)
    if len(scores := result_names(subject)) > 1:
        body += [
            f"scores = {', '.join(scores)}",
            "scores = numpy.array([numpy.where(gaps, numpy.nan, score) for score in scores])",
            "odds = numpy.exp(scores - scores.max(axis=0))",
            "return (odds / odds.sum(axis=0)).T",
        ]
    else:
        body.append(f"return numpy.where(gaps, numpy.nan, {RESULT})")
    predict = "\n    ".join([HEAD, *body]) + "\n"
    return "\n\n".join([predict, *_helpers(predict).values()])


def _encoding(column: Column, is_required: bool, model: Model) -> str:
    source = f"columns[{column.name!r}]" if is_required else f"columns.get({column.name!r})"
    if column.kind == "number":
        return f"numbers({source}, {list(column.codes)})" if column.codes else f"numbers({source})"
    if column.kind == "category":
        others = other_spellings(column, model.reading)
        return f"codes({source}, {list(column.levels)!r}, {others!r})"
    return f"hours({source}, {column.origin!r})"


def _helpers(code: str) -> dict[str, str]:
    """The source of each name in `cells` that the code uses, and of all that those use."""
    found: dict[str, str] = {}
    for node in ast.walk(ast.parse(code)):
        if not isinstance(node, ast.Name):
            continue
        if inspect.isfunction(helper := getattr(cells, node.id, None)):
            found |= _with_helpers(node.id)
        elif helper is MISSING_MARKS:
            found[node.id] = f"{node.id} = {sorted(MISSING_MARKS)!r}\n"
    return found


@cache
def _with_helpers(name: str) -> dict[str, str]:
    source = inspect.getsource(getattr(cells, name))
    return {name: source} | _helpers(source)
