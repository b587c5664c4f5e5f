"""Bounds on a formula's value and slope over boxes of its inputs. They hold, but are not tight."""

from collections.abc import Mapping

import numpy as np

from srtool.formula.bounds.intervals import Interval, primitive
from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Input,
    Level,
    Node,
    Number,
    Offset,
    Power,
    Product,
    Ref,
    Sum,
    inputs_of,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.functions import FUNCTIONS
from srtool.formula.primitives import STEP, is_primitive, spelled_out, value_and_slope

# A node's value, and its slope: None where it does not depend on the input.
Bounds = tuple[Interval, Interval | None]
ANYTHING = Interval(-np.inf, np.inf)


class Boxes:
    """Bounds over many boxes at once, with slopes along the input at `index`.

    An input without a side can be anything. `undefined` marks the boxes that may hold a pole or
    a point outside a function's domain; their bounds hold for the other points.
    """

    def __init__(
        self, formula: Formula, sides: Mapping[int, Interval], index: int | None = None
    ) -> None:
        self.formula = formula
        self.sides = sides
        self.index = index
        self.undefined: np.ndarray | np.bool_ = np.False_

    def bounds(self, node: Node) -> Bounds:
        value, slope = self._bounds(node)
        self.undefined = self.undefined | (value.low == -np.inf) | (value.high == np.inf)
        return value, slope

    def _bounds(self, node: Node) -> Bounds:
        match node:
            case Number(number):
                return Interval(number), None
            case Ref(index):
                return Interval(self.formula.constants[index].value), None
            case Input(index):
                slope = Interval(1.0) if index == self.index else None
                return self.sides.get(index, ANYTHING), slope
            case Level(index, code):
                low, high = self.sides.get(index, ANYTHING).ends
                surely = (low == code) & (high == code)
                maybe = ((low <= code) & (code <= high)) | (low < 0)
                return Interval(1.0 * surely, 1.0 * maybe), None
            case ByLevel():
                return self._by_level(node), None
            case Offset(_, _, values):
                # A slope is taken within a group.
                return Interval(min((0.0, *values)), max((0.0, *values))), None
            case Sum((first, *rest)):
                value, slope = self.bounds(first)
                for other, other_slope in map(self.bounds, rest):
                    value, slope = value + other, _plus(slope, other_slope)
                return value, slope
            case Product((first, *rest)):
                value, slope = self.bounds(first)
                for other, other_slope in map(self.bounds, rest):
                    slope = _plus(_times(slope, other), _times(other_slope, value))
                    value = value * other
                return value, slope
            case Power(base, exponent) if inputs_of(exponent):
                if (self.bounds(base)[0].low < 0).any():
                    # A negative base has a power, of either sign, wherever the exponent is whole.
                    return ANYTHING, ANYTHING
                return self.bounds(Call("exp", Product((exponent, Call("log", base)))))
            case Power(base, exponent):
                (value, slope), power = self.bounds(base), value_of(self.formula, exponent)
                if power % 1:
                    self.undefined = self.undefined | (value.low < 0)
                return value.power(power), _times(slope, value.power(power - 1) * power)
            case Call(function):
                return (
                    self._call(node) if is_primitive(function) else self.bounds(spelled_out(node))
                )
        assert isinstance(node, Clamp)
        return self._clamp(node)

    def _by_level(self, node: ByLevel) -> Interval:
        table = np.array([value_of(self.formula, part) for part in (node.unseen, *node.values)])
        low, high = (
            np.asarray(end)[..., None] for end in self.sides.get(node.index, ANYTHING).ends
        )
        codes = np.arange(-1, len(node.values))
        inside = (low <= codes) & (codes <= high)
        return Interval(
            np.where(inside, table, np.inf).min(axis=-1),
            np.where(inside, table, -np.inf).max(axis=-1),
        )

    def _call(self, node: Call) -> Bounds:
        inner, slope = self.bounds(node.argument)
        least, most = FUNCTIONS[node.function].domain
        self.undefined = self.undefined | (inner.low < least) | (inner.high > most)
        value = primitive(node.function, inner)
        if slope is None:
            return value, None
        if node.function == STEP:
            # A jump is a slope without a limit.
            return value, slope * Interval(0.0, np.where(value.low < value.high, np.inf, 0.0))
        derivative = value_and_slope(Call(node.function, Input(0)))[1]
        return value, slope * Boxes(self.formula, {0: inner}).bounds(derivative)[0]

    def _clamp(self, node: Clamp) -> Bounds:
        inner, slope = self.bounds(node.argument)
        floor = -np.inf if node.low is None else node.low
        ceiling = np.inf if node.high is None else node.high
        always = (floor <= inner.low) & (inner.high <= ceiling)
        ever = always | ((inner.high > floor) & (inner.low < ceiling))
        value = inner.through(lambda end: np.clip(end, floor, ceiling))
        return value, _times(slope, Interval(1.0 * always, 1.0 * ever))


def value_range(
    formula: Formula, node: Node, ranges: Mapping[int, tuple[float, float]] | None = None
) -> tuple[float, float]:
    """What a node can be while some inputs keep to `ranges`, whatever the others are."""
    sides = {index: Interval(*ends) for index, ends in (ranges or {}).items()}
    with np.errstate(all="ignore"):
        value = Boxes(formula, sides).bounds(node)[0]
    return float(value.low), float(value.high)


def _plus(first: Interval | None, second: Interval | None) -> Interval | None:
    return first if second is None else second if first is None else first + second


def _times(slope: Interval | None, factor: Interval) -> Interval | None:
    return None if slope is None else slope * factor
