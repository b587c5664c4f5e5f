"""From a template and its runs to a front of systems, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import numpy as np
from scipy.interpolate import make_interp_spline

from srtool.dynamics.criterion import Candidate, Criterion, criterion_of
from srtool.dynamics.forms import Shooting, Solution, WeakForm, segment_counts
from srtool.dynamics.runs import Runs
from srtool.dynamics.search import Search
from srtool.dynamics.smoothing import Smoothed, noise_by_state
from srtool.errors import SrtoolError
from srtool.formula.expression import Node, Ref, negated, rewrite
from srtool.formula.formula import Formula
from srtool.given.starting_values import constants_of

Array = np.ndarray

_FOLDS = 4
_KEPT = 4
# Longer segments are given up where they cost this much R², as they do in chaos.
_MOST_LOST = 0.15


@dataclass(frozen=True, eq=False)
class Front:
    """The best system of each size, and for each its residuals on stretches that its fit lacked."""

    form: Shooting
    candidates: list[Candidate]
    held_out: list[Array]
    noise: Array

    @property
    def chosen(self) -> int:
        criterion = criterion_of(self.form, self.candidates)
        return int(np.argmin([self.score(criterion, k) for k in range(len(self.candidates))]))

    def score(self, criterion: Criterion, entry: int) -> float:
        """The terms were chosen on all rows, so they keep their price beside held-out errors."""
        return criterion.misfit(self.held_out[entry]) + criterion.price(self.candidates[entry])


def on_all_rows(front: Front, runs: Runs) -> Front:
    """A front that was found on some of the rows of these `runs`, refitted to all of them."""
    few, best = front.form.runs, front.candidates[front.chosen]

    def path(candidate: Candidate) -> Array:
        return np.vstack([
            make_interp_spline(few.times[own], candidate.solution.path[own], 1)(runs.times[span])
            for own, span in zip(few.spans, runs.spans, strict=True)
        ])  # fmt: skip

    segments = len(front.form.known) if len(front.form.known) > len(runs.labels) else 1
    form = Shooting(runs, noise_by_state(runs, path(best)[runs.row, runs.state]), segments)
    pairs = ((c, form.fit(c.rates, path(c))) for c in front.candidates)
    if not (found := [replace(c, solution=own) for c, own in pairs if own is not None]):
        return front
    return Front(form, found, [held_out(form, c.solution) for c in found], form.sigma)


def weak_candidates(search: Search, form: WeakForm, path: Array) -> list[Candidate]:
    empty = ((),) * len(search.template.holes)
    if (start := search.fitted(form, empty, search.template.rates.values, path)) is None:
        return []
    usual = search.improved(form, [start], tries=8)
    # The weak form flatters a flexible formula, so the usual terms go on whatever it says.
    searched = search.improved(form, search.with_formulas(form, usual), tries=8)
    # Where the slopes are too noisy to show any term, shooting still has somewhere to start.
    linear = search.fitted(form, search.template.linear, start.rates.values, path) or start
    return list(dict.fromkeys([*_promising(usual), *_promising(searched), linear, start]))


def find_front(search: Search, smoothed: Smoothed, candidates: list[Candidate]) -> Front:
    """The `candidates` were fitted in any form."""
    form, candidates = _lengthened(search, smoothed, candidates)
    criterion = criterion_of(form, candidates)
    pool = [*candidates, *_pruned(search, form, candidates[0])]
    pool += [_with_flows(search, form, criterion, c) for c in candidates[:_KEPT]]
    front: list[Candidate] = []
    least = np.inf
    for _, same in groupby(sorted(pool, key=_size), key=_size):
        for candidate in sorted(same, key=criterion):
            if (misfit := criterion.misfit(candidate.solution.residuals)) < least:
                front, least = [*front, candidate], misfit
                break
    front = front[: front.index(min(front, key=criterion)) + 2]
    return Front(form, front, [held_out(form, c.solution) for c in front], smoothed.noise)


def _size(candidate: Candidate) -> int:
    return candidate.rates.size


def _lengthened(
    search: Search, smoothed: Smoothed, candidates: list[Candidate]
) -> tuple[Shooting, list[Candidate]]:
    """The longest segments that a system can follow, and the candidates on those, best first."""
    runs, noise = smoothed.runs, smoothed.noise
    explained = -np.inf
    reached: tuple[Shooting, list[Candidate]] | None = None
    for count in segment_counts(smoothed.path[:, runs.measured]):
        form = Shooting(runs, noise, count)
        if reached and len(form.ends) == len(reached[0].ends):
            continue
        if not (moved := search.moved(form, _promising(candidates) if reached else candidates)):
            break
        candidates = search.improved(form, moved, tries=4)
        fitted = runs.y - candidates[0].solution.residuals
        if runs.explained(fitted) < explained - _MOST_LOST:
            break
        reached, explained = (form, candidates), runs.explained(fitted)
        noise = noise_by_state(runs, fitted)
    if reached is None:
        raise SrtoolError("no system was found that can be integrated over these times")
    return reached


def _promising(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The best few, and the best of the next smaller sizes."""
    by_size = {_size(c): c for c in reversed(candidates) if _size(c) < _size(candidates[0])}
    smaller = [by_size[size] for size in sorted(by_size)[-2:]]
    return list(dict.fromkeys([*candidates[:_KEPT], *smaller]))


