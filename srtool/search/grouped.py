"""Search for the one form that all groups share, and for which of its constants vary.

Forms come from searches on a few single groups and on all rows together, and from the named models.
Each is fitted to every group of a sample. The best are then simplified one constant at a time, by
sharing it or by giving it a plain value, for as long as its description gets shorter.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.backend import Backend
from srtool.fitting.problem import Problem
from srtool.formula.expression import Input, Node, Number, Ref, add, without_guards
from srtool.formula.formula import Constant, Formula
from srtool.formula.simplify import with_numbers
from srtool.given.candidates import fit_candidate
from srtool.given.fit import fit_named
from srtool.given.models import MODELS
from srtool.given.plan import Candidate, Plan, with_names
from srtool.given.result import CandidateFit
from srtool.inference import Bounds
from srtool.likelihoods import Likelihood
from srtool.search.laws.shapes import avoids_excluded
from srtool.search.run import find_formulas
from srtool.search.settings import Control, Settings
from srtool.search.sharing import explored, first_fit, length, length_if_shared, promise, simplified

SEARCHED_GROUPS = {"quick": 2, "normal": 3, "thorough": 6}
SIMPLIFIED_FORMS = {"quick": 4, "normal": 6, "thorough": 16}
# A form is chosen on a sample of this many rows, so that more groups add only to the last fit.
_SAMPLE_ROWS = 2000
_MOST_ROWS_A_GROUP = 200
_LEAST_ROWS_TO_SEARCH = 5
_MOST_CONSTANTS = 9
_FORMS_A_SEARCH = 4


def find_grouped(
    plan: Plan,
    problem: Problem,
    settings: Settings,
    backend: Backend,
    control: Control,
    admits: Callable[[Formula], bool],
) -> CandidateFit:
    """`admits` says whether a formula meets the user's constraints."""
    assert plan.by is not None
    sample = _sample(problem, plan.by, np.random.default_rng(settings.seed))
    searched, family = _searched_forms(sample, plan.by, problem, settings, backend, control)
    sample = replace(sample, family=family)
    fits: list[CandidateFit] = []
    for candidate in (*searched, *_named_forms(sample, plan.by, settings.constraints.functions)):
        if not (fits and control.stop_reason):
            fits.append(first_fit(candidate, sample, plan.by))
    if family.shape and fits:
        # A search on pooled rows took the differences between groups for noise.
        first = min(fits, key=length)
        shaped = family.with_best_shape(first.rows.outcome, first.rows.weights, first.eta[0])[0]
        sample = replace(sample, family=shaped)
        fits = [first_fit(fit.candidate, sample, plan.by) for fit in fits]
    fits = sorted((fit for fit in fits if length(fit) < np.inf), key=promise)
    turns, finished = SIMPLIFIED_FORMS[settings.effort], list[CandidateFit]()
    # The short forms get their turn too: a long one fits better only until both are simplified.
    shorter = [f for k, f in enumerate(fits) if all(f.form.size < g.form.size for g in fits[:k])]
    for fit in dict.fromkeys([*fits[:turns], *shorter[:turns]]):
        if not control.stop_reason:
            fit, best = explored(fit), min(map(length, finished), default=np.inf)
            can_win = length_if_shared(fit) < best or not fit.objective.varies.any()
            finished.append(simplified(fit) if can_win else fit)
    for fit in sorted([*finished, *fits], key=length):
        with suppress(SrtoolError):
            seeds = [_by_level(fit, problem), *fit.values[:2]]
            whole = fit_candidate(_named(fit, problem), plan, problem, seeds)
            if admits(whole.formula):
                return whole
    raise SrtoolError("no one form was found that fits every group and meets the constraints")


def _sample(problem: Problem, by: int, random: np.random.Generator) -> Problem:
    """Some of the groups, and of a large one some of its rows, in the order of their inputs."""
    order = random.permutation(len(problem.y))
    order = order[np.argsort(problem.x[order, by], kind="stable")]
    groups = np.split(order, 1 + np.flatnonzero(np.diff(problem.x[order, by])))
    groups = [groups[k][:_MOST_ROWS_A_GROUP] for k in random.permutation(len(groups))]
    taken = np.searchsorted(np.cumsum(list(map(len, groups))), _SAMPLE_ROWS)
    rows = np.concatenate(groups[: np.clip(taken, 10, 60)])
    return problem.take(rows[np.lexsort(problem.x[rows].T[::-1])])


