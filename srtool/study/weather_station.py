"""A weather station's record, and the formulas fitted to it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from srtool import SymbolicRegressor
from srtool.errors import SrtoolError
from srtool.study.devices import on_allotted_device
from srtool.table import find_column, load_table


@dataclass(frozen=True, eq=False)
class Station:
    """`frame` has the three named columns, on the rows that have all of them."""

    frame: pd.DataFrame
    time: str
    temperature: str
    humidity: str
    notices: tuple[str, ...] = ()


def read_station(file: str | Path, time: str, temperature: str, humidity: str) -> Station:
    table = load_table(file)
    names = [find_column(table.frame.columns, name) for name in (time, temperature, humidity)]
    if len(set(names)) < len(names):
        raise SrtoolError("the station's time, temperature and humidity must be three columns")
    if not pd.api.types.is_datetime64_any_dtype(table.frame[names[0]]):
        raise SrtoolError(f"the station's column {names[0]!r} holds no timestamps")
    frame = table.frame[names].dropna().reset_index(drop=True)
    notices = tuple(table.notices)
    if skipped := len(table.frame) - len(frame):
        notices += (f"Rows that lack the time, temperature or humidity: {skipped:,}, skipped.",)
    return Station(frame, names[0], names[1], names[2], notices)


def fit_station(
    station: Station, quantity: str, settings: dict[str, Any], output: Path, threads: int
) -> None:
    """Fit the "temperature" or the "humidity" from the time and the other."""
    target = {"temperature": station.temperature, "humidity": station.humidity}[quantity]
    regressor = SymbolicRegressor(
        **{"validate": True, **on_allotted_device(settings)}, n_jobs=threads
    )
    model = regressor.fit(station.frame.drop(columns=target), station.frame[target]).model_
    replace(model, notices=(*station.notices, *model.notices)).save(output)
