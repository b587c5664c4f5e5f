"""Turn the search's standardised terms into a formula in the user's units.

Every piece becomes `scale · nodes + shift`, and the numbers move outwards until a constant can take
them. A shift stays in place, as in `(x - 1000)`, when expanding it would make large constants that
cancel, or when the sum has no bias to take it.
"""

from dataclasses import dataclass, field, replace
from math import copysign, exp, isclose, log, pi, prod, remainder, tau

import numpy as np

from srtool.formula.expression import (
    ByLevel,
    Call,
    Input,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    add,
    multiply,
    rewrite,
)
from srtool.formula.formula import Constant, Formula
from srtool.formula.functions import INVERSE_LINKS
from srtool.search.space.defined import Defined, record_of
from srtool.search.space.features import NEAR_ORIGIN, Feature
from srtool.search.space.shapes import bends_locally
from srtool.search.space.structure import (
    Apply,
    Factor,
    Term,
    Terms,
    is_log_term,
    is_scale_free,
)
from srtool.search.space.workspace import Workspace
from srtool.search.tapes.grammar import DEGREES

# Numbers that would move out of an exponential stay inside it beyond e to this power.
_LARGEST_LOG = 150.0


@dataclass
class _Part:
    """`scale · nodes + shift`."""

    scale: float
    nodes: list[Node] = field(default_factory=list)
    shift: float = 0.0
    frozen: bool = False


def in_user_units(terms: Terms, workspace: Workspace) -> Formula:
    """The formula of `terms`, after the base formula if one is being extended."""
    base, link = workspace.settings.base, INVERSE_LINKS.get(workspace.family.link)
    writer = _Writer(workspace, list(base.constants) if base else [])
    bias, parts = writer.parts(terms, 1.0 if link else workspace.unit)
    if shift := log(workspace.unit) if link and not base else workspace.offset:
        bias = (bias or 0.0) + shift
    nodes = [writer.scaled(part) for part in parts]
    if bias is not None:
        nodes.insert(0, writer.constant(bias))
    body = add(*([base.body if link else base.expression] if base else []), *nodes)
    return Formula(Call(link, body) if link else body, tuple(writer.constants))


def _shifted(node: Node, centre: float) -> Node:
    return Sum((node, Number(-centre))) if centre else node


def _over(node: Node, divisor: Node) -> Node:
    return multiply(node, Power(divisor, Number(-1.0)))


def _lone_input(terms: Terms) -> Feature | None:
    """The feature, if the sum is a straight line in one input."""
    varying = [term.factors for term in terms if term.factors]
    if len(varying) == 1 and len(varying[0]) == 1:
        (factor,) = varying[0]
        if isinstance(factor, Feature) and factor.kind in ("plain", "raw"):
            return factor
    return None


def _merged(terms: Terms) -> list[Term]:
    """A feature can come in twice, as one of a pool and on its own."""
    totals: dict[tuple[Factor, ...], Term] = {}
    for term in terms:
        like = totals.get(term.factors)
        totals[term.factors] = (
            Term(like.coefficient + term.coefficient, term.factors) if like else term
        )
    return list(totals.values())


