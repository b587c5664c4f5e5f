"""A formula: an expression in the user's units, and the table of constants that it refers to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, mul
from typing import TYPE_CHECKING, Any

import numpy as np

from srtool.columns import UNSEEN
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
    Softmax,
    Sum,
    inputs_of,
    rewrite,
    walk,
    without_guards,
)
from srtool.formula.functions import FUNCTIONS, INVERSE_LINKS

if TYPE_CHECKING:
    Expression = Node
else:  # msgspec has no unions of dataclasses, so the model file converts the tree itself
    Expression = object

# Their definitions would also work out a slope that costs as much again.
_WAVES = {"sin": np.sin, "cos": np.cos}
_TermReader = Input | Level | ByLevel


@dataclass(frozen=True, slots=True)
class Constant:
    """A `frozen` constant was given by the user or snapped to a simple value: it is not fitted."""

    value: float
    name: str | None = None
    frozen: bool = False
    standard_error: float | None = None


@dataclass(frozen=True)
class Formula:
    """`digits` pairs a printed number with the digits that the training rows need it to have."""

    expression: Expression
    constants: tuple[Constant, ...] = ()
    digits: tuple[tuple[float, int], ...] = ()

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
    def offsets(self) -> tuple[Offset, ...]:
        return tuple(dict.fromkeys(n for n in walk(self.expression) if isinstance(n, Offset)))

    @property
    def term_inputs(self) -> list[int]:
        """The inputs, less those that only give offsets."""
        return sorted({n.index for n in walk(self.expression) if isinstance(n, _TermReader)})

    @property
    def wrappers(self) -> tuple[Call | Clamp, ...]:
        """What stands around the sum of terms, outermost first: guards, and at most one link."""
        found: list[Call | Clamp] = []
        node, links = self.expression, set(INVERSE_LINKS.values())
        while True:
            if isinstance(node, Call) and node.function in links:
                links = set()
            elif not isinstance(node, Clamp) or not node.guard or isinstance(node.argument, Input):
                return tuple(found)
            found.append(node)
            node = node.argument

    @property
    def link(self) -> str | None:
        """The function, `exp` or `logistic`, that turns the sum of terms into the prediction."""
        return next((node.function for node in self.wrappers if isinstance(node, Call)), None)

    @property
    def body(self) -> Node:
        """The sum of terms: on the link's scale, and inside any guard on the prediction."""
        return wrappers[-1].argument if (wrappers := self.wrappers) else self.expression

    @property
    def terms(self) -> tuple[Node, ...]:
        return body.terms if isinstance(body := self.body, Sum) else (body,)

    @property
    def constituents(self) -> tuple[Node, ...]:
        """The terms that depend on an input."""
        return tuple(term for term in self.terms if inputs_of(term))

    def evaluate(self, x: np.ndarray, node: Node | None = None) -> np.ndarray:
        """The formula, or one `node` of it, on encoded rows. A softmax gives rows by classes."""
        node = self.expression if node is None else node
        if isinstance(node, Softmax):
            scores = np.column_stack([self.evaluate(x, score) for score in node.scores])
            with np.errstate(all="ignore"):
                odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        values = [constant.value for constant in self.constants]
        with np.errstate(all="ignore"):
            result = evaluated(node, values, x)
        return result + np.zeros(len(x), dtype=np.result_type(x, float))

    def with_values(self, values: Iterable[float]) -> "Formula":
        pairs = zip(self.constants, values, strict=True)
        return Formula(
            self.expression,
            tuple([Constant(float(v), c.name, c.frozen, c.standard_error) for c, v in pairs]),
        )

    def with_constants_as_inputs(self, first: int) -> "Formula":
        """Constant k becomes the input `first + k`, so that it may differ from row to row."""
        return Formula(
            rewrite(self.expression, lambda n: Input(first + n.index) if isinstance(n, Ref) else n)
        )

    def unguarded(self) -> "Formula":
        return Formula(without_guards(self.expression), self.constants)

    def wrap(self, body: Node) -> Node:
        """Another sum of terms, inside this formula's link and the guards on its prediction."""
        for wrapper in reversed(self.wrappers):
            body = replace(wrapper, argument=body)
        return body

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


def evaluated(node: Node, values: Any, x: np.ndarray) -> Any:
    """`values[k]` is the k-th constant: a number, or one for each row."""
    # The commonest nodes come first, and a pattern that takes one apart is slow.
    match node:
        case Input():
            return x[:, node.index]
        case Product():
            return reduce(mul, [evaluated(factor, values, x) for factor in node.factors])
        case Ref():
            return np.float64(values[node.index])
        case Number():
            return np.float64(node.value)
        case Sum():
            return reduce(add, (evaluated(term, values, x) for term in node.terms))
        case Clamp():
            result = evaluated(node.argument, values, x)
            result = result if node.low is None else np.maximum(result, node.low)
            return result if node.high is None else np.minimum(result, node.high)
        case Power():
            return np.power(evaluated(node.base, values, x), evaluated(node.exponent, values, x))
        case Call():
            argument = evaluated(node.argument, values, x)
            wave = _WAVES.get(node.function)
            return wave(argument) if wave else FUNCTIONS[node.function](np, argument)[0]
        case Level(index, code, share):
            codes = x[:, index]
            return np.where(codes >= 0, codes == code, np.where(codes == UNSEEN, share, np.nan))
        case ByLevel(index, levels, unseen):
            # A gap takes the place before the last, and the code of an unseen level the last.
            table = [*(evaluated(level, values, x) for level in levels), np.nan]
            table.append(evaluated(unseen, values, x))
            return np.array(table)[np.nan_to_num(x[:, index], nan=len(levels)).astype(int)]
        case Offset():
            return _offsets_at(node, x[:, node.index].real)
    raise ValueError("a softmax can only be the outermost node")


def _offsets_at(offset: Offset, cells: np.ndarray) -> np.ndarray:
    keys, values = np.array([*offset.keys, np.nan]), np.array([*offset.values, 0.0])
    places = np.searchsorted(keys[:-1], cells)
    return np.where(keys[places] == cells, values[places], 0.0)
