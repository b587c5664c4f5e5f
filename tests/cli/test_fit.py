import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import srtool
from srtool.cli import app
from srtool.search import run

QUICK = ("--effort", "quick", "--no-report")


@pytest.fixture
def table(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 5, (60, 2)), columns=["x", "it's $z"])
    frame["y"] = 2 * frame["it's $z"] + 0.1 * frame["x"] + rng.normal(0, 0.02, 60)
    frame.loc[5, "y"] = np.nan
    frame.to_csv("my data.csv", index=False)
    return frame


def test_json_is_one_object_and_the_model_is_the_estimator_s(command, table):
    status, out, err = command("fit", "my data.csv", *QUICK, "--json", "--seed", "3", "--out", "o")
    result = json.loads(out)
    assert status == 0 and "Target: y" in err
    assert (result["target"], result["inputs"]) == ("y", ["x", "it's $z"])
    assert (result["rows_used"], result["rows_skipped"], result["periods"]) == (59, 1, [])
    assert min(result["train_r2"], result["validation_r2"]) > 0.99

    frame = srtool.read_table("my data.csv")
    regressor = srtool.SymbolicRegressor(random_state=3, effort="quick")
    model = regressor.fit(frame.drop(columns="y"), frame["y"]).model_
    assert (result["formula"], result["parameters"]) == (model.formula_text, model.n_constants)
    np.testing.assert_array_equal(srtool.load("o/model.json").predict(frame), model.predict(frame))


def test_the_printed_command_excludes_an_input_that_explains_nearly_everything(command, table):
    _, out, _ = command("fit", "my data.csv", *QUICK, "--max-terms", "2", "--out", "first")
    assert "gradient boosting" in out and "explains nearly everything" in out
    (line,) = (line for line in out.splitlines() if line.startswith("  srtool fit"))
    result = json.loads(command(*shlex.split(line)[1:], "--json")[1])
    assert (result["target"], result["inputs"]) == ("y", ["x"])
    assert srtool.load(result["model"]).settings["max_terms"] == 2
    assert len(srtool.load("first/model.json").columns) == 2


def test_the_default_folder_never_overwrites_a_different_result(command, table):
    def folder(formula):
        out = command("fit", "my data.csv", *QUICK, "--json", "--formula", formula)[1]
        return Path(json.loads(out)["model"]).parent

    first, second, again = folder("a*x"), folder("a*x + b"), folder("a*x")
    assert first == again == Path("srtool-results/my-data-y") != second
    assert [srtool.load(f / "model.json").n_constants for f in (first, second)] == [1, 2]


def test_a_report_is_written_and_never_outlives_its_model(command, table):
    assert command("fit", "my data.csv", "--formula", "a*x + b", "--out", "o")[0] == 0
    assert "<html" in Path("o/report.html").read_text(encoding="utf-8")
    command("fit", "my data.csv", *QUICK, "--formula", "a*x", "--out", "o")
    assert os.listdir("o") == ["model.json"]


def test_an_own_formula_has_named_constants_and_its_options_are_saved(command, table):
    table.assign(site=np.arange(60) % 6, error=0.1).to_csv("t.csv", index=False)
    formula = 'y = k*"it\'s $z" + m*x'
    options = ["--formula", formula, "--start", "k=1", "--group", "SITE", "--sigma", "5"]
    result = json.loads(command("fit", "t.csv", *QUICK, "--json", *options)[1])
    assert result["inputs"] == ["x", "it's $z"] and "groups" in result["validation"]["method"]
    k = result["constants"]["k"]
    assert 0 < abs(k["value"] - 2) < 4 * k["standard_error"] < 0.02
    settings = srtool.load(result["model"]).settings
    assert [settings[name] for name in ("start", "group", "sigma")] == [{"k": 1}, "site", "error"]


def test_a_time_limit_keeps_a_formula_and_says_why_there_is_no_score(command, table):
    status, out, _ = command("fit", "my data.csv", *QUICK, "--json", "--time-limit", "1e-9")
    result = json.loads(out)
    assert (status, result["validation_r2"]) == (0, None)
    assert "time limit" in result["validation"]["reason"]
    assert np.isfinite(srtool.load(result["model"]).predict(table)).all()


