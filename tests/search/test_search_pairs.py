"""Both searches on both back ends, through each of the program's faces."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import srtool
from srtool.cli import main
from srtool.columns import describe_columns
from srtool.fitting.opening import open_backend
from srtool.fitting.problem import Problem
from srtool.formula.cycles import cycles
from srtool.search.run import find_formulas
from srtool.search.settings import Control, Evolution, Settings
from srtool.study.datasets import TABLE, write_table
from srtool.study.fits import fit_splits
from srtool.study.splits import split_table

WEATHER = Path(__file__).parents[2] / "examples/weather.csv"
ON_TENSORFLOW = {"search": "evolution", "backend": "tensorflow", "effort": "quick"}
PAIRS = pytest.mark.parametrize(
    ("search", "backend"), [(s, b) for s in ("guided", "evolution") for b in ("cpu", "tensorflow")]
)
PREDICT_WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = None
import pandas, srtool
print(srtool.load("model.json").predict(pandas.DataFrame({"x": [0.0], "z": [0.0]}))[0])
"""


def sine_and_exponential(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(-3, 3, rows), "z": rng.uniform(-2, 2, rows)})
    y = 3 * np.sin(2 * frame["x"] + 1) + 0.5 * np.exp(frame["z"]) + rng.normal(0, 0.05, rows)
    return frame, y


def test_evolution_recovers_a_sine_and_an_exponential_and_its_model_needs_no_tensorflow(tmp_path):
    regressor = srtool.SymbolicRegressor(**ON_TENSORFLOW).fit(*sine_and_exponential(500))
    assert regressor.score(*sine_and_exponential(500, seed=1)) >= 0.99
    (cycle,) = cycles(regressor.model_.entry.formula)
    assert cycle.period == pytest.approx(np.pi, rel=0.005)
    assert regressor.model_.n_constants <= 6

    regressor.model_.save(tmp_path / "model.json")
    output = subprocess.check_output(
        [sys.executable, "-c", PREDICT_WITHOUT_TENSORFLOW], cwd=tmp_path
    )
    assert float(output) == pytest.approx(3 * np.sin(1) + 0.5, abs=0.03)


def test_evolution_finds_the_daily_cycle_in_the_weather():
    weather = srtool.read_table(WEATHER)
    regressor = srtool.SymbolicRegressor(**ON_TENSORFLOW)
    model = regressor.fit(weather[["time", "humidity"]], weather["temperature"]).model_
    periods = [cycle.period for cycle in cycles(model.entry.formula) if cycle.input == 0]
    assert pytest.approx(24, abs=0.02) in periods


def test_forty_generations_need_at_most_two_traces():
    frame, y = sine_and_exponential(200)
    y += frame["x"] * np.tanh(3 * frame["z"]) + np.abs(frame["x"])
    problem = Problem(tuple(describe_columns(frame, list(frame))), frame.to_numpy(), y.to_numpy())
    settings = Settings(search="evolution", evolution=Evolution(population=32, generations=40))
    backend, reports = open_backend("tensorflow"), []
    from srtool.fitting.tensorflow.backend import fit_pages

    before = fit_pages.experimental_get_tracing_count()
    found = find_formulas(problem, settings, backend, Control(report=lambda *r: reports.append(r)))
    assert len(reports) >= 40
    assert len({visit.size for visit in found.history}) >= 5
    assert fit_pages.experimental_get_tracing_count() - before <= backend.traces <= 2


@PAIRS
def test_the_command_line_and_the_estimator_give_one_model(
    search, backend, tmp_path, monkeypatch, capsys
):
    frame, y = sine_and_exponential(120)
    frame.assign(y=y).round(4).to_csv(tmp_path / "table.csv", index=False)
    options = {"search": search, "backend": backend, "effort": "quick"}
    words = [f"--{name}={value}" for name, value in options.items()]
    monkeypatch.chdir(tmp_path)
    words += ["--no-report", "--out", "out"]
    monkeypatch.setattr(sys, "argv", ["srtool", "fit", "table.csv", *words])
    with pytest.raises(SystemExit) as exit:
        main()
    assert not exit.value.code

    model = srtool.load("out/model.json")
    assert model.device == open_backend(backend).device
    assert "".join(capsys.readouterr()).count(model.device) == (backend == "tensorflow")
    assert model.entry.train_r2 > 0.999
    assert model.entry.lineage[0].move == "start"
    assert model.entry.lineage[-1].train_r2 == pytest.approx(model.entry.train_r2, abs=1e-3)
    table = pd.read_csv("table.csv")
    regressor = srtool.SymbolicRegressor(**options).fit(table[["x", "z"]], table["y"])
    assert regressor.model_.formula_text == model.formula_text


@PAIRS
def test_the_study_takes_the_pair_as_settings(search, backend, tmp_path):
    write_table(tmp_path, *sine_and_exponential(200))
    split_table(tmp_path / TABLE, tmp_path / "splits.npz", 100, [0])
    settings = {"search": search, "backend": backend, "effort": "quick"}
    adapter = "srtool_tensorflow" if backend == "tensorflow" else "srtool"
    fit_splits(tmp_path / "splits.npz", tmp_path / "fits.json", adapter, settings, [0], threads=1)
    (fit,) = json.loads((tmp_path / "fits.json").read_text())["fits"]
    assert fit["validation_r2"] > 0.99
    assert fit["device"] == open_backend(backend).device
