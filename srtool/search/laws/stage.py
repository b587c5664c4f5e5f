"""The one loop of the law stage. It goes on for as long as the evidence points to a law."""

from collections.abc import Sequence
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
from srtool.likelihoods import NORMAL
from srtool.search.laws.choice import with_best_law
from srtool.search.laws.curves import with_shapes
from srtool.search.laws.front import Candidate, Front
from srtool.search.laws.groups import Search, search_in_groups
from srtool.search.laws.growth import grow_all
from srtool.search.laws.library import Library
from srtool.search.laws.moves import enlargements, plain_forms
from srtool.search.laws.products import Products
from srtool.search.laws.shapes import name_of
from srtool.search.laws.textbook import by_level, textbook_curves
from srtool.search.rows import search_subset
from srtool.search.settings import Control, Found, Settings


class _Attempt(NamedTuple):
    """Products are grown afresh for so many `rounds`, on so many `rows`, from a library that `room`
    scales. So many `parents` from the front get the general moves.
    """

    rounds: int
    rows: int
    room: float
    parents: int


_GLANCE = _Attempt(1, 120, 0.15, 0)
_NORMAL = (_Attempt(5, 160, 0.7, 16), _Attempt(12, 200, 1.2, 24), _Attempt(20, 200, 1.0, 24))
_ATTEMPTS = {
    "quick": (_Attempt(3, 160, 0.4, 7),),
    "normal": _NORMAL,
    "thorough": (*_NORMAL, *[_Attempt(40, 300, 2.5, 48)] * 4),
}
_JUDGED_ROWS = 1000
_MOST_INPUTS, _MOST_LEVELS, _MOST_SHAPES = 11, 6, 8
# Shares of the variance that are left by a weak fit, by a close one, by what may be a law, and by
# one that is closer than measurements are.
_WEAK, _CLOSE, _LAWLIKE, _PRECISE = 0.5, 0.02, 0.004, 1e-5
# In nats: what the best of many proposals gains from noise, and the complexity of a usual law.
_LUCK, _USUAL = 6.0, 14.0
# So many parents in a row may bring nothing, once a law is exact or where none is in sight.
_PATIENCE = 5


def with_laws(search: Search, problem: Problem, settings: Settings, control: Control) -> Found:
    """What `search` finds, with a law as the choice if there is one that is shorter."""
    search = partial(search_in_groups, search) if settings.constraints.strict_units else search
    if not problem.family.estimates_target:
        return search(problem, settings)
    is_share = problem.family.support[1] == 1
    if settings.search != "guided" or settings.base or is_share or len(set(problem.y[:5000])) < 5:
        return search(problem, settings)
    with np.errstate(all="ignore"):
        glanced = _Stage(problem, settings, control).glance()
    # Beside an exact law, the search has only to supply the front's smaller formulas.
    is_exact = glanced and glanced.length.is_exact
    found = search(problem, replace(settings, effort="quick") if is_exact else settings)
    if found.family.support[1] == 1:
        return found
    problem = replace(problem, family=found.family)
    kept = problem.without(found.outliers)
    with np.errstate(all="ignore"):
        stage = _Stage(kept, settings, control, found)
        needed = stage.run(glanced)
        amended = with_best_law(found, stage.front, problem, settings)
    needed, stop_reason = (
        1 if amended is found else needed,
        found.stop_reason or control.stop_reason,
    )
    return replace(amended, stop_reason=stop_reason, law_attempts=needed)


