"""The terms that a forecast's search starts from, and those that it may add.

Each adds to the last value, so that with none the forecast is the naive one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import tau
from typing import NamedTuple

import numpy as np
from scipy import fft

from srtool.columns import Filter
from srtool.forecasting.seasons import Seasons
from srtool.formula.expression import Call, Input, Node, Number, Product, Sum
from srtool.model.forecasting.model import ForecastModel
from srtool.model.forecasting.panel import Panel

CHANGE = Filter("diff", (1,))
_ITSELF = Input(0)
# Each is three times the one before, and a mixture of two stands in for any between.
_SPANS = (3, 9, 27, 81, 243)
_MOST_INPUTS = 8
_LONGEST_LEAD = 60


class Feature(NamedTuple):
    """A function `node` of one column, which is its `Input(0)`."""

    source: str
    filters: tuple[Filter, ...] = ()
    node: Node = _ITSELF


class Part(NamedTuple):
    """A feature's `weight` in a term. The constant of the term named `times` multiplies it."""

    feature: Feature
    weight: float = 1.0
    times: str | None = None


@dataclass(frozen=True)
class Term:
    """One constant, with a normal prior. The terms of the start have a `name`.

    With an `sd` of 0 the constant is fixed. Such a term stands alone.

    A term that `is_centred` is taken less its mean in each series. One that `is_scaled` is in the
    units of that series' changes, so that series of any level and scale share its constant.
    """

    parts: tuple[Part, ...]
    mean: float = 0.0
    sd: float = 0.5
    name: str | None = None
    is_centred: bool = False
    is_scaled: bool = False


def lag(steps: int) -> Filter:
    return Filter("lag", (steps,))


def intercept(target: str) -> Feature:
    return Feature(target, (), Number(1.0))


