import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from srtool import SymbolicDynamics


def solved(rates, start, times):
    span = times[0], times[-1]
    return solve_ivp(rates, span, start, "LSODA", times, rtol=1e-10, atol=1e-13).y.T


def predation(t, y):
    return [1.1 * y[0] - 0.4 * y[0] * y[1], 0.1 * y[0] * y[1] - 0.6 * y[1]]


@pytest.fixture(scope="session")
def solve():
    return solved


@pytest.fixture(scope="session")
def cycle():
    """The true states of predation, from a start."""
    return lambda start, times: solved(predation, start, times)


@pytest.fixture(scope="session")
def pelts(cycle):
    times = np.linspace(0, 25, 150)
    noise = np.random.default_rng(0).normal(1, 0.05, (len(times), 2))
    hare, lynx = (cycle([10, 1.5], times) * noise).T
    return pd.DataFrame({"year": times, "hare": hare, "lynx": lynx})


@pytest.fixture(scope="session")
def fitted(pelts):
    return SymbolicDynamics().fit(pelts[["hare", "lynx"]], pelts["year"])
