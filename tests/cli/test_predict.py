import csv
import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from srtool import load
from srtool.cli import app
from srtool.columns import Column
from srtool.formula.expression import Call, Input, Level, Ref, add, multiply
from srtool.formula.formula import Constant, Formula
from srtool.likelihoods import family_named
from srtool.model.model import Model
from srtool.model.records import Entry, Spread
from srtool.table import load_table

# y = 2·x, and y = 2·x + 10·[kind = 1]
SMALL = Formula(multiply(Ref(0), Input(0)), (Constant(2.0),))
LARGE = Formula(
    add(SMALL.expression, multiply(Ref(1), Level(1, 1))), (Constant(2.0), Constant(10.0))
)
SPREAD = Spread(Formula(Ref(0), (Constant(1.0),)), (0.5, 0.5), 100)
MODEL = Model(
    "y",
    (Column("x", low=1, high=5), Column("kind", "category", 0, 1, ("0", "1")), Column("X")),
    (Entry(SMALL, 0.5), Entry(LARGE, 0.9, spread=SPREAD)),
    chosen=1,
)


@pytest.fixture
def run(tmp_path):
    def run(text, *options, model=MODEL):
        model.save(tmp_path / "model.json")
        result = CliRunner().invoke(
            app, ["predict", str(tmp_path / "model.json"), "-", *options], input=text
        )
        result.rows = list(csv.DictReader(io.StringIO(result.stdout)))
        result.predictions = [row.get("prediction") for row in result.rows]
        return result

    return run


def test_columns_match_by_name_in_any_order(run):
    plain = run("x,kind\n1.50,0\n2,1\n")
    assert plain.stdout == "x,kind,prediction,prediction_note\n1.50,0,3,\n2,1,14,\n"
    assert plain.stderr == ""
    assert run("KIND ;other;x\n0.0;a;1,5\n1.0;b;2\n").predictions == plain.predictions


def test_every_row_keeps_its_place(run, monkeypatch):
    monkeypatch.setattr("srtool.table.formats.delimited.BLOCK_CHARACTERS", 40)
    result = run("x,kind\n" + "1,0\n2,0\n3,0\n,0\n,\nCalib,1\n4,0\n" * 5 + "1,2,3\n")
    assert result.predictions == ["2", "4", "6", "", "", "", "8"] * 5 + [""]
    assert "No prediction for 16 of 36 rows" in result.stderr


def test_an_empty_line_in_a_single_column_is_a_row(run):
    assert run("x\n1\n\n3\n\n", "--size", "1").predictions == ["2", "", "6"]


def test_rows_out_of_range_and_unseen_levels_are_reported(run):
    result = run("x,kind\n0,0\n-1,0\n1e6,0\n3,0\n")
    assert result.predictions == ["0", "-2", "2000000", "6"]
    assert "Outside the training range: 3 of 4 rows" in result.stderr
    result = run("x,kind\n3,7\n")
    assert result.predictions == ["6"]
    assert "Unseen levels in 'kind'" in result.stderr and "'7'" in result.stderr


def test_missing_columns_are_named(run):
    result = run("X,y\n1,2\n")
    assert "needs 'x', 'kind'" in str(result.exception)
    assert result.stdout == ""


def test_text_stays_text_in_a_spreadsheet(run):
    cells = ["=1+1", "@home", "-2+3", "+cmd", "-2.5", "-1e-3", "a,b", 'say "hi"']
    text = io.StringIO()
    csv.writer(text).writerows([["x", "kind", "=note"], *([-1, 0, cell] for cell in cells)])
    result = run(text.getvalue())
    assert [row["'=note"] for row in result.rows] == ["'" + c for c in cells[:4]] + cells[4:]
    assert {row["x"] for row in result.rows} == {"-1"}


def test_intervals_and_an_earlier_prediction_column(run):
    (row,) = run("x,kind,prediction\n2,0,99\n", "--interval", "0.9").rows
    assert list(row) == [
        "x",
        "kind",
        "prediction_7",
        "prediction",
        "lower",
        "upper",
        "prediction_note",
    ]
    assert list(row.values())[2:] == ["99", "4", "3.5", "4.5", ""]


