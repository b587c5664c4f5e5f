from dataclasses import replace

import numpy as np
import pytest

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.fitting.uncertainty import uncertainty_on
from srtool.formula.parse import parse_formula
from srtool.likelihoods import family_named

COLUMNS = (Column("x"),)
X = np.linspace(-2, 2, 200)
SIZES = np.random.default_rng(1).integers(1, 30, 200)
RISK, RATE = 1 / (1 + np.exp(-X - 0.3)), np.exp(0.5 * X + 1)


def errors_of(text, problem):
    formula = refit_to(parse_formula(text, problem.columns, {"a": 0.1, "b": 0.1}), problem)[0]
    return uncertainty_on(formula, problem).standard_errors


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
def test_standard_errors_are_those_of_statsmodels(name, draw, sizes, reference, scale):
    sm = pytest.importorskip("statsmodels.api")
    y, family = draw(np.random.default_rng(0)).astype(float), family_named(name)
    link = sm.families.links.Logit() if family.link == "logit" else sm.families.links.Log()
    theirs = sm.GLM(y, sm.add_constant(X), getattr(sm.families, reference)(link), var_weights=sizes)
    sigma = None if sizes is None else 1 / np.sqrt(sizes)
    problem = Problem(COLUMNS, X[:, None], y, sigma=sigma, family=family)
    outer = "logistic" if family.link == "logit" else "exp"
    found = errors_of(f"{outer}(a + b*x)", problem)
    np.testing.assert_allclose(found, theirs.fit(scale=scale).bse, rtol=1e-4)


def test_noticed_dependence_widens_errors_only_if_the_formula_leaves_it():
    rng, sets = np.random.default_rng(0), np.arange(200) // 10
    alone = Problem(COLUMNS, X[:, None], X + rng.normal(size=200))
    shared = replace(alone, y=alone.y + 2 * rng.normal(size=20)[sets])
    for noticed in ({"groups": sets, "grouping": "sets"}, {"position": np.arange(200.0)}):
        plain, aware = (errors_of("a + b*x", p) for p in (alone, replace(alone, **noticed)))
        np.testing.assert_array_equal(plain, aware)
        plain, aware = (errors_of("a + b*x", p) for p in (shared, replace(shared, **noticed)))
        assert (aware > 1.8 * plain).all()
