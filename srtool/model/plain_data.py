"""A model's records to JSON's types and back, checked against their annotations."""

import math
from abc import ABC
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
import numpy as np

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
)
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS
from srtool.likelihoods import FAMILIES, LINKS, Likelihood

if TYPE_CHECKING:
    Family = Likelihood
else:  # msgspec would build the abstract dataclass, and leaves any other class to `_custom`
    Family = ABC

MAX_NESTING = 100
Record = TypeVar("Record")


class MalformedError(ValueError):
    """The data is not a model. The message says which part is wrong."""


def to_plain(value: Any, not_finite: Callable[[float], Any] = str) -> Any:
    """Strict JSON has no number that is not finite, so `not_finite` gives what stands for one."""
    if isinstance(value, Node):
        return _node_to_plain(value, 1)
    if is_dataclass(value):
        named = {"name": value.name} if isinstance(value, Likelihood) else {}
        value = named | {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_plain(item, not_finite) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item, not_finite) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else not_finite(value)
    return value if value is None or isinstance(value, int) else str(value)


def from_plain(data: Any, kind: type[Record]) -> Record:
    try:
        return msgspec.convert(data, kind, strict=False, dec_hook=_custom)
    except msgspec.ValidationError as error:
        raise MalformedError(error) from None


def _custom(kind: type, data: Any) -> Node | Likelihood:
    if kind is not Family:
        return _node_from_plain(data, 1)
    match data:
        case {"name": str(name), "link": str(link)} if name in FAMILIES:
            if link in (*LINKS, FAMILIES[name].link):
                return from_plain(data, FAMILIES[name])
    raise MalformedError("a family is unknown")


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise MalformedError(f"a formula is nested more than {MAX_NESTING} deep")


def _node_to_plain(node: Node, depth: int) -> list[Any]:
    _check_depth(depth)

    def parts(*nodes: Node) -> list[Any]:
        return [_node_to_plain(part, depth + 1) for part in nodes]

    match node:
        case Number(value):
            return ["number", to_plain(float(value))]
        case Ref(index):
            return ["constant", int(index)]
        case Input(index):
            return ["input", int(index)]
        case Level(index, code, share):
            return ["level", int(index), int(code), float(share)]
        case ByLevel(index, values, unseen, name):
            return ["by level", int(index), name, *parts(unseen, *values)]
        case Offset(index, keys, values):
            return ["offset", int(index), to_plain(keys), to_plain(values)]
        case Softmax(scores):
            return ["softmax", *parts(*scores)]
        case Sum(terms):
            return ["sum", *parts(*terms)]
        case Product(factors):
            return ["product", *parts(*factors)]
        case Power(base, exponent):
            return ["power", *parts(base, exponent)]
        case Call(function, argument):
            return [function, *parts(argument)]
        case Clamp(argument, low, high, guard):
            return ["guard" if guard else "clamp", *parts(argument), *to_plain((low, high))]


def _node_from_plain(data: Any, depth: int) -> Node:
    _check_depth(depth)

    def parts(*items: Any) -> tuple[Node, ...]:
        return tuple(_node_from_plain(item, depth + 1) for item in items)

    def leaf(item: Any, kind: Any) -> Any:
        return from_plain(item, kind)

    match data:
        case ["number", value]:
            return Number(leaf(value, float))
        case ["constant", index]:
            return Ref(leaf(index, int))
        case ["input", index]:
            return Input(leaf(index, int))
        case ["level", *numbers]:
            return Level(*leaf([*numbers, 0.0][:3], tuple[int, int, float]))
        case ["by level", index, name, unseen, *values]:
            return ByLevel(
                leaf(index, int), parts(*values), parts(unseen)[0], leaf(name, str | None)
            )
        case ["offset", *table]:
            return Offset(*leaf(table, tuple[int, tuple[float, ...], tuple[float, ...]]))
        case ["softmax", *scores] if depth == 1:
            return Softmax(parts(*scores))
        case ["sum", first, *rest]:
            return Sum(parts(first, *rest))
        case ["product", first, *rest]:
            return Product(parts(first, *rest))
        case ["power", base, exponent]:
            return Power(*parts(base, exponent))
        case ["guard" | "clamp" as tag, argument, low, high]:
            low, high = leaf(low, float | None), leaf(high, float | None)
            return Clamp(parts(argument)[0], low, high, guard=tag == "guard")
        case [str(function), argument] if function in FUNCTIONS:
            return Call(function, parts(argument)[0])
    raise MalformedError("an expression has a node of an unknown kind")


def named_constants(formula: Formula) -> dict[str, dict[str, float | None]]:
    """As --json prints them."""
    return {
        constant.name: {"value": constant.value, "standard_error": constant.standard_error}
        for constant in formula.constants
        if constant.name is not None
    }
