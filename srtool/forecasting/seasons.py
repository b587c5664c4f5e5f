"""The periods of some series, in steps: those of the calendar, and those of the periodogram."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from srtool.model.forecasting.clock import DAY, YEAR, Clock
from srtool.model.forecasting.panel import Panel
from srtool.spectrum import Periodogram

# A series with no dates is most often by the quarter, day, month or hour.
_USUAL = (4, 7, 12, 24, 168)
# The p-value that a season needs: one that the calendar expects, and any other.
_EXPECTED, _UNEXPECTED = 0.05, 1e-4
_ORDER = 2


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
        period: _gain(series, period, _EXPECTED if period in expected else _UNEXPECTED)
        for period in expected | {round(p) for p in (*peaks, *multiples) if p <= len(longest) / 3}
        if 2 <= period <= len(longest) / 2 and not given
    }
    # A period that nobody expects must be clearly better.
    gains = {period: gain if period in expected else gain / 2 for period, gain in gains.items()}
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


def _gain(series: Sequence[Panel], period: int, chance: float) -> float:
    """What a mean for each phase adds to an autoregression of the changes, less their price.

    It is 0 unless the likelihood ratio is rarer than `chance`.
    """
    ratio, spent = 0.0, 0
    for one in series:
        change = np.diff(one.y)
        if len(change) < 2 * period + _ORDER or not (size := np.abs(change).mean()):
            continue
        # A few leaps must not decide.
        rows = sliding_window_view(np.clip(change / size, -10, 10), _ORDER + 1)
        phases = np.arange(len(rows)) % period
        means = np.array([np.bincount(phases, c) for c in rows.T]) / np.bincount(phases)
        without, within = map(_unexplained, (rows - rows.mean(axis=0), rows - means.T[phases]))
        ratio += (len(rows) - period / 2 - _ORDER) * np.log(without / within)
        spent += period - 1
    return ratio - 1.5 * spent if spent and chdtrc(spent, ratio) < chance else 0.0


def _unexplained(rows: np.ndarray) -> float:
    """Of the last column by the others. A floor keeps an exact recurrence from hiding a season."""
    ridge = 1e-4 * np.eye(_ORDER) * len(rows)
    earlier, latest = rows[:, :-1], rows[:, -1]
    cross = earlier.T @ latest
    explained = cross @ np.linalg.solve(earlier.T @ earlier + ridge, cross)
    return float(latest @ latest - explained) + 1e-12 * len(rows)
