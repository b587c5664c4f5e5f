from dataclasses import replace

import numpy as np
import pytest

from srtool.fitting.refit import refit_to
from srtool.formula.expression import multiply
from srtool.formula.parse import parse_formula
from srtool.formula.printing.text import formula_text
from srtool.likelihoods import family_named
from srtool.model.records import Entry
from srtool.search.laws import stage as stage_module
from srtool.search.laws.front import Front
from srtool.search.laws.noise import Arcsinh, LeastSquares
from srtool.search.laws.sites import Parent
from srtool.search.laws.tidying import cleared, tidied
from srtool.search.settings import Found, Settings

X, Z = np.random.default_rng(0).uniform(0.5, 6, (2, 300))
NOISE = np.random.default_rng(1).standard_normal(300)


def written(table, text, **values):
    """The formula, with a problem whose target it is."""
    problem = table(X, x=X, z=Z) if "z" in text else table(X, x=X)
    formula = parse_formula(text, problem.columns, values)
    return formula, replace(problem, y=formula.evaluate(problem.x))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a*exp(b*x/(x + c))", {"a": 0.6, "b": 4.3, "c": 7.1}),
        ("a*z^b/(x + c)^d", {"a": 8.4, "b": 0.37, "c": 1.3, "d": 0.77}),
        ("a*(1 - b*exp(-c*x))^2", {"a": 4.7, "b": 4.2, "c": 0.9}),
    ],
)
def test_constants_inside_are_found_and_hold_far_from_the_rows(table, stage, text, values):
    true, problem = written(table, text, **values)
    found = stage(problem)
    formula, far = found.front[found.chosen].formula, 3 * problem.x
    assert len(formula.free) == len(values)
    np.testing.assert_allclose(formula.evaluate(far), true.evaluate(far), rtol=1e-7)


def test_the_form_survives_noise(table, stage):
    _, problem = written(table, "a*z^b/(x + c)", a=8.4, b=0.37, c=1.3)
    found = stage(replace(problem, y=problem.y * (1 + 0.01 * NOISE)), effort="quick")
    formula = refit_to(found.front[found.chosen].formula, problem)[0]
    assert len(formula.free) == 3
    np.testing.assert_allclose(formula.evaluate(problem.x), problem.y, rtol=1e-7)


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("a/(b + c*x)", 2),
        ("a*exp(b + c*x)*exp(d*z)", 3),
        ("a*(b*x^2)^c", 2),
        ("a + b*(c + x)", 2),
        ("a*exp(x/b)^c", 2),
        ("a/(b + 1/x)^2", 2),
        ("a*z*(1 - b/(x + b))", 2),
    ],
)
def test_tidying_keeps_the_values_and_no_needless_constant(table, text, needed):
    values = {"a": 1.7, "b": 0.6, "c": 0.3, "d": -0.8}
    formula, problem = written(table, text, **{k: v for k, v in values.items() if k in text})
    short = cleared(tidied(formula, problem.x))
    assert len(short.free) == needed
    assert not any(part in formula_text(short, problem.columns) for part in ("1/x", "1 - "))
    np.testing.assert_allclose(short.evaluate(problem.x), problem.y, rtol=1e-12)


def test_a_site_has_the_slope_of_the_fit_in_that_part(table):
    formula, problem = written(table, "a*x/(b + x + exp(c*z))", a=2, b=0.5, c=0.3)
    squares = LeastSquares(replace(problem, family=Arcsinh(scale=0.5)), formula)
    parent = Parent(formula, squares)
    nudge = parse_formula("1.000001", problem.columns).expression
    for site in parent.sites:
        nudged = replace(formula, expression=site.put(multiply(nudge, site.node)))
        np.testing.assert_allclose(-1e6 * squares.errors(nudged), site.log_slope, atol=1e-5)


def test_a_series_with_no_law_is_left_before_any_library_is_built(table, stage, monkeypatch):
    monkeypatch.setattr(stage_module, "Library", None)
    time = np.linspace(-1, 1, 300)
    problem = table(time + 0.005 * np.cumsum(NOISE), time=time, z=Z)
    line = refit_to(parse_formula("a + b*time + c*z", problem.columns), problem)[0]
    found = stage(problem, lambda *_: Found((Entry(line, 0.99),), 0, order=0, memory=1.0))
    assert found.front[found.chosen].formula.size <= 3


def test_a_law_does_not_displace_a_formula_that_predicts_better(table, stage):
    """Relative errors suit the many small values, and would give up the few large ones."""
    x = np.geomspace(0.01, 10, 300)
    y = x * (1 + 0.02 * NOISE) + 40 * np.maximum(x - 9, 0)
    problem = table(y, x=x, z=Z)
    kinked = parse_formula("a + b*x + c*hinge(x - 9) + d*z", problem.columns)
    before = Found((Entry(refit_to(kinked, problem)[0], 0.99),), 0)
    found = stage(problem, lambda *_: before, effort="quick")
    assert found.front[found.chosen].train_r2 > 0.98


def test_a_formula_that_has_run_away_is_refused(table):
    wild, problem = written(table, "a*x", a=1e200)
    problem = replace(problem, y=X, family=family_named("relative", "identity"))
    with np.errstate(all="ignore"):
        assert (
            not Front(wild, problem, Settings(), None)
            .judged(wild, family=problem.family)
            .unexplained
            < 1
        )
