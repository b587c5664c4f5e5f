import numpy as np
import pytest

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.likelihoods import family_named
from srtool.pipeline.validation.folds import expanded, find_units, plan_folds, plan_forecast


def problem_of(x, y=None, kind="number", **arrays):
    x = np.asarray(x, dtype=float).reshape(len(x), -1)
    y = np.random.default_rng(0).normal(size=len(x)) if y is None else np.asarray(y, dtype=float)
    return Problem(tuple(Column(f"x{i}", kind) for i in range(x.shape[1])), x, y, **arrays)


def folds_of(problem, seed=0):
    return plan_folds(find_units(problem, problem.groups), np.random.default_rng(seed))[0]


def straddles(labels, fold):
    return bool(np.intersect1d(labels[fold.train], labels[fold.test]).size)


@pytest.mark.parametrize(("rows", "count"), [(4, 4), (200, 5)])
def test_each_row_is_held_out_once(rows, count):
    folds = folds_of(problem_of(np.arange(rows)))
    assert len(folds) == count
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(rows))
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(range(rows))


def test_a_large_table_gets_one_bounded_fold():
    (fold,) = folds_of(problem_of(np.arange(300_000)))
    assert (len(fold.train), len(fold.test)) == (200_000, 50_000)
    assert not straddles(np.arange(300_000), fold)


def test_groups_stay_on_one_side_of_folds_and_of_the_forecast():
    groups = np.tile(np.arange(12), 30)
    problem = problem_of(np.arange(360) // 12, kind="time", groups=groups)
    forecast = plan_forecast(problem, problem.x[:, 0], np.random.default_rng(0))
    assert not any(straddles(groups, fold) for fold in [*folds_of(problem), forecast])
    assert problem.x[forecast.train].max() < problem.x[forecast.test].min()


def test_one_group_cannot_be_split():
    with pytest.raises(SrtoolError, match="one group"):
        folds_of(problem_of(np.arange(40), groups=np.zeros(40, dtype=int)))


@pytest.mark.parametrize("groups", [None, np.arange(120) // 2])
def test_copies_of_a_row_stay_on_one_side(groups):
    original = np.tile(np.arange(40), 3)
    problem = problem_of(original, np.sin(original), groups=groups)
    assert not any(straddles(original, fold) for fold in folds_of(problem))


def test_equal_rows_of_a_coarse_table_are_not_copies():
    x, y = np.random.default_rng(0).integers(0, [12, 2], (600, 2)).T
    assert find_units(problem_of(x, y)).count == 600


def test_equal_rows_of_discrete_inputs_are_not_copies_even_if_they_decide_the_target():
    x = np.random.default_rng(0).integers(0, 4, (600, 3))
    assert find_units(problem_of(x, x.sum(axis=1) > 4)).count == 600


def test_a_frequency_table_still_counts_cases_without_one_of_its_columns():
    x, y = np.tile([[0, 0, 1, 1, 2, 2], [0, 1, 0, 1, 0, 1]], 2)
    counts = np.arange(10.0, 22)
    assert len(expanded(problem_of(x, y, counts=counts))[0].y) == counts.sum()


def test_a_surveys_whole_weights_count_no_cases():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, [6, 2], (200, 2)).T
    assert len(expanded(problem_of(x, y, counts=rng.integers(20, 90, 200) * 1.0))[0].y) == 200


def test_a_huge_frequency_table_is_dealt_in_parts_that_keep_its_totals():
    table = problem_of([0, 0, 1, 1], [0, 1, 0, 1], counts=np.array([9e6, 4e5, 3e6, 7]))
    rows, origins = expanded(table)
    assert 1000 < len(rows.y) < 30_000
    np.testing.assert_allclose(np.bincount(origins, rows.counts), table.counts)


def test_folds_share_each_class_evenly_and_never_hold_all_of_a_rare_one():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [103, 21, 2]))
    for seed in range(10):
        folds = folds_of(problem_of(np.arange(126), y, family=family_named("classes")), seed)
        counts = [np.bincount(y[fold.test], minlength=3) for fold in folds]
        assert np.ptp(counts, axis=0).max() == 1