def starting_terms(target: str, season: int | None, length: int, cycles: int = 10) -> list[Term]:
    """Exponential smoothing of the series less a shrunken season and a damped drift.

    It is near the Theta method. The priors are typical values on the M3 competition's series.
    `cycles` is the span of the season's mean.
    """

    def changes(*filters: Filter) -> Feature:
        return Feature(target, (CHANGE, *filters))

    # Over whole cycles, the season is no part of the drift.
    cycle = season or 1
    window = max(48, 4 * cycle if season else length // 2)
    drift = Feature(target, (Filter("diff", (cycle,)), Filter("mean", (window,))))
    pattern = Filter("seasonal", (cycle, cycles))
    terms = [Term((Part(drift, 1 / cycle),), 0.6, 0.2, "drift")]
    if season:
        terms.append(Term((Part(changes(pattern)), Part(drift, -1 / cycle)), 0.8, 0.3, "season"))
    for span, share in ((3, 0.3), (9, 0.4)):
        # ewm(y) - lag(y) is this multiple of ewm(diff(y)).
        smooth, weight = Filter("ewm", (span,)), (1 - span) / 2
        parts = (
            Part(changes(smooth), weight),
            Part(drift, -weight / cycle, "drift"),
            Part(changes(pattern, smooth), -weight, "season"),
            Part(drift, weight / cycle, "season"),
        )
        terms.append(Term(parts, share, 0.3, f"level {span}"))
    return terms


def level_term(target: str) -> Term:
    """A whole return to the mean, which leaves nothing of the last value."""
    return Term((Part(Feature(target, (lag(1),))),), -1.0, 0.0, is_centred=True)


def candidate_terms(model: ForecastModel, series: Sequence[Panel], seasons: Seasons) -> list[Term]:
    longest = max(series, key=lambda one: len(one.y))
    terms = [
        *_own_past(model.target, seasons.whole, longest),
        *_level(model.target, len(series)),
        *_calendar(model, seasons.cycles),
        *_inputs(model, longest, seasons.whole[:1]),
    ]
    return list(dict.fromkeys(terms))


def _own_past(target: str, periods: Sequence[int], one: Panel) -> Iterator[Term]:
    last, length = Feature(target, (lag(1),)), len(one.y)
    spans = [span for span in _SPANS if span < length / 2]
    change = one.column(target, (CHANGE,))
    lags = {2, 3, 4, *periods, *_leads(change, change, length // 4, 3)}
    for earlier in (*map(lag, sorted(lags - {1})), *(Filter("ewm", (span,)) for span in spans)):
        yield Term((Part(Feature(target, (earlier,))), Part(last, -1.0)))
    cycles: list[tuple[Filter, ...]] = [()]
    for period in periods:
        spans_of_season = [3, 10] + [30] * (length > 60 * period)
        cycles += [(lag(period),), *((Filter("seasonal", (period, n)),) for n in spans_of_season)]
        lags |= {period - 1, period + 1, 2 * period}
    chains = [(lag(steps),) for steps in sorted(lags) if 4 <= steps < length / 2] + cycles[1:]
    means = [Filter("mean", (period,)) for period in periods[:1]]
    for cycle in cycles:
        smoothers = [lag(1), lag(2), *(Filter("ewm", (span,)) for span in spans)] if cycle else []
        chains += [(*cycle, step) for step in (*smoothers, *means)]
    for chain in chains:
        # A mean of many changes is small, so its constant is large.
        span = chain[-1].sizes[0] if chain[-1].name in ("ewm", "mean") else 2
        yield Term((Part(Feature(target, (CHANGE, *chain))),), sd=span / 4)


def _level(target: str, count: int) -> Iterator[Term]:
    """A return to the mean, and a steady drift.

    Any series seems to return to its own mean, which its later values helped to set. Over many
    series that bias would add up, so they return to the mean of their past instead.
    """
    last = Feature(target, (lag(1),))
    if count == 1:
        yield Term((Part(last),), is_centred=True)
        yield Term((Part(intercept(target)),), sd=1.0, is_scaled=True)
    else:
        yield Term((Part(Feature(target, (Filter("mean", (1000,)),))), Part(last, -1.0)))


def _calendar(model: ForecastModel, cycles: Sequence[float]) -> Iterator[Term]:
    clock = model.clock
    step = clock.seconds / 3600 if clock.has_dates else clock.step
    for period in (cycle / k for cycle in cycles for k in (1, 2, 3) if cycle / k > 2):
        angle = Product((Number(tau / float(f"{period * step:.9g}")), _ITSELF))
        for wave in ("sin", "cos"):
            yield Term(
                (Part(Feature(clock.column, (), Call(wave, angle))),), sd=1.0, is_scaled=True
            )


def _inputs(model: ForecastModel, one: Panel, periods: Sequence[int]) -> Iterator[Term]:
    def term(name: str, *filters: Filter, node: Node = _ITSELF) -> Term:
        is_level = CHANGE not in filters
        return Term((Part(Feature(name, filters, node)),), 0.0, 3.0, None, is_level, True)

    def contrast(first: Feature, *filters: Filter) -> Term:
        second = first._replace(filters=(*first.filters, *filters))
        return Term((Part(first), Part(second, -1.0)), sd=3.0, is_scaled=True)

    change = one.column(model.target, (CHANGE,))
    changes = {name: one.column(name, (CHANGE,)) for name in model.inputs}
    most = min(_LONGEST_LEAD, len(change) // 4)
    strength = {name: _correlations(change, changes[name], most).max() for name in model.inputs}
    leading = sorted(strength, key=lambda name: -strength[name])[:_MOST_INPUTS]
    for column in model.target_columns[2:]:
        name, is_known = column.name, model.inputs[column.name].is_known
        if not (is_known or name in leading):
            continue
        leads = _leads(change, changes[name], most, 3)
        views: list[tuple[Filter, ...]] = [(Filter("is", (k,)),) for k in range(len(column.levels))]
        for view in views[len(views) == 2 :] or [()]:
            yield from (term(name, *view, *f) for f in ((), (CHANGE,)) if is_known)
            # The target's own season already holds the input's usual one.
            for period in periods if is_known else ():
                yield contrast(Feature(name, (*view, CHANGE)), Filter("seasonal", (period, 10)))
            for steps in sorted({1, 2, *leads}):
                yield term(name, *view, lag(steps))
                yield term(name, *view, CHANGE, lag(steps))
            for span in _SPANS[:3]:
                yield term(name, *view, CHANGE, Filter("ewm", (span,)))
        if is_known and len(np.unique(one.values[name])) > 10 and not column.levels:
            for knot in np.quantile(one.values[name], [0.25, 0.5, 0.75, 0.9]):
                bend = Call("hinge", Sum((_ITSELF, Number(-float(f"{knot:.3g}")))))
                yield from (term(name, node=bend), term(name, lag(1), node=bend))
                yield from (contrast(Feature(name, (), bend), lag(k)) for k in (1, *periods))


def _correlations(later: np.ndarray, earlier: np.ndarray, most: int) -> np.ndarray:
    """Their sizes at the lags from 1."""
    size = fft.next_fast_len(2 * len(later))
    first, second = (fft.rfft((x - x.mean()) / (x.std() or 1.0), size) for x in (later, earlier))
    return np.abs(fft.irfft(first * second.conj(), size)[1 : 1 + max(most, 1)])


def _leads(later: np.ndarray, earlier: np.ndarray, most: int, count: int) -> list[int]:
    """The lags at which one series best tells the other, or itself."""
    return (1 + np.argsort(-_correlations(later, earlier, most))[:count]).tolist()
