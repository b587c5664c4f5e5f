"""New functions, users' own functions and earlier models enter the search."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import srtool
from srtool import SymbolicRegressor

RECORD = """

def softsign(m: Any, u: Any) -> Pair:
    return u / (1 + m.abs(u)), 1 / ((1 + m.abs(u)) * (1 + m.abs(u)))


FUNCTIONS["softsign"] = Function(softsign, parity=-1, local=True, starts=_STEPS)
"""
USE = """
import numpy as np, srtool
x = np.linspace(-3, 3, 80)[:, None]
y = 1.3 + 2.1 * (1.7 * x[:, 0] - 0.9) / (1 + abs(1.7 * x[:, 0] - 0.9))
found = srtool.SymbolicRegressor(effort="quick", functions="softsign", increasing=0).fit(x, y)
assert "softsign" in repr(found.model_.formula.expression)
found.save("model.json")
exported = {}
exec(found.export("python"), exported)
for predicted in (srtool.load("model.json").predict(x), exported["predict"]({"x0": x[:, 0]})):
    assert np.allclose(predicted, y)
assert all(found.export(name) for name in ("sympy", "latex", "excel", "c", "javascript"))
"""


def test_a_new_function_is_one_record_and_no_other_edit(tmp_path):
    package = Path(srtool.__file__).parent
    shutil.copytree(package, tmp_path / "srtool", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "srtool/formula/functions.py").open("a", encoding="utf-8") as file:
        file.write(RECORD)
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("definition", "function"),
    [
        ("sat(u) = u/(1+abs(u))", lambda u: u / (1 + abs(u))),
        ("bump(u) = 1/(2 + u + u*u*u*u)", lambda u: 1 / (2 + u + u**4)),
    ],
)
def test_a_users_function_is_found_exactly(definition, function):
    x = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    y = 2.3 * function(1.7 * x[:, 0] - 0.4) + 0.6 * x[:, 1]
    model = SymbolicRegressor(define=definition, effort="quick").fit(x, y).model_
    assert model.entry.formula.size == 4
    assert model.entry.train_r2 > 1 - 1e-9


def test_a_warm_start_keeps_a_form_that_the_search_could_not_reach_and_refits_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, (400, 2))
    regressor = SymbolicRegressor(effort="quick", warm_start=True)
    regressor.fit(x[:200], 2.2 * np.sin(1.3 * x[:200, 0] + 0.4))
    y = 2.6 * np.sin(1.35 * x[:, 0] + 0.4) + 0.1 * x[:, 1] + rng.normal(0, 0.02, 400)
    regressor.set_params(functions="log").fit(x[200:], y[200:])
    assert regressor.score(x[:200], y[:200]) > 0.999
