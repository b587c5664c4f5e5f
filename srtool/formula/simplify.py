"""A formula in its canonical short form: the same values on the rows, as a person would write it.

Every part is read as a sum of *terms*, each a coefficient times powers of bases. In that form like
powers and like terms meet. A rewrite that is a matter of taste is made only if it mentions the
inputs fewer times. A constant that has a name, is shared or divides, as a period does, is left as
it stands.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import exp, isclose, pi

import numpy as np

from srtool.formula.expression import (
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
    Sum,
    add,
    inputs_of,
    multiply,
    rewrite,
    walk,
    with_children,
)
from srtool.formula.formula import Constant, Formula
from srtool.formula.functions import FUNCTIONS

_POWERS = {"sqrt": 0.5, "inverse": -1.0}
# A term this small beside its sum, on every row, is lost in rounding.
_NEGLIGIBLE = 1e-13
# A column saved with six digits differs by this share of its spread from what it copies.
_COPY = 1e-5
_LARGEST_LOG = 150.0


@dataclass(frozen=True)
class _Value:
    """A coefficient or an exponent. It is `free` if a fit may change it."""

    size: float = 1.0
    free: bool = False

    def __add__(self, other: "_Value") -> "_Value":
        return _Value(self.size + other.size, self.free or other.free)

    def __mul__(self, other: "_Value") -> "_Value":
        return _Value(self.size * other.size, self.free or other.free)


@dataclass
class _Term:
    coefficient: _Value = _Value()
    powers: dict[Node, _Value] = field(default_factory=dict)

    def __mul__(self, other: "_Term") -> "_Term":
        powers = dict(self.powers)
        for base, power in other.powers.items():
            powers[base] = powers[base] + power if base in powers else power
        kept = {base: power for base, power in powers.items() if abs(power.size) > _NEGLIGIBLE}
        return _Term(self.coefficient * other.coefficient, kept)


def simplify(formula: Formula, x: np.ndarray) -> Formula:
    """`formula` has no guards yet. The encoded rows `x` show what is positive, dead or a copy."""
    writer = _Writer(formula, x)
    with np.errstate(all="ignore"):
        if formula.link is None:
            expression = writer.node(formula.expression)
        else:
            terms = writer.terms(formula.body)
            is_power_law = formula.link == "exp" and all(map(_is_log_or_constant, terms))
            expression = formula.wrap(writer.sum(terms))
            expression = writer.node(expression) if is_power_law else expression
    return Formula(expression, tuple(writer.constants)).with_expression(expression)


def nearly_simple(value: float, tolerance: float) -> float | None:
    """The small fraction of 1, π or 1/π that is within a relative `tolerance`, if any is."""
    for unit in (1.0, pi, 1 / pi) if 1e-3 < abs(value) < 1e3 else ():
        fraction = Fraction(value / unit).limit_denominator(64)
        if abs(fraction.numerator) <= 64 and isclose(fraction * unit, value, rel_tol=tolerance):
            return fraction * unit
    return None


def _atom(base: Node, power: float = 1.0) -> _Term:
    return _Term(powers={base: _Value(power)})


def _mentions(terms: list[_Term]) -> int:
    bases = (base for term in terms for base in term.powers)
    return sum(isinstance(part, Input | Level) for base in bases for part in walk(base))


def _argument(term: _Term, function: str) -> Node | None:
    """The `u` of a term that is just a coefficient times `function(u)`."""
    match list(term.powers.items()):
        case [(Call(name, argument), _Value(1.0, False))] if name == function:
            return argument
    return None


def _is_log_or_constant(term: _Term) -> bool:
    is_moderate = abs(term.coefficient.size) < _LARGEST_LOG
    return is_moderate and (not term.powers or _argument(term, "log") is not None)


class _Writer:
    def __init__(self, formula: Formula, x: np.ndarray) -> None:
        self.constants, self.x = list(formula.constants), x
        nodes = list(walk(formula.expression))
        uses = Counter(node.index for node in nodes if isinstance(node, Ref))
        bases = {node.base for node in nodes if isinstance(node, Power)}
        self.kept = {
            index
            for index, constant in enumerate(self.constants)
            if constant.name or Ref(index) in bases or (uses[index] > 1 and not constant.frozen)
        }

    def values(self, node: Node) -> np.ndarray:
        return Formula(node, tuple(self.constants)).evaluate(self.x)

    def node(self, node: Node) -> Node:
        return self.sum(self.terms(node))

    def terms(self, node: Node) -> list[_Term]:
        if not isinstance(node, Sum):
            term = self.term(node)
            bases = list(term.powers)
            if len(bases) == 1 and isinstance(bases[0], Sum) and term == _atom(bases[0]):
                return [self.term(part) for part in bases[0].terms]
            return [term]
        terms = [term for part in node.terms for term in self.terms(part)]
        terms = self._with_one_bias(self._with_hill_curves(terms))
        return self._factored(self._alive(self._merged(terms)))

    def term(self, node: Node) -> _Term:
        match node:
            case Number(value):
                return _Term(_Value(value))
            case Ref(index) if index not in self.kept:
                return _Term(_Value(self.constants[index].value, not self.constants[index].frozen))
            case Sum():
                terms = self.terms(node)
                return terms[0] if len(terms) == 1 else _atom(self._bracket(terms))
            case Product(factors):
                product = _Term()
                for factor in factors:
                    product *= self.term(factor)
                is_zero = product.coefficient.size == 0
                return (
                    _Term(_Value(0.0))
                    if is_zero
                    else self._signed(self._absorbed(self._paired(product)))
                )
            case Power(base, exponent):
                power = self.term(exponent)
                if power.powers:
                    return _atom(Power(self.node(base), self.product(power)))
                return self._raised(self.term(base), power.coefficient)
            case Call("sqrt" | "inverse" as function, argument):
                return self._raised(self.term(argument), _Value(_POWERS[function]))
            case Call(function, argument):
                return self._called(function, self.terms(argument))
            case Clamp(argument):
                return _atom(with_children(node, (self.node(argument),)))
        return _atom(node)

    def _raised(self, term: _Term, power: _Value) -> _Term:
        if power.size == 0:
            return _Term()
        if (inner := _argument(term, "abs")) and not power.free and power.size % 2 == 0:
            term = _Term(term.coefficient) * self.term(inner)
        if term.powers and not power.free and power.size % 2 == 0:
            term = self._unsigned(term)
        size = float(np.power(term.coefficient.size, power.size))
        if not term.powers:
            return _Term(_Value(size, term.coefficient.free or power.free))
        if len(term.powers) == 1 and term == _atom(next(iter(term.powers))):
            return _Term(powers=dict.fromkeys(term.powers, power))
        # A width stays inside, as in ((x - centre) / width)².
        spreads = not power.free and (abs(power.size) == 1 or all(map(inputs_of, term.powers)))
        spreads &= power.size % 1 == 0 or all(self.values(base).min() >= 0 for base in term.powers)
        if not spreads or not 0 < abs(size) < np.inf:
            return _Term(powers={self.product(term): power})
        powers = {base: own * power for base, own in term.powers.items()}
        return _Term(replace(term.coefficient, size=size), powers)

    def _unsigned(self, term: _Term) -> _Term:
        """For where the sign is lost: x for -x, and x - 2 for 2 - x."""
        result = _Term(replace(term.coefficient, size=abs(term.coefficient.size)))
        for base, power in term.powers.items():
            if isinstance(base, Sum) and not power.free and power.size % 1 == 0:
                parts = [self.term(part) for part in base.terms]
                base = base if (turned := _turned(parts)) is parts else self._bracket(turned)
            result *= _Term(powers={base: power})
        return result

    def _called(self, function: str, terms: list[_Term]) -> _Term:
        terms = _turned(terms) if FUNCTIONS[function].parity == 1 else terms
        inner = _argument(terms[0], "exp")
        if function == "log" and inner and terms == [_atom(Call("exp", inner))]:
            return self.term(inner)
        if not any(term.powers for term in terms):
            value = self.values(Call(function, self.sum(terms)))[0]
            return _Term(_Value(float(value), any(term.coefficient.free for term in terms)))
        product = _Term()
        if function == "exp" and any(_argument(term, "log") for term in terms):
            for term in filter(_is_log_or_constant, terms):
                if (base := _argument(term, "log")) is not None:
                    product *= self._raised(self.term(base), term.coefficient)
                else:
                    product *= _Term(replace(term.coefficient, size=exp(term.coefficient.size)))
            terms = [term for term in terms if not _is_log_or_constant(term)]
        return product * _atom(Call(function, self._bracket(terms))) if terms else product

    def _with_hill_curves(self, terms: list[_Term]) -> list[_Term]:
        """`tanh(n/2 · log(x/K))` is `2 / (1 + (K/x)ⁿ) - 1`. The sum's constant takes the 1."""
        if not any(term.coefficient.free and not term.powers for term in terms):
            return terms
        written = []
        for term in terms:
            argument = _argument(term, "tanh")
            inside = [] if argument is None else self.terms(argument)
            logs = [part for part in inside if part.powers]
            base = _argument(logs[0], "log") if len(logs) == 1 else None
            if base is not None and all(map(_is_log_or_constant, inside)):
                slope, dose = logs[0].coefficient, self.term(base)
                log_half = -sum(t.coefficient.size for t in inside if not t.powers) / slope.size
                if abs(log_half) < _LARGEST_LOG and dose.coefficient.size > 0:
                    half = self._constant(_Value(exp(log_half) / dose.coefficient.size, True))
                    ratio = multiply(
                        half, Power(self.product(_Term(powers=dose.powers)), Number(-1))
                    )
                    steepness = self._constant(replace(slope, size=2 * abs(slope.size)))
                    height = term.coefficient * _Value(float(np.sign(slope.size)))
                    written.append(_Term(height * _Value(-1.0)))
                    curve = Sum((Number(1.0), Power(ratio, steepness)))
                    term = _Term(height * _Value(2.0), {curve: _Value(-1.0)})
            written.append(term)
        return written

    def _with_one_bias(self, terms: list[_Term]) -> list[_Term]:
        """a + k·(x + y - a/k) is k·(x + y)."""
        biases = [term for term in terms if not term.powers]
        for term in terms if len(biases) == 1 else ():
            match list(term.powers.items()):
                case [(Sum(parts), _Value(1.0, False))]:
                    inside = [self.term(part) for part in parts]
                    shift = sum(part.coefficient.size for part in inside if not part.powers)
                    bias = biases[0].coefficient.size
                    if isclose(shift * term.coefficient.size, -bias, rel_tol=1e-9):
                        bare = self._bracket([part for part in inside if part.powers])
                        rest = [other for other in terms if other.powers and other is not term]
                        return [*rest, _Term(term.coefficient) * self.term(bare)]
        return terms

    def _merged(self, terms: list[_Term]) -> list[_Term]:
        alike: dict[frozenset, _Term] = {}
        for term in terms:
            first = alike.setdefault(frozenset(term.powers.items()), _Term(_Value(0), term.powers))
            first.coefficient += term.coefficient
        return [term for term in alike.values() if term.coefficient.size] or [_Term(_Value(0.0))]

    def _alive(self, terms: list[_Term]) -> list[_Term]:
        """Less each term that no row feels, and each that repeats an earlier one on the rows."""
        shapes = np.array([self.values(self.product(_Term(powers=t.powers))) for t in terms])
        if len(self.x) <= 2 * len(self.constants) or not np.isfinite(shapes).all():
            return terms
        parts = np.abs(shapes * [[term.coefficient.size] for term in terms])
        is_felt = (parts > _NEGLIGIBLE * parts.sum(axis=0)).any(axis=1)
        alive: dict[int, _Term] = {}
        for k, term in enumerate(terms):
            is_yours = any(isinstance(base, Offset) or not inputs_of(base) for base in term.powers)
            reach = _COPY * shapes[k].std()
            copied = (j for j in alive if np.abs(shapes[j] - shapes[k]).max() < reach)
            if (first := next(copied, None)) is not None and not is_yours:
                alive[first].coefficient += term.coefficient
            elif is_felt[k] or is_yours:
                alive[k] = term
        return list(alive.values()) or terms

    def _factored(self, terms: list[_Term]) -> list[_Term]:
        """With what is common to all the terms outside a bracket."""
        common = _Term()
        for base in terms[0].powers if len(terms) > 1 else ():
            powers = [term.powers.get(base, _Value(0.0)) for term in terms]
            sizes = [power.size for power in powers]
            if inputs_of(base) and min(sizes) * max(sizes) > 0 and not any(p.free for p in powers):
                common *= _atom(base, min(sizes, key=abs))
        if not common.powers:
            return terms
        rest = [term * self._raised(common, _Value(-1.0)) for term in terms]
        if _mentions([common, *rest]) >= _mentions(terms):
            return terms
        first = terms[0].coefficient
        if all(isclose(abs(term.coefficient.size), abs(first.size)) for term in terms):
            common.coefficient = first
            for term in rest:
                term.coefficient = _Value(float(np.sign(term.coefficient.size / first.size)))
        return [common * _atom(self._bracket(rest))]

    def _paired(self, product: _Term) -> _Term:
        """(a + b)·(a - b) is a² - b²."""
        for base, power in product.powers.items():
            if isinstance(base, Sum) and len(base.terms) == 2 and not power.free:
                a, b = map(self.term, base.terms)
                minus = _Term(_Value(-1.0))
                is_fixed = not (a.coefficient.free or b.coefficient.free)
                if is_fixed and product.powers.get(other := self._bracket([a, b * minus])) == power:
                    both = _atom(base, -power.size) * _atom(other, -power.size)
                    squares = _atom(self._bracket([a * a, b * b * minus]), power.size)
                    return self._paired(product * both * squares)
        return product

    def _signed(self, product: _Term) -> _Term:
        """A difference takes in the minus sign before it: -(a - b) is b - a."""
        for base, power in product.powers.items() if product.coefficient.size < 0 else ():
            if isinstance(base, Sum) and not power.free and power.size % 2 == 1:
                terms = [self.term(part) * _Term(_Value(-1.0)) for part in base.terms]
                if any(term.coefficient.size > 0 for term in terms):
                    turned = _atom(base, -power.size) * _atom(self._bracket(terms), power.size)
                    return product * turned * _Term(_Value(-1.0))
        return product

    def _absorbed(self, product: _Term) -> _Term:
        """A factor moves into a bracket where it clears a fraction: √z·√(1 + y/z) is √(z + y)."""
        for bracket, outer in product.powers.items():
            if not isinstance(bracket, Sum) or outer.free:
                continue
            terms = [self.term(part) for part in bracket.terms]
            for base, power in product.powers.items():
                if power.free or not isinstance(base, Input):
                    continue
                own = [term.powers.get(base, _Value(0.0)) for term in terms]
                least, values = min(p.size for p in own), self.values(base)
                if any(p.free for p in own) or (outer.size % 1 and values.min() < 0):
                    continue
                for inner in (power.size / outer.size, max(-least, 0)):
                    # x/(K + x) is not to become 1/(K/x + 1).
                    is_plain = inner > 0 or (values.all() and len(inputs_of(bracket)) > 1)
                    if not inner or inner % 1 or not is_plain:
                        continue
                    parts = [term * _atom(base, inner) for term in terms]
                    if inner < 0 and outer.size % 1 and parts[0].powers:
                        continue  # under a root, a person writes 1 - v²/c² and no other fraction
                    moved = self._bracket(parts)
                    change = _atom(bracket, -outer.size) * _atom(base, -inner * outer.size)
                    cleared = product * change * _atom(moved, outer.size)
                    if _mentions([cleared]) < _mentions([product]) + (inner == -least):
                        return self._absorbed(cleared)
        return product

    def _bracket(self, terms: list[_Term]) -> Node:
        """A sum that starts with a positive term, if it has one."""
        return self.sum(_positive_first(terms))

    def sum(self, terms: list[_Term]) -> Node:
        if all(term.powers for term in terms):
            terms = _positive_first(terms)
        return add(*map(self.product, terms))

    def product(self, term: _Term) -> Node:
        """Inputs come first, in the table's order, and square roots share one sign."""
        factors: list[Node] = []
        roots: list[Node] = []
        order = sorted(term.powers, key=lambda b: b.index if isinstance(b, Input) else np.inf)
        halves = {b: p.size for b, p in term.powers.items() if abs(p.size) == 0.5 and not p.free}
        side = max(halves.values(), default=0.5)
        for base in order:
            power = _Value(halves[base] / side) if base in halves else term.powers[base]
            is_switch = isinstance(base, Level) or getattr(base, "function", "") == "step"
            power = _Value() if is_switch and power.size > 0 and base not in halves else power
            factor = base if power == _Value() else Power(base, self._constant(power))
            (roots if base in halves else factors).append(factor)
        if roots:
            root = Call("sqrt", multiply(*roots))
            factors.append(root if side > 0 else Power(root, Number(-1.0)))
        size = term.coefficient.size
        if factors and term.coefficient == _Value():
            return multiply(*factors)
        if factors and not term.coefficient.free and _digits(1 / size) < min(_digits(size), 8):
            return multiply(Power(Number(float(f"{1 / size:.15g}")), Number(-1.0)), *factors)
        return multiply(self._constant(term.coefficient), *factors)

    def _constant(self, value: _Value) -> Node:
        if not value.free:
            return Number(nearly_simple(value.size, 1e-14) or value.size)
        self.constants.append(Constant(value.size))
        return Ref(len(self.constants) - 1)


