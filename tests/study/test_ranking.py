import numpy as np
import pandas as pd
import pytest

from srtool.study import paper
from srtool.study.ranking import POINTS, interval, points_grid


@pytest.mark.parametrize(
    ("r2", "firsts", "points"),
    [
        ([0.1, 0.6, 0.5, 0.4, 0.3, 0.2], [0, 1, 0, 0, 0, 0], [0, 5, 4, 3, 2, 1]),
        ([0.5, 0.5 + 1e-14, 0.2], [0.5, 0.5, 0], [4.5, 4.5, 3]),
        ([0.9, 0.8, 0.7, 0.6, 0.1, 0.1], [1, 0, 0, 0, 0, 0], [5, 4, 3, 2, 0.5, 0.5]),
        ([-np.inf, -1e300, -np.inf], [0, 1, 0], [3.5, 5, 3.5]),
    ],
)
def test_points_with_ties_and_failures(r2, firsts, points):
    assert list(points_grid(pd.DataFrame([r2]), [1]).iloc[0]) == firsts
    assert list(points_grid(pd.DataFrame([r2]), POINTS).iloc[0]) == points


def test_ties_neither_make_nor_lose_points():
    r2 = pd.DataFrame(np.random.default_rng(0).integers(3, size=(200, 8)) / 3)
    assert np.allclose(points_grid(r2, POINTS).sum(axis=1), 15)


def test_repeating_a_split_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=100)

    def with_splits(count):
        index = pd.MultiIndex.from_product([range(100), range(count)], names=["dataset", "split"])
        return interval(pd.Series(values.repeat(count), index), np.mean)

    low, high = with_splits(5)
    assert (low, high) == pytest.approx(with_splits(1))
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)


def test_the_papers_numbers_add_up():
    for table in (paper.CONFIGURATIONS, paper.BEST_OF_FAMILY, paper.INTERPRETABLE):
        assert sum(firsts for firsts, _ in table.values()) == paper.CASES
    for table in (paper.CONFIGURATIONS, paper.BEST_OF_FAMILY):
        assert sum(weighted for _, weighted in table.values()) == sum(POINTS) * paper.CASES


@pytest.mark.parametrize("statistic", [np.mean, np.median])
def test_a_further_split_of_one_dataset_leaves_an_interval(statistic):
    places = [*((dataset, 0) for dataset in range(100)), (0, 1)]
    index = pd.MultiIndex.from_tuples(places, names=["dataset", "split"])
    cases = pd.Series(np.random.default_rng(0).normal(size=101), index)
    without = interval(cases.iloc[:100], statistic)
    assert interval(cases, statistic) == pytest.approx(without, abs=0.05)
