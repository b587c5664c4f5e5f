"""A table's rows onto a clock's steps, and those into a panel.

A *record* is a frame with one row for each series and position that has one, in that order. Its
index holds these two, and its columns the encoded target and inputs.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from srtool.columns import UNSEEN, Column, level_name
from srtool.errors import SrtoolError
from srtool.model.forecasting.clock import Clock, typed_times
from srtool.model.forecasting.panel import Panel, Persistence
from srtool.table.names import counted, listed

# A spike is this many times the size of nine tenths of the changes. Heavy tails seldom reach it.
_SPIKE = 15


def series_labels(frame: pd.DataFrame, by: str | None) -> np.ndarray:
    if by is None:
        return np.full(len(frame), "", dtype=object)
    codes, labels = pd.factorize(frame[by])
    if (codes < 0).any():
        raise SrtoolError(f"row {(codes < 0).argmax() + 1:,} names no series in {by!r}")
    return np.array([level_name(label) for label in labels], dtype=object)[codes]


def read_record(
    frame: pd.DataFrame, clock: Clock, columns: Sequence[Column], by: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The record, and notices. Rows that are nearest to the same step are averaged."""
    labels, notices = series_labels(frame, by), []
    cells = pd.DataFrame({c.name: c.encode(frame[c.name]) for c in columns})
    positions = cells.groupby(labels).cumcount().to_numpy(dtype=float)
    if clock.unit != "rows":
        times = typed_times(frame[clock.column])
        dated = times.notna().to_numpy()
        positions[~dated] = np.nan
        positions[dated] = clock.positions(times[dated], labels[dated])
        twice = pd.DataFrame({"a": labels, "b": positions, "c": times.array}).duplicated() & dated
        if twice.any():
            row = int(twice.argmax())
            place = "" if by is None else f" in the series {labels[row]!r}"
            advice = ", or name the column of the series with --by" * (by is None)
            raise SrtoolError(
                f"duplicate times: {level_name(times.iloc[row])} comes more than once{place} in "
                f"{clock.column!r}; keep one row for each time{advice}"
            )
    if (lost := np.isnan(positions)).any():
        notices.append(f"Skipped {counted(lost.sum(), 'row')} with no time on the clock.")
    keys = [labels[~lost], positions[~lost].astype(int)]
    grouped = cells[~lost].groupby(keys)
    record = grouped.mean()
    if merged := (~lost).sum() - len(record):
        categories = [column.name for column in columns if column.kind == "category"]
        record[categories] = grouped[categories].last()
        notices.append(
            f"Averaged {counted(merged, 'row')} with another in the same step of {clock.step_text}."
        )
    for column in (column for column in columns if column.levels):
        if len(new := frame[column.name].to_numpy()[cells[column.name] == UNSEEN]):
            notices.append(
                f"The fit never saw {listed(map(level_name, pd.unique(new)))} in {column.name!r}, "
                "and has no effect for it."
            )
    return record, notices


def without_spikes(record: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[str]]:
    """With a gap for each value far beyond both neighbours. Every mean would carry it on.

    Spikes that keep to a timetable are part of the season, and stay.
    """
    y = record[target].dropna()
    rises = y.groupby(level=0).diff()
    falls, sizes = -rises.groupby(level=0).shift(-1), rises.abs()
    usual = sizes.groupby(level=0).transform("quantile", 0.9)
    is_far = np.minimum(sizes, falls.abs()) > _SPIKE * usual.where(usual > 0)
    far = y[is_far & (np.sign(rises) == np.sign(falls))]
    if not len(spikes := far.groupby(level=0).filter(_are_irregular).index):
        return record, []
    worst = y[sizes[spikes].idxmax()]
    said = f"Took {counted(len(spikes), 'lone spike')} in {target!r} as missing, such as {worst:g}."
    return record.assign(**{target: record[target].mask(record.index.isin(spikes))}), [said]


def _are_irregular(spikes: pd.Series) -> bool:
    """Whether at no one distance, give or take a step, most of them are followed by another."""
    positions = spikes.index.get_level_values(1).to_numpy()
    is_spike = np.bincount(positions - positions[0])
    spectrum = np.fft.rfft(is_spike, 2 * len(is_spike) + 2)
    pairs = np.fft.irfft(np.abs(spectrum) ** 2)[1 : len(is_spike) + 1].round()
    return bool(np.convolve(pairs, np.ones(3)).max() <= len(spikes) / 2)


def without_empty_series(record: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[str]]:
    has_values = record[target].groupby(level=0).transform("count") > 0
    if not has_values.any():
        raise SrtoolError(f"no row has both a time and a value of {target!r}")
    empty = list(record.index[~has_values].unique(0))
    said = f"Left out the series {listed(empty)}, with no value of {target!r}."
    return record[has_values], [said] * bool(empty)


def observed_ends(record: pd.DataFrame, target: str) -> pd.DataFrame:
    """By series, the positions of its "first" and "last" value, and its "count" of them."""
    seen = record.index[record[target].notna()]
    positions = pd.Series(seen.get_level_values(1))
    return positions.groupby(seen.get_level_values(0)).agg(["first", "last", "count"])


def on_every_step(record: pd.DataFrame, first: pd.Series, last: pd.Series) -> pd.DataFrame:
    """With a row for each position from each series' `first` to its `last`, and no other."""
    lengths = (last - first + 1).to_numpy()
    positions = np.repeat(last.to_numpy() + 1 - lengths.cumsum(), lengths) + np.arange(
        lengths.sum()
    )
    return record.reindex(pd.MultiIndex.from_arrays([first.index.repeat(lengths), positions]))


def as_panel(
    record: pd.DataFrame, target: str, inputs: Mapping[str, Persistence], clock: Clock, time: Column
) -> Panel:
    """The record must have every step."""
    series = pd.factorize(record.index.codes[0])[0]
    ages = np.arange(len(series)) - np.searchsorted(series, series)
    values = {name: np.array(record[name], dtype=float) for name in (target, *inputs)}
    values |= {name: held.filled(values[name], ages == 0) for name, held in inputs.items()}
    positions, places = np.unique(record.index.get_level_values(1), return_inverse=True)
    values[time.name] = time.encode(clock.times(positions))[places]
    return Panel(target, values, ages, series, inputs)
