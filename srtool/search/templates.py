"""Fill the holes of a user's formula, such as `a*exp(-b*ratio) * ?f(age)`.

A hole is first a flexible sum of powers of its inputs, so that the user's constants settle. Then
the holes take turns. One step of Fisher scoring gives each row the value that it asks of the hole,
and how much it cares. An ordinary search on those proposes formulas, which are put in the hole,
refitted with all else under the likelihood itself, and ranked by the one criterion.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian, refit_to
from srtool.formula.expression import (
    ByLevel,
    Input,
    Level,
    Node,
    Number,
    Ref,
    add,
    inputs_of,
    multiply,
    rewrite,
    shifted,
)
from srtool.formula.formula import Constant, Formula
from srtool.formula.simplify import simplify, with_numbers
from srtool.given.candidates import fit_candidate, on_fitted_scale
from srtool.given.fit import find_optima, linear_constants
from srtool.given.plan import Candidate, Plan
from srtool.given.result import CandidateFit
from srtool.inference import Bounds
from srtool.likelihoods import LINKS
from srtool.search.criterion import description_length
from srtool.search.settings import Constraints, Found, Settings

Search = Callable[[Problem, Settings], Found]

_MOST_TURNS, _MOST_DEGREE, _ROWS_A_TERM = 3, 6, 6
_SEARCHED_ROWS = 4000
# A row that feels the hole this much less than a typical row does says nothing of it.
_LEAST_SENSITIVITY = 1e-4


@dataclass(frozen=True)
class Filled:
    """In the `frame`, each hole is the constant at its position among the keys of `fills`."""

    frame: Formula
    fills: Mapping[int, Formula]

    def formula(self, open_hole: int | None = None) -> Formula:
        """The frame's constants come first. The `open_hole` adds its own to its fill, at 0."""
        constants, nodes = list(self.frame.constants), dict[Node, Node]()
        for hole, fill in self.fills.items():
            constants[hole] = Constant(0.0, frozen=hole != open_hole)
            own = [Ref(hole)] * (hole == open_hole)
            nodes[Ref(hole)] = add(*own, shifted(fill.expression, len(constants)))
            constants += fill.constants
        return Formula(rewrite(self.frame.expression, lambda n: nodes.get(n, n)), tuple(constants))

    def with_values(self, values: np.ndarray) -> "Filled":
        ends = np.cumsum([self.frame.size, *(fill.size for fill in self.fills.values())])
        own, *others = np.split(values, ends[:-1])
        fills = zip(self.fills.items(), others, strict=True)
        return Filled(self.frame.with_values(own), {k: f.with_values(v) for (k, f), v in fills})

    def with_fill(self, hole: int, fill: Formula) -> "Filled":
        return Filled(self.frame, {**self.fills, hole: fill})

    def refitted(self, problem: Problem) -> "Filled":
        return self.with_values(refit_to(self.formula(), problem, steps=200)[0].values)

    def length(self, problem: Problem) -> float:
        formula = self.formula()
        return description_length(formula.with_expression(formula.expression), problem).nats


def fit_template(
    candidate: Candidate, plan: Plan, problem: Problem, settings: Settings, search: Search
) -> CandidateFit:
    """The candidate with its holes filled, fitted as any typed formula is."""
    names = [constant.name for constant in candidate.form.constants]
    candidate = replace(candidate, shared={*candidate.shared, *map(names.index, candidate.holes)})
    first = fit_candidate(candidate, plan, problem)
    rows = replace(on_fitted_scale(candidate, problem)[0], family=first.likelihood)
    rows, frame = rows.sample(_SEARCHED_ROWS, settings.seed), first.on_fitted_scale
    named = {str(constant.name): k for k, constant in enumerate(frame.constants)}
    holes = {named[name]: inputs for name, inputs in candidate.holes.items()}
    filled, least = _flexible(frame, holes, rows, candidate), np.inf
    for _ in range(_MOST_TURNS):
        for hole, inputs in holes.items():
            trials = [filled] * bool(least < np.inf)
            for fill in _proposals(filled, hole, inputs, rows, settings, search):
                trials.append(_pruned(filled.with_fill(hole, fill).refitted(rows), hole, rows))
            filled = min(trials, key=lambda trial: trial.length(rows), default=filled)
        if (length := filled.length(rows)) > least - 1:
            break
        least = length
    return _typed(candidate, filled, plan, problem)