class _Stage:
    """The formula to beat is the choice among those `found`, or else the mean."""

    def __init__(
        self, problem: Problem, settings: Settings, control: Control, found: Found | None = None
    ) -> None:
        self.problem = problem = problem.take(search_subset(problem, _JUDGED_ROWS, settings.seed))
        self.settings, self.control = settings, control
        self.mean = Formula(Ref(0), (Constant(float(problem.y.mean())),))
        chosen = found.front[found.chosen].formula if found else self.mean
        holder = chosen.unguarded()
        self.front = Front(holder, problem, settings, found.order if found else None)
        counts = [len(np.unique(values)) for values in problem.x.T]
        # Two values can show no law, and are as good as a category.
        self.numbers = [
            index
            for index, column in enumerate(problem.columns)
            if column.kind == "number" and not (column.derived or column.is_group)
            if counts[index] > 2 and not (found and index in found.labels)
        ]
        # Neighbours in a series, or at one setting of an input, share errors with no law behind it.
        self.may_share_noise = any(
            known is not None for known in (self.front.order, problem.groups, problem.position)
        ) or any(5 * counts[index] < len(problem.y) for index in holder.inputs)
        self.has_stalled = False

    def glance(self) -> Candidate | None:
        """The best of a first look, where the target is nearly a product of powers."""
        products = self._products(self.numbers, _GLANCE, 0)
        if products and products.is_like_a_product():
            self._propose_products(products, _GLANCE)
        return self.front.best

    def run(self, glanced: Candidate | None) -> int:
        """Returns how many attempts it took to reach the leader, with the glance as the first."""
        front, limit = self.front, self.settings.law_attempts
        if glanced and set(glanced.formula.inputs) <= set(self.numbers):
            front.enter(glanced.formula)
        curve = self._propose_curves()
        needed, gain = 1, np.inf
        for number, attempt in enumerate(_ATTEMPTS[self.settings.effort][: limit and limit - 1], 1):
            before = front.leader
            inputs = self._inputs(narrowly=number % 2 == 0 or front.order is not None)
            has_hope = self._has_hope(number, inputs, gain)
            # Among few inputs the general moves are the quicker way to a law, and they are always
            # the quicker way to see that there is none.
            moves_first = len(inputs) < 3 or self.may_share_noise
            if has_hope and moves_first:
                self._explore(inputs, attempt.parents)
            if number == 1 and curve is not None:
                self._propose_shapes(curve)
            is_open = has_hope and not (self.has_stalled or front.leader.length.is_exact)
            if is_open and (inputs[1:] or number == 2):
                self._propose_products(self._products(inputs, attempt, number), attempt)
            if has_hope and not moves_first:
                self._explore(inputs, attempt.parents)
            gain = before.nats - front.leader.nats
            needed = number + 1 if gain else needed
            if not has_hope:
                break
        return needed

    def _has_hope(self, number: int, inputs: list[int], gain: float) -> bool:
        """Each attempt needs a stronger sign of a law. `gain` is that of the one before."""
        leader = self.front.leader
        if not inputs or self.has_stalled or self.control.stop_reason:
            return False
        if leader.length.is_exact:
            return number == 1 and leader.size > 2
        left, shared = leader.unexplained, self.front.shared(leader, inputs)
        if not shared:  # only noise is left, so a law would have to be shorter
            is_due = number == 1 or (self._is_long(inputs) and (number == 2 or gain > _LUCK))
            # In several inputs, more noise than that hides which of many forms is the law.
            return left < (_LAWLIKE if inputs[1:] else _CLOSE) and leader.size > 1 and is_due
        # What neighbours do not have in common is the most that can be noise.
        if number == 1:
            return left < _CLOSE or (shared > 0.4 and left * (1 - shared) < shared**2)
        return left < _LAWLIKE or shared > 0.7

    def _is_long(self, inputs: list[int]) -> bool:
        """Whether the leader has more to it than most laws in so many inputs have."""
        leader = self.front.leader
        return leader.size > 2 and leader.complexity > _USUAL + 3 * len(inputs)

    def _explore(self, inputs: list[int], parents: int) -> None:
        """Enlarge and reduce formulas from the front, until so many have been enlarged.

        Each constant that a law's imitations gain takes most of what they leave. So the search has
        *stalled* if its best no longer halves, while neighbours still share its errors.
        """
        front, since, left = self.front, 0, np.inf
        move = front.move(enlargements, inputs=tuple(inputs))
        seeds = [
            front.enter(form, front.leader.family) for form in plain_forms(self.problem, inputs)
        ]
        front.enter_holder()
        while parents and not self.control.stop_reason:
            largest = np.inf
            if not front.shared(front.leader, inputs):
                front.shorten()
                largest = front.leader.size - front.leader.length.is_exact
            if front.leader.length.is_exact and not self._is_long(inputs):
                parents = min(parents, _PATIENCE if front.leader.size > 2 else 0)
            if (best := front.best) and best.unexplained < left / 2:
                since, left = 0, best.unexplained
            if best and self.may_share_noise and since >= _PATIENCE and left > _PRECISE:
                self.has_stalled = front.shared(best, inputs) > 0
            seed = next((s for s in seeds if s and s.size <= largest and move not in s.tried), None)
            seed = seed or (front.runner_up(move) if best and parents % 3 == 0 else None)
            step = (move, seed) if seed else front.next_step(move, largest)
            if not (step and parents) or self.has_stalled:
                return
            front.apply(*step)
            parents, since = (parents - 1, since + 1) if step[0] is move else (parents, since)

    def _propose_curves(self) -> int | None:
        """Named ones, where one input tells all, or does so with one category. In the first case
        that input is returned.
        """
        front, problem, holder = self.front, self.problem, self.front.holder.formula
        times = [k for k, column in enumerate(problem.columns) if column.kind == "time"]
        along, used, leader = [*self.numbers, *times], set(holder.inputs), front.leader
        along = along if len(along) == 1 else [index for index in along if index in used]
        others = used - set(along)
        levels = [len(problem.columns[index].levels) for index in others]
        if len(along) != 1 or len(others) > 1 or not all(0 < n <= _MOST_LEVELS for n in levels):
            return None
        has_structure = front.shared(leader, along) > 0
        # A few rows show no structure, but may all rise or fall.
        rises = np.sign(np.diff(problem.y[problem.x[:, along[0]].argsort()]))
        is_weak = leader.unexplained > _WEAK and not has_structure and np.ptp(rises)
        has_cycles = along == times and cycles(holder)
        if is_weak or has_cycles or (leader.length.is_exact and leader.size < 2):
            return None
        most = 0 if along == times else np.inf if has_structure else leader.size + 1
        curves = textbook_curves(problem, along[0], most, front.functions, self.control)
        for curve in sorted((front.judged(*pair) for pair in curves), key=lambda c: c.nats)[:5]:
            spread = (new for index in others for new in by_level(curve.formula, problem, index))
            for formula in (curve.formula, *spread):
                front.enter(formula, curve.family, curve.name)
        return None if others else along[0]

    def _propose_shapes(self, index: int) -> None:
        """Sums of shapes, one more at a time, for as long as each has a name."""
        front, x, leader = self.front, self.problem.x, self.front.leader
        is_long = leader.size > 3 and leader.name is None
        if leader.length.is_exact or not (is_long or front.shared(leader, [index])):
            return
        move = front.move(with_shapes, index=index)
        family = NORMAL if NORMAL in front.families else front.families[0]
        beam = [front.judged(self.mean, family=family)]
        for _ in range(min(_MOST_SHAPES, len(x) // 8)):
            grown = [
                front.enter(formula, family, name)
                for parent in beam
                for formula in front.screen(move, parent, front.squares(parent, family))
                if (name := name_of(formula, x, index))
            ]
            best, beam = beam[0], sorted(filter(None, grown), key=lambda one: one.nats)[:2]
            if not beam or beam[0].nats > best.nats - _LUCK or self.control.stop_reason:
                return
            # Further shapes would only imitate a smooth curve.
            if beam[0].unexplained < _PRECISE and not beam[0].length.is_exact:
                return

    def _products(self, inputs: Sequence[int], attempt: _Attempt, number: int) -> Products | None:
        inputs = [index for index in inputs if np.mean(self.problem.x[:, index] == 0) < 0.6]
        if self.control.stop_reason or not 0 < len(inputs) <= _MOST_INPUTS:
            return None
        products = Products(self.problem, inputs, attempt.rows, self.settings.seed + number)
        return products if products.is_possible else None

    def _propose_products(self, products: Products | None, attempt: _Attempt) -> None:
        if products is None:
            return
        problem, functions = self.problem, self.front.functions
        scale = getattr(self.front.leader.family, "scale", 100 * np.abs(problem.y).max())
        looks = max(scale, float(np.median(np.abs(products.y)))), functions, products.offset()
        views = products.views(*looks)
        if not (laws := products.exact_monomials(views)):
            dimensions = dimensions_of([unit_of(problem.columns[k]) for k in products.inputs])
            library = Library(products.rows, dimensions, functions, attempt.room)
            growths = grow_all(views, library, attempt.rounds, self.control)
            more = Products(problem, products.inputs, _JUDGED_ROWS, self.settings.seed)
            laws = more.finalists(more.views(*looks), growths)
        for law in laws[:2] if attempt is _GLANCE else laws:
            self.front.enter_snapped(products.formula(law))

    def _inputs(self, narrowly: bool) -> list[int]:
        """Those that a law could use. `narrowly`, only those without which the leader is worse."""
        front, leader, inputs = self.front, self.front.leader, self.numbers
        if leader.unexplained > _CLOSE:
            return inputs if len(inputs) <= _MOST_INPUTS else []
        if not set(leader.formula.inputs) <= set(inputs):
            return []
        if not narrowly and len(inputs) <= _MOST_INPUTS:
            return inputs

        def typical_error(shuffled: int | None) -> float:
            squares = front.squares(leader)
            is_shuffled = np.arange(squares.x.shape[1]) == shuffled
            squares.x = np.where(is_shuffled, np.roll(squares.x, len(squares.x) // 3, 0), squares.x)
            return float(np.median(np.abs(squares.errors(leader.formula))))

        bar = 1.5 * typical_error(None)
        return [index for index in leader.formula.inputs if not typical_error(index) < bar]
