"""Read what the user gives: formulas or named models, and all that is known of their constants."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from string import ascii_lowercase
from typing import Literal

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import (
    ByLevel,
    Call,
    Node,
    Number,
    Power,
    Ref,
    Softmax,
    add,
    inputs_of,
    shifted,
    walk,
)
from srtool.formula.formula import Constant, Formula, value_of
from srtool.formula.functions import INVERSE_LINKS
from srtool.formula.parse import Definition, parse_equation
from srtool.given.arguments import call_model
from srtool.given.bounds import (
    UnknownConstantError,
    check_known,
    names_in,
    over_constants,
    read_bound,
)
from srtool.given.models import MODELS, NamedModel
from srtool.given.starting_values import constants_of
from srtool.inference import Bounds, Prior
from srtool.likelihoods import NORMAL, Likelihood

Pooling = Literal["auto", "partial", "none"]


@dataclass(frozen=True)
class Knowledge:
    """The user's own words. What names a constant applies to each formula that has it."""

    formulas: Sequence[str] = ()
    models: Sequence[str] = ()
    start: Mapping[str, float] = field(default_factory=dict)
    fix: Mapping[str, float] = field(default_factory=dict)
    bounds: Sequence[str] = ()
    derive: Sequence[str] = ()
    share: Collection[str] = ()
    definitions: Sequence[Definition] = ()


@dataclass(frozen=True, eq=False)
class Candidate:
    """A form to fit. With a `left` side, it is fitted to that function of the target.

    `conventions` only choose among equally good optima. `shared` are positions of constants.
    `unordered` are the `bounds` without a named model's order of its constants, as `ka > ke`.
    The constants that name `holes` stand for unknown functions of those inputs.
    """

    name: str
    form: Formula
    bounds: Bounds
    family: Likelihood = NORMAL
    derived: Mapping[str, Node] = field(default_factory=dict)
    started: Collection[str] = ()
    shared: Collection[int] = ()
    conventions: Bounds | None = None
    unordered: Bounds | None = None
    left: Definition | None = None
    back: Definition | None = None
    title: str | None = None
    prior: Prior | None = None
    holes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plan:
    """`by` is the position of the input that names each row's group. Without candidates, the form
    that the groups share is searched for.
    """

    candidates: tuple[Candidate, ...]
    by: int | None = None
    pooling: Pooling = "auto"
    absolute_sigma: bool = False

    @property
    def has_holes(self) -> bool:
        return any(candidate.holes for candidate in self.candidates)


def read_candidates(
    known: Knowledge,
    columns: Sequence[Column],
    family: Likelihood,
    target: str | None = None,
    left_out: Collection[str] = (),
    steady: Collection[int] = (),
    classes: Sequence[str] = (),
) -> tuple[Candidate, ...]:
    """`steady` are the inputs that never change within a group. If the target has several
    `classes`, each formula is the score of every class but the first.
    """
    found: list[tuple[Candidate, NamedModel | None]] = []
    for text in known.models:
        model, form = call_model(text, columns, steady, {*left_out, target or ""})
        form = with_intercept(form) if family.needs_intercept else form
        plain = family.with_link("identity")
        found.append(
            (Candidate(text, form, Bounds.none(form.size), plain, title=model.title), model)
        )
    for text in known.formulas:
        declared = {*known.start, *known.fix} & names_in(text) - {c.name for c in columns}
        equation = parse_equation(
            text,
            columns,
            dict.fromkeys(declared - {target, *left_out}, 1.0),
            target=target,
            left_out=left_out,
            definitions=known.definitions,
        )
        if equation.left is not None and not family.is_quadratic:
            raise SrtoolError(f"a function of the target cannot be fitted as {family.meaning}")
        form = with_intercept(equation.right) if family.needs_intercept else equation.right
        typed = Candidate(
            text, form, Bounds.none(form.size), left=equation.left, back=equation.back
        )
        if equation.holes and classes:
            raise SrtoolError("a hole needs a target of two classes at most; use --extend for more")
        typed = replace(typed, holes=equation.holes)
        linked = [replace(typed, family=family)] if classes else _with_links(typed, family)
        found += [(candidate, None) for candidate in linked]
    if classes:
        found = [(_for_each_class(typed, classes, family), None) for typed, _ in found]

    unused = {*known.start, *known.fix, *known.share, *known.bounds, *known.derive}
    candidates = tuple(_informed(candidate, model, known, unused) for candidate, model in found)
    names = list(dict.fromkeys(str(c.name) for each in candidates for c in each.form.constants))
    for text in sorted(unused):
        if text not in (*known.bounds, *known.derive):
            raise UnknownConstantError(text, names)
        check_known(text.partition("=")[2] if text in known.derive else text, names)
        raise SrtoolError(f"no one formula has all the constants of {text!r}")
    return candidates


def with_intercept(form: Formula) -> Formula:
    """The level of a baseline or of cut points, which a textbook leaves unwritten."""
    if any(isinstance(t, ByLevel) or (constants_of(t) and not inputs_of(t)) for t in form.terms):
        return form
    constants = (*form.constants, Constant(0.0, "intercept"))
    return Formula(add(form.expression, Ref(form.size)), constants)


def with_names(form: Formula, columns: Sequence[Column]) -> Formula:
    """With a letter for each constant that has no name."""
    taken = {column.name for column in columns} | {"e", "l", "o", "x", "y"}
    letters = (f"{a}{n or ''}" for n in count() for a in ascii_lowercase)
    names = (name for name in letters if name not in taken)
    return replace(
        form, constants=tuple(replace(c, name=c.name or next(names)) for c in form.constants)
    )


