import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.parse import parse_formula
from srtool.given.fit import find_optima

ROOT = Path(__file__).parents[2]
NIST = ROOT.parent / "shared/data/laws/nist"


def problem_of(text, truth, low, high, rows=120, noise=0.02, seed=0):
    random = np.random.default_rng(seed)
    columns = (Column("x", low=low, high=high),)
    x = np.r_[low, high, random.uniform(low, high, rows - 2)][:, None]
    y = parse_formula(text, columns, truth).evaluate(x)
    return Problem(columns, x, y + noise * y.std() * random.normal(size=rows))


def fit(text, problem, **start):
    return find_optima(parse_formula(text, problem.columns, start), problem, start)[0][0]


LAWS = [
    ("a*(1 - exp(-k*x))", {"a": 240, "k": 5e-4}, 70, 7000),
    ("a*(1 - exp(-k*x))", {"a": 2.4e-18, "k": 5e-20}, 1e18, 7e19),
    ("a*x/(k + x)", {"a": 3e20, "k": 2e-20}, 0, 2e-19),
    ("a*x**p + c", {"a": 0.7, "p": 3.8, "c": -20}, 0, 5),
    ("a*b**x", {"a": 3, "b": 1.002}, 0, 900),
    ("a*exp(-b/x)", {"a": 1e13, "b": 12000}, 300, 400),
    ("c + a*log(x - b)", {"a": 2, "b": 984, "c": 5}, 985, 1015),
    ("a/(1 + exp(-k*(x - m))) + c", {"a": -9, "k": 0.3, "m": 1990, "c": 2}, 1950, 2020),
    ("a*x**n/(k**n + x**n)", {"a": 90, "n": 2.5, "k": 3e-6}, 1e-8, 2e-5),
    ("a*exp(-x/s) + b*exp(-x/t)", {"a": 5, "s": 2, "b": 2, "t": 30}, 0, 60),
    ("c + a*sin(2*pi*x/p + f)", {"a": 3, "p": 24, "f": 1, "c": 50}, 0, 1000),
    ("a*exp(-k*x)*cos(w*x + f)", {"a": 3, "k": 40, "w": 900, "f": 0.5}, 0, 0.1),
    (
        "c + a/(1 + 4*Q^2*(x/f - 1)^2)",
        {"a": 4, "c": 1, "Q": 258e3, "f": 6.20003e9},
        6.1998e9,
        6.2002e9,
    ),
    ("a*[x > s]*exp(-(x - s)/t)", {"a": 3, "s": 2, "t": 1.5}, 0, 10),
    ("c + a*max(x - b, 0)", {"a": 2, "b": 1003, "c": 1}, 985, 1015),
    (
        "a*gauss((x - m)/s) + b*gauss((x - n)/t)",
        {"a": 5, "m": 450, "s": 6, "b": 2, "n": 520, "t": 12},
        400,
        600,
    ),
]


@pytest.mark.parametrize(("text", "truth", "low", "high"), LAWS)
def test_no_starting_values_are_needed(text, truth, low, high):
    problem = problem_of(text, truth, low, high)
    found, aided = fit(text, problem), fit(text, problem, **truth)
    assert found.expression == parse_formula(text, problem.columns).expression
    losses = [np.sum((f.evaluate(problem.x) - problem.y) ** 2) for f in (found, aided)]
    assert losses[0] <= losses[1] * (1 + 1e-6)


def test_exact_data_gives_the_exact_plain_constants():
    text, truth = "(a/s)*exp(-0.5*((x - m)/s)**2)", {"a": 1.5, "s": 4, "m": 451}
    problem = problem_of(text, truth, 400, 500, noise=0)
    np.testing.assert_allclose(fit(text, problem).values, [1.5, 4, 451], rtol=1e-9)


def test_a_big_table_with_two_cycles_is_finished_on_all_rows():
    text = "a*sin(2*pi*x/p + f) + b*sin(2*pi*x/q + g)"
    truth = {"a": 20, "p": 8766, "f": 2, "b": 4, "q": 24, "g": 1}
    problem = problem_of(text, truth, 0, 20_000, rows=20_000, noise=0.2)
    found, aided = fit(text, problem), fit(text, problem, **truth)
    np.testing.assert_allclose(found.evaluate(problem.x), aided.evaluate(problem.x), atol=1e-4)


def test_a_start_picks_its_own_optimum():
    problem = problem_of("5*sin(x) + 2*sin(3*x)", {}, 0, 60, rows=400)
    assert fit("a*sin(w*x)", problem).values[1] == pytest.approx(1, abs=0.01)
    assert fit("a*sin(w*x)", problem, w=3.01).values[1] == pytest.approx(3, abs=0.01)


def test_counts_equal_repeated_rows_in_any_order():
    text, truth, low, high = LAWS[9]
    problem = problem_of(text, truth, low, high)
    random = np.random.default_rng(1)
    counts = random.integers(1, 4, len(problem.y))
    repeated = problem.take(random.permutation(np.repeat(np.arange(len(counts)), counts)))
    weighted = fit(text, replace(problem, counts=counts.astype(float)))
    np.testing.assert_allclose(weighted.values, fit(text, repeated).values, rtol=1e-6)
    assert not np.allclose(weighted.values, fit(text, problem).values, rtol=1e-4)
    assert fit(text, problem) == fit(text, problem)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + b*log(x - 1)", r"log\(x - 1\) has no finite value on \d+ of 5 rows"),
        ("a/x", "1/x has no finite value on 1 of 5 rows"),
        ("sqrt(-1 - (a*x)**2)", "whatever constants were tried"),
        ("a + b*x + c*x**2 + d*x**3 + f*x**4 + g*x**5", "6 constants, but there are only 5 rows"),
    ],
)
def test_a_formula_that_cannot_be_fitted(text, message):
    with pytest.raises(SrtoolError, match=message):
        fit(text, problem_of("x", {}, 0, 5, rows=5))


@pytest.mark.skipif(not NIST.is_dir(), reason="needs NIST's reference data")
@pytest.mark.parametrize("start", [None, 0, 1])
def test_certified_values(start):
    benchmark = runpy.run_path(ROOT / "benchmarks/nist_forms.py")
    paths = sorted(NIST.glob("*.dat"))
    assert len(paths) == 9
    for path in paths:
        rss, errors = benchmark["measure"](benchmark["read_reference"](path), start)
        assert rss > 6, path.stem
        assert start is None or errors > 4, path.stem


def test_a_typed_fit_and_its_report_do_not_import_numba(tmp_path):
    script = """
import sys
from srtool.cli import main
try:
    main()
finally:
    print("numba:", "numba" in sys.modules)
"""
    options = ["--model", "4pl", "--family", "relative", "--jobs", "1", "--out", tmp_path]
    command = [sys.executable, "-c", script, "fit", ROOT / "examples/plate.csv", *options]
    assert subprocess.check_output(command, text=True).endswith("numba: False\n")
