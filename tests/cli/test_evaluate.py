import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from srtool.likelihoods import Outcome
from srtool.likelihoods.concordance import concordance
from srtool.pipeline.validation.clinical import _discrimination


def cohort(path, rows, seed, slope=1.0, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    risk = slope * x + shift
    time, end = random.exponential(np.exp(-risk)), random.uniform(0.2, 3, rows)
    table = pd.DataFrame({"x": x, "time": np.minimum(time, end), "status": 2 * (time <= end)})
    table["ill"] = np.where(random.random(rows) < expit(risk), "yes", "no")
    table.to_csv(path, index=False)
    return table, time


def succeeded(command, words):
    status, output, errors = command(*words.split())
    assert not status, errors
    return output


def fitted(command, words):
    cohort("old.csv", 3000, 0)
    return json.loads(
        succeeded(command, f"fit old.csv {words} --out m --json --no-report --jobs 1")
    )


def test_a_time_to_an_event_is_predicted_and_scored_on_new_cohorts(command):
    result = fitted(command, "--target time --event status=2 --formula b*x --at 1 --threshold 0.6")
    (ratio,) = result["hazard_ratios"]
    assert ratio["input"] == "x" and ratio["hazard"]["lower"] < np.e < ratio["hazard"]["upper"]
    assert "Cox regression" in result["validation"]["baseline_measures"]

    table, time = cohort("same.csv", 3000, 1)
    rows = pd.read_csv(io.StringIO(succeeded(command, "predict m same.csv --at 1")))
    assert np.abs(rows["survival"] - np.exp(-np.exp(table["x"]))).max() < 0.03
    assert np.median(rows["prediction"] * np.exp(table["x"])) == pytest.approx(np.log(2), 0.06)

    same = json.loads(succeeded(command, "evaluate m same.csv --json"))["clinical"]["figures"]
    assert same.keys() == result["validation"]["clinical"]["figures"].keys()
    # The uncensored times tell what the estimates should be.
    is_positive = rows["survival"] <= 0.4
    truths = {"sensitivity": is_positive[time <= 1].mean(), "calibration slope": 1}
    truths |= {"specificity": 1 - is_positive[time > 1].mean(), "calibration intercept": 0}
    assert {name: same[name]["value"] for name in truths} == pytest.approx(truths, abs=0.06)

    for name, change, truth in (("slope", 0.5, 0.5), ("shift", 0.7, 0.7)):
        cohort("other.csv", 3000, 2, **{name: change})
        other = json.loads(succeeded(command, "evaluate m other.csv --json"))["clinical"]["figures"]
        key = "calibration slope" if name == "slope" else "calibration intercept"
        assert other[key]["value"] == pytest.approx(truth, abs=0.08)

    assert "rows of the fit" in succeeded(command, "evaluate m old.csv")
    table.assign(status=table["status"] // 2).to_csv("recoded.csv", index=False)
    assert "but the fit knew" in command("evaluate", "m", "recoded.csv")[0]
    table.drop(columns="status").to_csv("short.csv", index=False)
    assert "scoring needs 'status'" in command("evaluate", "m", "short.csv")[0]


def test_the_figures_for_yes_or_no_are_scikit_learns(command):
    fitted(command, "--target ill --formula a+b*x")
    truth = cohort("new.csv", 500, 1, slope=0.6)[0]["ill"] == "yes"
    chance = pd.read_csv(io.StringIO(succeeded(command, "predict m new.csv")))["probability_yes"]
    found = json.loads(succeeded(command, "evaluate m new.csv --threshold 0.3 --json"))
    line = LogisticRegression(C=1e9, tol=1e-8).fit(logit(chance).to_frame(), truth)
    expected = {
        "AUC": metrics.roc_auc_score(truth, chance),
        "calibration slope": line.coef_[0, 0],
        "sensitivity": metrics.recall_score(truth, chance >= 0.3),
        "specificity": metrics.recall_score(~truth, chance < 0.3),
    }
    figures = found["clinical"]["figures"]
    assert {name: figures[name]["value"] for name in expected} == pytest.approx(expected, 1e-3)
    shifted = expit(logit(chance) + figures["calibration intercept"]["value"])
    assert shifted.mean() == pytest.approx(truth.mean(), 1e-3)
    assert all(each["lower"] < each["value"] < each["upper"] for each in figures.values())


def test_any_other_model_gets_the_usual_scores(command):
    fitted(command, "--target time --formula a+b*x")
    truth = cohort("new.csv", 200, 1)[0]["time"]
    mean = pd.read_csv(io.StringIO(succeeded(command, "predict m new.csv")))["prediction"]
    found = json.loads(succeeded(command, "evaluate m new.csv --json"))
    assert found["r2"] == pytest.approx(metrics.r2_score(truth, mean))
    error = found["measures"]["mean absolute error"]
    assert error == pytest.approx(metrics.mean_absolute_error(truth, mean))
    assert "a threshold is for" in command("evaluate", "m", "new.csv", "--threshold", "0.2")[0]


def test_the_report_judges_held_out_rows_or_those_of_another_cohort(command, tmp_path):
    held_out = fitted(command, "--target time --event status=2 --formula b*x")["validation"]
    cohort("new.csv", 300, 1, shift=0.7)
    external = json.loads(succeeded(command, "evaluate m new.csv --json"))
    for name, scores in (("old", held_out), ("new", external)):
        succeeded(command, f"report m {name}.csv --out {name}")
        record = json.loads((tmp_path / name / "report.json").read_text(encoding="utf-8"))
        assert record["clinical"] == scores["clinical"]
        assert "Kaplan–Meier" in (tmp_path / name / "report.html").read_text(encoding="utf-8")
    low, _, high = held_out["clinical"]["groups"]
    for group in (low, high):
        assert group["observed"]["y"] == pytest.approx(group["predicted"], abs=0.07)
    assert low["events"] < high["events"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_perfect_ranking_has_no_slope_and_is_not_certain(command, sign):
    x = np.repeat([-2.0, -1, 1, 2], 50)
    table = pd.DataFrame({"x": x, "ill": np.where(sign * x > 0, "yes", "no"), "status": 2})
    table.assign(time=1 - sign * x / 3 + np.arange(200) / 1e4).to_csv("new.csv", index=False)
    fitted(command, "--target ill --formula a+b*x")
    figures = json.loads(succeeded(command, "evaluate m new.csv --json"))["clinical"]["figures"]
    assert "calibration slope" not in figures
    expected = [1, 0.963, 1] if sign > 0 else [0, 0, 0.037]
    assert list(figures["AUC"].values()) == pytest.approx(expected, abs=1e-4)

    fitted(command, "--target time --event status=2 --formula b*x")
    figures = json.loads(succeeded(command, "evaluate m new.csv --json"))["clinical"]["figures"]
    assert "calibration slope" not in figures and "calibration intercept" in figures


def test_the_interval_of_a_high_auc_holds_the_truth_and_is_no_wider_than_it_need_be():
    random, outcome, counts = (
        np.random.default_rng(0),
        Outcome(np.repeat([1.0, 2], 100)),
        np.ones(200),
    )
    # One case in a hundred looks like any other row, and half of the rest rank above it.
    risks = random.random((200, 200)) + (outcome.y == 1) * (random.random((200, 200)) > 0.01)
    found = [
        _discrimination(concordance(outcome, risk, counts)[0], outcome, risk, counts)
        for risk in risks
    ]
    assert np.mean([each.lower < 0.995 < each.upper for each in found]) > 0.94
    # A correction for optimism moves the centre, and must not stretch the interval.
    risk = np.append(0.0, 2 - outcome.y[1:])
    assert _discrimination(0.9995, outcome, risk, counts).lower > 0.96


def test_another_spelling_of_a_class_is_scored_and_another_class_is_refused(command):
    fitted(command, "--target ill --formula a+b*x")
    table = cohort("new.csv", 200, 1)[0]
    expected = json.loads(succeeded(command, "evaluate m new.csv --json"))
    table.assign(ill=table["ill"].str.upper()).to_csv("new.csv", index=False)
    assert json.loads(succeeded(command, "evaluate m new.csv --json")) == expected
    table.assign(ill=table["ill"].mask(table["x"] > 1, "severely")).to_csv("new.csv", index=False)
    assert "has 'severely', but the fit knew 'no', 'yes'" in command("evaluate", "m", "new.csv")[0]
