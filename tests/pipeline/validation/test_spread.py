import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.expression import Input
from srtool.formula.formula import Formula
from srtool.model.intervals import interval_formulas
from srtool.pipeline.validation.spread import fit_spread

pytestmark = pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")

NOISES = {
    "even": lambda x: np.ones(len(x)),
    "growing with the input": lambda x: 0.1 + x[:, 0] / 4,
    "growing with another column": lambda x: 0.1 + x[:, 1] / 4,
}


def draw(rng, rows, noise):
    x = rng.uniform(0, 10, (rows, 2))
    return x, 2 * x[:, 0] + noise(x) * rng.normal(size=rows)


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_intervals_cover_new_rows_in_quiet_and_noisy_parts_alike(noise):
    rng = np.random.default_rng(0)
    regressor = SymbolicRegressor(formula="a*x0", validate=True).fit(*draw(rng, 1500, noise))
    x, y = draw(rng, 20_000, noise)
    lower, upper = regressor.predict_interval(x, 0.9)
    covered = (lower <= y) & (y <= upper)
    for part in (x[:, 0] < 3, x[:, 0] > 7, x[:, 1] < 3, x[:, 1] > 7):
        assert 0.86 < covered[part].mean() < 0.94


def spread_of(errors):
    x = np.linspace(0, 10, len(errors))[:, None]
    return fit_spread(Formula(Input(0)), Problem((Column("x"),), x, errors), 0 * errors)


def test_even_noise_gets_one_width_even_if_its_size_drifts_by_chance():
    rng = np.random.default_rng(0)
    drifting = [np.convolve(rng.normal(size=2039), np.ones(40), "valid") for _ in range(10)]
    assert sum(bool(spread_of(errors).scale.inputs) for errors in drifting) <= 1


def test_the_width_is_bounded_outside_the_training_range():
    errors = np.random.default_rng(0).normal(size=1000) * np.linspace(0.1, 3, 1000)
    far_below, first, last, far_above = spread_of(errors).scale.evaluate(
        np.array([[-1e9], [0], [10], [1e9]])
    )
    assert far_below == first < last / 4 and last == far_above


def test_an_exact_fit_has_no_width():
    assert set(spread_of(np.zeros(100)).quantiles) == {0}


def test_intervals_cover_the_future_of_a_series():
    benchmark = runpy.run_path(Path(__file__).parents[3] / "benchmarks/interval_coverage.py")
    draws = (benchmark["series"](np.random.default_rng(seed)) for seed in range(4))
    form = "c + a*sin(2*pi*time/24) + b*cos(2*pi*time/24)"
    assert 0.86 < np.mean([benchmark["coverage"](*rows, formula=form) for rows in draws]) < 0.94


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({"family": "count"}, lambda rng, x: rng.poisson(rng.gamma(2, np.exp(x["x"]) / 2))),
        ({"family": "relative"}, lambda rng, x: rng.gamma(2, np.exp(x["x"]))),
        ({"family": "amount"}, lambda rng, x: rng.gamma(rng.poisson(np.exp(x["x"])))),
        ({"family": "proportion"}, lambda rng, x: rng.beta(np.exp(x["x"]), 3)),
        ({"exposure": "size"}, lambda rng, x: rng.poisson(x["size"] * np.exp(x["x"]))),
        ({"trials": "size"}, lambda rng, x: rng.binomial(x["size"], 1 / (1 + np.exp(-x["x"])))),
    ],
)
def test_a_family_s_intervals_are_possible_lopsided_and_cover(options, target):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.uniform(-1, 3, 6000), "size": rng.choice([10, 400], 6000)})
    y = target(rng, x)
    is_share = "trials" in options or "proportion" in options.values()
    formula = f"{'logistic' if is_share else 'exp'}(a + b*x)"
    regressor = SymbolicRegressor(formula=formula, validate=True, **options).fit(x[:1000], y[:1000])
    x, y = x[1000:], y[1000:]
    (lower, upper), mean = regressor.predict_interval(x, 0.9), regressor.predict(x)
    highest = x["size"] if "trials" in options else 1 if is_share else np.inf
    assert ((lower >= 0) & (lower <= mean) & (mean <= upper) & (upper <= highest)).all()
    assert not np.allclose(upper - mean, mean - lower, rtol=0.2)
    covered = (lower <= y) & (y <= upper)
    # Whole numbers and zeros cannot meet a level exactly, so they exceed it.
    assert covered.mean() < 0.97
    for part in (x["x"] < 0, x["x"] > 2, x["size"] == 10, x["size"] == 400):
        assert covered[part].mean() > 0.85


