import numpy as np
import pandas as pd
import pytest
import sympy

from srtool import SymbolicDynamics


def terms(dynamics):
    """For each state, its terms' coefficients by their text."""
    return {
        state: {str(k): float(v) for k, v in sympy.expand(rate).as_coefficients_dict().items()}
        for state, rate in dynamics.sympy().items()
    }


def test_noisy_cycles_give_the_equations_that_hold_from_another_start(fitted, cycle):
    assert terms(fitted) == {
        "hare": pytest.approx({"hare": 1.1, "hare*lynx": -0.4}, rel=0.05),
        "lynx": pytest.approx({"lynx": -0.6, "hare*lynx": 0.1}, rel=0.05),
    }
    times = np.linspace(0, 8, 20)
    np.testing.assert_allclose(fitted.simulate([4, 4], times), cycle([4, 4], times), rtol=0.1)


def test_states_may_be_measured_at_different_and_irregular_times(cycle):
    random = np.random.default_rng(1)
    times = np.sort(random.uniform(0, 25, 200))
    x = cycle([10, 1.5], times) * random.normal(1, 0.02, (200, 2))
    x[np.arange(200), random.integers(2, size=200)] = np.nan
    x[90:110] = np.nan
    found = terms(SymbolicDynamics().fit(x, times))
    assert found["x1"] == pytest.approx({"x1": -0.6, "x0*x1": 0.1}, rel=0.03)
    assert found["x0"] == pytest.approx({"x0": 1.1, "x0*x1": -0.4}, rel=0.03)


def test_a_flow_between_states_shares_its_constant(solve):
    def epidemic(t, y):
        return [-0.5 * y[0] * y[1], 0.5 * y[0] * y[1] - 0.8 * y[1], 0.8 * y[1]]

    times = np.linspace(0, 8, 100)
    x = solve(epidemic, [6, 0.1, 0.2], times) * np.random.default_rng(0).normal(1, 0.02, (100, 3))
    dynamics = SymbolicDynamics().fit(x, times)
    assert dynamics.model_.n_constants == 2
    assert dynamics.simulate([3, 1, 0], times).sum(axis=1) == pytest.approx(4)


def test_a_pendulum_is_found_from_its_angle_alone(solve):
    times = np.linspace(0, 10, 300)
    swing = solve(lambda t, y: [y[1], -9 * np.sin(y[0]) - 0.3 * y[1]], [2.5, 0], times)[:, 0]
    angle = pd.DataFrame({"angle": swing + np.random.default_rng(0).normal(0, 0.02, 300)})
    dynamics = SymbolicDynamics().fit(angle, times)
    assert terms(dynamics) == {
        "angle": {"angle_rate": 1},
        "angle_rate": pytest.approx({"sin(angle)": -9, "angle_rate": -0.3}, rel=0.02),
    }
    np.testing.assert_allclose(dynamics.simulate([2.5], times)[:, 0], swing, atol=0.1)


def test_runs_share_equations_and_their_inputs_drive_them(solve):
    times, random, runs = np.linspace(0, 6, 30), np.random.default_rng(0), []
    for run, start in enumerate((0.5, 3.0, 6.0)):
        feed = 2 + np.sin((1 + run) * times)
        x = solve(lambda t, y, u=feed: 1.5 * np.interp(t, times, u) - 0.3 * y**2, [start], times)
        x = x[:, 0] + random.normal(0, 0.02, 30)
        runs.append(pd.DataFrame({"t": times, "x": x, "feed": feed, "run": f"run {run}"}))
    table = pd.concat(runs)
    dynamics = SymbolicDynamics(states=["x"]).fit(table[["x", "feed"]], table["t"], table["run"])
    assert terms(dynamics)["x"] == pytest.approx({"feed": 1.5, "x**2": -0.3}, rel=0.02)
    assert np.ravel(dynamics.model_.entry.starts) == pytest.approx([0.5, 3, 6], abs=0.06)


def test_a_hole_is_filled_in_every_equation_that_has_it(pelts):
    formula = "d(hare)/d(t) = r*hare - ?f(hare, lynx); d(lynx)/d(t) = c*?f(hare, lynx) - m*lynx"
    dynamics = SymbolicDynamics(formula=formula).fit(pelts[["hare", "lynx"]], pelts["year"])
    constants = [constant.value for constant in dynamics.model_.entry.rates.constants]
    assert constants == pytest.approx([1.1, 0.25, 0.6, 0.4], rel=0.08)


def test_the_units_of_time_and_states_do_not_matter(fitted, pelts):
    other = SymbolicDynamics().fit(
        pelts[["hare", "lynx"]] * [1e4, 1e-3], 2000 + 365 * pelts["year"]
    )
    found = other.simulate([4e4, 4e-3], 365 * np.arange(5)) / [1e4, 1e-3]
    np.testing.assert_allclose(found, fitted.simulate([4, 4], np.arange(5)), rtol=2e-3)


def test_a_long_record_is_searched_on_some_rows_and_fitted_on_all(monkeypatch, fitted, pelts):
    monkeypatch.setattr("srtool.dynamics.fit._SEARCH_ROWS", 80)
    other = SymbolicDynamics().fit(pelts[["hare", "lynx"]], pelts["year"])
    assert terms(other)["hare"] == pytest.approx(terms(fitted)["hare"], rel=2e-3)


def test_max_terms_caps_each_equation(pelts):
    dynamics = SymbolicDynamics(max_terms=1).fit(pelts[["hare", "lynx"]], pelts["year"])
    assert max(len(rate.terms) for rate in dynamics.model_.rates) == 1
