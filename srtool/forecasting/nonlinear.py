"""The formula search on the latest values, for a series that no linear forecast suits."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from srtool.fitting.problem import Problem
from srtool.forecasting.terms import lag
from srtool.inference import Spec, fit
from srtool.model.forecasting.model import ForecastModel, past_column
from srtool.model.forecasting.panel import Panel
from srtool.model.records import Entry
from srtool.pipeline.method import with_own_ranges
from srtool.pipeline.options import Options
from srtool.search.settings import Constraints, Control, Settings

# The share of the one-step error that products of the latest values must remove, on rows that they
# were not fitted to. A search takes seconds, and gains less than this are lost over the horizon.
_WORTH_A_SEARCH = 0.15
_LAGS = 3
_FEWEST_ROWS = 60


def nonlinear_model(
    linear: ForecastModel,
    filled: Panel,
    y: np.ndarray,
    options: Options,
    control: Control,
    say: Callable[[str], None],
) -> ForecastModel | None:
    """`filled` is one series with its gaps bridged, and `y` has the gaps."""
    own, _, *inputs = linear.target_columns
    latest = [past_column(own, lag(steps)) for steps in range(1, _LAGS + 1)]
    latest += [c for c in inputs if linear.inputs[c.name].is_known and not c.levels][:2]
    latest += [past_column(c, lag(1)) for c in inputs if not c.levels][:2]
    model = replace(linear, columns=tuple(dict.fromkeys([*latest, *linear.columns])))
    problem = one_step_problem(model, filled, y)
    fitted = linear.formula.evaluate(problem.x[:, [model.columns.index(c) for c in linear.columns]])
    if len(problem.y) < _FEWEST_ROWS or not _bends(problem.x[:, : len(latest)], fitted, problem.y):
        return None

    with control.off_the_clock():
        from srtool.fitting.cpu import CpuBackend
        from srtool.search.compiling import warm_up
        from srtool.search.run import find_formulas

        warm_up(say)
    settings = Settings(
        effort=options.effort,
        max_terms=options.max_terms,
        seed=options.random_state,
        constraints=Constraints(options.functions),
    )
    found = find_formulas(problem, settings, CpuBackend(), control)
    entry = Entry(found.front[found.chosen].formula, np.nan)
    return replace(model, columns=problem.columns, front=(entry,), scale="plain")


def refitted(model: ForecastModel, filled: Panel, y: np.ndarray) -> ForecastModel:
    (formula, *_) = fit(Spec(model.formula), one_step_problem(model, filled, y)).formulas
    return replace(model, front=(Entry(formula, np.nan),))


def one_step_problem(model: ForecastModel, filled: Panel, y: np.ndarray) -> Problem:
    """The rows that have a value, and a past as long as the lags, if the series is long enough."""
    lags = [
        sum(f.sizes[0] for f in c.filters if f.name != "ewm" and f.sizes) for c in model.columns
    ]
    rows = np.isfinite(y) & (filled.ages >= min(max([1, *lags]), filled.lengths.max() // 2))
    x = filled.matrix(model.columns, rows)
    groups = filled.series[rows] if model.by else None
    return with_own_ranges(Problem(model.columns, x, y[rows], groups=groups))


def _bends(x: np.ndarray, fitted: np.ndarray, y: np.ndarray) -> bool:
    """Ramsey's test, in two halves: whether a cubic in `x` adds much to a plane and the fit."""
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    plane = np.column_stack([np.ones(len(x)), x, (fitted - y.mean()) / (y.std() + 1e-300)])
    products = [a * b for a, b in combinations_with_replacement(x.T, 2)]
    halves = np.array_split(np.arange(len(x)), 2)

    def error(design: np.ndarray) -> float:
        fits = [design[b] @ np.linalg.lstsq(design[a], y[a])[0] for a, b in (halves[::-1], halves)]
        return float(np.abs(y - np.concatenate(fits)).mean())

    if not np.isfinite(plane).all() or (flat := error(plane)) <= 1e-6 * y.std():
        return False
    return error(np.column_stack([plane, *products, x**3])) < (1 - _WORTH_A_SEARCH) * flat
