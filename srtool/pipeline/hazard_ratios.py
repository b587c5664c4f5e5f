"""What each input of a risk does to the hazard, and whether that changes with time.

For ordered levels, the odds of a higher one take the hazard's place.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import floor, log10

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import without_guards
from srtool.formula.formula import Formula
from srtool.inference import settled_fit
from srtool.inference.searched import unshrunk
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
# A log hazard ratio nearer to 0 than this would print as 1.00.
_LEAST_SHOWN = 0.005


def with_ratios(model: Model, problem: Problem) -> Model:
    """Each compares two rows that differ in one input, and are typical in all others."""
    family, problem = model.family, replace(problem, family=model.family)
    if not (family.has_events or model.levels) or model.formula.size > _MOST_CONSTANTS:
        return model
    formula = replace(model.formula, expression=without_guards(model.formula.expression))
    if model.estimates is None:
        formula = unshrunk(formula, problem, _STEPS)
        shaped = family.with_best_shape(
            problem.outcome, problem.weights, formula.evaluate(problem.x)
        )
        family = shaped[0]
        problem = replace(problem, family=family)
    typical = _typical_row(problem)
    changes = [
        c for index in formula.term_inputs for c in _changes(formula, problem, index, typical)
    ]
    if not changes or (found := settled_fit(formula, problem, model.order)) is None:
        return model
    rows = np.tile(typical, (2 * len(changes), 1))
    for k, (index, _, *ends) in enumerate(changes):
        rows[2 * k : 2 * k + 2, index] = ends
    time = None
    if isinstance(family, LogNormal):
        time = model.settings.get("at") or usual_time(problem.outcome)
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


def _typical_row(problem: Problem) -> np.ndarray:
    middles = np.quantile(problem.x, 0.5, axis=0, method="inverted_cdf")
    for index, column in enumerate(problem.columns):
        if column.kind == "category":
            codes, counts = np.unique(problem.x[:, index], return_counts=True)
            middles[index] = codes[counts.argmax()]
    return middles


def _changes(
    formula: Formula, problem: Problem, index: int, typical: np.ndarray
) -> Iterator[tuple[int, str, float, float]]:
    """The input, a change in words, and its two ends. One ratio that holds everywhere is best."""
    column, values = problem.columns[index], np.unique(problem.x[:, index])

    def slope_along(scale: np.ndarray) -> float | None:
        rows = np.tile(typical, (len(points), 1))
        rows[:, index] = points
        slopes = np.diff(formula.evaluate(rows)) / np.diff(scale)
        return float(slopes[0]) if np.allclose(slopes, slopes[0], 1e-6, 1e-12) else None

    if column.kind == "category":
        levels = values[values >= 0].astype(int).tolist()
        names = column.levels
        for code in levels[1:] if len(levels) <= _MOST_LEVELS else ():
            yield index, f"{names[code]} against {names[levels[0]]}", levels[0], code
        return
    points = np.unique(np.quantile(values, np.linspace(0, 1, 9)))
    low, high = np.quantile(problem.x[:, index], [0.25, 0.75], method="inverted_cdf")
    low, high = (low, high) if low < high and len(values) > 2 else (values[0], values[-1])
    if column.derived == "missing":
        yield index, "missing against present", 0.0, 1.0
    elif column.kind != "number" or len(values) < 2:
        yield index, "upper against lower quartile", low, high
    elif len(values) > 2 and (slope := slope_along(points)) is not None:
        is_plain = np.ptp(values) >= 1 and abs(slope) >= _LEAST_SHOWN
        step = 1.0 if is_plain else 10.0 ** floor(log10(np.ptp(values) / 2))
        yield index, f"each rise of {step:g}", low, low + step
    elif len(values) > 2 and values[0] > 0 and slope_along(np.log(points)) is not None:
        rise = 2.0 if high > 1.5 * low else 1.1
        yield index, "each doubling" if rise == 2 else "each rise of 10%", low, rise * low
    else:
        yield index, f"{high:.4g} against {low:.4g}", low, high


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
