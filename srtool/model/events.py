"""How a table tells the time to an event, and what a risk says of it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from srtool.censored import censoring
from srtool.columns import Column, level_key, level_name
from srtool.likelihoods import Outcome

RISK = "risk"
CHANGES_WITH_TIME = "changes with time"
EVENT_WORDS = {"1", "true", "t", "yes", "y", "event", "dead", "died", "death", "deceased"}
CENSORED_WORDS = {"0", "false", "f", "no", "n", "censored", "censor", "alive", "living"}


@dataclass(frozen=True)
class Events:
    """A row had its event if the `column` has one of the `values`. The `others` censored.

    `entry` names the column of the times from which rows were followed. The training times above 0
    ran from `first` to `last`.
    """

    column: str
    values: tuple[str, ...]
    others: tuple[str, ...]
    entry: str | None
    first: float
    last: float

    def happened(self, cells: pd.Series) -> np.ndarray:
        return np.isin(_keys(cells), [_key(value) for value in self.values])

    def unknown(self, cells: pd.Series) -> list[str]:
        """The values that training lacked. If it had no censored row, the usual words censor."""
        known = [_key(value) for value in (*self.values, *(self.others or CENSORED_WORDS))]
        return sorted(set(map(level_name, cells[~np.isin(_keys(cells), known)].dropna())))

    def outcome(self, rows: pd.DataFrame, target: Column) -> Outcome:
        """A time of 0 has no logarithm, and stands for one too short to be written."""
        times = target.encode(rows[target.name])
        is_censored = ~self.happened(rows[self.column]) | (censoring(rows[target.name]) > 0)
        entry = None
        if self.entry is not None and self.entry in rows.columns:
            entry = replace(target, name=self.entry, codes=()).encode(rows[self.entry])
        times = np.where(times == 0, self.first / 2, times)
        return Outcome(times, 1.0, is_censored.astype(np.int8), entry)


def round_times(start: float, end: float, most: int) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten, from `start` to `end`."""
    least = (end - start or end) / most
    steps = 10.0 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    times = step * np.arange(np.ceil(start / step), np.floor(end / step) + 1)
    return np.array([float(f"{time:.10g}") for time in times] or [end])


def _key(value: object) -> str:
    key = level_key(level_name(value))
    return {"true": "1", "false": "0"}.get(key, key)


def _keys(cells: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return np.array([_key(value) for value in values], dtype=object)[codes]
