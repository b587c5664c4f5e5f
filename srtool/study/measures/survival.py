"""The score of a predicted risk. An observed time is negative if it is censored."""

import numpy as np


def scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """`r2` is Somers' D, which is 0 where Harrell's concordance is a half."""
    times, risk, lead, pairs = np.abs(observed), predicted.ravel(), 0.0, 0
    for time, own in zip(observed[observed > 0], risk[observed > 0], strict=True):
        outlasting = risk[(times > time) | (observed == -time)]
        lead, pairs = lead + np.sign(own - outlasting).sum(), pairs + len(outlasting)
    somers = float(lead / pairs) if pairs else 0.0
    return {"r2": somers, "concordance": (1 + somers) / 2}
