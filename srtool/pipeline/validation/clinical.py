"""What a paper on a risk model must report: discrimination, calibration, and a threshold's errors.

A yes or no is treated as an event at time 1 or at time 2, so that one estimate serves both kinds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtri

from srtool.fitting.problem import Problem
from srtool.formula.formula import Constant
from srtool.formula.printing.digits import ALL_DIGITS
from srtool.inference import Linear, Spec, fit
from srtool.interpret.bins import bin_means, calibration_bins, quantile_bins
from srtool.likelihoods import Outcome, Prediction
from srtool.likelihoods.censoring import Censorable, informative_rows, sides
from srtool.likelihoods.concordance import concordance, is_ranked_perfectly
from srtool.likelihoods.risk_sets import RiskSets, cox_regression, kaplan_meier
from srtool.model.effect import Interval
from srtool.model.estimates import LEVEL
from srtool.model.events import round_times
from srtool.model.records import Band, Clinical, RiskGroup
from srtool.pipeline.validation.measures import Scorer, pooled_values

Array = np.ndarray

_Z = float(ndtri((1 + LEVEL) / 2))
_RISK_GROUPS, _CURVE_POINTS = 3, 80
# A Kaplan-Meier curve ends where fewer rows than these are left.
_FEWEST_AT_RISK = 5


@np.errstate(all="ignore")
def clinical_figures(
    scorer: Scorer,
    predictions: Sequence[Prediction],
    measures: dict[str, float],
    threshold: float,
    time: float | None,
) -> Clinical | None:
    """Of the pooled rows, each with its own fold's prediction. The `measures` give the centre of
    the interval of discrimination. Without a `time`, a round one near the median is taken.
    """
    rows = scorer.pooled
    counts = np.ones(len(rows.y)) if rows.counts is None else rows.counts
    has_inputs = any(len(p.values) and np.ptp(p.values) for p in predictions)
    if rows.family.has_events and "concordance" in measures:
        name, time = "concordance", time or usual_time(rows)
        times = _curve_times(rows.outcome, time)
        outcome = _from(rows.outcome, start := float(times[0]))
        curves = _hazards(scorer, predictions, np.append(times, time)[:, None] + 0 * counts)
        curves = curves - curves[0]
        chances, horizon = -np.expm1(-curves[-1]), time
        calibration = _of_hazards(scorer, predictions, curves[-1], counts, time)
    elif rows.family.support == (0, 1) and "AUC" in measures:
        name, outcome, time, horizon = "AUC", Outcome(2 - rows.y), None, 1.0
        chances = pooled_values(predictions)
        calibration = _of_chances(rows, outcome, chances)
    else:
        return None
    figures = {name: _discrimination(measures[name], outcome, chances, counts)}
    figures["calibration slope"], figures["calibration intercept"] = calibration
    if not has_inputs:
        del figures["calibration slope"]
    figures |= _at_threshold(outcome, counts, chances >= threshold, horizon)
    figures = {key: each for key, each in figures.items() if np.isfinite(each.value)}
    if time is None:
        return Clinical(figures, threshold)
    order = chances if has_inputs else np.zeros(len(chances))
    groups = tuple(
        _risk_group(_only(outcome, own), counts[own], times, curves[:-1, own])
        for own in quantile_bins(order, counts, _RISK_GROUPS)
    )
    band = _calibration(outcome, chances, counts, time)
    return Clinical(figures, threshold, time, band, groups, start)


def usual_time(rows: Problem) -> float:
    """The median, as round as it can be between the quartiles."""
    low, median, high = np.quantile(
        rows.y, [0.25, 0.5, 0.75], weights=rows.weights, method="inverted_cdf"
    )
    roundings = (float(f"{median:.{digits}g}") for digits in range(1, ALL_DIGITS + 1))
    return next(time for time in roundings if low <= time <= high)


def _discrimination(value: float, outcome: Outcome, chances: Array, counts: Array) -> Interval:
    """About the `value`, and as wide in log odds as that of these `chances`.

    Their error comes from the rows that they misplace, so it vanishes with these. But a share of
    the cases may be quite unlike those seen, up to Wilson's limit for a count of none.
    """
    own, error = concordance(outcome, chances, counts)
    margin = _Z * error / (own * (1 - own)) if 0 < own < 1 else 0.0
    lower, upper = expit(logit(value) + np.array([-margin, margin])).tolist()
    unseen = _Z**2 / (informative_rows(outcome, counts) + _Z**2)
    return Interval(
        value, min(lower, value * (1 - unseen)), max(upper, value + unseen * (1 - value))
    )


def _curve_times(outcome: Outcome, time: float) -> Array:
    """They start once some rows have entered: nothing is known of survival before that."""
    entries = np.zeros(1) if outcome.entry is None else outcome.entry
    times = round_times(np.quantile(entries, 0.05), outcome.y.max(), _CURVE_POINTS)
    return times if times[0] < time else round_times(0.0, outcome.y.max(), _CURVE_POINTS)


def _from(outcome: Outcome, start: float) -> Outcome:
    """As if no row had been followed before the `start`."""
    if outcome.entry is None:
        return outcome
    censored = np.maximum(sides(outcome), outcome.y <= start)
    return Outcome(np.maximum(outcome.y, start), 1.0, censored, np.maximum(outcome.entry, start))


def _wald(value: float, error: float) -> Interval:
    return Interval(float(value), float(value - _Z * error), float(value + _Z * error))


def _slope(value: float, error: float, outcome: Outcome, risk: Array) -> Interval:
    """If the likeliest is infinite, the `value` says only which penalty kept it finite."""
    is_endless = is_ranked_perfectly(outcome, np.sign(value) * risk)
    return _wald(np.nan if is_endless else value, error)


def _wilson(share: float, rows: float) -> Interval:
    middle = (share + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)
    margin = _Z * np.sqrt(share * (1 - share) * rows + _Z**2 / 4) / (rows + _Z**2)
    return Interval(float(share), max(float(middle - margin), 0), min(float(middle + margin), 1))


def _of_chances(rows: Problem, outcome: Outcome, chances: Array) -> tuple[Interval, Interval]:
    """The slope in the log odds, and the intercept when that slope is held at 1."""
    odds = logit(chances.clip(1e-12, 1 - 1e-12))
    plain = Problem((), np.empty((len(odds), 0)), rows.y, rows.counts, family=rows.family)
    design, family = np.column_stack([np.ones(len(odds)), odds]), rows.family.with_link("logit")
    found = []
    for position, is_held in ((1, False), (0, True)):
        line = Linear(design, (Constant(0.0), Constant(1.0, frozen=is_held)))
        fitted = fit(Spec(line, family), plain, 30, 1e-8)
        found.append((fitted.constants[position], fitted.standard_errors[position]))
    return _slope(*found[0], outcome, odds), _wald(*found[1])


def _hazards(scorer: Scorer, predictions: Sequence[Prediction], times: Array) -> Array:
    """Each pooled row's cumulative hazard. The last axis of `times` has one for each."""
    parts, ends = [], np.cumsum([len(part.y) for part in scorer.parts])
    for (family, risk), own in zip(predictions, np.split(times, ends[:-1], -1), strict=True):
        assert isinstance(family, Censorable)
        parts.append(-family.log_survival(own, family.predictors(risk)))
    return np.concatenate(parts, axis=-1)


