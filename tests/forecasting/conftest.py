import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from srtool import SrtoolWarning


@pytest.fixture(autouse=True)
def _quiet_notices():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SrtoolWarning)
        yield


@pytest.fixture(scope="session")
def hourly():
    """A month of a daily cycle, with errors that linger."""
    times = pd.date_range("2024-01-01", periods=720, freq="h", name="time")
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(0, 0.5, len(times)))
    return pd.Series(3 + 5 * np.sin(2 * np.pi * times.hour / 24) + noise, times, name="y")
