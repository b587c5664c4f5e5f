"""One way to hold rows out, and the work that each of its folds takes.

A formula's form saw every row, so in each fold it has a *stand-in* that saw only the training
rows: the search is rerun there, and its formula that fits those rows equally well is taken.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.expression import Number, without_offsets
from srtool.formula.formula import Formula
from srtool.likelihoods import Prediction
from srtool.pipeline.given import FoundGiven
from srtool.pipeline.method import Method
from srtool.pipeline.shapes import shape_for
from srtool.pipeline.validation.folds import Fold, Units, at_most
from srtool.pipeline.validation.measures import Fitted
from srtool.search.settings import Found

# More rows than these would change neither a refit, nor how two formulas' losses compare.
REFITTED_ROWS, COMPARED_ROWS = 20_000, 4000

# By name, each baseline's predictions, fold by fold.
Baselines = dict[str, list[Prediction]]


@dataclass(frozen=True, eq=False)
class Trial:
    """`problem` is under the family that was `found`. An `obstacle` says why there are no folds.

    If it only `refits`, each formula with new constants is its own stand-in. Scores are `corrected`
    for optimism, or else they are simply those of the stand-ins.
    """

    description: str
    problem: Problem
    found: Found
    folds: Sequence[Fold] = ()
    units: Units | None = None
    refits: bool = False
    corrected: bool = False
    obstacle: str | None = None

    @property
    def shown(self) -> list[Fitted]:
        return [(entry.formula, entry.family or self.found.family) for entry in self.found.front]

    def stand_ins(self, method: Method, fold: Fold) -> list[Fitted] | str:
        """One for each formula of the front, or the reason why there are none."""
        if self.refits:
            train = self.problem.take(self.sample(fold, REFITTED_ROWS))
            return [(refit_to(f, train, steps=30, tolerance=1e-6)[0], g) for f, g in self.shown]
        try:
            # The family stays, so that the losses can be compared.
            again = replace(method, chooses_family=False).rerun(self.problem.take(fold.train))
        except SrtoolError as error:
            return f"with rows held out, {error}"
        others = [(entry.formula, entry.family or again.family) for entry in again.front]
        if isinstance(self.found, FoundGiven):
            return [others[again.chosen]]
        train = self.problem.take(self.sample(fold))
        if others[0][0].evaluate(train.x[:1]).ndim == 1:
            # A front may begin with a law, which would be no stand-in for a constant.
            family, level = again.family.with_best_shape(train.outcome, train.weights)
            others.append((Formula(Number(float(family.unlinked(level)))), family))
        gaps = np.abs(_deviances(self.shown, train)[:, None] - _deviances(others, train))
        nearest = (others[k] for k in np.nan_to_num(gaps.sum(axis=2), nan=np.inf).argmin(axis=1))
        held_out = self.problem.x[fold.test]
        return [(f, shape_for(held_out, f, family, train)) for f, family in nearest]

    def baselines(self, by_fold: Sequence[dict[str, Prediction]]) -> Baselines:
        """Those that every fold has."""
        names = [n for first in by_fold[:1] for n in first if all(n in each for each in by_fold)]
        return {name: [self._with_every_class(each[name]) for each in by_fold] for name in names}

    def sample(self, fold: Fold, most: int = COMPARED_ROWS) -> np.ndarray:
        """Of its training rows, without the outliers, which would swamp a loss."""
        rows = fold.train[~np.isin(fold.train, self.found.outliers)]
        return at_most(rows, most, np.random.default_rng(0))

    def _with_every_class(self, prediction: Prediction) -> Prediction:
        """A fold's training rows may lack the last ones."""
        if prediction.values.ndim == 1:
            return prediction
        lacking = int(self.problem.y.max()) + 1 - prediction.values.shape[1]
        return prediction._replace(values=np.pad(prediction.values, ((0, 0), (0, lacking))))


def _deviances(models: Sequence[Fitted], rows: Problem) -> np.ndarray:
    """Of each, and of each without its offsets, which can make up for whatever it lacks."""
    losses = [
        [
            family.losses(rows.outcome, f.evaluate(rows.x, node))
            for node in (f.expression, without_offsets(f.expression))
        ]
        for f, family in models
    ]
    return np.array(losses) @ rows.weights
