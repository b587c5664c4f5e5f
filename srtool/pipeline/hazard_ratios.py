"""What each input of a risk does to the hazard, and whether that changes with time.

For ordered levels, the odds of a higher one take the hazard's place.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from srtool.columns import UNSEEN
from srtool.fitting.problem import Problem
from srtool.formula.formula import Formula
from srtool.inference import settled_fit
from srtool.inference.searched import unshrunk
from srtool.interpret.contrasts import contrasts, step, typical_value, value_text
from srtool.likelihoods import Outcome
from srtool.likelihoods.risk_sets import trends_in_time
from srtool.likelihoods.survival import LogNormal
from srtool.model.effect import Interval
from srtool.model.estimate_lines import SIGNIFICANT
from srtool.model.estimates import LEVEL
from srtool.model.events import CHANGES_WITH_TIME
from srtool.model.model import Model
from srtool.model.records import Ratio
from srtool.pipeline.validation.clinical import usual_time

_MOST_CONSTANTS, _MOST_LEVELS, _MOST_ROWS, _STEPS = 120, 20, 20_000, 25


def with_ratios(model: Model, problem: Problem) -> Model:
    """Each compares two rows that differ in one input, and are typical in all others."""
    family, problem = model.family, replace(problem, family=model.family)
    if not (family.has_events or model.levels) or model.formula.size > _MOST_CONSTANTS:
        return model
    formula = model.formula.unguarded()
    if model.estimates is None:
        formula = unshrunk(formula, problem, _STEPS)
        shaped = family.with_best_shape(
            problem.outcome, problem.weights, formula.evaluate(problem.x)
        )
        family = shaped[0]
        problem = replace(problem, family=family)
    typical = np.array(list(map(typical_value, model.columns, problem.x.T)))
    changes = [
        c for k in formula.term_inputs for c in _changes(model, formula, problem, k, typical)
    ]
    if not changes or (found := settled_fit(formula, problem, model.order)) is None:
        return model
    rows = np.tile(typical, (2 * len(changes), 1))
    for k, (index, _, *ends) in enumerate(changes):
        rows[2 * k : 2 * k + 2, index] = ends
    time = None
    if isinstance(family, LogNormal):
        time = model.settings.get("at") or usual_time(problem)
    then = Outcome(np.full(len(rows), time or 1.0))

    def logarithms(constants: np.ndarray) -> np.ndarray:
        """Of the hazard ratios, and of the time ratios."""
        risk = hazard = formula.with_values(constants[: formula.size]).evaluate(rows)
        if isinstance(family, LogNormal):
            eta = risk, *constants[-len(family.shape) :]
            hazard = family.log_density(then, eta) - family.log_survival(then.y, eta)
        return np.array([hazard[1::2] - hazard[::2], risk[::2] - risk[1::2]])

    values, errors = found.delta(logarithms)
    margins = found.critical_value(LEVEL) * errors
    limits = np.exp([values, values - margins, values + margins]).T.tolist()
    ratios = (
        Ratio(index, words, Interval(*hazard), None if time is None else Interval(*clock), time)
        for (index, words, *_), (hazard, clock) in zip(changes, limits, strict=True)
    )
    front = list(model.front)
    front[model.chosen] = replace(model.entry, ratios=tuple(ratios))
    trends = _trend_notices(formula, problem.sample(_MOST_ROWS), typical) if model.events else ()
    return replace(model, front=tuple(front), notices=(*model.notices, *trends))


def _changes(
    model: Model, refitted: Formula, problem: Problem, index: int, typical: np.ndarray
) -> Iterator[tuple[int, str, float, float]]:
    """The input, a change in words, and its two ends."""
    column, rows = model.columns[index], np.tile(typical, (2, 1))
    found = contrasts(model, refitted.expression, index, problem.x[:, index], typical[None])
    for before, after, length, is_slope, doubling in found if len(found) < _MOST_LEVELS else ():
        if is_slope:
            rows[:, index], middle = (before, after), typical[index]
            slope = np.diff(refitted.evaluate(rows))[0] / length
            size, words = step(column, column.unit, doubling, slope)
            yield index, words, middle, middle * 2**size if doubling else middle + size
        elif column.derived == "missing":
            yield index, "missing against present", before, after
        elif column.kind != "category" or after != UNSEEN:
            words = " against ".join(value_text(column, end) for end in (after, before))
            yield index, words, before, after


def _trend_notices(formula: Formula, problem: Problem, typical: np.ndarray) -> Iterator[str]:
    """Each input's part of the risk is tested, with Bonferroni's allowance for their number."""
    risk, effects = formula.evaluate(problem.x), {}
    for index in formula.term_inputs:
        rows = problem.x.copy()
        rows[:, index] = typical[index]
        if 0 < np.ptp(effect := risk - formula.evaluate(rows)) < np.inf:
            effects[problem.columns[index].name] = effect
    if not effects:
        return
    counts = np.ones(len(risk)) if problem.counts is None else problem.counts
    signs, chances = trends_in_time(np.column_stack([*effects.values()]), problem.outcome, counts)
    for name, sign, chance in zip(effects, signs, chances, strict=True):
        if chance * len(effects) < SIGNIFICANT:
            way = "grows" if sign > 0 else "fades"
            yield (
                f"The effect of {name!r} {CHANGES_WITH_TIME}: it {way} "
                f"(p {'< 0.0001' if chance < 1e-4 else f'= {chance:.1g}'}), "
                "so no one hazard ratio holds throughout."
            )
