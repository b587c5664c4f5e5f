import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from srtool import SrtoolWarning, SymbolicDynamics

SIR = "d(S)/d(t) = -b*S*I; d(I)/d(t) = b*S*I - g*I"
PINENE = Path(os.environ.get("SRTOOL_SHARED", "../shared"), "data/dynamics/alpha_pinene.csv")


def estimates(dynamics):
    return {estimate.name: estimate for estimate in dynamics.model_.entry.estimates}


@pytest.fixture(scope="module")
def outbreak(solve):
    def ill(days, b, g, *start):
        return solve(lambda t, y: [-b * y[0] * y[1], b * y[0] * y[1] - g * y[1]], start, days)[:, 1]

    days = np.arange(20.0)
    return ill, days, ill(days, 2e-3, 0.45, 800, 5) + np.random.default_rng(0).normal(0, 4, 20)


def test_a_hidden_state_gives_the_constants_and_errors_of_least_squares(outbreak):
    ill, days, cases = outbreak
    values, covariance = curve_fit(ill, days, cases, [2e-3, 0.45, 800, 5], epsfcn=1e-10)
    dynamics = SymbolicDynamics(formula=SIR, derive=["days=1/g"])
    found = estimates(dynamics.fit(pd.DataFrame({"I": cases}), days))
    own = [found[name] for name in ("b", "g", "S at the start", "I at the start")]
    assert [e.value for e in own] == pytest.approx(values, rel=1e-3)
    assert [e.standard_error for e in own] == pytest.approx(np.diag(covariance) ** 0.5, rel=0.01)
    assert found["days"].standard_error == pytest.approx(
        own[1].standard_error / values[1] ** 2, 0.01
    )


def test_constants_that_cannot_be_told_apart_are_named(outbreak):
    _, days, cases = outbreak
    dynamics = SymbolicDynamics(formula=SIR.replace("*S*I", "*S*I/N"), fix={"S": 800})
    with pytest.warns(SrtoolWarning, match="cannot tell b and N apart"):
        found = estimates(dynamics.fit(pd.DataFrame({"I": cases}), days))
    statuses = [found[name].status for name in ("b", "N", "g", "S at the start")]
    assert statuses == ["undetermined", "undetermined", "fitted", "fixed"]


def test_a_bound_holds(outbreak):
    _, days, cases = outbreak
    dynamics = SymbolicDynamics(formula=SIR, bounds=["g < 0.3"])
    found = estimates(dynamics.fit(pd.DataFrame({"I": cases}), days))["g"]
    assert (found.value, found.status) == (pytest.approx(0.3), "at a bound")


def test_second_order_is_typed_as_such():
    times = np.linspace(0, 10, 80)
    x = np.exp(-0.1 * times) * np.cos(3 * times)
    dynamics = SymbolicDynamics(formula="d2(x0)/d(t)2 = -k*x0 - c*d(x0)/d(t)").fit(x, times)
    assert dynamics.model_.entry.rates.values == pytest.approx([9.01, 0.2], rel=1e-5)


@pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")
def test_a_stiff_system_is_fitted_and_simulated(solve):
    def robertson(t, y):
        slow, back, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return [back - slow, slow - back - fast, fast]

    times = np.append(0, np.geomspace(1e-4, 1e3, 40))
    x = solve(robertson, [1, 0, 0], times)
    formula = "d(A)/d(t) = q*B*C - p*A; d(B)/d(t) = p*A - q*B*C - r*B^2; d(C)/d(t) = r*B^2"
    dynamics = SymbolicDynamics(formula=formula).fit(x, times)
    assert dynamics.model_.entry.rates.values == pytest.approx([1e4, 0.04, 3e7], rel=1e-3)
    np.testing.assert_allclose(dynamics.simulate([1, 0, 0], times), x, rtol=1e-3, atol=1e-9)


@pytest.mark.skipif(not PINENE.exists(), reason="needs the measurements of Box et al.")
def test_alpha_pinene_reaches_the_published_optimum():
    table = pd.read_csv(PINENE)
    formula = """d(a)/d(t) = -(k1 + k2)*a; d(b)/d(t) = k1*a
    d(c)/d(t) = k2*a - (k3 + k4)*c + k5*f; d(d)/d(t) = k3*c; d(f)/d(t) = k4*c - k5*f"""
    with pytest.warns(SrtoolWarning, match="known start"):
        dynamics = SymbolicDynamics(formula=formula).fit(table.to_numpy()[:, 1:], table["time"])
    assert dynamics.model_.entry.squared_error == pytest.approx(19.872, abs=1e-3)
