"""Training samples of a dataset. The rows are stored once; a split is a list of row numbers."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from srtool.atomic import replacing, write_text
from srtool.errors import SrtoolError
from srtool.study.digests import digest
from srtool.study.tasks import TASKS


@dataclass(frozen=True)
class SplitDataset:
    names: list[str]
    inputs: np.ndarray
    target: np.ndarray
    training_rows: dict[int, np.ndarray]
    task: str

    def validation_rows(self, split: int) -> np.ndarray:
        return np.delete(np.arange(len(self.target)), self.training_rows[split])

    def case_digest(self, split: int) -> str:
        """It names the numbers themselves, whatever file or code they came from."""
        rows = _checksum(self.training_rows[split]), _checksum(self.validation_rows(split))
        return digest([self.names, self._table_checksum, *rows])

    @cached_property
    def _table_checksum(self) -> str:
        return _checksum(np.column_stack([self.inputs, self.target]))


def _checksum(numbers: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(numbers, "<f8").data).hexdigest()


def split_table(
    table: Path, output: Path, training_size: int, splits: Sequence[int], task: str = "regression"
) -> None:
    """Split a table in PMLB's format: tab-separated numbers with a column named `target`.

    The digests of the cases go beside `output`, as JSON.
    """
    import pandas as pd  # Fit jobs only load splits, and start sooner without pandas.

    frame = pd.read_csv(table, sep="\t", dtype=np.float64).dropna()
    target = frame.pop("target").to_numpy()
    if len(target) < training_size + 2:
        raise SrtoolError(
            f"{table} has {len(target)} complete rows: "
            f"too few to train on {training_size} and validate on the rest"
        )
    if np.ptp(target) == 0:
        raise SrtoolError(f"the target of {table} is constant, so it cannot be scored")
    target = TASKS[task].encode(target)
    training_rows = [TASKS[task].training_rows(target, training_size, split) for split in splits]
    names, inputs = list(frame.columns), frame.to_numpy()
    dataset = SplitDataset(
        names, inputs, target, dict(zip(splits, training_rows, strict=True)), task
    )
    cases = [[split, dataset.case_digest(split)] for split in splits]
    write_text(output.with_suffix(".json"), json.dumps(cases))
    with replacing(output) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            names=np.array(names, dtype=str),
            inputs=inputs,
            target=target,
            task=task,
            splits=np.array(splits),
            training_rows=np.array(training_rows),
        )


def load_splits(path: Path) -> SplitDataset:
    with np.load(path) as stored:
        return SplitDataset(
            names=stored["names"].tolist(),
            inputs=stored["inputs"],
            target=stored["target"],
            training_rows=dict(
                zip(stored["splits"].tolist(), stored["training_rows"], strict=True)
            ),
            task=str(stored["task"]),
        )
