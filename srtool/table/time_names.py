"""Which column may be the time of a series or of a run: by its name, and by the way it goes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from srtool.table.names import words_of

CALENDAR_WORD = re.compile(r"(second|minute|hour|day|week|month|quarter|year|yr)s?")
_TIME_WORD = re.compile(rf"t|date|time\w*|{CALENDAR_WORD.pattern}")
_COUNTS = ("ds", "step", "steps", "period", "periods")
_TEMPERATURE = re.compile(r"(?<![^\W_])T(?![^\W_])")


def names_time(name: str, others: Collection[str] = _COUNTS) -> bool:
    """The `others` are further words that tell the time."""
    words = words_of(_TEMPERATURE.sub("", name))
    return any(word in others or _TIME_WORD.fullmatch(word) for word in words)


def directions(cells: pd.Series, series: np.ndarray) -> np.ndarray:
    """1 for each rise and -1 for each fall, down the rows of each series."""
    places = cells.rank().reset_index(drop=True).dropna()
    signs = np.sign(places.groupby(series[places.index]).diff().dropna().to_numpy())
    return signs[signs != 0]


def is_measured(name: str, signs: np.ndarray) -> bool:
    """As a `wait_time` is: its name says more than the time, and it goes up and down."""
    return len(words_of(name)) > 1 and abs(signs.sum()) < len(signs) / 2
