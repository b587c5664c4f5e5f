"""A search's formula as a tree, in standardised units, for the code that is not in kernels.

    Terms  = a sum of Term
    Term   = a coefficient times a product of factors; with none, it is the sum's bias
    factor = Feature | Apply(function, Terms)

The function "linear" is a sum in brackets. `tapes` says which formulas are tidy.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import tau
from typing import Any, NamedTuple

import numpy as np

from srtool.fitting.tape import ADD, CALL, COLUMN, FREE, FROZEN, MULTIPLY, ONE, POWER
from srtool.fitting.tape import pack_with_notes as pack
from srtool.formula.functions import FUNCTIONS
from srtool.search.space.features import Feature
from srtool.search.tapes.grammar import DEGREES
from srtool.search.tuning import TUNING
from srtool.spectrum import Peak

# The tie, value, penalty and notes of a node that holds no coefficient.
_PLAIN = FROZEN, 1.0, 0.0, 0.0, False
_TIMES = pack(MULTIPLY, 2, *_PLAIN)


class Term(NamedTuple):
    """`stiffness` is the ridge on the coefficient, per unit of noise variance.

    A `pooled` term is one of many weak linear terms that came in together and are shrunk together.
    One that was read from a tape has its coefficient at node `end`.
    """

    coefficient: float
    factors: tuple[Any, ...] = ()
    stiffness: float = 0.0
    frozen: bool = False
    pooled: bool = False
    end: int = -1

    @property
    def inputs(self) -> set[int]:
        """Those that it singles out."""
        return set() if self.pooled else set().union(*[factor.inputs for factor in self.factors])

    def times(self, scale: float) -> "Term":
        """The same term, scaled, with its prior scaled to match if it is pooled."""
        stiffness = self.stiffness / scale**2 if self.pooled else self.stiffness
        return Term(self.coefficient * scale, self.factors, stiffness, self.frozen, self.pooled)


Terms = tuple[Term, ...]


class Apply(NamedTuple):
    """A function of a sum. `exponent` is the power's."""

    function: str
    terms: Terms
    exponent: float = 1.0

    @property
    def inputs(self) -> set[int]:
        return set().union(*[term.inputs for term in self.terms])

    @property
    def is_monomial(self) -> bool:
        return self.function == "exp" and all(map(is_log_term, self.terms))


Factor = Feature | Apply


def is_scale_free(function: str) -> bool:
    return function in DEGREES


def is_periodic(function: str) -> bool:
    return function in FUNCTIONS and FUNCTIONS[function].periodic


def cycle(feature: Feature, period: float, phase: float = 0.0) -> Apply:
    """A sine whose period, in the input's own unit, is known and stays frozen."""
    return Apply("sin", (Term(tau * feature.scale / period, (feature,), frozen=True), Term(phase)))


def sine_at(peak: Peak, factor: Factor) -> Apply:
    return Apply("sin", (Term(peak.frequency, (factor,)), Term(peak.phase)))


def monomial(logs: list[Feature], exponents: Iterable[float], frozen: bool = False) -> Apply:
    pairs = zip(map(float, exponents), logs, strict=True)
    return Apply("exp", tuple(Term(p * f.scale, (f,), frozen=frozen) for p, f in pairs if p))


def is_log_term(term: Term) -> bool:
    return len(term.factors) == 1 and getattr(term.factors[0], "kind", None) == "log"


def applications(terms: Terms) -> Iterator[Apply]:
    """Every function and pair of brackets in a sum, at any depth."""
    for term in terms:
        for factor in term.factors:
            if isinstance(factor, Apply):
                yield factor
                yield from applications(factor.terms)


def code_of(terms: Iterable[Term], functions: dict[str, int]) -> bytes:
    """The terms' tapes, end to end. `functions` has the code of each."""
    code = b""
    for coefficient, factors, stiffness, frozen, pooled, _ in terms:
        own = FROZEN if frozen else FREE, coefficient, 0.0, stiffness, pooled
        if len(factors) > 1:
            first, *others = (_factor_code(factor, _PLAIN, functions) for factor in factors)
            code += first + _TIMES.join(others) + pack(MULTIPLY, 2, *own)
        else:
            code += _factor_code(factors[0], own, functions) if factors else pack(ONE, 0, *own)
    return code


def _factor_code(factor: Factor, own: tuple[Any, ...], functions: dict[str, int]) -> bytes:
    if isinstance(factor, Feature):
        return pack(COLUMN, factor.row, *own)
    code = code_of(factor.terms, functions)
    if factor.function == "linear":
        return code + pack(ADD, len(factor.terms), *own)
    code += pack(ADD, len(factor.terms), *_PLAIN)
    if factor.function == "power":
        exponent = Term(factor.exponent, (), TUNING.inner_stiffness)
        return code + code_of([exponent], functions) + pack(POWER, 2, *own)
    return code + pack(CALL, functions[factor.function], *own)


def terms_of(tape: np.ndarray, features: Sequence[Feature], names: Sequence[str]) -> Terms:
    """The terms that lie end to end on a tape, but for any companions."""
    stack: list[Term] = []
    for end, (op, arg, tie, value, _, stiffness, pooled) in enumerate(tape.tolist()):
        factors: tuple[Factor, ...] = ()
        if op == COLUMN:
            if arg >= len(features):
                continue
            factors = (features[arg],)
        elif op == MULTIPLY:
            factors = stack.pop(-2).factors + stack.pop().factors
        elif op == ADD:
            factors, stack = (Apply("linear", tuple(stack[-arg:])),), stack[:-arg]
        elif op == CALL:
            factors = (Apply(names[arg], stack.pop().factors[0].terms),)
        elif op == POWER:
            factors = (Apply("power", stack.pop(-2).factors[0].terms, stack.pop().coefficient),)
        stack.append(Term(value, factors, stiffness, tie == FROZEN, bool(pooled), end))
    return tuple(stack)
