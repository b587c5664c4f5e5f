"""The nodes of a formula's expression: an immutable tree, with constants kept in a table apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace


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
    """1 where the categorical input at `index` has the level `code`, else 0."""

    index: int
    code: int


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


Node = Number | Ref | Input | Level | Sum | Product | Power | Call | Clamp


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Sum(parts) | Product(parts):
            return parts
        case Power(base, exponent):
            return base, exponent
        case Call(argument=argument) | Clamp(argument=argument):
            return (argument,)
    return ()


def with_children(node: Node, parts: tuple[Node, ...]) -> Node:
    match node:
        case Sum() | Product():
            return type(node)(parts)
        case Power():
            return Power(*parts)
        case Call() | Clamp():
            return replace(node, argument=parts[0])
    return node


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first."""
    yield node
    for child in children(node):
        yield from walk(child)


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to every node, children first."""
    return change(with_children(node, tuple(rewrite(child, change) for child in children(node))))


def inputs_of(node: Node) -> set[int]:
    return {part.index for part in walk(node) if isinstance(part, Input | Level)}


def without_guards(node: Node) -> Node:
    return rewrite(
        node, lambda part: part.argument if isinstance(part, Clamp) and part.guard else part
    )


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
