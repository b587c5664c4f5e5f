"""The family that a search chooses, and that its predictions are possible means."""

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.formula.cycles import cycles
from srtool.likelihoods import Outcome

ROWS = 300
TARGETS = {
    "normal": (lambda x: 20 + 3 * x, lambda rng, mean: rng.normal(mean, 1)),
    "binary": (lambda x: 1 / (1 + np.exp(3 - x)), lambda rng, mean: rng.binomial(1, mean)),
    "count": (lambda x: np.exp(0.8 * x - 2), lambda rng, mean: rng.poisson(mean)),
    "relative": (lambda x: 5 * x**3, lambda rng, mean: rng.gamma(25, mean / 25)),
    "amount": (
        lambda x: np.exp(0.7 * x),
        lambda rng, mean: rng.gamma(rng.poisson(mean**0.5), mean**0.5),
    ),
    "proportion": (
        lambda x: 1 / (1 + np.exp(6 - 2 * x)),
        lambda rng, mean: rng.binomial(20, mean) / 20,
    ),
}


def fit(x, y, **options):
    return SymbolicRegressor(effort="quick", **options).fit(x, y)


@pytest.mark.parametrize("search", ["guided", "evolution"])
@pytest.mark.parametrize("name", TARGETS)
def test_the_family_and_its_mean_are_found_and_predictions_stay_possible(name, search):
    rng, (mean_of, draw) = np.random.default_rng(0), TARGETS[name]
    x = rng.uniform(0.5, 5, (ROWS, 2))
    y = draw(rng, mean_of(x[:, 0]))
    regressor = fit(x, y, search=search)
    family, predicted = regressor.model_.family, regressor.predict(x)
    assert family.name == name
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.03)
    assert family.explained(Outcome(mean_of(x[:, 0])), predicted, np.ones(ROWS)) > 0.9
    far = regressor.predict(rng.choice([-1e6, -3, 0, 20, 1e6], (50, 2)))
    assert np.isfinite(far).all() and (name == "normal" or far.min() >= 0)
    assert family.link != "logit" or 0 < far.min() <= far.max() < 1


def test_a_law_of_positive_values_may_still_predict_below_zero():
    x = np.linspace(10, 30, 100)[:, None]
    y = x[:, 0] - 5 + np.random.default_rng(0).normal(0, 0.1, 100)
    assert fit(x, y).predict([[0.0]])[0] == pytest.approx(-5, abs=0.3)


def test_whole_numbers_that_follow_a_law_are_not_taken_for_counts():
    x = np.arange(40.0)[:, None]
    assert fit(x, x[:, 0] ** 2 + x[:, 0]).predict([[100.0]])[0] == pytest.approx(10100)


def test_separable_classes_give_finite_risks_on_the_right_side():
    x = np.linspace(-1, 1, 100)[:, None]
    risks = fit(x, 1.0 * (x[:, 0] > 0.3)).predict([[-1e9], [0.1], [0.5], [1e9]])
    assert 0 < risks[0] <= risks[1] < 0.2 and 0.8 < risks[2] <= risks[3] < 1


def test_many_levels_get_shrunken_effects_and_an_unseen_one_their_average():
    rng = np.random.default_rng(0)
    effects, codes = rng.normal(3, 2, 60), rng.integers(0, 60, 900)
    x = pd.DataFrame({"site": [f"s{code}" for code in codes], "a": rng.normal(size=900)})
    truth = effects[codes] + x.a
    regressor = fit(x, truth + rng.normal(0, 0.5, 900))
    assert regressor.score(x, truth) > 0.99
    assert regressor.model_.n_constants < 45
    unseen = regressor.predict(pd.DataFrame({"site": ["new"], "a": [0.0]}))
    assert unseen[0] == pytest.approx(effects.mean(), abs=0.1)


def test_levels_that_tell_nothing_seldom_get_values():
    rng, kept = np.random.default_rng(0), 0
    for _ in range(20):
        x = pd.DataFrame({"site": rng.choice(list("abcdefghijkl"), 90), "a": rng.normal(size=90)})
        kept += "site" in fit(x, x.a + rng.normal(0, 0.5, 90)).model_.used_inputs
    assert kept <= 3


def test_small_whole_numbers_that_are_codes_get_steps_and_no_wave():
    rng = np.random.default_rng(0)
    codes = rng.integers(1, 6, ROWS)
    truth = np.array([0, 0.0, 3, -2, 4, 1])[codes]
    regressor = fit(codes[:, None], truth + rng.normal(0, 0.3, ROWS))
    assert regressor.score(codes[:, None], truth) > 0.995
    assert "sin" not in regressor.model_.formula_text and "cos" not in regressor.model_.formula_text


