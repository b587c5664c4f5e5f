import numpy as np
import pytest

from srtool.columns import Column
from srtool.dynamics.integrator import Rates
from srtool.dynamics.template import Equations


def rates_of(text, *drives):
    equations = Equations.read([text], ())
    columns = [Column(name) for name in (*equations.sides, *drives, "t")]
    return Rates(equations.template(columns, (), ()).rates, len(columns))


def integrated(rates, values, drives):
    constants, start = np.split(np.array(values, dtype=float), [-rates.states])
    ends, sizes = np.array([0, len(drives)]), np.ones(rates.states)
    return rates.at(constants).integrated(drives, ends, start[None], sizes, 1e-10, True)


def test_a_driven_system_agrees_with_scipy(solve):
    times = np.sort(np.random.default_rng(0).uniform(0, 6, 30))
    push = np.cos(3 * times)
    rates = rates_of("d(x)/d(t) = v; d(v)/d(t) = -a*sin(x) - b*v + push + 0.1*t", "push")
    found = integrated(rates, [4, 0.3, 1, 0], np.column_stack([push, times]))

    def truth(t, y):
        return [y[1], -4 * np.sin(y[0]) - 0.3 * y[1] + np.interp(t, times, push) + 0.1 * t]

    np.testing.assert_allclose(found[:, :, 0], solve(truth, [1, 0], times), atol=1e-6)


@pytest.mark.parametrize("speed", [2.0, 3e5], ids=["mild", "stiff"])
def test_sensitivities_are_the_slopes_of_the_trajectory(speed):
    rates = rates_of("d(x)/d(t) = -k*(x - y**2); d(y)/d(t) = k*(x - y**2) - b*y/(c + y)")
    values, times = np.array([speed, 0.7, 0.5, 0.4, 1.2]), np.linspace(0, 3, 7)[:, None]
    slopes = integrated(rates, values, times)[:, :, 1:]
    for k, step in enumerate(np.diag(1e-3 * values)):
        above, below = (integrated(rates, values + s, times)[:, :, 0] for s in (step, -step))
        np.testing.assert_allclose(slopes[..., k] * values[k], (above - below) / 2e-3, atol=1e-5)


def test_a_blow_up_has_no_values():
    found = integrated(rates_of("d(x)/d(t) = a*x**2"), [1, 1], np.linspace(0, 2, 5)[:, None])
    assert np.isnan(found).all()
