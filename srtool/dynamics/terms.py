"""The terms that may fill a hole.

A *term* is a formula whose first constant is its coefficient. Any others lie inside its shape.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, groupby, permutations, product
from math import comb

import numpy as np

from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    add,
    children,
    inputs_of,
    inverted,
    multiply,
    negated,
    rewrite,
    with_children,
    without_guards,
)
from srtool.formula.formula import Constant, Formula, value_of

_MOST_MONOMIALS = 40


def term(shape: Node, *inner: float) -> Formula:
    """The shape's constants count from `Ref(1)`."""
    expression = Ref(0) if shape == Number(1.0) else Product((Ref(0), shape))
    return Formula(expression, tuple(Constant(float(value)) for value in (0.0, *inner)))


def usual_terms(x: np.ndarray, inputs: Sequence[int], functions: Collection[str]) -> list[Formula]:
    """Mass action, and the other rate laws of the textbooks, at the scales of the rows `x`."""
    degree = max(d for d in range(1, 6) if comb(len(inputs) + d, d) <= _MOST_MONOMIALS or d <= 2)
    found = [
        term(multiply(*(_power(Input(i), len(list(same))) for i, same in groupby(factors))))
        for order in range(min(degree, 5 if len(inputs) == 1 else 3) + 1)
        for factors in combinations_with_replacement(inputs, order)
    ]
    for index in inputs:
        others = [Input(other) for other in inputs if other != index and len(inputs) <= 3]
        for function, shape, *inner in _laws(Input(index), x[:, index]):
            if function in functions:
                found += [term(multiply(*by, shape), *inner) for by in ([], *([o] for o in others))]
        found += [
            term(*own) for name, *own in _curves(Input(index), x[:, index]) if name in functions
        ]
    if "sin" in functions and len(inputs) <= 3:
        for first, second in permutations(map(Input, inputs), 2):
            found.append(term(multiply(Call("sin", first), Call("cos", second))))
            if first.index < second.index:
                found.append(term(Call("sin", add(first, negated(second)))))
    return [own for own in found if np.isfinite(own.evaluate(x)).all()]


def _laws(x: Input, values: np.ndarray) -> Iterator[tuple]:
    """The search's name for a function, a shape with it, and values of the shape's constants."""
    size = np.abs(values).max()
    # A sine of a large number is no angle, and could follow anything.
    if size < 40:
        yield from (("sin", Call(wave, x)) for wave in ("sin", "cos"))
        yield "sin", multiply(Call("sin", x), Call("cos", x))
    if values.min() < -0.1 * values.max() < 0:
        yield "hinge", multiply(x, Call("abs", x))
    if values.min() > 0:
        yield from (("sqrt", Call("sqrt", x)), ("inverse", inverted(x)))
        yield "log", multiply(x, Call("log", x))
    for limit in values.min() + np.ptp(values) * np.array([0.7, 0.92]):
        yield "hinge", Call("hinge", add(x, negated(Ref(1)))), limit
    for half in size * np.array([0.04, 0.15, 0.5]):
        if values.min() > -half / 2:
            yield "inverse", multiply(x, inverted(add(x, Ref(1)))), half
        yield "inverse", multiply(x, inverted(add(_power(x, 2), Ref(1)))), half**2
        yield "inverse", multiply(_power(x, 2), inverted(add(_power(x, 2), Ref(1)))), half**2


def _curves(x: Input, values: np.ndarray) -> Iterator[tuple]:
    """As `_laws`, for shapes that stand alone: decay, a switch, and dry friction."""
    low, span = values.min(), np.ptp(values)
    if span == 0:
        return
    for rate in np.array([-4, -1.5, 2]) / max(span, np.abs(values).max() / 10):
        yield "exp", Call("exp", multiply(Ref(1), x)), rate
    beyond = add(x, negated(Ref(1)))
    for share in (0.2, 0.5, 0.8):
        yield "tanh", Call("logistic", multiply(Ref(2), beyond)), low + share * span, 5 / span
    if low < -0.1 * values.max() < 0:
        yield "tanh", Call("tanh", multiply(Ref(1), x)), 20 / span


