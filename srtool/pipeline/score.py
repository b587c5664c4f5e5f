"""The one measure of fit that is reported."""

import numpy as np


def r_squared(observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Weighted R². A constant target scores 1 if it is matched and 0 if not."""
    spread = np.ptp(observed)
    if spread == 0:
        return float(np.allclose(predicted, observed, rtol=1e-12, atol=0))
    centred = (observed - np.average(observed, weights=weights)) / spread
    with np.errstate(over="ignore", invalid="ignore"):
        return float(1 - weights @ ((observed - predicted) / spread) ** 2 / (weights @ centred**2))
