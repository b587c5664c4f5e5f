"""Estimates that assume nothing of the baseline. Each compares an event with its *risk set*: the
rows that have entered by then, and not yet left.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from srtool.likelihoods.base import Array, Outcome
from srtool.likelihoods.censoring import sides

# The Brier score is averaged until this share of the rows has left: few tell of later times.
_FOLLOWED_SHARE, _BRIER_TIMES = 0.8, 40
# So slight a ridge only keeps the coefficient of a level that has no events finite.
_RIDGE, _COX_STEPS = 0.01, 25


class RiskSets:
    """One for each of the `times` at which there are `events`."""

    def __init__(self, outcome: Outcome, counts: Array) -> None:
        self.counts, self.is_event = counts, sides(outcome) == 0
        self.times, places = np.unique(outcome.y[self.is_event], return_inverse=True)
        self.events = np.bincount(places, counts[self.is_event], len(self.times))
        entry = np.full(len(counts), -np.inf) if outcome.entry is None else outcome.entry
        self._first, self._stop = np.searchsorted(self.times, [entry, outcome.y], "right")

    def sums(self, values: Array) -> Array:
        """Over the rows of each risk set."""
        size, weighted = len(self.times) + 1, self.counts * values
        leaving = np.bincount(self._stop, weighted, size) - np.bincount(self._first, weighted, size)
        return leaving[:0:-1].cumsum()[::-1]

    def while_at_risk(self, values: Array) -> Array:
        """For each row, the sum over the risk sets that it is in."""
        totals = np.append(0.0, values.cumsum())
        return totals[self._stop] - totals[self._first]

    def partial(self, x: Array, risk: Array, factor: Array | float = 1.0) -> tuple[Array, Array]:
        """The score and information of Cox's partial likelihood, with Breslow's rule for ties.

        Each risk set's share of both is multiplied by its `factor`.
        """
        hazards = np.exp(risk - risk.max())
        totals = np.maximum(self.sums(hazards), 1e-300)
        means = np.array([self.sums(hazards * values) for values in x.T]) / totals
        events = factor * self.events
        expected = self.counts * hazards * self.while_at_risk(events / totals)
        observed = self.counts * self.is_event * (factor + 0 * events)[self._stop - 1]
        return (observed - expected) @ x, (x.T * expected) @ x - (means * events) @ means.T

    def log_likelihood(self, risk: Array) -> float:
        risk = risk - risk.max()
        return float(
            (self.counts * self.is_event) @ risk - self.events @ np.log(self.sums(np.exp(risk)))
        )


def kaplan_meier(outcome: Outcome, counts: Array, times: Array) -> tuple[Array, Array]:
    """The share without an event at these times, and Greenwood's standard error."""
    sets = RiskSets(outcome, counts)
    at_risk = np.maximum(sets.sums(np.ones(len(counts))), sets.events)
    passed = np.searchsorted(sets.times, times, "right")
    survival = np.append(1.0, np.cumprod(1 - sets.events / at_risk))[passed]
    steps = sets.events / (at_risk * np.maximum(at_risk - sets.events, 1e-300))
    return survival, survival * np.sqrt(np.append(0.0, steps.cumsum())[passed])


@np.errstate(all="ignore")
def cox_regression(x: Array, outcome: Outcome, counts: Array, ridge: float = _RIDGE) -> Array:
    """The coefficients of standardised inputs."""
    sets, slopes = RiskSets(outcome, counts), np.zeros(x.shape[1])

    def penalised(slopes: Array) -> float:
        value = sets.log_likelihood(x @ slopes) - ridge * slopes @ slopes / 2
        return value if np.isfinite(value) else -np.inf

    for _ in range(_COX_STEPS):
        score, information = sets.partial(x, x @ slopes)
        score, before = score - ridge * slopes, penalised(slopes)
        step = np.linalg.solve(information + ridge * np.eye(len(slopes)), score)
        trials = (slopes + step / 2**halving for halving in range(10))
        slopes = next((trial for trial in trials if penalised(trial) >= before), slopes)
        if not penalised(slopes) > before + 1e-6:
            break
    return slopes


@np.errstate(all="ignore")
def trends_in_time(effects: Array, outcome: Outcome, counts: Array) -> tuple[Array, Array]:
    """Whether each column, a part of the risk, counts for more as time goes on: the sign of its
    trend and its p-value, by Grambsch and Therneau's score test against the events' ranks.
    """
    sets, x = RiskSets(outcome, counts), (effects - effects.mean(axis=0)) / effects.std(axis=0)
    risk = x @ cox_regression(x, outcome, counts)
    ranks = (sets.events.cumsum() - sets.events / 2) / sets.events.sum() - 0.5
    plain, (score, mixed) = sets.partial(x, risk)[1], sets.partial(x, risk, ranks)
    variances = np.diag(sets.partial(x, risk, ranks**2)[1] - mixed @ np.linalg.pinv(plain) @ mixed)
    return np.sign(score), 2 * ndtr(-np.abs(score) / np.sqrt(variances))


@np.errstate(all="ignore")
def integrated_brier_score(
    outcome: Outcome, survival: Callable[[Array], Array], counts: Array
) -> float:
    """The mean squared error of the chance of no event, from each row's entry on (Graf and others,
    1999). A row counts for those that were censored before it. `survival` takes times by rows.
    """
    entry = np.zeros(len(counts)) if outcome.entry is None else outcome.entry
    waited, is_event = outcome.y - entry, sides(outcome) == 0
    end = np.quantile(waited, _FOLLOWED_SHARE, weights=counts, method="inverted_cdf")
    times = ((np.arange(_BRIER_TIMES) + 0.5) / _BRIER_TIMES * end)[:, None]
    chances = survival(times)
    if outcome.entry is not None:
        chances = np.nan_to_num(survival(times + entry) / survival(entry[None]))
    # At a tie the event comes first, so it was never at risk of that censoring.
    leaving = Outcome(np.where(is_event, np.nextafter(waited, 0), waited), censored=1 * is_event)
    followed = kaplan_meier(leaving, counts, np.append(times, leaving.y))[0]
    until_time, until_event = followed[: len(times), None], followed[len(times) :]
    failed = np.where(is_event, chances**2 / until_event, 0.0)
    errors = np.where(waited > times, (1 - chances) ** 2 / until_time, failed)
    return float(np.average(errors.mean(axis=0), weights=counts))
