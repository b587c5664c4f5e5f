"""Moves that make any formula shorter: the reverse of `moves`, and ties between its constants."""

from collections.abc import Iterator
from itertools import combinations
from math import ceil, floor

from srtool.formula.expression import (
    Call,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    add,
    inputs_of,
    inverted,
    multiply,
    negated,
    walk,
)
from srtool.formula.formula import Formula, value_of
from srtool.search.laws.sites import Parent, Proposal, terms_of
from srtool.search.laws.terms import substituted
from srtool.search.laws.tidying import divided, factors_of

# A formula that is still wrong elsewhere may have a constant this share off its true value.
_NEAR = 0.15
# A constant with a larger relative standard error matches another number by chance.
_PRECISE = 0.03
_ONE, _TWO = Number(1.0), Number(2.0)


def reductions(parent: Parent) -> Iterator[Proposal]:
    """They are few, so all are fitted. A named form keeps its constants free."""
    formula, root = parent.formula, parent.formula.expression
    for site in parent.sites:
        for node in _simpler(parent, site.node):
            yield parent.replaced(site, node, -1)
    errors = zip(formula.free, parent.standard_errors(), strict=True)
    precise = [Ref(k) for k, error in errors if error < _PRECISE * abs(formula.values[k])]
    for old, new in () if parent.is_named else _ties(formula, precise):
        ratio = value_of(formula, new) / value_of(formula, old)
        if abs(abs(ratio) - 1) < _NEAR:
            yield parent.proposal(substituted(root, {old: new if ratio > 0 else negated(new)}), -1)


def _ties(formula: Formula, constants: list[Ref]) -> Iterator[tuple[Node, Node]]:
    """What each constant might equal, but for its sign. Only like is tied to like."""
    roles = dict.fromkeys(constants, "scale")
    for node in walk(formula.expression):
        match node:
            case Power(_, inner) | Call("exp", inner):
                role = "power" if isinstance(node, Power) else "rate"
                roles |= {part: role for part in constants if part in walk(inner)}
    yield from ((constant, _ONE) for constant in constants if roles[constant] != "power")
    for a, b in (pair for pair in combinations(constants, 2) if roles[pair[0]] == roles[pair[1]]):
        yield b, a
        if roles[a] != "scale":
            yield from ((a, multiply(_TWO, b)), (b, multiply(_TWO, a)))
        if roles[a] == "power":
            yield b, inverted(a)


def _simpler(parent: Parent, node: Node) -> Iterator[Node]:
    """Each may need another scale."""
    match node:
        case Sum(terms):
            yield from (add(*terms[:k], *terms[k + 1 :]) for k in range(len(terms)))
            match terms:  # 1 ± tanh(u) is 2/(1 + exp(∓2u))
                case (Ref() as level, Product((Ref() as height, Call("tanh", u)))):
                    is_rising = value_of(parent.formula, multiply(level, height)) > 0
                    yield inverted(add(_ONE, Call("exp", multiply(Number(2 - 4 * is_rising), u))))
        case Product(factors):
            for k in (k for k, factor in enumerate(factors) if inputs_of(factor)):
                rest = (*factors[:k], *factors[k + 1 :])
                yield multiply(*rest)
                yield from _into_brackets(parent, factors[k], rest)
        case Call(_, argument):
            yield argument
        case Power(base, exponent) if not inputs_of(exponent):
            power = value_of(parent.formula, exponent)
            near = {floor(power), round(2 * power) / 2, ceil(power)}
            near = near if abs(power) < 3 else {round(power)} if abs(power) < 6.5 else set()
            yield from (Power(base, Number(float(simple))) for simple in near - {0, power})
            # A low power is nearly a logarithm, and a high power of a sum nearly an exponential.
            if 0 < abs(power) < _NEAR:
                yield add(parent.free(1 / power), Call("log", base))
            if shift := _level(parent, base):
                rest = tuple(term for term in terms_of(base) if inputs_of(term))
                yield Call("exp", multiply(parent.free(power / shift), add(*rest)))


def _into_brackets(parent: Parent, factor: Node, rest: tuple[Node, ...]) -> Iterator[Node]:
    """The same values, with a part of the product taken into a bracket, where it may cancel."""
    formula = parent.formula
    base, power = (factor.base, factor.exponent) if isinstance(factor, Power) else (factor, _ONE)
    if inputs_of(power):
        return
    level = _level(parent, base)
    scale = (
        value_of(formula, multiply(rest[0], Power(Number(level), power)))
        if level and isinstance(rest[0], Ref)
        else 0
    )
    if abs(scale - 1) < _NEAR and not parent.is_named:  # a·(k + x) is 1 + b·x, if a·k is 1
        others = (multiply(parent.free(1 / level), t) for t in terms_of(base) if inputs_of(t))
        yield multiply(*rest[1:], Power(add(_ONE, *others), power))
    for k, other in enumerate(() if isinstance(base, Sum) else rest):
        match other:
            case Power(Sum(terms), Number(-1)) if any(factor in factors_of(t) for t in terms):
                inside = [divided(term, factor) for term in terms]
                yield multiply(*rest[:k], inverted(add(*inside)), *rest[k + 1 :])
            case Power(Sum(terms), Ref() as outer):
                share = value_of(formula, multiply(power, inverted(outer)))
                inside = [multiply(term, Power(base, parent.free(share))) for term in terms]
                yield multiply(*rest[:k], Power(add(*inside), outer), *rest[k + 1 :])


def _level(parent: Parent, node: Node) -> float:
    """The sum of its constant terms."""
    return value_of(parent.formula, add(*(t for t in terms_of(node) if not inputs_of(t))))
