"""Formulas for the spread, and the quantiles and z-scores of any model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import srtool
from srtool import SrtoolError, SymbolicClassifier, SymbolicRegressor
from srtool.formula.printing.text import formula_text
from srtool.likelihoods import Outcome
from srtool.likelihoods.sinh_arcsinh import SinhArcsinh

LEVELS = np.array([0.03, 0.25, 0.5, 0.75, 0.97])


def growth(rows, seed, is_skewed=True):
    """The spread grows with age."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(1, 10, rows)
    noise = (rng.gamma(4, size=rows) - 4) / 2 if is_skewed else rng.normal(size=rows)
    return pd.DataFrame({"age": age}), 20 + 8 * np.log(age) + 0.5 * np.exp(0.2 * age) * noise


@pytest.fixture(scope="module")
def fitted():
    return SymbolicRegressor(spread=True, effort="quick").fit(*growth(1500, 0))


@pytest.mark.parametrize("shape", [(0.0, 0.0, 0.0), (0.6, 0.3, 0.0), (-1.0, -0.4, 0.5)])
def test_the_first_parameters_are_the_mean_and_the_standard_deviation(shape):
    family, eta = SinhArcsinh(), (3.0, np.log(2.0), *shape)
    y, step = np.linspace(-80, 80, 160_001, retstep=True)
    chances = np.exp(family.log_density(Outcome(y), eta)) * step
    assert [chances.sum(), chances @ y, chances @ (y - 3) ** 2] == pytest.approx([1, 3, 4], 1e-5)
    assert np.interp(LEVELS, chances.cumsum(), y) == pytest.approx(
        family.quantile(LEVELS, eta), abs=2e-3
    )
    assert family.cdf(family.quantile(LEVELS, eta), eta) == pytest.approx(LEVELS)


def test_centiles_hold_their_share_at_every_age(fitted):
    x, y = growth(30_000, 1)
    below = y[:, None] < fitted.predict_quantiles(x, [0.03, 0.97])
    shares = pd.DataFrame(below).groupby(pd.qcut(x["age"], 3)).mean().to_numpy()
    assert shares == pytest.approx(np.tile([0.03, 0.97], (3, 1)), abs=0.017)


def test_normal_errors_get_no_skew_or_tails():
    model = SymbolicRegressor(spread=True, formula="a + b*log(age)", effort="quick")
    centiles = model.fit(*growth(800, 1, is_skewed=False)).model_.entry.centiles
    assert (centiles.skew.free, centiles.shoulders, centiles.tails) == ([], 1, 0)
    ages = np.array([[2.0], [9.0]])
    assert centiles.sd.evaluate(ages) == pytest.approx(0.5 * np.exp(0.2 * ages[:, 0]), rel=0.12)


def test_errors_as_short_tailed_as_a_shape_can_be():
    rng = np.random.default_rng(0)
    x, y = pd.DataFrame({"age": rng.uniform(1, 9, 300)}), rng.beta(0.5, 2, 300)
    model = SymbolicRegressor(spread=True, formula="a + b*age", effort="quick").fit(x, y)
    assert np.mean(y < model.predict_quantiles(x, [0.5])[:, 0]) == pytest.approx(0.5, abs=0.1)


def test_every_size_reloads_and_never_crosses(fitted, tmp_path):
    fitted.save(tmp_path / "model.json")
    rows = pd.DataFrame({"age": [-1e6, 0, 1, 5, np.nan, 10, 1e6]})
    for size in fitted.front().index:
        found = fitted.model_.with_size(size).predict_quantiles(rows, LEVELS)
        loaded = srtool.load(tmp_path / "model.json").with_size(size)
        assert np.array_equal(loaded.predict_quantiles(rows, LEVELS), found)
        assert np.isfinite(found).all() and (np.diff(found) > 0).all()
    lower, upper = fitted.model_.predict_interval(rows, 0.94)
    assert np.column_stack([lower, upper]) == pytest.approx(
        fitted.model_.predict_quantiles(rows, [0.03, 0.97])
    )


@pytest.mark.parametrize(
    "options", [{"spread": True}, {}, {"validate": True}, {"family": "relative"}]
)
@pytest.mark.parametrize("rows", [60, 400])
def test_a_quantile_has_the_z_score_of_its_level(options, rows):
    model = SymbolicRegressor(formula="a + b*log(age)", effort="quick", **options)
    model = model.fit(*growth(rows, 0)).model_
    new, levels = pd.DataFrame({"age": [2.0, 7.0]}), [0.001, *LEVELS, 0.999]
    for level, values in zip(levels, model.predict_quantiles(new, levels).T, strict=True):
        assert model.z_scores(new.assign(y=values)) == pytest.approx(ndtri(level), abs=1e-6)


@pytest.mark.parametrize("validate", [False, True])
def test_quantiles_of_counts_follow_the_exposure(validate):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.uniform(0, 1, 3000), "years": rng.uniform(20, 200, 3000)})
    y = rng.poisson(x["years"] * np.exp(x["dose"]))
    model = SymbolicRegressor(formula="a + b*dose", exposure="years", validate=validate).fit(x, y)
    found = model.predict_quantiles(x, LEVELS)
    assert not (found % 1).any()
    assert (y[:, None] <= found).mean(axis=0) == pytest.approx(LEVELS, abs=0.035)
    assert model.model_.z_scores(x.assign(y=y)).std() == pytest.approx(1, abs=0.05)


def test_bad_input(fitted):
    x, y = growth(60, 0)
    with pytest.raises(SrtoolError, match="between 0 and 1, not 97"):
        fitted.predict_quantiles(x, [97])
    with pytest.raises(SrtoolError, match="takes no family"):
        SymbolicRegressor(spread=True, family="count").fit(x, y)
    with pytest.raises(SrtoolError, match="takes no formula for its spread"):
        SymbolicRegressor(spread=True).fit(x, y > 30)
    with pytest.raises(SrtoolError, match="has no spread"):
        SymbolicRegressor(spread=True, formula="a*age").fit(x, 2 * x["age"])
    classifier = SymbolicClassifier(formula="a + b*age").fit(x, np.arange(60) % 3)
    with pytest.raises(SrtoolError, match="no order"):
        classifier.predict_quantiles(x, [0.5])


def test_groups_that_differ_in_spread_leave_a_plain_constant():
    rng = np.random.default_rng(0)
    x, subject = rng.uniform(1, 9, (240, 1)), np.arange(240) % 30
    y = 2 * x[:, 0] + rng.normal(size=240) * rng.lognormal(0, 0.7, 30)[subject]
    model = SymbolicRegressor(spread=True, effort="quick").fit(x, y, groups=subject).model_
    assert "exp(0)" not in formula_text(model.entry.centiles.sd, model.columns)
