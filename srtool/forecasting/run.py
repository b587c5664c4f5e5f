"""Fit on the earlier part of each series, score on the later, and then fit on the whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from srtool.columns import own_names
from srtool.fitting.problem import Problem
from srtool.forecasting.linear import linear_model, sample_of
from srtool.forecasting.nonlinear import nonlinear_model, refitted
from srtool.forecasting.rolling import MOST_ORIGINS, rolling_scores, with_intervals
from srtool.forecasting.seasons import Seasons, find_seasons
from srtool.forecasting.task import Task, persistences
from srtool.forecasting.terms import lag
from srtool.forecasting.typed import typed_model
from srtool.formula.expression import Input
from srtool.formula.formula import Formula
from srtool.formula.printing.rounding import with_digits
from srtool.likelihoods import r_squared
from srtool.model.forecasting.filters import look_back, memory
from srtool.model.forecasting.model import (
    FORMULA,
    LAST_VALUE,
    SEASONAL_NAIVE,
    WINDOWS,
    ForecastModel,
    Series,
    past_column,
)
from srtool.model.forecasting.panel import Panel
from srtool.model.records import Entry
from srtool.pipeline.constraints import split_period
from srtool.pipeline.method import with_own_ranges
from srtool.search.settings import Control, stop_notices

_MOST_CONSTANTS = {"quick": 8, "normal": 12, "thorough": 20}
# So that the target's own past cannot crowd out a known input.
_PER_KNOWN = 4
# More series than these would add nothing to the scores or the intervals.
_SCORED_SERIES = 200
# So many values fill about half of the largest model file.
_SAVED_VALUES = 900_000
# Held-out rows that span fewer horizons than this are too few to prove a naive forecast better.
_DECISIVE = 8
# By about this share, a fit makes its errors on a random walk seem smaller.
_FLATTERY = 0.03
_NONLINEAR = "nonlinear"


@np.errstate(all="ignore")
def fit_forecast(
    task: Task, say: Callable[[str], None] = lambda _: None, control: Control | None = None
) -> ForecastModel:
    """`say` hears if kernels must be compiled. Once the `control` stops it, no term is added."""
    whole, labels, options = task.panel, task.labels, task.options
    control = control or Control()
    control.start_clock(options.time_limit)
    numbers = np.unique(np.linspace(0, len(labels) - 1, _SCORED_SERIES).astype(int))
    numbers = np.union1d(numbers, whole.lengths.argmax())
    record, scored_labels = (
        task.record[np.isin(whole.series, numbers)],
        [labels[k] for k in numbers],
    )
    scored = whole if len(numbers) == len(labels) else task.model.panel(record)
    # A third of one series is held out. Many give enough origins from less of each.
    horizon, lengths = task.model.horizon, scored.lengths
    held_out = np.minimum(
        lengths // 3,
        max(2 * horizon, MOST_ORIGINS // len(numbers)) if len(numbers) > 1 else lengths,
    )
    held_out = np.minimum(np.maximum(held_out, horizon), lengths // 2)
    fitted = scored.lengths - held_out
    is_early = scored.ages < fitted[scored.series]
    # What stands in for an input's future must not be learnt from the held-out rows.
    inputs = persistences(record[is_early], task.model.target_columns[2:], task.model.known)
    tested = replace(task.model, inputs=inputs).panel(record) if inputs else scored
    early = tested.take(is_early)

    base, seasons = _with_seasons(task, whole)
    found = _fit(task, _with_seasons(task, early, seasons.whole), early, scored_labels, control)
    rivals = {FORMULA: replace(found, season=base.season), LAST_VALUE: _naive(base, 1, LAST_VALUE)}
    if base.season:
        rivals[SEASONAL_NAIVE] = _naive(base, base.season, SEASONAL_NAIVE)
    if not options.formula and len(labels) == 1 and not control.stop_reason:
        filled = _bridged(found, early, labels)
        curved = nonlinear_model(found, filled, early.y, options, control, say)
        rivals |= {_NONLINEAR: curved} if curved else {}
    scores = rolling_scores(rivals, tested, scored_labels, fitted)
    # A tie goes to the simpler.
    best = min(sorted(rivals, key=lambda name: rivals[name].n_constants), key=scores.overall)
    if _NONLINEAR in rivals:
        errors = scores.errors.pop(_NONLINEAR)
        scores.errors.update({FORMULA: errors} if best == _NONLINEAR else {})

    model = rivals[best]
    if best == _NONLINEAR:
        model = refitted(model, _bridged(model, whole, labels), whole.y)
    elif best == FORMULA or options.formula or held_out.sum() < _DECISIVE * base.horizon:
        linear = _fit(task, (base, seasons), whole, labels, control, found)
        if control.stop_reason and not options.formula and len(numbers) == len(labels):
            linear = rivals[FORMULA]  # the earlier search got further
        if not (options.formula or linear.n_constants):
            model = rivals[LAST_VALUE]
        elif (
            best == FORMULA
            or options.formula
            or _wins_overall(linear, model, scored, scored_labels)
        ):
            model = linear
    notices = (*base.notices, *stop_notices(control.stop_reason))
    model = replace(model, rolling=scores, season=base.season, notices=notices)
    model = with_intervals(model, scored, scored_labels)
    return _finished(model, task, scored, scored_labels)


def _wins_overall(
    model: ForecastModel, naive: ForecastModel, panel: Panel, labels: Sequence[str]
) -> bool:
    """Over nearly the whole history, and by more than its fit to those rows would explain."""
    first = np.maximum(panel.lengths // 5, np.minimum(2 * (model.season or 1), panel.lengths // 2))
    scores = rolling_scores({FORMULA: model, naive.method: naive}, panel, labels, first)
    return scores.overall(FORMULA) < (1 - _FLATTERY) * scores.overall(naive.method)


def _naive(model: ForecastModel, steps: int, method: str) -> ForecastModel:
    column = past_column(model.target_columns[0], lag(steps))
    return replace(
        model, columns=(column,), front=(Entry(Formula(Input(0)), np.nan),), method=method
    )


def _held(panel: Panel) -> Panel:
    """With the last value in each gap."""
    return panel.with_target(pd.Series(panel.y).ffill().to_numpy())


def _bridged(model: ForecastModel, panel: Panel, labels: Sequence[str]) -> Panel:
    return panel.bridged(model.columns, model.step(labels))


def _with_seasons(
    task: Task, panel: Panel, periods: Sequence[int] = ()
) -> tuple[ForecastModel, Seasons]:
    model, held = task.model, _held(panel)
    given = [model.clock.steps_in(split_period(p)[1], "a period") for p in task.options.periods]
    sample = [held.one(number) for number in sample_of(panel.lengths, model.horizon)]
    seasons = find_seasons(sample, model.clock, [p for p in given if p >= 2] or periods)
    return replace(model, season=seasons.naive, window=max(24, 2 * (seasons.naive or 0))), seasons


def _fit(
    task: Task,
    seasonal: tuple[ForecastModel, Seasons],
    panel: Panel,
    labels: Sequence[str],
    control: Control,
    earlier: ForecastModel | None = None,
) -> ForecastModel:
    """An `earlier` model bridges the gaps, where it has constants for every series."""
    (model, seasons), options = seasonal, task.options
    if earlier is not None and len(labels) <= max(len(earlier.series), 1):
        filled = _bridged(earlier, panel, labels)
    else:
        filled = _held(panel)
    most = options.max_terms or _MOST_CONSTANTS[options.effort] + _PER_KNOWN * len(model.known)
    is_seen = np.isfinite(panel.y)

    def fitted(filled: Panel) -> ForecastModel:
        if options.formula:
            return typed_model(model, filled, panel.y, labels, options, task.left_out)
        return linear_model(model, filled, is_seen, labels, seasons, most, control)

    # Where gaps are many, each fit fills them better for the next.
    for _ in range(0 if is_seen.mean() > 0.95 else 2):
        filled = _bridged(fitted(filled), panel, labels)
    return fitted(filled)


def _finished(
    model: ForecastModel, task: Task, panel: Panel, labels: Sequence[str]
) -> ForecastModel:
    """With the columns' ranges, the digits to print, and the end of each series."""
    filled, seen = _bridged(model, panel, labels), np.isfinite(panel.y) & (panel.ages > 0)
    x = filled.matrix(model.columns, seen)
    r2 = r_squared(panel.y[seen], model.step(labels)(x, panel.series[seen]), np.ones(len(x)))
    columns = with_own_ranges(Problem(model.columns, x, panel.y[seen])).columns
    formula = with_digits(model.formula, columns, x[:: 1 + len(x) // 2000])
    used = own_names(columns, formula.inputs)
    inputs = {name: held for name, held in model.inputs.items() if name in used}
    sources = (model.target, model.clock.column, *inputs)

    needed = max(sum(map(look_back, column.filters)) for column in columns) + model.window
    steps = (
        max(memory(column.filters) for column in columns) + WINDOWS * model.window + model.horizon
    )
    steps = min(steps, max(needed, _SAVED_VALUES // (len(task.labels) * (1 + len(inputs)))))
    constants = {series.label: series.constants for series in model.series}
    past, future = (part[[model.target, *inputs]] for part in (task.record, task.future))
    future = future.assign(**{name: np.nan for name in inputs if not inputs[name].is_known})
    ends, series = task.panel.starts + task.panel.lengths, []
    cells, positions = past.to_numpy(), past.index.get_level_values(1)
    ahead = future.to_numpy().reshape(len(ends), model.horizon, -1)
    for label, start, end, rows in zip(task.labels, task.panel.starts, ends, ahead, strict=True):
        extremes = float(np.nanmin(cells[start:end, 0])), float(np.nanmax(cells[start:end, 0]))
        start = max(start, end - steps)
        while np.isnan(cells[start, 0]):  # a series starts with a value
            start -= 1
        own = np.vstack([cells[start:end], rows[: len(rows) * np.isfinite(rows).any()]])
        values = dict(zip(past.columns, map(tuple, own.T.tolist()), strict=True))
        series.append(
            Series(label, int(positions[start]), values, constants.get(label, ()), extremes)
        )
    return replace(
        model,
        columns=columns,
        front=(replace(model.entry, formula=formula, train_r2=r2),),
        target_columns=tuple(column for column in model.target_columns if column.name in sources),
        inputs=inputs,
        memory=steps,
        series=tuple(series),
    )