def _pruned(search: Search, form: Shooting, candidate: Candidate) -> Iterator[Candidate]:
    """Three times, drop the term whose coefficient is the fewest standard errors from zero."""
    for _ in range(min(3, sum(map(len, candidate.fills)) - 1)):
        fit = candidate.solution.fit
        scores = np.nan_to_num(np.abs(fit.constants) / (fit.standard_errors + 1e-300))
        *_, weakest = min(search.coefficients(candidate.fills), key=lambda own: scores[own[0]])
        fills = tuple(tuple(t for t in terms if t is not weakest) for terms in candidate.fills)
        smaller = search.fitted(form, fills, candidate.rates.values, candidate.solution.path)
        if smaller is None:
            return
        yield (candidate := smaller)


def _with_flows(
    search: Search, form: Shooting, criterion: Criterion, candidate: Candidate
) -> Candidate:
    """A term that leaves one state and enters another shares its constants, if that is shorter."""
    values, terms = candidate.rates.values, search.coefficients(candidate.fills)
    pairs = [
        (abs(np.log(-values[a] / values[b])), a, b, first.size)
        for (a, one, first), (b, other, second) in combinations(terms, 2)
        if one != other and first.expression == second.expression and values[a] * values[b] < 0
    ]
    whole = candidate.rates
    tied: set[int] = set()
    for distance, a, b, size in sorted(pairs):
        if distance > 1 or {a, b} & tied:
            continue
        joined = _shared(whole, a, b, size)
        solution = form.fit(_compact(joined), candidate.solution.path)
        trial = candidate if solution is None else replace(candidate, solution=solution)
        if criterion(trial) < criterion(candidate):
            whole, candidate, tied = joined, trial, tied | {a, b}
    return candidate


def _shared(rates: Formula, first: int, second: int, size: int) -> Formula:
    """The term whose constants begin at `second` becomes minus the one at `first`."""
    shared: dict[Node, Node] = {Ref(second + k): Ref(first + k) for k in range(1, size)}
    shared[Ref(second)] = negated(Ref(first))
    return replace(rates, expression=rewrite(rates.expression, lambda node: shared.get(node, node)))


def _compact(rates: Formula) -> Formula:
    """Without unused constants. The others keep their order, to which bounds refer."""
    used = sorted(constants_of(rates.expression))
    places: dict[Node, Node] = {Ref(index): Ref(place) for place, index in enumerate(used)}
    expression = rewrite(rates.expression, lambda node: places.get(node, node))
    return Formula(expression, tuple(rates.constants[index] for index in used))


def stretches(form: Shooting) -> Array:
    """The fold of each measurement. A segment's first stretch, which sets its start, has -1."""
    first, last = form.ends[form.segment], form.ends[form.segment + 1]
    stretch = (form.runs.row - first) * (3 * _FOLDS + 1) // (last - first)
    return np.where(stretch > 0, stretch % _FOLDS, -1)


def held_out(form: Shooting, solution: Solution) -> Array:
    """Each stretch is simulated by a fit that lacks it."""
    folds, residuals = stretches(form), solution.residuals.copy()
    for fold in range(_FOLDS):
        refitted = form.fit(solution.rates, solution.path, among=folds != fold)
        residuals[folds == fold] = refitted.residuals[folds == fold] if refitted else np.inf
    return residuals
