"""From a judge's candidates to the front: in the user's units, snapped or shrunk, and guarded."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.contrasts import with_contrasts
from srtool.formula.expression import Call, Node, rewrite
from srtool.formula.formula import Formula
from srtool.formula.simplify import simplify
from srtool.model.records import Entry, Step
from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.finish.pruning import without_flat_factors, without_repeats
from srtool.search.finish.shortlist import shortlist
from srtool.search.finish.shrinkage import shrunk
from srtool.search.finish.snapping import level_constants, snapped
from srtool.search.lineage import Genealogy
from srtool.search.scoring.candidate import Candidate
from srtool.search.scoring.judge import Judge
from srtool.search.scoring.score import misfit
from srtool.search.settings import Control
from srtool.search.space.rescaling import in_user_units
from srtool.search.threads import in_parallel

# Snapping refits without the ridge, which is harmless only where there is little noise.
_MOST_NOISE_TO_SNAP = 0.03
# With less noise a formula is a law, whose inputs keep their own origins.
_EXACT = 1e-6
_ROWS_TO_CONVERGE_ON = 20_000
_SNAP, _REFIT = ("snap", "simple values"), ("refit", "all rows")
_SHRINK = ("shrink", "the weak terms")


@dataclass
class _Finalist:
    candidate: Candidate
    formula: Formula
    score: float
    error: float
    last_step: tuple[str, str]


def finish(judge: Judge, control: Control) -> tuple[tuple[Entry, ...], int]:
    """The front, fitted to the whole table, and the position of the choice."""
    workspace = judge.workspace
    workspace.whole = problem = replace(workspace.whole, family=judge.family)
    workspace.problem = replace(workspace.problem, family=problem.family)
    # Only long tables spend their time in kernels, where threads help.
    jobs = workspace.settings.jobs if len(problem.y) > workspace.rows else 1
    candidates = shortlist(judge)
    if control.stop_reason and len(problem.y) > _ROWS_TO_CONVERGE_ON:
        # Each costs a pass over the whole table, and the user is waiting.
        candidates = candidates[::4]
    polished = in_parallel(lambda c: _finalist(c, judge, control), candidates, jobs, control)
    finalists = [finalist for finalist in polished if finalist.error < inf]
    if not finalists:
        return (), 0
    # A fit to whitened rows may rightly leave more of the plain ones than their mean does.
    worst = inf if judge.noise.filter.size else 1 + 1e-9
    chosen = min(finalists, key=lambda f: (f.error > worst, f.score, f.formula.size))
    if problem.family.has_classes and _separates(chosen.formula, problem):
        # Once the classes are parted, more constants only make the formula surer of itself.
        parting = [f for f in finalists if _separates(f.formula, problem)]
        chosen = min(parting, key=lambda f: (len(f.formula.inputs), f.formula.size, f.score))
    front: list[_Finalist] = []
    for finalist in sorted(finalists, key=lambda f: (f.formula.size, f is not chosen, f.error)):
        size = finalist.formula.size
        gains = not front or (front[-1].formula.size < size and finalist.error < front[-1].error)
        if gains or finalist is chosen:
            front.append(finalist)
    genealogy = Genealogy(judge)
    entries = in_parallel(lambda f: _entry(f, genealogy, problem), front, jobs, control)
    return tuple(entries), front.index(chosen)


def _separates(formula: Formula, problem: Problem) -> bool:
    return bool(np.all((formula.evaluate(problem.x) > 0.5) == problem.y))


def _finalist(candidate: Candidate, judge: Judge, control: Control) -> _Finalist:
    workspace, settings = judge.workspace, judge.workspace.settings
    searched, problem, base = workspace.problem, workspace.whole, settings.base
    is_noisy = judge.dispersion(candidate) >= _MOST_NOISE_TO_SNAP
    found = formula = _written(candidate, judge)
    last_step, score = _REFIT, candidate.score
    if base is not None:
        formula = refit_to(without_repeats(formula, base, searched), searched, steps=30)[0]
    elif is_noisy and len(problem.y) == workspace.rows:
        formula, last_step = _written(shrunk(candidate, judge), judge), _SHRINK
    if not is_noisy and formula.inputs and not control.stop_reason:
        free = len(formula.free)
        formula = snapped(formula, searched, judge.noise.rows, base.size if base else 0)
        if base is None:
            formula = without_flat_factors(
                formula, searched, judge.noise.rows, settings.constraints
            )
        last_step = _SNAP if len(formula.free) < free else last_step
        score -= 3 * (free - len(formula.free))
    if len(problem.y) > workspace.rows:
        before = searched.unexplained(formula)
        formula = _on_all_rows(formula, judge, is_noisy)
        # The other rows are a fair test of what the subset seemed to show.
        rows, rules = judge.noise.rows, workspace.grammar.rules
        score += misfit(problem.unexplained(formula), rows, rules) - misfit(before, rows, rules)
    # A user's own formula or function keeps its form.
    if not (base or settings.defined):
        formula = simplify(formula, problem.x)
        if judge.dispersion(candidate) > _EXACT:
            formula = with_contrasts(formula, problem.columns, problem.x)
    # A bracket whose coefficient became 1 falls apart into several constituents.
    too_many = settings.max_terms and len(formula.constituents) > len(found.constituents)
    if too_many or unmet(formula, settings.constraints, problem.columns):
        formula, score, last_step = found, candidate.score, _REFIT
    formula = formula.with_expression(formula.expression)
    return _Finalist(candidate, formula, score, problem.unexplained(formula), last_step)


def _written(candidate: Candidate, judge: Judge) -> Formula:
    formula, x = in_user_units(candidate.terms, judge.workspace), judge.workspace.whole.x

    def unbend(node: Node) -> Node:
        """A hinge whose bend no row reaches is only a pair of brackets."""
        match node:
            case Call("hinge", argument) if formula.evaluate(x, argument).min() > 0:
                return argument
        return node

    return Formula(rewrite(formula.expression, unbend), formula.constants)


def _on_all_rows(formula: Formula, judge: Judge, is_noisy: bool) -> Formula:
    """Converge on a moderate sample, so that the whole table needs only a step or two."""
    settings, problem = judge.workspace.settings, judge.workspace.whole
    sample = problem.sample(_ROWS_TO_CONVERGE_ON, settings.seed)
    # The levels' effects already come from the whole table, and would lose their shrinkage.
    held = level_constants(formula) if is_noisy else set()
    formula = _with_frozen(formula, held, True)
    formula, _ = refit_to(formula, sample, backend=judge.backend, tolerance=1e-6, steps=12)
    if sample is not problem:
        formula, _ = refit_to(formula, problem, backend=judge.backend, tolerance=1e-6, steps=1)
    formula = _with_frozen(formula, held, False)
    if settings.base is None:
        formula = without_flat_factors(formula, sample, judge.noise.rows, settings.constraints)
    return formula


def _with_frozen(formula: Formula, indices: set[int], frozen: bool) -> Formula:
    pairs = enumerate(formula.constants)
    constants = tuple(replace(c, frozen=frozen) if k in indices else c for k, c in pairs)
    return Formula(formula.expression, constants)


def _entry(finalist: _Finalist, genealogy: Genealogy, problem: Problem) -> Entry:
    steps, formula = genealogy.steps(finalist.candidate), with_guards(finalist.formula, problem)
    r2 = problem.r_squared(formula.evaluate(problem.x))
    if finalist.last_step == _SNAP or abs(r2 - steps[-1].train_r2) > 5e-4:
        move, change = finalist.last_step
        last = Step(move, change, (len(steps) - 1,), formula.size, r2, r2 - steps[-1].train_r2)
        steps = (*steps, last)
    return Entry(formula, r2, steps)
