"""Which rows and columns a fit uses, and what their weights mean."""

import numpy as np
import pandas as pd
import pytest

from srtool.errors import SrtoolError
from srtool.fitting.cpu import CpuBackend
from srtool.pipeline.engine import Engine
from srtool.pipeline.fit import Watcher, fit_model
from srtool.pipeline.options import checked_options
from srtool.pipeline.task import Roles, prepare_task

DECAY = "a*exp(-k*x) + c"


def fit(table, roles=None, **options):
    task = prepare_task(table, roles or Roles("y"), checked_options(effort="quick", **options))
    return fit_model(task, Engine(CpuBackend()), Watcher())


def errors_of(model):
    return [constant.standard_error for constant in model.formula.constants]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 100)
    y = 5 * np.exp(-x) + 1 + rng.normal(0, 0.05, 100)
    return pd.DataFrame({"x": x, "other": rng.normal(size=100), "y": y})


def test_integer_weights_are_repeated_rows(table):
    counts = np.random.default_rng(1).integers(0, 4, 100)
    weighted = fit(table.assign(n=counts), Roles("y", weight="n"), formula=DECAY)
    repeated = fit(table.loc[table.index.repeat(counts)], formula=DECAY)
    np.testing.assert_allclose(weighted.formula.values, repeated.formula.values, rtol=1e-7)
    np.testing.assert_allclose(errors_of(weighted), errors_of(repeated), rtol=1e-5)


def test_a_zero_weight_is_a_deleted_row(table):
    weighted = table.assign(w=1.0)
    weighted.loc[:9, ["x", "y", "w"]] = [50.0, -7.0, 0.0]
    model = fit(weighted, Roles("y", weight="w"), validate=True)
    deleted = fit(table.loc[10:], validate=True)
    assert (model.front, model.columns) == (deleted.front, deleted.columns)
    assert (model.validation, model.rows_skipped) == (deleted.validation, 10)


def test_error_bars_set_only_relative_precision(table):
    bars = np.random.default_rng(1).uniform(0.5, 2, 100)
    small, large = (
        fit(table.assign(s=bars * unit), Roles("y", sigma="s"), formula="a*x + b")
        for unit in (1e-3, 1e3)
    )
    expected, covariance = np.polyfit(table["x"], table["y"], 1, w=1 / bars, cov=True)
    for model in (small, large):
        np.testing.assert_allclose(model.formula.values, expected, rtol=1e-7)
        np.testing.assert_allclose(errors_of(model), np.sqrt(np.diag(covariance)), rtol=1e-5)


@pytest.mark.parametrize(
    ("role", "value", "message"),
    [("weight", -1, "row 3 has -1"), ("sigma", 0, "above 0"), ("weight", np.inf, "finite")],
)
def test_an_impossible_weight_or_error_bar_is_refused(table, role, value, message):
    table["w"] = np.where(table.index == 2, value, 1.0)
    with pytest.raises(SrtoolError, match=message):
        fit(table, Roles("y", **{role: "w"}))


def test_a_constant_target_gives_a_constant_model(table):
    model = fit(table.assign(y=0.1), validate=True)
    assert model.used_inputs == [] and set(model.predict(table)) == {0.1}
    assert model.validation.r2 == 1


def test_your_own_formula_needs_only_the_cells_that_it_reads(table):
    table.loc[table["x"].nlargest(15).index, "other"] = np.nan
    table.loc[table["x"].idxmin(), "x"] = np.nan
    model = fit(table, formula=DECAY, validate=True)
    assert (model.rows_used, model.rows_skipped, model.validation.rows) == (99, 1, 99)
    assert np.isfinite(model.predict(table)).all()


def test_a_search_keeps_an_input_with_gaps_and_learns_what_a_gap_means(table):
    gaps = np.arange(100) % 4 == 0
    table["y"] = np.where(gaps, 9.0, table["y"])
    model = fit(table.assign(x=table["x"].mask(gaps)))
    assert (model.rows_used, model.used_inputs) == (100, ["x"])
    new = pd.DataFrame({"x": [np.nan, 1.0]})
    np.testing.assert_allclose(model.predict(new), [9, 5 / np.e + 1], atol=0.1)