class _Writer:
    def __init__(self, workspace: Workspace, constants: list[Constant]) -> None:
        self.workspace, self.constants = workspace, constants

    def constant(self, value: float, frozen: bool = False) -> Ref:
        self.constants.append(Constant(float(value), frozen=frozen))
        return Ref(len(self.constants) - 1)

    def scaled(self, part: _Part) -> Node:
        if part.frozen and isclose(abs(part.scale), 1):
            return multiply(*([Number(-1.0)] if part.scale < 0 else []), *part.nodes)
        if effects := next((node for node in part.nodes if isinstance(node, ByLevel)), None):
            for index in {value.index for value in effects.values if isinstance(value, Ref)}:
                self.constants[index] = Constant(self.constants[index].value * part.scale)
            return multiply(*part.nodes)
        return multiply(self.constant(part.scale, part.frozen), *part.nodes)

    def adopted(self, formula: Formula) -> Node:
        """Another formula's expression, with its constants added to this table."""
        start = len(self.constants)
        self.constants += [replace(c, name=None, standard_error=None) for c in formula.constants]
        return rewrite(
            formula.expression, lambda n: Ref(start + n.index) if isinstance(n, Ref) else n
        )

    def parts(self, terms: Terms, scale: float = 1.0) -> tuple[float | None, list[_Part]]:
        """A sum's bias, if it has one, and its other terms."""
        biases = [term.coefficient for term in terms if not term.factors]
        parts = [self.term(term, expand=bool(biases)) for term in _merged(terms) if term.factors]
        bias = scale * (sum(biases) + sum(part.shift for part in parts)) if biases else None
        # Two views of an input can be one in the user's units.
        alike: dict[tuple[Node, ...], _Part] = {}
        for part in parts:
            alike.setdefault(tuple(part.nodes), _Part(0.0, part.nodes)).scale += part.scale * scale
        return bias, list(alike.values())

    def term(self, term: Term, expand: bool) -> _Part:
        part = _Part(term.coefficient)
        repeats: dict[Factor, int] = {}
        for factor in term.factors:
            repeats[factor] = repeats.get(factor, 0) + 1
        for factor, count in repeats.items():
            piece = self.factor(factor, expand and len(term.factors) == 1)
            part.shift += term.coefficient * piece.shift
            part.scale *= prod([piece.scale] * count)  # `**` would raise on overflow
            if count > 1:
                piece.nodes = [Power(multiply(*piece.nodes), Number(float(count)))]
            part.nodes += piece.nodes
        return part

    def factor(self, factor: Factor, expand: bool) -> _Part:
        if isinstance(factor, Feature):
            return self.feature(factor, expand)
        if factor.function == "exp":
            return self.exponential(factor.terms)
        if factor.function == "sin":
            return self.sine(factor.terms)
        if is_scale_free(factor.function):
            return self.scale_free(factor, expand)
        return self.shifted_and_stretched(factor)

    def feature(self, feature: Feature, expand: bool) -> _Part:
        node: Node = Input(feature.input)
        centre = feature.centre
        if feature.kind == "piece":
            node = self.adopted(feature.formula)
        elif feature.kind == "soft":
            node = Call("asinh", _over(_shifted(node, feature.anchor), Number(feature.width)))
        elif feature.kind == "log":
            if not expand or abs(centre) > 4 * NEAR_ORIGIN * feature.scale:
                node, centre = _over(node, Number(float(f"{exp(centre):.12g}"))), 0.0
            node = Call("log", node)
        else:
            expand &= abs(centre) < NEAR_ORIGIN * feature.scale
        if expand:
            return _Part(1 / feature.scale, [node], -centre / feature.scale)
        return _Part(1 / feature.scale, [_shifted(node, centre)])

    def sum(self, bias: float | None, parts: list[_Part]) -> Node:
        return add(*map(self.scaled, parts), *([] if bias is None else [self.constant(bias)]))

    def exponential(self, terms: Terms) -> _Part:
        """Log features come out as powers."""
        nodes: list[Node] = []
        inside, log_scale = [], 0.0
        for term in terms:
            if is_log_term(term):
                feature, base = term.factors[0], multiply(Input(term.factors[0].input))
                exponent = term.coefficient / feature.scale
                exponent = round(exponent, 9) if term.frozen else exponent
                if abs(log_scale - exponent * feature.centre) < _LARGEST_LOG:
                    log_scale -= exponent * feature.centre
                else:
                    base = _over(base, Number(float(f"{exp(feature.centre):.12g}")))
                if term.frozen and abs(exponent) == 1:
                    nodes.append(base if exponent > 0 else Power(base, Number(-1.0)))
                else:
                    nodes.append(Power(base, self.constant(exponent, term.frozen)))
            else:
                inside.append(term)
        parts = [self.term(term, expand=abs(term.coefficient) < 2) for term in inside]
        if parts:
            nodes.append(Call("exp", self.sum(None, parts)))
        return _Part(exp(np.clip(log_scale + sum(part.shift for part in parts), -700, 700)), nodes)

    def sine(self, terms: Terms) -> _Part:
        """A positive frequency, and the smallest phase that a sine or a cosine allows."""
        phase, parts = self.parts(terms)
        sign = copysign(1.0, parts[0].scale)
        for part in parts:
            part.scale *= sign
        function, line = "sin", _lone_input(terms)
        if phase is not None:
            quarters = round(sign * phase / (pi / 2))
            phase = remainder(sign * phase, pi / 2)
            function, sign = ("sin", "cos")[quarters % 2], sign * (1, 1, -1, -1)[quarters % 4]
        frozen = any(term.frozen for term in terms if term.factors)
        if line and parts[0].scale and (frozen or self.counts_steps(line)):
            period = tau / parts[0].scale
            length = self.constant(float(f"{period:.12g}") if frozen else period, frozen)
            angle = _over(Product((Number(tau), *parts[0].nodes)), length)
            argument = add(angle, *([] if phase is None else [self.constant(phase)]))
        else:
            argument = self.sum(phase, parts)
        return _Part(sign, [Call(function, argument)])

    def counts_steps(self, feature: Feature) -> bool:
        """Whether a reader would rather have a period than a frequency along this input."""
        problem = self.workspace.problem
        values = problem.x[:, feature.input]
        return problem.columns[feature.input].kind != "number" or not np.any(values % 1)

    def line(self, terms: Terms, feature: Feature) -> tuple[float, float]:
        """The slope of a straight line in one input, and where it crosses zero."""
        slope = sum(term.coefficient for term in terms if term.factors) / feature.scale or 1e-30
        bias = sum(term.coefficient for term in terms if not term.factors)
        return slope, feature.centre - bias / slope

    def shifted_and_stretched(self, factor: Apply) -> _Part:
        """A function of one input is written about its middle, as `f((x - middle)/width)`."""
        function, feature = factor.function, _lone_input(factor.terms)
        parity, slope = record_of(function).parity, next(t for t in factor.terms if t.factors)
        sign = copysign(1.0, slope.coefficient) if parity else 1.0
        if feature is None or len(factor.terms) == 1:
            argument = self.sum(*self.parts(factor.terms, sign))
        else:
            rate, middle = self.line(factor.terms, feature)
            distance = Sum((Input(feature.input), self.constant(-middle)))
            argument = _over(distance, self.constant(sign / rate))
        node = (
            function.definition.of(argument)
            if isinstance(function, Defined)
            else Call(function, argument)
        )
        return _Part(sign if parity < 0 else 1.0, [node])

    def scale_free(self, factor: Apply, expand: bool) -> _Part:
        """One term of the argument is given a coefficient of ±1, and its size moves outside."""
        function, feature = factor.function, _lone_input(factor.terms)
        if function == "log" and not expand:
            return _Part(1.0, [Call("log", self.sum(*self.parts(factor.terms)))])
        either_sign = function in ("linear", "inverse")
        if feature is not None and len(factor.terms) == 2:
            slope, root = self.line(factor.terms, feature)
            size, x = slope if either_sign else abs(slope), Input(feature.input)
            if slope / size > 0:
                argument: Node = Sum((x, self.constant(-root)))
            else:
                argument = Sum((self.constant(root), Product((Number(-1.0), x))))
        else:
            bias, parts = self.parts(factor.terms)
            leader = _Part(bias) if bias and not bends_locally(function) else parts[0]
            size = (leader.scale if either_sign else abs(leader.scale)) or 1e-30
            for part in parts:
                part.scale /= size
            leader.frozen = True
            if leader is parts[0]:
                argument = self.sum(None if bias is None else bias / size, parts)
            else:
                argument = add(Number(leader.scale / size), self.sum(None, parts))
        if function == "log":
            return _Part(1.0, [Call("log", argument)], log(size))
        if function == "power":
            scale = exp(np.clip(factor.exponent * log(size), -700, 700))
            return _Part(scale, [Power(argument, self.constant(factor.exponent))])
        if function == "inverse":
            argument = Power(argument, Number(-1.0))
        elif function != "linear":
            argument = Call(function, argument)
        return _Part(size ** DEGREES[function], [argument])
