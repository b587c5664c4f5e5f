import numpy as np
import pytest
from sklearn import linear_model, metrics

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.likelihoods import Prediction, family_named
from srtool.model.records import EXPLAINED, Scores
from srtool.pipeline.validation import class_checks
from srtool.pipeline.validation.baselines import lesson_of, predict_baselines
from srtool.pipeline.validation.folds import Fold
from srtool.pipeline.validation.measures import R2, Scorer

FOLD = Fold(np.arange(600), np.arange(600, 2000))
TARGETS = {
    "normal": lambda rng, u: u + rng.normal(size=len(u)),
    "relative": lambda rng, u: rng.gamma(3, np.exp(u)),
    "count": lambda rng, u: rng.poisson(np.exp(u)),
    "amount": lambda rng, u: rng.gamma(rng.poisson(np.exp(u))),
    "binary": lambda rng, u: u > rng.logistic(size=len(u)),
    "proportion": lambda rng, u: rng.binomial(10, 1 / (1 + np.exp(-u))) / 10,
    "classes": lambda rng, u: np.digitize(u + rng.logistic(size=len(u)) / 2, [-0.5, 0.5]),
}


def problem_of(name):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (2000, 3))
    y = TARGETS[name](rng, 0.5 * x[:, 0] + np.cos(2 * x[:, 1])).astype(float)
    return Problem(tuple(map(Column, "abc")), x, y, family=family_named(name))


def measures_of(held, mean, folds):
    rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    found = Scorer(held, rows).measures([Prediction(held.family, mean[each]) for each in rows])
    return {name: value for name, value in found.items() if name != R2}


@pytest.mark.parametrize("name", ["binary", "classes"])
def test_measures_are_those_of_scikit_learn(name):
    rng, held = np.random.default_rng(0), problem_of(name)
    count = int(held.y.max()) + 1
    # Coarse, so that many rows tie.
    chances = rng.integers(1, 5, (2000, count)) + np.eye(count)[held.y.astype(int)]
    chances /= chances.sum(axis=1, keepdims=True)
    mean = chances[:, 1] if name == "binary" else chances
    truth, likeliest = held.y.astype(int), chances.argmax(axis=1)
    assert measures_of(held, mean, np.zeros(2000)) == pytest.approx(
        {
            EXPLAINED: metrics.d2_log_loss_score(truth, chances),
            "AUC": metrics.roc_auc_score(truth, mean, multi_class="ovr"),
            "log loss": metrics.log_loss(truth, chances),
            "Brier score": ((np.eye(count)[truth] - chances) ** 2).sum(1).mean() / (4 - count),
            "accuracy": metrics.accuracy_score(truth, likeliest),
        }
    )
    checks = class_checks(held, mean)
    np.testing.assert_array_equal(checks.confusion, metrics.confusion_matrix(truth, likeliest))
    areas = [np.trapezoid(curve.y, curve.x) for curve in checks.roc]
    assert np.mean(areas) == pytest.approx(
        measures_of(held, mean, np.zeros(2000))["AUC"], abs=0.002
    )


def test_a_constant_has_an_auc_of_one_half_whatever_each_fold_made_of_it():
    y, folds = (np.arange(60) < 2).astype(float), np.arange(60) % 5
    held = Problem((), np.empty((60, 0)), y, family=family_named("binary"))
    assert measures_of(held, np.where(folds < 2, 1, 2) / 48, folds)["AUC"] == 0.5


def test_true_risks_lie_on_the_diagonal():
    rng = np.random.default_rng(0)
    risk = rng.random(5000)
    y = (rng.random(5000) < risk).astype(float)
    held = Problem((), np.empty((5000, 0)), y, family=family_named("binary"))
    (curve,) = class_checks(held, risk).calibration
    assert curve.rows == (500,) * 10
    np.testing.assert_allclose(curve.y, curve.x, atol=0.06)


@pytest.mark.parametrize(
    ("name", "label", "reference"),
    [
        ("count", "Poisson", linear_model.PoissonRegressor(alpha=0)),
        ("relative", "gamma", linear_model.GammaRegressor(alpha=0)),
        ("amount", "Tweedie", linear_model.TweedieRegressor(power=1.5, alpha=0)),
        ("binary", "logistic", linear_model.LogisticRegression()),
        ("classes", "multinomial logistic", linear_model.LogisticRegression()),
    ],
)
def test_the_linear_baseline_is_the_family_s_own(name, label, reference):
    problem = problem_of(name)
    reference.fit(problem.x[FOLD.train], problem.y[FOLD.train])
    theirs = getattr(reference, "predict_proba", reference.predict)(problem.x[FOLD.test])
    ours = predict_baselines(lesson_of(problem, FOLD))[f"{label} regression"].values
    np.testing.assert_allclose(ours, theirs[:, 1] if name == "binary" else theirs, rtol=0.01)


@pytest.mark.parametrize("name", TARGETS)
def test_boosting_finds_the_wave_that_a_linear_model_misses(name):
    problem = problem_of(name)
    held = problem.take(FOLD.test)
    *linear, boosted = (
        held.family.explained(held.outcome, prediction.values, held.weights)
        for prediction in predict_baselines(lesson_of(problem, FOLD)).values()
    )
    assert np.isfinite(linear).all() and boosted > max(linear) + 0.02


@pytest.mark.parametrize(
    ("own", "other", "wins"),
    [(0.5, 0.56, True), (0.5, 0.54, False), (0.97, 0.99, True), (0.995, 1, False), (-1, 0, False)],
)
def test_a_baseline_wins_only_clearly(own, other, wins):
    assert bool(Scores("", own, 250, {"line": other}).clearly_better) == wins
    shares = {"measures": {EXPLAINED: own}, "baseline_measures": {"line": {EXPLAINED: other}}}
    assert bool(Scores("", 0.9, 250, {"line": 0.0}, **shares).clearly_better) == wins


def test_a_baseline_that_is_only_as_good_seldom_wins_on_few_rows():
    rng, wins = np.random.default_rng(0), []
    for _ in range(400):
        noise, *errors = rng.normal(size=(3, 15))
        own, other = (1 - np.mean((noise + error / 2) ** 2) / 2 for error in errors)
        wins.append(bool(Scores("", own, len(noise), {"line": other}).clearly_better))
    assert 0 < np.mean(wins) < 0.1
