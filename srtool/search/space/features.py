"""The standardised columns that a search works on, and where each came from."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import floor, log, log10
from typing import Literal

import numpy as np

from srtool.formula.expression import Call, Input, Number, Sum
from srtool.formula.formula import Formula
from srtool.likelihoods.normal import standard_deviation
from srtool.search.tuning import TUNING

# Zero is a meaningful origin for a column that lies within this many spreads of it.
NEAR_ORIGIN = 12.0
# Fewer distinct values than this may be codes, and cannot show a cycle.
FEW_VALUES = 12
_FEW_LUMPS = 8
# About the spread of a column of zeros and ones.
INDICATOR_SCALE = 0.5

Kind = Literal["plain", "raw", "log", "soft", "piece"]


@dataclass(eq=False)
class Feature:
    """Row `row` of the search's columns: `(transform(x) - centre) / scale` of input `input`.

    The transform is nothing for a plain feature and for a raw one, which keeps the input's own
    origin. It is `log(x)` for log, and `asinh((x - anchor) / width)` for soft, which tames a heavy
    tail. A *piece* is any `formula` that the search takes as it is: a level, the effects of all
    levels, a step, or a constituent of an earlier model. A `coarse` feature has few values, and
    a `lumpy` one has most of its rows on a few. One that `orders_rows` makes the table a series. A
    time has so many `hours` to its unit. The values may go round in a `period`; if they are known
    to, the feature `is_circular`, and enters a formula only through cycles.
    """

    input: int
    kind: Kind
    centre: float = 0.0
    scale: float = 1.0
    anchor: float = 0.0
    width: float = 1.0
    formula: Formula = field(default=Formula(Number(0.0)), repr=False)
    price: float = 0.0
    stiffness: float = 0.0
    hours: float = 0.0
    period: float = 0.0
    is_circular: bool = False
    coarse: bool = False
    lumpy: bool = False
    wave_price: float = 0.0
    orders_rows: bool = False
    row: int = -1

    @property
    def is_time(self) -> bool:
        return self.hours > 0

    @property
    def is_level(self) -> bool:
        return self.kind == "piece" and self.coarse

    @property
    def inputs(self) -> set[int]:
        return {self.input, *self.formula.inputs} if self.kind == "piece" else {self.input}

    def values(self, x: np.ndarray) -> np.ndarray:
        column = x[:, self.input]
        if self.kind == "log":
            column = np.log(column)
        elif self.kind == "soft":
            column = np.arcsinh((column - self.anchor) / self.width)
        elif self.kind == "piece":
            column = self.formula.evaluate(x)
        return (column - self.centre) / self.scale


def piece(formula: Formula, scale: float, price: float) -> Feature:
    return Feature(formula.inputs[0], "piece", scale=scale, formula=formula, price=price)


def round_to(value: float, step: float) -> float:
    """`value` rounded at the leading digit of `step`, so that a printed shift is short."""
    return round(value, -floor(log10(step)))


def is_heavy_tailed(column: np.ndarray) -> bool:
    """Whether a few rows lie far enough out to steer a straight line."""
    deviations = column - column.mean()
    squares = (deviations / (np.abs(deviations).max() or 1.0)) ** 2
    return bool(np.mean(squares**2) > 6 * np.mean(squares) ** 2)


def views_of(
    index: int, values: np.ndarray, hours: float, low: float, functions: Collection[str]
) -> Iterator[Feature]:
    """The features of one numeric input. `low` is its least value over the whole table."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return
    mean, spread, coarse = (
        float(values.mean()),
        standard_deviation(values),
        len(distinct) < FEW_VALUES,
    )
    lumpy = coarse or bool(len(values) ** 2 < _FEW_LUMPS * (counts @ counts))
    view = partial(Feature, index, coarse=coarse, lumpy=lumpy)
    centre = round_to(mean, spread / 3) if abs(mean) > spread / 4 else 0.0
    yield view("plain", centre, spread, hours=hours)
    if hours:
        return
    near_origin = abs(mean) < NEAR_ORIGIN * spread
    if centre and near_origin:
        yield view("raw", scale=spread)
    if len(distinct) == 2:
        return
    if low > 0 and abs(mean) < 5 * NEAR_ORIGIN * spread:
        if "log" in functions or "power" in functions:
            logs = np.log(values)
            typical, scale = float(np.exp(logs.mean())), float(logs.std())
            centre = log(round_to(typical, typical * min(0.5, scale / 3)))
            yield view("log", centre, scale, price=TUNING.transform)
    elif "log" in functions and is_heavy_tailed(values):
        anchor = 0.0 if low >= 0 and near_origin else float(np.median(values))
        distances = np.abs(values - anchor)
        width = float(np.median(distances[distances > 0]))
        width, anchor = round_to(width, width / 3), round_to(anchor, width / 3)
        soft = np.arcsinh((values - anchor) / width)
        centre, scale = float(soft.mean()), float(soft.std())
        yield view("soft", centre, scale, anchor, width, price=TUNING.transform)
    if coarse and "hinge" in functions and len(distinct) <= np.ptp(distinct) + 1 < FEW_VALUES:
        # Small whole numbers may be codes. Steps between them can give each its own value.
        for cut in (distinct[1:] + distinct[:-1]).tolist():
            step = Formula(Call("step", Sum((Input(index), Number(-cut / 2)))))
            yield piece(step, INDICATOR_SCALE, TUNING.choice * log(2 * len(distinct)))
