"""Predict the held-out rows of some folds, for every formula of a front.

A formula's form saw every row, so in each fold it has a *stand-in* that saw only the training
rows: the search is rerun there, and its formula that fits those rows equally well is taken.

The score is Harrell's optimism-corrected one, by cross-validation as in `rms::validate`: the
formula's own training score, less what its stand-ins lose between training and held-out rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.likelihoods import Prediction
from srtool.model.records import EXPLAINED, Scores
from srtool.pipeline.method import Method
from srtool.pipeline.validation.baselines import predict_baselines
from srtool.pipeline.validation.curves import class_checks
from srtool.pipeline.validation.folds import ENOUGH_ROWS, Fold, at_most
from srtool.pipeline.validation.measures import R2, Fitted, Scorer, pooled_values
from srtool.search.settings import Found

# Two formulas' losses on the same rows differ steadily enough that more would tell nothing new.
COMPARED_ROWS = 4000

Measures = dict[str, float]


@dataclass(frozen=True, eq=False)
class Trial:
    """One way to hold rows out. `problem` is under the family that was `found`.

    If it only `refits`, each formula with new constants is its own stand-in. Scores are `corrected`
    for optimism, or else they are simply those of the stand-ins.
    """

    description: str
    problem: Problem
    found: Found
    folds: Sequence[Fold]
    refits: bool = False
    corrected: bool = False

    @property
    def shown(self) -> list[Fitted]:
        return [(entry.formula, self.found.family) for entry in self.found.front]

    def stand_ins(self, method: Method, fold: Fold) -> list[Fitted] | str:
        """One for each formula of the front, or the reason why there are none."""
        if self.refits:
            train = self.problem.take(self.usual_rows(fold.train, 2 * ENOUGH_ROWS))
            return [(refit_to(f, train, steps=30, tolerance=1e-6)[0], g) for f, g in self.shown]
        try:
            again = method.rerun(self.problem.take(fold.train))
        except SrtoolError as error:
            return f"with rows held out, {error}"
        others = [(entry.formula, again.family) for entry in again.front]
        train = self.problem.take(self.usual_rows(fold.train))
        own, theirs = (
            np.array(
                [train.weights @ g.losses(train.outcome, f.evaluate(train.x)) for f, g in each]
            )
            for each in (self.shown, others)
        )
        return [others[k] for k in np.nan_to_num(np.abs(own[:, None] - theirs)).argmin(axis=1)]

    def baselines(self) -> dict[str, list[Prediction]]:
        """Each one's predictions, fold by fold."""
        by_fold = [predict_baselines(self.problem, fold) for fold in self.folds]
        names = [name for name in by_fold[0] if all(name in each for each in by_fold)]
        return {name: [self._with_every_class(each[name]) for each in by_fold] for name in names}

    def usual_rows(self, rows: np.ndarray, most: int = COMPARED_ROWS) -> np.ndarray:
        """Enough of them to measure a loss, without the outliers, which would swamp it."""
        rows = rows[~np.isin(rows, self.found.wild_rows)]
        return at_most(rows, most, np.random.default_rng(0))

    def _with_every_class(self, prediction: Prediction) -> Prediction:
        """A fold's training rows may lack the last ones."""
        if prediction.values.ndim == 1:
            return prediction
        lacking = int(self.problem.y.max()) + 1 - prediction.values.shape[1]
        return prediction._replace(values=np.pad(prediction.values, ((0, 0), (0, lacking))))


class HeldOut:
    """A trial's predictions and their scores, for each formula of the front.

    `by_fold` has the stand-ins of each fold. The `outliers` may be left out of the scores.
    """

    def __init__(
        self, trial: Trial, by_fold: Sequence[Sequence[Fitted]], outliers: bool = True
    ) -> None:
        left_out = () if outliers else trial.found.wild_rows
        self.trial, self._stand_ins = trial, list(zip(*by_fold, strict=True))
        self._counted = [~np.isin(fold.test, left_out) for fold in trial.folds]
        tests = [fold.test[each] for fold, each in zip(trial.folds, self._counted, strict=True)]
        self.scorer = Scorer(trial.problem, tests)
        self.predictions = [self.scorer.predict(models) for models in self._stand_ins]
        self._training: list[tuple[list[Prediction], list[Prediction]]] = []
        if trial.corrected:
            self._train = Scorer(trial.problem, [trial.usual_rows(f.train) for f in trial.folds])
            self._training = [
                (self._train.predict([own] * len(models)), self._train.predict(models))
                for own, models in zip(trial.shown, self._stand_ins, strict=True)
            ]

    def losses(self) -> np.ndarray:
        """Formulas by held-out rows. A formula's mean is its corrected deviance."""
        losses = np.array([self.scorer.losses(each) for each in self.predictions])
        for row, (own, theirs) in zip(losses, self._training, strict=False):
            excess = self._train.losses(own) - self._train.losses(theirs)
            row += np.average(excess, weights=self._train.weights)
        return losses

    def scores(self, baselines: dict[str, list[Prediction]], optimism: float) -> list[Scores]:
        """`optimism` is the share of the deviance that choosing among the formulas flatters."""
        description, others = self.trial.description, {}
        for name, by_fold in baselines.items():
            pairs = zip(by_fold, self._counted, strict=True)
            measures = self.scorer.measures([p._replace(values=p.values[c]) for p, c in pairs])
            if R2 in (measures := _finite(measures)):
                others[name] = measures
        r2s = {name: measures.pop(R2) for name, measures in others.items()}
        further = {name: measures for name, measures in others.items() if measures}
        common = Scores(description, None, len(self.scorer.rows), r2s, baseline_measures=further)
        found = []
        for position, predictions in enumerate(self.predictions):
            measures = _finite(self._measures(position, optimism))
            if (r2 := measures.pop(R2, None)) is None:
                found.append(Scores(description, None, reason="a held-out prediction overflowed"))
                continue
            checks = class_checks(self.scorer.pooled, pooled_values(predictions))
            found.append(replace(common, r2=r2, measures=measures, checks=checks))
        return found

    def _measures(self, position: int, optimism: float) -> Measures:
        measures = self.scorer.measures(self.predictions[position])
        if self._training:
            own, theirs = map(self._train.measures, self._training[position])
            measures = {name: own[name] - (theirs[name] - measures[name]) for name in measures}
        return {
            name: value - optimism * (name in (R2, EXPLAINED)) for name, value in measures.items()
        }


def _finite(measures: Measures) -> Measures:
    return {name: value for name, value in measures.items() if np.isfinite(value)}
