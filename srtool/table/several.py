"""Several files as one table, with a column that says which file each row came from."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from srtool.censored import censoring, mark_censored
from srtool.errors import SrtoolError
from srtool.table.code_evidence import without_codes
from srtool.table.names import counted, distinct_names, listed, respelled
from srtool.table.options import ReadOptions
from srtool.table.reader import Source, Table, file_label, load_table
from srtool.units import convert


def load_tables(sources: Sequence[Source], options: ReadOptions) -> Table:
    """The first file sets the names, the units, and whatever a later one leaves open.

    Numbers that may be missing codes stay, for the fit to judge by its target.
    """
    first = load_table(sources[0], options, target_follows=True)
    if len(sources) == 1:
        return first
    labels = list(map(file_label, sources))
    if len(set(labels)) < len(labels):
        labels = [os.fspath(source) for source in sources]
    if len(set(labels)) < len(labels):
        raise SrtoolError("a file is given more than once")
    tables = [first]
    for source in sources[1:]:
        table = load_table(source, options, first.conventions, target_follows=True)
        if table.units != first.units:  # once converted, a code would no longer look like one
            table.frame, about_codes = without_codes(table.frame)
            table.notices += about_codes
        tables.append(table)
    frames = [_like(first, table, source) for table, source in zip(tables, sources, strict=True)]
    frame = pd.concat(frames, ignore_index=True)
    texts = frame.select_dtypes(exclude=["number", "datetime", "datetimetz"])
    frame = frame.astype({name: _category([part[name] for part in frames]) for name in texts})
    name = distinct_names([*frame.columns, "file"])[-1]
    frame[name] = pd.Categorical(labels).repeat(list(map(len, frames)))
    frame.attrs = {**first.frame.attrs, "censored": {}}
    written = [respelled(table.frame, first.frame.columns) for table in tables]
    for column in {column for part in written for column in part.attrs["censored"]}:
        values = frame[column].to_numpy(copy=True)
        sides = np.concatenate([censoring(part[column]) for part in written])
        frame.attrs["censored"][column], frame[column] = mark_censored(values, sides), values

    said: dict[str, list[str]] = {}
    for label, table in zip(labels, tables, strict=True):
        for notice in table.notices[1:]:
            said.setdefault(notice, []).append(label)
    notices = [f"Read {counted(len(frame), 'row')} from {len(frames)} files, named in {name!r}."]
    notices += [f"{listed(files, 2)}: {notice}" for notice, files in said.items()]
    added = {"file_column": name, "censored": sorted(frame.attrs["censored"])}
    return Table(frame, notices, first.units, {**first.conventions, **added})


def _category(parts: list[pd.Series]) -> pd.CategoricalDtype:
    """Ordered, if some file's order has the levels of all."""
    levels = {level for part in parts for level in part.dropna().unique()}
    ordered = (part.dtype for part in parts if getattr(part.dtype, "ordered", False))
    return next((kind for kind in ordered if levels <= {*kind.categories}), pd.CategoricalDtype())


def _like(first: Table, table: Table, source: Source) -> pd.DataFrame:
    frame = respelled(table.frame, first.frame.columns)
    if odd := sorted(set(frame.columns).symmetric_difference(first.frame.columns)):
        raise SrtoolError(f"{source}: its columns differ from the first file's, in {listed(odd)}")
    for name, kind in first.frame.dtypes.items():
        if kind == "float64":
            unit, wanted = frame.attrs["units"].get(name), first.units.get(name)
            frame[name] = convert(frame[name].to_numpy(), unit, wanted, f"{name} of {source}")
        elif kind.kind == "M" and frame[name].dtype != kind:
            times, clock = frame[name].dt, first.frame[name].dt.tz
            frame[name] = (
                times.tz_convert(clock) if clock and times.tz else times.tz_localize(clock)
            )
    return frame