def _searched_forms(
    sample: Problem, by: int, whole: Problem, settings: Settings, backend: Backend, control: Control
) -> tuple[list[Candidate], Likelihood]:
    """The first search chooses the family, if that is open: pooled rows would mistake the
    differences between groups for noise.
    """
    codes, sizes = np.unique(sample.x[:, by], return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: SEARCHED_GROUPS[settings.effort]]
    parts = [sample.x[:, by] == codes[k] for k in largest if sizes[k] >= _LEAST_ROWS_TO_SEARCH]
    family, forms = sample.family, dict[Node, Formula]()
    # These searches cannot see the groups, which enter later through the constants.
    required = tuple(index for index in settings.constraints.required if index != by)
    settings = replace(settings, constraints=replace(settings.constraints, required=required))
    for done, rows in enumerate([*parts, np.ones(len(sample.y), dtype=bool)]):
        part = replace(sample.take(np.flatnonzero(rows)), family=family)
        part.x[:, by] = 0
        if np.ptp(part.y) == 0 or (forms and control.stop_reason):
            continue
        inner = _as_part(control, done, len(parts) + 2)
        with suppress(SrtoolError):
            found = find_formulas(part, settings, backend, inner)
            if settings.chooses_family and found.family.objection(whole.y):
                found = find_formulas(part, replace(settings, chooses_family=False), backend, inner)
            family, settings = found.family, replace(settings, chooses_family=False)
            short = [
                e for e in found.front[: found.chosen + 1] if e.formula.size <= _MOST_CONSTANTS
            ]
            for entry in short[-_FORMS_A_SEARCH:]:
                for form in _generalised(entry.formula):
                    forms.setdefault(form.expression, form)
    candidates = (Candidate("", form, Bounds.none(form.size), family) for form in forms.values())
    return list(candidates), family


def _as_part(control: Control, done: int, parts: int) -> Control:
    if (report := control.report) is None:
        return control
    return replace(control, report=lambda share, r2: report((done + share) / parts, r2))


def _generalised(formula: Formula) -> Iterator[Formula]:
    """One group may have had no need of an offset, or have made a constant look round."""
    bare = formula.with_expression(without_guards(formula.expression))
    yield with_numbers(bare, {i: c.value for i, c in enumerate(bare.constants) if c.frozen})
    constants = tuple(Constant(constant.value) for constant in bare.constants)
    yield Formula(bare.expression, constants)
    if len(bare.terms) == len(bare.constituents):
        yield Formula(bare.wrap(add(Ref(bare.size), bare.body)), (*constants, Constant(0.0)))


def _named_forms(sample: Problem, by: int, functions: Collection[str]) -> Iterator[Candidate]:
    """If only one input changes within a group."""
    codes, sizes = np.unique(sample.x[:, by], return_counts=True)
    group = sample.take(np.flatnonzero(sample.x[:, by] == codes[sizes.argmax()]))
    plain = (i for i, c in enumerate(sample.columns) if c.kind != "category" and not c.derived)
    moving = [index for index in plain if np.ptp(group.x[:, index]) > 0]
    family = sample.family.with_link("identity")
    if len(moving) != 1 or family.has_classes:
        return
    for model in MODELS:
        rows = group if len(group.y) >= _LEAST_ROWS_TO_SEARCH + 2 else sample
        with suppress(SrtoolError):
            form = fit_named(model, [Input(moving[0]), Number(1.0)], rows, quick=True)
            if len(rows.y) > form.size + 1 and avoids_excluded(form.expression, functions):
                yield Candidate(model.name, form, model.conventions, family, title=model.title)


def _by_level(fit: CandidateFit, problem: Problem) -> np.ndarray:
    """Values for all of the problem's groups: a sampled group's own, and else their median."""
    own, median = dict(zip(fit.codes, fit.values, strict=True)), np.median(fit.values, axis=0)
    return np.array([own.get(int(code), median) for code in np.unique(problem.x[:, fit.by])])


def _named(fit: CandidateFit, problem: Problem) -> Candidate:
    shared = set(np.flatnonzero(~fit.objective.varies).tolist())
    return replace(fit.candidate, form=with_names(fit.form, problem.columns), shared=shared)
