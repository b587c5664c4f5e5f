"""Faults that users of other tools have met, each from a file to a prediction."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import srtool
from srtool.formula.parse import parse_formula
from srtool.model.shapes import Shapes

ROWS = 80


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fit(command):
    """The JSON result of a quick fit, whose model is out/model.json."""

    def fit(columns, *options):
        pd.DataFrame(columns).to_csv("fit.csv", index=False)
        words = ("fit.csv", "--effort", "quick", "--jobs", "1", "--no-report", "--out", "out")
        status, out, _ = command("fit", *words, "--json", *options)
        assert status == 0
        return json.loads(out)

    return fit


@pytest.fixture
def predict(command):
    """The printed table, and the notices."""

    def predict(columns):
        pd.DataFrame(columns).to_csv("new.csv", index=False)
        status, out, err = command("predict", "out/model.json", "new.csv")
        assert status == 0
        return pd.read_csv(io.StringIO(out)), err

    return predict


@pytest.fixture
def line(fit, rng):
    x = rng.uniform(1, 5, (2, 20))
    fit({"a": x[0], "b": x[1], "y": 2 * x[0] - 3 * x[1]}, "--formula", "p*a + q*b")
    return Path("out/model.json")


def test_the_printed_formula_holds_for_an_input_far_from_zero(fit, predict, rng):
    x = rng.normal(1000, 5, ROWS)
    result = fit({"x": x, "y": 0.3 * (x - 1001) ** 2 + rng.normal(0, 0.2, ROWS)})
    typed = parse_formula(result["formula"], srtool.load("out").columns)
    predicted = predict({"x": x})[0]["prediction"]
    assert result["validation_r2"] > 0.99 and not typed.constants
    np.testing.assert_allclose(typed.evaluate(x[:, None]), predicted, atol=1e-3 * np.ptp(predicted))


def test_nearly_equal_inputs_get_no_cancelling_constants(fit, predict, rng):
    x, noise = rng.uniform(1, 5, ROWS), rng.normal(size=ROWS)
    # The target's noise is the inputs' difference, so constants of 1e8 would fit exactly.
    result = fit({"x1": x, "x2": x + 1e-9 * noise, "y": 2.3 * x + 0.1 * noise})
    assert np.abs(srtool.load("out").formula.values).max() < 100 and result["train_r2"] > 0.99
    assert predict({"x1": [3], "x2": [3.001]})[0]["prediction"][0] == pytest.approx(6.9, abs=0.1)


@pytest.mark.parametrize("options", [(), ("--formula", "a*log(x)")])
def test_a_logarithm_gives_numbers_outside_its_domain(fit, predict, options):
    x = np.linspace(1, 5, 50)
    fit({"x": x, "y": np.log(x)}, *options)
    rows, notices = predict({"x": [0, -1, 1e6, 2]})
    assert (rows["prediction"].abs() < 50).all()
    assert rows["prediction"][3] == pytest.approx(np.log(2))
    assert "Outside the training range: 3 of 4 rows" in notices


def test_a_constant_target_gives_a_constant(fit, predict, rng):
    result = fit({"x": rng.normal(size=ROWS), "y": 7.25}, "--target", "y")
    assert (result["formula"], result["parameters"]) == ("7.25", 1)
    assert list(predict({"x": [1e9, 0]})[0]["prediction"]) == [7.25, 7.25]


def test_awkward_names_stay_distinct(fit, predict, rng):
    names = ["E", "I", "N", "lambda", "a b", "a_b"]
    frame = pd.DataFrame(rng.uniform(1, 5, (ROWS, 6)), columns=names)
    y = frame.to_numpy() @ [2, -3, 4, -5, 6, -7]
    assert fit(frame.assign(y=y))["inputs"] == names
    assert {symbol.name for symbol in srtool.load("out").sympy().free_symbols} == set(names)
    np.testing.assert_allclose(predict(frame)[0]["prediction"], y, atol=1e-4)


def test_columns_may_come_in_another_order(line, predict):
    for columns in ({"a": [2], "b": [1]}, {"b": [1], "y": [0], "a": [2]}):
        assert predict(columns)[0]["prediction"][0] == pytest.approx(1)


def test_units_change_neither_structure_nor_score(fit, rng):
    x = rng.uniform(1, 5, (2, ROWS))
    y = 1.7 * x[0] * x[1] + 4.3 + rng.normal(0, 0.2, ROWS)

    def outcome(unit):
        result = fit({"a": x[0] * unit, "b": x[1] * unit, "y": y * unit})
        model = srtool.load("out")
        structure = sorted(Shapes(model.columns).of(model.formula)), model.n_constants
        return structure, result["train_r2"], result["validation_r2"]

    plain = outcome(1)
    for unit in (1e-20, 1e20):
        scaled = outcome(unit)
        assert scaled[0] == plain[0]
        assert scaled[1:] == pytest.approx(plain[1:], abs=1e-3)


def test_levels_match_as_numbers_and_an_unseen_one_is_reported(command, predict, rng):
    kind = np.arange(ROWS) % 2
    frame = pd.DataFrame({"kind": pd.Categorical(kind), "x": rng.uniform(1, 5, ROWS)})
    regressor = srtool.SymbolicRegressor(effort="quick").fit(frame, frame["x"] + 3 * kind)
    regressor.save("out/model.json")
    rows, notices = predict({"kind": [0.0, 1.0, 2.0], "x": 2})
    assert list(rows["prediction"][:2]) == pytest.approx([2, 5])
    assert "Unseen levels in 'kind'" in notices and "'2'" in notices


@pytest.mark.parametrize("seed", range(3))
def test_an_outlier_decides_nothing_and_is_pointed_out(fit, predict, seed):
    rng = np.random.default_rng(seed)
    wind = rng.uniform(0, 30, ROWS)
    y = 20 - 0.4 * wind + rng.normal(0, 0.5, ROWS)
    wind[17] = 1048
    result = fit({"wind": wind, "y": y})
    assert any("fit: row 18 ('wind' is 1048)" in notice for notice in result["notices"])
    assert not srtool.load(result["model"]).validation.clearly_better
    assert list(predict({"wind": [5, 25]})[0]["prediction"]) == pytest.approx([18, 10], abs=0.4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace('"value": ', '"value": -', 1), "edited"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer"),
    ],
)
def test_a_damaged_model_file_is_refused(command, line, damage, message):
    line.write_text(damage(line.read_text("utf-8")), "utf-8")
    status, out, _ = command("predict", str(line), "fit.csv")
    assert message in status and "\n" not in status and not out


def test_a_full_disk_leaves_the_earlier_model(command, line, monkeypatch):
    def write_half(path, text, **_):
        path.write_bytes(text[: len(text) // 2].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = line.read_bytes()
    monkeypatch.setattr(Path, "write_text", write_half)
    status, _, _ = command("fit", "fit.csv", "--formula", "p*a", "--no-report", "--out", "out")
    assert status == "error: No space left on device"
    assert line.read_bytes() == earlier and os.listdir("out") == ["model.json"]


def test_a_kill_while_saving_leaves_the_earlier_model(line):
    program = """
