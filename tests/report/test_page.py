import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from srtool import SrtoolError, SymbolicClassifier, SymbolicRegressor
from srtool.interpret import Explanation
from srtool.report import plots, remove_report, write_report
from srtool.report.cautions import cautions
from srtool.report.effects import effects
from srtool.report.names import Names
from srtool.report.page import page_context
from srtool.report.wording import percent


def numbers_beside(page):
    return json.loads(page.with_suffix(".json").read_text(encoding="utf-8"))


def explained(formula, frame, estimator=SymbolicRegressor, **options):
    """The target is the last column."""
    model = estimator(formula=formula, **options).fit(frame.iloc[:, :-1], frame.iloc[:, -1]).model_
    return Explanation(model, frame)


def test_the_findings_state_the_truth(page):
    numbers = numbers_beside(page)
    said = " ".join(numbers["findings"])
    assert "matters most is <b>x</b>" in said
    assert re.search(
        r"each rise of 1 in <b>x</b>, predicted 温度 is (4|3\.99\d?|4\.00\d) lower", said
    )
    assert re.search(r"A cycle of 5(\.0+)? in a_b\$c\$ swings by ±(2|1\.99)", said)
    assert numbers["validation"]["r2"] > 0.99
    assert numbers["cautions"] == []


def test_the_first_plot_is_the_curve_and_each_has_a_text_alternative(page):
    drawn = re.findall(r"<figure>\s*<svg([^>]*)>", page.read_text(encoding="utf-8"))
    assert len(drawn) > 5
    assert all(re.match(r' role="img" aria-label="Plot of [^"]+\. [^"]*\d', svg) for svg in drawn)
    assert "The fitted curve runs" in drawn[0]


def test_findings_speak_in_the_users_units_and_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"Flipper Length (mm)": rng.uniform(170, 230, 80), "Sex": rng.choice(["F", "M"], 80)}
    )
    frame["Body Mass (g)"] = 19 * frame.iloc[:, 0] + 440 * (frame.Sex == "M") + rng.normal(size=80)
    said = page_context(explained('a + b*"Flipper Length (mm)" + c*[Sex == "F"]', frame))[
        "findings"
    ]
    said = re.sub(r" \(.*?\)", "", " ".join(said))
    assert "For each rise of 1 mm in Flipper Length, predicted Body Mass is 18.99 g higher." in said
    assert "Against Sex = M, predicted Body Mass is 440 g lower for F." in said


def test_a_power_law_is_stated_by_doublings():
    frame = pd.DataFrame({"x": np.geomspace(0.01, 1000, 40)}).assign(y=lambda f: 3 * f.x**0.75)
    said = page_context(explained("a*x**b", frame))["findings"][0]
    assert said.startswith("For each doubling in x, predicted y is 1.68")


def test_odds_ratios_are_those_of_the_constants():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(20, 80, 400), "arm": rng.choice(["a", "a", "b"], 400)})
    risk = 1 / (1 + np.exp(3 - 0.05 * frame.age - (frame.arm == "b")))
    frame["ill"] = np.where(rng.random(400) < risk, "yes", "no")
    explanation = explained('logistic(c + b*age + t*[arm == "b"])', frame, SymbolicClassifier)
    constants = explanation.constants.set_index("name")
    rows = {row.input: row for row in effects(explanation)}
    assert rows["arm"].change == "b, against a"
    for name, constant in (("age", constants.loc["b"]), ("arm", constants.loc["t"])):
        wanted = constant.value + np.array([0, -1.96, 1.96]) * constant.standard_error
        shown = list(map(float, rows[name].texts()[:3]))
        assert shown == approx(np.exp(wanted), rel=0.03)
    assert explanation.contributions["share"].sum() == approx(1)


def test_classes_get_their_checks_on_the_table_given(tmp_path):
    frame = pd.DataFrame(
        {"x": np.arange(40.0), "y": ["no"] * 18 + ["yes", "no"] * 2 + ["yes"] * 18}
    )
    model = explained("logistic(a + b*x)", frame, SymbolicClassifier).model
    text = write_report(model, frame[10:], tmp_path).read_text(encoding="utf-8")
    table = re.search(r'(?s)<table id="confusion".*?</table>', text)[0]
    assert re.findall(r">(\d+)</td>", table) == ["9", "1", "1", "19"]
    assert "Calibration on the rows of this table" in text
    assert "The area under the curve is 0.98" in text


def test_another_table_is_scored_on_its_own_rows(awkward, tmp_path):
    model, frame = awkward
    other = frame[:100].assign(**{"<b>x</b>": frame["<b>x</b>"][:100] + 10})
    numbers = numbers_beside(write_report(model, other, tmp_path))
    misses = other["温度"] - model.predict(other)
    r2 = 1 - (misses**2).mean() / other["温度"].var(ddof=0)
    assert numbers["data"] == {"rows": 100, "r2": approx(r2), "is_training": False}
    poor, covered, outside = numbers["cautions"][:3]
    assert poor.startswith("It predicts the 100 rows of this table no better than their own mean")
    assert covered == "Only 0% of these rows are inside their 90% intervals."
    assert outside == "Outside the training range: 100 of 100 rows."
    assert not re.search("in ten|of this table", " ".join(numbers["findings"]))


