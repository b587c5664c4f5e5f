"""Choose among a front's formulas, and give each its scores and intervals, from held-out rows."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice, repeat, starmap
from typing import Any

import numpy as np

from srtool.fitting.problem import Problem
from srtool.likelihoods import Prediction
from srtool.likelihoods.learners import import_learners
from srtool.model.records import Scores, Spread
from srtool.pipeline.method import Method
from srtool.pipeline.stopping import CutShort
from srtool.pipeline.validation.baselines import lesson_of, predict_baselines
from srtool.pipeline.validation.choice import choose
from srtool.pipeline.validation.clinical import clinical_figures
from srtool.pipeline.validation.folds import Fold, record_order, record_place
from srtool.pipeline.validation.held_out import HeldOut
from srtool.pipeline.validation.horizon import forecast_growth, widened
from srtool.pipeline.validation.measures import pooled_values
from srtool.pipeline.validation.plans import FORECAST, MAIN, NEW_GROUPS, plan_trials
from srtool.pipeline.validation.spread import fit_spread, risk_spread, with_new_groups
from srtool.pipeline.validation.trial import Baselines, Trial
from srtool.search import Map
from srtool.search.settings import Control, Found

# A trial's predictions, or the reason why it has none.
Result = HeldOut | str


@np.errstate(all="ignore")
def validate(
    method: Method,
    problem: Problem,
    found: Found,
    learn: Map | None,
    report: Callable[[float], None],
    announce: Callable[[int], None],
) -> Found:
    """`announce` hears the position of the choice, before the remaining scores are worked out."""
    trials = plan_trials(method.options, problem, found)
    works = [work for trial in trials.values() for work in _works(method, trial)]
    folds = [(trial.problem, fold) for trial in trials.values() for fold in trial.folds]
    if learn is None:
        with method.control.off_the_clock():
            import_learners()  # once, and not in each worker
        works += [partial(_learnt, *each) for each in folds]
    learnt = learn and learn(predict_baselines, starmap(lesson_of, folds))
    with closing(method.repeat(works, report)) as done:
        each = _until_stopped(done)
        main = _result(trials[MAIN], each)
        chosen, optimism = found.chosen, 0.0
        if isinstance(main, HeldOut):
            chosen, optimism = choose(main, np.random.default_rng(method.options.random_state))
        announce(chosen)
        results = {n: main if n == MAIN else _result(t, each) for n, t in trials.items()}
        rivals = {n: _baselines(t, learnt or each, method.control) for n, t in trials.items()}

    scores = {}
    for name, trial in trials.items():
        scores[name] = _scores(
            trial, results[name], rivals[name], optimism if name == MAIN else 0.0
        )
    front = []
    for position, entry in enumerate(found.front):
        own: dict[str, Any] = {name: by_size[position] for name, by_size in scores.items()}
        if isinstance(main, HeldOut):
            asked = own[MAIN].measures, method.options.threshold, method.options.at
            clinical = clinical_figures(main.scorer, main.predictions[position], *asked)
            own[MAIN] = replace(own[MAIN], clinical=clinical)
        if problem.groups is not None:
            own[NEW_GROUPS] = own[MAIN]
        forecast = results.get(FORECAST)
        spread = None if entry.centiles else _spread(method, position, main, forecast)
        front.append(replace(entry, **own, validation_r2=own[MAIN].r2, spread=spread))
    return replace(found, front=tuple(front), chosen=chosen)


def validation_r2(method: Method, problem: Problem, found: Found) -> float | None:
    """Of a typed formula, on the folds that `validate` takes."""
    trial = plan_trials(method.options, problem, found)[MAIN]
    with closing(method.repeat(_works(method, trial), lambda share: None)) as done:
        return _scores(trial, _result(trial, _until_stopped(done)), {}, 0.0)[0].r2


def _learnt(problem: Problem, fold: Fold) -> dict[str, Prediction]:
    return predict_baselines(lesson_of(problem, fold))


def _baselines(trial: Trial, learnt: Iterator[Any], control: Control) -> Baselines:
    by_fold = [next(learnt) for _ in trial.folds if not control.stop_reason]
    return {} if control.stop_reason else trial.baselines(by_fold)


def _works(method: Method, trial: Trial) -> list[Callable[[], Any]]:
    return [partial(trial.stand_ins, method, fold) for fold in trial.folds]


def _until_stopped(done: Iterator[Any]) -> Iterator[Any]:
    """Once the work is cut short, the reason takes the place of everything further."""
    try:
        yield from done
    except CutShort as stop:
        yield from repeat(str(stop))


def _result(trial: Trial, done: Iterator[Any]) -> Result:
    by_fold = list(islice(done, len(trial.folds)))
    reason = next((each for each in by_fold if isinstance(each, str)), trial.obstacle)
    return reason or HeldOut(trial, by_fold)


def _scores(trial: Trial, result: Result, baselines: Baselines, optimism: float) -> list[Scores]:
    if isinstance(result, str):
        return [Scores(trial.description, None, reason=result)] * len(trial.found.front)
    every = result.scores(baselines, optimism)
    if result.without_outliers is result:
        return every
    others = result.without_outliers.scores(baselines, optimism)
    return [replace(a, without_wild=b) for a, b in zip(every, others, strict=True)]


def _spread(method: Method, position: int, main: Result, forecast: Result | None) -> Spread | None:
    if isinstance(main, str):
        return None
    problem, found, scorer = main.trial.problem, main.trial.found, main.scorer
    formula, predicted = found.front[position].formula, pooled_values(main.predictions[position])
    if not found.family.estimates_target or predicted.ndim > 1 or not np.isfinite(predicted).all():
        return None
    if found.family.has_classes:
        return risk_spread(formula, problem, found.order)
    place, order = record_place(problem, found), record_order(problem, found)
    sequence = main.units if place is None or problem.groups is not None else place[scorer.rows]
    in_sequence = np.argsort(sequence, kind="stable")
    held = scorer.pooled.take(in_sequence)
    spread = fit_spread(formula, held, predicted[in_sequence], method.has_denominator)
    growth = 0.0
    if order is not None and isinstance(forecast, HeldOut):
        ahead = pooled_values(forecast.predictions[position])
        growth = forecast_growth(spread, formula, problem, order, forecast.trial.folds[0], ahead)
    # With the user's own groups, the held-out rows were of new groups already.
    if problem.groups is None:
        spread = with_new_groups(spread, formula, problem)
    return widened(spread, formula, problem, order, growth)
