"""One whole search: choose the rows, run the chosen method, and finish its front."""

from dataclasses import replace
from functools import partial

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.backend import Backend
from srtool.fitting.problem import Problem
from srtool.formula.expression import without_guards
from srtool.formula.formula import Formula
from srtool.formula.functions import INVERSE_LINKS
from srtool.inference.dependence import find_order
from srtool.likelihoods import Likelihood, Outcome
from srtool.likelihoods.normal import standard_deviation
from srtool.search.evolution.generations import evolve
from srtool.search.evolution.settling import settled
from srtool.search.families import search_families
from srtool.search.finish.front import finish
from srtool.search.guided.lines import GuidedSearch
from srtool.search.laws import with_laws
from srtool.search.lineage import Genealogy
from srtool.search.rows import SEARCH_ROWS, search_subset, stray, suspect_rows
from srtool.search.scoring.judge import Judge
from srtool.search.settings import Control, Found, Settings
from srtool.search.space.workspace import Workspace


@np.errstate(all="ignore")
def find_formulas(
    problem: Problem, settings: Settings, backend: Backend, control: Control | None = None
) -> Found:
    """Search for the front of formulas. One seed gives one result, whatever `settings.jobs` is."""
    control = control or Control()
    search = partial(_search_tame_rows, backend=backend, control=control)
    return with_laws(search, problem, settings, control)


def _search_tame_rows(
    problem: Problem, settings: Settings, backend: Backend, control: Control
) -> Found:
    """A row with a stray value is held back, so that it cannot decide the formula. It is wild only
    if the formula then misses it badly: the far end of a true law looks stray too.
    """
    if settings.base is not None:
        bare = Formula(without_guards(settings.base.expression), settings.base.constants)
        settings = replace(settings, base=bare)
        if bare.link != INVERSE_LINKS.get(problem.family.link):
            problem = replace(problem, family=problem.family.with_link("identity"))
    wild = suspect_rows(problem)
    found = _search(problem, wild, settings, backend, control)
    missed = _missed(problem, found, wild)
    if (missed != wild).any() and not found.stop_reason:
        again = _search(problem, missed, settings, backend, control)
        found = found if again.stop_reason else again
    return found


def _missed(problem: Problem, found: Found, held_back: np.ndarray) -> np.ndarray:
    """Mark the rows that the chosen formula misses by far more than it does the others."""
    formula, y = found.front[found.chosen].formula, problem.y
    if found.family.support[1] == 1:
        # A surprise is no slip here, and a far input only makes the risk near 0 or 1.
        return np.zeros_like(held_back)
    mean = formula.evaluate(problem.x, without_guards(formula.expression))
    unit = standard_deviation(y) or 1.0
    with np.errstate(all="ignore"):
        misses = np.sqrt(found.family.losses(Outcome(y / unit), mean / unit) * problem.weights)
        negligible = 1e-6 * standard_deviation(y[~held_back]) / unit
    largest = max(misses[~held_back].max(), negligible)
    missed = held_back & ~(misses <= 3 * largest)
    if largest > negligible:
        missed[~held_back] = stray(np.copysign(misses, y - mean)[~held_back], gap=3.0)
    return missed


def _search(
    problem: Problem, wild: np.ndarray, settings: Settings, backend: Backend, control: Control
) -> Found:
    problem = problem.take(np.flatnonzero(~wild)) if wild.any() else problem
    subset = problem.take(search_subset(problem, SEARCH_ROWS[settings.effort], settings.seed))

    guided: dict[Likelihood, GuidedSearch] = {}

    def search(family: Likelihood) -> Judge:
        whole = replace(problem, family=family)
        workspace = Workspace(replace(subset, family=family), settings, find_order(whole), whole)
        if settings.search == "evolution":
            return settled(evolve(workspace, backend, control))
        guided[family] = GuidedSearch(workspace, backend, control)
        guided[family].begin()
        return guided[family].judge

    if settings.chooses_family and settings.base is None:
        judge = search_families(search, problem, "exp" in settings.constraints.functions)
    else:
        judge = search(problem.family)
    if guided:
        guided[judge.workspace.family].deepen()
    stop_reason = control.stop_reason
    front, chosen = finish(judge, control) if judge.front else ((), 0)
    if not front:
        raise SrtoolError("no formula was found that meets the constraints; relax one of them")
    memory, history = judge.noise.memory, Genealogy(judge).history()
    wild_rows = tuple(np.flatnonzero(wild).tolist())
    order = judge.workspace.order if memory else None
    return Found(
        front, chosen, history, order, memory, wild_rows, stop_reason, judge.response.family
    )
