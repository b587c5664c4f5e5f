"""The scores of each class's predicted probability."""

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from srtool.study.measures.regression import r_squared


def scores(codes: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """`r2` is the Brier skill score, which is R² of a 0/1 column for each class.

    The AUC is the mean of each class against the rest, over the classes that these rows have.
    """
    classes = np.arange(probabilities.shape[1])
    observed = codes[:, None] == classes
    present = observed.any(axis=0)
    return {
        "r2": r_squared(observed, probabilities),
        "auc": float(roc_auc_score(observed[:, present], probabilities[:, present])),
        "log_loss": float(log_loss(codes, probabilities, labels=classes)),
    }
