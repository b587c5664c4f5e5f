"""One whole search: choose the rows, run the chosen method, and finish its front."""

from dataclasses import replace
from functools import partial

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.backend import Backend
from srtool.fitting.problem import Problem
from srtool.formula.functions import INVERSE_LINKS
from srtool.inference.dependence import find_order
from srtool.likelihoods import Likelihood
from srtool.search.evolution.generations import evolve
from srtool.search.evolution.settling import settled
from srtool.search.families import search_families
from srtool.search.finish.front import finish
from srtool.search.guided.lines import GuidedSearch
from srtool.search.laws import with_laws
from srtool.search.lineage import Genealogy
from srtool.search.offsets import likeliest_groups, regrouped
from srtool.search.outliers import without_outliers
from srtool.search.rows import SEARCH_ROWS, search_subset
from srtool.search.scoring.judge import Judge
from srtool.search.settings import Control, Found, Settings
from srtool.search.space.workspace import Workspace


@np.errstate(all="ignore")
def find_formulas(
    problem: Problem, settings: Settings, backend: Backend, control: Control | None = None
) -> Found:
    """Search for the front of formulas. One seed gives one result, whatever `settings.jobs` is."""
    control = control or Control()
    if settings.base is not None:
        bare = settings.base.unguarded()
        settings = replace(settings, base=bare)
        if bare.link != INVERSE_LINKS.get(problem.family.link):
            problem = replace(problem, family=problem.family.with_link("identity"))

    def search(rows: Problem, settings: Settings) -> Found:
        return without_outliers(partial(_search, settings, backend, control), rows)

    return with_laws(search, problem, settings, control)


def _search(settings: Settings, backend: Backend, control: Control, problem: Problem) -> Found:
    rows = search_subset(problem, settings.rows or SEARCH_ROWS[settings.effort], settings.seed)
    guided: dict[Judge, GuidedSearch] = {}

    def search(
        family: Likelihood, groups: np.ndarray | None = problem.groups, labels: tuple[int, ...] = ()
    ) -> Judge:
        whole, own = (
            replace(problem, family=family, groups=groups),
            replace(settings, labels=labels),
        )
        workspace = Workspace(whole.take(rows), own, find_order(whole), whole)
        if settings.search == "evolution":
            return settled(evolve(workspace, backend, control))
        lines = GuidedSearch(workspace, backend, control)
        lines.begin()
        guided[lines.judge] = lines
        return lines.judge

    if settings.chooses_family and settings.base is None:
        judge = search_families(search, problem, "exp" in settings.constraints.functions)
    else:
        judge = search(problem.family)
    is_open = problem.groups is None and judge.front and not control.stop_reason
    if is_open and (shared := likeliest_groups(judge)) is not None:
        judge = regrouped(judge, shared, search)
    if guided:
        guided[judge].deepen()
    if judge.front:
        judge.drop_spurious()
    stop_reason = control.stop_reason
    front, chosen = finish(judge, control) if judge.front else ((), 0)
    if not front:
        raise SrtoolError("no formula was found that meets the constraints; relax one of them")
    memory, history = judge.noise.memory, Genealogy(judge).history()
    order = judge.workspace.order if memory else None
    found = Found(front, chosen, history, order, memory, (), stop_reason, judge.family)
    return replace(found, labels=judge.workspace.settings.labels)
