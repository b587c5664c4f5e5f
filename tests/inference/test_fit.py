import doctest
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import optimize, stats

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.expression import Number, Softmax
from srtool.formula.formula import Constant, Formula
from srtool.formula.parse import parse_formula
from srtool.inference import Linear, Prior, Spec, fit, spec
from srtool.likelihoods import Likelihood, family_named

COLUMNS = (Column("x"),)
X = np.linspace(-2, 2, 200)
DESIGN = np.column_stack([np.ones(200), X])
SIZES = np.random.default_rng(1).integers(1, 30, 200)
RISK, RATE = 1 / (1 + np.exp(-X - 0.3)), np.exp(0.5 * X + 1)
NOISE = np.random.default_rng(0).normal(size=200)


def typed(text):
    formula = parse_formula(text, COLUMNS)
    return formula.with_values(np.full(formula.size, 0.1))


def problem_of(y, **more):
    return Problem(COLUMNS, X[:, None], 1.0 * y, **more)


@dataclass(frozen=True)
class LocationScale(Likelihood):
    """It has nothing but a log density."""

    parameters = ("mean", "log_sd")
    cdf = quantile = None

    def log_density(self, outcome, eta, dispersion=1.0):
        return stats.norm.logpdf(outcome.y, eta[0], np.exp(eta[1]))

    def mean(self, eta):
        return eta[0]

    def start(self, outcome, weights):
        return outcome.y.mean(), np.log(outcome.y.std())


def test_the_example_runs():
    assert doctest.testmod(spec) == (0, 8)


@pytest.mark.parametrize(
    ("name", "draw", "sizes", "reference", "scale"),
    [
        ("binary", lambda rng: rng.binomial(1, RISK), None, "Binomial", 1.0),
        ("proportion", lambda rng: rng.binomial(SIZES, RISK) / SIZES, SIZES, "Binomial", 1.0),
        ("count", lambda rng: rng.poisson(RATE), None, "Poisson", 1.0),
        ("count", lambda rng: rng.poisson(RATE * SIZES) / SIZES, SIZES, "Poisson", 1.0),
        ("count", lambda rng: rng.poisson(rng.exponential(RATE)), None, "Poisson", "X2"),
        ("relative", lambda rng: rng.gamma(4, RATE / 4), None, "Gamma", "X2"),
    ],
)
def test_constants_and_errors_are_those_of_statsmodels(name, draw, sizes, reference, scale):
    sm = pytest.importorskip("statsmodels.api")
    y, family = draw(np.random.default_rng(0)).astype(float), family_named(name)
    link = sm.families.links.Logit() if family.link == "logit" else sm.families.links.Log()
    theirs = sm.GLM(y, DESIGN, getattr(sm.families, reference)(link), var_weights=sizes)
    problem = problem_of(y, sigma=None if sizes is None else sizes**-0.5, family=family)
    outer = "logistic" if family.link == "logit" else "exp"
    found, expected = fit(Spec(typed(f"{outer}(a + b*x)")), problem), theirs.fit(scale=scale)
    np.testing.assert_allclose(found.constants, expected.params, rtol=1e-4)
    np.testing.assert_allclose(found.standard_errors, expected.bse, rtol=1e-4)


def test_several_classes_agree_with_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    y = (np.random.default_rng(0).gumbel(size=(200, 3)) + np.outer(X, [0, 1, -0.5])).argmax(axis=1)
    both = typed("(a + b*x)*(c + d*x)")
    scores = Formula(Softmax((Number(0.0), *both.expression.factors)), both.constants)
    found = fit(Spec(scores, family_named("classes")), problem_of(y))
    expected = sm.MNLogit(y, DESIGN).fit(disp=False)
    np.testing.assert_allclose(found.constants, expected.params.T.ravel(), rtol=1e-5)
    np.testing.assert_allclose(found.covariance, expected.cov_params(), rtol=1e-4)
    assert found.log_likelihood == pytest.approx(expected.llf)


def test_a_parameter_without_a_formula_is_a_constant():
    found = fit(Spec(typed("a + b*x"), LocationScale()), problem_of(X + 3 * NOISE))
    line, squares = np.linalg.lstsq(DESIGN, X + 3 * NOISE)[:2]
    np.testing.assert_allclose(found.constants, [*line, np.log(squares[0] / 200) / 2], atol=1e-6)
    assert found.likelihood.shape == pytest.approx(found.constants[2:])
    assert found.standard_errors[2] == pytest.approx(400**-0.5, rel=1e-4)


def test_the_scale_may_have_a_formula():
    y = X + np.exp(0.5 * X) * NOISE
    found = fit(Spec([typed("a + b*x"), typed("c + d*x")], LocationScale()), problem_of(y))

    def loss(v):
        return -stats.norm.logpdf(y, DESIGN @ v[:2], np.exp(DESIGN @ v[2:])).sum()

    direct = optimize.minimize(loss, np.zeros(4))
    np.testing.assert_allclose(found.constants, direct.x, atol=1e-5)
    assert found.log_likelihood == pytest.approx(-direct.fun)


def test_priors_give_ridge_regression_and_its_exact_evidence():
    y, prior = 0.2 * X + NOISE, Prior(np.array([1.0, 0.0]), np.array([0.5, 0.05]))
    line = Linear(DESIGN, [Constant(0.0)] * 2)
    found = fit(Spec(line, prior=prior, dispersion=1.0), problem_of(y))
    covariance = np.linalg.inv(DESIGN.T @ DESIGN + np.diag(prior.sd**-2))
    expected = covariance @ (DESIGN.T @ y + prior.mean / prior.sd**2)
    np.testing.assert_allclose(found.constants, expected)
    np.testing.assert_allclose(found.covariance, covariance, atol=1e-12)
    assert found.effective_df == pytest.approx(np.trace(DESIGN @ covariance @ DESIGN.T))
    marginal = np.eye(200) + DESIGN * prior.sd**2 @ DESIGN.T
    exact = stats.multivariate_normal.logpdf(y, DESIGN @ prior.mean, marginal)
    assert found.log_evidence == pytest.approx(exact)


def test_a_prior_weighs_the_same_in_any_unit():
    def slope(unit):
        prior = Prior(np.zeros(1), np.array([0.1 * unit]))
        return fit(Spec(typed("b*x"), prior=prior), problem_of(unit * (X + NOISE))).constants / unit

    assert slope(1e6) == pytest.approx(slope(1.0), rel=0.01) and slope(1.0) < 0.8


def test_the_delta_method_and_frozen_constants():
    formula = typed("a + b*x + c*x^2")
    formula = replace(formula, constants=(*formula.constants[:2], Constant(0.0, "c", True)))
    found = fit(Spec(formula), problem_of(X + NOISE))
    assert (found.constants[2], found.standard_errors[2]) == (0, 0)
    error = found.delta(lambda v: v[0] + 3 * v[1])[1]
    assert error**2 == pytest.approx([1, 3, 0] @ found.covariance @ [1, 3, 0])