def _for_each_class(typed: Candidate, classes: Sequence[str], family: Likelihood) -> Candidate:
    form, others = typed.form, classes[1:]
    scores = (shifted(form.expression, k * form.size) for k in range(len(others)))
    constants = (replace(c, name=f"{c.name}[{label}]") for label in others for c in form.constants)
    form = Formula(Softmax((Number(0.0), *scores)), tuple(constants))
    return replace(typed, form=form, bounds=Bounds.none(form.size), family=family)


def _with_links(typed: Candidate, family: Likelihood) -> Iterator[Candidate]:
    """A formula that is itself a curve gives the mean; a predictor goes through the family's link.

    Relative errors and skewed amounts go with either kind, so there the rows decide.
    """
    link = family.usual_link
    is_curve = link == "identity" or _is_curve(typed.form, link)
    if is_curve or family.has_open_link:
        own = INVERSE_LINKS.get(link) == typed.form.link
        yield replace(typed, family=family.with_link(link if own else "identity"))
    if not is_curve:
        function = INVERSE_LINKS[link]
        form = replace(typed.form, expression=Call(function, typed.form.expression))
        name = f"{function}({typed.name.rpartition(' = ')[2]})"
        yield replace(typed, name=name, form=form, family=family.with_link(link))


def _is_curve(form: Formula, link: str) -> bool:
    def bends(node: Node) -> bool:
        match node:
            case Call("exp" | "logistic" | "gauss" | "tanh" | "erf", argument):
                return bool(constants_of(argument) and inputs_of(argument))
            case Power(base, exponent) if constants_of(exponent):
                return link == "log" and bool(inputs_of(node))
            case Power(base, exponent) if not inputs_of(exponent) and constants_of(base):
                return bool(inputs_of(base)) and value_of(form, exponent) < 0
        return False

    return form.link is not None or any(map(bends, walk(form.expression)))


def _informed(
    candidate: Candidate, model: NamedModel | None, known: Knowledge, unused: set[str]
) -> Candidate:
    """Apply all that concerns this candidate, and strike it from `unused`."""
    form = candidate.form
    positions = {str(constant.name): index for index, constant in enumerate(form.constants)}

    def concerning(names: Collection[str]) -> dict[str, str]:
        """Each constant's name among `names`, where `Vm` stands for every `Vm[level]`."""
        pairs = ((own, own if own in names else own.partition("[")[0]) for own in positions)
        found = {own: name for own, name in pairs if name in names}
        unused.difference_update(found.values())
        return found

    fixed = {own: known.fix[name] for own, name in concerning(known.fix).items()}
    started = {own: known.start[name] for own, name in concerning(known.start).items()}
    if model and model.ceiling in positions and candidate.family.support[1] == 1:
        mentioned = {*started, *(name for text in known.bounds for name in names_in(text))}
        fixed = fixed if model.ceiling in mentioned else {str(model.ceiling): 1.0, **fixed}
    values = {**started, **fixed}
    constants = (
        replace(c, value=values.get(str(c.name), c.value), frozen=c.name in fixed)
        for c in form.constants
    )
    form = replace(form, constants=tuple(constants))

    bounds = candidate.bounds
    for text in known.bounds:
        with suppress(UnknownConstantError):
            bounds += read_bound(text, form)
            unused.discard(text)
            if not bounds.can_hold(form):
                raise SrtoolError(
                    f"the bound {text!r} leaves no room beside the others and the fixed values"
                )
    unordered = None
    if model is not None:
        plateaus = model.plateaus if candidate.family.support[1] == 1 else ()
        chances = (f"0 < {name} < 1" for name in plateaus)
        own, bounds = len(bounds.limits), _with_conventions(bounds, (*model.bounds, *chances), form)
        is_kept = np.count_nonzero(bounds.matrix, axis=1) < 2
        is_kept[:own] = True
        if (fixed or own) and not is_kept.all():
            unordered = Bounds(bounds.matrix[is_kept], bounds.limits[is_kept])
    usual = [text for each in MODELS for text in each.bounds if len(names_in(text)) > 1]

    derived: dict[str, Node] = {}
    for text in (*(model.derived if model else ()), *known.derive):
        name, equals, expression = (part.strip() for part in text.partition("="))
        if not (equals and name and expression) or name in positions:
            raise SrtoolError(f'a derived value needs a new name, as in "half = k/2", not {text!r}')
        with suppress(UnknownConstantError):
            derived[name] = over_constants(expression, form, derived)
            unused.discard(text)
    return replace(
        candidate,
        form=form,
        bounds=bounds,
        unordered=unordered,
        derived=derived,
        started=started.keys() - fixed.keys(),
        shared={positions[name] for name in concerning(known.share)},
        conventions=_with_conventions(Bounds.none(form.size), usual, form),
    )


def _with_conventions(bounds: Bounds, texts: Sequence[str], form: Formula) -> Bounds:
    """A convention gives way to what the user has said."""
    for text in texts:
        with suppress(UnknownConstantError):
            chain = read_bound(text, form)
            for row, limit in zip(chain.matrix, chain.limits, strict=True):
                more = bounds + Bounds(row[None], limit[None])
                bounds = more if more.can_hold(form) else bounds
    return bounds
