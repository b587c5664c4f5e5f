"""Widen an interval with the distance from the training range, where no row could be held out."""

from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import Call, Clamp, Input, Node, Number, Power, Product, Sum
from srtool.formula.formula import Formula
from srtool.model.records import Spread
from srtool.pipeline.validation.folds import FORECAST_SHARE, Fold
from srtool.pipeline.validation.spread import evened_errors

# Even a steady record's constants lose their grip: the variance grows this much over its length.
LEAST_GROWTH = 0.1
# One forecast's drift is a single draw, whose square is usually under half its mean, and a trend
# that bends strays faster than a random walk. Steady series seldom show any excess to multiply.
MARGIN = 4.0


def widened(
    spread: Spread, formula: Formula, problem: Problem, order: int | None, growth: float
) -> Spread:
    """The variance is multiplied by `1 + Σ distance²`, over the inputs that the formula follows.

    A distance is in widths of the input's range, so one width away the variance doubles, as that of
    a line through 25 rows does. Along the `order` of a series it gains `growth · distance` instead,
    as a random walk's does.
    """
    terms: list[Node] = []
    for index in sorted({*formula.term_inputs, *([] if order is None else [order])}):
        column, values = problem.columns[index], problem.x[:, index]
        is_followed = index in formula.term_inputs
        if column.kind in ("category", "time_of_day") or not np.ptp(values):
            continue
        distance = _distance(index, float(values.min()), float(values.max()))
        if index != order:
            terms.append(Power(distance, Number(2.0)))
        elif is_followed or growth > LEAST_GROWTH:
            terms.append(Product((Number(max(growth, LEAST_GROWTH)), distance)))
    if not terms:
        return spread
    expression = Product((spread.scale.expression, Call("sqrt", Sum((Number(1.0), *terms)))))
    return replace(spread, scale=Formula(expression, spread.scale.constants))


def forecast_growth(
    spread: Spread, formula: Formula, problem: Problem, order: int, fold: Fold, ahead: np.ndarray
) -> float:
    """The growth that accounts for the errors of a forecast `ahead` of the fold's training rows.

    Errors come in runs, so only what exceeds the record's worst stretch of that length counts.
    """
    place, scale = problem.x[:, order], spread.scale.evaluate(problem.x)
    fitted = evened_errors(problem, formula.evaluate(problem.x), spread.per_denominator) / scale
    stretches = np.array_split(fitted[np.argsort(place)], round(1 / FORECAST_SHARE))
    errors = evened_errors(problem.take(fold.test), ahead, spread.per_denominator)
    # At the origin, no larger scale had been seen.
    ratios = errors / np.minimum(scale[fold.test], scale[fold.train].max())
    excess = _mean_square(ratios) - max(map(_mean_square, stretches))
    horizon = (place[fold.test].mean() - place[fold.train].max()) / np.ptp(place)
    growth = excess / _mean_square(np.array(spread.quantiles)) / horizon
    return MARGIN * float(growth) if np.isfinite(growth) else 0.0


def _distance(index: int, low: float, high: float) -> Node:
    above = Clamp(Sum((Input(index), Number(-high))), 0.0, None, guard=False)
    below = Clamp(Sum((Input(index), Number(-low))), None, 0.0, guard=False)
    return Product((Number(1 / (high - low)), Sum((above, Product((Number(-1.0), below))))))


def _mean_square(ratios: np.ndarray) -> np.floating:
    """With a few far misses capped."""
    sizes = np.abs(ratios)
    return np.mean(np.minimum(sizes, np.quantile(sizes, 0.98)) ** 2)
