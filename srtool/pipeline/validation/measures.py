"""Score predictions for the rows of several folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood, Prediction
from srtool.model.records import EXPLAINED
from srtool.pipeline.classes import skill_of

R2 = "R²"

# A formula, and the family with the shape that was fitted beside it.
Fitted = tuple[Formula, Likelihood]


class Scorer:
    """Of the `rows` of each fold, which are its `parts`. `pooled` has them all, end to end.

    R² and the deviance explained are of the pooled rows. The family's own measures are averaged
    over the parts, since across folds even a constant ranks wrongly: it is lowest where most cases
    were held out.
    """

    def __init__(self, problem: Problem, rows: Sequence[np.ndarray]) -> None:
        self.rows = np.concatenate(rows)
        self.pooled, self.parts = problem.take(self.rows), [problem.take(each) for each in rows]
        self.family, self.weights = problem.family, self.pooled.weights
        self._totals = np.array([problem.weights[each].sum() for each in rows])
        self._null = self.family.null_deviance(self.pooled.outcome, self.weights)

    def predict(self, models: Sequence[Fitted]) -> list[Prediction]:
        """Each part, by its own model."""
        pairs = zip(models, self.parts, strict=True)
        return [Prediction(family, formula.evaluate(part.x)) for (formula, family), part in pairs]

    def losses(self, predictions: Sequence[Prediction]) -> np.ndarray:
        """Each pooled row's deviance."""
        pairs = zip(predictions, self.parts, strict=True)
        return np.concatenate([p.family.losses(part.outcome, p.values) for p, part in pairs])

    def explained(self, deviance: Any) -> np.ndarray:
        """For each mean deviance."""
        return self.family.share_removed(deviance, self._null) + np.zeros_like(deviance)

    def measures(self, predictions: Sequence[Prediction]) -> dict[str, float]:
        """By name, beginning with R²."""
        share = float(self.explained(np.average(self.losses(predictions), weights=self.weights)))
        found = {
            R2: self._r2(pooled_values(predictions)) if self.family.estimates_target else share
        }
        if not self.family.is_quadratic:
            found[EXPLAINED] = share
        by_part = [
            p.family.measures(part.outcome, p.values, part.weights) if len(part.y) else {}
            for p, part in zip(predictions, self.parts, strict=True)
        ]
        totals = self._totals
        for name in max(by_part, key=len):
            values = np.array([each.get(name, np.nan) for each in by_part])
            found[name] = float(np.nansum(totals * values) / (totals @ ~np.isnan(values)))
        return found

    def _r2(self, means: np.ndarray) -> float:
        return self.pooled.r_squared(means) if means.ndim == 1 else skill_of(means, self.pooled)


def pooled_values(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.concatenate([prediction.values for prediction in predictions])
