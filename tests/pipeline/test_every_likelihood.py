"""Every likelihood can be searched, typed, extended and fitted by group."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import srtool
from srtool.fitting.cpu import CpuBackend
from srtool.likelihoods import FAMILIES, Outcome
from srtool.pipeline.engine import Engine
from srtool.pipeline.fit import Watcher, fit_model
from srtool.pipeline.options import Options, Roles
from srtool.pipeline.task import prepare_task

ROWS = 300
WAYS = {
    "searched": {},
    "typed": {"formula": ("a + b*x + c*z",)},
    "extended": {"formula": ("a + b*x",), "extend": True},
    "grouped": {"formula": ("a + b*x + c*z",), "by": "site", "share": ("b", "c")},
    "searched by group": {"by": "site"},
}


def table_for(family):
    """The target is a quantile of the family, about a predictor that rises with x and z."""
    random = np.random.default_rng(0)
    x, z, level = random.uniform(0, 1, (3, ROWS))
    site = np.arange(ROWS) % 3
    linked = 2.5 * x + 2.5 * z + 0.2 * site - 2
    if family.link == "softmax":
        eta = [0 * linked, linked, 2 * linked - 1]
    else:
        rough = Outcome(np.ceil(3 * level) - 1 if family.has_classes else level)
        family = replace(family, shape=tuple(family.start(rough, np.ones(ROWS))[1:]))
        eta = [linked, *family.shape]
    y = family.quantile(level, eta, 0.1 if family.has_dispersion else 1.0)
    return pd.DataFrame({"x": x, "z": z, "site": np.array(list("pqr"))[site], "y": y})


@pytest.mark.parametrize("way", WAYS)
# Each of these differs from another in one line.
@pytest.mark.parametrize("name", [n for n in FAMILIES if n not in ("weibull", "loglogistic")])
def test_it_finds_both_inputs_and_survives_its_file(name, way, tmp_path):
    table = table_for(FAMILIES[name]())
    options = Options(family=name, effort="quick", validate=False, n_jobs=1, **WAYS[way])
    roles = Roles(target="y")
    if FAMILIES[name].has_events:
        table, roles = table.assign(died=1), Roles(target="y", event="died")
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        task = prepare_task(table, roles, options)
        model = fit_model(task, Engine(CpuBackend()), Watcher())
    assert model.family.name == name and {"x", "z"} <= set(model.used_inputs)
    expected = model.expected(table)
    assert model.family.explained(task.problem.outcome, expected, np.ones(ROWS)) > 0.08
    assert model.constant_table()["standard_error"].gt(0).any()
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(srtool.load(tmp_path / "model.json").expected(table), expected)
