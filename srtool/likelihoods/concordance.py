"""How often the row with the higher risk has its event first (Harrell's C). The AUC is the case in
which every yes comes before every no.
"""

import numpy as np

from srtool.likelihoods.base import Array, Outcome
from srtool.likelihoods.censoring import sides


@np.errstate(all="ignore")
def concordance(
    outcome: Outcome, risk: Array, counts: Array, with_error: bool = True
) -> tuple[float, float]:
    """And its standard error by the infinitesimal jackknife, which for the AUC is DeLong's.

    An event is paired with each row that is then at risk and outlasts it. Tied risks count half.
    """
    is_event, ranks = sides(outcome) == 0, np.unique(risk, return_inverse=True)[1]
    entry = np.full(len(risk), -np.inf) if outcome.entry is None else outcome.entry
    places = np.unique(np.append(outcome.y, entry), return_inverse=True)[1]
    # A row censored at an event's time has outlasted it, and one that enters then has missed it.
    exits, entries = 2 * places[: len(risk)] + ~is_event, 2 * places[len(risk) :] + 1
    ends = [(exits, 1), (entries, -1)][: 1 + (outcome.entry is not None)]
    lead, pairs = is_event * sum(
        sign * _later(exits, ranks, end, ranks, counts) for end, sign in ends
    )
    total = counts @ pairs
    gain = counts @ lead / total
    if not with_error:
        return float(1 + gain) / 2, np.nan
    lag, more = np.sum(
        [sign * _later(-end, ranks, -exits, ranks, counts * is_event) for end, sign in ends], axis=0
    )
    influences = (lead - lag - gain * (pairs + more)) / total
    return float(1 + gain) / 2, float(np.sqrt(counts @ influences**2)) / 2


def is_ranked_perfectly(outcome: Outcome, risk: Array) -> bool:
    """Whether no event is outlasted by a higher risk, so that no finite slope fits it best."""
    # Tied risks are ranked as their outcomes are.
    ranks = np.lexsort((-sides(outcome), -outcome.y, risk)).argsort()
    return concordance(outcome, ranks, np.ones(len(risk)), with_error=False)[0] == 1


def _later(times: Array, ranks: Array, other_times: Array, others: Array, counts: Array) -> Array:
    """For each time, how many more of the later others rank below than above, and their number.

    A wavelet matrix finds all in `n log n` steps: each bit of a rank narrows a run of the others.
    """
    order = np.argsort(other_times, kind="stable")
    others, counts = others[order], counts[order]
    run = np.array([np.searchsorted(other_times[order], times, "right"), [len(order)] * len(times)])

    def within(weights: Array) -> Array:
        first, last = np.append(0.0, weights.cumsum())[run]
        return last - first

    later, lower = within(counts), 0.0
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_low, is_high = (others >> bit) & 1 == 0, (ranks >> bit) & 1 == 1
        lower = lower + is_high * within(counts * is_low)
        lows = np.append(0, is_low.cumsum())
        run = np.where(is_high, lows[-1] + run - lows[run], lows[run])
        order = np.argsort(~is_low, kind="stable")
        others, counts = others[order], counts[order]
    return np.array([2 * lower + within(counts) - later, later])
