import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicForecaster
from srtool.columns import Filter
from srtool.forecasting.errors import Errors, Origins
from srtool.forecasting.linear import _as_model
from srtool.forecasting.terms import Feature, Part, Term, lag, starting_terms
from srtool.model.forecasting.panel import Panel


def panel_of(*series):
    ages = np.concatenate([np.arange(len(y)) for y in series])
    return Panel("y", {"y": np.concatenate(series)}, ages, np.cumsum(ages == 0) - 1)


@pytest.mark.parametrize(
    ("step", "reference"),
    [
        (Filter("lag", (3,)), lambda y: y.shift(3)),
        (Filter("diff", (2,)), lambda y: y.diff(2)),
        (Filter("mean", (5,)), lambda y: y.rolling(5, min_periods=1).mean().shift()),
        (Filter("ewm", (6,)), lambda y: y.ewm(span=6, adjust=False).mean().shift()),
        (
            Filter("seasonal", (4, 999)),
            lambda y: y.groupby(y.index % 4).transform(lambda s: s.expanding().mean().shift()),
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_filters_agree_with_pandas_and_keep_series_apart(step, reference):
    other, y = np.random.default_rng(0).normal(size=(2, 40))
    wanted = reference(pd.Series(y)).dropna()
    found = panel_of(other + 100, y).column("y", (step,))[40:]
    np.testing.assert_allclose(found[wanted.index], wanted)


@pytest.fixture
def linear():
    y = np.random.default_rng(1).normal(size=900).cumsum()
    terms = [*starting_terms("y", 4, 0), Term((Part(Feature("y", (lag(1),))),), is_centred=True)]
    origins = Origins(panel_of(y), np.ones(len(y), bool), 10, 700, 10**6)
    return Errors(origins, terms), np.array([0.5, 0.7, 0.2, 0.3, -0.1])


def test_errors_by_the_impulse_response_are_those_of_the_recursion(linear):
    errors, values = linear
    panel, origins, steps = (
        errors.origins.series,
        errors.origins.origins[:-10],
        errors.origins.steps,
    )
    base = SymbolicForecaster(10, formula="lag(y, 1)").fit(panel.y).model_
    model = _as_model(base, errors.features, errors.coefficients(values)[0][None], [""])
    forecasts = panel.forecasts(model.columns, model.step([""]), origins, 10)
    wanted = panel.y[origins[:, None] + steps] - forecasts[:, steps]
    np.testing.assert_allclose(errors.errors(values)[:-10], wanted, atol=1e-9)


def test_slopes_are_those_of_the_errors(linear):
    errors, values = linear
    slopes = errors.slopes(values)[1]
    for slope, nudge in zip(slopes, 1e-6 * np.eye(len(values)), strict=True):
        change = (errors.errors(values - nudge) - errors.errors(values + nudge)) / 2e-6
        np.testing.assert_allclose(slope[:-10], change[:-10], atol=1e-6)


def test_nothing_after_an_origin_changes_its_forecast():
    rng = np.random.default_rng(2)
    x = rng.normal(size=400).cumsum()
    y = 2 * np.roll(x, 2) + rng.normal(0, 0.2, 400)
    model = SymbolicForecaster(6).fit(y[2:], pd.DataFrame({"x": x[2:]})).model_
    assert "x" in model.used_inputs
    record = model.record()[0]
    origin, changed = np.array([len(record) - 30]), record.copy()
    changed.iloc[origin[0] :] = rng.normal(0, 100, (30, 2))
    first, second = (model.from_origins(model.panel(r), [""], origin) for r in (record, changed))
    np.testing.assert_array_equal(first[0], second[0])
    np.testing.assert_array_equal(first[1], second[1])


def test_a_missing_recent_value_is_the_models_own_forecast(hourly):
    fitted = SymbolicForecaster(6).fit(hourly[:-3])
    guess = fitted.predict().iloc[:1]
    with_gap, with_guess = hourly[-2:], pd.concat([guess, hourly[-2:]])
    first, second = (fitted.forecast(y)["prediction"] for y in (with_gap, with_guess))
    np.testing.assert_allclose(first, second, rtol=1e-4)


def test_an_explosive_formula_is_held_near_the_history():
    y = np.random.default_rng(3).normal(size=200)
    forecast = SymbolicForecaster(100, formula="3*lag(y, 1)").fit(y).predict()
    assert np.abs(forecast).max() < 3 * np.ptp(y)
