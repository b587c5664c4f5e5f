import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from srtool import SrtoolError, SrtoolWarning, SymbolicForecaster
from srtool.forecasting.run import fit_forecast
from srtool.forecasting.task import prepare_task
from srtool.model.export import export
from srtool.pipeline.options import Roles, checked_options
from srtool.search.settings import Control

STEPS = np.arange(212.0)


@pytest.mark.parametrize(
    "y",
    [
        np.full(212, 7.0),
        np.zeros(212),
        5 - 0.5 * STEPS,
        np.resize([3.0, 9, 1, 4, 4, 8, 2, 7, 5, 0, 6], 212),
        np.resize([3.0, 9, 1, 4], 212) + STEPS,
        100 * 1.01**STEPS,
        np.sin(STEPS / 3.3),
    ],
    ids=["constant", "zero", "line", "season", "season and line", "growth", "sine"],
)
def test_an_exact_pattern_goes_on(y):
    found = SymbolicForecaster(12).fit(y[:200]).predict()
    np.testing.assert_allclose(found, y[200:], atol=2e-3 * y.std() + 1e-9)


def test_an_autoregression_is_found_and_returns_to_its_mean():
    y = 50 + lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=2000))
    y[-1] = 55
    found = SymbolicForecaster(20).fit(y).predict()
    np.testing.assert_allclose(found, 50 + 5 * 0.7 ** np.arange(1, 21), atol=0.5)


def test_an_interrupted_search_keeps_its_start_and_says_so(hourly):
    task = prepare_task(hourly.reset_index(), Roles("y"), checked_options(), "6")
    control = Control()
    control.interrupted.set()
    whole, stopped = fit_forecast(task), fit_forecast(task, control=control)
    assert stopped.notices[:-1] == whole.notices
    assert "stopped early, as it was interrupted" in stopped.notices[-1]
    assert stopped.n_constants < whole.n_constants
    np.testing.assert_allclose(stopped.predict(), whole.predict(), atol=2)


def test_the_forecast_relaxes_to_the_season(hourly):
    found = SymbolicForecaster("4d").fit(hourly).predict()[-24:]
    assert np.abs(found - 3 - 5 * np.sin(2 * np.pi * found.index.hour / 24)).mean() < 0.4


def test_random_walks_mostly_get_the_last_value():
    walks = np.random.default_rng(0).normal(size=(5, 1000)).cumsum(axis=1)
    fits = [SymbolicForecaster(6).fit(y) for y in walks]
    naive = [f.model_.method == "last value" for f in fits]
    assert sum(naive) >= 4
    for fitted, y in zip(np.array(fits, object)[naive], walks[naive], strict=True):
        assert (fitted.predict() == y[-1]).all()


@pytest.mark.parametrize("horizon", [1, 12])
def test_white_noise_gets_its_level(horizon):
    for y in np.random.default_rng(0).normal([[0], [10], [-500]], 1, (3, 300)):
        fitted = SymbolicForecaster(horizon).fit(y)
        assert fitted.model_.n_constants == 1 and not fitted.model_.formula.inputs
        np.testing.assert_allclose(fitted.predict(), y.mean(), atol=0.1)


def test_a_change_of_units_changes_nothing_else(hourly):
    first, second = (SymbolicForecaster(6).fit(y).forecast() for y in (hourly, 1e6 * hourly - 7))
    np.testing.assert_allclose(1e6 * first.iloc[:, 1:] - 7, second.iloc[:, 1:], rtol=1e-4)


