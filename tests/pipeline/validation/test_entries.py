"""Each formula's scores are its own. Fronts are built by hand, and so are the folds' searches."""

import runpy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.parse import parse_formula
from srtool.likelihoods import family_named, r_squared
from srtool.model.intervals import prediction_interval
from srtool.model.records import Entry
from srtool.pipeline.options import checked_options
from srtool.pipeline.validation.folds import find_units, plan_folds
from srtool.pipeline.validation.run import validate
from srtool.search.settings import Control, Found

COLUMNS = tuple(Column(f"x{index}") for index in range(40))


def front_of(texts, problem, **more):
    formulas = [refit_to(parse_formula(text, problem.columns), problem)[0] for text in texts]
    r2s = [r_squared(problem.y, f.evaluate(problem.x), problem.weights) for f in formulas]
    return Found(tuple(map(Entry, formulas, r2s)), len(texts) - 1, **more)


@dataclass
class Scripted:
    """A method whose search returns the forms that `search` names for the rows."""

    search: object
    reruns: list = field(default_factory=list)
    options = checked_options()
    chooses_family: bool = False
    has_denominator = False
    control = Control()

    def rerun(self, problem):
        self.reruns.append(len(problem.y))
        return front_of(self.search(problem), problem, family=problem.family)

    def repeat(self, works, report):
        yield from (work() for work in works)


def validated(problem, found, search):
    return validate(Scripted(search), problem, found, None, print, print)


