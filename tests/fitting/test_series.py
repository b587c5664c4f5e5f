from itertools import product

import numpy as np
import pytest
from scipy.linalg import hadamard

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.fitting.series import time_input, with_row_order


def problem_of(x, y, name="x"):
    x = np.asarray(x, dtype=float).reshape(len(x), -1)
    return Problem(tuple(Column(f"{name}{i}") for i in range(x.shape[1])), x, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("with_years", [False, True])
def test_random_walks_in_row_order_get_their_position(seed, with_years):
    *x, y = np.random.default_rng(seed).normal(size=(4, 500)).cumsum(axis=1)
    found = with_row_order(problem_of(np.transpose(x + [np.arange(500) // 100] * with_years), y))
    np.testing.assert_array_equal(found.position, np.arange(500))


def factorial(rng):
    return np.repeat(list(product(range(3), range(4), range(2))), 5, axis=0)


def measured_factorial(rng):
    return factorial(rng) + rng.normal(0, 0.01, (120, 3))


def fractional_factorial(rng):
    return np.repeat(hadamard(16)[:, 1:11] + 1, 5, axis=0)


def sorted_by_an_unseen_kind(rng):
    return np.repeat([[0.0, 1], [3, 2], [1, 3]], 100, axis=0) + rng.normal(0, 0.3, (300, 2))


def grid(rng):
    return np.array(list(product(np.linspace(0, 3, 20), np.geomspace(0.1, 3, 20))))


def replicated_grid(rng):
    return np.repeat(list(product(np.linspace(0, 3, 8), np.linspace(0, 3, 8))), 3, axis=0)


def doses(rng):
    return np.repeat(np.linspace(0, 3, 8), 6)[:, None]


def many_doses_and_their_logarithms(rng):
    dose = np.repeat(np.linspace(0.1, 3, 24), 4)
    return np.column_stack([dose, np.log(dose)])


def sorted_by_an_input(rng):
    x = np.sort(rng.uniform(0, 3, 300))
    return np.column_stack([x, x + rng.normal(0, 0.3, 300)])


def sorted_by_a_coarse_input(rng):
    x = np.sort(rng.integers(0, 13, 300)) / 4
    return np.column_stack([x, x + rng.normal(0, 0.3, 300)])


def whole_numbers(rng):
    return rng.integers(0, 12, (300, 2)) / 4


@pytest.mark.parametrize(
    "design",
    [
        factorial,
        measured_factorial,
        fractional_factorial,
        sorted_by_an_unseen_kind,
        grid,
        replicated_grid,
        doses,
        many_doses_and_their_logarithms,
        sorted_by_an_input,
        sorted_by_a_coarse_input,
        whole_numbers,
    ],
)
@pytest.mark.parametrize("sorted_by_target", [False, True])
def test_designs_and_sorted_tables_keep_their_independent_rows(design, sorted_by_target):
    for rng in map(np.random.default_rng, range(3)):
        x = design(rng)
        y = np.sin(2 * x[:, 0]) + x[:, -1] ** 2 + rng.normal(0, 0.05, len(x))
        rows = np.argsort(y) if sorted_by_target else np.arange(len(y))
        problem = problem_of(x[rows], y[rows])
        assert with_row_order(problem) is problem


@pytest.mark.parametrize(
    ("name", "values", "is_time"),
    [
        ("x", (1949 + np.arange(144) / 12).round(3), True),
        ("year", np.arange(1871, 1971), True),
        ("wavelength", np.arange(1871, 1971), False),
        ("birth year", np.random.default_rng(0).integers(1950, 2000, 300), False),
        ("time", np.arange(100), False),
    ],
)
def test_years_make_a_series(name, values, is_time):
    assert (time_input(problem_of(values, values, name)) == 0) == is_time