def _of_hazards(
    scorer: Scorer, predictions: Sequence[Prediction], hazards: Array, counts: Array, time: float
) -> tuple[Interval, Interval]:
    """Until the `time`: Cox's slope in the logarithm of the `hazards` then, and the logarithm of
    the observed over the expected events.
    """
    whole = scorer.pooled.outcome
    exits, censored = np.minimum(whole.y, time), np.maximum(sides(whole), whole.y > time)
    entries = None if whole.entry is None else np.minimum(whole.entry, time)
    expected = _hazards(scorer, predictions, exits)
    expected -= 0.0 if entries is None else _hazards(scorer, predictions, entries)
    if not (events := counts @ (censored == 0)):
        return _wald(np.nan, np.nan), _wald(np.nan, np.nan)
    outcome, logs = Outcome(exits, 1.0, censored, entries), np.log(hazards.clip(1e-12, 1e12))
    unit = logs.std() or 1.0
    x = ((logs - logs.mean()) / unit)[:, None]
    slope = cox_regression(x, outcome, counts)
    error = RiskSets(outcome, counts).partial(x, x @ slope)[1][0, 0] ** -0.5
    intercept = _wald(np.log(events / (counts @ expected)), events**-0.5)
    return _slope(slope[0] / unit, error / unit, outcome, logs), intercept


