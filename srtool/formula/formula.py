"""A formula: an expression in the user's units, and the table of constants that it refers to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Level,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    inputs_of,
    rewrite,
)
from srtool.formula.functions import FUNCTIONS


@dataclass(frozen=True, slots=True)
class Constant:
    """A `frozen` constant was given by the user or snapped to a simple value: it is not fitted."""

    value: float
    name: str | None = None
    frozen: bool = False
    standard_error: float | None = None


@dataclass(frozen=True)
class Formula:
    expression: Node
    constants: tuple[Constant, ...] = ()

    @property
    def values(self) -> np.ndarray:
        return np.array([constant.value for constant in self.constants], dtype=float)

    @property
    def free(self) -> list[int]:
        """The positions of the constants that a fit may change."""
        return [index for index, constant in enumerate(self.constants) if not constant.frozen]

    @property
    def size(self) -> int:
        return len(self.constants)

    @property
    def inputs(self) -> list[int]:
        return sorted(inputs_of(self.expression))

    @property
    def terms(self) -> tuple[Node, ...]:
        """The top-level terms, inside any guard on the prediction itself."""
        body = self.expression
        while isinstance(body, Clamp) and body.guard and not isinstance(body.argument, Input):
            body = body.argument
        return body.terms if isinstance(body, Sum) else (body,)

    @property
    def constituents(self) -> tuple[Node, ...]:
        """The top-level terms that depend on an input."""
        return tuple(term for term in self.terms if inputs_of(term))

    def evaluate(self, x: np.ndarray, node: Node | None = None) -> np.ndarray:
        """The formula, or one `node` of it, on encoded rows."""
        values = [constant.value for constant in self.constants]
        with np.errstate(all="ignore"):
            result = _evaluate(self.expression if node is None else node, values, x)
        return result + np.zeros(len(x), dtype=np.result_type(x, float))

    def with_values(self, values: Iterable[float]) -> "Formula":
        pairs = zip(self.constants, values, strict=True)
        return Formula(self.expression, tuple(replace(c, value=float(v)) for c, v in pairs))

    def with_expression(self, expression: Node) -> "Formula":
        """Another expression over this table, which loses the constants that it does not use."""
        positions: dict[int, int] = {}

        def renumber(node: Node) -> Node:
            if isinstance(node, Ref):
                return Ref(positions.setdefault(node.index, len(positions)))
            return node

        expression = rewrite(expression, renumber)
        return Formula(expression, tuple(self.constants[index] for index in positions))


def value_of(formula: Formula, node: Node) -> float:
    """The value of a node that depends on no input."""
    return float(formula.evaluate(np.empty((1, 0)), node)[0])


def _evaluate(node: Node, values: Sequence[float], x: np.ndarray) -> np.ndarray | np.float64:
    match node:
        case Number(value):
            return np.float64(value)
        case Ref(index):
            return np.float64(values[index])
        case Input(index):
            return x[:, index]
        case Level(index, code):
            return np.where(np.isnan(x[:, index]), np.nan, x[:, index] == code)
        case Sum(terms):
            return reduce(np.add, (_evaluate(term, values, x) for term in terms))
        case Product(factors):
            return reduce(np.multiply, (_evaluate(factor, values, x) for factor in factors))
        case Power(base, exponent):
            return np.power(_evaluate(base, values, x), _evaluate(exponent, values, x))
        case Call(function, argument):
            return FUNCTIONS[function](np, _evaluate(argument, values, x))[0]
        case Clamp(argument, low, high):
            return np.clip(_evaluate(argument, values, x), low, high)
