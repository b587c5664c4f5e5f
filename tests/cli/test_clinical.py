"""Ordered outcomes, centiles and effects, from the command to the report."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def trial(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(1, 9, 300), "arm": rng.choice(["a", "<i>b"], 300)})
    is_treated = table["arm"] == "a"
    table["size"] = 2 * table["age"] + is_treated + rng.normal(size=300) * table["age"] / 4
    codes = np.searchsorted([0, 2], 1.5 * is_treated + rng.logistic(size=300))
    table["grade"] = np.array(["fine", "<i>bad", "awful"])[codes]
    table.to_csv("trial.csv", index=False)
    return table


def fitted(command, *words):
    status, out, errors = command("fit", "trial.csv", "--out", "m", "--json", "--jobs", "1", *words)
    assert status == 0, errors
    page = Path("m/report.html").read_text(encoding="utf-8")
    assert "<i>b" not in page
    return json.loads(out), page


def predicted(command, *words):
    return pd.read_csv(io.StringIO(command("predict", "m", "trial.csv", *words)[1]))


def test_ordered_levels_with_an_effect(command, trial):
    words = "--target", "grade", "--order", "fine,<i>bad,awful", "--effect", "arm"
    result, page = fitted(command, *words, "--formula", 'b*[arm == "a"]')
    assert result["classes"] == ["fine", "<i>bad", "awful"]
    (ratio,), effect = result["odds_ratios"], result["effect"]
    assert effect["lower"] < np.exp(1.5) < effect["upper"]
    assert ratio["value"] == pytest.approx(effect["value"], rel=1e-4)
    assert 'id="levels"' in page and page.count("unmeasured confounder") == 1
    chances = predicted(command).filter(like="probability_")
    assert chances.mean().tolist() == pytest.approx(
        [np.mean(trial["grade"] == level) for level in result["classes"]], abs=0.005
    )


def test_centiles(command, trial):
    words = "--target", "size", "--spread", "--exclude", "grade", "--effort", "quick"
    result, page = fitted(command, *words, "--formula", 'c + d*age + b*[arm == "a"]')
    assert "age" in result["spread"]["sd"]
    assert page.count("97th centiles, where arm is") == 2 * 2  # the caption, and its button
    rows = predicted(command, "--quantile", "0.03", "--quantile", "0.97")
    assert ((rows["size"] < rows["q0.03"]) == (rows["z"] < -1.8808)).all()
    assert 0.9 < rows["size"].between(rows["q0.03"], rows["q0.97"]).mean() < 0.98
    assert "z" in predicted(command)
    trial.drop(columns="size").to_csv("trial.csv", index=False)
    assert "z" not in predicted(command, "--quantile", "0.5")


def test_a_level_that_the_order_lacks_is_one_clear_error(command, trial):
    message, *_ = command("fit", "trial.csv", "--target", "grade", "--order", "fine,awful")
    assert message.endswith("the order lacks '<i>bad', which the target 'grade' has")


def test_a_level_may_be_written_as_a_limit(command, trial):
    trial["grade"] = trial["grade"].map({"fine": "<1", "<i>bad": "1", "awful": ">1"})
    trial.to_csv("trial.csv", index=False)
    words = "--target", "grade", "--order", "<1,1,>1", "--formula", 'b*[arm == "a"]'
    assert fitted(command, *words)[0]["classes"] == ["<1", "1", ">1"]
    chances = predicted(command).filter(like="probability_").mean()
    shares = trial["grade"].value_counts(normalize=True)[["<1", "1", ">1"]]
    assert chances.tolist() == pytest.approx(shares.tolist(), abs=0.005)
    assert json.loads(command("evaluate", "m", "trial.csv", "--json")[1])["rows"] == 300


def test_a_formula_for_the_median_takes_no_spread(command, trial):
    message, *_ = command("fit", "trial.csv", "--formula", "log(size) = c + d*age", "--spread")
    assert "needs the target alone on the left side" in message
