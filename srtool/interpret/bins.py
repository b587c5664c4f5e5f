"""Rows in about equal parts, by rising value."""

import numpy as np

_LEAST_A_BIN, _MOST_BINS = 20, 10


def quantile_bins(values: np.ndarray, counts: np.ndarray, number: int) -> list[np.ndarray]:
    """The positions of each part's rows. Equal values stay together, so there may be fewer."""
    levels = np.arange(1, number) / number
    edges = np.quantile(values, levels, weights=counts, method="inverted_cdf")
    places = np.searchsorted(edges, values)
    return [np.flatnonzero(places == place) for place in np.unique(places)]


def calibration_bins(values: np.ndarray, counts: np.ndarray, total: float) -> list[np.ndarray]:
    """As many as show a share well, for the `total` of rows or of events."""
    return quantile_bins(values, counts, int(np.clip(total // _LEAST_A_BIN, 2, _MOST_BINS)))


def bin_means(values: np.ndarray, counts: np.ndarray, bins: list[np.ndarray]) -> np.ndarray:
    return np.array([np.average(values[rows], weights=counts[rows]) for rows in bins])
