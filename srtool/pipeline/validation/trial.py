"""Predict the rows of some folds by every formula of a front, and by the baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.bounds import value_range
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood
from srtool.model.records import Scores
from srtool.pipeline.method import Method
from srtool.pipeline.stopping import CutShort
from srtool.pipeline.validation.baselines import predict_baselines
from srtool.pipeline.validation.folds import Fold
from srtool.pipeline.validation.horizon import ending_at
from srtool.pipeline.validation.measures import (
    Baselines,
    baseline_scores,
    class_checks,
    measures_of,
    r2_of,
    unexplained,
)
from srtool.pipeline.validation.selection import Peers, Predictions, as_shown, choices
from srtool.search.settings import Found

# On this many rows, a formula's constants are known too well for more to change its score.
MOST_REFIT_ROWS = 20_000
MOST_REFIT_CONSTANTS = 150
REFIT_STEPS, REFIT_TOLERANCE = 30, 1e-6


@dataclass(frozen=True, eq=False)
class Trial:
    """The held-out `rows` of the `folds`, end to end. `held` has them under the family found.

    `kept` marks those that the search did not set aside.
    """

    description: str
    is_searched: bool
    folds: Sequence[Fold]
    rows: np.ndarray
    held: Problem
    kept: np.ndarray
    predicted: Predictions
    baselines: Baselines

    def scores(self, means: Sequence[np.ndarray]) -> list[Scores]:
        """Of each formula's predictions."""
        every = self._scores(means, np.ones(len(self.rows), dtype=bool))
        if self.kept.all():
            return every
        pairs = zip(every, self._scores(means, self.kept), strict=True)
        return [replace(scores, without_wild=others) for scores, others in pairs]

    def _scores(self, means: Sequence[np.ndarray], rows: np.ndarray) -> list[Scores]:
        held, sizes = self.held.take(rows), [len(fold.test) for fold in self.folds]
        folds = np.repeat(np.arange(len(sizes)), sizes)[rows]
        baselines = {name: [mean[rows] for mean in each] for name, each in self.baselines.items()}
        common = baseline_scores(self.description, held, baselines, folds)
        found = []
        for every, shown in zip(means, self.predicted.shown, strict=True):
            mean = every[rows]
            if np.isfinite(r2 := r2_of(held, mean)):
                # The correction bounds the deviance, which leaves R² some play in other families.
                r2 = min(r2, r2_of(held, shown[rows])) if self.is_searched else r2
                measures, checks = measures_of(held, mean, folds), class_checks(held, mean)
                found.append(replace(common, r2=r2, measures=measures, checks=checks))
            else:
                reason = "a prediction for a held-out row overflowed"
                found.append(Scores(self.description, None, reason=reason))
        return found


def run_trial(
    description: str,
    method: Method,
    problem: Problem,
    found: Found,
    folds: Sequence[Fold],
    report: Callable[[float], None],
    order: int | None = None,
) -> Trial:
    """With an `order`, the held-out rows are the end of the record along it."""
    folds = [without_wild(fold, found) for fold in folds]
    refit = partial(refit_front, method, problem, found=found, order=order)
    scored, seed = replace(problem, family=found.family), method.options.random_state
    works = refit, partial(predict_baselines, scored, seed=seed)
    done = method.repeat([partial(work, fold) for fold in folds for work in works], report)
    owns, baselines = done[::2], done[1::2]
    rows = np.concatenate([fold.test for fold in folds])
    held = replace(problem.take(rows), family=found.family)
    formulas = [entry.formula for entry in found.front]
    shown = [formula.evaluate(held.x) for formula in formulas]
    own = _joined(owns)
    # A long table's formulas were fitted plainly to all of it.
    if method.options.searches and len(problem.y) <= MOST_REFIT_ROWS:
        fitted = problem.take(np.delete(np.arange(len(problem.y)), found.wild_rows))
        settled = (f.evaluate(held.x) for f in _refitted(method, formulas, fitted, found.family))
        own = [as_shown(*means, found.family) for means in zip(own, shown, settled, strict=True)]
    return Trial(
        description,
        method.options.searches,
        folds,
        rows,
        held,
        ~np.isin(rows, found.wild_rows),
        Predictions(formulas, found.chosen, shown, own),
        {
            name: _joined([each[name] for each in baselines])
            for name in baselines[0]
            if all(name in each for each in baselines)
        },
    )


