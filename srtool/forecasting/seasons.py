"""The periods of some series, in steps: those of the calendar, and those of the periodogram."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srtool.columns import Filter
from srtool.model.forecasting.clock import DAY, YEAR, Clock
from srtool.model.forecasting.panel import Panel
from srtool.spectrum import Periodogram

CHANGE = Filter("diff", (1,))
# A series with no dates is most often by the quarter, day, month or hour.
_USUAL = (4, 7, 12, 24, 168)
# The squared t statistic that a season needs: one that the calendar expects, and any other.
_EXPECTED, _UNEXPECTED = 3.0, 10.0


@dataclass(frozen=True)
class Seasons:
    """`whole` periods give lags, the main one first. `cycles` give sines.

    `naive` is the period of the seasonal naive forecast.
    """

    whole: tuple[int, ...]
    cycles: tuple[float, ...]
    naive: int | None


def find_seasons(series: Sequence[Panel], clock: Clock, given: Sequence[float] = ()) -> Seasons:
    """The series must have no gaps."""
    longest = max(series, key=lambda one: len(one.y)).y
    calendar = [span / clock.seconds for span in (DAY, 7 * DAY, YEAR)] if clock.has_dates else []
    calendar = [period for period in calendar if 2 <= period <= len(longest) / 2]
    periodogram = Periodogram(np.arange(len(longest), dtype=float))
    peaks = [peak.period for peak in periodogram.peaks(longest, 3)]
    # The changes show the short cycles that a trend hides, though perhaps only by an overtone.
    quick = [peak.period for peak in periodogram.peaks(np.diff(longest, prepend=longest[0]), 2)]
    multiples = [k * period for period in quick for k in (1, 2, 3)]
    expected = {round(period) for period in calendar} if clock.has_dates else set(_USUAL)
    gains = {
        period: _gain(series, period) - (_EXPECTED if period in expected else _UNEXPECTED)
        for period in expected | {round(p) for p in (*peaks, *multiples) if p <= len(longest) / 3}
        if 2 <= period <= len(longest) / 2
    }
    ranked = sorted((period for period in gains if gains[period] > 0), key=lambda p: -gains[p])
    whole = [round(period) for period in given if period <= len(longest) / 2] or ranked[:1]
    if whole and not given:
        main = whole[0]
        if main % 7 == 0 and main // 7 in expected.intersection(ranked):  # a week, with its days
            whole = [main // 7, main]
        else:
            whole += [7 * main] * (7 * main in expected.intersection(gains))
    expects = [*given, *calendar, *whole]
    others = [
        p for p in peaks if all(abs(e / p - round(e / p)) > 0.02 or p > 2 * e for e in expects)
    ]
    naive = whole[:1] if given or not calendar else [round(calendar[0])]
    naive = whole[:1] if whole and whole[0] in expected else naive
    return Seasons(tuple(whole), tuple(dict.fromkeys([*expects, *others])), next(iter(naive), None))


def _gain(series: Sequence[Panel], period: int) -> float:
    """How clearly the changes of earlier cycles tell the next one, beyond what the latest do."""
    lags = [Filter("lag", (1,)), Filter("lag", (2,)), Filter("ewm", (9,))][
        period < 3 :: 1 + (period < 3)
    ]
    filters = [Filter("seasonal", (period, 12)), *lags]
    blocks = []
    for one in series:
        change = one.column(one.target, (CHANGE,))
        columns = [change, *(one.column(one.target, (CHANGE, f)) for f in filters)]
        if len(change) > period + 2 and (size := np.abs(change).mean()):
            block = np.clip(np.array(columns)[:, period + 1 :] / size, -5, 5)
            blocks.append(block - block.mean(axis=1, keepdims=True))
    if not blocks:
        return 0.0
    both, others = np.split(np.hstack(blocks).T, [2], axis=1)
    change, season = (both - others @ np.linalg.lstsq(others, both)[0]).T
    # What the latest changes leave may be mere rounding.
    floor = 1e-12 * len(change)
    spread = (change @ change + floor) * (season @ season + floor)
    return len(change) * max(change @ season, 0) ** 2 / spread
