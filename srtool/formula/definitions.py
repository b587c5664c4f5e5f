"""A function that stands for an expression, and is written out wherever it is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from srtool.formula.expression import Input, Node, children, inputs_of, rewrite, with_children
from srtool.formula.formula import Formula


@dataclass(frozen=True)
class Definition:
    """In the `body`, `Input(0)` is the first argument, and so on. It has no constants."""

    name: str
    body: Node

    @property
    def arity(self) -> int:
        return len(inputs_of(self.body))

    def of(self, *arguments: Node) -> Node:
        return rewrite(self.body, lambda n: arguments[n.index] if isinstance(n, Input) else n)

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        return Formula(self.body).evaluate(np.column_stack(arguments))

    def arguments_in(self, node: Node) -> Sequence[Node] | None:
        """The arguments for which `of` gives this node, if there are any."""
        found: dict[int, Node] = {}
        return [found[k] for k in sorted(found)] if _matches(self.body, node, found) else None


def _matches(pattern: Node, part: Node, found: dict[int, Node]) -> bool:
    if isinstance(pattern, Input):
        return found.setdefault(pattern.index, part) == part
    return (
        type(pattern) is type(part)
        and len(own := children(pattern)) == len(parts := children(part))
        and all(map(_matches, own, parts, repeat(found)))
        and with_children(pattern, parts) == part
    )
