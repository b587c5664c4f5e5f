"""A trial's predictions for its held-out rows, and their scores.

For new rows, a searched formula's score is Harrell's optimism-corrected one, by cross-validation
as in R's `rms::validate`: its own training score, less what its stand-ins lose between training and
held-out rows. Only scores are corrected, never predictions.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from srtool.model.records import EXPLAINED, Scores
from srtool.pipeline.validation.curves import class_checks
from srtool.pipeline.validation.measures import R2, Fitted, Scorer, pooled_values
from srtool.pipeline.validation.trial import Baselines, Trial

Measures = dict[str, float]
# A correction is an estimate, and could take these beyond 0 or their largest value.
_MOST = dict.fromkeys(("AUC", "accuracy", "concordance"), 1.0) | dict.fromkeys(
    ("log loss", "Brier score", "integrated Brier score"), np.inf
)


class HeldOut:
    """`by_fold` has each fold's stand-ins. `predictions` are by formula, and then by fold."""

    def __init__(
        self, trial: Trial, by_fold: Sequence[Sequence[Fitted]], left_out: Sequence[int] = ()
    ) -> None:
        self.trial, self._by_fold = trial, by_fold
        self._counted = [~np.isin(fold.test, left_out) for fold in trial.folds]
        tests = [fold.test[each] for fold, each in zip(trial.folds, self._counted, strict=True)]
        self.scorer = Scorer(trial.problem, tests)
        stand_ins = list(zip(*by_fold, strict=True))
        self.predictions = [self.scorer.predict(models) for models in stand_ins]
        if trial.corrected:
            train = self._train = Scorer(trial.problem, [trial.sample(f) for f in trial.folds])
            self._own = [train.predict([own] * len(by_fold)) for own in trial.shown]
            self._theirs = [train.predict(models) for models in stand_ins]
        self._plain = [self.scorer.measures(each) for each in self.predictions]
        self._corrected = [self._correct(position) for position in range(len(stand_ins))]

    @cached_property
    def without_outliers(self) -> "HeldOut":
        return self.without(self.trial.found.outliers)

    def without(self, rows: Sequence[int]) -> "HeldOut":
        has_some = np.isin(self.scorer.rows, rows).any()
        return HeldOut(self.trial, self._by_fold, rows) if has_some else self

    @property
    def units(self) -> np.ndarray:
        """A code for each held-out row, shared by those that were kept together."""
        units, rows = self.trial.units, self.scorer.rows
        return rows if units is None else units.codes[rows]

    def losses(self, position: int) -> np.ndarray:
        """Of a formula on each held-out row, shifted so that their mean is the corrected one."""
        losses = self.scorer.losses(self.predictions[position])
        if self._corrected[position] is None:
            return losses
        own, theirs = (self._train.losses(each[position]) for each in (self._own, self._theirs))
        # Row by row, or two formulas with one stand-in would seem to differ without any error.
        rows, size = self._train.rows, len(self.trial.problem.y)
        by_row = np.bincount(rows, own - theirs, size) / np.bincount(rows, None, size).clip(1)
        excess = by_row[self.scorer.rows]
        excess = excess - np.average(excess, weights=self.scorer.weights)
        return losses + excess + np.average(own - theirs, weights=self._train.weights)

    def training_share(self, position: int) -> float:
        """What the formula itself explains of the same rows, which it has seen."""
        own = self.scorer.predict([self.trial.shown[position]] * len(self._by_fold))
        return float(
            self.scorer.explained(np.average(self.scorer.losses(own), 0, self.scorer.weights))
        )

    def scores(self, baselines: Baselines, optimism: float) -> list[Scores]:
        """Of each formula. `optimism` is the share by which choosing among them flatters."""
        common, found = self._of_baselines(baselines), []
        for position, predictions in enumerate(self.predictions):
            measures = _finite(self._corrected[position] or self._plain[position])
            measures |= {n: measures[n] - optimism for n in (R2, EXPLAINED) if n in measures}
            if (r2 := measures.pop(R2, None)) is None:
                found.append(Scores(common.method, None, reason="a held-out prediction overflowed"))
            else:
                checks = class_checks(self.scorer.pooled, pooled_values(predictions))
                found.append(replace(common, r2=r2, measures=measures, checks=checks))
        return found

    def _of_baselines(self, baselines: Baselines) -> Scores:
        r2s, further = {}, dict[str, Measures]()
        for name, by_fold in baselines.items():
            pairs = zip(by_fold, self._counted, strict=True)
            counted = [each._replace(values=each.values[rows]) for each, rows in pairs]
            if R2 in (measures := _finite(self.scorer.measures(counted))):
                r2s[name] = measures.pop(R2)
                further |= {name: measures} if measures else {}
        rows = len(self.scorer.rows)
        return Scores(self.trial.description, None, rows, r2s, baseline_measures=further)

    def _correct(self, position: int) -> Measures | None:
        """None where the stand-ins are too unlike the formula to tell its optimism: they have no
        skill at all on held-out rows, or such luck that it would score above 1.
        """
        plain = self._plain[position]
        if not self.trial.corrected or not plain.get(EXPLAINED, plain[R2]) > 0:
            return None
        own, theirs = (self._train.measures(each[position]) for each in (self._own, self._theirs))
        found = {name: own[name] - (theirs[name] - plain[name]) for name in plain}
        ranged = {n: min(max(v, 0.0), _MOST[n]) for n, v in found.items() if n in _MOST}
        return found | ranged if found[R2] <= 1 else None


def _finite(measures: Measures) -> Measures:
    return {name: value for name, value in measures.items() if np.isfinite(value)}
