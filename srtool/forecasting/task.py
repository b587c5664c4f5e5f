"""Settle what is to be forecast: the series, their clock, the inputs and the horizon."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from srtool.columns import Column, check_magnitudes, describe_columns
from srtool.errors import SrtoolError
from srtool.forecasting.timing import find_clock
from srtool.model.forecasting.clock import Clock
from srtool.model.forecasting.model import ForecastModel
from srtool.model.forecasting.panel import Panel, Persistence
from srtool.model.forecasting.rows import (
    observed_ends,
    on_every_step,
    read_record,
    series_labels,
    without_empty_series,
    without_spikes,
)
from srtool.pipeline.declaration import BadOptionError
from srtool.pipeline.options import Options, Roles, checked_options
from srtool.table import find_column, find_target, select_columns, without_codes
from srtool.table.names import counted, listed
from srtool.table.time_names import names_time

MOST_STEPS = 2000
FEWEST_VALUES = 10
# With fewer of its steps filled than this, a series is mostly the model's own guesses.
LEAST_FILLED = 0.15
_OPTIONS = {
    *("by", "categorical", "effort", "fix", "formula", "functions", "max_terms", "n_jobs"),
    *("periods", "random_state", "start", "time_limit", "units", "validate"),
}


@dataclass(frozen=True, eq=False)
class Task:
    """`model` has all but a formula. `record` has every step, and `future` the rows after these.

    The table's columns that are `left_out` must not become constants of a typed formula.
    """

    model: ForecastModel
    options: Options
    record: pd.DataFrame
    future: pd.DataFrame
    panel: Panel
    is_target_guessed: bool
    left_out: Sequence[str]

    @property
    def labels(self) -> list[str]:
        return list(self.record.index.unique(0))


def prepare_task(
    frame: pd.DataFrame, roles: Roles, options: Options, horizon: str, known: Sequence[str] = ()
) -> Task:
    _check_options(roles, options)
    names = list(frame.columns)
    by = None if options.by is None else find_column(names, options.by)
    known = [find_column(names, name) for name in known]
    excluded = [find_column(names, name) for name in roles.exclude]
    levels = [find_column(names, name) for name in options.categorical]
    taken = {by, *known, *excluded, *(find_column(names, name) for name in roles.inputs)} - {None}
    if len(names) > 1:  # a rising year is the clock, even as the last column
        taken |= {n for n in names if names_time(n) and frame[n].is_monotonic_increasing}
    target, is_guess = find_target(frame, roles.target, taken)  # type: ignore[arg-type]
    if target in (by, *known):
        raise SrtoolError(f"the target {target!r} cannot also be known, or name the series")
    frame, notices = without_codes(frame, target, [*levels, *filter(None, [by])])
    series = pd.factorize(series_labels(frame, by))[0]
    clock = find_clock(frame, [n for n in names if n not in (target, by, *excluded)], series)
    known = [name for name in known if name != clock.column]

    offered = frame.assign(**{clock.column: np.arange(len(frame))})
    asked = [*roles.inputs, *known] if roles.inputs else []
    reserved, keep = [*filter(None, [by])], {clock.column, *known}
    selection = select_columns(offered, target, asked, excluded, reserved, keep, ())
    units = {find_column(names, name): unit for name, unit in options.units.items()}
    names = [name for name in selection.inputs if name != clock.column]
    own, *inputs = describe_columns(frame, [target, *names], categorical=levels, units=units)
    if own.kind != "number":
        raise SrtoolError(f"a forecast needs a target of numbers, but {target!r} holds text")
    if kinds := [c.name for c in inputs if c.levels and c.name not in known]:
        notices.append(f"Left out {listed(kinds)}: a column of categories needs --known.")
    inputs = [c for c in inputs if c.kind == "number" or (c.name in known and not c.origin)]
    if stamps := sorted(set(known) - {column.name for column in inputs}):
        raise SrtoolError(f"a known input holds numbers or categories, but {listed(stamps)} times")
    # A blank is a gap among numbers, but a level among categories, as beside the holidays' names.
    own, *inputs = (
        replace(c, fill=c.fill if c.levels else None, typical=None) for c in (own, *inputs)
    )

    rows, said = read_record(frame, clock, [own, *inputs], by)
    rows, about_series = without_empty_series(rows, target)
    said += about_series
    if not known:  # which might explain a spike
        rows, about_spikes = without_spikes(rows, target)
        said += about_spikes
    ends = observed_ends(rows, target)
    steps = clock.whole_steps_in(horizon, "the horizon")
    _check_history(rows[target].dropna(), ends, clock, steps)
    record = on_every_step(rows, ends["first"], ends["last"])
    y = record[target]
    own = replace(own, low=float(y.min()), high=float(y.max()))
    check_magnitudes([own, *inputs])
    if gaps := y.isna().sum():
        said.append(f"{counted(gaps, 'step')} with no value will be bridged by the formula.")
    times = clock.times(np.array([ends["first"].min(), ends["last"].max()]))
    (time,) = describe_columns(times.to_frame(clock.column), [clock.column])
    model = ForecastModel(
        target,
        (),
        (),
        0,
        target_unit=own.unit,
        rows_used=int(y.count()),
        rows_skipped=int(len(frame) - y.count()),
        notices=(*notices, *(n for n in selection.notices if n.startswith("Left out")), *said),
        settings={**options.saved(), "by": by, "horizon": horizon, "known": known},
        reading={"codes": frame.attrs.get("codes", {})},
        target_columns=(own, time, *inputs),
        horizon=steps,
        clock=clock,
        by=by,
        inputs=persistences(record, inputs, known),
        is_count=bool(y.min() >= 0 and (y.dropna() % 1 == 0).all()),
    )
    future = on_every_step(rows, ends["last"] + 1, ends["last"] + steps)
    left_out = [name for name in frame if name not in (target, clock.column, *model.inputs)]
    return Task(model, options, record, future, model.panel(record), is_guess, left_out)


def _check_options(roles: Roles, options: Options) -> None:
    plain = asdict(checked_options())
    for name, value in asdict(options).items():
        if name not in _OPTIONS and value != plain[name]:
            raise BadOptionError(name, "cannot be used in a forecast")
    if roles.row_columns:
        raise SrtoolError(f"a forecast takes no {', '.join(roles.row_columns)}; --by parts series")
    if options.fix and not options.formula:
        raise BadOptionError("fix", "needs a formula")
    if len(options.formula) > 1:
        raise BadOptionError("formula", "can be given only once in a forecast")


def _check_history(y: pd.Series, ends: pd.DataFrame, clock: Clock, steps: int) -> None:
    most, needed = int(ends["count"].max()), max(2 * steps, FEWEST_VALUES)
    if most < needed:
        raise SrtoolError(
            f"the history is too short for a horizon of {counted(steps, 'step')}: "
            f"{'the longest series' if len(ends) > 1 else 'it'} has {counted(most, 'value')}, "
            f"and a fit and its test need {needed:,}"
        )
    if steps > MOST_STEPS:
        raise SrtoolError(f"a horizon of {steps:,} steps is over the limit of {MOST_STEPS:,}")
    if (share := len(y) / (ends["last"] - ends["first"] + 1).sum()) < LEAST_FILLED:
        positions = pd.Series(y.index.get_level_values(1))
        after = positions.groupby(y.index.get_level_values(0)).diff().idxmax()
        start, end = clock.times(positions[after - 1 : after + 1].to_numpy())
        raise SrtoolError(
            f"only {share:.1%} of the steps of {clock.step_text} have a value: {clock.column!r} "
            f"jumps from {start} to {end}, for one; keep a stretch in which the clock runs on"
        )


def persistences(
    record: pd.DataFrame, inputs: Sequence[Column], known: Sequence[str]
) -> dict[str, Persistence]:
    return {
        c.name: Persistence(*_mean_and_rate(record[c.name], c), c.name in known) for c in inputs
    }


def _mean_and_rate(cells: pd.Series, column: Column) -> tuple[float, float]:
    if column.fill is not None or not cells.count():
        return column.fill or 0.0, 0.0
    if column.kind == "category":
        return float(cells.mode().min()), 1.0
    with np.errstate(all="ignore"):
        rate = cells.corr(cells.groupby(level=0).shift(), min_periods=3)
    return float(cells.mean()), float(np.clip(np.nan_to_num(rate), 0, 1))
