"""How a table tells the time to an event, and what a risk says of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from srtool.censored import censoring
from srtool.columns import Column, level_key, level_name
from srtool.likelihoods import Outcome

RISK = "risk"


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
        return np.isin(_keys(cells), [level_key(value) for value in self.values])

    def unknown(self, cells: pd.Series) -> list[str]:
        """The values that training lacked."""
        known = [level_key(value) for value in (*self.values, *self.others)]
        return sorted(set(map(level_name, cells[~np.isin(_keys(cells), known)].dropna())))

    def outcome(self, rows: pd.DataFrame, target: str) -> Outcome:
        """A time of 0 has no logarithm, and stands for one too short to be written."""
        times = Column(target).encode(rows[target])
        is_censored = ~self.happened(rows[self.column]) | (censoring(rows[target]) > 0)
        entry = None
        if self.entry is not None and self.entry in rows.columns:
            entry = Column(self.entry).encode(rows[self.entry])
        times = np.where(times == 0, self.first / 2, times)
        return Outcome(times, 1.0, is_censored.astype(np.int8), entry)


def _keys(cells: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return np.array([level_key(level_name(value)) for value in values], dtype=object)[codes]