def test_a_nonlinear_map_comes_from_the_formula_search():
    y = [0.3]
    for _ in range(303):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    found = SymbolicForecaster(4, effort="quick").fit(y[:300]).predict()
    np.testing.assert_allclose(found, y[300:], atol=1e-3)


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
def test_only_a_known_inputs_future_is_used(labels):
    rng = np.random.default_rng(0)
    is_holiday = rng.random(405) < 0.15
    is_holiday[400:] = [0, 1, 0, 0, 1]
    y = 100 + lfilter([1], [1, -0.6], rng.normal(size=405)) - 30 * is_holiday
    X = pd.DataFrame({"holiday": np.array(labels)[is_holiday.astype(int)]})
    fitted = SymbolicForecaster(5, known="holiday").fit(y[:400], X[:400])
    np.testing.assert_allclose(fitted.predict(X[400:]), 100 - 30 * is_holiday[400:], atol=2.5)
    with pytest.raises(SrtoolError, match="'holiday' is known ahead, but has no value"):
        fitted.predict()
    assert np.ptp(SymbolicForecaster(5).fit(y[:400], X[:400]).predict()) < 5


def test_series_share_a_form_but_not_a_level_or_scale():
    rng, season = np.random.default_rng(0), np.resize([1.0, -2, 0, 3, -1, -1, 0], 147)
    scales, levels = 10 ** rng.uniform(-1, 3, 20), rng.normal(0, 1000, 20)
    truth = levels[:, None] + scales[:, None] * season
    values = truth + scales[:, None] * rng.normal(0, 0.3, truth.shape)
    lengths = [140] * 19 + [3]
    y = np.concatenate([row[140 - n : 140] for row, n in zip(values, lengths, strict=True)])
    X = pd.DataFrame({"store": np.repeat([f"s{k:02}" for k in range(20)], lengths)})
    found = SymbolicForecaster(7, by="store").fit(y, X).predict().to_numpy().reshape(20, 7)
    errors = np.abs(found - truth[:, 140:]) / scales[:, None]
    assert errors[:19].mean() < 0.2 and errors[19].max() < 6


def test_intervals_widen_and_hold_nine_tenths():
    y = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=6000))
    model = SymbolicForecaster(10).fit(y[:1000]).model_
    record = model.record(y[1000:])[0]
    panel, origins = model.panel(record), np.arange(len(record) - 5000, len(record) - 10)
    lower, upper = model.limits(*model.from_origins(panel, [""], origins), 0.9)
    actual = panel.y[origins[:, None] + np.arange(10)]
    held = np.mean((lower <= actual) & (actual <= upper), axis=0)
    assert 0.86 < held[0] < 0.94 and 0.86 < held[-1] < 0.94
    assert (np.diff(upper - lower) >= 0).all() and (upper - lower)[0, -1] > 1.5 * (upper - lower)[
        0, 0
    ]


def test_counts_stay_possible_and_keep_their_mean():
    y = np.random.default_rng(0).poisson(0.4, 500)
    table = SymbolicForecaster(7).fit(y).forecast()
    assert (table["lower"] == 0).all() and (table["upper"] % 1 == 0).all()
    assert table["prediction"].between(0.25, 0.55).all()


def test_a_typed_formula_gets_the_least_squares_constants():
    y = lfilter([1], [1, -0.5, -0.3], np.random.default_rng(0).normal(1, 1, 300))
    model = SymbolicForecaster(3, formula="y = a*lag(y) + b*lag(y, 2) + c").fit(y).model_
    wanted = np.linalg.lstsq(np.column_stack([y[1:-1], y[:-2], np.ones(298)]), y[2:])[0]
    np.testing.assert_allclose(model.formula.values, wanted, rtol=1e-6)


def test_a_printed_formula_can_be_typed_again(hourly):
    first = SymbolicForecaster(6).fit(hourly + 20)
    second = SymbolicForecaster(6, formula=first.model_.formula_text).fit(hourly + 20)
    np.testing.assert_allclose(first.predict(), second.predict(), atol=0.1)


@pytest.mark.parametrize("formula", ["a*y", "a*diff(y)", "a*x0 + lag(y, 1)", "lag(y, 0)"])
def test_a_typed_formula_cannot_read_the_future(formula):
    y, x = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.raises(SrtoolError, match=r"future of|above 0"):
        SymbolicForecaster(3, formula=formula).fit(y, x)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y: y.mask(y.index == y.index[-100], 5000),
        lambda y: y.mask((np.random.default_rng(0).random(len(y)) < 0.4) & (y.index < y.index[-1])),
    ],
    ids=["spike", "gaps"],
)
def test_a_spike_or_many_gaps_change_little(hourly, spoil):
    clean, spoilt = (SymbolicForecaster(24).fit(y).forecast() for y in (hourly, spoil(hourly)))
    assert (clean.iloc[:, 1:] - spoilt.iloc[:, 1:]).abs().mean().max() < 0.5


