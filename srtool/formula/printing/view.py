"""A formula as its reader sees it: without the guards that are stated apart, with numbers in place
of its constants, and with time in the unit that suits the record."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from srtool.columns import Column
from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Softmax,
    Sum,
    children,
    inputs_of,
    negated,
    walk,
    with_children,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.functions import FUNCTIONS
from srtool.formula.primitives import STEP
from srtool.formula.printing.guard_places import guard_places
from srtool.formula.printing.times import suitable_units
from srtool.formula.shorthands import CLOCKS, HOURS_IN


@dataclass(frozen=True, slots=True)
class Fitted(Number):
    """A fitted value. It may always be rounded, and is never written as a fraction."""


class View:
    """An `exact` view keeps every guard. A typed formula keeps the time in its author's unit."""

    def __init__(self, formula: Formula, columns: Sequence[Column], exact: bool = False) -> None:
        self.formula = formula
        self.is_typed = any(constant.name is not None for constant in formula.constants)
        self.lifted = {} if exact else guard_places(formula, columns)
        self.units = {} if self.is_typed else suitable_units(formula, columns)
        taken = {column.name for column in columns} | {c.name for c in formula.constants}
        spare = (name for number in count(1) if (name := f"c{number}") not in taken)
        tables = dict.fromkeys(n for n in walk(formula.expression) if isinstance(n, ByLevel))
        self.tables = {table: table.name or next(spare) for table in tables}
        self._seen: dict[tuple[Node | None, bool], Node] = {}

    def of(self, node: Node | None = None, named: bool = False) -> Node:
        """The whole formula or one `node`. If `named`, constants that have a name keep it."""
        if (found := self._seen.get((node, named))) is None:
            numbers = self._with_numbers(node or self.formula.expression, named)
            found = self._seen[node, named] = _in_units(numbers, self.units)
        return found

    def _with_numbers(self, node: Node, named: bool) -> Node:
        match node:
            case Clamp(argument, low, high) if node in self.lifted or low is high is None:
                return self._with_numbers(argument, named)
            case Sum((only,)) | Product((only,)):
                return self._with_numbers(only, named)
            case Ref(index) if not (named and self.formula.constants[index].name):
                constant = self.formula.constants[index]
                return (Number if constant.frozen else Fitted)(constant.value)
            case ByLevel():
                values = tuple(Fitted(value_of(self.formula, part)) for part in children(node))
                return ByLevel(node.index, values[:-1], values[-1], self.tables.get(node, "c"))
        node = with_children(node, tuple(self._with_numbers(n, named) for n in children(node)))
        return _bare_step(node) if isinstance(node, Call) and node.function == STEP else node


def _bare_step(node: Call) -> Call:
    """A step does not depend on the scale of its argument."""
    if not isinstance(node.argument, Product):
        return node
    varying = [part for part in node.argument.factors if not _is_numeric(part)]
    scale = _value(Product((Number(1.0), *filter(_is_numeric, node.argument.factors))))
    if len(varying) != 1 or not scale:
        return node
    terms = varying[0].terms if isinstance(varying[0], Sum) else varying
    return Call(STEP, Sum(tuple(term if scale > 0 else negated(term) for term in terms)))


def _is_numeric(node: Node) -> bool:
    return not inputs_of(node) and not any(isinstance(part, Ref) for part in walk(node))


def _value(node: Node) -> float:
    return value_of(Formula(node), node)


def _in_units(node: Node, units: Mapping[int, str]) -> Node:
    """The same values, with time in `units` wherever a number can take up the change of scale."""
    if not units.keys() & inputs_of(node):
        return node
    if isinstance(node, Sum | Softmax):
        return with_children(node, tuple(_in_units(part, units) for part in children(node)))
    scale, changed = _rescaled(node, units)
    return _times(scale, changed) or node


def _rescaled(node: Node, units: Mapping[int, str]) -> tuple[float, Node]:
    """A scale and a node whose product is `node`."""
    if not units.keys() & inputs_of(node):
        return 1.0, node
    match node:
        case Input(index):
            return HOURS_IN[units[index]], CLOCKS[units[index]].of(node)
        case Product(factors):
            scales, parts = zip(*(_rescaled(factor, units) for factor in factors), strict=True)
            scale, product = math.prod(scales), Product(parts)
            return (1.0, taken) if (taken := _times(scale, product)) else (scale, product)
        case Sum(terms):
            pairs = [_rescaled(term, units) for term in terms]
            scale = next((scale for scale, _ in pairs if scale != 1), 1.0)
            shifted = [_times(own / scale, term) for own, term in pairs]
            if all(shifted):
                return scale, Sum(tuple(filter(None, shifted)))
        case Power(base, Number(power)) if abs(power) < 20:
            scale, base = _rescaled(base, units)
            return scale**power, replace(node, base=base)
        case Clamp(argument, low, high):
            scale, argument = _rescaled(argument, units)
            return scale, Clamp(argument, low and low / scale, high and high / scale, node.guard)
        case Call(function) if function == STEP:
            # It is printed with a date.
            return 1.0, node
        case Call(function, argument) if (degree := FUNCTIONS[function].degree) is not None:
            scale, argument = _rescaled(argument, units)
            return scale**degree, Call(function, argument)
    return 1.0, with_children(node, tuple(_in_units(part, units) for part in children(node)))


def _times(scale: float, node: Node) -> Node | None:
    """The node with `scale` taken into its numbers, or None if it has none that can take it."""
    if scale == 1:
        return node
    match node:
        case Number(value):
            # A period of 8766 hours must stay one year exactly.
            exact, short = value * scale, float(f"{value * scale:.12g}")
            return type(node)(short if math.isclose(short, exact, rel_tol=1e-15) else exact)
        case Power(Number() as divisor, Number(-1.0)) if base := _times(1 / scale, divisor):
            return replace(node, base=base)
        case ByLevel():
            return with_children(node, tuple(Fitted(_value(v) * scale) for v in children(node)))
        case Sum(terms) if all(scaled := [_times(scale, term) for term in terms]):
            return Sum(tuple(filter(None, scaled)))
        case Product(factors) if not any(clock.arguments_in(node) for clock in CLOCKS.values()):
            # A divisor is a period or a width, and the number before it may be 2π.
            for place, factor in sorted(
                enumerate(factors), key=lambda p: (not _is_numeric(p[1]), type(p[1]) is Number)
            ):
                if factor != Number(-1.0) and (taken := _times(scale, factor)):
                    return Product((*factors[:place], taken, *factors[place + 1 :]))
    return None