def _flexible(
    frame: Formula, holes: Mapping[int, tuple[int, ...]], rows: Problem, candidate: Candidate
) -> Filled:
    """Polynomials of rising degree, each started from the one before."""
    room = len(rows.y) // (_ROWS_A_TERM * len(holes))
    filled = Filled(frame, {k: Formula(Ref(0), (Constant(frame.values[k]),)) for k in holes})
    for degree in range(1, _MOST_DEGREE + 1):
        for hole, inputs in holes.items():
            fill, shapes = filled.fills[hole], list(_monomials(rows, inputs, degree))
            if fill.size + len(shapes) <= room:
                terms = (multiply(Ref(fill.size + k), shape) for k, shape in enumerate(shapes))
                constants = (*fill.constants, *[Constant(0.0)] * len(shapes))
                filled = filled.with_fill(hole, Formula(add(fill.expression, *terms), constants))
        starts = [filled.refitted(rows)]
        if degree == 1 and frame.size == candidate.form.size:
            # Beside a constant hole, the user's constants may have found the wrong optimum.
            with suppress(SrtoolError):
                formula = filled.formula()
                bounds = candidate.bounds.padded(formula.size)
                best = find_optima(formula, rows, candidate.started, bounds, rounds=2)[0][0]
                starts.append(filled.with_values(best.values))
        filled = min(starts, key=lambda start: rows.unexplained(start.formula()))
    return filled


def _monomials(rows: Problem, inputs: tuple[int, ...], degree: int) -> Iterator[Node]:
    lines = []
    for index in inputs:
        values = rows.x[:, index]
        if rows.columns[index].kind == "category":
            yield from (Level(index, int(code)) for code in np.unique(values)[1:] if degree == 1)
        elif np.ptp(values):
            centred = add(Input(index), Number(-float(values.mean())))
            lines.append(multiply(Number(2 / float(np.ptp(values))), centred))
    yield from (multiply(*each) for each in combinations_with_replacement(lines, degree))


def _proposals(
    filled: Filled,
    hole: int,
    inputs: tuple[int, ...],
    rows: Problem,
    settings: Settings,
    search: Search,
) -> Iterator[Formula]:
    """The fronts of searches on the hole's working response."""
    formula, family = filled.formula(hole), rows.family
    prediction = formula.evaluate(rows.x)
    linked = family.linked(prediction)
    response, weights = family.working(rows.outcome, linked)
    slopes = dict(zip(formula.free, jacobian(formula, rows.x).T, strict=True))
    own = slopes.pop(hole)
    sensitivity = own / LINKS[family.link].slope(prediction)
    y = filled.fills[hole].evaluate(rows.x) + (response - linked) / sensitivity
    roots = np.abs(sensitivity) * np.sqrt(weights * rows.weights)
    told = np.flatnonzero(np.isfinite(y) & (roots > _LEAST_SENSITIVITY * np.nanmedian(roots)))
    columns = tuple(rows.columns[index] for index in inputs)
    asked = Problem(columns, rows.x[:, inputs], y, sigma=1 / roots).take(told)
    if not len(told) or not np.ptp(asked.y):
        return
    constraints = Constraints(settings.constraints.functions)
    settings = replace(settings, constraints=constraints, chooses_family=False, warm=())
    fronts = [(asked, settings)]
    if set(inputs) & set(filled.frame.inputs):
        # The user's part could take over some of the hole's work, so its slopes are fitted too.
        others = [(slope / own)[told] for k, slope in slopes.items() if k < filled.frame.size]
        terms = (multiply(Ref(k), Input(len(inputs) + k)) for k in range(len(others)))
        base = Formula(add(*terms), (Constant(0.0),) * len(others))
        silent = (Column("slope", "category", is_group=True),) * len(others)
        wider = replace(asked, columns=columns + silent, x=np.column_stack([asked.x, *others]))
        fronts += [(wider, replace(settings, base=base))] * bool(others)

    def in_the_table(node: Node) -> Node:
        if isinstance(node, Input | Level | ByLevel):
            return replace(node, index=inputs[node.index])
        return node

    for problem, own_settings in fronts:
        found = search(problem, own_settings)
        for entry in found.front[: found.chosen + 2]:
            bare = entry.formula.unguarded()
            kept = [t for t in bare.terms if max(inputs_of(t), default=0) < len(inputs)]
            node = bare.expression if own_settings.base is None else add(*kept)
            fill = bare.with_expression(rewrite(node, in_the_table))
            yield replace(
                fill, constants=tuple(Constant(c.value, frozen=c.frozen) for c in fill.constants)
            )