def line(rows=300, noise=0.3, seed=0, inputs=2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    return Problem(COLUMNS[:inputs], x, x[:, 0] + rng.normal(0, noise, rows))


def luckiest(problem, count=4):
    best = np.argsort(-np.abs((problem.y - problem.y.mean()) @ problem.x))[:count]
    return ["a", "a + " + " + ".join(f"b{index}*x{index}" for index in best)]


def test_no_correction_takes_a_score_beyond_its_range():
    areas = []
    for seed in range(6):
        problem = line(60, 0.0, seed)
        problem = replace(problem, y=1.0 * (problem.y > 0), family=family_named("binary"))
        own = parse_formula("logistic(a*x0)", problem.columns, {"a": 2})
        found = Found((Entry(own, 0.7),), 0, family=problem.family)
        result = validated(problem, found, lambda _: ["logistic(a*(x0 + x1))"])
        areas.append(result.front[0].validation.measures["AUC"])
    assert max(areas) == 1


def test_a_formula_gets_no_credit_for_what_only_the_folds_found():
    problem = line()
    result = validated(problem, front_of(["a", "a + b*x1"], problem), lambda _: ["a + b*x0"])
    for entry in result.front:
        assert -0.05 < entry.validation_r2 <= entry.train_r2 < 0.02
    assert result.front[1].validation.clearly_better == ["linear regression", "gradient boosting"]


@pytest.mark.parametrize(("theirs", "expected"), [("a + b*x0", 0.96), ("a + b*x2", 0.0)])
def test_a_formula_takes_no_blame_for_what_the_folds_missed_unless_they_found_nothing(
    theirs, expected
):
    problem = line(inputs=3)
    problem.y[:] += problem.x[:, 1]
    found = front_of(["a + b*x0 + c*x1"], problem)
    (entry,) = validated(problem, found, lambda _: [theirs]).front
    assert entry.validation_r2 == pytest.approx(expected, abs=0.04)


def test_the_score_is_the_training_score_less_what_the_folds_lose():
    problem, gaps = line(100, 1.0), []
    (entry,) = validated(problem, front_of(["a + b*x0"], problem), lambda _: ["a + b*x0"]).front
    for fold in plan_folds(find_units(problem), np.random.default_rng(0))[0]:
        x, y = problem.x[:, 0], problem.y
        squares = (y - np.polyval(np.polyfit(x[fold.train], y[fold.train], 1), x)) ** 2
        gaps.append(squares[fold.test].mean() - squares[fold.train].mean())
    assert entry.validation_r2 == pytest.approx(entry.train_r2 - np.mean(gaps) / problem.y.var())


def test_no_score_exceeds_one_when_the_folds_that_missed_a_law_were_lucky():
    x = np.append(np.linspace(0, 1, 11), 30)[:, None]
    problem = Problem(COLUMNS[:1], x, x[:, 0] + np.random.default_rng(0).normal(0, 0.01, 12))
    found = front_of(["a + b*x0"], problem)
    # Only the fold that holds out the far row finds the line.
    (entry,) = validated(problem, found, lambda p: ["a" if p.x.max() > 1 else "a + b*x0"]).front
    assert 0 < entry.validation_r2 < 1


def test_a_constant_stands_in_for_a_constant_whatever_the_folds_find():
    problem = line(20, 0.01)
    (entry,) = validated(problem, front_of(["a"], problem), lambda _: ["a + b*x0"]).front
    assert -0.3 < entry.validation_r2 < -0.05 and entry.spread.scale.evaluate(problem.x)[0] > 0.5


def test_the_choice_is_announced_and_drops_what_only_luck_explains():
    problem, heard = line(80, inputs=40), []

    def search(rows):
        rest = replace(rows, y=rows.y - rows.x[:, 0])
        return ["a", "a + c*x0", luckiest(rest, 8)[1] + " + c*x0"]

    found = front_of(search(problem), problem)
    result = validate(Scripted(search), problem, found, None, print, heard.append)
    assert (found.chosen, result.chosen, heard) == (2, 1, [1])


@pytest.mark.parametrize("seed", range(2))
def test_a_useless_term_is_dropped_and_a_real_one_is_kept(seed):
    problem, forms = (
        line(inputs=3, seed=seed),
        ["a + b*x0", "a + b*x0 + c*x1", "a + b*x0 + c*x1 + d*x2"],
    )
    problem.y[:] += 0.2 * problem.x[:, 1] + 0.01 * problem.x[:, 2]
    assert validated(problem, front_of(forms, problem), lambda _: forms).chosen == 1


def test_each_size_has_the_interval_of_its_own_errors():
    problem, fresh = line(1000), line(5000, seed=1)
    found = front_of(["a", "a + b*x0"], problem)
    for entry in validated(problem, found, lambda _: ["a", "a + b*x0"]).front:
        mean = entry.formula.evaluate(fresh.x)
        lower, upper = prediction_interval(entry.spread, 0.9, mean, lambda f: f.evaluate(fresh.x))
        assert 0.87 < np.mean((lower <= fresh.y) & (fresh.y <= upper)) < 0.93


@pytest.mark.parametrize("chosen", [0, 1])
def test_a_form_picked_by_luck_earns_nothing_whether_or_not_it_is_chosen(chosen):
    problem = line(80, noise=1e3, inputs=40)
    found = Found(front_of(luckiest(problem), problem).front, chosen)
    lucky = validated(problem, found, luckiest).front[1]
    assert lucky.train_r2 > 0.15 and lucky.validation_r2 < 0


def test_a_shrunk_formula_is_not_scored_as_its_refit():
    problem = line()
    halved = parse_formula("b*x0", COLUMNS, {"b": 0.5})
    achieved = r_squared(problem.y, halved.evaluate(problem.x), problem.weights)
    result = validated(problem, Found((Entry(halved, achieved),), 0), lambda _: ["b*x0"])
    assert achieved - 0.02 < result.front[0].validation_r2 <= achieved + 1e-9


def test_scores_count_the_rows_that_were_set_aside_and_are_given_without_them_too():
    problem = line(1000)
    problem.y[:5] += 500
    found = front_of(["a + b*x0"], problem.take(np.arange(5, 1000)), outliers=tuple(range(5)))
    scores = validated(problem, found, lambda _: ["a + b*x0"]).front[0].validation
    assert (scores.rows, scores.without_wild.rows) == (1000, 995)
    assert max(scores.r2, *scores.baselines.values()) < 0.01
    # The baselines learn from every row.
    assert scores.without_wild.r2 > 0.85 > max(scores.without_wild.baselines.values())


@pytest.mark.parametrize(("rows", "noise", "reruns"), [(300, 0.3, 5), (300, 0, 0), (400, 0.3, 0)])
def test_the_search_is_rerun_only_where_luck_could_matter(rows, noise, reruns):
    problem, method = line(rows, noise), Scripted(lambda _: ["a + b*x0"])
    (entry,) = validate(method, problem, front_of(["a + b*x0"], problem), None, print, print).front
    assert len(method.reruns) == reruns
    assert entry.validation_r2 == pytest.approx(1 / (1 + noise**2), abs=0.02)


def test_each_size_has_its_own_forecast_which_a_late_bend_cannot_flatter():
    time = np.arange(200.0)
    y = np.sin(time) + 0.2 * np.maximum(time - 170, 0)
    problem = Problem((Column("t", "time"),), time[:, None], y)
    found = front_of(["a*sin(t)", "a*sin(t) + b*max(t - 170, 0)"], problem)
    cycle, bent = validated(problem, found, lambda _: ["a*sin(t)"]).front
    assert bent.train_r2 > 0.999
    assert max(cycle.forecast.r2, bent.forecast.r2) < 0


def test_searched_fronts_score_on_fresh_rows_as_they_say():
    measure = runpy.run_path(Path(__file__).parents[3] / "benchmarks/front_scores.py")["measure"]
    found = [measure(seed, effort="quick", max_terms=2, n_jobs=1) for seed in range(2)]
    entries = pd.DataFrame([entry for each in found for entry in each])
    excess = entries["shown"] - entries["fresh"]
    assert (excess.abs() < 0.05).mean() >= 0.8 and abs(excess.mean()) < 0.03
    assert entries["coverage"].between(0.85, 0.95).all()
