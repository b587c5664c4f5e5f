"""On a later table, the report, the quantiles and the printed formula agree with `predict`."""

import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import srtool
from srtool.columns import Column, describe_columns, with_derived
from srtool.formula.expression import Call, Offset, add
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.interpret import Explanation
from srtool.interpret.contrasts import cells
from srtool.likelihoods.limits import CensoredLogNormal, CensoredNormal
from srtool.model.model import Model
from srtool.model.records import Centiles, Entry
from srtool.report import controls
from srtool.report.page import page_context

LINE = "--formula", "a + b*x"


def table(rows=90):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 5, rows), "site": np.resize(list("abc"), rows)})
    return frame.assign(y=frame.x + 2 * (frame.site == "b") + rng.normal(0, 0.3, rows))


def model_of(text, frame):
    columns = with_derived(frame, describe_columns(frame, list(frame.columns[:-1])))
    return Model("y", columns, (Entry(parse_formula(text, columns), 0.9),), 0)


@pytest.fixture
def fit(command):
    def fit(rows, *options):
        rows.to_csv("rows.csv", index=False)
        usual = "--target", "y", "--jobs", "1", "--no-report", "--out", "out"
        assert command("fit", "rows.csv", *usual, *options)[0] == 0
        return srtool.load("out")

    return fit


@pytest.fixture
def report(command):
    def report(rows):
        rows.to_csv("later.csv", index=False)
        status = command("report", "out", "later.csv", "--out", "page")[0]
        return status or json.loads(Path("page/report.json").read_text(encoding="utf-8"))

    return report


def test_evaluate_weighs_rows_by_their_spread_as_the_fit_does(fit, command):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 300)
    rows = pd.DataFrame({"x": x, "y": 2 * x + rng.normal(0, 0.1 * np.exp(x))})
    model = fit(rows, *LINE, "--spread")
    scores = json.loads(command("evaluate", "out", "rows.csv", "--json")[1])
    assert scores["r2"] == approx(model.entry.train_r2, abs=0.03)


def test_new_groups_under_a_detection_limit_are_scored_with_their_own_spread(fit):
    rng = np.random.default_rng(0)
    x, site = rng.uniform(0, 4, 300), np.arange(300) % 20
    y = x + rng.normal(size=20)[site] + rng.normal(0, 0.2, 300)
    cells = np.where(y < 0.5, "<0.5", y.round(3).astype(str))
    rows = pd.DataFrame({"x": x, "site": [f"s{number}" for number in site], "y": cells})
    model = fit(rows, "--family", "normal", "--effort", "quick")
    assert 0.3 < model.new_groups.r2 < 0.7 < model.validation.r2


def test_the_report_scores_the_rows_that_evaluate_scores(fit, report, command):
    rows = table().assign(count=np.arange(90) % 7 + 1)
    fit(rows, "--formula", 'a + b*x + c*[site == "b"]', "--weight", "count")
    later = rows[:40].rename(columns={"count": "Count"})
    later.loc[:4, "x"], later.loc[5:9, "site"] = np.nan, "new"
    numbers = report(later)
    scores = json.loads(command("evaluate", "out", "later.csv", "--json")[1])
    assert numbers["data"] == {"rows": 40, "r2": approx(scores["r2"]), "is_training": False}
    assert (
        "'x' is missing in 5 of 40 rows, which get a typical value for it." in numbers["cautions"]
    )
    assert {row["level"] for row in numbers["changes"]} <= {None, *"abc"}


def test_levels_have_their_own_r2_and_a_score_that_is_no_column(fit, report, command):
    rows = table().rename(columns={"x": "score"})
    rows["y"] = pd.cut(rows.y, [-9, 3, 4.5, 99], labels=["lo", "mid", "hi"])
    model = fit(rows, "--formula", "a + b*score", "--order", "lo,mid,hi")
    assert report(rows)["data"]["r2"] == approx(model.entry.train_r2)
    shown, cut = command("show", "out")[1], f"{model.family.cuts[1]:.4g}"
    assert "latent_score = a + b*score" in shown and f"logistic(latent_score - {cut})" in shown
    assert rf" - {cut}\right)" in command("export", "out", "--rounded")[1]


def test_an_event_code_that_the_fit_lacked_is_not_taken_as_censored(fit, report, command):
    rows = table().rename(columns={"x": "risk"}).assign(state=["dead", "alive"] * 45)
    fit(rows, "--formula", "b*risk", "--event", "state=dead")
    assert "latent_risk = " in command("show", "out")[1]
    assert "'state' has 'died'" in report(rows[:50].replace("dead", "died"))


@pytest.mark.parametrize(("option", "label"), [("--by", "7b"), ("--categorical", "spare")])
def test_a_rare_label_among_numbers_is_a_level(fit, option, label):
    rows = table().drop(columns="site").assign(tank=[label] * 6 + [1, 2, 3] * 28)
    model = fit(
        rows, "--formula", "a + b*x" if option == "--by" else "a[tank] + b*x", option, "Tank"
    )
    assert label in model.columns[-1].levels and model.rows_used == 90