def test_the_rows_of_the_fit_are_recognised_whatever_their_score():
    frame = pd.DataFrame({"x": np.arange(30.0)}).assign(y=lambda f: 2 * f.x)
    frame.loc[3, "y"] = frame.loc[7, "x"] = np.nan
    model = SymbolicRegressor(formula="a*x").fit(frame.dropna()[["x"]], frame.dropna().y).model_
    assert Explanation(model, frame).sample.is_training
    assert Explanation(model, frame[::-1]).sample.is_training
    # As many rows, with the same range and the same perfect score.
    assert not Explanation(
        model, frame.replace({"x": {5.0: 3.0}, "y": {10.0: 6.0}})
    ).sample.is_training


def test_a_constant_formula_says_that_it_explains_nothing(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 2)), columns=["x", "y"])
    model = explained("level", frame, validate=True).model
    numbers = numbers_beside(write_report(model, frame, tmp_path))
    assert numbers["findings"] == ["The formula is a constant: it uses no input."]
    assert "explains little or nothing" in numbers["cautions"][0]


def test_six_rows_get_a_caution_and_no_empty_section():
    frame = pd.DataFrame({"x": [1.0, 2, 3, 5, 7, 10], "y": [109.0, 149, 149, 191, 213, 224]})
    explanation = explained("a*(1 - exp(-b*x))", frame)
    assert cautions(explanation)[0].startswith("It rests on only 6 rows, for 2 fitted constants.")
    assert not {"frequencies", "lineage", "front"} & set(page_context(explanation)["sections"])


def test_the_one_level_that_matters_among_fifty_comes_first_beside_its_own_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sky": [f"kind {n}" for n in range(50)] * 6})
    frame["y"] = -5.0 * (frame.sky == "kind 37") + rng.normal(0, 0.1, 300)
    plot = plots.response(explained('a + b*[sky == "kind 37"]', frame), "sky")
    labels, dots = list(plot.y.ticks.values()), plot.marks[0]
    assert (labels[0], labels[-1]) == ("kind 37", "39 other levels")
    assert list(dots.x < -4) == list(dots.y.round() == 0)


def test_long_names_get_short_symbols_that_differ(awkward):
    full = [
        "Blast Furnace Slag (part 2)(kg in a mixture)",
        "Big Fat Sausages",
        "log(sales)",
        "C6H6(GT)",
    ]
    columns = tuple(replace(awkward[0].columns[0], name=name) for name in full)
    names = Names(replace(awkward[0], columns=columns))
    assert [names[name].symbol for name in full] == ["BFS₁", "BFS₂", "log(sales)", "C6H6(GT)"]
    assert [names[name].unit for name in full] == ["kg in a mixture", None, None, None]


def test_an_imperfect_fit_never_explains_all():
    assert [percent(share) for share in (0.82, 0.99999, 1 - 1e-9)] == [
        "82%",
        "99.999%",
        "over 99.9999%",
    ]


@pytest.mark.parametrize("name", ["report.html", "report.json"])
def test_someone_elses_file_is_neither_replaced_nor_removed(awkward, page, tmp_path, name):
    for own in page.parent.iterdir():
        (tmp_path / own.name).write_bytes(own.read_bytes())
    (tmp_path / name).write_text('{"target": "mine"}')
    with pytest.raises(SrtoolError, match="was not written by srtool"):
        write_report(*awkward, tmp_path)
    remove_report(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        name: '{"target": "mine"}'
    }


@pytest.mark.parametrize("search", ["guided", "evolution"])
def test_the_lineage_ends_in_the_chosen_formula(search, tmp_path):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.uniform(0, 6, 150), "site": rng.choice(["<i>", "b"], 150)})
    frame["y"] = np.sin(2 * frame["x"]) + 3 * (frame["site"] == "b") + rng.normal(0, 0.1, 150)
    regressor = SymbolicRegressor(search=search, effort="quick", max_terms=3)
    model = regressor.fit(frame[["x", "site"]], frame["y"]).model_
    page = write_report(model, frame, tmp_path)
    steps, text = numbers_beside(page)["lineage"], page.read_text(encoding="utf-8")
    assert len(steps) > 1
    assert steps[-1]["train_r2"] == approx(model.entry.train_r2, abs=1e-3)
    assert "&lt;i&gt;" in text
    # The search counts and scores otherwise than the front, so only the finished size is given.
    lineage = text[text.index('<section id="lineage"') : text.index("<footer>")]
    assert re.findall(r"(\d+) constants?", lineage) == [str(model.n_constants)]
