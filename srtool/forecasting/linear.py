"""The linear forecast of some series: its scale, its terms, and each series' constants."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from srtool.columns import Column, Filter
from srtool.forecasting.errors import Errors, Origins, features_of
from srtool.forecasting.seasons import Seasons
from srtool.forecasting.stepwise import stepwise
from srtool.forecasting.terms import Feature, Term, candidate_terms, lag, level_term, starting_terms
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Power,
    Ref,
    add,
    multiply,
    rewrite,
)
from srtool.formula.formula import Constant, Formula
from srtool.model.forecasting.model import SCALES, ForecastModel, Scale, Series, past_column
from srtool.model.forecasting.panel import Panel
from srtool.model.records import Entry
from srtool.search.settings import Control

Array = np.ndarray
T = TypeVar("T")

# Origins times steps: of all the series that choose the terms, and of one in its last fit.
_SEARCH_CELLS, _FIT_CELLS = 400_000, 500_000
_FEWEST_SERIES, _MOST_SERIES = 24, 100
# A series with fewer values takes the common constants.
_FEWEST_VALUES = 4
# Spans of the season's mean, for a season that is steady and for one that changes.
_CYCLES = (10, 4)


def sample_of(lengths: Array, horizon: int) -> Array:
    """The numbers of the series that choose the form: a few, evenly spread over the longer ones."""
    long = np.flatnonzero(lengths >= lengths.max() / 4)
    count = np.clip(_SEARCH_CELLS // (horizon * lengths[long].mean()), _FEWEST_SERIES, _MOST_SERIES)
    return long[np.unique(np.linspace(0, len(long) - 1, int(count)).astype(int))]


def linear_model(
    model: ForecastModel,
    filled: Panel,
    is_seen: Array,
    labels: Sequence[str],
    seasons: Seasons,
    most: int,
    control: Control,
) -> ForecastModel:
    """`filled` has no gaps. The formula has at most `most` constants."""
    season = next(iter(seasons.whole), None)

    def origins(number: int, scale: Scale, cells: int, keeps: bool = True) -> Origins:
        one = filled.one(number)
        seen = is_seen[filled.starts[number] :][: len(one.y)]
        # The first cycle only teaches the season.
        first = min(3 * max((season or 4, *seasons.whole[1:])) // 2 + 1, len(one.y) // 2)
        first = min(first, int(np.flatnonzero(seen)[-1]))
        scaled = one.with_target(SCALES[scale][0](one.y))
        return Origins(scaled, seen, model.horizon, max(first, 1), cells, keeps)

    def sample(scale: Scale) -> list[Origins]:
        cells = _SEARCH_CELLS // max(len(chosen), 4)
        return [origins(number, scale, cells, len(chosen) < 3) for number in chosen]

    counts = np.bincount(filled.series, is_seen)
    chosen = sample_of(np.where(counts > 1, counts, 0), model.horizon)
    starts = [starting_terms(model.target, season, int(filled.lengths.max()), n) for n in _CYCLES]
    samples = {scale: sample(scale) for scale in _possible_scales(model, filled.y)}
    scale = _best(list(samples), lambda scale: _cost(samples[scale], starts[0], scale))
    terms = _best(starts if season else starts[:1], lambda s: _cost(samples[scale], s, scale))
    candidates = candidate_terms(model, [one.series for one in samples[scale]], seasons)
    terms = stepwise(samples[scale], terms, candidates, most, control)
    # Every term corrects the last value, so a series with no memory is a model apart. Several
    # series must not have a level, which one with few values could not take from the others.
    finalists = [[level_term(model.target)]] * (len(labels) == 1) + [terms]
    terms = _best(finalists, lambda terms: _cost(samples[scale], terms, scale, priced=True))

    features, start = features_of(terms, model.target), np.array([term.mean for term in terms])
    table = np.full((len(labels), len(features)), np.nan)
    for number in np.flatnonzero(counts >= _FEWEST_VALUES).tolist():
        errors = Errors(origins(number, scale, _FIT_CELLS), terms)
        table[number] = errors.coefficients(errors.fitted(start, 6))[0]
    return _as_model(replace(model, scale=scale), features, table, labels)


def _best(choices: list[T], cost: Callable[[T], float]) -> T:
    return min(choices, key=cost) if len(choices) > 1 else choices[0]


def _possible_scales(model: ForecastModel, y: Array) -> list[Scale]:
    # The square of a mean root is far below the mean where zeros are common.
    low = model.target_columns[0].low
    scales: dict[Scale, bool] = {
        "plain": True,
        "sqrt": low >= 0 and np.mean(y == 0) < 0.05,
        "log": low > 0,
    }
    return [scale for scale, is_possible in scales.items() if is_possible]


def _cost(
    sample: Sequence[Origins], terms: list[Term], scale: Scale, priced: bool = False
) -> float:
    """Minus the log likelihood of the terms' errors, in the target's own units.

    If `priced`, it is minus the log evidence, by which formulas of different sizes compare.
    """
    cost = 0.0 if scale == "plain" else 0.25  # so that a tie goes to the plainest formula
    for origins in sample:
        errors, weights = Errors(origins, terms), origins.importance
        values = errors.fitted(np.array([term.mean for term in terms]))
        z = origins.series.y.take(origins.origins[:, None] + origins.steps, mode="clip")
        stretch = {
            "plain": 0.0,
            "log": z,
            "sqrt": np.log(np.maximum(2 * np.abs(z), origins.unit + 1e-300)),
        }
        sizes = errors.sizes(errors.errors(values))
        cost += float(np.sum(weights * (np.log(sizes) + stretch[scale])))
        cost += errors.occam(values) if priced else 0.0
    return cost


def _as_model(
    model: ForecastModel, features: list[Feature], table: Array, labels: Sequence[str]
) -> ForecastModel:
    """`table` has each series' coefficients of the features, which add to the last value."""
    last, sources = Feature(model.target, (lag(1),)), {c.name: c for c in model.target_columns}
    columns: dict[Column, int] = {}

    def node_of(feature: Feature) -> Node:
        def place(node: Node) -> Node:
            is_scaled = feature.source == model.target and model.scale != "plain"
            first = (Filter(model.scale),) if is_scaled else ()  # type: ignore[arg-type]
            column = past_column(sources[feature.source], *first, *feature.filters)
            return Input(columns.setdefault(column, len(columns)))

        return rewrite(feature.node, lambda node: place(node) if isinstance(node, Input) else node)

    table = table + [feature == last for feature in features]
    used = np.flatnonzero(np.nan_to_num(table).any(axis=0))
    order = sorted(used, key=lambda k: _place_in_print(features[k], model.target))
    table, common = table[:, order], np.nanmedian(table[:, order], axis=0)
    # A level has this column too, since a model needs one.
    terms = [node_of(last)] * (last not in features)
    for position, k in enumerate(order):
        node = node_of(features[k])
        terms.append(Ref(position) if node == Number(1.0) else multiply(Ref(position), node))
    body = add(*terms)
    whole = {
        "plain": body,
        "log": Call("exp", body),
        "sqrt": Power(Clamp(body, 0.0, None, False), Number(2.0)),
    }
    expression = whole[model.scale]
    if body == Ref(0):  # a level, which reads best in the target's own units
        expression, common = body, SCALES[model.scale][1](common)
    formula = Formula(expression, tuple(Constant(float(value)) for value in common))
    own = [() if len(table) == 1 or np.isnan(row).any() else tuple(row.tolist()) for row in table]
    series = tuple(Series(label, 0, {}, values) for label, values in zip(labels, own, strict=True))
    return replace(model, columns=tuple(columns), front=(Entry(formula, np.nan),), series=series)


def _place_in_print(feature: Feature, target: str) -> tuple:
    steps = [(step.name != "lag", step.name, step.sizes) for step in feature.filters]
    return feature.node == Number(1.0), feature.source != target, feature.source, steps
