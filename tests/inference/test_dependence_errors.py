from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.expression import Offset, add
from srtool.formula.parse import parse_formula
from srtool.inference import Spec, fit, settled_fit

COLUMNS = (Column("t"), Column("site"))
T, SITES = np.arange(400.0), np.arange(400.0) // 20
X, LINE = np.column_stack([T, SITES]), parse_formula("a + b*t", COLUMNS)
DESIGN = np.column_stack([np.ones(400), T])


def series(seed, decay):
    noise = lfilter([1], [1, -decay], np.random.default_rng(seed).normal(size=900))[500:]
    return Problem(COLUMNS, X, 2 + 0.02 * T + noise)


def test_independent_rows_keep_the_textbook_errors():
    for seed in range(20):
        ordered, plain = (fit(Spec(LINE, order=order), series(seed, 0)) for order in (0, None))
        np.testing.assert_array_equal(ordered.covariance, plain.covariance)


@pytest.mark.parametrize("decay", [0.5, 0.95])
def test_a_trends_interval_holds_its_truth_under_serial_correlation(decay):
    fits = [fit(Spec(LINE, order=0), series(seed, decay)) for seed in range(60)]
    low, high = np.array([each.intervals(0.9) for each in fits])[:, :, 1].T
    assert 0.8 <= np.mean((low < 0.02) & (high > 0.02)) < 1
    lever = np.linalg.pinv(DESIGN)[1]
    exact = np.sqrt(lever @ decay ** np.abs(T - T[:, None]) @ lever / (1 - decay**2))
    assert np.median([each.standard_errors[1] for each in fits]) == pytest.approx(exact, rel=0.25)


def test_the_order_of_the_rows_does_not_matter():
    problem = series(0, 0.9)
    shuffled = problem.take(np.random.default_rng(0).permutation(400))
    first, second = (fit(Spec(LINE, order=0), rows).covariance for rows in (problem, shuffled))
    np.testing.assert_allclose(first, second, rtol=1e-6)


def test_groups_widen_the_errors_as_clusters_and_as_offsets():
    levels, alone = 2 * np.random.default_rng(1).normal(size=20), series(0, 0)
    shared = replace(alone, y=alone.y + levels[SITES.astype(int)])
    lever = np.linalg.pinv(DESIGN)[1]
    exact = np.sqrt(lever @ (np.eye(400) + levels.var() * np.equal.outer(SITES, SITES)) @ lever)
    clustered = fit(Spec(LINE), replace(shared, groups=SITES.astype(int)))
    assert clustered.df == 19
    offset = Offset(1, tuple(np.arange(20.0)), tuple(levels))
    formula = replace(LINE.with_values([2, 0.02]), expression=add(LINE.expression, offset))
    for found in (clustered, settled_fit(formula, shared)):
        assert found.standard_errors[1] == pytest.approx(exact, rel=0.35)
    assert fit(Spec(LINE), shared).standard_errors[1] < exact / 3
