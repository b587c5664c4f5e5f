"""Fit one contestant to the splits of one dataset, and record how it did."""

import json
import platform
import re
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from srtool.atomic import write_text
from srtool.study.contestants import Contestant, load_adapter
from srtool.study.splits import SplitDataset, load_splits

PREDICTION_ROWS = 50_000
# scikit-learn and SciPy report numerical trouble and a mistyped setting alike, as ValueError.
NOT_FINITE = re.compile(r"contains? (NaN|infinity|infs)")


def fit_splits(
    dataset_file: Path,
    output: Path,
    adapter: str,
    settings: dict[str, Any],
    splits: Sequence[int],
    threads: int,
) -> None:
    """Write a record for every split, or nothing: only numerical failures count as results."""
    contestant = load_adapter(adapter)
    dataset = load_splits(dataset_file)
    versions = {name: version(name) for name in ("numpy", *contestant.packages)}
    record = {
        "rows": len(dataset.target),
        "inputs": len(dataset.names),
        "settings": settings,
        "versions": {"python": platform.python_version(), **versions},
        "fits": [
            fit_split(contestant(settings, dataset.names, split, threads), dataset, split)
            for split in splits
        ],
    }
    write_text(output, json.dumps(record, indent=1, allow_nan=False) + "\n")


def fit_split(contestant: Contestant, dataset: SplitDataset, split: int) -> dict[str, Any]:
    training = dataset.training_rows[split]
    record: dict[str, Any] = {"split": split}
    contestant.prepare()
    try:
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        try:
            contestant.fit(dataset.inputs[training], dataset.target[training])
        finally:
            record["cpu_s"] = time.process_time() - cpu_start
            record["wall_s"] = time.perf_counter() - wall_start
        record["size"] = contestant.size()
        record["formula"] = contestant.formula()
        record["device"] = contestant.device()
        record["train_r2"] = _r2(contestant, dataset, training)
        record["validation_r2"] = _r2(contestant, dataset, dataset.validation_rows(split))
    except (ArithmeticError, ValueError) as error:
        numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
        if not numerical and not NOT_FINITE.search(str(error)):
            raise
        record["failure"] = f"{type(error).__name__}: {error}".splitlines()[0]
    return record


def _r2(contestant: Contestant, dataset: SplitDataset, rows: np.ndarray) -> float:
    chunks = np.split(rows, range(PREDICTION_ROWS, len(rows), PREDICTION_ROWS))
    predicted = np.concatenate(
        [np.ravel(contestant.predict(dataset.inputs[chunk])) for chunk in chunks]
    )
    if not np.isfinite(predicted).all():
        raise FloatingPointError("a prediction is not finite")
    target = dataset.target[rows]
    with np.errstate(over="raise", divide="raise", invalid="raise"):
        return float(1 - np.mean((target - predicted) ** 2) / np.var(target))
