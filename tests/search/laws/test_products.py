import time
from dataclasses import replace

import numpy as np
import pytest

from srtool.errors import SrtoolError
from srtool.fitting.opening import open_backend
from srtool.formula.dimensions import check_units
from srtool.formula.parse import parse_formula
from srtool.formula.printing.text import formula_text
from srtool.model.records import Entry
from srtool.search.laws import stage as stage_module
from srtool.search.laws.shelf import Shelf
from srtool.search.run import find_formulas
from srtool.search.settings import Constraints, Control, Found, Settings


def decades(seed, low, high, signed=False, rows=300):
    random = np.random.default_rng(seed)
    sizes = np.exp(random.uniform(np.log(low), np.log(high), rows))
    return sizes * random.choice([-1, 1], rows) if signed else sizes


def text_of(found, problem):
    return formula_text(found.front[found.chosen].formula, problem.columns)


def charges(table, noise=0.0):
    q1, q2, r = decades(0, 1e-9, 1e-7, True), decades(1, 1e-9, 1e-7, True), decades(2, 0.01, 1)
    errors = 1 + noise * np.random.default_rng(3).standard_normal(300)
    return table(8.988e9 * q1 * q2 / r**2 * errors, q1=q1, q2=q2, r=r, idle=decades(4, 1, 100))


def test_a_product_with_signs_over_decades(table, stage):
    problem = charges(table)
    assert text_of(stage(problem), problem) == "8.988e9*q1*q2/r**2"


def test_relative_noise_on_both_sides_of_zero(table, stage):
    problem = charges(table, noise=0.05)
    found = stage(problem)
    assert text_of(found, problem).endswith("e9*q1*q2/r**2")
    assert found.front[found.chosen].formula.values == pytest.approx([8.988e9], rel=0.01)
    assert text_of(stage(problem), problem) == text_of(found, problem)


@pytest.mark.parametrize(
    "law",
    [
        "a*b/(a + c)",
        "a/sqrt(1 + b**2/c**2)",
        "a*sin(b/2)**2/c",
        "a*tanh(sqrt(b*c)/a)",
        "1/(1 + exp((a - b)/c))",
        "atan(a*b/c)",
        "a*log(1 + b/c) - c",
        "sqrt(a**2 + b**2 + 2*a*b*cos(c))",
    ],
)
def test_deeper_laws_hold_far_from_the_rows(table, stage, law):
    inputs = {name: decades(seed, 0.5, 3) for seed, name in enumerate("abc")}
    problem = table(np.zeros(300), **inputs)
    true = parse_formula(law, problem.columns)
    found = stage(replace(problem, y=true.evaluate(problem.x)))
    formula, far = found.front[found.chosen].formula, problem.x * [3.0, 2.0, 5.0]
    assert not formula.free
    np.testing.assert_allclose(formula.evaluate(far), true.evaluate(far), rtol=1e-7)


def test_a_logarithm_is_undone_where_its_argument_would_overflow(table, stage):
    f, t = decades(0, 1e-2, 1e3), decades(1, 1, 3)
    y = 3 * np.log(f) - f / t - np.log(-np.expm1(-f / t))
    problem = table(y, f=f, t=t)
    found = stage(problem)
    np.testing.assert_allclose(found.front[found.chosen].formula.evaluate(problem.x), y, atol=1e-8)


def test_constraints_bind_a_law(table, stage):
    a, b = decades(0, 0.1, 10), decades(1, 0.5, 3)
    problem = table(a * np.sin(b), a=a, b=b)
    assert text_of(stage(problem), problem) == "a*sin(b)"
    without_sines = stage(problem, effort="quick", constraints=Constraints(("inverse", "power")))
    assert "sin" not in text_of(without_sines, problem)
    assert "cos" not in text_of(without_sines, problem)
    refused = stage(problem, effort="quick", constraints=Constraints(admits=lambda _: False))
    assert not refused.front[refused.chosen].formula.inputs


def test_a_noisy_table_gets_no_library_and_keeps_its_formula(table, stage, monkeypatch):
    monkeypatch.setattr(stage_module, "Library", None)
    random = np.random.default_rng(0)
    x = dict(zip("abcde", random.normal(size=(5, 400)), strict=True))
    problem = table(x["a"] + x["b"] ** 2 + 0.2 * random.normal(size=400), **x)
    before = Found((Entry(parse_formula("a + b**2", problem.columns), 0.98),), 0)
    assert stage(problem, lambda *_: before).front == before.front


