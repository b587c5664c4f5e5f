import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from srtool.likelihoods import NORMAL
from srtool.pipeline.validation.boosting import LEARNING_RATE, STAGES, boosted


def test_boosting_on_few_values_is_that_of_exact_trees():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 6, (1300, 4)).astype(float)
    y = np.sin(x[:, 0] * x[:, 1] / 5) + 0.2 * x[:, 2] + rng.normal(0, 0.3, 1300)
    weights = rng.uniform(0.5, 2, 1200)
    expected = np.full(1300, np.average(y[:1200], weights=weights))
    for _ in range(STAGES[0]):
        tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=20, random_state=0)
        expected += LEARNING_RATE * tree.fit(x[:1200], (y - expected)[:1200], weights).predict(x)
    found = boosted(x, y[:1200, None], weights, NORMAL, seed=0)[0]
    # The ridge refuses the faintest cuts.
    assert found[:, 0] == pytest.approx(expected[1200:], abs=1e-3)
