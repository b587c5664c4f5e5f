"""A forecast's formula for the exports. To them, each function of the past is one more input."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy

from srtool.columns import Column, own_names
from srtool.model.export.python import python_module
from srtool.model.forecasting.filters import KINDS, run_filter
from srtool.model.forecasting.model import ForecastModel
from srtool.model.model import Model
from srtool.model.records import Entry

_FORECAST = '''\
def forecast(history, steps={model.horizon}, series=None):
    """The next values of the target, by `predict` a step at a time.

    `history` maps the names in NEEDS to values on even steps of {model.clock.step_text},
    the oldest first, with NaN in gaps. Times and known inputs go on for `steps` more.
    If the model is of several series, `series` names one.
    """
    own = CONSTANTS[str(series)] if CONSTANTS else []
    own = {{f"constant {{k}}": value for k, value in enumerate(own, 1)}}
    history = {{name: list(history[name]) for name in NEEDS}}
    return run_forward(history, steps, COLUMNS, INPUTS, lambda row: predict(row | own))


NEEDS = {needs!r}
# Each column of `predict`: its source, and the filters that make it.
COLUMNS = {columns!r}
# Where it has no value, an input returns to this mean at this rate. Whether it is known ahead.
INPUTS = {inputs!r}
CONSTANTS = {constants!r}
KINDS = {kinds!r}
'''


def one_step_model(model: ForecastModel) -> Model:
    """Its inputs are named as they are printed, such as `lag(y, 1)`."""
    columns = tuple(
        replace(c, source=None, filters=(), levels=()) if c.filters else c for c in model.columns
    )
    entry = Entry(model.formula, model.entry.train_r2)
    return Model(model.target, columns, (entry,), 0, model.target_unit)


def forecast_module(model: ForecastModel) -> str:
    plain, first = one_step_model(model), len(model.columns)
    constants = {s.label: list(s.constants or model.formula.values.tolist()) for s in model.series}
    if has_own := any(series.constants for series in model.series):
        more = (Column(f"constant {k}") for k in range(1, model.n_constants + 1))
        entry = Entry(model.formula.with_constants_as_inputs(first), model.entry.train_r2)
        plain = replace(plain, columns=(*plain.columns, *more), front=(entry,))
    used = [model.columns[index] for index in model.formula.inputs]
    text = _FORECAST.format(
        model=model,
        needs=list(dict.fromkeys([model.target, *own_names(used)])),
        columns={
            c.name: (c.reads, [_plain_filter(c, k) for k in range(len(c.filters))]) for c in used
        },
        inputs={c.name: _plain_input(c, model) for c in model.target_columns[2:]},
        constants=constants if has_own else {},
        kinds=KINDS,
    )
    sources = inspect.getsource(run_forward), inspect.getsource(run_filter)
    module = python_module(plain).replace("import Sequence", "import Callable, Sequence", 1)
    return "\n\n".join([module, text, *sources])


def _plain_input(column: Column, model: ForecastModel) -> tuple[Any, ...]:
    held = model.inputs[column.name]
    return column.levels[int(held.mean)] if column.levels else held.mean, held.rate, held.is_known


def _plain_filter(column: Column, position: int) -> tuple[Any, ...]:
    step = column.filters[position]
    return ("is", column.levels[step.sizes[0]]) if step.name == "is" else (step.name, *step.sizes)


def run_forward(history: dict, steps: int, columns: dict, inputs: dict, step: Callable) -> Any:
    """Fill each gap of the target, which is first in `history`, and then the steps after it."""
    target = next(iter(history))
    end = len(history[target]) + steps
    y = history[target] = numpy.append(numpy.array(history[target], float), [numpy.nan] * steps)
    for name, (mean, rate, is_known) in inputs.items():
        values = history[name] = history[name] if is_known else history[name][: end - steps]
        values += [numpy.nan] * (0 if is_known else steps)
        for t, value in enumerate(values):
            before, is_gap = values[t - 1] if t else mean, str(value) in ("nan", "None", "<NA>")
            if not isinstance(mean, str):
                values[t] = mean + rate * (before - mean) if is_gap else value
            else:
                values[t] = (before if rate else mean) if is_gap else str(value).strip()
    made = {name: numpy.zeros((len(filters), end)) for name, (_, filters) in columns.items()}
    ages, done, seen = range(end), 0, y.copy()
    for t in numpy.flatnonzero(numpy.isnan(y)).tolist():
        row = {}
        for name, (source, filters) in columns.items():
            x, blank = history[source], 0
            for out, (kind, *sizes) in zip(made[name], filters, strict=True):
                if kind in KINDS:
                    m, n = sizes[0], sizes[-1]
                    run_filter(KINDS.index(kind), m, n, x, out, ages, blank, [done], [t + 1])
                elif kind == "is":
                    out[done : t + 1] = [
                        cell in (*sizes, f"{sizes[0]}.0") for cell in x[done : t + 1]
                    ]
                else:
                    out[done : t + 1] = getattr(numpy, kind)(x[done : t + 1])
                x, blank = out, blank + (sizes[0] if kind in ("lag", "diff") else 0)
            row[name] = [x[t]]
        low, high = numpy.nanmin(seen[:t]), numpy.nanmax(seen[:t])
        floor = max(low - 2 * (high - low), low / 100 if low >= 0 else -numpy.inf)
        y[t], done = numpy.clip(step(row)[0], floor, high + 2 * (high - low)), t
    return y[-steps:]
