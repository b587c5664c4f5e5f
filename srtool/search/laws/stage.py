"""Decide where to look for a law, and how hard: effort goes where the residual has structure."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.cycles import cycles
from srtool.formula.dimensions import dimensions_of
from srtool.formula.expression import Ref
from srtool.formula.formula import Constant, Formula
from srtool.formula.unit_equations import unit_of
from srtool.search.laws.contest import CLEAN, Contest
from srtool.search.laws.curves import Curves
from srtool.search.laws.groups import Search, search_in_groups
from srtool.search.laws.growth import grow_all
from srtool.search.laws.length import Candidate
from srtool.search.laws.library import Library
from srtool.search.laws.products import Products
from srtool.search.laws.textbook import by_level, textbook_curves
from srtool.search.rows import search_subset
from srtool.search.settings import Control, Found, Settings


class _Attempt(NamedTuple):
    """Laws are grown afresh for so many `rounds`, on so many `rows`. `room` scales the library."""

    rounds: int
    rows: int
    room: float


_GLANCE = _Attempt(1, 120, 0.15)
_NORMAL = (_Attempt(5, 160, 0.7), _Attempt(12, 200, 1.2), _Attempt(20, 200, 1.0))
_ATTEMPTS = {
    "quick": (_Attempt(3, 160, 0.4),),
    "normal": _NORMAL,
    "thorough": (*_NORMAL, *[_Attempt(40, 300, 2.5)] * 4),
}
_FITTED_ROWS = 1000
_MOST_INPUTS, _MOST_LEVELS = 11, 6
# Shares of the variance that are left by what may be a law, and by a weak fit.
_LAWLIKE, _WEAK = 0.003, 0.5


def with_laws(search: Search, problem: Problem, settings: Settings, control: Control) -> Found:
    """What `search` finds, with a law as the choice if there is one that is shorter."""
    search = partial(search_in_groups, search) if settings.constraints.strict_units else search
    if not problem.family.estimates_target:
        return search(problem, settings)
    is_share = problem.family.support[1] == 1
    if settings.search != "guided" or settings.base or is_share or len(set(problem.y[:5000])) < 5:
        return search(problem, settings)
    attempts = list(enumerate((_GLANCE, *_ATTEMPTS[settings.effort])))[: settings.law_attempts]
    mean = Formula(Ref(0), (Constant(float(problem.y.mean())),))
    with np.errstate(all="ignore"):
        early = _Stage(Contest(mean, problem, settings, None), control)
        while attempts and attempts[0][0] < 2 and early.try_products(*attempts[0], is_early=True):
            del attempts[0]
    # Beside an exact law, the search has only to supply the front's smaller formulas.
    is_exact = early.contest.length.is_exact
    found = search(problem, replace(settings, effort="quick") if is_exact else settings)
    if found.family.support[1] == 1:
        return found
    problem = replace(problem, family=found.family)
    tame = problem.take(np.delete(np.arange(len(problem.y)), found.wild_rows))
    with np.errstate(all="ignore"):
        contest = Contest(found.front[found.chosen].formula, tame, settings, found.order)
        if early.contest.leader.formula.inputs:
            contest.enter(early.contest.leader)
        stage = _Stage(contest, control)
        stage.try_curves()
        for number, attempt in attempts:
            if not stage.try_products(number, attempt) and number:
                break
        needed = 1
        if contest.leader is not contest.holder:
            found, needed = contest.amended(found, problem), max(early.needed, stage.needed)
    return replace(found, stop_reason=found.stop_reason or control.stop_reason, law_attempts=needed)


class _Stage:
    def __init__(self, contest: Contest, control: Control) -> None:
        self.contest, self.control, self.problem = contest, control, contest.problem
        self.needed = 1
        self.seed, self.used = contest.settings.seed, set(contest.holder.formula.inputs)
        self.numbers = [
            index
            for index, column in enumerate(self.problem.columns)
            if column.kind == "number" and not column.derived and np.ptp(self.problem.x[:, index])
        ]

    def try_curves(self) -> None:
        """Where one input tells all, or does so with one category."""
        contest, problem = self.contest, self.problem
        times = [k for k, column in enumerate(problem.columns) if column.kind == "time"]
        along = [*self.numbers, *times]
        along = along if len(along) == 1 else [index for index in along if index in self.used]
        others = self.used - set(along)
        levels = [len(problem.columns[index].levels) for index in others]
        if len(along) != 1 or len(others) > 1 or not all(0 < n <= _MOST_LEVELS for n in levels):
            return
        size, has_structure = len(contest.leader.formula.free), contest.structure(along) > 0
        # A few rows show no structure, but may all rise or fall.
        rises = np.sign(np.diff(problem.y[problem.x[:, along[0]].argsort()]))
        is_weak = contest.length.unexplained > _WEAK and not has_structure and np.ptp(rises)
        has_cycles = along == times and cycles(contest.holder.formula)
        if is_weak or has_cycles or (contest.length.is_exact and size < 2):
            return
        most = 0 if along == times else np.inf if has_structure else size + 1
        named = textbook_curves(problem, along[0], most, contest.functions, self.control)
        best = sorted(named, key=lambda candidate: contest.criterion(candidate).nats)[:4]
        spread = [new for index in others for one in best for new in by_level(one, problem, index)]
        for candidate in (*best[:2], *spread):
            contest.enter(candidate)
        is_long = len(contest.leader.formula.free) > 3 and contest.leader.name is None
        if not others and (is_long or contest.structure(along)):
            rows = problem.take(search_subset(problem, _FITTED_ROWS, self.seed))
            scale = contest.length.scale if contest.length.unexplained < CLEAN else np.inf
            curves = Curves(
                rows, along[0], rows.weights / (1 + (rows.y / scale) ** 2), contest.functions
            )
            for candidate in curves.candidates(self.control):
                contest.enter(candidate)

    def try_products(self, number: int, attempt: _Attempt, is_early: bool = False) -> bool:
        """Whether the attempt was made. One that `is_early` comes before the guided search."""
        contest, inputs = self.contest, self._inputs(narrowly=number % 2 == 0 < number)
        if (
            contest.length.is_exact
            or self.control.stop_reason
            or not 0 < len(inputs) <= _MOST_INPUTS
        ):
            return False
        products = Products(self.problem, inputs, attempt.rows, self.seed + number)
        if not products.is_possible or not self._is_worth(number, products, is_early):
            return False
        scale = max(contest.length.scale, float(np.median(np.abs(products.y))))
        looks = scale, contest.functions, products.offset()
        views = products.views(*looks)
        laws = products.exact_monomials(views)
        if not laws:
            dimensions = dimensions_of([unit_of(self.problem.columns[index]) for index in inputs])
            library = Library(products.rows, dimensions, contest.functions, attempt.room)
            growths = grow_all(views, library, attempt.rounds, self.control)
            more = Products(self.problem, inputs, _FITTED_ROWS, self.seed)
            laws = more.finalists(more.views(*looks), growths)
        before = contest.leader
        for law in laws if number else laws[:2]:
            contest.enter(Candidate(products.formula(law)))
        if contest.leader is not before:
            self.needed = number + 1
        return True

    def _inputs(self, narrowly: bool) -> list[int]:
        """Those that a law could use. `narrowly`, only those without which the leader is worse."""
        contest, x, y = self.contest, self.problem.x, self.problem.y
        inputs = [index for index in self.numbers if np.mean(x[:, index] == 0) < 0.6]
        if contest.length.unexplained > CLEAN:
            return inputs
        if not set(contest.leader.formula.inputs) <= set(inputs):
            return []
        if not narrowly and len(inputs) <= _MOST_INPUTS:
            return inputs
        bar = 1.5 * np.median(np.abs(contest.errors(x, y)))
        shuffled = {
            k: np.where(np.arange(x.shape[1]) == k, np.roll(x, len(y) // 3, 0), x)
            for k in contest.leader.formula.inputs
        }
        return [
            k
            for k, rows in shuffled.items()
            if not np.median(np.abs(contest.errors(rows, y))) < bar
        ]

    def _is_worth(self, number: int, products: Products, is_early: bool) -> bool:
        """The glance needs a sign of a law. Each later attempt needs a stronger one."""
        contest, left = self.contest, self.contest.length.unexplained
        leader, is_product = contest.leader, products.is_like_a_product()
        if is_early:
            return is_product and (
                number == 0
                or (left < CLEAN and len(leader.formula.free) > 1 and len(products.inputs) > 1)
            )
        shared = contest.structure(
            [k for k in products.inputs if k in leader.formula.inputs] or products.inputs
        )
        if left < _LAWLIKE and not shared:
            shared = contest.structure(products.inputs, sizes=True)
        # What neighbours do not have in common is the most that can be noise.
        is_in_sight = shared > (0.0 if is_product else 0.4) and left * (1 - shared) < shared**2
        if number == 0:
            return left < _LAWLIKE or is_in_sight or is_product
        if not shared and (
            len(leader.formula.free) <= (1 if number == 1 else 3) or (leader.name and number > 1)
        ):
            return False
        if number == 1 and leader.name:
            return is_in_sight or (left < _LAWLIKE and len(leader.formula.free) < 4)
        if number == 1:
            return left < (CLEAN if is_product else _LAWLIKE) or is_in_sight or contest.gain > 0.05
        return left < _LAWLIKE or contest.gain > 0.3 or shared > 0.7
