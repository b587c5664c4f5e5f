"""Sharif's comparison with a deep decision tree, and a stricter one beside it.

The paper gives its model the time of day and the humidity, allows three constituents and a
constant, and reports a correlation under ten-fold cross-validation. It says neither how the folds
were drawn nor which correlation: here they are shuffled, and it is Pearson's on the pooled
predictions. Shuffled hours have close neighbours in training, so the last trial holds out blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from srtool import SymbolicRegressor
from srtool.errors import SrtoolError
from srtool.study.devices import on_allotted_device
from srtool.study.weather_station import Station

TRIALS = ("season", "year", "timestamps")
PAPER_CONSTITUENTS, PAPER_DEPTH = 3, 50
BLOCKS_PER_FOLD = 5


@dataclass(frozen=True)
class Design:
    """`season` lists months from 1 to 12."""

    season: Sequence[int]
    folds: int = 10


def score_search(
    station: Station, design: Design, settings: dict[str, Any], threads: int = 1
) -> dict[str, dict[str, float]]:
    """By trial, with the whole search rerun in each fold. `settings` go to the estimator."""
    scores, settings = {}, on_allotted_device(settings)
    for trial in TRIALS:
        rows = _rows(station, design, trial)
        paper = {"time_of_day": station.time, "max_terms": PAPER_CONSTITUENTS}
        chosen: dict[str, Any] = {**settings, "validate": False}
        if trial != "timestamps":
            chosen |= paper
        regressor = SymbolicRegressor(**chosen, n_jobs=threads)
        inputs = rows[[station.time, station.humidity]]
        scores[trial] = _score(regressor, inputs, rows, station, design, trial)
    return scores


def score_peers(station: Station, design: Design) -> dict[str, dict[str, dict[str, float]]]:
    """By peer and trial. A tree cannot find a cycle, so it gets the hour beside the timestamp."""
    peers = {
        "tree": DecisionTreeRegressor(max_depth=PAPER_DEPTH, random_state=0),
        "boosting": HistGradientBoostingRegressor(early_stopping=False, random_state=0),
    }
    scores: dict[str, dict[str, dict[str, float]]] = {name: {} for name in peers}
    for trial in TRIALS:
        rows = _rows(station, design, trial)
        time = rows[station.time]
        inputs = [(time - time.dt.normalize()) / pd.Timedelta(hours=1), rows[station.humidity]]
        if trial == "timestamps":
            inputs.append((time - time.min()) / pd.Timedelta(hours=1))
        for name, peer in peers.items():
            scores[name][trial] = _score(
                peer, np.column_stack(inputs), rows, station, design, trial
            )
    return scores


def folds_of(time: pd.Series, folds: int, blocked: bool) -> KFold | PredefinedSplit:
    """Blocks have equally many rows, and are dealt to the folds in turn along the record."""
    if not blocked:
        return KFold(folds, shuffle=True, random_state=0)
    earlier = time.rank(method="min").to_numpy(dtype=int) - 1
    return PredefinedSplit(earlier * folds * BLOCKS_PER_FOLD // len(time) % folds)


def _rows(station: Station, design: Design, trial: str) -> pd.DataFrame:
    rows = station.frame
    if trial == "season":
        rows = rows[rows[station.time].dt.month.isin(design.season)]
    if len(rows) < design.folds * BLOCKS_PER_FOLD:
        where = f" in the months {list(design.season)}" * (trial == "season")
        raise SrtoolError(f"the station has {len(rows)} rows{where}: too few for the folds")
    return rows


def _score(
    regressor: Any, inputs: Any, rows: pd.DataFrame, station: Station, design: Design, trial: str
) -> dict[str, float]:
    folds = folds_of(rows[station.time], design.folds, blocked=trial == "timestamps")
    observed = rows[station.temperature]
    predicted = cross_val_predict(regressor, inputs, observed, cv=folds)
    correlation = float(np.corrcoef(observed, predicted)[0, 1])
    return {"rows": len(rows), "correlation": correlation, "r2": r2_score(observed, predicted)}
