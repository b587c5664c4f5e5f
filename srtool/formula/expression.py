"""The nodes of a formula's expression: an immutable tree, with constants kept in a table apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter, is_
from typing import Any

from srtool.columns import UNSEEN


@dataclass(frozen=True, slots=True)
class Number:
    """A literal that is never fitted, such as the 2π of a cycle or the shift in `x - 1000`."""

    value: float


@dataclass(frozen=True, slots=True)
class Ref:
    """The constant at `index` in the formula's table. Several nodes may share one."""

    index: int


@dataclass(frozen=True, slots=True)
class Input:
    """The encoded input at `index` among the model's columns."""

    index: int


@dataclass(frozen=True, slots=True)
class Level:
    """1 where the categorical input at `index` has the level `code`, else 0.

    It is worth `share` on a level that training lacked, which so gets the levels' average.
    """

    index: int
    code: int
    share: float = 0.0


@dataclass(frozen=True, slots=True)
class ByLevel:
    """The one of `values` at the code of the categorical input at `index`, or else `unseen`.

    None of these depends on an input. It prints as `name[column]`, with a table of values.
    """

    index: int
    values: tuple["Node", ...]
    unseen: "Node"
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Offset:
    """A shrunken random intercept: `values[k]` where the input at `index` equals `keys[k]`.

    The keys ascend, and are a category's codes or a numeric input's very numbers. Any other value,
    and a gap, gives 0. The values are not constants of the formula. It prints as `offset[column]`.
    """

    index: int
    keys: tuple[float, ...]
    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Sum:
    terms: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Product:
    factors: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Power:
    """`base ** exponent`. Division is a power of -1."""

    base: "Node"
    exponent: "Node"


@dataclass(frozen=True, slots=True)
class Call:
    """One of `functions.FUNCTIONS`, by name."""

    function: str
    argument: "Node"


@dataclass(frozen=True, slots=True)
class Clamp:
    """`argument` held within its limits; None leaves a side open.

    A guard changes nothing on the training rows. Any other clamp is part of the fitted shape.
    """

    argument: "Node"
    low: float | None
    high: float | None
    guard: bool = True


@dataclass(frozen=True, slots=True)
class Softmax:
    """The probability of each class, from its score. It is only ever a formula's outermost node."""

    scores: tuple["Node", ...]


Reader = Input | Level | ByLevel | Offset  # the nodes that read a column
Node = Number | Ref | Reader | Sum | Product | Power | Call | Clamp | Softmax
_NO_OFFSET = Number(0.0)


# These are the inner loop of finishing and printing, and a table is faster than a `match`.
_CHILDREN: dict[type, Callable[[Any], tuple[Node, ...]]] = {
    Sum: attrgetter("terms"),
    Product: attrgetter("factors"),
    Softmax: attrgetter("scores"),
    Power: attrgetter("base", "exponent"),
    Call: lambda node: (node.argument,),
    Clamp: lambda node: (node.argument,),
    ByLevel: lambda node: (*node.values, node.unseen),
}


def children(node: Node) -> tuple[Node, ...]:
    parts_of = _CHILDREN.get(type(node))
    return parts_of(node) if parts_of else ()


def with_children(node: Node, parts: tuple[Node, ...]) -> Node:
    if all(map(is_, parts, own := children(node))) and len(parts) == len(own):
        return node
    match node:
        case Sum() | Product() | Softmax():
            return type(node)(parts)
        case Power():
            return Power(*parts)
        case Call():
            return Call(node.function, parts[0])
        case Clamp():
            return Clamp(parts[0], node.low, node.high, node.guard)
        case ByLevel():
            return ByLevel(node.index, parts[:-1], parts[-1], node.name)
    return node


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if parts_of := _CHILDREN.get(type(node)):
            pending += parts_of(node)[::-1]


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to every node, children first."""
    if parts_of := _CHILDREN.get(type(node)):
        node = with_children(node, tuple([rewrite(child, change) for child in parts_of(node)]))
    return change(node)


def inputs_of(node: Node) -> set[int]:
    return {part.index for part in walk(node) if isinstance(part, Reader)}


def shifted(node: Node, places: int) -> Node:
    """With its constants so many places further on in the table."""
    return rewrite(node, lambda part: Ref(part.index + places) if isinstance(part, Ref) else part)


def without_guards(node: Node) -> Node:
    return rewrite(
        node, lambda part: part.argument if isinstance(part, Clamp) and part.guard else part
    )


def without_offsets(node: Node) -> Node:
    """What the node is for a new group."""

    def drop(part: Node) -> Node:
        if isinstance(part, Sum) and _NO_OFFSET in part.terms:
            return add(*(term for term in part.terms if term is not _NO_OFFSET))
        return _NO_OFFSET if isinstance(part, Offset) else part

    return rewrite(node, drop)


def as_levels(node: Node) -> Node:
    """The same values, with each `ByLevel` written as a sum of levels."""

    def expand(part: Node) -> Node:
        if not isinstance(part, ByLevel):
            return part
        seen = (Product((v, Level(part.index, code))) for code, v in enumerate(part.values))
        return Sum((*seen, Product((part.unseen, Level(part.index, UNSEEN, 1.0)))))

    return rewrite(node, expand)


def add(*terms: Node) -> Node:
    """A flat sum, without needless wrapping."""
    flat = tuple(t for term in terms for t in (term.terms if isinstance(term, Sum) else (term,)))
    return Sum(flat) if len(flat) > 1 else flat[0] if flat else Number(0.0)


def multiply(*factors: Node) -> Node:
    """A flat product, without needless wrapping."""
    flat = tuple(
        f for part in factors for f in (part.factors if isinstance(part, Product) else (part,))
    )
    return Product(flat) if len(flat) > 1 else flat[0] if flat else Number(1.0)


def negated(node: Node) -> Node:
    return type(node)(-node.value) if isinstance(node, Number) else multiply(Number(-1.0), node)


def inverted(node: Node) -> Node:
    return Power(node, Number(-1.0))
