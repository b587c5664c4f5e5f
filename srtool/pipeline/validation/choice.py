"""Choose a formula's size by its validated loss, and measure how much that choice flatters.

The rule is validated as in bootstrap bias-corrected cross-validation (Tsamardinos and others,
2018): it chooses on resampled held-out rows, and is judged on those that the resample lacks.
"""

import numpy as np

from srtool.pipeline.validation.held_out import HeldOut
from srtool.search import far_inputs

# A formula is reliably worse than the best if it is one standard error of the difference behind, or
# explains this much less, which a user would notice on the front.
MOST_BEHIND = 0.01
# Among the rest, a shorter one may fit the table this much worse. Validated losses are too noisy to
# pay for more: on real tables of 250 rows the shortest of them all lost accuracy on fresh rows.
MOST_GIVEN_UP = 0.005
RESAMPLES = 200
# Units are merged into this many batches at most, which vary as much in sum and cost less.
MOST_BATCHES = 500


def choose(held: HeldOut, rng: np.random.Generator) -> tuple[int, float]:
    """The position of the shortest formula that is not reliably worse than the best, and the share
    of the deviance by which choosing so flatters its score.

    Nothing longer than the search's own choice is considered. Its criterion allows for dependent
    noise, which shuffled folds would reward a longer formula for following. A row with a far-off
    input has no say: held out, it tests an extrapolation that the final formula need not make.
    """
    trial, longest = held.trial, held.trial.found.chosen
    held = held.without([*trial.found.outliers, *np.flatnonzero(far_inputs(trial.problem))])
    scorer, batches = held.scorer, np.unique(held.units, return_inverse=True)[1] % MOST_BATCHES
    totals = np.bincount(batches, scorer.weights)
    sums = np.array(
        [np.bincount(batches, scorer.weights * held.losses(k)) for k in range(longest + 1)]
    )
    usable = np.flatnonzero(np.isfinite(sums).all(axis=1))
    if len(usable) < 2:
        return longest, 0.0
    sums = sums[usable]

    fits = np.array([held.training_share(position) for position in usable.tolist()])

    def shortest(repeats: np.ndarray) -> int:
        means = sums @ repeats / (totals @ repeats)
        shares = scorer.explained(means)
        is_good = shares >= shares.max() - MOST_BEHIND
        is_good &= _within_an_error(sums - sums[means.argmin()], totals, repeats)
        return int(
            np.argmax(is_good & (fits >= fits.max(where=is_good, initial=-np.inf) - MOST_GIVEN_UP))
        )

    overall, place, excesses = sums.sum(axis=1) / totals.sum(), shortest(np.ones(len(totals))), []
    for drawn in rng.multinomial(len(totals), np.full(len(totals), 1 / len(totals)), RESAMPLES):
        if (left := drawn == 0).any():
            surprises = sums @ left / (totals @ left) - overall
            # Any fixed formula's is 0 on average, and cancels most of the resamples' noise.
            excesses.append(surprises[shortest(drawn)] - surprises[place])
    shown, expected = scorer.explained(overall[place] + np.array([0, np.mean(excesses)]))
    return int(usable[place]), float(shown - expected)


def _within_an_error(gaps: np.ndarray, totals: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """`gaps` are each formula's excess losses by batch. A batch counts as often as it `repeats`."""
    gaps = gaps / (np.abs(gaps).max() or 1.0)
    gap = gaps @ repeats
    return gap <= np.sqrt((gaps - gap[:, None] * totals / (totals @ repeats)) ** 2 @ repeats)