@pytest.mark.parametrize(("shift", "has_floor"), [(0.0, True), (0.01, False)])
def test_only_a_pile_at_zero_bounds_a_normal_interval(shift, has_floor):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (200, 1))
    y = np.maximum(x[:, 0] + rng.normal(size=200), 0) + shift
    lower, _ = SymbolicRegressor(formula="a*x0", validate=True).fit(x, y).predict_interval(x, 0.9)
    assert (lower.min() >= 0) == has_floor


def test_the_interval_for_yes_or_no_is_the_textbook_one_for_the_risk():
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1))
    y = (x[:, 0] > rng.logistic(size=200)).astype(float)
    options = {"formula": "logistic(a + b*x0)", "family": "binary", "validate": True}
    model = SymbolicRegressor(**options).fit(x, y).model_
    theirs = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit().get_prediction()
    limits = np.transpose(model.predict_interval(x, 0.9))
    np.testing.assert_allclose(limits, theirs.conf_int(alpha=0.1), rtol=1e-3)
    formulas = interval_formulas(model.formula, model.entry.spread, 0.9)
    np.testing.assert_allclose(np.transpose([f.evaluate(x) for f in formulas]), limits)


def test_intervals_widen_with_the_horizon_and_cover_a_drifting_future():
    x, shares = pd.DataFrame({"when": 1990 + np.arange(300) / 12}), []
    for rng in map(np.random.default_rng, range(12)):
        y = np.cumsum(np.cumsum(rng.normal(0, 0.01, 300)) + 0.2) + rng.normal(0, 0.3, 300)
        regressor = SymbolicRegressor(formula="a + b*(when - 2000)", validate=True)
        lower, upper = regressor.fit(x[:240], y[:240]).predict_interval(x[240:], 0.9)
        assert regressor.model_.forecast.rows == 48
        assert upper[-1] - lower[-1] > upper[0] - lower[0]
        shares.append(np.mean((lower <= y[240:]) & (y[240:] <= upper)))
    assert np.mean(shares) > 0.7


def test_intervals_widen_beyond_an_input_s_range_and_are_nested():
    rng = np.random.default_rng(0)
    regressor = SymbolicRegressor(formula="a*x0", validate=True).fit(
        *draw(rng, 200, NOISES["even"])
    )
    x = np.array([[5, 5], [5, 50], [-10, 5], [20, 5], [40, 5]])
    widths = np.array([np.ptp(regressor.predict_interval(x, p), axis=0) for p in (0.5, 0.9, 0.95)])
    assert (np.diff(widths, axis=0) > 0).all()
    np.testing.assert_allclose(widths[1] / widths[1, 0], np.sqrt([1, 1, 2, 2, 10]), rtol=0.03)


def test_shares_of_many_trials_get_limits_that_are_shares():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.uniform(0, 4, 3000), "n": rng.integers(20, 60, 3000)})
    y = rng.binomial(x["n"], 1 / (1 + np.exp(2 - x["x"]))) / x["n"]
    regressor = SymbolicRegressor(formula="a + b*x", trials="n", validate=True)
    lower, upper = regressor.fit(x[:500], y[:500]).predict_interval(x, 0.9)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.03)


def test_the_size_of_a_count_s_error_bars_changes_no_limit():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, (150, 1))
    y = rng.poisson(np.exp(1 + 0.4 * x[:, 0]))
    regressor = SymbolicRegressor(formula="exp(a + b*x0)", family="count", validate=True)
    limits = [regressor.fit(x, y, sigma=np.full(150, s)).predict_interval(x) for s in (0.5, 3)]
    np.testing.assert_allclose(*limits)


def test_a_new_group_s_number_changes_no_limit():
    rng = np.random.default_rng(1)
    x = pd.DataFrame({"plot": rng.permutation(150) % 30, "x": rng.uniform(0, 5, 150)})
    y = x["x"] + rng.normal(0, 2, 30)[x["plot"]] + rng.normal(0, 0.3, 150)
    regressor = SymbolicRegressor(effort="quick", max_terms=1, validate=True).fit(x, y)
    lower, upper = regressor.predict_interval(pd.DataFrame({"plot": [3, 30, 500], "x": 2.0}))
    known, near, far = upper - lower
    assert known < near / 2 and far == pytest.approx(near)
