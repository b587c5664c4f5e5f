"""Choose a formula's size by its validated loss, and measure how much that choice flatters.

The rule is validated as in bootstrap bias-corrected cross-validation (Tsamardinos and others,
2018): it chooses on resampled held-out rows, and is judged on those that the resample lacks.
"""

import numpy as np

from srtool.pipeline.validation.held_out import HeldOut

# A loss is reliably worse than the best if it is this many standard errors of the difference above.
STANDARD_ERRORS = 0.5
RESAMPLES = 200
# Units are merged into this many batches at most, which vary as much in sum and cost less.
MOST_BATCHES = 500


def choose(held: HeldOut, rng: np.random.Generator) -> tuple[int, float]:
    """The position of the shortest formula that is not reliably worse than the best, and the share
    of the deviance by which choosing so flatters its score.

    Nothing longer than the search's own choice is considered. Its criterion allows for dependent
    noise, which shuffled folds would reward a longer formula for following.
    """
    held, longest = held.without_outliers, held.trial.found.chosen
    scorer, batches = held.scorer, np.unique(held.units, return_inverse=True)[1] % MOST_BATCHES
    totals = np.bincount(batches, scorer.weights)
    sums = np.array(
        [np.bincount(batches, scorer.weights * held.losses(k)) for k in range(longest + 1)]
    )
    usable = np.flatnonzero(np.isfinite(sums).all(axis=1))
    if len(usable) < 2:
        return longest, 0.0
    sums = sums[usable]
    overall, excesses = sums.sum(axis=1) / totals.sum(), []
    place = _shortest(sums, totals, np.ones(len(totals)))
    for drawn in rng.multinomial(len(totals), np.full(len(totals), 1 / len(totals)), RESAMPLES):
        if (left := drawn == 0).any():
            surprises = sums @ left / (totals @ left) - overall
            # Any fixed formula's is 0 on average, and cancels most of the resamples' noise.
            excesses.append(surprises[_shortest(sums, totals, drawn)] - surprises[place])
    loss = overall[place]
    return int(usable[place]), scorer.explained(loss) - scorer.explained(loss + np.mean(excesses))


def _shortest(sums: np.ndarray, totals: np.ndarray, repeats: np.ndarray) -> int:
    """`sums` are the formulas' losses by batch, and each batch counts as often as it `repeats`."""
    gaps = sums - sums[(sums @ repeats).argmin()]
    gaps = gaps / (np.abs(gaps).max() or 1.0)
    gap = gaps @ repeats
    error = np.sqrt((gaps - gap[:, None] * totals / (totals @ repeats)) ** 2 @ repeats)
    return int(np.argmax(gap <= STANDARD_ERRORS * error))