def test_no_law_is_sought_after_the_time_limit(table, stage):
    found = stage(charges(table), control=Control(deadline=time.monotonic()))
    assert found.stop_reason and not found.front[found.chosen].formula.inputs


def test_the_shelf_predicts_what_a_fit_would_gain():
    random = np.random.default_rng(0)
    items, slope = random.normal(size=(40, 100)), random.uniform(1, 2, 100)
    basis = np.linalg.qr(random.normal(size=(100, 3)))[0]
    # One item is all but a copy of what the law can do already.
    items[7] = basis[:, 0] / slope + 1e-3 * items[7]
    target = 500 * slope * items[7] + 0.3 * random.normal(size=100)
    residual = target - basis @ (basis.T @ target)
    ((gain, item, c),) = Shelf(items, np.zeros(40), int).best(residual, basis, slope, 1.0, 1)
    fit, (loss,) = np.linalg.lstsq(np.column_stack([slope * items[7], basis]), target)[:2]
    assert item == 7 and c == pytest.approx(fit[0], rel=1e-3)
    assert gain == pytest.approx(50 * np.log(residual @ residual / loss), rel=1e-3)


def pendulum(table, **units):
    length, g, swing = decades(0, 0.5, 2), decades(1, 2, 20), decades(2, 0.05, 0.5)
    y = 2 * np.pi * np.sqrt(length / g) * (1 + 0.3 * swing / length)
    y *= 1 + 0.01 * np.random.default_rng(3).standard_normal(300)
    units = {"length": "m", "g": "m/s^2", "swing": "m", "y": "s", **units}
    return table(y, units, length=length, g=g, swing=swing)


def strictly(problem):
    settings = Settings(effort="quick", constraints=Constraints(strict_units=True))
    return find_formulas(problem, settings, open_backend())


def test_strict_units_leave_only_pure_numbers_on_the_whole_front(table):
    found = strictly(problem := pendulum(table))
    for entry in found.front:
        check_units(entry.formula, problem.columns, "s", strict=True)
    assert found.front[found.chosen].train_r2 > 0.998


@pytest.mark.parametrize(
    ("units", "message"), [({"y": "kg"}, "no product of powers"), ({"g": None}, "unit of 'g'")]
)
def test_strict_units_say_what_is_lacking(table, units, message):
    with pytest.raises(SrtoolError, match=message):
        strictly(pendulum(table, **units))


@pytest.mark.parametrize("seed", range(3))
def test_no_wave_is_threaded_through_the_few_values_of_a_code(table, stage, seed):
    random = np.random.default_rng(seed)
    tree, age = np.repeat(np.arange(1.0, 6), 8), np.tile(np.linspace(100, 1600, 8), 5)
    y = np.abs(np.cos(102.6 / tree**2)) ** 0.5 * age**0.8 * random.normal(1, 0.03, 40)
    problem = table(y, tree=tree, age=age)
    text = text_of(stage(problem), problem)
    assert "sin" not in text and "cos" not in text


def test_a_bell_whose_tails_underflow_is_found(table, stage):
    random = np.random.default_rng(0)
    x, mean = random.uniform(-10, 10, (2, 1000))
    width, idle = 10 ** random.uniform(-1, 1, (2, 1000))
    y = np.exp(-((x - mean) ** 2) / (2 * width**2)) / width
    problem = table(y, x=x, mean=mean, width=width, idle=1e20 * idle)
    found = stage(problem, effort="quick")
    np.testing.assert_allclose(found.front[found.chosen].formula.evaluate(problem.x), y, atol=1e-9)


STAY_OUTLIERS = pytest.mark.xfail(
    reason="where rounding leads the guided search to set rows aside, the law keeps them there",
    strict=False,
)


@pytest.mark.parametrize("seed", [1, 2, pytest.param(3, marks=STAY_OUTLIERS)])
def test_a_signed_law_with_relative_noise_displaces_a_formula_that_chases_its_largest_rows(
    table, seed
):
    random = np.random.default_rng(seed)
    (a, b), r = random.normal(size=(2, 500)), 10 ** random.uniform(-2, 1, 500)
    problem = table(8.988 * a * b / r**2 * random.normal(1, 0.01, 500), a=a, b=b, r=r)
    found = find_formulas(problem, Settings(chooses_family=True), open_backend("cpu"))
    assert found.front[found.chosen].formula.size <= 1 and not found.outliers
