"""What the default search finds in made-up data whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.formula.cycles import cycles


def uniform(names, rows=300, low=1.0, high=5.0, seed=0):
    values = np.random.default_rng(seed).uniform(low, high, (rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def fit(x, y, **settings):
    return SymbolicRegressor(random_state=0, **settings).fit(x, y)


def noise(rows, seed=1):
    return np.random.default_rng(seed).standard_normal(rows)


def periods(regressor):
    return sorted(cycle.period for cycle in cycles(regressor.model_.entry.formula))


LAWS = {
    "product of powers": (lambda d: 3 * d.a**1.5 * d.b / d.c**2, 1),
    "saturation": (lambda d: 7.3 * d.a / (2.2 + d.a), 3),
    "decay": (lambda d: d.a * np.exp(-0.7 * d.b), 1),
    "wave": (lambda d: 3.3 * np.sin(2.1 * d.a + 1.2) + 0.4 * d.b, 4),
    "interaction": (lambda d: d.a * d.b - 2.6 * d.c, 1),
}


@pytest.mark.parametrize(("law", "constants"), LAWS.values(), ids=LAWS)
def test_a_law_is_recovered_exactly_and_holds_far_outside_the_rows(law, constants):
    x = uniform("abc")
    regressor, far = fit(x, law(x)), uniform("abc", low=0.5, high=12, seed=2)
    np.testing.assert_allclose(regressor.predict(far), law(far), rtol=1e-5, atol=1e-5)
    assert len(regressor.model_.entry.formula.free) <= constants


def test_noisy_exponents_snap_to_simple_values():
    x = uniform("ab")
    y = 2.7 * x.a**1.5 / x.b
    text = fit(x, y + 0.01 * y.std() * noise(len(x))).model_.formula_text
    assert text.endswith("*a**(3/2)/b")


@pytest.mark.parametrize("spread", [0, 0.02])
@pytest.mark.parametrize("law", [lambda x: 3 * x**2 + 2, lambda x: 2 * x + 1])
def test_a_polynomial_carries_past_the_training_range(law, spread):
    x = uniform("x", 200)
    y = law(x.x)
    regressor = fit(x, y + spread * y.std() * noise(len(x)))
    assert regressor.predict(pd.DataFrame({"x": [10.0]}))[0] == pytest.approx(law(10), rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_a_constant_or_next_to_it(seed):
    x = uniform([f"x{k}" for k in range(50)], 250, seed=seed)
    entry = fit(x, noise(250, seed + 10)).model_.entry
    assert len(entry.formula.constituents) <= 1 and entry.train_r2 < 0.1


@pytest.mark.parametrize(("seed", "slope"), [(0, 2), (1, 4), (2, 4), (3, 4)])
def test_three_inputs_are_found_among_a_thousand(seed, slope):
    x = uniform([f"x{k}" for k in range(1000)], 250, low=-1, high=1, seed=seed)
    y = slope * x.x17 + 3 * x.x400**2 - np.sin(3 * x.x923) + 0.1 * noise(250)
    assert sorted(fit(x, y).model_.entry.formula.inputs) == [17, 400, 923]


@pytest.mark.parametrize("seed", range(2))
def test_two_cycles_and_no_others_are_found_in_autocorrelated_noise(seed):
    hours = np.arange(3000.0)
    drift = np.convolve(noise(3400, seed), 0.98 ** np.arange(401), "valid")
    y = 3 * np.sin(2 * np.pi * hours / 24) + 2 * np.cos(2 * np.pi * hours / 61) + 0.4 * drift
    x = pd.DataFrame({"time": pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")})
    assert periods(fit(x, y)) == pytest.approx([24, 61], rel=0.003)


def test_spring_does_not_predict_a_hot_january():
    weather = pd.read_csv(
        Path(__file__).parents[2] / "examples/weather.csv", parse_dates=["time"], skiprows=[1]
    )
    spring = weather[weather.time.dt.month.isin([3, 4, 5])]
    regressor = fit(spring[["time", "humidity"]], spring.temperature)
    january = weather[weather.time.dt.month == 1][["time", "humidity"]]
    january["time"] += pd.DateOffset(years=1)
    assert regressor.predict(january).max() <= spring.temperature.max()


def test_a_noisy_fit_stays_sane_however_far_the_inputs_go():
    x = uniform("abc", 250)
    y = np.exp(x.a / 2) / x.b + np.log(x.c) + noise(250)
    far = pd.DataFrame(np.random.default_rng(3).choice([-1e9, -1, 0, 1e-9, 3, 1e9], (200, 3)))
    predicted = fit(x, y).predict(far.set_axis(x.columns, axis=1))
    assert (np.abs(predicted - y.mean()) < 3 * np.ptp(y)).all()


def test_a_target_with_a_floor_is_never_predicted_below_it():
    x = uniform("ab")
    y = np.maximum(x.a - x.b + 0.2 * noise(len(x)), 0)
    assert fit(x, y).predict(uniform("ab", low=-5, high=10)).min() > -0.2


def test_no_constituent_is_spent_on_one_lucky_row():
    x = uniform("abcde", 250)
    y = x.a + 0.5 * noise(250)
    y[x.b.idxmax()] += 4
    assert fit(x, y).model_.entry.formula.inputs == [0]


def test_each_level_gets_its_value():
    x = uniform("a").assign(site=np.resize(["north", "south", "east"], 300))
    y = 1.7 * x.a + x.site.map({"north": 0.0, "south": 2.5, "east": -1.3})
    np.testing.assert_allclose(fit(x, y).predict(x), y, atol=1e-6)


def test_one_seed_gives_one_model_on_any_number_of_cores():
    x = uniform("abcd")
    y = np.sin(x.a * x.b / 3) + np.log(x.c) + 0.1 * noise(len(x))
    one, three = (fit(x, y, n_jobs=jobs).model_ for jobs in (1, 3))
    assert one.front == three.front


@pytest.mark.parametrize("most", [1, 2])
def test_the_cap_on_constituents_holds_across_the_front(most):
    x = uniform("abcd")
    model = fit(x, x.a + x.b**2 + np.sin(x.c) + x.d + noise(300), max_terms=most).model_
    assert max(len(entry.formula.constituents) for entry in model.front) == most


def test_seven_rows_are_enough_for_a_clear_bend():
    x = pd.DataFrame({"a": np.linspace(0.05, 0.95, 7)})
    grid = pd.DataFrame({"a": np.linspace(0.05, 0.95, 50)})
    regressor = fit(x, (x.a - 0.4) ** 2 + 0.003 * noise(7))
    assert regressor.score(grid, (grid.a - 0.4) ** 2) > 0.98


def test_many_small_factors_multiply():
    x = uniform("abcdefgh", 2250, low=-1, high=1)
    truth = np.exp(x @ np.linspace(0.2, 0.7, 8))
    regressor = fit(x[:250], truth[:250] * np.exp(0.3 * noise(250)))
    assert regressor.score(x[250:], truth[250:]) > 0.93


@pytest.mark.parametrize(("rows", "period"), [(26_000, 12.42), (60_000, 20.0), (30_000, 2.7)])
def test_a_cycle_is_found_however_many_of_them_the_record_holds(rows, period):
    x = pd.DataFrame({"t": np.arange(rows) / 1000})
    regressor = fit(x, np.sin(2000 * np.pi * x.t / period) + 0.1 * noise(rows), effort="quick")
    assert periods(regressor) == pytest.approx([period / 1000], rel=1e-5)


def test_the_front_holds_the_strongest_cycle_alone():
    hours = np.arange(0, 2 * 8766.0, 5)
    year, day = np.cos(2 * np.pi * hours / 8766 + 1), np.cos(2 * np.pi * hours / 24 + 1)
    x = pd.DataFrame({"time": pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")})
    drift = np.convolve(noise(len(x) + 100), 0.9 ** np.arange(101), "valid")
    model = fit(x, 13 + 12 * year + 3 * day + drift, effort="quick").model_
    assert model.with_size(4).periods == pytest.approx([8766])


def test_a_bend_in_noisy_rows_is_no_cycle():
    x = uniform("a", 60, low=0, high=10)
    assert not fit(x, np.tanh(x.a / 4) - 0.004 * x.a**2 + 0.03 * noise(60)).model_.periods


@pytest.mark.parametrize("scale", [1e-170, 1e150])
def test_the_inputs_scale_does_not_matter(scale):
    x = uniform("ab", 100)
    y = 2 * x.a + np.sin(x.b) + 0.01 * noise(100)
    assert fit(x * scale, y, effort="quick").score(x * scale, y) > 0.9999


def test_a_step_along_a_series_is_not_taken_for_noise_with_a_memory():
    x = uniform("ab", 400).assign(t=np.arange(400.0))
    truth = 3 * (x.t > 170) + x.a
    assert fit(x, truth + 0.5 * noise(400), effort="quick").score(x, truth) > 0.98


def test_a_function_of_a_product_replaces_the_terms_that_patch_it():
    x = uniform("abc", 1000, low=0, high=2)
    y = 3 * np.tanh(1.2 * x.a * x.b) + np.cos(3 * x.c)
    regressor = fit(x, y + 0.25 * noise(1000))
    assert regressor.score(x, y) > 0.998
    assert regressor.model_.n_constants <= 8