import dataclasses, os, signal, srtool
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
dataclasses.replace(srtool.load("out"), target="other").save("out/model.json")
"""
    earlier = line.read_bytes()
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert line.read_bytes() == earlier


def test_a_cell_that_starts_with_an_equals_sign_stays_text(line, predict):
    assert predict({"a": [2], "b": [1], "note": ["=1+1"]})[0]["note"][0] == "'=1+1"


def test_the_example_gives_one_formula_however_it_is_saved(command):
    frame = srtool.read_table(Path(__file__).parents[2] / "examples/weather.csv")
    frame = frame[250:400]
    frame.to_csv("clean.csv", index=False)
    german = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    Path("other.csv").write_text("Wetter für 2013\n\n" + german + ";;\n", "cp1252", newline="\r\n")
    options = ("--effort", "quick", "--max-terms", "2", "--no-report", "--json")
    clean, other = (json.loads(command("fit", f, *options)[1]) for f in ("clean.csv", "other.csv"))
    assert clean["front"] == other["front"] and clean["used_inputs"]


def test_a_table_whose_only_input_is_a_category_gets_its_means(fit, predict, rng):
    unit = rng.choice(["feet", "metres"], ROWS)
    fit({"unit": unit, "width": np.where(unit == "feet", 44, 16) * rng.gamma(9, 1 / 9, ROWS)})
    table, _ = predict({"unit": ["feet", "metres"]})
    assert table.prediction.tolist() == pytest.approx([44, 16], rel=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_a_subject_s_number_is_a_level_and_no_quantity(fit, predict, seed):
    rng = np.random.default_rng(seed)
    subject, dose = np.repeat(np.arange(1, 17), 8), rng.uniform(0, 5, 128)
    y = 2 * dose + rng.normal(0, 3, 17)[subject] + rng.normal(0, 0.3, 128)
    fit({"Subject": subject, "dose": dose, "y": y})
    table, notices = predict({"Subject": [17, 500], "dose": [2, 2]})
    assert table.prediction[0] == table.prediction[1]
    assert "'Subject' is new or blank in 2" in notices
