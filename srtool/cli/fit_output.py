"""What `srtool fit` prints beside the model itself."""

import shlex
import shutil
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import typer

from srtool.columns import Column, own_names
from srtool.formula.printing.text import formula_text, guard_lines, name_text, note_lines
from srtool.formula.printing.units import unit_lines
from srtool.formula.unit_equations import unit_in
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.model import Model
from srtool.model.plain_data import named_constants
from srtool.model.records import Ratio, Scores
from srtool.model.summary import r2_text
from srtool.pipeline.advice import dominant_inputs
from srtool.pipeline.task import Task, constrained_inputs

MOST_LISTED = 40
_KINDS = {"time_of_day": "time of day"}


def target_line(target: str, is_guessed: bool, unit: str | None = None) -> str:
    after = "" if unit is None else f" ({unit})"
    guess = ", the last numeric column; --target picks another" * is_guessed
    return f"Target: {name_text(target)}{after}{guess}"


def column_lines(task: Task) -> list[str]:
    target = task.selection.target
    offered = set(task.selection.inputs)
    inputs = [_described(c) for c in task.problem.columns if c.source is None and c.name in offered]
    if len(inputs) > MOST_LISTED:
        inputs[MOST_LISTED:] = [f"and {len(inputs) - MOST_LISTED:,} more"]
    width = shutil.get_terminal_size((100, 24)).columns
    return [
        target_line(target, task.selection.target_guessed, task.units.get(target)),
        *_wrapped("Inputs:", inputs or ["none"], width),
        *(f"{role.title()}: {name_text(name)}" for role, name in task.row_columns.items()),
    ]


def dominance_lines(model: Model, task: Task, context: typer.Context) -> list[str]:
    names, r2 = dominant_inputs(model, task.problem) or ([], 0.0)
    if not names or constrained_inputs(task.options).intersection(names):
        return []
    columns = list(task.frame.columns)

    def typed(name: str) -> str:
        return name if name.isprintable() else str(columns.index(name) + 1)

    # Without --out, so that it cannot overwrite this result, or --from, which needs those inputs.
    given: dict[str, Any] = {**context.params, "out": None, "earlier": None}
    given["target"] = typed(model.target)
    if task.roles.inputs:
        given["inputs"] = [typed(name) for name in task.roles.inputs if name not in names]
    else:
        given["exclude"] = [*(given["exclude"] or ()), *map(typed, names)]
    words = ["fit", *map(str, given.pop("files"))]
    for option in context.command.params:
        value = given.get(option.name or "")
        if value is True:
            words.append(option.opts[0])
        elif value is not None and value != option.default:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [option.opts[0], str(item)]
    one = len(names) == 1
    return [
        "",
        f"{' and '.join(map(name_text, names))} alone explain{'s' * one} nearly everything "
        f"(R² {r2_text(r2)}). That may be the law you want.",
        f"If {'it is' if one else 'they are'} only the target in another form, "
        f"search without {'it' if one else 'them'}:",
        f"  {quoted_command(words)}",
    ]


def quoted_command(words: Sequence[str]) -> str:
    return shlex.join(["srtool", *words])


def result_object(model: Model) -> dict[str, Any]:
    """What --json prints."""

    def scores(name: str, found: Scores | None) -> dict[str, Any]:
        return {f"{name}_r2": found and found.r2, name: found}

    def change(ratio: Ratio) -> dict[str, str]:
        return {"input": model.columns[ratio.input].name, "change": ratio.change}

    centiles = model.entry.centiles
    return {
        "target": model.target,
        "family": model.family.name,
        "link": model.family.link,
        "classes": model.labels,
        "cut_points": model.family.cuts if isinstance(model.family, Ordinal) else None,
        "denominator": model.denominator,
        "inputs": own_names(model.columns),
        "used_inputs": model.used_inputs,
        "rows_used": model.rows_used,
        "rows_skipped": model.rows_skipped,
        "formula": model.formula_text,
        "form": model.entry.name,
        "guards": guard_lines(model.formula, model.columns, model.classes),
        "notes": [
            *note_lines(model.formula, model.columns),
            *unit_lines(model.formula, model.columns, model.target_unit or unit_in(model.target)),
        ],
        "time_origins": {c.name: c.origin for c in model.columns if c.kind == "time"},
        "parameters": model.n_constants,
        "constants": named_constants(model.formula),
        "periods": model.periods,
        "train_r2": model.entry.train_r2,
        "train_r2_all_rows": model.entry.train_r2_all_rows,
        **scores("validation", model.validation),
        **scores("new_groups", model.new_groups),
        **scores("forecast", model.forecast),
        "front": [
            {
                "size": entry.formula.size,
                "train_r2": entry.train_r2,
                "validation_r2": entry.validation_r2,
                "measures": entry.validation.measures if entry.validation else {},
                "formula": model.with_size(entry.formula.size).formula_text,
            }
            for entry in model.front
        ],
        "events": model.events,
        "hazard_ratios": [
            {**change(ratio), "hazard": ratio.factor, "time": ratio.time, "at": ratio.at}
            for ratio in model.entry.ratios
            if model.events
        ],
        "odds_ratios": [
            {**change(ratio), **vars(ratio.factor)} for ratio in model.entry.ratios if model.levels
        ],
        "estimates": model.estimates,
        "effect": model.effect,
        "effects": model.effects,
        "spread": centiles
        and {
            "sd": formula_text(centiles.sd, model.columns),
            "skew": formula_text(centiles.skew, model.columns),
            "shoulders": centiles.shoulders,
            "tails": centiles.tails,
        },
        "stability": model.stability,
        "notices": model.notices,
        "device": model.device,
    }


def _wrapped(label: str, items: list[str], width: int) -> list[str]:
    """A list in lines that break only between its items."""
    lines = [f"{label} {items[0]}"]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + len(", ,") <= width:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [f"{lines[-1]},", f"{' ' * len(label)} {item}"]
    return lines


def _described(column: Column) -> str:
    if column.kind == "time":  # its ends show at a glance whether the dates were read rightly
        origin = datetime.fromisoformat(column.origin or "")
        first, last = (origin + timedelta(hours=hours) for hours in (column.low, column.high))
        return f"{name_text(column.name)} ({first.date()} to {last.date()})"
    kind = f"{len(column.levels)} levels" if column.levels else _KINDS.get(column.kind, column.unit)
    return name_text(column.name) + (f" ({kind})" if kind else "")
