"""Fit one contestant to the splits of one dataset, and record how it did."""

import json
import platform
import re
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from srtool.atomic import write_text
from srtool.errors import SrtoolError
from srtool.study.contestants import Contestant, load_adapter
from srtool.study.digests import installed_versions, method_digest, model_packages
from srtool.study.splits import SplitDataset, load_splits
from srtool.study.tasks import TASKS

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
    dataset = load_splits(dataset_file)
    contestant = load_adapter(adapter)
    if (task := TASKS[dataset.task].asks) not in contestant.tasks:
        raise SrtoolError(f"the adapter {adapter!r} does not do {dataset.task}")
    training_size = len(dataset.training_rows[splits[0]])
    record = {
        "method": method_digest(dataset.task, training_size, adapter, settings),
        "versions": {
            "python": platform.python_version(),
            **installed_versions("numpy", *model_packages(adapter, settings)),
        },
        "rows": len(dataset.target),
        "inputs": len(dataset.names),
        "fits": [
            fit_split(contestant(settings, dataset.names, split, threads, task), dataset, split)
            for split in splits
        ],
    }
    write_text(output, json.dumps(record, indent=1, allow_nan=False) + "\n")


def fit_split(contestant: Contestant, dataset: SplitDataset, split: int) -> dict[str, Any]:
    training = dataset.training_rows[split]
    record: dict[str, Any] = {"split": split, "case": dataset.case_digest(split)}
    contestant.prepare()
    try:
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        try:
            contestant.fit(dataset.inputs[training], dataset.target[training])
        finally:
            record["cpu_s"] = round(time.process_time() - cpu_start, 5)
            record["wall_s"] = round(time.perf_counter() - wall_start, 5)
        record["size"] = contestant.size()
        record["formula"] = contestant.formula()
        record["device"] = contestant.device()
        for part, rows in {"train": training, "validation": dataset.validation_rows(split)}.items():
            scores = _scores(contestant, dataset, rows)
            record |= {f"{part}_{name}": score for name, score in scores.items()}
    except (ArithmeticError, ValueError) as error:
        numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
        if not numerical and not NOT_FINITE.search(str(error)):
            raise
        record["failure"] = f"{type(error).__name__}: {error}".splitlines()[0]
    return record


def _scores(contestant: Contestant, dataset: SplitDataset, rows: np.ndarray) -> dict[str, float]:
    chunks = np.split(rows, range(PREDICTION_ROWS, len(rows), PREDICTION_ROWS))
    predicted = np.concatenate([contestant.predict(dataset.inputs[chunk]) for chunk in chunks])
    if not np.isfinite(predicted).all():
        raise FloatingPointError("a prediction is not finite")
    measure = import_module(f"srtool.study.measures.{dataset.task}")
    return measure.scores(dataset.target[rows], predicted)
