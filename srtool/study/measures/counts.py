"""The score of a predicted count."""

import numpy as np
from sklearn.metrics import d2_tweedie_score

# A peer may predict 0 or less, where the deviance has no value.
LEAST_SHARE_OF_MEAN = 0.01


def scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """`r2` is the share of the Poisson deviance that is explained."""
    floored = np.maximum(predicted.ravel(), LEAST_SHARE_OF_MEAN * observed.mean())
    return {"r2": float(d2_tweedie_score(observed, floored, power=1))}