def _only(outcome: Outcome, rows: Array) -> Outcome:
    entry = None if outcome.entry is None else outcome.entry[rows]
    return Outcome(outcome.y[rows], 1.0, sides(outcome)[rows], entry)


def _at_threshold(
    outcome: Outcome, counts: Array, is_positive: Array, time: float
) -> dict[str, Interval]:
    """By Bayes' rule, from the Kaplan-Meier estimate on each side (Heagerty and others, 2000)."""
    both = is_positive, ~is_positive
    sizes = np.array([counts[rows].sum() for rows in both])
    found = [kaplan_meier(_only(outcome, rows), counts[rows], np.array(time)) for rows in both]
    survival, errors = np.array(found).T
    figures = {}
    for name, shares, side in (("sensitivity", 1 - survival, 0), ("specificity", survival, 1)):
        total = sizes @ shares
        value = sizes[side] * shares[side] / total
        # Censoring makes the rows worth fewer than they are.
        worth = 1 / (value * (1 - value) * np.sum(1 / sizes + (errors / shares) ** 2))
        figures[name] = _wilson(value, np.fmin(worth, total))
    return figures


def _band(x: Array, survival: Array, error: Array) -> Band:
    """With limits on the scale of the log cumulative hazard, which keeps them inside 0 and 1."""
    power = np.exp(np.nan_to_num(_Z * error / np.abs(survival * np.log(survival))).clip(max=50))
    parts = survival, survival**power, survival ** (1 / power)
    return Band(tuple(float(f"{each:.4g}") for each in x), *map(_rounded, parts))


def _rounded(shares: Array) -> tuple[float, ...]:
    return tuple(shares.round(3).tolist())


def _calibration(outcome: Outcome, chances: Array, counts: Array, time: float) -> Band:
    events = counts @ ((sides(outcome) == 0) & (outcome.y <= time))
    bins = calibration_bins(-chances, counts, events)
    found = [kaplan_meier(_only(outcome, rows), counts[rows], np.array(time)) for rows in bins]
    return _band(1 - bin_means(chances, counts, bins), *np.array(found).T)


def _risk_group(outcome: Outcome, counts: Array, times: Array, hazards: Array) -> RiskGroup:
    """The cumulative `hazards` are times by rows."""
    has_entered = outcome.entry is None or outcome.entry <= times[:, None]
    at_risk = (has_entered & (outcome.y >= times[:, None])) @ counts
    shown = slice(np.flatnonzero(at_risk >= min(_FEWEST_AT_RISK, at_risk.max()))[-1] + 1)
    observed = _band(times[shown], *kaplan_meier(outcome, counts, times[shown]))
    predicted = np.average(np.exp(-hazards[shown]), axis=1, weights=counts)
    totals = round(counts.sum()), round(counts @ (sides(outcome) == 0))
    return RiskGroup(*totals, observed, _rounded(predicted), tuple(map(round, at_risk.tolist())))
