"""What the page's script is given: a control for each input, and each formula as JavaScript."""

import json
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import Column, own_names
from srtool.formula.cycles import cycles
from srtool.formula.expression import Input, Node, Number, Power, Product, inputs_of, without_guards
from srtool.formula.formula import Formula
from srtool.interpret.contrasts import typical_value
from srtool.interpret.curves import PREDICTION
from srtool.interpret.explanation import Explanation
from srtool.interpret.responses import is_logarithmic
from srtool.model.export import javascript_encoder, javascript_function
from srtool.model.export.survival import survival_formula
from srtool.model.intervals import interval_formulas, supports
from srtool.model.model import Model
from srtool.model.terms import numbered_terms, terms
from srtool.report.clinical import chosen_time
from srtool.report.names import Names
from srtool.report.reaches import reach_table

SCRIPTS = ("inputs", "curves", "ask")


@dataclass(frozen=True)
class Control:
    """`value` is where it starts, encoded. A `whole` input had only whole numbers."""

    index: int
    column: Column
    value: float
    logarithmic: bool = False
    whole: bool = False


def entries(model: Model) -> list[Model]:
    """The model with each formula of its front chosen in turn."""
    return [model.with_size(entry.formula.size) for entry in model.front]


def term_inputs(model: Model) -> list[tuple[int | None, list[str]]]:
    """For each term of the sum, its number if it is a constituent, and the inputs that it reads."""
    return [
        (number, [model.columns[index].name for index in sorted(inputs_of(term))])
        for number, term in numbered_terms(model.formula)
    ]


def controls(explanation: Explanation) -> list[Control]:
    """For each input that a formula or an interval reads, the strongest first."""
    model, sample = explanation.model, explanation.sample
    columns = _columns(model)
    ranked = [explanation.column(name).reads for name in explanation.influence.index]
    found = []
    for name in dict.fromkeys([*ranked, *own_names(columns, _needed(model))]):
        index = [column.name for column in columns].index(name)
        if index < len(model.columns):
            column, values = columns[index], sample.x[:, index]
        else:
            values = model.denominators(explanation.frame)[sample.rows]
            column = replace(columns[index], low=values.min(), high=values.max())
        value = typical_value(column, values)
        is_number = column.kind == "number" and not np.isnan(values).any()
        spans_decades = is_number and column.low > 0 and is_logarithmic(values)
        found.append(
            Control(index, column, value, spans_decades, is_number and not (values % 1).any())
        )
    return found


def script(explanation: Explanation, found: list[Control]) -> str:
    model, names = explanation.model, Names(explanation.model)
    settings = {
        "inputs": [_described(control, names) for control in found],
        "chosen": model.chosen,
        "denominator": model.denominator,
        "classes": names.classes if len(model.labels) > 2 else [],
    }
    folder = files("srtool.report") / "templates"
    # A table of thousands of offsets is written once, however many functions use it.
    every = _formulas(model)
    offsets = dict.fromkeys(offset for formula in every for offset in formula.offsets)
    known: dict[Node, str] = {offset: f"offsets[{n}](x)" for n, offset in enumerate(offsets)}
    tables = ",\n".join(javascript_function(Formula(o), _columns(model)) for o in offsets)
    formulas = ",\n".join(_entry(entry, found, known) for entry in entries(model))
    filled = model.spelled_out().filled_columns(*every)
    return (
        f"const settings = {_json(settings)};\n"
        f"const encode = {javascript_encoder(filled, _needed(model))};\n"
        f"const offsets = [{tables}];\n"
        f"const formulas = [\n{formulas}];\n"
        + "".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS)
    )


def _columns(model: Model) -> tuple[Column, ...]:
    return model.spelled_out().columns


def _formulas(model: Model) -> list[Formula]:
    """All that a prediction or an interval of any size comes from."""
    formulas = [_value(entry) for entry in entries(model)]
    formulas += (formula for entry in model.front for formula in entry.formulas)
    return formulas + [entry.spread.scale for entry in model.front if entry.spread]


def _needed(model: Model) -> list[int]:
    return sorted({index for formula in _formulas(model) for index in formula.inputs})


def _value(model: Model) -> Formula:
    """The mean with its denominator, the probabilities, or the chance of no event."""
    if (time := chosen_time(model)) is not None:
        return survival_formula(model, Number(time))
    return model.formula if model.classes else model.spelled_out().formula


def _limits(model: Model) -> tuple[Formula, ...]:
    spread = model.entry.spread
    if spread is None or not supports(spread, PREDICTION):
        return ()
    if model.denominator is None:
        return interval_formulas(model.formula, spread, PREDICTION)
    size = Input([column.name for column in _columns(model)].index(model.denominator))
    if spread.per_denominator:
        narrowed = Product((spread.scale.expression, Power(size, Number(-0.5))))
        spread = replace(spread, scale=Formula(narrowed, spread.scale.constants))
    limits = interval_formulas(model.formula, spread, PREDICTION)
    return tuple(Formula(Product((size, end.expression)), end.constants) for end in limits)


def _entry(model: Model, found: list[Control], known: dict[Node, str]) -> str:
    formula, spread, columns = model.formula, model.entry.spread, _columns(model)
    value, limits = _value(model), _limits(model)

    def code(own: Formula, node: Node | None = None) -> str:
        return javascript_function(own, columns, node, known)

    widening = (*limits, *model.entry.formulas[1:])
    facts: dict[str, Any] = {
        "inputs": own_names(columns, value.inputs),
        "intervalInputs": own_names(columns, {index for own in widening for index in own.inputs}),
        "periods": [(columns[cycle.input].name, cycle.period) for cycle in cycles(formula)],
        "counts": bool(spread and (spread.per_denominator or spread.family.is_whole)),
    }
    is_tabled = model.estimates and (model.estimates.groups or not limits)
    is_tabled = is_tabled and not (model.levels or model.events)
    if is_tabled or model.entry.centiles:
        read = [
            c.column for c in found if c.column.name in facts["inputs"] + facts["intervalInputs"]
        ]
        facts["table"], limits = reach_table(model, read), ()
    return (
        f"{{...{_json(facts)},\n value: {code(value)},\n"
        f" unguarded: {code(value, without_guards(value.expression))},\n"
        f" limits: [{', '.join(map(code, limits))}],\n"
        f" parts: [{', '.join(code(formula, term) for term in terms(formula))}]}}"
    )


def _described(control: Control, names: Names) -> dict[str, Any]:
    column = control.column
    origin = column.origin and pd.Timestamp(column.origin).tz_localize(None).isoformat()
    return {
        **{key: getattr(column, key) for key in ("name", "kind", "low", "high", "levels")},
        **{key: getattr(control, key) for key in ("index", "value", "logarithmic", "whole")},
        "label": names.label(column.name),
        "origin": origin,
    }


def _json(value: Any) -> str:
    """No text of the user's can end the script."""
    return json.dumps(value).replace("<", "\\u003c")
