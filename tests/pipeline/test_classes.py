"""The joint fit of several classes, against brute force and known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.expression import Call, Input, Ref, add, multiply
from srtool.formula.formula import Constant, Formula
from srtool.likelihoods import family_named
from srtool.model.records import Entry
from srtool.pipeline.classes import find_classes, run, with_weak_inputs
from srtool.pipeline.classes.multinomial import Regression
from srtool.pipeline.classes.run import fit_jointly
from srtool.search.settings import Found


def drawn(scores, rng):
    return np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)


def problem_of(x, codes):
    columns = tuple(Column(f"x{j}", low=c.min(), high=c.max()) for j, c in enumerate(x.T))
    return Problem(columns, x, codes.astype(float), family=family_named("classes"))


def without_searches(problem, classes):
    found = find_classes(problem, classes, lambda _: [], None, 0)
    return found.front[found.chosen].formula


@pytest.fixture
def regression():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(80), rng.normal(size=(80, 3))])
    shares = np.eye(3)[drawn(design @ rng.normal(size=(4, 3)), rng)]
    weights = rng.uniform(0.5, 1.5, 80)
    return Regression(design, shares, weights, np.full((4, 3), 2.0), np.zeros((4, 3))).fitted()


def test_one_variance_gives_the_usual_ridge(regression):
    ridge = LogisticRegression(C=2.0, fit_intercept=False, tol=1e-10)
    ridge.fit(regression.design, regression.shares.argmax(axis=1), regression.weights)
    np.testing.assert_allclose(regression.coefficients, ridge.coef_.T, atol=2e-3)


def test_the_left_out_loss_is_close_to_that_of_refitting(regression):
    scores = [
        row @ replace(regression, weights=regression.weights * (1 - alone)).fitted().coefficients
        for row, alone in zip(regression.design, np.eye(80), strict=True)
    ]
    in_sample = regression.loss(regression.design @ regression.coefficients)
    optimism = regression.loss(np.array(scores)) - in_sample
    assert regression.left_out_loss() - in_sample == pytest.approx(optimism, rel=0.1)


def test_a_searched_shape_is_shared_and_useless_inputs_are_pruned():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (3000, 4))
    truth = np.column_stack([2 * np.sin(2 * x[:, 0]), -2 * np.sin(2 * x[:, 0]), x[:, 1]])
    wave = multiply(Ref(1), Call("sin", multiply(Ref(2), Input(0))))
    searched = Formula(add(Ref(0), wave), tuple(map(Constant, (0.3, 9.0, 2.0))))
    problem = problem_of(x, drawn(truth, rng))
    front = fit_jointly(problem, 3, [searched, searched], None).front
    assert front[-1].inputs == [0, 1]
    assert list(front[-1].values).count(2.0) == 1
    assert np.abs(front[-1].evaluate(x) - softmax(truth, axis=1)).mean() < 0.02
    assert np.all(np.diff([formula.size for formula in front]) > 0)
    assert fit_jointly(problem, 3, [searched], 1).front[-1].inputs == [0]


def test_separable_rare_and_absent_classes_get_sane_probabilities():
    x = np.r_[np.linspace(0, 1, 40), np.linspace(2, 3, 40), 6.0][:, None]
    codes = np.repeat([0, 1, 3], [40, 40, 1])
    chances = without_searches(problem_of(x, codes), 4).evaluate(np.r_[x, [[-1e9], [1e9]]])
    assert (chances[:80].argmax(axis=1) == codes[:80]).all()
    assert ((chances > 0) & (chances < 1)).all() and chances[:80, 2].max() < 0.05


def test_a_sample_of_a_long_table_keeps_the_classes_shares(monkeypatch):
    monkeypatch.setattr(run, "MOST_ROWS", 900)
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(20_000, 1)), rng.choice(3, 20_000, p=[0.9, 0.09, 0.01])
    chances = without_searches(problem_of(x, codes), 3).evaluate(x)
    np.testing.assert_allclose(chances.mean(axis=0), [0.9, 0.09, 0.01], rtol=0.25)


def test_weak_inputs_join_a_search_for_two_classes_unless_it_is_right_or_rows_are_grouped():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 8))
    form = add(Ref(0), multiply(Ref(1), Input(0)))
    for weak in (0.0, 0.4):
        odds = 1.5 * x[:, 0] + weak * x[:, 1:].sum(axis=1)
        problem = problem_of(x, drawn(np.column_stack([0 * odds, odds]), rng))
        plain = LogisticRegression().fit(x[:, :1], problem.y)
        values = map(Constant, (plain.intercept_[0], plain.coef_[0, 0]))
        line = Formula(Call("logistic", form), tuple(values))
        found = Found((Entry(line, 0.3),), 0)
        joint = with_weak_inputs(found, problem, None)
        formula = joint.front[joint.chosen].formula
        assert (len(formula.inputs) > 5) if weak else (formula == line)
    before, after = (np.mean((f.evaluate(x) - expit(odds)) ** 2) for f in (line, formula))
    assert after < before / 2
    assert with_weak_inputs(found, replace(problem, groups=np.arange(300) // 5), None) is found


def test_more_useless_inputs_than_rows_leave_the_classes_at_their_shares():
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(1090, 120)), rng.integers(3, size=1090)
    chances = without_searches(problem_of(x[:90], codes[:90]), 3).evaluate(x[90:])
    assert -np.log(chances[np.arange(1000), codes[90:]]).mean() < np.log(3) + 0.04


@pytest.mark.parametrize("classes", [2, 3])
def test_a_column_of_groups_enters_no_score(classes):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=200), np.arange(200) % 5])
    problem = problem_of(x, drawn(np.outer(x.sum(axis=1) - 2, np.arange(classes)), rng))
    subject = Column("subject", "category", levels=tuple("abcde"), is_group=True)
    problem = replace(problem, columns=(problem.columns[0], subject))
    assert list(fit_jointly(problem, classes, [], None).front[-1].inputs) == [0]
