"""What the user writes about constants: linear bounds, and values derived from them."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import Input, Node, Ref, rewrite
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.formula.printing.text import name_text
from srtool.formula.tokens import tokenise
from srtool.inference import Bounds

_COMPARISON = re.compile(r"([<>])=?")


def names_in(text: str) -> set[str]:
    """The names that stand for values, not functions."""
    tokens = tokenise(_plain(text))
    named = (a for a, b in pairwise(tokens) if a.kind in ("name", "quoted") and b.text != "(")
    return {token.text for token in named}


def over_constants(text: str, formula: Formula, derived: Mapping[str, Node] = {}) -> Node:
    """An expression in the formula's constants, and in values that were derived earlier."""
    nodes = {**{c.name: Ref(i) for i, c in enumerate(formula.constants) if c.name}, **derived}
    check_known(text, list(nodes))
    parsed = parse_formula(_quoted(text, nodes), [Column(name) for name in nodes])
    if parsed.constants:
        raise UnknownConstantError(str(parsed.constants[0].name), list(nodes))
    listed = list(nodes.values())
    return rewrite(parsed.expression, lambda n: listed[n.index] if isinstance(n, Input) else n)


def check_known(text: str, names: Sequence[str]) -> None:
    if unknown := sorted(names_in(_quoted(text, names)) - {*names, "pi", "π", "e"}):
        raise UnknownConstantError(unknown[0], names)


def _quoted(text: str, names: Collection[str]) -> str:
    """A level's constant, `Vm[treated]`, is one name."""
    pattern = r"""(?<![\w"'`])\w+\[[^\[\]]*\]"""
    return re.sub(pattern, lambda name: name_text(name[0]) if name[0] in names else name[0], text)


class UnknownConstantError(SrtoolError):
    def __init__(self, name: str, known: Sequence[str]) -> None:
        super().__init__(name, known)

    def __str__(self) -> str:
        name, known = self.args
        return f"{name!r} is no constant (these are: {', '.join(known) or 'none'})"


def read_bound(text: str, formula: Formula) -> Bounds:
    """A chain such as `0 < f < 1`. A bound is closed, whether or not it is written with `=`."""
    parts = _COMPARISON.split(_plain(text))
    if len(parts) == 1 or not all(part.strip() for part in parts):
        raise SrtoolError(f'a bound is written like "k > 0" or "0 < f < 1", not {text!r}')
    sides = [_linear(over_constants(side, formula), formula, text) for side in parts[::2]]
    signs = np.array([1.0 if sign == ">" else -1.0 for sign in parts[1::2]])
    rows = -np.diff(sides, axis=0) * signs[:, None]
    if not rows[:, 1:].any(axis=1).all():
        raise SrtoolError(f"the bound {text!r} does not limit any constant")
    return Bounds(rows[:, 1:], -rows[:, 0])


def _plain(text: str) -> str:
    return text.replace("≤", "<").replace("≥", ">")


def _linear(node: Node, formula: Formula, text: str) -> np.ndarray:
    """The node's value when all constants are 0, then its slope in each."""
    probe = -np.sqrt(np.arange(2.0, formula.size + 2))
    points = [np.zeros(formula.size), *np.eye(formula.size), probe, -probe]
    at = np.array([formula.with_values(p).evaluate(np.empty((1, 0)), node)[0] for p in points])
    with np.errstate(invalid="ignore"):
        slopes = at[1:-2] - at[0]
        expected = at[0] + np.array([1, -1]) * (slopes @ probe)
    if not (np.isfinite(at).all() and np.allclose(at[-2:], expected, rtol=1e-9, atol=0)):
        raise SrtoolError(f'the bound {text!r} must be linear in the constants, as "a > 2*b" is')
    return np.r_[at[0], slopes]
