"""The report of a forecasting model: the fan, past forecasts, and the error at each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.model.export import export
from srtool.model.forecasting.lines import (
    equation_lines,
    forecast_record,
    scope_line,
    shown_steps,
    verdict,
)
from srtool.model.forecasting.model import ForecastModel
from srtool.model.forecasting.rows import observed_ends, on_every_step
from srtool.model.summary import constant_lines
from srtool.report.copies import Copy
from srtool.report.page import render
from srtool.report.plots.canvas import COLOURS, DATA, FORMULA, INK, Plot, extent

_MOST_SERIES = 3
_PAST_FORECASTS = 5
_LEVELS = (0.9, 0.5)


def forecast_report(
    model: ForecastModel, frame: pd.DataFrame, notices: Sequence[str]
) -> tuple[str, dict[str, Any]]:
    """The page, and its numbers. `frame` has the rows to go on from."""
    record = model.record(frame)[0]
    ends = observed_ends(record, model.target)
    ends = ends.loc[ends["count"].nlargest(_MOST_SERIES).index].sort_index()
    cautions, figures = [*notices, *model.notices], []
    for label in ends.index:
        own = ends.loc[[label]]
        rows = on_every_step(record, own["first"], own["last"] + model.horizon)
        # Without the known inputs' future, only the past can be forecast.
        has_future = not rows[model.known].tail(model.horizon).isna().any(axis=None)
        figures.append((label, *_plots(model, rows, label, has_future)))
    if any(fan is None for _, fan, _ in figures):
        cautions.append("There is no fan, since the table lacks the known inputs' future.")
    equation = [*equation_lines(model), *constant_lines(model)]
    context: dict[str, Any] = {
        "model": model,
        "scope": scope_line(model),
        "equation": equation,
        "exports": [
            Copy("text", "\n".join(equation)),
            Copy("LaTeX", export(model, "latex", rounded=True)),
            Copy("Python", export(model, "python")),
        ],
        "overall": {name: model.rolling.overall(name) for name in model.rolling.errors},
        "verdict": verdict(model),
        "cautions": cautions,
        "figures": figures,
        "errors": _error_plot(model),
        "steps": shown_steps(model.horizon),
    }
    numbers = forecast_record(model) | {"findings": [verdict(model)], "cautions": cautions}
    numbers |= {"guards": [], "assumptions": []}
    return render("report/templates/forecast.html.jinja", **context), numbers


def _plots(
    model: ForecastModel, rows: pd.DataFrame, label: str, has_future: bool
) -> tuple[Plot | None, Plot]:
    panel, horizon, time = model.panel(rows), model.horizon, model.target_columns[1]
    end = len(panel.y) - horizon
    if end < 2:
        raise SrtoolError(f"a report needs two values of {model.target!r}")
    stride = max(horizon, 6)
    origins = end - stride * np.arange(_PAST_FORECASTS, -1, -1)
    origins = origins[(origins >= end // 3) & (origins > 0)]
    middle, sizes = model.from_origins(panel, [label], origins)

    x = panel.values[time.name]

    def plot(first: int) -> Plot:
        figure = Plot(time.name, model.target)
        figure.x.suit(x[first:], time)
        figure.line(x[first:], panel.y[first:], INK, 1, label="what happened")
        return figure

    past = plot(max(origins[0] - stride, 0))
    for origin, values in zip(origins[:-1], middle, strict=False):
        past.line(x[origin : origin + horizon], values, size=1.5, label="forecast")
        if horizon < 4:
            past.dots(x[origin : origin + horizon], values, FORMULA)
        past.rule(x=x[origin - 1], colour=DATA, dashed=True)
    past.summary = f"{len(origins) - 1} forecasts of {horizon} steps."
    if not has_future:
        return None, past
    fan, start = plot(max(end - max(3 * stride, 2 * (model.season or 0)), 0)), panel.y[end - 1]
    for level in _LEVELS:
        lower, upper = (np.r_[start, ends[-1]] for ends in model.limits(middle, sizes, level))
        fan.band(x[end - 1 :], lower, upper, opacity=0.5 - 0.4 * level, label=f"{level:.0%}")
    fan.line(x[end - 1 :], np.r_[start, middle[-1]], label="forecast")
    fan.summary = f"The forecast runs {extent(middle[-1])}."
    return fan, past


def _error_plot(model: ForecastModel) -> Plot:
    scores = model.rolling
    plot = Plot("steps ahead", scores.measure)
    for colour, (name, errors) in zip(COLOURS, scores.errors.items(), strict=False):
        plot.line(steps := np.arange(1, len(errors) + 1), errors, colour, label=name)
        if len(errors) < 13:
            plot.dots(steps, errors, colour)
    plot.x.whole, plot.y.limits = True, (0, None)
    plot.summary = verdict(model)
    return plot
