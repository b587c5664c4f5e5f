"""The study's forecasting track: each contestant forecasts the end of every series of a set.

It runs as `python -m srtool.study.forecasts`, and needs only NumPy and pandas beside the
contestant, so that statsforecast can have an environment of its own.
"""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from srtool.atomic import write_text
from srtool.errors import SrtoolError

LEVEL = 90
# A forecast's prediction, lower and upper limit by step, and its number of constants.
Result = tuple[np.ndarray, float]


def _srtool(series: list[np.ndarray], horizon: int, pooled: bool = False) -> Iterator[Result]:
    """It is not told the season."""
    from srtool.estimators.forecaster import SymbolicForecaster

    for group in [series] if pooled else [[y] for y in series]:
        labels = np.repeat([f"s{k:09}" for k in range(len(group))], list(map(len, group)))
        forecaster = SymbolicForecaster(horizon, by="series" if pooled else None)
        forecaster.fit(np.concatenate(group), pd.DataFrame({"series": labels}) if pooled else None)
        for rows in np.split(forecaster.forecast(level=LEVEL / 100).to_numpy()[:, -3:], len(group)):
            yield rows.T.astype(float), forecaster.model_.n_constants


def _statsforecast(
    series: list[np.ndarray], horizon: int, season: int, model: str
) -> Iterator[Result]:
    from statsforecast import models

    for y in series:
        found = getattr(models, model)(season_length=season).forecast(y, horizon, level=[LEVEL])
        yield np.array([found[key] for key in ("mean", f"lo-{LEVEL}", f"hi-{LEVEL}")]), np.nan


def _seasonal_changes(y: np.ndarray, season: int) -> np.ndarray:
    return np.abs(y[season:] - y[:-season])


def fit_set(file: Path, output: Path, design: dict[str, int], contestant: dict[str, Any]) -> None:
    """The file has the columns `series` and `value`, in order of time."""
    horizon, season = design["horizon"], design["season"]
    table = pd.read_csv(file, dtype={"series": str})
    if table.empty or "series" not in table or not is_numeric_dtype(table.get("value")):
        raise SrtoolError(f"{file} needs a column named series, and numbers in one named value")
    named = [
        (name, rows.to_numpy(float)) for name, rows in table.groupby("series", sort=False)["value"]
    ]
    for name, y in named:
        if not np.isfinite(y).all() or not _seasonal_changes(y[:-horizon], season).any():
            raise SrtoolError(
                f"the series {name!r} of {file} has no MASE: it needs every value, and a change "
                f"over {season} steps before its last {horizon}"
            )
    # Counted from 1, so that an even `every` takes no odd-numbered series.
    every = min(design.get("every", 1) * contestant.get("every", 1), len(named))
    numbers = np.arange(every, len(named) + 1, every)
    histories = [named[number - 1][1][:-horizon] for number in numbers]
    package = "statsforecast" if "model" in contestant else "srtool"

    def run(series: list[np.ndarray], steps: int) -> list[Result]:
        if package == "statsforecast":
            return list(_statsforecast(series, steps, season, contestant["model"]))
        return list(_srtool(series, steps, contestant.get("pooled", False)))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run([histories[0][-max(2 * season, 12) :]], 1)  # imports and compilation are not timed
        start = time.process_time()
        results = run(histories, horizon)
    seconds, records = (time.process_time() - start) / len(histories), []
    for number, y, ((middle, lower, upper), size) in zip(numbers, histories, results, strict=True):
        actual = named[number - 1][1][-horizon:]
        held = (lower <= actual) & (actual <= upper)
        mase = np.abs(actual - middle).mean() / _seasonal_changes(y, season).mean()
        records.append((number, mase, held[0], held[-1], size, seconds, version(package)))
    names = ["number", "mase", "first_held", "last_held", "constants", "cpu_s", "version"]
    write_text(output, pd.DataFrame(records, columns=names).to_csv(index=False))


def score_table(files: list[Path]) -> str:
    """In Markdown. Each file is named SET/CONTESTANT.csv."""
    lines = [
        "| Set | Contestant | Series | MASE | Even-numbered | Held, first step | Last step "
        "| Constants | CPU s a series |",
        "|---|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for file in files:
        fits = pd.read_csv(file)
        cells = (
            *(file.parent.name, file.stem, f"{len(fits):,}", f"{fits['mase'].mean():.3f}"),
            f"{fits['mase'][fits['number'] % 2 == 0].mean():.3f}",
            *(f"{fits[name].mean():.0%}" for name in ("first_held", "last_held")),
            f"{fits['constants'].median():g}" if fits["constants"].count() else "",
            np.format_float_positional(fits["cpu_s"].mean(), 2, fractional=False, trim="-"),
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit one set, or with no design score the fits.")
    parser.add_argument("output", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--design", type=json.loads)
    parser.add_argument("--contestant", type=json.loads, default={})
    given = parser.parse_args()
    if given.design is None:
        write_text(given.output, score_table(given.files))
    else:
        fit_set(given.files[0], given.output, given.design, given.contestant)


if __name__ == "__main__":
    try:
        main()
    except SrtoolError as error:
        sys.exit(f"error: {error}")
