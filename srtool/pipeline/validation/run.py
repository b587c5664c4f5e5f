"""Choose among a front's formulas, and give each its scores and intervals, from held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import Offset, walk
from srtool.formula.formula import Formula
from srtool.model.records import Scores, Spread
from srtool.pipeline.method import Method
from srtool.pipeline.stopping import CutShort
from srtool.pipeline.validation.choice import choose
from srtool.pipeline.validation.folds import (
    FOLDS,
    FORECAST_SHARE,
    Units,
    expanded,
    find_units,
    plan_folds,
    plan_forecast,
    record_order,
    record_place,
)
from srtool.pipeline.validation.horizon import forecast_growth, widened
from srtool.pipeline.validation.measures import pooled_values
from srtool.pipeline.validation.spread import fit_spread, risk_spread
from srtool.pipeline.validation.trial import HeldOut, Trial
from srtool.search.settings import Found

# Choosing a form costs each constant about four rows' variance. With this many rows a constant,
# that is under 2% of the loss, and not worth a search in every fold.
PLENTY_OF_ROWS = 200
# A typed formula's folds are cheap, and more of them leave each fit more of a small table's rows.
SMALL_TABLE = 50
EXACT = 1e-20

# The fields of an entry that hold scores.
MAIN, NEW_GROUPS, FORECAST = "validation", "new_groups", "forecast"


@np.errstate(all="ignore")
def validate(
    method: Method,
    problem: Problem,
    found: Found,
    report: Callable[[float], None],
    announce: Callable[[int], None],
) -> Found:
    """`announce` hears the position of the choice, before the remaining scores are worked out."""
    method, problem, found = _prepared(method, problem, found)
    units = find_units(problem, problem.groups)
    plans = _plans(method, problem, found, units)
    trials = {name: plan for name, plan in plans.items() if isinstance(plan, Trial)}
    works: list[Callable[[], Any]] = [
        partial(trial.stand_ins, method, fold) for trial in trials.values() for fold in trial.folds
    ]
    # The baselines are one piece of work, so that only one process imports scikit-learn.
    first = len(trials[MAIN].folds) if MAIN in trials else 0
    works.insert(first, lambda: {name: trial.baselines() for name, trial in trials.items()})

    scores = {name: [p] * len(found.front) for name, p in plans.items() if isinstance(p, Scores)}
    held: dict[str, HeldOut] = {}
    chosen, optimism, baselines = found.chosen, 0.0, {}
    with closing(method.repeat(works, report)) as done:
        results = _until_stopped(done)
        for name, trial in trials.items():
            by_fold = list(islice(results, len(trial.folds)))
            reason = next((each for each in by_fold if isinstance(each, str)), None)
            if name == MAIN:
                if reason is None:
                    chosen, optimism = _choice(method, trial, by_fold, units)
                announce(chosen)
                baselines = next(results)
            if reason is None:
                held[name] = HeldOut(trial, by_fold)
                others = {} if isinstance(baselines, str) else baselines[name]
                scores[name] = _scores(
                    trial, by_fold, held[name], others, optimism * (name == MAIN)
                )
            else:
                scores[name] = [Scores(trial.description, None, reason=reason)] * len(found.front)
    if MAIN not in trials:
        announce(chosen)
    if problem.groups is not None:
        scores[NEW_GROUPS] = scores[MAIN]

    front = []
    for position, entry in enumerate(found.front):
        own: dict[str, Any] = {name: each[position] for name, each in scores.items()}
        if problem.groups is None and not _offsets(entry.formula):
            own.pop(NEW_GROUPS, None)
        spread = (
            _spread(problem, found, units, held, position) if own[MAIN].r2 is not None else None
        )
        front.append(replace(entry, **own, validation_r2=own[MAIN].r2, spread=spread))
    return replace(found, front=tuple(front), chosen=chosen)


def validation_r2(method: Method, problem: Problem, found: Found) -> float | None:
    """Of a typed formula, on the folds that `validate` takes."""
    method, problem, found = _prepared(method, problem, found)
    trial = _cross_validation(method, problem, found, find_units(problem, problem.groups))
    if isinstance(trial, Scores):
        return None
    works = [partial(trial.stand_ins, method, fold) for fold in trial.folds]
    by_fold = list(islice(_until_stopped(method.repeat(works, lambda _: None)), len(works)))
    if any(isinstance(each, str) for each in by_fold):
        return None
    return HeldOut(trial, by_fold).scores({}, 0.0)[0].r2


def _prepared(method: Method, problem: Problem, found: Found) -> tuple[Method, Problem, Found]:
    """The folds keep the family that was found, so that their losses can be compared."""
    problem, origins = expanded(replace(problem, family=found.family))
    outliers = tuple(np.flatnonzero(np.isin(origins, found.wild_rows)).tolist())
    return replace(method, chooses_family=False), problem, replace(found, wild_rows=outliers)


def _plans(
    method: Method, problem: Problem, found: Found, units: Units
) -> dict[str, Trial | Scores]:
    """Each trial that the table calls for, or the empty scores that say why it cannot be made."""
    plans = {MAIN: _cross_validation(method, problem, found, units)}
    if isinstance(plans[MAIN], Scores):
        return plans
    if (place := record_place(problem, found)) is not None:
        order = record_order(problem, found)
        along = "" if order is None else f" by {problem.columns[order].name}"
        description = f"the last {FORECAST_SHARE:.0%} of the rows{along}"
        try:
            fold = plan_forecast(problem, place, np.random.default_rng(method.options.random_state))
            plans[FORECAST] = Trial(description, problem, found, [fold])
        except SrtoolError as error:
            plans[FORECAST] = Scores(description, None, reason=str(error))
    offsets = [offset for entry in found.front for offset in _offsets(entry.formula)]
    if offsets and problem.groups is None:
        index = max(offsets, key=lambda offset: float(np.std(offset.values))).index
        kind = f"groups by {problem.columns[index].name}"
        groups = find_units(problem, problem.x[:, index], kind)
        plans[NEW_GROUPS] = _cross_validation(method, problem, found, groups)
    return plans


def _cross_validation(
    method: Method, problem: Problem, found: Found, units: Units
) -> Trial | Scores:
    searches = method.options.searches
    count = FOLDS if searches or len(problem.y) >= SMALL_TABLE else 2 * FOLDS
    rng = np.random.default_rng(method.options.random_state)
    try:
        folds, description = plan_folds(units, rng, count)
    except SrtoolError as error:
        return Scores("held-out rows", None, reason=str(error))
    refits = searches and method.options.by is None and _is_beyond_luck(problem, found, units)
    return Trial(description, problem, found, folds, refits, corrected=searches)


def _is_beyond_luck(problem: Problem, found: Found, units: Units) -> bool:
    """Whether the forms owe next to nothing to luck, and a refit can repeat all the rest."""
    formulas, chosen = [entry.formula for entry in found.front], found.front[found.chosen].formula
    if any(map(_offsets, formulas)) or chosen.evaluate(problem.x[:1]).ndim > 1:
        return False
    size = max(formula.size for formula in formulas)
    is_exact = len(np.unique(problem.y)) > 3 * size and problem.unexplained(chosen) < EXACT
    return is_exact or units.count >= PLENTY_OF_ROWS * size


def _offsets(formula: Formula) -> list[Offset]:
    return [node for node in walk(formula.expression) if isinstance(node, Offset)]


def _until_stopped(results: Iterator[Any]) -> Iterator[Any]:
    """Once the work is cut short, the reason takes the place of every further result."""
    try:
        yield from results
    except CutShort as stop:
        while True:
            yield str(stop)


def _choice(
    method: Method, trial: Trial, by_fold: Sequence[Any], units: Units
) -> tuple[int, float]:
    """Its position, and the share of the deviance by which choosing flatters the scores."""
    found = trial.found
    if not found.chosen:
        return 0, 0.0
    held = HeldOut(trial, by_fold, outliers=False)
    # The search's own criterion allows for dependent noise, so nothing longer is considered.
    losses, scorer = held.losses()[: found.chosen + 1], held.scorer
    usable = np.flatnonzero(np.isfinite(losses).all(axis=1))
    if not len(usable):
        return found.chosen, 0.0
    rng = np.random.default_rng(method.options.random_state)
    place, excess = choose(losses[usable], scorer.weights, units.codes[scorer.rows], rng)
    loss = np.average(losses[usable[place]], weights=scorer.weights)
    return int(usable[place]), scorer.explained(loss) - scorer.explained(loss + excess)


def _scores(
    trial: Trial, by_fold: Sequence[Any], held: HeldOut, baselines: Any, optimism: float
) -> list[Scores]:
    every = held.scores(baselines, optimism)
    if not np.isin(held.scorer.rows, trial.found.wild_rows).any():
        return every
    others = HeldOut(trial, by_fold, outliers=False).scores(baselines, optimism)
    return [replace(a, without_wild=b) for a, b in zip(every, others, strict=True)]


def _spread(
    problem: Problem, found: Found, units: Units, held: dict[str, HeldOut], position: int
) -> Spread | None:
    formula, family = found.front[position].formula, found.family
    predicted = pooled_values(held[MAIN].predictions[position])
    if not family.estimates_target or predicted.ndim > 1:
        return None
    if family.has_classes:
        return risk_spread(formula, problem, found.order)
    place, order, scorer = (
        record_place(problem, found),
        record_order(problem, found),
        held[MAIN].scorer,
    )
    sequence = place if place is not None and problem.groups is None else units.codes
    in_sequence = np.argsort(sequence[scorer.rows], kind="stable")
    spread = fit_spread(formula, scorer.pooled.take(in_sequence), predicted[in_sequence])
    growth = 0.0
    if order is not None and (last := held.get(FORECAST)):
        forecast = pooled_values(last.predictions[position])
        growth = forecast_growth(spread, problem, order, last.trial.folds[0], forecast)
    return widened(spread, formula, problem, order, growth)
