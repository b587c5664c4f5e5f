"""The score of a numeric prediction."""

import numpy as np


def scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    return {"r2": r_squared(observed, predicted.ravel())}


def r_squared(observed: np.ndarray, predicted: np.ndarray) -> float:
    """With several columns, their errors and their variances are each summed."""
    with np.errstate(over="raise", divide="raise", invalid="raise"):
        return float(1 - np.mean((observed - predicted) ** 2) / np.var(observed, axis=0).mean())
