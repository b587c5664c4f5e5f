import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.report import write_report


@pytest.fixture(scope="session")
def awkward():
    """A table whose names mean something in HTML or TeX, and a model of its true form."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"<b>x</b>": rng.uniform(1, 5, 300), "a_b$c$": rng.uniform(0, 20, 300)})
    truth = 10 - 4 * frame["<b>x</b>"] + 2 * np.sin(2 * np.pi * frame["a_b$c$"] / 5)
    frame["温度"] = truth + rng.normal(0, 0.1, 300)
    regressor = SymbolicRegressor(
        formula='p + q*"<b>x</b>" + r*sin(2*pi*"a_b$c$"/5)', validate=True
    )
    return regressor.fit(frame.drop(columns="温度"), frame["温度"]).model_, frame


@pytest.fixture(scope="session")
def page(awkward, tmp_path_factory):
    return write_report(*awkward, tmp_path_factory.mktemp("report"))