def test_the_conventions_of_the_fit_apply(run, tmp_path):
    (tmp_path / "fit.csv").write_text(
        "x;y\n" + "".join(f"{n},5;1\n" for n in range(20)) + "-200;1\n" * 2
    )
    model = replace(MODEL, chosen=0, reading=load_table(tmp_path / "fit.csv").conventions)
    assert run("x;z\n1,250;0\n-200;0\n", model=model).predictions == ["2.5", ""]


def test_a_doubt_about_an_unused_column_does_not_matter(run):
    result = run('x,kind,day,time,cost\n1,0,01/02/2024,10:00,"1,234"\n')
    assert (result.predictions, result.stderr) == (["2"], "")


def test_a_closed_pipe_is_quiet(tmp_path):
    MODEL.save(tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text("x,kind\n" + "1,0\n" * 100_000)
    with subprocess.Popen(
        [sys.executable, "-m", "srtool", "predict", "model.json", "rows.csv"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline() == b"x,kind,prediction,prediction_note\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_input_that_only_the_interval_needs_is_named_and_its_gaps_are_counted(run):
    entry = Entry(SMALL, 0.5, spread=replace(SPREAD, scale=Formula(Input(2))))
    model = replace(MODEL, front=(entry,), chosen=0)
    assert run("x\n1\n", model=model).predictions == ["2"]
    refused = run("x\n1\n", "--interval", "0.9", model=model)
    assert "the interval's width needs 'X'" in str(refused.exception)
    result = run("x,X\n1,2\n1,\n", "--interval", "0.9", model=model)
    assert [row["upper"] for row in result.rows] == ["3", ""]
    assert "No interval for 1 of 2 rows" in result.stderr


def test_classes_come_with_their_probabilities(run):
    chance = Entry(Formula(Call("logistic", Input(0))), 0.5)
    model = replace(MODEL, front=(chance,), chosen=0, family=family_named("binary"))
    result = run("x,z\n1.0986122886681098,1\n,1\n", model=replace(model, classes=("no", "yes")))
    assert result.predictions == ["yes", ""]
    assert float(result.rows[0]["probability_no"]) == pytest.approx(0.25)
    (row,) = run("x\n1.0986122886681098\n", model=replace(model, classes=(1.0, 2.0))).rows
    assert (float(row["prediction"]), row["class"]) == (pytest.approx(1.75), "2")


def test_a_gap_is_filled_but_a_damaged_row_is_not(run):
    model = replace(MODEL, chosen=0, columns=(Column("x", fill=4.0), *MODEL.columns[1:]))
    text = "x,kind\n" + "1,0\n" * 3 + ",0\n1,2,3\n"
    assert run(text, model=model).predictions == ["2", "2", "2", "8", ""]


def test_the_exposure_is_used_if_the_file_has_it(run):
    model = replace(MODEL, chosen=0, denominator="years")
    assert run("x,Years\n1,10\n", model=model).predictions == ["20"]
    result = run("x\n1\n", model=model)
    assert (result.predictions, "'years'" in result.stderr) == (["2"], True)


@pytest.fixture
def standards(command):
    """A model of y = 2·x in one group, and y = 4·x in another."""
    rows = [
        f"{g},{x},{a * x + 0.1 * (-1) ** x}\n" for g, a in (("a", 2), ("b", 4)) for x in range(12)
    ]
    Path("fit.csv").write_text("g,x,y\n" + "".join(rows))
    words = ["--formula", "k*x", "--by", "g", "--no-report", "--jobs", "1", "--out", "fit"]
    assert not command("fit", "fit.csv", *words)[0]
    return load("fit/model.json")


def test_unknowns_are_read_off_the_curve(run, standards):
    result = run("g,Y\na,10\nb,10\na,\n", "--solve", "X", "--interval", "0.95", model=standards)
    first, second, blank = result.rows
    assert list(first) == ["g", "Y", "x", "lower", "upper", "note"]
    assert 4.8 < float(first["lower"]) < 5 < float(first["upper"]) < 5.2
    assert float(second["x"]) == pytest.approx(2.5, abs=0.01)
    assert (blank["x"], "missing" in result.stderr) == ("", True)
    assert "needs 'y'" in str(run("g,x\na,1\n", "--solve", "x", model=standards).exception)


def test_rows_of_no_group_get_the_common_curve_and_a_band(run, standards):
    (row,) = run("x\n1\n", "--confidence", "0.95", model=standards).rows
    assert float(row["prediction"]) == pytest.approx(3, abs=0.2)
    assert float(row["curve_lower"]) < 2 and float(row["curve_upper"]) > 4
