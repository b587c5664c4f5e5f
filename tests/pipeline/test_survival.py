"""Times to an event and detection limits, from the table to the exports."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import srtool
from srtool import SrtoolError, SymbolicRegressor, SymbolicSurvival
from srtool.interpret import Explanation
from srtool.likelihoods import Outcome
from srtool.likelihoods.risk_sets import (
    cox_regression,
    integrated_brier_score,
    kaplan_meier,
    trends_in_time,
)
from srtool.model.clinical_lines import ratio_table
from srtool.pipeline.evaluation import evaluate
from srtool.pipeline.options import Options, Roles
from srtool.pipeline.task import prepare_task
from srtool.report.effects import effects

pytestmark = pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")
INPUTS, OUTCOME, LINE = ["age", "treated"], ["died", "time"], "a*age + b*treated"


def cohort(rows=400, seed=0, late=False):
    random = np.random.default_rng(seed)
    age, treated = random.uniform(40, 80, rows), random.integers(0, 2, rows)
    time = 8 * random.weibull(1.5, rows) * np.exp(-(0.05 * (age - 60) - 0.7 * treated) / 1.5)
    end, entry = random.uniform(2, 20, rows), random.uniform(0, 3, rows) * late
    table = pd.DataFrame({"age": age, "treated": treated, "entry": entry})
    table = table.assign(time=np.minimum(time, end), died=time <= end)
    return table[table["time"] > table["entry"]].reset_index(drop=True)


def censored_at(time, end):
    return pd.DataFrame({"died": time <= end, "time": np.minimum(time, end)})


# From lifelines 0.30, on the scale of the risk. Its Cox model has no smooth baseline.
@pytest.mark.parametrize(
    ("family", "late", "values", "errors", "tolerance"),
    [
        ("weibull", False, [0.046976, -0.607701], [0.005837, 0.132556], 1e-3),
        ("weibull", True, [0.046342, -0.720249], [0.006199, 0.141936], 1e-3),
        ("lognormal", False, [0.03331, -0.389592], [0.005189, 0.118651], 1e-3),
        ("lognormal", True, [0.030767, -0.580345], [0.004959, 0.110882], 1e-3),
        ("loglogistic", False, [0.03253, -0.421544], [0.004484, 0.101529], 1e-3),
        ("loglogistic", True, [0.029616, -0.51202], [0.004507, 0.100896], 1e-3),
        ("auto", False, [0.04848, -0.624309], [0.005987, 0.133591], 1e-2),
        ("auto", True, [0.047043, -0.726615], [0.006331, 0.142743], 1e-2),
    ],
)
def test_typed_constants_and_errors_are_those_of_lifelines(family, late, values, errors, tolerance):
    table = cohort(late=late)
    estimator = SymbolicSurvival(formula=LINE, family=family)
    model = estimator.fit(table[INPUTS], table[OUTCOME], entry=table["entry"]).model_
    found = model.constant_table().set_index("name").loc[["a", "b"]]
    assert found["value"].tolist() == pytest.approx(values, tolerance)
    assert found["standard_error"].tolist() == pytest.approx(errors, tolerance)
    shown = Explanation(model, table).changes.set_index("input").loc["treated"]
    assert (shown["high"] - shown["low"]) / 2 == pytest.approx(1.96 * errors[1], tolerance)
    ratio = model.entry.ratios[1]
    expected = np.exp(values[1] + np.array([0, -1.96, 1.96]) * errors[1])
    expected = expected if ratio.time is None else 1 / expected[[0, 2, 1]]
    assert list(vars(ratio.time or ratio.factor).values()) == pytest.approx(expected, tolerance)


def test_estimates_from_risk_sets_are_those_of_lifelines_and_scikit_survival():
    table = cohort(late=True)
    outcome = Outcome(table["time"].values, 1.0, 1 - table["died"].values, table["entry"].values)
    counts, x = np.ones(len(table)), table[INPUTS].to_numpy()
    slopes = cox_regression((x - x.mean(axis=0)) / x.std(axis=0), outcome, counts) / x.std(axis=0)
    assert slopes == pytest.approx([0.047043, -0.726615], 1e-3)
    survival = kaplan_meier(outcome, counts, np.array([4.0, 8.0]))[0]
    assert survival == pytest.approx([0.71994418, 0.47434075])

    table = cohort()
    table.loc[table["time"].idxmin(), "time"] = 0.01
    outcome, counts = Outcome(table["time"].values, 1.0, 1 - table["died"].values), np.ones(400)
    brier = integrated_brier_score(
        outcome, lambda t: np.exp(-t * table["age"].values / 500), counts
    )
    assert brier == pytest.approx(0.17739519)
    # lifelines takes every event's information as the average one.
    chances = trends_in_time(table[INPUTS].to_numpy(), outcome, counts)[1]
    assert chances == pytest.approx([0.251, 0.831], abs=0.03)


def test_a_strong_curved_risk_is_found_at_its_true_size():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.uniform(-2, 2, (1000, 5)), columns=list("abcde"))
    risk = 1.5 * x["a"] ** 2 - 2 * x["b"]
    y = censored_at((random.exponential(size=1000) * np.exp(-risk)) ** 0.5, 3)
    estimator = SymbolicSurvival().fit(x, y.to_records(index=False))
    assert estimator.model_.used_inputs == ["a", "b"] and estimator.model_.family.name == "hazards"
    truth = np.exp(-np.outer(np.exp(risk), np.array([0.1, 0.5, 1]) ** 2))
    assert np.abs(estimator.predict_survival(x, [0.1, 0.5, 1]) - truth).mean() < 0.02
    copy = pickle.loads(pickle.dumps(estimator))
    assert copy.score(x, y[["time", "died"]]) == estimator.score(x, y) > 0.85
    assert clone(estimator).get_params() == estimator.get_params()


def test_accelerated_time_is_chosen_where_it_holds():
    random = np.random.default_rng(0)
    x = random.normal(size=(800, 2))
    y = censored_at(np.exp(x[:, 0] + 0.4 * random.normal(size=800)), 4)
    estimator = SymbolicSurvival().fit(x, y)
    assert estimator.model_.family.name == "lognormal"
    assert estimator.predict_median([[0, 0], [1, 0]]) == pytest.approx([1, np.e], 0.06)


def test_only_an_effect_that_fades_is_said_to():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"steady": random.normal(size=600), "early": random.integers(0, 2, 600)})
    spent, factor = random.exponential(size=600) * np.exp(-0.5 * x["steady"]), 4.0 ** x["early"]
    time = np.where(spent < 0.3 * factor, spent / factor, 0.3 + spent - 0.3 * factor)
    model = SymbolicSurvival(formula="a*steady + b*early").fit(x, censored_at(time, 3)).model_
    (notice,) = (notice for notice in model.notices if "changes with time" in notice)
    assert "'early'" in notice and "fades" in notice


@pytest.mark.parametrize("family", ["hazards", "lognormal", "loglogistic"])
def test_files_and_exports_give_the_same_curves(family, tmp_path):
    table = cohort()
    estimator = SymbolicSurvival(family=family, effort="quick").fit(table[INPUTS], table[OUTCOME])
    estimator.save(tmp_path / "model.json")
    for entry in estimator.model_.front:
        own, loaded = (
            model.with_size(entry.formula.size).predict_survival(table, [0, 1, 9, 50])
            for model in (estimator.model_, srtool.load(tmp_path / "model.json"))
        )
        np.testing.assert_array_equal(own, loaded)
        # Each size has the baseline that suits it.
        assert own[:, 2].mean() == pytest.approx(0.43, abs=0.04)
    rows = table.head(5).assign(time=[0, 0.1, 3, 9, 50])
    expected = np.diag(estimator.predict_survival(rows[INPUTS], rows["time"]))
    for survival, values in ((False, estimator.predict(rows[INPUTS])), (True, expected)):
        exec(estimator.export("python", survival=survival), module := {})
        assert module["predict"](rows) == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize(
    ("cells", "event", "count"),
    [
        ([0, 1, 1], "status", 20),
        ([True, False, False], "status", 10),
        (["Dead", "Alive", "Alive"], "status", 10),
        (["relapse", "censored", "relapse"], "status", 20),
        ([0, 1, 2], "status=2", 10),
        ([0.0, 1.0, 2.0], "STATUS=1,2", 20),
        ([1, 1, None], "status", 20),
    ],
)
def test_the_event_is_read_and_is_no_input(cells, event, count):
    table = cohort(30)[["age", "time"]].assign(status=cells * 10)
    task = prepare_task(table, Roles(target="time", event=event), Options())
    assert np.sum(task.problem.censored == 0) == count
    assert task.selection.inputs == ["age"]


def test_a_column_that_repeats_the_event_is_no_input():
    table = cohort(90)
    table["cause"] = np.where(table["died"], ["heart", "lung"] * 45, None)
    task = prepare_task(table, Roles(target="time", event="died"), Options())
    assert task.selection.inputs == INPUTS


@pytest.mark.parametrize(
    ("changes", "roles", "options", "message"),
    [
        ({"time": -1.0}, {}, {}, "cannot be negative; row 1"),
        ({"entry": 99.0}, {"entry": "entry"}, {}, "cannot enter after its exit; row 1"),
        ({"time": 5.0}, {}, {}, "events at two times"),
        ({"died": 0}, {}, {}, "there are no events"),
        ({}, {"event": "died=7"}, {}, "there are no events with 'died' = '7'"),
        ({"died": [0, 1, 2] * 10}, {}, {}, "--event died=2"),
        ({"died": [1, 2] * 15}, {}, {}, "name the one that is the event"),
        ({}, {"inputs": ("died",)}, {}, "no input"),
        ({}, {}, {"formula": ("a*died",)}, "no input"),
        ({}, {}, {"family": "count"}, "must be hazards"),
        ({}, {}, {"at": 1000.0}, "beyond the last time"),
        ({}, {"event": None}, {"family": "weibull"}, "needs a column of events"),
        ({}, {"event": None, "entry": "entry"}, {}, "--entry needs --event"),
    ],
)
def test_bad_input_is_named(changes, roles, options, message):
    roles = Roles(**{"target": "time", "event": "died", **roles})
    with pytest.raises(SrtoolError, match=message):
        prepare_task(cohort(30).assign(**changes), roles, Options(**options))


def written(y, low, high=np.inf):
    return np.select([y < low, y > high], [f"<{low}", f">{high}"], y.astype(str)).astype(object)


@pytest.mark.parametrize("options", [{}, {"formula": "a + b*x0"}])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_line_goes_on_beyond_its_detection_limits(options, unit):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, (400, 2))
    y = unit * (2 * x[:, 0] - 4 + random.normal(size=400))
    model = SymbolicRegressor(**options).fit(x, written(y, 2 * unit, 13 * unit)).model_
    assert model.rows_used == 400 and model.used_inputs == ["x0"]
    assert model.predict(np.array([[1, 5], [9.5, 5]])) / unit == pytest.approx([-2, 15], abs=0.3)
    lower, upper = model.predict_interval(x, 0.9)
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("options", [{}, {"formula": "a*exp(-k*x0)", "family": "relative"}])
def test_a_decay_goes_on_below_its_detection_limit(options):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, (300, 1))
    y = 5 * np.exp(-0.7 * x[:, 0] + 0.3 * random.normal(size=300))
    estimator = SymbolicRegressor(**options).fit(x, written(y, 0.05))
    assert estimator.predict([[1], [9]]) == pytest.approx(5 * np.exp([-0.7, -6.3]), 0.15)


def test_a_risk_that_nearly_fixes_the_time_keeps_every_size_sound():
    random = np.random.default_rng(0)
    x = random.uniform(1, 9, (500, 2))
    y = censored_at(x[:, 0] ** 2 / x[:, 1] * random.weibull(25, 500), 30)
    model = SymbolicSurvival(family="hazards").fit(x, y).model_
    assert model.predict(np.array([[4, 2], [6, 4]])) == pytest.approx([7.88, 8.87], 0.02)
    assert min(entry.train_r2 for entry in model.front) > -0.01


def test_weak_inputs_are_kept_together_and_idle_ones_are_not():
    random = np.random.default_rng(0)
    x = random.normal(size=(3200, 8))
    y = censored_at(random.exponential(np.exp(-0.12 * x.sum(axis=1))), 2)
    assert SymbolicSurvival().fit(x[:200], y[:200]).score(x[200:], y[200:]) > 0.56
    y = censored_at(random.exponential(np.exp(-0.8 * x[:, 0])), 2)
    assert SymbolicSurvival().fit(x[:400], y[:400]).model_.used_inputs == ["x0"]


def test_standards_that_overflow_do_not_bend_their_curve():
    random = np.random.default_rng(0)
    conc = np.repeat(10.0 ** np.arange(-1, 3, 0.5), 3)
    signal = 0.1 + 3.3 / (1 + (20 / conc) ** 1.1) + random.normal(0, 0.04, len(conc))
    plate = pd.DataFrame({"conc": conc})
    model = SymbolicRegressor(model="4pl").fit(plate, written(signal, -1, 3)).model_
    found = model.constant_table().set_index("name")["value"]
    assert found[["top", "ec50", "hill"]].tolist() == pytest.approx([3.4, 20, 1.1], 0.15)
    unknown = model.solve(pd.DataFrame({"y": [1.75]}), "conc", 0.9).iloc[0]
    assert 17 < unknown["lower"] < 20 < unknown["upper"] < 24


def test_the_terminal_and_the_report_give_the_same_hazard_ratios():
    table = cohort().assign(site=np.resize(list("abbc"), 400), dose=np.resize(range(1, 10), 400))
    line = 'a*(age - 50)**2 + b*treated + c*[site == "b"] + d*[site == "c"] + f*log(dose)'
    inputs = table[[*INPUTS, "site", "dose"]]
    model = SymbolicSurvival(formula=line).fit(inputs, table[OUTCOME]).model_
    page = {
        (effect.input, effect.change.replace(",", "")): pytest.approx(effect.values[:3], 1e-3)
        for effect in effects(Explanation(model, table))
    }
    assert len(page) == 6
    assert page == {
        (model.columns[ratio.input].name, ratio.change): list(vars(ratio.factor).values())
        for ratio in model.entry.ratios
    }


@pytest.mark.parametrize("column", ["died", "cause"])
def test_a_column_that_repeats_one_of_several_endings_is_no_input(column):
    table = cohort(120)
    table["status"] = np.where(table["died"], 2, [0, 1] * 60)
    table["cause"] = np.where(table["died"], ["heart", "lung"] * 60, None)
    table = table[[*INPUTS, "time", "status", column]]
    task = prepare_task(table, Roles(target="time", event="status=2"), Options())
    assert task.selection.inputs == INPUTS


def test_the_usual_time_lies_within_the_follow_up():
    table = cohort()
    table[OUTCOME] = censored_at(np.random.default_rng(0).exponential(2000, 400), 365)
    estimator = SymbolicSurvival(formula=LINE, validate=True).fit(table[INPUTS], table[OUTCOME])
    assert estimator.model_.validation.clinical.time == 365
    assert evaluate(estimator.model_, table)[0].clinical.time == 365


def test_times_are_scored_in_the_unit_of_the_fit():
    table = cohort(late=True)
    estimator = SymbolicSurvival(formula=LINE)
    model = estimator.fit(table[INPUTS], table[OUTCOME], entry=table["entry"]).model_
    model = replace(model, target_columns=(replace(model.target_columns[0], unit="h"),))
    minutes = table.assign(time=60 * table["time"], entry=60 * table["entry"])
    minutes.attrs["units"] = {"time": "min", "entry": "min"}
    assert evaluate(model, minutes)[0].measures == pytest.approx(evaluate(model, table)[0].measures)


def test_a_score_reads_the_outcome_as_the_fit_does():
    table = cohort()
    x, words = table[INPUTS], table.assign(died=np.where(table["died"], "dead", "alive"))
    estimator = SymbolicSurvival(formula=LINE).fit(x, words[["time", "died"]])
    plain = SymbolicSurvival(formula=LINE).fit(x, table[OUTCOME])
    assert estimator.score(x, words[OUTCOME]) == plain.score(x, table[OUTCOME])
    with pytest.raises(SrtoolError, match="but the fit knew"):
        plain.score(x, words[OUTCOME])
    with pytest.raises(SrtoolError, match="has a gap"):
        plain.score(x, table[OUTCOME].assign(time=table["time"].where(table.index > 0)))
    had_event = table["died"]
    assert plain.fit(x[had_event], table[OUTCOME][had_event]).score(x, table[OUTCOME]) > 0.6


def test_only_the_time_of_an_event_has_a_z_score():
    table = cohort()
    model = SymbolicSurvival(formula=LINE).fit(table[INPUTS], table[OUTCOME]).model_
    rows = table.iloc[[0, 0, 0]].assign(time=[0, model.events.first / 2, 1], died=[1, 1, 0])
    zero, short, censored = model.z_scores(rows)
    assert zero == short and np.isnan(censored)
    with pytest.raises(SrtoolError, match="without 'died'"):
        model.z_scores(rows.drop(columns="died"))


def test_a_level_that_the_formula_lacks_is_given_no_interval():
    table = cohort().assign(site=np.resize(list("abc"), 400))
    model = SymbolicSurvival(formula='c*[site == "c"]').fit(table[["site"]], table[OUTCOME]).model_
    lacking, held = ratio_table(model)[0].rows
    assert lacking[2:] == ("1", "fixed by the formula") and " to " in held[3]
