from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.fitting.cpu import CpuBackend
from srtool.pipeline.engine import Engine
from srtool.pipeline.fit import Watcher, fit_model
from srtool.pipeline.options import checked_options
from srtool.pipeline.task import RUNS_OF_ROWS, Roles, prepare_task

pytestmark = pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")


def validated(x, y, groups=None, **options):
    regressor = SymbolicRegressor(effort="quick", validate=True, **options)
    return regressor.fit(x, y, groups=groups).model_


@pytest.mark.parametrize("slope", [1, 0])
def test_the_score_of_a_line_is_leave_one_out_least_squares(slope):
    x = np.arange(8.0)
    y = slope * x + np.array([0.3, -0.1, 0.4, -0.2, 0.5, -0.4, 0.1, 0.3])
    held_out = [np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(8)]
    expected = 1 - np.mean((y - held_out) ** 2) / y.var()
    scores = validated(x[:, None], y, formula="a + b*x0").validation
    assert scores.r2 == pytest.approx(expected)
    assert scores.baselines["linear regression"] == pytest.approx(expected)


def test_a_rival_that_is_worse_than_a_constant_scores_so():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, (100, 1))
    model = validated(x, 10 - x[:, 0] + rng.normal(size=100), formula=["a + b*x0", "a*x0"])
    rival = model.estimates.comparison[1]
    assert rival.validation_r2 == pytest.approx(rival.train_r2, rel=0.05) and rival.train_r2 < -3


def test_noise_earns_no_score_even_when_every_row_is_there_twice():
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(60, 4)), (2, 1)), np.tile(rng.normal(size=60), 2)
    scores = validated(x, y, max_terms=2).validation
    assert max(scores.r2, *scores.baselines.values()) < 0.05


def test_groups_expose_a_fit_that_only_recognises_subjects():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(20), 8)
    x, y = rng.normal(size=(20, 1))[subject], rng.normal(size=20)[subject] + rng.normal(0, 0.1, 160)
    by_row, by_subject = (validated(x, y, g, formula="a*x0") for g in (np.arange(160), subject))
    assert by_subject.new_groups == by_subject.validation
    boosted = [model.validation.baselines["gradient boosting"] for model in (by_row, by_subject)]
    assert boosted[0] > 0.3 and boosted[1] < 0.05


@pytest.mark.parametrize("slope", [0, 2])
def test_offsets_score_on_known_groups_and_earn_nothing_on_new_ones(slope):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(40), 5)
    x = pd.DataFrame({"site": [f"s{k}" for k in site], "dose": rng.normal(size=200)})
    y = slope * x["dose"] + rng.normal(size=40)[site] + rng.normal(0, 0.3, 200)
    model = validated(x, y)
    assert model.validation.method.startswith("new rows of known groups")
    assert model.validation.r2 > 0.8
    assert model.new_groups.r2 == pytest.approx(slope**2 / (slope**2 + 1.1) - 0.03, abs=0.1)


def test_a_frequency_table_scores_as_the_rows_that_it_counts():
    x = pd.DataFrame({"dose": np.repeat([0.0, 1, 2], 2)})
    y, counts = np.tile([0, 1], 3), np.array([40, 10, 25, 25, 12, 38])
    options = {"formula": "logistic(a + b*dose)", "family": "binary", "validate": True}
    table = SymbolicRegressor(**options).fit(x, y, sample_weight=counts).model_.validation
    rows = SymbolicRegressor(**options).fit(x.loc[x.index.repeat(counts)], y.repeat(counts))
    assert table.measures == pytest.approx(rows.model_.validation.measures, abs=1e-4)
    assert table.baselines == pytest.approx(rows.model_.validation.baselines, abs=1e-4)
    assert table.measures["AUC"] > 0.7


def test_a_series_gets_a_forecast_and_baselines_that_know_the_calendar():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"t": pd.date_range("2021-03-01", periods=480, freq="h")})
    x["site"] = rng.choice(["a", "b", "c"], 480)
    y = np.sin(np.arange(480) * np.pi / 12 + 1) + 2 * (x["site"] == "b") + rng.normal(0, 0.1, 480)
    model = validated(x, y, formula='a*sin(2*pi*t/24 + p) + k*[site == "b"]')
    assert model.forecast.rows == 96
    for scores in (model.validation, model.forecast):
        assert min(scores.r2, *scores.baselines.values()) > 0.95


@pytest.mark.parametrize("is_stacked", [True, False])
def test_subjects_that_follow_one_another_get_no_forecast(is_stacked):
    rng = np.random.default_rng(1)
    x, drift = rng.normal(size=(2, 240)).cumsum(axis=1) / 4
    subject = np.arange(240) // 12 % (20 if is_stacked else 15)
    table = pd.DataFrame({"subject": [f"s{k}" for k in subject], "x": x})
    model = validated(table, x + drift + rng.normal(size=20)[subject], max_terms=1)
    assert RUNS_OF_ROWS in model.notices and model.new_groups.r2 < model.validation.r2
    assert (model.forecast is None) == is_stacked


def test_the_number_of_jobs_changes_nothing_and_each_size_is_scored():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (100, 2))
    y = 0.7 * x[:, 0] ** 2 + 1.3 * x[:, 1] + 4.4 + rng.normal(0, 0.1, 100)
    model = validated(x, y, n_jobs=1)
    assert model == validated(x, y, n_jobs=2)
    assert model.entry.validation_r2 == pytest.approx(model.validation.r2)
    assert model.front[0].validation_r2 < 0.9 < 0.99 < model.validation.r2
    assert all(entry.spread.rows == 100 for entry in model.front)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_scores_do_not_depend_on_units(unit):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (80, 1))
    y = x[:, 0] ** 2 + rng.normal(0, 0.3, 80)
    plain, scaled = (validated(x * u, y / u, formula="a*x0 + b").validation for u in (1, unit))
    assert scaled.r2 == pytest.approx(plain.r2)
    assert scaled.baselines == pytest.approx(plain.baselines, abs=0.01)


def test_an_interrupted_validation_gives_no_score_but_keeps_the_formula():
    table = pd.DataFrame({"x": np.arange(40.0), "y": 2 * np.arange(40.0) + 1})
    options = checked_options(effort="quick", validate=True, stability=True)
    task = prepare_task(table, Roles(), options)
    watcher = Watcher()

    def interrupt_validation(stage, share):
        if stage == "Validating":
            watcher.control.interrupted.set()

    model = fit_model(task, Engine(CpuBackend()), replace(watcher, progress=interrupt_validation))
    assert (model.validation.r2, model.validation.reason) == (None, "it was interrupted")
    assert model.entry.spread is None and model.stability is None
    assert model.notices[-1] == "Stability was not measured: it was interrupted."
    np.testing.assert_allclose(model.predict(table), table["y"])


def test_a_series_whose_search_ran_out_of_time_says_why_it_has_no_forecast():
    x = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=480, freq="h")})
    model = validated(x, np.sin(np.arange(480) * np.pi / 12), time_limit=1e-9)
    for scores in (model.validation, model.forecast):
        assert (scores.r2, scores.reason) == (None, "the time limit was reached")