def test_ctrl_c_saves_the_best_formula_so_far(command, table, monkeypatch):
    search = run.find_formulas

    def interrupted_search(*arguments):
        signal.raise_signal(signal.SIGINT)
        return search(*arguments)

    monkeypatch.setattr(run, "find_formulas", interrupted_search)
    handler = signal.getsignal(signal.SIGINT)
    status, out, _ = command("fit", "my data.csv", "--out", "o")
    assert status == 130 and "interrupted" in out
    assert srtool.load("o/model.json").validation.r2 is None
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_terminal_is_asked_for_the_target_of_a_wide_table(command, monkeypatch):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 7)), columns=list("abcdefg"))
    wide.to_csv("wide.csv", index=False)
    words = ("fit", "wide.csv", *QUICK, "--json", "--formula", "k*a")
    assert json.loads(command(*words)[1])["target"] == "g"
    answers = iter(["nonsense", "3"])
    monkeypatch.setattr("typer.prompt", lambda *_, **__: next(answers))
    monkeypatch.setattr("srtool.cli.fit_formula._at_terminal", lambda: True)
    assert json.loads(command(*words)[1])["target"] == "c"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["short.csv"], "too few rows"),
        (["my data.csv", "--target", "yy"], "did you mean 'y'"),
        (["my data.csv", "--seed", "-1"], "--seed must be"),
        (["my data.csv", "--max-terms", "0"], "--max-terms must be"),
        (["my data.csv", "--formula", "a*x", "--start", "a"], "NAME=NUMBER"),
        (["my data.csv", "--time-of-day", "x"], "no timestamps"),
        (["my data.csv", "--out", "short.csv/result"], "is a file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, table, words, message):
    table.head(3).to_csv("short.csv", index=False)
    status, _, _ = command("fit", *words)
    assert message in status and "\n" not in status
    assert sorted(os.listdir()) == ["my data.csv", "short.csv"]


def test_help_groups_the_options(command):
    out = command("fit", "--help")[1]
    assert out.index("What you know:") < out.index("--increasing") < out.index("Reading the file:")


def test_help_imports_no_heavy_library():
    program = (
        "import sys, srtool.cli; print({'numpy', 'pandas', 'numba', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["model.json", "report.html", "report.json"])
def test_someone_s_own_file_is_neither_replaced_nor_deleted(command, table, name):
    words = ("fit", "my data.csv", "--out", "o", "--formula")
    command(*words, "a*x", "--no-report")
    Path("o", name).write_text('{"mine": true}')
    assert f"{name} " in command(*words, "a*x + b")[0]
    status = command(*words, "a*x + b", "--no-report")[0]
    assert (status == 0) == (name != "model.json")
    assert Path("o", name).read_text() == '{"mine": true}'


def test_the_formula_is_printed_before_it_is_validated(command, table, monkeypatch, capsys):
    def validated(model, *_):
        printed.append(capsys.readouterr().out)
        return model

    printed = []
    monkeypatch.setattr("srtool.pipeline.fit._validated", validated)
    out = command("fit", "my data.csv", *QUICK, "--formula", "a*x")[1]
    assert "\ny = " in printed[0] and "Training R²" in out


def test_every_flag_that_steers_the_fit_is_a_keyword_and_is_saved(command, table):
    keywords = set(srtool.SymbolicRegressor().get_params())
    flags = {option.name for option in typer.main.get_command(app).commands["fit"].params}
    assert keywords - flags == {"validate", "warm_start"}
    command("fit", "my data.csv", *QUICK, "--formula", "a*x", "--out", "o")
    assert keywords - set(srtool.load("o").settings) == {"n_jobs", "warm_start"}


def test_several_files_are_one_group_each(command):
    for slope in (2, 5):
        pd.DataFrame({"t": range(8), "y": slope * np.arange(8)}).to_csv(
            f"run{slope}.csv", index=False
        )
    command("fit", "run2.csv", "run5.csv", *QUICK, "--formula", "k*t", "--out", "o")
    rows = pd.DataFrame({"t": 1, "file": ["run5", "run2"]})
    np.testing.assert_allclose(srtool.load("o").predict(rows), [5, 2])


def test_a_text_target_is_classified_and_json_says_so(command, table):
    table.assign(y=np.where(table["x"] + table.index % 3 > 4, "yes", "no")).to_csv(
        "t.csv", index=False
    )
    words = ("fit", "t.csv", *QUICK, "--target", "y", "--formula", "a + b*x")
    assert 'P(y == "yes") = logistic(a + b*x)' in command(*words)[1]
    result = json.loads(command(*words, "--json")[1])
    assert (result["family"], result["classes"]) == ("binary", ["no", "yes"])
    assert result["validation"]["measures"]["AUC"] > 0.8 and 0 < result["validation_r2"] < 1


def test_a_search_starts_from_an_earlier_model_and_uses_a_defined_function(command):
    x = np.linspace(-6, 6, 40)
    pd.DataFrame({"x": x, "y": 3 * x / (1 + abs(x))}).to_csv("t.csv", index=False)
    define = ("--define", "sat(u) = u/(1 + abs(u))")
    command("fit", "t.csv", *QUICK, *define, "--formula", "a*sat(x)", "--out", "first")
    for words in (("--from", "first"), define):
        command("fit", "t.csv", *QUICK, *words, "--functions", "", "--max-terms", "1", "--out", "o")
        np.testing.assert_allclose(srtool.load("o").predict(np.array([[1.0]])), [1.5], rtol=1e-6)
