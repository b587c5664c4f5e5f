"""Each function and comparison that may be typed, and the node that it stands for."""

from collections.abc import Callable, Sequence
from functools import partial

from srtool.errors import SrtoolError
from srtool.formula.definitions import Definition
from srtool.formula.expression import Call, Clamp, Node, Number, Power, Ref, add, negated, walk
from srtool.formula.functions import FUNCTIONS
from srtool.formula.primitives import NUMPY_NAMES, STEP
from srtool.formula.shorthands import CLOCKS, SHORTHANDS

ALIASES = {"ln": "log", "arccos": "acos", **{long: name for name, long in NUMPY_NAMES.items()}}


def calls(definitions: Sequence[Definition] = ()) -> dict[str, tuple[int, Callable[..., Node]]]:
    """By name: how many arguments a function takes, and what builds its node."""
    written_out = (*SHORTHANDS.values(), *CLOCKS.values(), *definitions)
    found: dict[str, tuple[int, Callable[..., Node]]] = {
        **{name: (1, partial(Call, name)) for name in FUNCTIONS},
        **{definition.name: (definition.arity, definition.of) for definition in written_out},
        "hours": (1, lambda time: time),
        "pow": (2, Power),
        "max": (2, partial(_limited, "max")),
        "min": (2, partial(_limited, "min")),
        "clip": (3, _clip),
        "probit": (1, _probit),
    }
    return found | {alias: found[name] for alias, name in ALIASES.items()}


def _limited(function: str, first: Node, second: Node) -> Node:
    if isinstance(first, Number):
        first, second = second, first
    if not isinstance(second, Number):
        return SHORTHANDS[function].of(first, second)
    low, high = (second.value, None) if function == "max" else (None, second.value)
    return Clamp(first, low, high, guard=False)


def _clip(node: Node, low: Node, high: Node) -> Node:
    if isinstance(low, Number) and isinstance(high, Number):
        return Clamp(node, low.value, high.value, guard=False)
    return _limited("min", _limited("max", node, low), high)


def _probit(node: Node) -> Node:
    """Around a predictor it names a probit regression. Of a column, it would be the quantile."""
    if not any(isinstance(part, Ref) for part in walk(node)):
        raise SrtoolError("probit goes around a predictor, as in probit(a + b*x); or use normcdf")
    return SHORTHANDS["normcdf"].of(node)


def _above(first: Node, second: Node) -> Node:
    return Call(STEP, add(first, negated(second)))


def _below(first: Node, second: Node) -> Node:
    return Call(STEP, add(negated(first), second))


COMPARISONS: dict[str, Callable[[Node, Node], Node]] = {
    ">": _above,
    "<": _below,
    ">=": lambda first, second: add(Number(1.0), negated(_below(first, second))),
    "<=": lambda first, second: add(Number(1.0), negated(_above(first, second))),
}