def test_a_nightly_peak_is_a_season_and_no_spike(hourly):
    y = hourly + 100 * (hourly.index.hour == 3)
    fitted = SymbolicForecaster(5).fit(y[:-24])
    np.testing.assert_allclose(fitted.predict(), y[-24:-19], atol=3)
    np.testing.assert_allclose(fitted.forecast(y)["prediction"], y[-24:-19], atol=3)


def test_a_known_effect_may_be_older_than_the_saved_values():
    x = np.isin(np.arange(602), [50, 100, 601]) * 1.0
    y = 10 + 90 * x + np.random.default_rng(0).normal(0, 0.1, 602)
    fitted = SymbolicForecaster(2, known=0, formula="a + b*x0").fit(y[:600], x)
    np.testing.assert_allclose(fitted.predict(), [10, 100], atol=0.3)


@pytest.mark.parametrize("formula", [None, 'a + b*[day == "feast"]'])
def test_a_blank_is_a_level_of_a_known_input(formula):
    rng = np.random.default_rng(0)
    is_feast = np.r_[rng.random(200) < 0.2, True, False, False]
    y, days = 50 + 20 * is_feast + rng.normal(size=203), np.where(is_feast, "feast", None)
    fitted = SymbolicForecaster(3, known="day", formula=formula)
    fitted.fit(y[:200], pd.DataFrame({"day": days}))
    np.testing.assert_allclose(fitted.predict(), [70, 50, 50], atol=1.5)
    exec(export(fitted.model_, "python"), module := {})
    exported = module["forecast"]({"y": y[:200], "day": days})
    np.testing.assert_allclose(exported, fitted.predict(), rtol=1e-6)
    with pytest.warns(SrtoolWarning, match="never saw 'fast'"):
        fitted.predict(pd.DataFrame({"day": ["fast", None, None]}))


def test_the_scores_know_nothing_of_an_inputs_later_values():
    y, x = np.random.default_rng(0).normal(size=(2, 90)).cumsum(axis=1)
    forecaster = SymbolicForecaster(4, formula="a*lag(y, 1) + b*lag(x0, 1)")
    first, second = (forecaster.fit(y, np.r_[x[:-1], last]).model_.rolling for last in (0, 40))
    assert first == second


def test_the_limits_of_a_rare_count_are_whole():
    table = SymbolicForecaster(2).fit(np.random.default_rng(0).poisson(0.03, 400)).forecast()
    assert table[["lower", "upper"]].to_numpy().tolist() == [[0, 1], [0, 1]]


def test_a_series_with_no_value_is_left_out():
    y, X = np.r_[np.arange(20.0), [np.nan] * 20], pd.DataFrame({"s": ["a"] * 20 + ["b"] * 20})
    fitted = SymbolicForecaster(by="s").fit(y, X)
    assert "Left out the series 'b', with no value of 'y'." in fitted.model_.notices
    assert fitted.forecast(y, X)["s"].tolist() == ["a"]


def test_a_column_that_is_left_out_does_not_become_a_constant():
    X = pd.DataFrame({"offer": ["yes", "no"] * 15})
    with pytest.raises(SrtoolError, match="'offer' is a column that was left out"):
        SymbolicForecaster(formula="lag(y, 1) + b*offer").fit(STEPS[:30], X)


def test_several_exact_seasons_go_on():
    y, X = np.resize([3.0, 9, 1, 4], 80), pd.DataFrame({"s": np.repeat(["a", "b"], 40)})
    found = SymbolicForecaster(2, by="s").fit(y, X).predict()
    np.testing.assert_allclose(found, [3, 9, 3, 9], atol=1e-3)
