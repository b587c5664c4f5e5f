from itertools import combinations

import numpy as np
import pytest

from srtool.dynamics.subsets import best_subsets


def test_the_best_subset_is_that_of_an_exhaustive_search():
    random = np.random.default_rng(0)
    columns = random.normal(size=(60, 12)) + 3 * random.normal(size=(60, 1))
    target = columns[:, [1, 4, 9]] @ [1, -2, 1] + random.normal(0, 0.3, 60)
    prices = random.uniform(4, 9, 12)

    def score(subset):
        error = np.linalg.lstsq(columns[:, subset], target)[1][0]
        return 60 * np.log(error) + prices[list(subset)].sum()

    best = min((s for size in range(1, 5) for s in combinations(range(12), size)), key=score)
    scores = best_subsets(columns, target, prices, 60, 0.0, (0,), 4)
    assert min(scores, key=scores.get) == best
    assert scores[best] == pytest.approx(score(best))
