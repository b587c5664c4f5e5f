"""The pipeline's side of typed formulas, named models and constants by group."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from srtool.columns import level_name
from srtool.fitting.backend import Backend
from srtool.fitting.problem import Problem
from srtool.formula.expression import Softmax
from srtool.formula.formula import Formula
from srtool.formula.parse import Definition, named_target
from srtool.formula.tokens import tokenise
from srtool.given.arguments import model_arguments
from srtool.given.candidates import fit_plan
from srtool.given.plan import Knowledge, Plan, read_candidates
from srtool.given.result import CandidateFit
from srtool.model.classes import Label
from srtool.model.records import Entry, Step
from srtool.pipeline.classes import brier_skill, extended_scores, grouped_scores
from srtool.pipeline.declaration import BadOptionError
from srtool.pipeline.gaps import around_gaps
from srtool.pipeline.options import Options
from srtool.search import unmet, with_guards
from srtool.search.settings import Control, Found, Settings
from srtool.search.templates import fit_template


@dataclass(frozen=True)
class FoundGiven(Found):
    """`fits` has the chosen one first, and `failures` says why other candidates have none."""

    fits: tuple[CandidateFit, ...] = ()
    failures: dict[str, str] = field(default_factory=dict)


def written_names(options: Options) -> set[str]:
    """Every name in the typed formulas and in the named models' arguments."""
    texts = (*options.formula, *map(model_arguments, options.model))
    return {t.text for text in texts for t in tokenise(text) if t.kind in ("name", "quoted")}


def typed_target(options: Options, names: Collection[str]) -> str | None:
    """The column on the left of a formula's = sign."""
    return next(filter(None, (named_target(text, names) for text in options.formula)), None)


def read_given(
    options: Options,
    problem: Problem,
    target: str,
    left_out: Collection[str],
    has_sigma: bool,
    definitions: Sequence[Definition] = (),
    classes: Sequence[Label] = (),
) -> Plan | None:
    """None for a plain search."""
    _check_options(options, has_sigma)
    if not options.is_typed and options.by is None:
        return None
    by, steady = None, set()
    if options.by is not None:
        by = [column.name for column in problem.columns].index(options.by)
        if len(problem.columns[by].levels) < 2:
            raise BadOptionError("by", f"needs two groups or more, but {options.by!r} has one")
        _, first, group = np.unique(problem.x[:, by], return_index=True, return_inverse=True)
        steady = set(np.flatnonzero((problem.x == problem.x[first[group]]).all(axis=0)).tolist())
    known = Knowledge(
        options.formula,
        options.model,
        options.start,
        options.fix,
        options.bounds,
        options.derive,
        options.share,
        definitions,
    )
    labels = [level_name(label) for label in classes] if problem.family.link == "softmax" else []
    candidates = read_candidates(
        known, problem.columns, problem.family, target, left_out, steady, labels
    )
    if options.extend and any(candidate.left for candidate in candidates):
        raise BadOptionError("extend", "needs a formula for the target itself")
    return Plan(candidates, by, options.pooling, options.absolute_sigma)


def _check_options(options: Options, has_sigma: bool) -> None:
    for name in ("fix", "bounds", "derive", "share"):
        if getattr(options, name) and not options.is_typed:
            raise BadOptionError(name, "needs a formula or a named model")
    for name in ("bounds", "derive", "absolute_sigma"):
        if getattr(options, name) and options.extend:
            raise BadOptionError(name, "does not go with extending a formula")
    if options.by is None and (options.share or options.pooling != "auto"):
        raise BadOptionError("share" if options.share else "pooling", "needs a column of groups")
    if options.absolute_sigma and not (has_sigma and (options.is_typed or options.by)):
        raise BadOptionError("absolute_sigma", "needs error bars, and a formula or a named model")


def find_given(
    plan: Plan,
    problem: Problem,
    settings: Settings,
    backend: Backend,
    control: Control,
    extend: bool = False,
    search_classes: Callable[[Problem], Found] | None = None,
) -> Found:
    """`search_classes` is the search for a target of several classes."""

    def search(rows: Problem, own: Settings) -> Found:
        from srtool.search.run import find_formulas

        return find_formulas(rows, own, backend, control)

    move, change, failures = "start", "the form that the groups share", dict[str, str]()
    if plan.candidates:
        fill = partial(fit_template, plan=plan, problem=problem, settings=settings, search=search)
        fits, failures = fit_plan(plan, problem, fill)
        move, change = "given", "the user's formula"
    elif search_classes:
        fits = [grouped_scores(plan, problem, search_classes)]
    else:
        from srtool.search.grouped import find_grouped

        def admits(formula: Formula) -> bool:
            return not unmet(formula, settings.constraints, problem.columns)

        fits = [find_grouped(plan, problem, settings, backend, control, admits)]
    problem = replace(problem, family=fits[0].likelihood)
    if extend and search_classes:
        return extended_scores(fits[0].formula, problem, search_classes)
    if extend and np.ptp(problem.y) > 0:
        extending = partial(search, own=replace(settings, base=fits[0].formula))
        return around_gaps(extending, problem, settings.max_terms)
    formula, r2 = (
        with_guards(fits[0].formula, problem, trusted=not plan.has_holes),
        train_r2(fits[0], problem),
    )
    entry = Entry(formula, r2, (Step(move, change, (), formula.size, r2, r2),))
    stop_reason = None if plan.candidates else control.stop_reason
    return FoundGiven(
        (entry,),
        0,
        stop_reason=stop_reason,
        family=problem.family,
        fits=tuple(fits),
        failures=failures,
    )


def train_r2(fit: CandidateFit, problem: Problem) -> float:
    if isinstance(fit.formula.expression, Softmax):
        return brier_skill(fit.formula, problem)
    return replace(problem, family=fit.likelihood).r_squared(fit.formula.evaluate(problem.x))