def refit_front(
    method: Method, problem: Problem, fold: Fold, found: Found, order: int | None
) -> list[np.ndarray]:
    """Each formula's predictions, once its constants are fitted to the fold's training rows."""
    if not method.options.searches:
        again = _rerun(method, problem, fold)
        return [again.front[again.chosen].formula.evaluate(problem.x[fold.test])]
    formulas = [entry.formula for entry in found.front]
    if found.family.name == "classes":
        return [formula.evaluate(problem.x[fold.test]) for formula in formulas]
    if order is not None:
        place = problem.x[:, order]
        formulas = [ending_at(f, order, place.max() - place[fold.train].max()) for f in formulas]
    train, x = problem.take(fold.train), problem.x[fold.test]
    refits = _refitted(method, formulas, train, found.family)
    # A formula's guards were made for its own constants, and need not hold a refit.
    reaches = [(*value_range(f, f.expression), *np.quantile(train.y, [0, 1])) for f in formulas]
    return [f.evaluate(x).clip(min(r), max(r)) for f, r in zip(refits, reaches, strict=True)]


def find_peers(
    method: Method,
    problem: Problem,
    found: Found,
    trials: Sequence[Trial],
    report: Callable[[float], None],
) -> list[list[Peers] | str]:
    """Rerun the search in the folds of all the trials, side by side. A failed trial gives a reason.

    The chosen formula's peers are the folds' own choices, and any other's are the nearest in size.
    """
    folds = [fold for trial in trials for fold in trial.folds]
    works = [partial(_peers_in_fold, method, problem, fold, found) for fold in folds]
    try:
        reruns = iter(method.repeat(works, report))
    except CutShort as stop:
        return [str(stop)] * len(trials)
    return [_pooled([next(reruns) for _ in trial.folds]) for trial in trials]


def without_wild(fold: Fold, found: Found) -> Fold:
    """Rows that were set aside are predicted and scored, but never learnt from."""
    return Fold(np.setdiff1d(fold.train, found.wild_rows, assume_unique=True), fold.test)


def _pooled(by_fold: Sequence[list[Peers] | str]) -> list[Peers] | str:
    finished = [peers for peers in by_fold if not isinstance(peers, str)]
    if len(finished) < len(by_fold):
        return next(reason for reason in by_fold if isinstance(reason, str))
    return [
        Peers(
            np.concatenate([peer.mean for peer in each]),
            float(np.mean([peer.training for peer in each])),
            float(np.mean([peer.choices for peer in each])),
        )
        for each in zip(*finished, strict=True)
    ]


def _peers_in_fold(method: Method, problem: Problem, fold: Fold, found: Found) -> list[Peers] | str:
    try:
        again = _rerun(method, problem, fold)
    except SrtoolError as error:
        return str(error)
    sizes = np.array([entry.formula.size for entry in again.front])
    # Between two sizes, the larger is the more cautious.
    nearest = [int(np.abs(sizes - entry.formula.size - 0.1).argmin()) for entry in found.front]
    nearest[found.chosen] = again.chosen
    train = replace(problem.take(fold.train).sample(MOST_REFIT_ROWS), family=found.family)
    x = problem.x[fold.test]
    formulas = {position: again.front[position].formula for position in nearest}
    peers = {
        position: Peers(f.evaluate(x), unexplained(train, f.evaluate(train.x)), choices(f))
        for position, f in formulas.items()
    }
    return [peers[position] for position in nearest]


def _rerun(method: Method, problem: Problem, fold: Fold) -> Found:
    """Whatever the method makes of the training rows, its choice of a family included."""
    try:
        return method.rerun(problem.take(fold.train))
    except SrtoolError as error:
        raise SrtoolError(f"with rows held out, {error}") from None


def _refitted(
    method: Method, formulas: list[Formula], train: Problem, family: Likelihood
) -> list[Formula]:
    """What no plain fit can repeat stays as it is, and is then corrected by its peers alone."""
    if family.name == "classes" or method.options.by is not None:
        return formulas
    train = replace(train.sample(MOST_REFIT_ROWS), family=family)
    fit = partial(refit_to, problem=train, steps=REFIT_STEPS, tolerance=REFIT_TOLERANCE)
    return [f if len(f.free) > MOST_REFIT_CONSTANTS else fit(f)[0] for f in formulas]


def _joined(by_fold: Sequence[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*by_fold, strict=True)]
