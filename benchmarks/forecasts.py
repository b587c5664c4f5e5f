"""Forecasts of five weather stations' temperature, beside harmonics with autoregression.

    python benchmarks/forecasts.py FOLDER

FOLDER holds the stations' files, which docs/weather.md lists. Each method is fitted to the first
three quarters of a record, and forecasts 24 hours from origins in the rest. The output is a
Markdown table.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from stations import STATIONS

from srtool import SrtoolWarning, SymbolicForecaster
from srtool.forecasting.rolling import origins_after, outcomes
from srtool.study.weather_station import read_station


def harmonics_with_autoregression(y, end, origins, day):
    """Three harmonics of the day and the last 26 hours, by least squares, run forward."""
    angles = np.outer(np.arange(len(y) + day), np.arange(1, 4)) * 2 * np.pi / day
    waves = np.column_stack([np.ones(len(angles)), np.sin(angles), np.cos(angles)])
    order = 26 * day // 24
    rows = np.arange(order, end)
    design = np.hstack([waves[rows], y[rows[:, None] - np.arange(order, 0, -1)]])
    weights = np.linalg.lstsq(design, y[rows])[0]
    paths = y[origins[:, None] + np.arange(-order, 0)]
    for step in range(day):
        latest = np.hstack([waves[origins + step], paths[:, -order:]]) @ weights
        paths = np.column_stack([paths, latest])
    return paths[:, order:]


def main():
    warnings.simplefilter("ignore", SrtoolWarning)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    print("| Station | srtool | Harmonics with autoregression | Last value | Held | Constants |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (file, *columns, _) in STATIONS.items():
        if name == "greensboro":  # a patchwork of years
            continue
        station = read_station(folder / file, *columns)
        series = station.frame.set_index(station.time)[station.temperature]
        cut = 3 * len(series) // 4
        model = SymbolicForecaster("24h").fit(series[:cut]).model_
        step = series.index.to_series().diff().median()
        record = model.record(series.asfreq(step).reset_index())[0]
        panel, day = model.panel(record), model.horizon
        end = int((series.index[cut] - series.index[0]) / step)
        origins = origins_after(panel, np.array([end]))
        actual, filled = outcomes(panel, origins, day), record[model.target].ffill().to_numpy()
        own, sizes = model.from_origins(panel, [""], origins)
        rival = harmonics_with_autoregression(filled, end, origins, day)
        cells = []
        for forecasts in (own, rival, filled[origins - 1, None]):
            errors = np.nanmean(np.abs(actual - forecasts), axis=0)
            cells.append(f"{errors[day // 24 - 1]:.3f}, {errors.mean():.2f}")
        lower, upper = model.limits(own, sizes, 0.9)
        held = ((lower <= actual) & (actual <= upper)).sum(axis=0) / np.isfinite(actual).sum(axis=0)
        cells += [f"{held[0]:.0%}, {held[-1]:.0%}", str(model.n_constants)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
