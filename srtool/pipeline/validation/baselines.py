"""Prepare the inputs for the likelihood's baselines, which learn from the formula's own folds."""

import warnings
from math import tau
from typing import NamedTuple

import numpy as np

from srtool.fitting.problem import Problem
from srtool.likelihoods import Prediction
from srtool.pipeline.validation.folds import Fold, at_most

CALENDAR_HOURS = (24.0, 168.0, 8766.0)
# These bound the time and memory that a very long or wide table costs.
MOST_INDICATORS, MOST_CELLS = 500, 2_000_000


class Features:
    """Indicators for the levels, and a timestamp's trend with its daily to yearly phases."""

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        self.plain: list[int] = []
        self.cycles: list[tuple[int, float]] = []
        levels: list[tuple[int, int, float]] = []
        for index, column in enumerate(problem.columns):
            if column.is_group:
                continue
            if column.kind == "category":
                codes, counts = np.unique(problem.x[rows, index], return_counts=True)
                levels += [(-n, index, code) for code, n in zip(codes, counts, strict=True)]
                continue
            self.plain.append(index)
            if column.kind == "time_of_day":
                self.cycles.append((index, 24.0))
            elif column.kind == "time":
                span = np.ptp(problem.x[rows, index])
                self.cycles += [(index, hours) for hours in CALENDAR_HOURS if span > 0.7 * hours]
        self.levels = [(index, code) for _, index, code in sorted(levels)[:MOST_INDICATORS]]
        self.width = len(self.plain) + 2 * len(self.cycles) + len(self.levels)

    def of(self, x: np.ndarray) -> np.ndarray:
        # Rounded, so that the phase of daily readings is constant rather than rounding noise.
        phases = [
            wave(tau * (x[:, index] % hours) / hours).round(9)
            for index, hours in self.cycles
            for wave in (np.sin, np.cos)
        ]
        indicators = [x[:, index] == code for index, code in self.levels]
        return np.column_stack([x[:, self.plain], *phases, *indicators])


class Lesson(NamedTuple):
    """What the baselines learn from in one fold, and the `new` rows that they predict."""

    features: Features
    train: Problem
    new: np.ndarray


def lesson_of(problem: Problem, fold: Fold) -> Lesson:
    features = Features(problem, fold.train)
    rows = at_most(fold.train, MOST_CELLS // max(features.width, 1), np.random.default_rng(0))
    return Lesson(features, problem.take(rows), problem.x[fold.test])


def predict_baselines(lesson: Lesson) -> dict[str, Prediction]:
    """There are none if there is nothing to learn, or to learn from."""
    features, train, new = lesson
    if not (features.width and np.ptp(train.y)):
        return {}
    weights = train.weights * (1.0 if train.counts is None else train.counts.mean())
    x, known = _standardised(features.of(np.vstack([train.x, new])), weights), len(weights)
    # A solver that stops early still gives a baseline, and the user can do nothing about it.
    with warnings.catch_warnings(action="ignore"):
        return train.family.baselines(x[:known], train.outcome, weights, x[known:])


def _standardised(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By the first rows, whose `weights` are given. Dividing by the range first cannot overflow."""
    known = len(weights)
    ranges = np.ptp(x[:known], axis=0)
    x = (x - np.average(x[:known], axis=0, weights=weights)) / np.where(ranges > 0, ranges, np.inf)
    return x / np.where(ranges > 0, x[:known].std(axis=0), 1.0)