def _power(base: Node, exponent: int) -> Node:
    return base if exponent == 1 else Power(base, Number(float(exponent)))


def terms_of(formula: Formula, x: np.ndarray, inputs: Sequence[int]) -> tuple[Formula, ...]:
    """A formula that was searched for on the columns `inputs` of `x`, as terms.

    Brackets are multiplied out, so that a flow between states can show. The numbers that the search
    rounded are free again: it saw only the slopes of smooth curves.
    """
    values = list(formula.values)

    def freed(node: Node) -> Node:
        if isinstance(node, Number) and abs(node.value) != 1:
            values.append(node.value)
            return Ref(len(values) - 1)
        return node

    def plain(node: Node) -> Node:
        if isinstance(node, Ref) and formula.constants[node.index].frozen:
            return Number(formula.constants[node.index].value)
        if isinstance(node, Sum | Product):
            return with_children(node, tuple(map(freed, children(node))))
        return Input(inputs[node.index]) if isinstance(node, Input) else node

    expression = freed(rewrite(without_guards(formula.expression), plain))
    whole = Formula(expression, tuple(Constant(float(value)) for value in values))
    found = []
    for factors in _multiplied_out(expression):
        numbers = [factor for factor in factors if not inputs_of(factor)]
        powers = Counter(factor for factor in factors if inputs_of(factor))
        parts = sorted((_power(*pair) for pair in powers.items()), key=lambda p: min(inputs_of(p)))
        shape = whole.with_expression(multiply(*parts))
        own = term(renumbered(shape.expression, 1), *shape.values)
        found.append(with_coefficient(own, value_of(whole, multiply(*numbers))))
    return merged(own for own in found if np.isfinite(own.evaluate(x)).all())


def _multiplied_out(node: Node) -> list[tuple[Node, ...]]:
    """The factors of each term. A bracket stays whole beside a function, which it would repeat."""
    match node:
        case Sum(terms):
            return [factors for part in terms for factors in _multiplied_out(part)]
        case Power(Input() as base, Number(2 | 3 | 4 as power)):
            return [(base,) * int(power)]
        case Product(factors):
            parts = [_multiplied_out(factor) for factor in factors]
            is_plain = all(not children(own) for part in parts for each in part for own in each)
            if is_plain or sum(bool(inputs_of(factor)) for factor in factors) == 1:
                return [sum(choice, ()) for choice in product(*parts)]
            return [factors]
    return [(node,)]


def merged(terms: Iterable[Formula]) -> tuple[Formula, ...]:
    """Copies of a shape become one term, whose inner constants a fit can then move."""
    found: dict[Node, Formula] = {}
    for own in terms:
        first = found.get(own.expression, with_coefficient(own, 0.0))
        found[own.expression] = with_coefficient(first, first.values[0] + own.values[0])
    return tuple(found.values())


def with_coefficient(own: Formula, value: float) -> Formula:
    return replace(own, constants=(Constant(float(value)), *own.constants[1:]))


def renumbered(node: Node, offset: int) -> Node:
    return rewrite(node, lambda part: Ref(part.index + offset) if isinstance(part, Ref) else part)


def within(own: Formula, x: np.ndarray) -> Formula:
    """The term with a coefficient of 0, and no other constant. It must add nothing even where a
    path leaves the rows `x`, so the arguments of its functions are held in their range there.
    """

    def held(node: Node) -> Node:
        if isinstance(node, Ref) and node.index:
            return Number(own.constants[node.index].value)
        if isinstance(node, Call) and node.function in ("sin", "cos", "abs"):
            return node
        if isinstance(node, Call) or (isinstance(node, Power) and node.exponent not in _WHOLE):
            argument, *others = children(node)
            values = own.evaluate(x, argument)
            return with_children(node, (Clamp(argument, values.min(), values.max()), *others))
        return node

    return Formula(rewrite(own.expression, held), (Constant(0.0),))


_WHOLE = {Number(float(power)) for power in range(-5, 6)}
