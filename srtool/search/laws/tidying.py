"""A formula in short form, with no constant that others make needless."""

from collections import Counter

import numpy as np

from srtool.formula.expression import (
    Call,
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
    rewrite,
    walk,
)
from srtool.formula.formula import Constant, Formula, value_of
from srtool.formula.simplify import simplify


def tidied(formula: Formula, x: np.ndarray) -> Formula:
    """The same values on the rows `x`."""
    for done in range(4):
        tidier = _Tidier(formula, x)
        expression = rewrite(formula.expression, tidier.once)
        if done and expression == formula.expression:
            break
        formula = simplify(Formula(expression, tuple(tidier.constants)), x)
    return formula


def cleared(formula: Formula) -> Formula:
    """With 1/(k + 1/x) and 1 - k/(k + x) as fractions of x: longer, but as people write them."""

    def once(node: Node) -> Node:
        match node:
            case Product(factors):
                return multiply(*factors)
            case Power(Sum(terms), Number(power)) if power < 0 and power % 1 == 0:
                match [f for term in terms for f in factors_of(term) if isinstance(f, Power)]:
                    case [Power(Input() as x, Number(-1)) as over]:
                        top = x if power == -1 else Power(x, Number(-power))
                        bracket = add(*(divided(term, over) for term in terms))
                        return multiply(top, Power(bracket, node.exponent))
            case Sum((Number(1), Product((Number(-1), *parts)))):
                match sorted(parts, key=lambda part: isinstance(part, Power)):
                    case [Ref() as k, Power(Sum(terms), Number(-1)) as over] if k in terms:
                        return multiply(add(*(term for term in terms if term != k)), over)
        return node

    return Formula(rewrite(formula.expression, once), formula.constants)


def factors_of(node: Node) -> tuple[Node, ...]:
    return node.factors if isinstance(node, Product) else (node,)


def divided(term: Node, factor: Node) -> Node:
    own = factors_of(term)
    if factor in own:
        return multiply(*own[: own.index(factor)], *own[own.index(factor) + 1 :])
    is_inverse = isinstance(factor, Power) and factor == inverted(factor.base)
    return multiply(term, children(factor)[0] if is_inverse else inverted(factor))


class _Tidier:
    def __init__(self, formula: Formula, x: np.ndarray) -> None:
        self.constants = [Constant(c.value, frozen=c.frozen) for c in formula.constants]
        self.uses = Counter(n.index for n in walk(formula.expression) if isinstance(n, Ref))
        self.x = x

    def once(self, node: Node) -> Node:
        match node:
            case Power(Ref() as base, Number()) if self._coefficient(base) is not None:
                return self._free(node)
            case Power(Ref() as base, exponent) if inputs_of(exponent):
                return Call("exp", multiply(self._free(Call("log", base)), exponent))
            case Call("gauss", argument):
                return Call("exp", multiply(Number(-1.0), Power(argument, Number(2.0))))
            case Power(Call("exp", Sum(terms)), Number() as exponent):
                return Call("exp", add(*(multiply(exponent, term) for term in terms)))
            case Power(Call("exp", argument), exponent):
                return Call("exp", multiply(exponent, argument))
            case Power(Power(base, inner), outer) if self._values(base).min() >= 0:
                return Power(base, multiply(inner, outer))
            case Power(Call("sqrt", base), outer):
                return Power(base, multiply(Number(0.5), outer))
            case Sum(parts) | Product(parts):
                join = add if isinstance(node, Sum) else multiply
                numbers = [part for part in parts if not inputs_of(part)]
                # A constant that is free here takes in those that are tied to other places.
                if numbers[1:] and any(self._coefficient(part) is not None for part in numbers):
                    node = join(self._free(join(*numbers)), *filter(inputs_of, parts))
        return self._with_one_scale(node) if isinstance(node, Product) else node

    def _with_one_scale(self, product: Product) -> Node:
        factors = product.factors
        growths = [f for f in factors if isinstance(f, Call) and f.function == "exp"]
        if growths[1:]:
            joint = Call("exp", add(*(growth.argument for growth in growths)))
            return multiply(*(f for f in factors if f not in growths), joint)
        match factors:
            case (Number() as scale, Sum(terms)) if all(map(self._coefficient, terms)):
                return add(*(multiply(scale, term) for term in terms))
            case _ if self._coefficient(product) is None:
                return product
            # c·(x + a·y) is c·x + b·y, whose terms can meet those of a sum around it.
            case (scale, Sum(terms)) if sum(self._coefficient(t) is None for t in terms) < 2:
                return add(*(multiply(self._free(scale), term) for term in terms))
        return multiply(*map(self._unscaled, factors))

    def _unscaled(self, factor: Node) -> Node:
        """With its own free scale, if it has one, as a number for the coefficient to take in."""
        match factor:
            case Call("exp", Sum(terms)):
                levels = [t for t in terms if isinstance(t, Ref) and self._coefficient(t)]
                if not levels or abs(self._value(levels[0])) > 300:
                    return factor
                rest = add(*(term for term in terms if term is not levels[0]))
                return multiply(Number(np.exp(self._value(levels[0]))), Call("exp", rest))
            case Call("sqrt", base):
                power: Node = Number(0.5)
            case Power(base, power) if not inputs_of(power):
                pass
            case _:
                base, power = factor, Number(1.0)
        terms = base.terms if isinstance(base, Sum) else (base,)
        sizes = [self._coefficient(term) or 0.0 for term in terms]
        if not inputs_of(base) or not all(sizes):
            return factor
        # As textbooks have it: K + x, but 1 + a·x + b·y and 1 + a·exp(k·x).
        is_shift = len(terms) == 2 and not all(map(inputs_of, terms))
        bare = [multiply(*children(term)[1:]) for term in terms]
        ranks = [0 if is_shift and isinstance(b, Input) else 1 + bool(inputs_of(b)) for b in bare]
        first = int(np.argmin(ranks))
        inside = [multiply(Number(1 / abs(sizes[first])), term) for term in terms]
        inside[first] = multiply(Number(float(np.sign(sizes[first]))), bare[first])
        scale = np.abs(sizes[first]) ** self._value(power)
        return multiply(Number(float(scale)), Power(add(*inside), power))

    def _coefficient(self, term: Node) -> float | None:
        """Its value, if it is free and the term's own."""
        first = term.factors[0] if isinstance(term, Product) else term
        if isinstance(first, Ref) and self.uses[first.index] <= 1:
            constant = self.constants[first.index]
            return None if constant.frozen else constant.value
        return None

    def _free(self, node: Node) -> Ref:
        self.constants.append(Constant(self._value(node)))
        return Ref(len(self.constants) - 1)

    def _value(self, node: Node) -> float:
        return value_of(Formula(node, tuple(self.constants)), node)

    def _values(self, node: Node) -> np.ndarray:
        return Formula(node, tuple(self.constants)).evaluate(self.x)
