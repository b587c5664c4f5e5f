"""The confusion table, ROC curves and calibration curves of predicted classes."""

import numpy as np

from srtool.fitting.problem import Problem
from srtool.interpret.bins import bin_means, calibration_bins
from srtool.likelihoods.class_measures import judged, roc
from srtool.model.records import ClassChecks, Curve

ROC_POINTS = 41


def class_checks(held: Problem, mean: np.ndarray) -> ClassChecks | None:
    """`mean` has the chance of the second class, or rows by classes."""
    if not (held.family.has_classes and held.family.estimates_target):
        return None
    chances = mean if mean.ndim == 2 else np.column_stack([1 - mean, mean])
    truth = held.y[:, None] == np.arange(chances.shape[1])
    counts = np.ones(len(truth)) if held.counts is None else held.counts
    confusion = (truth.T * counts) @ np.eye(truth.shape[1])[chances.argmax(axis=1)]
    pairs = [(truth[:, k], chances[:, k], counts) for k in judged(chances)]
    return ClassChecks(
        tuple(map(_whole, confusion)),
        tuple(_thinned(*roc(*pair)) for pair in pairs),
        tuple(_calibration(*pair) for pair in pairs),
    )


def _thinned(alarms: np.ndarray, hits: np.ndarray) -> Curve:
    if len(hits) > ROC_POINTS:
        kept = np.unique(np.searchsorted(alarms + hits, np.linspace(0, 2, ROC_POINTS)))
        alarms, hits = alarms[kept], hits[kept]
    return Curve(_rounded(alarms), _rounded(hits))


def _calibration(truth: np.ndarray, chance: np.ndarray, counts: np.ndarray) -> Curve:
    bins = calibration_bins(chance, counts, counts.sum())
    rows = np.array([counts[own].sum() for own in bins])
    predicted, observed = (bin_means(each, counts, bins) for each in (chance, truth))
    return Curve(_rounded(predicted), _rounded(observed), _whole(rows))


def _rounded(shares: np.ndarray) -> tuple[float, ...]:
    return tuple(shares.round(4).tolist())


def _whole(counts: np.ndarray) -> tuple[int, ...]:
    return tuple(map(round, counts.tolist()))
