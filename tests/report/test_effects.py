"""Effects against an independent fit, and the tables that carry them away."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from srtool import SymbolicClassifier, SymbolicRegressor
from srtool.interpret import Explanation
from srtool.report.copies import constant_copies, effect_copies
from srtool.report.effects import effects, provenance
from srtool.report.names import Names


def typed(formula, frame, **options):
    model = SymbolicRegressor(formula=formula, **options).fit(frame.iloc[:, :-1], frame.y).model_
    return Explanation(model, frame)


def test_ratios_and_gains_are_those_of_an_ordinary_logistic_regression(voyage):
    api = pytest.importorskip("statsmodels.api")
    explanation, frame = Explanation(*voyage), voyage[1]
    female, lower = 1.0 * (frame.sex == "f"), 1.0 * (frame.deck == "B")
    design = np.column_stack([np.ones(900), female, lower, female * lower, frame["=1+1"]])
    whole = api.Logit(1.0 * (frame.y == "yes"), design).fit(disp=0)
    rows = explanation.changes.query("input != 'deck'")
    assert list(rows["where_level"].fillna("")) == ["A", "B", ""]
    wanted = whole.t_test([[0, 1, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0, 0, 0, 1]])
    figures = np.column_stack([wanted.effect, wanted.conf_int()])
    assert rows[["change", "low", "high"]].to_numpy() == approx(figures, abs=2e-3)
    assert list(rows["in_formula"]) == approx([1.6, 0.8, 0.2])

    fewer = (api.Logit(whole.model.endog, np.delete(design, k, axis=1)) for k in range(1, 5))
    gains = [whole.prsquared - model.fit(disp=0).prsquared for model in fewer]
    assert list(explanation.origins["gain"]) == approx(gains, abs=1e-4)
    assert list(explanation.origins["step"]) == [0, 0, 2, 1]
    known = explanation.origins.dropna(subset="recurs").set_index("shape")["recurs"]
    assert known.to_dict() == voyage[0].stability.constituents


def test_on_another_table_the_effects_are_the_formulas_own_and_say_so(voyage):
    explanation = Explanation(voyage[0], voyage[1][:300])
    assert explanation.changes["change"].equals(explanation.changes["in_formula"])
    assert explanation.changes["low"].isna().all()
    assert "may have shrunk" in provenance(explanation)


def test_a_bend_is_compared_at_a_low_and_a_high_value():
    frame = pd.DataFrame({"x": np.arange(101.0)}).assign(y=lambda f: (f.x - 50) ** 2)
    rows = typed("a*(x - b)**2", frame).changes
    assert rows[["level", "reference"]].to_numpy().tolist() == [["10", "50"], ["90", "50"]]
    assert list(rows["change"]) == approx([1600, 1600])


def test_a_trend_is_given_apart_from_its_cycle():
    frame = pd.DataFrame({"t": np.arange(200.0)}).assign(y=lambda f: f.t / 100 + 5 * np.sin(f.t))
    assert list(typed("a*t + b*sin(t)", frame).changes["change"]) == approx([0.01])


def test_every_input_of_every_class_has_an_effect():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["u", "v"])
    scores = np.c_[np.zeros(300), 3 * frame.u, 3 * frame.v] + rng.gumbel(size=(300, 3))
    y = pd.Series(np.array(list("abc"))[scores.argmax(axis=1)], name="y")
    model = SymbolicClassifier(effort="quick", n_jobs=1).fit(frame, y).model_
    rows = Explanation(model, frame.assign(y=y)).changes
    assert set(rows["input"]) == {"u", "v"}
    assert (rows["low"] < rows["high"]).all()
    for row in rows[rows["level"].isna() & rows["where"].isna()].to_dict("records"):
        moved = frame[:1].assign(**{row["input"]: frame[row["input"]][0] + 1})
        rises = np.log(model.predict_proba(moved) / model.predict_proba(frame[:1]))[0]
        own, base = (rises["abc".index(row[key])] for key in ("class", "reference_class"))
        assert own - base == approx(row["in_formula"], abs=1e-6)


@pytest.fixture(scope="module")
def tables(voyage):
    """The copies of two tables, one of them long and awkwardly named."""
    explanation = Explanation(*voyage)
    names = ["=1+1", '"=1+1"', "-x\ty", "50% of a_b & {c}$ 温度", "a_long_name*" * 20, "word " * 40]
    constants = pd.DataFrame({"group": "@A1", "name": names * 10, "value": -1.234567e-12})
    constants = constants.assign(standard_error=3e-15, low=-np.inf, high=None)
    own = [replace(effect, reference="#\\") for effect in effects(explanation)]
    return constant_copies(constants), effect_copies(own, Names(voyage[0]), "95% sure")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdfLaTeX")
def test_a_table_compiles_and_fits_an_a4_page(tables, tmp_path):
    head = "\\documentclass[a4paper]{article}\\usepackage{amsmath}\\begin{document}\n"
    body = "\n".join(latex.text for _, latex in tables)
    (tmp_path / "a.tex").write_text(head + body + "\\end{document}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-600:]
    assert not re.findall(rb"Overfull.*", done.stdout)
    assert r"$-1.2346 \times 10^{-12}$ & $3 \times 10^{-15}$ & $-\infty$" in body


@pytest.mark.skipif(not shutil.which("soffice"), reason="no LibreOffice")
def test_a_spreadsheet_keeps_names_as_text_and_reads_the_numbers(tables, tmp_path):
    (tmp_path / "cells.csv").write_text(tables[0][0].text, "utf-8")
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    # Tab-separated UTF-8, whose formulas are worked out as they are on pasting.
    command += ["--infilter=CSV:9,34,76,1,,0,false,true,false,false,false,0,true"]
    command += ["--convert-to", "csv:Text - txt - csv (StarCalc):9,34,76", "--outdir", "done"]
    subprocess.run([*command, "cells.csv"], cwd=tmp_path, check=True, capture_output=True)
    (done,) = (tmp_path / "done").iterdir()
    rows = list(csv.reader(done.read_text("utf-8").splitlines(), "excel-tab"))
    assert [row[1].lstrip("'") for row in rows[1:3]] == ["=1+1", '"=1+1"']
    assert float(rows[1][2]) == approx(-1.234567e-12, rel=0.01, abs=0)