def test_a_new_groups_quantiles_are_the_limits_of_its_interval(fit, report):
    model = fit(table(), *LINE, "--by", "site")
    rows = pd.DataFrame({"x": [2.0, 4.0, 3.0], "site": ["new", None, "a"]})
    limits = np.transpose(model.predict_interval(rows, 0.9))
    quantiles = model.predict_quantiles(rows, [0.001, 0.05, 0.5, 0.7, 0.95, 0.999])
    assert quantiles[:2, [1, 4]] == approx(limits[:2]) and (np.diff(quantiles) > 0).all()
    assert np.ptp(quantiles[2]) < np.ptp(limits[0])
    assert model.z_scores(rows.assign(y=quantiles[:, 3])) == approx([0.5244] * 3, abs=1e-4)
    assert report(table().drop(columns="site"))["data"]["rows"] == 90


@pytest.mark.parametrize("kind", [CensoredNormal, CensoredLogNormal])
def test_a_new_group_widens_the_interval_under_detection_limits(kind):
    model, family = model_of("x", table()), kind(shape=(-np.log(0.3),))
    body = add(model.formula.expression, Offset(1, (0.0, 1.0), (-0.4, 0.4)))
    formula = Formula(Call("exp", body) if family.is_logarithmic else body)
    model = replace(model, front=(Entry(formula, 0.9),), family=family)
    limits = model.predict_interval(pd.DataFrame({"x": 2.0, "site": ["a", "new"]}), 0.9)
    lower, upper = np.log(limits) if family.is_logarithmic else limits
    assert upper - lower == approx(2 * 1.644854 * np.array([0.3, 0.5]))


def test_a_solution_reads_the_target_as_the_fit_did(fit, command):
    rows = table()
    rows.loc[0, "y"] = -9999
    model = fit(rows, *LINE)
    solved = model.solve(rows, "x")["x"]
    assert model.target_columns[0].codes == (-9999,) and np.isnan(solved[0])
    model = replace(model, target_unit="kg")
    model = replace(model, target_columns=(Column("y", unit="kg", file_unit="g"),))
    rows.attrs["units"] = {"y": "g"}
    assert model.solve(rows[1:], "x")["x"].tolist() == approx(solved[1:].tolist(), nan_ok=True)


@pytest.fixture
def centiles():
    rows = table().assign(site=np.linspace(1, 2, 90)).rename(columns={"site": "w"})
    model = model_of("x", rows)
    sd, skew = (parse_formula(text, model.columns) for text in ("w", "0"))
    return replace(model, front=(replace(model.entry, centiles=Centiles(sd, skew, 1, 0)),)), rows


def test_an_input_of_the_centiles_alone_is_noted_and_named(centiles):
    model, rows = centiles
    later = pd.DataFrame({"x": 2.0, "w": [1.5, None, 9]})
    assert model.notes(later).tolist() == ["", "missing: w", "out of range: w"]
    assert model.notes(later[["x"]]).tolist() == [""] * 3
    findings = " ".join(page_context(Explanation(model, rows))["findings"])
    assert "Only its centiles depend on w." in findings and "does not use" not in findings


@pytest.mark.skipif(not shutil.which("node"), reason="no Node.js")
def test_try_it_fills_an_empty_box_and_has_the_centiles_interval(centiles):
    model, explanation = centiles[0], Explanation(*centiles)
    script = controls.script(explanation, controls.controls(explanation))
    script = "".join(
        [
            script.partition("// One control")[0],
            "const inputs = settings.inputs;",
            re.search("function lookUp.*(?=function update)", script, re.S)[0],
            "const { values, lower, upper } = answer(formulas[0], { x: null, w: 1.3 });",
            "console.log(values[0], lower, upper);",
        ]
    )
    done = subprocess.run(["node"], input=script, capture_output=True, text=True, check=True)
    row = pd.DataFrame({"x": [np.nan], "w": 1.3})
    expected = np.ravel([model.predict(row), *model.predict_interval(row)])
    assert np.loadtxt(io.StringIO(done.stdout)) == approx(expected, rel=1e-3)


def test_a_weekdays_effect_names_the_day():
    rows = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=60)}).assign(y=np.arange(60.0))
    model = model_of("4*[weekday(t) == Sunday]", rows)
    findings = page_context(Explanation(model, rows))["findings"]
    assert "Against weekday(t) = Monday, predicted y is 4 higher for Sunday." in findings


@pytest.mark.parametrize("kind", ["time", "time_of_day"])
def test_the_rows_of_a_curve_keep_their_hour_in_summer(kind):
    column = Column("t", kind, origin="2024-07-01T00:00:00", zone="Europe/Berlin")
    hours = np.arange(0.5, 24) if kind == "time_of_day" else np.arange(0.5, 9000, 101)
    assert column.encode(pd.Series(cells(column, hours))) == approx(hours)