def _turned(terms: list[_Term]) -> list[_Term]:
    """The terms, or their negatives if each that varies is subtracted."""
    varying = [term for term in terms if any(map(inputs_of, term.powers))]
    if not varying or any(term.coefficient.size > 0 for term in varying):
        return terms
    return [term * _Term(_Value(-1.0)) for term in terms]


def _positive_first(terms: list[_Term]) -> list[_Term]:
    """x - y, and not -y + x."""
    first = next((k for k, term in enumerate(terms) if term.coefficient.size > 0), 0)
    return [*terms[first : first + 1], *terms[:first], *terms[first + 1 :]]


def _digits(number: float) -> int:
    return len(f"{abs(number):.12g}")


def with_numbers(formula: Formula, numbers: Mapping[int, float]) -> Formula:
    """The formula with numbers for some constants, and without idle zeros and ones."""
    zero, one = Number(0.0), Number(1.0)

    def tidy(node: Node) -> Node:
        match node:
            case Ref(index) if index in numbers:
                return Number(numbers[index])
            case Sum(terms):
                return add(*(term for term in terms if term != zero))
            case Product(factors):
                return zero if zero in factors else multiply(*(f for f in factors if f != one))
            case Power(base, exponent) if exponent in (zero, one) or base == one:
                return base if exponent == one else one
        return node

    return formula.with_expression(rewrite(formula.expression, tidy))
