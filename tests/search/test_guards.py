"""Guards change nothing on the training rows, and keep every prediction finite."""

import numpy as np
import pytest

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.bounds import value_range
from srtool.formula.parse import parse_formula
from srtool.search import with_guards

COLUMNS = (Column("x", low=1, high=4), Column("z", low=1, high=4))


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize(
    "text",
    ["log(x)*z", "sqrt(x + z - 1)", "z/(x - 0.5)", "x**-1.5 + sin(z)", "exp(x*z/4)", "asin(x/5)*z"],
)
def test_a_guarded_formula_is_unchanged_inside_and_within_its_bounds_outside(text, trusted):
    rng, formula = np.random.default_rng(0), parse_formula(text, COLUMNS)
    x = rng.uniform(1, 4, (200, 2))
    exact = formula.evaluate(x)
    guarded = with_guards(formula, Problem(COLUMNS, x, rng.normal(exact, exact.std())), trusted)
    assert guarded.evaluate(x) == pytest.approx(exact, rel=1e-12)
    far = guarded.evaluate(rng.choice([-1e6, -3, 0, 0.5, 2, 9, 1e6], (500, 2)))
    low, high = value_range(guarded, guarded.expression)
    assert np.isfinite(far).all() and low <= far.min() and far.max() <= high


def guarded(text, x, noise, target=lambda y: y):
    formula = parse_formula(text, COLUMNS)
    x = np.column_stack([x, x])
    exact = formula.evaluate(x)
    y = target(np.random.default_rng(0).normal(exact, noise * exact.std()))
    found = with_guards(formula, Problem(COLUMNS, x, y))
    return lambda value: found.evaluate(np.full((1, 2), value))[0]


EVEN = np.linspace(1, 4, 200)
SKEWED = np.random.default_rng(1).lognormal(1, 0.9, 200)


@pytest.mark.parametrize("x", [EVEN, SKEWED])
def test_a_clear_line_goes_on_for_ever(x):
    assert guarded("3*x + 0.5", x, 0.3)(1e4) == pytest.approx(3e4 + 0.5)


@pytest.mark.parametrize("power", [0.5, 2, 3])
def test_a_clear_power_goes_on(power):
    assert guarded(f"x**{power}", EVEN, 0.05)(10) == pytest.approx(10**power)


@pytest.mark.parametrize(
    ("text", "noise", "most"), [("x", 5, 8), ("exp(2*x)", 0.3, 1e5), ("1/(4.5 - x)", 0.3, 20)]
)
def test_a_weak_or_exploding_term_is_held(text, noise, most):
    predict = guarded(text, EVEN, noise)
    assert max(abs(predict(value)) for value in (4.49, 9, 1e3)) < most


def test_a_count_is_not_predicted_below_zero():
    assert guarded("100 - 5*x", EVEN, 0.1, np.round)(1e3) == 0


@pytest.mark.parametrize(("noise", "is_held"), [(0.4, True), (0.01, False)])
def test_a_noisy_product_of_inputs_that_never_met_stays_in_the_targets_range(noise, is_held):
    rng, formula = np.random.default_rng(0), parse_formula("x + 20*(x - 1)*(z - 1)", COLUMNS)
    x = rng.uniform(1, 1.2, (300, 2))
    x[:40, 0], x[40:80, 1] = rng.uniform(1, 4, (2, 40))
    exact = formula.evaluate(x)
    y = rng.normal(exact, noise * exact.std())
    found = with_guards(formula, Problem(COLUMNS, x, y))
    both = found.evaluate(np.array([[3.5, 3.5]]))[0]
    assert both == pytest.approx(max(y.max(), exact.max()) if is_held else 128.5)
