"""Each family on its usual link, where every value gives a possible mean."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from srtool.likelihoods import Likelihood, family_named

# On a logarithmic scale, this far from 0 is as good as infinite.
FARTHEST = 300.0


def to_link(mean: Any, family: Likelihood) -> np.ndarray:
    if family.name == "normal":
        return mean
    usual = family_named("count" if family.name == "classes" else family.name)
    return np.nan_to_num(usual.linked(mean), nan=-FARTHEST).clip(-FARTHEST, FARTHEST)


def to_mean(linked: np.ndarray, family: Likelihood) -> np.ndarray:
    match family_named(family.name).link:
        case "log":
            return np.exp(linked.clip(-FARTHEST, FARTHEST))
        case "logit":
            return expit(linked)
        case "softmax":
            return softmax(linked, axis=1)
    return linked


def fisher_scoring(
    target: np.ndarray, mean: np.ndarray, family: Likelihood
) -> tuple[np.ndarray, np.ndarray]:
    """Half the deviance's downward slope along the link, and its expected curvature.

    For several classes, `target` has an indicator for each.
    """
    variance = family.variance(mean)
    if family_named(family.name).link != "log":
        return target - mean, variance
    return (target - mean) * mean / variance, mean * mean / variance
