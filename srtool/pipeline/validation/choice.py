"""Choose a formula's size by its validated loss, and measure how much that choice flatters it.

The flattery is found as in bootstrap bias-corrected cross-validation (Tsamardinos and others,
2018): the rule chooses on resampled held-out rows, and is judged on those that the resample lacks.
"""

import numpy as np

# A loss is reliably worse than the best if it is this many standard errors of the difference above.
STANDARD_ERRORS = 0.5
RESAMPLES = 200
# Units are merged into this many batches at most, which vary as much in sum and cost less.
MOST_BATCHES = 500


def choose(
    losses: np.ndarray, weights: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> tuple[int, float]:
    """The shortest formula that is not reliably worse than the best, and the loss to add for luck.

    `losses` are formulas, rising in size, by rows. Rows with one code in `units` are dependent.
    """
    batches = np.unique(units, return_inverse=True)[1] % MOST_BATCHES
    totals = np.bincount(batches, weights)
    sums = np.array([np.bincount(batches, weights * each) for each in losses])
    unit = np.abs(sums).max() or 1.0
    sums = sums / unit
    overall = sums.sum(axis=1) / totals.sum()
    excesses = []
    for drawn in rng.multinomial(len(totals), np.full(len(totals), 1 / len(totals)), RESAMPLES):
        if (left := drawn == 0).any():
            unseen = sums @ left / (totals @ left) - overall
            excesses.append(unseen[_shortest(sums, totals, drawn)] - unseen[overall.argmin()])
    return _shortest(sums, totals, np.ones(len(totals))), unit * float(np.mean(excesses))


def _shortest(sums: np.ndarray, totals: np.ndarray, repeats: np.ndarray) -> int:
    gaps = sums - sums[(sums @ repeats).argmin()]
    gap = gaps @ repeats
    error = np.sqrt((gaps - gap[:, None] * totals / (totals @ repeats)) ** 2 @ repeats)
    return int(np.argmax(gap <= STANDARD_ERRORS * error))
