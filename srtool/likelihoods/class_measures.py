"""How well probabilities, given as rows by classes, tell each row's class."""

import numpy as np

Array = np.ndarray

# No row's surprise counts for more than this chance would give, as in scikit-learn's log loss.
_LEAST_CHANCE = 1e-15


def class_measures(y: Array, chances: Array, weights: Array) -> dict[str, float]:
    """The AUC is the mean of each class against the rest: NaN if the rows have one class only."""
    truth = y[:, None] == np.arange(chances.shape[1])
    curves = [roc(truth[:, k], chances[:, k], weights) for k in judged(chances)]
    areas = [np.trapezoid(hits, alarms) for alarms, hits in curves if len(hits)]
    by_row = {
        "log loss": -np.log(chances[truth].clip(_LEAST_CHANCE, 1)),
        "Brier score": ((truth - chances) ** 2)[:, judged(chances)].sum(axis=1),
        "accuracy": chances.argmax(axis=1) == y,
    }
    means = {name: float(np.average(each, weights=weights)) for name, each in by_row.items()}
    return {"AUC": float(np.mean(areas)) if areas else np.nan} | means


def judged(chances: Array) -> range:
    """Each class is judged against the rest, but the first of two adds nothing."""
    return range(chances.shape[1] == 2, chances.shape[1])


def roc(truth: Array, chance: Array, weights: Array) -> tuple[Array, Array]:
    """False and true positive rates; empty if the rows hold only one outcome."""
    if truth.all() or not truth.any():
        return np.empty(0), np.empty(0)
    rank = np.unique(-chance, return_inverse=True)[1] + 1
    alarms, hits = (np.bincount(rank, weights * side).cumsum() for side in (~truth, truth))
    return alarms / alarms[-1], hits / hits[-1]
