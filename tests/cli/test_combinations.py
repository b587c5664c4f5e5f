"""Each kind of model with the options that were made for another: a result, or one clear error."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import srtool

KINDS = {
    "number": [],
    "survival": ["--event", "state=dead"],
    "limit": [],
    "ordinal": ["--order", "none,mild,severe"],
    "spread": ["--spread"],
    "forecast": ["--horizon", "2"],
}
LINE = "--formula", "a + b*x"


def table(kind, rows=60):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, rows)
    y = x + rng.normal(0, 0.3, rows)
    if kind == "survival":
        state = np.resize(["dead", "dead", "alive"], rows)
        return pd.DataFrame({"x": x, "state": state, "y": rng.exponential(20 * np.exp(-x))})
    if kind == "forecast":
        return pd.DataFrame({"day": np.arange(rows), "y": y})
    if kind == "limit":
        y = [value if value > 1.8 else "<1.8" for value in y]
    if kind == "ordinal":
        y = pd.cut(
            2 * x + rng.logistic(size=rows), [-99, 5, 7, 99], labels=["none", "mild", "severe"]
        )
    return pd.DataFrame({"x": x, "y": y})


@pytest.fixture
def fit(command):
    def fit(kind, *options, rows=None):
        (table(kind) if rows is None else rows).to_csv("rows.csv", index=False)
        usual = "--target", "y", "--effort", "quick", "--jobs", "1", "--no-report", "--out", "out"
        return command("fit", "rows.csv", *usual, *KINDS[kind], *options)

    return fit


@pytest.fixture
def predict(command):
    def predict(*options):
        status, out, _ = command("predict", "out", "rows.csv", *options)
        assert status == 0
        return pd.read_csv(io.StringIO(out))

    return predict


@pytest.mark.parametrize("kind", ["survival", "limit", "ordinal"])
def test_a_likelihood_with_a_shape_starts_from_an_earlier_model(fit, kind):
    assert fit(kind, *LINE)[0] == 0
    status, out, _ = fit(kind, "--from", "out", "--json")
    assert status == 0 and json.loads(out)["used_inputs"] == ["x"]


def test_a_forecast_is_no_earlier_model(fit):
    fit("forecast")
    assert "is a forecasting model" in fit("number", "--from", "out")[0]


@pytest.mark.parametrize("kind", ["survival", "ordinal"])
def test_an_outcome_of_words_gets_its_z_score(fit, predict, kind):
    fit(kind, *LINE)
    expected = srtool.load("out").z_scores(table(kind))
    assert np.isfinite(expected).mean() > 0.5
    assert predict("--quantile", "0.5")["z"].to_numpy() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("kind", ["limit", "spread"])
def test_a_solved_interval_ends_where_the_prediction_interval_meets_the_target(fit, predict, kind):
    fit(kind)
    solved = predict("--solve", "x", "--interval", "0.9")
    is_limit = solved["y"] == "<1.8"
    assert is_limit.any() == (kind == "limit") and solved["x"][is_limit].isna().all()
    assert all("only by a limit" in note for note in solved["note"][is_limit])
    inner = solved[solved["x"].between(2, 4)]
    _, upper = srtool.load("out").predict_interval(pd.DataFrame({"x": inner["lower"]}), 0.9)
    assert len(inner) > 10 and upper == pytest.approx(inner["y"].to_numpy(dtype=float), abs=1e-3)


def test_no_option_is_ignored_in_silence(fit, command):
    assert "--threshold is for yes or no" in fit("number", *LINE, "--threshold", "0.2")[0]
    assert "--fix needs a formula" in fit("forecast", "--fix", "a=1")[0]
    assert "takes no hole" in fit("forecast", "--formula", "a*lag(y, 1) + ?f(day)")[0]
    assert "evolution uses 'population'" in fit("number", *LINE, "--population", "9")[1]
    assert "earlier model was not used" in fit("number", *LINE, "--from", "out")[1]
    assert "--at is for" in command("predict", "out", "rows.csv", "--solve", "x", "--at", "1")[0]


def test_a_forecast_keeps_to_the_time_limit(fit):
    y = [0.3]
    for _ in range(300):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    rows = pd.DataFrame({"day": range(len(y)), "y": y})
    assert "stopped early" in fit("forecast", "--time-limit", "1e-9", rows=rows)[1]


@pytest.mark.parametrize(("unit", "advice"), [(1e200, "larger unit"), (1e-200, "smaller unit")])
@pytest.mark.parametrize("name", ["x", "y"])
def test_numbers_whose_products_are_no_floats_are_refused(fit, command, name, unit, advice):
    rows = table("number").sort_values("x")
    rows[name] *= unit
    for options in (LINE, ("--effect", "x"), ("--spread",)):
        assert advice in fit("number", *options, rows=rows)[0]
    assert advice in command("fit", "rows.csv", "--states", "y", "--time", "x")[0]


def test_a_plain_search_takes_a_huge_target(fit):
    rows = table("number")
    _, out, _ = fit("number", "--json", rows=rows.assign(y=1e200 * rows["y"]))
    assert json.loads(out)["train_r2"] > 0.9


def test_a_column_of_groups_is_neither_an_input_nor_left_out(fit):
    rows = table("number")
    stores = np.arange(len(rows)) % 15
    rows = rows.assign(store_id=stores, y=rows["y"] + stores * 7 % 11)
    out = fit("number", rows=rows)[1]
    assert "Inputs: x\n" in out and "offset[store_id]" in out and "Left out" not in out
    assert "Left out 'store_id' (identifier)" in fit("number", *LINE, rows=rows)[1]


@pytest.mark.parametrize("name", ["store", "store_id"])
def test_a_report_takes_rows_whose_groups_are_blank_or_not_given(fit, command, name):
    rows, stores = table("number"), np.arange(60) * 7 % 15
    rows[name], rows["y"] = stores, rows["y"] + np.random.default_rng(2).normal(0, 3, 15)[stores]
    assert f"offset[{name}]" in fit("number", rows=rows)[1]
    for new in (rows.drop(columns=name), rows.assign(**{name: rows[name].where(stores > 3)})):
        new.to_csv("new.csv", index=False)
        assert command("report", "out", "new.csv", "--out", "page")[0] == 0


@pytest.mark.parametrize("kind", ["limit", "ordinal"])
def test_a_regressor_scores_the_targets_that_it_fits(kind):
    rows = table(kind)
    regressor = srtool.SymbolicRegressor(formula="a + b*x").fit(rows[["x"]], rows["y"])
    assert regressor.score(rows[["x"]], rows["y"]) == pytest.approx(regressor.model_.entry.train_r2)


@pytest.mark.parametrize("options", [("x",), ("a*x", "--fix", "a=1")])
def test_a_formula_with_nothing_to_fit_has_a_report(fit, command, options):
    assert fit("number", "--formula", *options)[0] == 0
    assert command("report", "out", "rows.csv", "--out", "page")[0] == 0
