"""The kinds of task. Each has an entry here, and a module of its name in `measures`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from srtool.errors import SrtoolError


def _random_rows(target: np.ndarray, size: int, split: int) -> np.ndarray:
    return np.random.RandomState(split).permutation(len(target))[:size].copy()


def _stratified_rows(codes: np.ndarray, size: int, split: int) -> np.ndarray:
    """Deal the classes out in proportion. The first row of each comes before any second."""
    counts = np.bincount(codes)
    if len(counts) > size / 2:
        raise SrtoolError(f"the target has {len(counts)} values: too many for classes")
    order = _random_rows(codes, len(codes), split)
    place = np.empty(len(codes))
    for code, count in enumerate(counts):
        place[codes[order] == code] = np.arange(count) / count
    return order[np.argsort(place, kind="stable")[:size]]


def _class_codes(target: np.ndarray) -> np.ndarray:
    return np.unique(target, return_inverse=True)[1]


@dataclass(frozen=True)
class Task:
    """`score` is what readers call the measure `r2`, and `further` names the other measures.

    A contestant is asked for the task named by `asks`, and its adapter must list that in `tasks`.
    """

    asks: str
    score: str
    further: dict[str, str] = field(default_factory=dict)
    encode: Callable[[np.ndarray], np.ndarray] = np.asarray
    training_rows: Callable[[np.ndarray, int, int], np.ndarray] = _random_rows


TASKS = {
    "regression": Task("regression", "R²"),
    "counts": Task("regression", "deviance explained"),
    "survival": Task("survival", "Somers' D", {"concordance": "concordance"}),
    "classification": Task(
        "classification",
        "Brier skill",
        {"auc": "AUC", "log_loss": "log loss"},
        _class_codes,
        _stratified_rows,
    ),
}