@pytest.mark.parametrize(("column", "other"), [("x", 0.0), ("y", 0.0), ("y", np.nan)])
def test_an_outlier_is_pointed_out_and_decides_nothing(table, column, other):
    table.loc[41, [column, "other"]] = 1048.0, other
    if column == "x":
        table.loc[41, "y"] = 4.0
    model = fit(table)
    assert any(f"row 42 ({column!r} is 1048)" in notice for notice in model.notices)
    assert (model.rows_used, model.columns[0].high < 4) == (99, True)
    on_all = 1 - ((table["y"] - model.predict(table)) ** 2).mean() / table["y"].var(ddof=0)
    assert model.entry.train_r2 > 0.99 > on_all == pytest.approx(model.entry.train_r2_all_rows)


@pytest.mark.parametrize("formula", [None, DECAY])
def test_a_far_cell_that_does_no_harm_is_pointed_out_too(table, formula):
    table.loc[41, "other"] = 1048.0
    assert any("row 42 ('other' is 1048)" in n for n in fit(table, formula=formula).notices)


def test_a_column_that_the_formula_names_is_an_input_and_never_the_guessed_target(table):
    table = table[["y"]].assign(id=np.arange(100))
    model = fit(table, Roles(), formula="a*id")
    assert (model.target, model.used_inputs) == ("y", ["id"])


def test_an_excluded_column_cannot_become_a_constant_or_be_required(table):
    with pytest.raises(SrtoolError, match="left out"):
        fit(table, Roles("y", exclude=["other"]), formula="a*x + other")
    with pytest.raises(SrtoolError, match="did you mean other"):
        fit(table, Roles("y", exclude=["other"]), formula="a*x + b*othr")
    with pytest.raises(SrtoolError, match="not among the inputs"):
        fit(table, Roles("y", exclude=["other"]), require="other")


@pytest.mark.parametrize("gaps", [3, 25])
def test_filled_gaps_do_not_bend_an_exact_law(gaps):
    x = np.random.default_rng(0).uniform(1, 5, (100, 2))
    whole = pd.DataFrame({"m": x[:, 0], "v": x[:, 1], "y": x[:, 0] * x[:, 1] ** 2 / 2})
    table = whole.assign(v=whole["v"].mask(whole.index < gaps))
    model = fit(table)
    np.testing.assert_allclose(model.predict(whole), whole["y"], rtol=1e-6)
    assert np.isfinite(model.predict(table)).all()


@pytest.mark.parametrize("seed", [2, 9, 12])
@pytest.mark.parametrize("stands_in", [False, True])
def test_a_gap_gets_terms_only_in_an_input_that_stands_in(seed, stands_in):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.uniform(0, 5, (3, 200))
    table = pd.DataFrame({"x": x, "z": z, "w": stands_in * 3 * x + noise})
    table["y"] = 2 * x + z + rng.normal(0, 0.05, 200)
    table.loc[:29, "x"] = np.nan
    model = fit(table)
    assert ("w" in model.used_inputs) == stands_in
    gaps = table[:30]
    rise = model.predict(gaps.assign(z=gaps["z"] + 0.1)) - model.predict(gaps)
    np.testing.assert_allclose(rise, 0.1, rtol=0.02)


@pytest.mark.parametrize("measured", [25, 150])
def test_a_close_fit_to_the_complete_rows_does_not_cost_the_others_their_predictions(measured):
    rng = np.random.default_rng(0)
    size = rng.uniform(1, 5, 400)
    table = pd.DataFrame({"rough": size + rng.normal(0, 0.15, 400), "exact": size, "y": 3 * size})
    table.loc[measured:, "exact"] = np.nan
    errors = fit(table).predict(table) - table["y"]
    assert errors.var() < 0.05 * table["y"].var()