def _pruned(filled: Filled, hole: int, rows: Problem) -> Filled:
    """Without what the user's part can supply: a term of the hole, or its scale."""
    fill, length = filled.fills[hole], filled.length(rows)
    factors = linear_constants(fill, fill.expression)
    trials = [filled.with_fill(hole, with_numbers(fill, {k: 0.0})) for k in factors if factors[1:]]
    if factors and fill.values[factors[0]]:
        trials += _rescaled(filled, hole, factors, rows)
    for trial in trials:
        if (trial := trial.refitted(rows)).length(rows) < length:
            return _pruned(trial, hole, rows)
    return filled


def _rescaled(filled: Filled, hole: int, factors: list[int], rows: Problem) -> Iterator[Filled]:
    """The hole over its first coefficient, with the constant that makes up for that, if one can."""
    fill, wanted = filled.fills[hole], filled.formula().evaluate(rows.x)
    values, scale = fill.values, fill.values[factors[0]]
    values[factors] /= scale
    scaled = filled.with_fill(hole, with_numbers(fill.with_values(values), {factors[0]: 1.0}))
    formula = scaled.formula()
    for index in formula.free:
        for power in (1, -1):
            values = formula.values
            values[index] *= scale**power
            if np.allclose(formula.with_values(values).evaluate(rows.x), wanted, 1e-9, 0):
                yield scaled.with_values(values)
                return
    yield scaled


def _typed(candidate: Candidate, filled: Filled, plan: Plan, problem: Problem) -> CandidateFit:
    """A hole's constants are named after it, as `f1` and `f2`, and all groups share them."""
    form, fills = candidate.form, {}
    names = [constant.name for constant in form.constants]
    found = {c.name: c.value for c in filled.frame.constants}
    taken = {*names, *(column.name for column in problem.columns)}
    for hole, fill in filled.fills.items():
        name = str(filled.frame.constants[hole].name)
        fill = simplify(fill, problem.x)
        fill = with_numbers(fill, {k: c.value for k, c in enumerate(fill.constants) if c.frozen})
        numbered = (f"{name[1:]}{k}" for k in range(1, len(taken) + fill.size + 1))
        free = (each for each in numbered if each not in taken)
        constants = tuple(Constant(c.value, next(free)) for c in fill.constants)
        fills[names.index(name)] = replace(fill, constants=constants)
    frame = form.with_values([found.get(c.name, c.value) for c in form.constants])
    whole = Filled(frame, fills).formula()
    kept = [k for k in range(whole.size) if k not in fills]
    places = {Ref(old): Ref(new) for new, old in enumerate(kept)}

    def renumbered(node: Node) -> Node:
        return rewrite(node, lambda part: places.get(part, part) if isinstance(part, Ref) else part)

    def narrowed(bounds: Bounds) -> Bounds:
        return replace(bounds, matrix=bounds.padded(whole.size).matrix[:, kept])

    complete = Formula(renumbered(whole.expression), tuple(whole.constants[k] for k in kept))
    added = [new for new, old in enumerate(kept) if old >= form.size]
    candidate = replace(
        candidate,
        form=complete,
        holes={},
        bounds=narrowed(candidate.bounds),
        conventions=candidate.conventions and narrowed(candidate.conventions),
        derived={name: renumbered(node) for name, node in candidate.derived.items()},
        shared={*(kept.index(k) for k in candidate.shared if k in kept), *added},
        started={str(c.name) for c in complete.constants if c.name in found or c.name not in names},
    )
    return fit_candidate(candidate, plan, problem)