def test_a_step_is_found_beside_another_input():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (ROWS, 3))
    truth = 4.0 * (x[:, 0] > 6.3) + 0.5 * x[:, 1]
    regressor = fit(x, truth + rng.normal(0, 0.2, ROWS))
    assert regressor.score(x, truth) > 0.995
    assert regressor.model_.n_constants <= 4


def test_a_total_of_rare_counts_is_their_sum():
    parts = np.random.default_rng(0).poisson(0.15, (ROWS, 6))
    assert fit(parts, parts.sum(axis=1)).predict([[3, 1, 4, 1, 5, 9]])[0] == pytest.approx(23)


def test_separable_classes_use_only_the_input_that_parts_them():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 4)), columns=list("abcd"))
    x["a"] += np.sign(x.a)
    assert list(fit(x, 1.0 * (x.a > 0)).model_.used_inputs) == ["a"]


@pytest.mark.parametrize("shape", ["scattered", "smooth"])
def test_numbers_that_matter_in_no_order_get_offsets(shape):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"pen": np.repeat(np.arange(1, 31), 10), "age": rng.uniform(0, 5, ROWS)})
    effects = rng.normal(0, 2, 31) if shape == "scattered" else 2 * np.sin(np.arange(31) / 2)
    truth = effects[x.pen] + x.age
    y = truth + rng.normal(0, 0.3, ROWS)
    regressor = fit(x, y)
    assert ("offset[pen]" in regressor.model_.formula_text) == (shape == "scattered")
    assert regressor.score(x, truth) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_the_noise_of_batches_is_no_cycle_in_an_ingredient(seed):
    rng = np.random.default_rng(seed)
    batch = np.repeat(np.arange(40), 12)
    x = pd.DataFrame({"water": rng.uniform(120, 240, 40)[batch], "age": rng.uniform(1, 90, 480)})
    y = 8 * np.log(x.age) - 0.1 * x.water + rng.normal(0, 1, 40)[batch] + rng.normal(0, 1, 480)
    text = SymbolicRegressor().fit(x, y).model_.formula_text
    assert "sin" not in text and "cos" not in text


def test_decimal_years_get_the_calendar_s_own_period():
    rng, years = np.random.default_rng(0), 1950 + np.arange(144) / 12
    truth = 0.3 * (years - 1950) + np.sin(2 * np.pi * years + 1)
    regressor = fit(pd.DataFrame({"year": years}), truth + rng.normal(0, 0.4, 144))
    (cycle,) = cycles(regressor.model_.entry.formula)
    assert cycle.period == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("is_regime", [True, False])
def test_far_inputs_are_slips_only_if_their_targets_are_ordinary(is_regime):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"queue": rng.uniform(1, 5, ROWS), "load": rng.uniform(0, 10, ROWS)})
    y = 95 - 2 * x.load - x.queue + rng.normal(0, 1, ROWS)
    x.loc[:7, "queue"] = rng.uniform(200, 600, 8)
    y[:8] = 0.0 if is_regime else y[:8]
    regressor = fit(x, y)
    is_left_out = any("Left 8 outliers" in notice for notice in regressor.model_.notices)
    assert regressor.score(x, y) > 0.9 if is_regime else is_left_out
    assert regressor.score(x[8:], y[8:]) > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_a_noisy_power_over_many_decades_is_followed_at_its_small_end_too(seed):
    rng = np.random.default_rng(seed)
    body = 10 ** rng.uniform(-2, 4, 40)
    brain = 10 * body**0.7 * rng.lognormal(0, 1.2, 40)
    small, large = fit(body[:, None], brain).predict([[0.1], [1000]])
    assert np.log(large / small) / np.log(1e4) == pytest.approx(0.7, abs=0.2)


@pytest.mark.parametrize("curve", [np.square, np.exp])
@pytest.mark.parametrize("slip", [100, 1000])
def test_a_slip_in_a_skewed_target_is_no_long_tail(curve, slip):
    rng = np.random.default_rng(0)
    x = rng.uniform(0.3, 4, (100, 1))
    y = np.abs(rng.normal(mean := curve(x[:, 0]), 0.05 * mean.std()))
    y[np.argsort(y)[66]] *= slip
    assert fit(x, y).score(x, mean) > 0.99
