"""Linear models and gradient boosting, fitted and scored on the same rows as the formula."""

from math import tau

import numpy as np
from scipy.optimize import minimize

from srtool.fitting.problem import Problem
from srtool.likelihoods import Likelihood, Outcome
from srtool.pipeline.validation.boosting import boosted
from srtool.pipeline.validation.folds import Fold, at_most
from srtool.pipeline.validation.links import fisher_scoring, to_link, to_mean
from srtool.pipeline.validation.measures import Baselines

CALENDAR_HOURS = (24.0, 168.0, 8766.0)
MOST_INDICATORS = 500
MOST_CELLS, FEWEST_ROWS, MOST_ROWS = 2_000_000, 4_000, 100_000
GENERALISED: dict[str, str] = {
    "relative": "gamma regression",
    "count": "Poisson regression",
    "amount": "Tweedie regression",
    "binary": "logistic regression",
    "proportion": "logistic regression",
    "classes": "multinomial logistic regression",
}
# On standardised inputs. Classes can be separable, and get the ridge that is usual for them.
RIDGE, RIDGE_FOR_CLASSES = 1e-3, 1.0


class Features:
    """Indicators for the levels, and a timestamp's trend with its daily to yearly phases."""

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        self.plain: list[int] = []
        self.cycles: list[tuple[int, float]] = []
        levels: list[tuple[int, int, float]] = []
        for index, column in enumerate(problem.columns):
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


def predict_baselines(problem: Problem, fold: Fold, seed: int) -> Baselines:
    """For the fold's held-out rows, under the problem's family."""
    family, features = problem.family, Features(problem, fold.train)
    if not features.width:
        return {}
    limit = int(np.clip(MOST_CELLS // features.width, FEWEST_ROWS, MOST_ROWS))
    rows = at_most(fold.train, limit, np.random.default_rng(seed))
    train = problem.take(rows)
    weights, known = train.weights, len(rows)
    x = _standardised(features.of(problem.x[np.concatenate([rows, fold.test])]), weights)

    found: Baselines = {}
    centre, unit = 0.0, 1.0
    if family.name == "classes":
        target = np.eye(int(problem.y.max()) + 1)[train.y.astype(int)]
    else:
        mean, width = float(np.average(train.y, weights=weights)), np.ptp(train.y) or 1.0
        root = np.sqrt(weights)
        slopes = np.linalg.lstsq(x[:known] * root[:, None], (train.y - mean) / width * root, 1e-7)
        found["linear regression"] = [mean + width * (x[known:] @ slopes[0])]
        if family.name == "normal":
            centre, unit = mean, width
        elif family.support[1] > 1:
            unit = mean or 1.0
        target = (train.y[:, None] - centre) / unit

    means = {"gradient boosting": boosted(x, target, weights, family, seed)}
    if family.name in GENERALISED:
        means = {GENERALISED[family.name]: [_generalised(x, target, weights, family)], **means}
    outputs = slice(None) if family.name == "classes" else 0
    return found | {
        name: [centre + unit * mean[:, outputs] for mean in stages]
        for name, stages in means.items()
    }


def _standardised(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By the first rows, whose `weights` are given. Dividing by the range first cannot overflow."""
    known = len(weights)
    ranges = np.ptp(x[:known], axis=0)
    x = (x - np.average(x[:known], axis=0, weights=weights)) / np.where(ranges > 0, ranges, np.inf)
    return x / np.where(ranges > 0, x[:known].std(axis=0), 1.0)


def _generalised(
    x: np.ndarray, target: np.ndarray, weights: np.ndarray, family: Likelihood
) -> np.ndarray:
    """A generalised linear model, with the arguments of `boosted`."""
    design = np.column_stack([np.ones(len(x)), x])
    known = design[: len(target)]
    y = target.argmax(axis=1) if family.name == "classes" else target
    ridge = np.full((design.shape[1], 1), RIDGE)
    ridge[1:] = RIDGE_FOR_CLASSES if family.name in ("binary", "classes") else RIDGE
    start = to_link(np.average(target, axis=0, weights=weights), family).clip(-20, 20)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = flat.reshape(design.shape[1], -1)
        mean = to_mean((start + known @ slopes).clip(-30, 30), family)
        value = weights @ family.losses(Outcome(y), mean).ravel() + (ridge * slopes**2).sum()
        pull = known.T @ (weights[:, None] * fisher_scoring(target, mean, family)[0])
        return value / len(y), 2 * (ridge * slopes - pull).ravel() / len(y)

    zeros = np.zeros(design.shape[1] * target.shape[1])
    best = minimize(loss, zeros, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
    return to_mean(start + design[len(target) :] @ best.reshape(design.shape[1], -1), family)
