"""Timestamps in local time, whose clock jumps by an hour for the summer.

The jump must show in the stamps, on a day when some region really changed its clocks. Even then
the target may follow the clock, as traffic does, or the sun. So the target decides.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from srtool.columns import Column, with_range

# One zone for each rule of changing the clocks, by local time.
_ZONES = (
    "Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Mexico_City",
    "America/Santiago", "America/Sao_Paulo", "Australia/Sydney", "Pacific/Auckland",
    "Asia/Jerusalem", "Africa/Cairo",
)  # fmt: skip
_HARMONICS = 3
_LONGEST_STEP = 4  # hours; a sparser record cannot show the shape of a day
_CLEAR = 3  # standard errors


def with_daylight_saving(
    frame: pd.DataFrame, columns: Sequence[Column], y: np.ndarray
) -> tuple[tuple[Column, ...], list[str]]:
    """The columns, with summer time undone where that clearly fits `y` better, and notices."""
    settled, notices = list(columns), []
    for index, column in enumerate(columns):
        is_time = column.kind in ("time", "time_of_day") and column.fill is None
        if not is_time or pd.Timestamp(column.origin).tz is not None:
            continue
        wall = replace(column, kind="time")
        hours = wall.encode(frame[column.name])
        if (zone := summer_time_zone(hours, wall)) is None:
            continue
        if _fits_better(replace(wall, zone=zone).encode(frame[column.name]), hours, y):
            settled[index] = with_range(replace(column, zone=zone), frame)
            notices.append(
                f"The clock in {column.name!r} changes for the summer on the same days as in "
                f"{zone}; the formula uses standard time, which fits better."
            )
    return tuple(settled), notices


def summer_time_zone(hours: np.ndarray, wall: Column) -> str | None:
    """A zone whose changes of the clock show in these hours since the column's origin."""
    stamps = np.unique(hours)
    if len(stamps) < 2 or (step := np.median(np.diff(stamps))) > _LONGEST_STEP:
        return None
    ordered = np.sort(hours)
    jumps = {zone: _jumps(ordered, step, replace(wall, zone=zone)) for zone in _ZONES}
    zone = max(jumps, key=jumps.__getitem__)
    return zone if jumps[zone] else None


def _jumps(hours: np.ndarray, step: float, column: Column) -> int:
    """How many of the zone's changeovers show in the sorted hours; 0 if a skipped hour has rows."""
    shown = 0
    for count, change in enumerate(column.changeovers):
        if not hours[0] < change <= hours[-1]:
            continue
        if count % 2:  # back: the next hour comes twice, so its rows are closer than usual
            start, end = np.searchsorted(hours, [change - step, change + 1 + step])
            rows_a_stamp = len(hours) / (1 + np.count_nonzero(np.diff(hours)))
            near = hours[start:end]
            is_repeated = len(near) > 1.2 * rows_a_stamp * len(np.unique(near))
            shown += bool(is_repeated or np.any(np.diff(np.unique(near)) < 0.9 * step))
            continue
        after = int(np.searchsorted(hours, change))
        if hours[after - 1] > change - 1:
            return 0
        shown += hours[after] - hours[after - 1] > step + 0.5
    return int(shown)


def _fits_better(shifted: np.ndarray, hours: np.ndarray, y: np.ndarray) -> bool:
    """Compare the errors of a daily cycle day by day, since the hours of one day err together."""
    day = np.unique(hours // 24, return_inverse=True)[1]

    def errors_by_day(time: np.ndarray) -> np.ndarray:
        angles = np.outer(time, np.arange(1, _HARMONICS + 1) * 2 * np.pi / 24)
        table = pd.DataFrame(np.column_stack([y, time, np.sin(angles), np.cos(angles)]))
        within = (table - table.groupby(day).transform("mean")).to_numpy()
        fitted = within[:, 1:] @ np.linalg.lstsq(within[:, 1:], within[:, 0])[0]
        return np.bincount(day, (within[:, 0] - fitted) ** 2)

    before, after = errors_by_day(hours), errors_by_day(shifted)
    gains = before - after
    is_steady = gains.mean() > _CLEAR * gains.std() / np.sqrt(len(gains))
    return bool(is_steady or after.sum() < before.sum() / 2)
