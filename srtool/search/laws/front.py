"""The one front of the law stage: every move proposes to it, and one criterion ranks it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import inf, log

import numpy as np
from scipy.spatial import KDTree

from srtool.fitting.problem import Problem
from srtool.formula.dimensions import units_needed
from srtool.formula.expression import ByLevel, Call, Number, Power, Ref, Sum, inputs_of, walk
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood
from srtool.search.criterion import Length, code_length, description_length
from srtool.search.laws.curves import with_sharp_steps
from srtool.search.laws.noise import FAMILY_LENGTH, LeastSquares, families_for, likeliest
from srtool.search.laws.reductions import reductions
from srtool.search.laws.shapes import uses_only, with_relatives
from srtool.search.laws.sites import Parent, Proposal
from srtool.search.laws.tidying import tidied
from srtool.search.rows import search_subset
from srtool.search.settings import Settings

Move = Callable[[Parent], Iterable[Proposal]]

_SCREENED_ROWS = 128
# Of each size among a move's proposals, so many are judged.
_KEPT = 3
# No formula with more constants is enlarged, or reduced.
_LARGEST_PARENT, _LARGEST_REDUCED = 5, 10
# A reduction that multiplies the squared error by more has lost something that the law has.
_MOST_HARM = 10.0
# In nats: to name a textbook curve, or the unit that a constant must carry.
_NAME_LENGTH, _UNIT_LENGTH = 4.0, 2.5
# The complexity, about that of one move, that is as bad as e times as many betters.
_STRIDE = 6.0
_FEWEST_PLACES, _HIGHEST_POWER = 6, 15


@dataclass(eq=False)
class Candidate:
    """`family` suits its errors best, and `unexplained` is a share of the variance under that."""

    formula: Formula
    name: str | None
    family: Likelihood
    length: Length
    unexplained: float
    tried: set[Move] = field(default_factory=set)

    @property
    def nats(self) -> float:
        return self.length.nats

    @property
    def size(self) -> int:
        return len(self.formula.free)

    @property
    def complexity(self) -> float:
        """How well it could imitate other laws: by its structure, and more so by its constants."""
        return self.length.structure + self.size


class Front:
    """The `holder` is the formula to beat. `order` is as in `description_length`."""

    def __init__(
        self, holder: Formula, problem: Problem, settings: Settings, order: int | None
    ) -> None:
        self.problem, self.order = problem, order
        self.functions = with_relatives(settings.constraints.functions)
        self.families = families_for(problem, settings.chooses_family)
        self.candidates: dict[tuple, Candidate] = {}
        self.holder = self.judged(holder)
        # One object stands for each move, so that a candidate can tell which it has had.
        self.move = cache(partial(partial, functions=frozenset(self.functions)))
        self._rows = search_subset(problem, _SCREENED_ROWS, settings.seed)
        self._neighbours = cache(lambda inputs: _neighbours(problem.x[:, inputs], self._rows))
        self._seen: dict[tuple, float] = {}

    @property
    def ranked(self) -> list[Candidate]:
        return sorted(self.candidates.values(), key=lambda candidate: candidate.nats)

    @property
    def best(self) -> Candidate | None:
        return next(iter(self.ranked), None)

    @property
    def leader(self) -> Candidate:
        return best if (best := self.best) and best.nats < self.holder.nats else self.holder

    def next_step(self, enlarge: Move, largest: float) -> tuple[Move, Candidate] | None:
        """The move to make next, and its parent. `largest` limits those that are enlarged.

        A law's parent is simple, but may fit far worse than some long imitation. So the simple go
        first, and each waits only for its *betters*: those that fit better and are about as simple.
        """
        ranked = self.ranked
        complexities = np.array([candidate.complexity for candidate in ranked])
        betters = np.tril(complexities <= complexities[:, None] + _STRIDE / 2).sum(axis=1)
        limits = {reductions: _LARGEST_REDUCED, enlarge: min(largest, _LARGEST_PARENT)}
        steps = {
            (move, candidate): wait + _STRIDE * (move is enlarge)
            for candidate, wait in zip(
                ranked, complexities + _STRIDE * np.log(betters), strict=True
            )
            for move, most in limits.items()
            if move not in candidate.tried and candidate.size <= most
        }
        # Reductions alone would go on to ever worse formulas.
        is_open = any(move is enlarge for move, _ in steps)
        return min(steps, key=steps.__getitem__) if is_open else None

    def runner_up(self, enlarge: Move) -> Candidate | None:
        """The best that is smaller than the best, and has not been enlarged. The law may differ
        from its closest imitation by one part only.
        """
        best, *others = self.ranked
        most = min(best.size - 1, _LARGEST_PARENT)
        return next((c for c in others if c.size <= most and enlarge not in c.tried), None)

    def shorten(self) -> None:
        """Reduce the best formula, until no reduction takes its place."""
        while (
            (best := self.best) and reductions not in best.tried and best.size <= _LARGEST_REDUCED
        ):
            self.apply(reductions, best)

    def apply(self, move: Move, parent: Candidate) -> None:
        """Its proposals are screened on a few rows. Where the leader leaves mostly noise, that
        would hide their gains, so each row then stands for the mean of those near it.
        """
        leader = self.leader
        if leader.length.is_exact or self.shared(leader) > 0.5:
            sample = replace(self.problem.take(self._rows), family=parent.family)
            squares = LeastSquares(sample, parent.formula)
        else:
            cells = self._neighbours(tuple(leader.formula.inputs))[2]
            squares = self.squares(leader).pooled(leader.formula, self._rows, cells)
        for formula in self.screen(move, parent, squares):
            self.enter(formula, squares.family)

    def screen(self, move: Move, parent: Candidate, squares: LeastSquares) -> list[Formula]:
        """The best few new proposals of each size, after a short fit and then a longer one."""
        parent.tried.add(move)
        proposals = list(move(Parent(parent.formula, squares, bool(parent.name))))
        sizes = [parent.size + proposal.gained for proposal in proposals]
        formulas = [proposal.formula for proposal in proposals]
        loss = float(np.sum(squares.errors(parent.formula) ** 2))
        for steps, kept in ((20, 2 * _KEPT), (80, _KEPT)):
            fits = squares.fit(formulas, steps)
            misfits = np.array([squares.misfit(own) for _, own in fits])
            lengths = np.array([code_length(formula, self.problem) for formula in formulas])
            bars = squares.misfit(_MOST_HARM * loss), squares.misfit(loss) - 1
            best: dict[tuple, int] = {}
            for k in np.argsort(misfits + lengths).tolist():
                # One formula can be reached in many ways, which all leave the same error.
                key = sizes[k], squares.family, np.rint(10 * misfits[k])
                if (
                    misfits[k] <= bars[sizes[k] > parent.size]
                    and lengths[k] < self._seen.get(key, inf)
                    and sum(other[0] == sizes[k] for other in best) < kept
                ):
                    best.setdefault(key, k)
            formulas, sizes = [fits[k][0] for k in best.values()], [key[0] for key in best]
        self._seen |= {key: lengths[k] for key, k in best.items()}
        return formulas

    def enter(
        self, formula: Formula, family: Likelihood | None = None, name: str | None = None
    ) -> Candidate | None:
        """Fit it to all rows, first under the `family` and then under the errors that suit it.

        It is returned if it is new. A formula with a `name` keeps the way that it is written.
        """
        family = family or likeliest(self.families, formula, self.problem)
        try:
            if name is None and formula.values.all():
                formula = tidied(formula, self.problem.x)
        except ArithmeticError:  # a constant has run away
            return None
        formula = formula.with_expression(formula.expression)
        if not uses_only(formula.expression, self.functions):
            return None
        for _ in range(2):
            squares = LeastSquares(replace(self.problem, family=family), formula)
            ((formula, _),) = squares.fit([with_sharp_steps(formula, squares)], 40)
            if family == (family := likeliest(self.families, formula, self.problem)):
                break
        candidate = self.judged(formula, name, family)
        key = candidate.size, round(candidate.length.misfit, 2)
        bar = self.candidates[key].nats - 0.1 if key in self.candidates else inf
        is_useful = candidate.nats < bar and candidate.unexplained < 1.001  # as the mean is
        if is_useful and (candidate.length.is_exact or _is_smooth(formula, squares.x)):
            self.candidates[key] = candidate
            return candidate
        return None

    def enter_holder(self) -> None:
        """As a parent for moves. Being refitted alone is no reason to displace it."""
        holder = self.holder
        if holder.size <= _LARGEST_REDUCED:
            ((formula, _),) = self.squares(holder).fit([holder.formula], 40)
            holder.length = min(
                holder.length, self.judged(formula).length, key=lambda one: one.nats
            )
            self.enter(formula, holder.family)

    def enter_snapped(self, formula: Formula) -> None:
        """With the constants that are simple numbers, within their errors, written as such."""
        family = likeliest(self.families, formula, self.problem)
        problem = replace(self.problem, family=family)
        self.enter(LeastSquares(problem, formula).snapped(formula, problem), family)

    def judged(
        self, formula: Formula, name: str | None = None, family: Likelihood | None = None
    ) -> Candidate:
        family = family or likeliest(self.families, formula, self.problem)
        problem = replace(self.problem, family=family)
        length = description_length(formula, problem, self.order)
        structure = length.structure
        if name:
            structure = min(structure - 1, _named_length(formula, problem))
        if problem.unit:
            structure += _UNIT_LENGTH * units_needed(formula, problem.columns, problem.unit)
        misfit = length.misfit + FAMILY_LENGTH * (family != self.families[0])
        squares = LeastSquares(problem, formula)
        length = length._replace(misfit=misfit, structure=structure)
        return Candidate(formula, name, family, length, squares.share(squares.errors(formula)))

    def squares(self, near: Candidate, family: Likelihood | None = None) -> LeastSquares:
        return LeastSquares(replace(self.problem, family=family or near.family), near.formula)

    def shared(self, candidate: Candidate, inputs: Sequence[int] = ()) -> float:
        """The rank correlation between the errors of nearest neighbours; 0 if it may be luck.

        It is about the share of what the formula leaves that is no noise.
        """
        used = [k for k in candidate.formula.inputs if k in inputs or not inputs] or inputs
        if not used or candidate.length.is_exact:
            return float(not used)
        rows, neighbours, _ = self._neighbours(tuple(used))
        if len(rows) < 4:
            return 0.0
        ranks = self.squares(candidate).errors(candidate.formula)[rows].argsort().argsort()
        shared = np.corrcoef(ranks, ranks[neighbours])[0, 1]
        return float(shared) if shared > max(0.15, 3.5 / np.sqrt(len(rows))) else 0.0


def _neighbours(x: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows, the nearest of them to each, and the nearest of the `sample` to every row.

    Distances are between ranks.
    """
    rows, places = np.unique(x, axis=0, return_index=True)[1], x.argsort(axis=0).argsort(axis=0)
    distinct = x[rows].argsort(axis=0).argsort(axis=0)
    nearest = KDTree(distinct).query(distinct, [2])[1][:, 0]
    return rows, nearest, KDTree(places[sample]).query(places)[1]


def _named_length(formula: Formula, problem: Problem) -> float:
    """It is stated by choosing it from a list, its input among the columns, each step among the
    gaps between rows, and each constant that differs by level among its own, with the category.
    """
    steps, column = formula.size - len(formula.free), log(len(problem.columns))
    tables = len({node for node in walk(formula.expression) if isinstance(node, ByLevel)})
    nats = _NAME_LENGTH + formula.size + column + steps * log(len(problem.y))
    return nats + tables * (1 + column + log(formula.size))


def _is_smooth(formula: Formula, x: np.ndarray) -> bool:
    """Between the rows. A leap or a pole there, or a sine that they skip over, fits any values."""
    for node in walk(formula.expression):
        match node:
            case Power(_, Ref(index)) if abs(formula.constants[index].value) > _HIGHEST_POWER:
                return False
            case Power(Sum() | Call() as base, Number(power)) if power < 0:
                if np.ptp(np.sign(formula.evaluate(x, base))):
                    return False
            case Call("sin" | "cos", argument) if inputs_of(argument):
                gaps = np.diff(np.unique(formula.evaluate(x, argument)))
                if len(gaps) < _FEWEST_PLACES or np.median(gaps) > np.pi / 2:
                    return False
    return True
