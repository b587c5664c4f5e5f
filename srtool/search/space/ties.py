"""Rows with one value of an input often share noise, as the samples from one batch do.

A wave can pass through each value's noise, so its evidence is worth less than its rows suggest.
"""

import numpy as np


def has_ties(values: np.ndarray) -> bool:
    return 2 < len(np.unique(values)) < 0.9 * len(values)


def inflation(values: np.ndarray, errors: np.ndarray) -> float:
    """By what share tied rows inflate the gain of a shape in `values`: the design effect, less 1.

    The shared noise is read from how the values' mean errors bend, which a true curve hardly does.
    """
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    means = np.bincount(codes, errors) / counts
    own = np.sum((errors - means[codes]) ** 2) / (len(errors) - len(counts))
    blur = np.convolve(1 / counts, [1, 4, 1], "valid")
    shared = max(np.average(np.diff(means, 2) ** 2 - own * blur, weights=1 / blur) / 6, 0)
    return float(shared / (shared + own + 1e-300) * (counts @ counts / len(values) - 1))
