"""Scores of predictions for held-out rows, in the measures that their family is known by."""

from math import inf

import numpy as np

from srtool.fitting.problem import Problem
from srtool.likelihoods import r_squared
from srtool.model.records import EXPLAINED, ClassChecks, Curve, Scores

# By name, each baseline's predictions: one array for each of its settings.
Baselines = dict[str, list[np.ndarray]]

# A mean that the family cannot have is scored as this share of the way from its bound to the
# target's mean. A class's probability is scored as no less than `LEAST_CHANCE`.
INSIDE, LEAST_CHANCE = 1e-3, 1e-15
ROC_POINTS, MOST_BINS, ROWS_A_BIN = 41, 10, 20


def unexplained(held: Problem, mean: np.ndarray) -> float:
    """The deviance of the predictions, as a share of a constant's."""
    low, high = held.family.support
    if held.family.name == "classes":
        mean = np.maximum(mean, LEAST_CHANCE)
    elif held.family.name != "normal":
        inside = INSIDE * held.y.mean()
        mean = np.where(mean < low, inside, np.where(mean > high, 1 - INSIDE + inside, mean))
        mean = np.clip(mean, LEAST_CHANCE * (inside or 1.0), high - LEAST_CHANCE)
    left = 1 - held.family.explained(held.outcome, mean, held.weights)
    return inf if np.isnan(left) else left


def r2_of(held: Problem, mean: np.ndarray) -> float:
    """For several classes it is over all their indicators, which makes it the Brier skill."""
    if held.family.name != "classes":
        return r_squared(held.y, mean, held.weights)
    truth = np.eye(mean.shape[1])[held.y.astype(int)]
    shares = np.average(truth, axis=0, weights=held.weights)
    total = (held.weights @ (truth - shares) ** 2).sum()
    return float(1 - (held.weights @ (truth - mean) ** 2).sum() / total) if total else 0.0


def baseline_scores(method: str, held: Problem, baselines: Baselines, folds: np.ndarray) -> Scores:
    """Scores that lack only the formula's. Each baseline counts at the best of its settings."""
    best = {
        name: min(means, key=lambda mean: unexplained(held, mean))
        for name, means in baselines.items()
    }
    r2s = {name: r2 for name, mean in best.items() if np.isfinite(r2 := r2_of(held, mean))}
    measures = {name: found for name in r2s if (found := measures_of(held, best[name], folds))}
    return Scores(method, None, len(held.y), r2s, baseline_measures=measures)


def measures_of(held: Problem, mean: np.ndarray, folds: np.ndarray) -> dict[str, float]:
    """`folds` has the fold that held out each row."""
    if held.family.name == "normal":
        return {}
    found = {EXPLAINED: 1 - unexplained(held, mean)}
    if has_classes(held):
        weights = held.weights
        truth, chances = _by_class(held, mean)
        each = (_area(truth[:, k], chances[:, k], weights, folds) for k in _judged(truth))
        if areas := [area for area in each if area is not None]:
            found["AUC"] = float(np.mean(areas))
        surprises = -np.log(chances[truth].clip(LEAST_CHANCE, 1))
        squares = ((truth - chances) ** 2)[:, _judged(truth)].sum(axis=1)
        found["log loss"] = np.average(surprises, weights=weights)
        found["Brier score"] = np.average(squares, weights=weights)
        found["accuracy"] = np.average(chances.argmax(axis=1) == held.y, weights=weights)
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def class_checks(held: Problem, mean: np.ndarray) -> ClassChecks | None:
    if not has_classes(held):
        return None
    truth, chances = _by_class(held, mean)
    counts = np.ones(len(truth)) if held.counts is None else held.counts
    confusion = (truth.T * counts) @ np.eye(truth.shape[1])[chances.argmax(axis=1)]
    pairs = [(truth[:, k], chances[:, k], held.weights) for k in _judged(truth)]
    return ClassChecks(
        tuple(tuple(round(cell) for cell in row) for row in confusion.tolist()),
        tuple(_curve(*_thinned(*_roc(*pair))) for pair in pairs),
        tuple(_curve(*_calibration(*pair)) for pair in pairs),
    )


def has_classes(problem: Problem) -> bool:
    return problem.family.name in ("binary", "classes")


def _by_class(held: Problem, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chances = mean if mean.ndim == 2 else np.column_stack([1 - mean, mean])
    return np.eye(chances.shape[1], dtype=bool)[held.y.astype(int)], chances


def _judged(truth: np.ndarray) -> range:
    """Each class is judged against the rest, but the first of two adds nothing."""
    return range(truth.shape[1] == 2, truth.shape[1])


def _roc(
    truth: np.ndarray, chance: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates; empty if the rows hold only one outcome."""
    if truth.all() or not truth.any():
        return np.empty(0), np.empty(0)
    rank = np.unique(-chance, return_inverse=True)[1] + 1
    alarms, hits = (np.bincount(rank, weights * side).cumsum() for side in (~truth, truth))
    return alarms / alarms[-1], hits / hits[-1]


def _area(
    truth: np.ndarray, chance: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> float | None:
    """Under the ROC curve, from pairs of rows within a fold if there are any.

    Across folds even a constant ranks wrongly, as it is lowest where most cases were held out.
    """
    parts = [folds == fold for fold in np.unique(folds)]
    for rows in (parts, [np.ones(len(folds), dtype=bool)]):
        if mixed := [part for part in rows if 0 < truth[part].sum() < part.sum()]:
            curves = (_roc(truth[part], chance[part], weights[part]) for part in mixed)
            pairs = [weights[part & truth].sum() * weights[part & ~truth].sum() for part in mixed]
            return float(np.average([np.trapezoid(y, x) for x, y in curves], weights=pairs))
    return None


def _thinned(alarms: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(hits) <= ROC_POINTS:
        return alarms, hits
    kept = np.unique(np.searchsorted(alarms + hits, np.linspace(0, 2, ROC_POINTS)))
    return alarms[kept], hits[kept]


def _calibration(
    truth: np.ndarray, chance: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = np.clip(len(truth) // ROWS_A_BIN, 2, MOST_BINS)
    edges = np.quantile(chance, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, chance), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    return np.bincount(bins, weights * chance) / totals, np.bincount(bins, weights * truth) / totals


def _curve(x: np.ndarray, y: np.ndarray) -> Curve:
    return Curve(tuple(x.round(4).tolist()), tuple(y.round(4).tolist()))
