"""Training samples of a dataset. The rows are stored once; a split is a list of row numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from srtool.atomic import replacing
from srtool.errors import SrtoolError


@dataclass(frozen=True)
class SplitDataset:
    names: list[str]
    inputs: np.ndarray
    target: np.ndarray
    training_rows: dict[int, np.ndarray]

    def validation_rows(self, split: int) -> np.ndarray:
        return np.delete(np.arange(len(self.target)), self.training_rows[split])


def split_table(table: Path, output: Path, training_size: int, splits: Sequence[int]) -> None:
    """Split a table in PMLB's format: tab-separated numbers with a column named `target`."""
    import pandas as pd  # Fit jobs only load splits, and start sooner without pandas.

    frame = pd.read_csv(table, sep="\t", dtype=np.float64).dropna()
    target = frame.pop("target").to_numpy()
    if len(target) < training_size + 2:
        raise SrtoolError(
            f"{table} has {len(target)} complete rows: "
            f"too few to train on {training_size} and validate on the rest"
        )
    if np.ptp(target) == 0:
        raise SrtoolError(f"the target of {table} is constant, so R² is undefined")
    training_rows = [
        np.random.RandomState(split).permutation(len(target))[:training_size].copy()
        for split in splits
    ]
    with replacing(output) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            names=np.array(list(frame.columns), dtype=str),
            inputs=frame.to_numpy(),
            target=target,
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
        )
