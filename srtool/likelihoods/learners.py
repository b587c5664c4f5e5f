"""scikit-learn's models, as the likelihoods use them for baselines.

Each learns from `x`, `y` and `weights`, which count rows, and predicts the `new` rows. The inputs
are standardised. scikit-learn is slow to import, so each function does that itself.
"""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

Array = np.ndarray

BOOSTING = "gradient boosting"


def import_learners() -> None:
    for module in ("linear_model", "ensemble"):
        import_module(f"sklearn.{module}")


def least_squares(x: Array, y: Array, weights: Array, new: Array) -> Array:
    from sklearn.linear_model import LinearRegression

    return _means(LinearRegression(), x, y, weights, new)


def log_linear(power: float, x: Array, y: Array, weights: Array, new: Array) -> Array:
    """For a variance of the mean to this `power`."""
    from sklearn.linear_model import TweedieRegressor

    # So slight a ridge only keeps the coefficient of a level that is always zero finite.
    model = TweedieRegressor(power=power, link="log", alpha=1e-3 / weights.sum())
    return _means(model, x, y, weights, new)


def boosted(loss: str, x: Array, y: Array, weights: Array, new: Array) -> Array:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return _means(HistGradientBoostingRegressor(loss, **_tree_sizes(len(x))), x, y, weights, new)


def class_chances(x: Array, shares: Array, weights: Array, new: Array) -> tuple[Array, Array]:
    """By logistic regression, then by boosting. `shares` and the results are rows by classes."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    rows, classes = np.nonzero(shares)
    parts = _unless_even(weights[rows] * shares[rows, classes])

    def chances(model: Any) -> Array:
        found = np.zeros((len(new), shares.shape[1]))
        with _one_thread():
            model.fit(x[rows], classes, sample_weight=parts)
            found[:, model.classes_] = model.predict_proba(new)
        return found

    booster = HistGradientBoostingClassifier(**_tree_sizes(len(x)))
    return chances(LogisticRegression()), chances(booster)


def _means(model: Any, x: Array, y: Array, weights: Array, new: Array) -> Array:
    # The solvers' tolerances, and the booster's single precision, suit a target of unit size.
    unit = np.abs(y).mean()
    with _one_thread():
        return unit * model.fit(x, y / unit, sample_weight=_unless_even(weights)).predict(new)


def _unless_even(weights: Array) -> Array | None:
    """With weights, the booster takes several times as long to bin its inputs."""
    return None if (weights == 1).all() else weights


def _one_thread() -> Any:
    """The folds already share the cores, and OpenMP's threads do not survive a fork."""
    return _thread_pools().limit(limits=1, user_api="openmp")


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes a while. scikit-learn has loaded its own by the first call."""
    return ThreadpoolController()


def _tree_sizes(rows: int) -> dict[str, Any]:
    """The default trees suit about 10,000 rows. On far fewer they overfit, or cannot split.

    Fewer and longer steps than the default's are as good, and each fold waits for them.
    """
    rate = float(np.clip(np.sqrt(rows) / 200, 0.1, 0.3))
    return {
        "max_iter": min(40, round(7.5 / rate)),
        "l2_regularization": min(rows / 50, 5.0),
        "learning_rate": rate,
        "max_leaf_nodes": int(np.clip(np.sqrt(rows) / 3, 4, 31)),
        "min_samples_leaf": int(np.clip(rows // 20, 2, 20)),
        "early_stopping": False,
        "random_state": 0,
    }
