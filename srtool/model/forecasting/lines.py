"""A forecasting model in lines of plain text, and as plain data."""

from typing import Any

import numpy as np

from srtool.formula.expression import Clamp, Node, Power
from srtool.formula.printing.digits import rounded_text
from srtool.formula.printing.text import (
    TextPrinter,
    cycle_lines,
    formula_lines,
    name_text,
    note_lines,
)
from srtool.model.forecasting.filters import MEANINGS
from srtool.model.forecasting.model import FORMULA, LAST_VALUE, ForecastModel
from srtool.model.plain_data import named_constants
from srtool.model.summary import constant_lines
from srtool.table.names import counted

_STEPS_SHOWN = 7


def forecast_lines(model: ForecastModel) -> list[str]:
    blocks = (
        equation_lines(model),
        [verdict(model)],
        constant_lines(model),
        _score_lines(model),
    )
    return [line for block in blocks if block for line in ("", *block)][1:]


def scope_line(model: ForecastModel) -> str:
    clock = model.clock
    times = "the order of the rows" if clock.unit == "rows" else name_text(clock.column)
    step = "" if clock.unit == "rows" else f" of {clock.step_text}"
    steps = model.season
    sizes = [n for k in model.formula.inputs for f in model.columns[k].filters for n in f.sizes[:1]]
    is_used = steps in sizes or model.periods
    words = "a season has" if is_used else "the seasonal naive forecast repeats"
    season = f"; {words} {steps:,} steps" if steps else ""
    return f"Horizon: {counted(model.horizon, 'step')}{step} along {times}{season}"


def equation_lines(model: ForecastModel) -> list[str]:
    """The formula, on the scale where it is a sum, and what its functions mean."""
    formula, columns = model.formula, model.columns
    lines = formula_lines(formula, columns, model.target)
    if model.scale != "plain" and model.is_searched and formula.inputs:
        body: Node = formula.body
        if isinstance(body, Power) and isinstance(body.base, Clamp):
            body = body.base.argument
        left = f"{model.scale}({name_text(model.target)})"
        first, *rest = TextPrinter(formula, columns).terms(body)
        notes = [*note_lines(formula, columns), *cycle_lines(formula, columns)]
        lines = [f"{left} = {first}", *(" " * min(len(left) + 1, 24) + term for term in rest)]
        lines += [""] * bool(notes) + notes
    used = {step.name for index in formula.inputs for step in columns[index].filters}
    meanings = [
        "diff(x) is x less its value a step before, or k steps before in diff(x, k)"
        if name == "diff"
        else f"{name}(x, {sizes}) is {words}"
        for name, (sizes, words) in MEANINGS.items()
        if name in used
    ]
    if any(series.constants for series in model.series):
        count = f"{len(model.series):,} series"
        meanings.append(f"Each of the {count} has constants of its own; these are typical ones.")
    return lines + [""] * ("" not in lines and bool(meanings)) + meanings


def verdict(model: ForecastModel) -> str:
    """How the formula did beside the naive forecasts."""
    scores = model.rolling
    naive = min((name for name in scores.errors if name != FORMULA), key=scores.overall)
    if model.method != FORMULA:
        what = "the last value" if model.method == LAST_VALUE else "the last season"
        return f"No formula beat the naive forecast, so the model is naive: it repeats {what}."
    own, other = scores.overall(FORMULA), scores.overall(naive)
    rival = "repeating the last value" if naive == LAST_VALUE else "the seasonal naive forecast"
    if own < other:
        return f"The formula's error is {1 - own / other:.0%} below that of {rival}."
    if not model.is_searched or not own > other:
        return f"The formula does not beat {rival}."
    return (
        f"The formula's error is {own / other - 1:.0%} above that of {rival}, but on few "
        "values. Over the whole history it is below."
    )


def shown_steps(horizon: int) -> list[int]:
    if horizon <= _STEPS_SHOWN:
        return list(range(1, horizon + 1))
    return np.unique(np.geomspace(1, horizon, _STEPS_SHOWN).round().astype(int)).tolist()


def _score_lines(model: ForecastModel) -> list[str]:
    scores, steps = model.rolling, shown_steps(model.horizon)
    rows = [["steps ahead", *map(str, steps), "all"]]
    for name, errors in scores.errors.items():
        values = [*(errors[step - 1] for step in steps), scores.overall(name)]
        rows.append([name, *(rounded_text(v, 3) if v >= 0 else "-" for v in values)])
    width = max(len(cell) for row in rows for cell in row[1:]) + 2
    measure = "Mean absolute error" if scores.measure == "MAE" else "Mean absolute scaled error"
    return [
        f"{measure}, from {counted(scores.origins, 'rolling origin')} in held-out rows",
        *(f"  {row[0]:<14}" + "".join(cell.rjust(width) for cell in row[1:]) for row in rows),
    ]


def forecast_record(model: ForecastModel) -> dict[str, Any]:
    """What --json and report.json hold."""
    scores = model.rolling
    return {
        "target": model.target,
        "time": None if model.clock.unit == "rows" else model.clock.column,
        "step": model.clock.step_text,
        "horizon": model.horizon,
        "season": model.season,
        "by": model.by,
        "series": len(model.series),
        "known": model.known,
        "used_inputs": model.used_inputs,
        "rows_used": model.rows_used,
        "rows_skipped": model.rows_skipped,
        "method": model.method,
        "formula": model.formula_text,
        "parameters": model.n_constants,
        "constants": named_constants(model.formula),
        "periods": model.periods,
        "train_r2": model.entry.train_r2,
        "scores": {
            "measure": scores.measure,
            "origins": scores.origins,
            "overall": {name: scores.overall(name) for name in scores.errors},
            "by_step": scores.errors,
        },
        "verdict": verdict(model),
        "notices": model.notices,
    }
