"""Each function in terms of the few primitives that every language has.

A function's one definition is run on a namespace that builds nodes. Printers, exports and bounds
know only the primitives, so a new function needs no edit in any of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

from srtool.formula.definitions import Definition
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Power,
    add,
    inverted,
    multiply,
    negated,
)
from srtool.formula.functions import FUNCTIONS

# Each primitive by its name in a formula, which C shares, and by NumPy's or SciPy's name.
NUMPY_NAMES = {
    **{name: name for name in ("sin", "cos", "tanh", "exp", "log", "sqrt", "abs", "erf")},
    **{name: f"arc{name[1:]}" for name in ("asin", "atan", "asinh")},
}
# The primitive that is 1 above zero and 0 elsewhere. It is written as a comparison.
STEP = "step"


def is_primitive(function: str) -> bool:
    return function in NUMPY_NAMES or function == STEP


def spelled_out(node: Call) -> Node:
    """The same values, by a primitive or by arithmetic on primitives."""
    return node if is_primitive(node.function) else value_and_slope(node)[0]


def value_and_slope(node: Call) -> tuple[Node, Node]:
    """The function and its derivative at the node's argument, as its definition has them."""
    value, slope = _traced(node.function, FUNCTIONS[node.function])
    return value.of(node.argument), slope.of(node.argument)


@cache
def _traced(name: str, function: Callable) -> list[Definition]:
    return [Definition(name, _node(part)) for part in function(_NAMESPACE, _Term(Input(0)))]


@dataclass(frozen=True)
class _Term:
    """A node with the arithmetic that definitions use."""

    node: Node

    def __neg__(self) -> "_Term":
        return _Term(negated(self.node))

    def __add__(self, other: "_Term | float") -> "_Term":
        return _Term(add(self.node, _node(other)))

    def __radd__(self, other: float) -> "_Term":
        return _Term(_node(other)) + self

    def __sub__(self, other: "_Term | float") -> "_Term":
        return self + -other

    def __rsub__(self, other: float) -> "_Term":
        return other + -self

    def __mul__(self, other: "_Term | float") -> "_Term":
        # A square reads better, and has tighter bounds, than a product.
        if self == other:
            return self**2
        if self == -other:
            return _Term(negated(Power(_node(other), Number(2.0))))
        return _Term(multiply(self.node, _node(other)))

    def __rmul__(self, other: float) -> "_Term":
        return self if other == 1 else _Term(_node(other)) * self

    def __truediv__(self, other: "_Term | float") -> "_Term":
        return self * _Term(inverted(_node(other)))

    def __rtruediv__(self, other: float) -> "_Term":
        return other * _Term(inverted(self.node))

    def __pow__(self, exponent: "_Term | float") -> "_Term":
        return _Term(Power(self.node, _node(exponent)))


def _node(value: _Term | float) -> Node:
    return value.node if isinstance(value, _Term) else Number(float(value))


def _primitive(name: str) -> Callable[[_Term], _Term]:
    return lambda u: _Term(Call(name, u.node))


def _maximum(first: _Term, second: _Term | float) -> _Term:
    if isinstance(second, _Term):
        return first + _maximum(second - first, 0)
    return _Term(Clamp(first.node, float(second), None, guard=False))


def _sign(u: _Term) -> _Term:
    step = _primitive(STEP)
    if isinstance(u.node, Clamp) and (u.node.low, u.node.high) == (0, None):
        return step(_Term(u.node.argument))
    return step(u) - step(-u)


_NAMESPACE = SimpleNamespace(
    **{numpy_name: _primitive(name) for name, numpy_name in NUMPY_NAMES.items()},
    maximum=_maximum,
    sign=_sign,
)
