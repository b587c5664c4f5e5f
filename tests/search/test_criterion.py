from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.expression import Offset, Ref, add
from srtool.formula.formula import Constant, Formula
from srtool.formula.parse import parse_formula
from srtool.inference import Spec, fit
from srtool.likelihoods import family_named
from srtool.search.criterion import description_length

X = np.linspace(1, 5, 200)
NOISE = np.random.default_rng(0).standard_normal(200)


def table(y, family="normal", x=X):
    return Problem((Column("x"),), x[:, None], y, family=family_named(family))


def fitted(text, problem):
    return refit_to(parse_formula(text, problem.columns), problem)[0]


def nats(text, problem, order=None):
    return description_length(fitted(text, problem), problem, order).nats


def test_the_evidence_of_a_line_is_its_marginal_likelihood():
    problem = table(3 + 2 * X + NOISE)
    formula = fitted("a + b*x", problem)
    variance = np.sum((problem.y - formula.evaluate(problem.x)) ** 2) / 198
    design = np.column_stack([np.ones(200), X])
    priors = formula.values**2 + variance / np.mean(design**2, axis=0)
    covariance = variance * np.eye(200) + design * priors @ design.T
    exact = stats.multivariate_normal(design @ formula.values, covariance).logpdf(problem.y)
    length = description_length(formula, problem)
    assert length.misfit + length.occam == pytest.approx(-exact)


@pytest.mark.parametrize("family", ["normal", "binary"])
def test_a_fit_has_the_same_evidence(family):
    problem = table(1.0 * (X + NOISE > 3), family)
    found = fit(Spec(fitted("logistic(a + b*x)", problem)), problem)
    length = description_length(found.formulas[0], problem)
    assert length.misfit + length.occam == pytest.approx(-found.log_evidence)


@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_a_constant_pays_to_vary_only_where_groups_differ(spread):
    group = np.arange(200.0) % 10
    y = 3 + (2 + spread * NOISE[group.astype(int)]) * X + NOISE
    problem = Problem((Column("x"), Column("group")), np.column_stack([X, group]), y)
    line = parse_formula("a + b*x", problem.columns)
    fits = (fit(Spec(line, by=1, varies=varies), problem) for varies in ([], [1], [0, 1]))
    assert np.argmax([found.log_evidence for found in fits]) == bool(spread)


@pytest.mark.parametrize("noise", [0.0, 1e-6, 0.3])
def test_the_true_form_beats_a_smaller_and_a_larger_one(noise):
    problem = table(3 + 2 * X + noise * NOISE)
    lengths = [nats(text, problem) for text in ("a + b*x", "b*x", "a + b*x + c*x^2")]
    assert np.argmin(lengths) == 0
    assert description_length(fitted("a + b*x", problem), problem).is_exact == (noise == 0)


@pytest.mark.parametrize("true", ["normal", "relative"])
def test_families_compare_in_any_unit(true):
    mean = np.exp(X)
    y = mean + 0.5 * NOISE if true == "normal" else mean * (1 + 0.05 * NOISE)

    def lead(unit):
        problems = (table(unit * y, name) for name in ("normal", "relative"))
        normal, relative = (nats(f"{unit}*a*exp(b*x)", problem) for problem in problems)
        return relative - normal

    assert (lead(1) > 0) == (true == "normal")
    assert lead(1000) == pytest.approx(lead(1), abs=1e-3)


def test_a_random_walk_is_no_evidence_for_a_curve():
    problem = table(np.cumsum(NOISE))
    assert nats("a + b*x + c*x^2", problem) < nats("a", problem)
    assert nats("a + b*x + c*x^2", problem, order=0) > nats("a", problem, order=0)


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_offsets_pay_only_where_groups_differ(spread):
    groups = np.arange(200.0) // 5
    y = NOISE + spread * np.random.default_rng(1).standard_normal(40).repeat(5)
    problem, plain = table(y, x=groups), Formula(Ref(0), (Constant(y.mean()),))
    shrunken = 0.8 * (y.reshape(40, 5).mean(axis=1) - y.mean())
    offset = Offset(0, tuple(np.arange(40.0)), tuple(shrunken))
    mixed = replace(plain, expression=add(Ref(0), offset))
    gain = description_length(plain, problem).nats - description_length(mixed, problem).nats
    assert (gain > 0) == (spread > 0)


def test_an_impossible_prediction_is_infinitely_long():
    problem = table(np.arange(200.0) % 3, "count")
    assert description_length(parse_formula("x - 2", problem.columns), problem).nats == np.inf
