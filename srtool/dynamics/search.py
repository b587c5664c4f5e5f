"""Fill a template's holes with sums of terms.

Terms come from the search for formulas, run on the smooth curves' slopes, and from the usual rate
laws. Around the best system so far, any form is linear in the coefficients of all those terms, so
one regression tells which subsets are worth a real fit. The search makes such moves in the weak
form, and then by shooting over ever longer segments.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import numpy as np

from srtool.columns import Column
from srtool.dynamics.criterion import Candidate, Criterion, criterion_of
from srtool.dynamics.forms import Form, Solution, WeakForm
from srtool.dynamics.subsets import Subset, best_subsets
from srtool.dynamics.template import Fills, Template
from srtool.dynamics.terms import merged, terms_of, usual_terms, with_coefficient, within
from srtool.errors import SrtoolError
from srtool.fitting.cpu import CpuBackend
from srtool.fitting.problem import Problem
from srtool.formula.expression import Node
from srtool.formula.formula import Formula
from srtool.search.criterion import code_length
from srtool.search.run import find_formulas
from srtool.search.settings import Control, Settings

Array = np.ndarray

MOST_TERMS = 8
_ROUNDS = 3
# Terms that miss a curve's slope by less than this share of its spread leave nothing to find.
_EXACT = 3e-4
# The price of a shape that another hole has already: that of a term which repeats a constant.
_AGAIN = 7.0
_SEARCH_ROWS = 120
# A move that is predicted to lose more than this is not fitted.
_NEAR = 8.0


class Search:
    """`x` has rows of the variables along the runs, which set the scales of the terms."""

    def __init__(self, template: Template, x: Array, settings: Settings, control: Control) -> None:
        self.template, self.x, self.settings, self.control = template, x, settings, control
        self.terms = [usual_terms(x, own, settings.constraints.functions) for own in template.holes]
        self._prices: dict[Node, float] = {}

    def fitted(self, form: Form, fills: Fills, values: Array, path: Array) -> Candidate | None:
        """`values` start with those of the template's own constants."""
        # With fewer than two measurements for each constant, any terms would seem to fit.
        spare = len(form.runs.y) - len(form.runs.labels) * form.runs.states
        is_too_large = 2 * sum(term.size for terms in fills for term in terms) > max(spare, 0)
        if is_too_large or max(map(len, fills)) > (self.settings.max_terms or np.inf):
            return None
        own = self.template.rates.with_values(values[: self.template.rates.size])
        solution = form.fit(replace(self.template, rates=own).filled(fills), path)
        return None if solution is None else self.candidate(fills, solution)

    def candidate(self, fills: Fills, solution: Solution) -> Candidate:
        fitted = iter(solution.rates.values[self.template.rates.size :])
        fills = tuple(
            tuple(t.with_values([next(fitted) for _ in t.constants]) for t in terms)
            for terms in fills
        )
        return Candidate(fills, solution, self._price(fills))

    def _price(self, fills: Fills) -> float:
        """A shape that another hole has already is cheap to name again."""
        prices = {t.expression: self._term_price(t) for ts in fills for t in ts}
        return sum(prices.values()) + _AGAIN * (sum(map(len, fills)) - len(prices))

    def _term_price(self, term: Formula) -> float:
        """Twice the code length that it adds to a sum."""
        if term.expression not in self._prices:
            problem = Problem((Column(""),) * (self.x.shape[1] - 1), self.x[:, :-1], self.x[:, -1])
            self._prices[term.expression] = 2 * (1 + code_length(term, problem))
        return self._prices[term.expression]

    def moved(self, form: Form, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The same systems, fitted in another form."""
        fits = (self.fitted(form, c.fills, c.rates.values, c.solution.path) for c in candidates)
        return [candidate for candidate in fits if candidate is not None]

    def with_formulas(self, form: WeakForm, candidates: list[Candidate]) -> list[Candidate]:
        """For each hole in turn, try the front of formulas for the values that it should have."""
        found = list(candidates)
        for hole, inputs in enumerate(self.template.holes):
            best = min(found, key=criterion_of(form, found))
            for formula in self._formulas(form, best, hole):
                terms = terms_of(formula, form.x, inputs)
                known = {term.expression for term in self.terms[hole]}
                self.terms[hole] += [t for t in terms if t.size > 1 or t.expression not in known]
                fills = _with(best.fills, hole, terms)
                own = self.fitted(form, fills, best.rates.values, best.solution.path)
                found += [own] if own else []
        return found

    def _formulas(self, form: WeakForm, best: Candidate, hole: int) -> list[Formula]:
        inputs = list(self.template.holes[hole])
        # Rows are even along the path and in time, so that a quick change has its share.
        steps = np.linalg.norm(np.diff(form.x, axis=0) / (np.ptp(form.x, axis=0) + 1e-300), axis=1)
        along = np.append(0, np.cumsum(steps + steps.mean()))
        rows = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _SEARCH_ROWS + 2)[1:-1]))
        x, unit = form.x[rows], self.terms[hole][0]
        with_unit = self.template.filled(_with(best.fills, hole, (unit,)))
        values = with_unit.values
        values[: self.template.rates.size] = best.rates.values[: self.template.rates.size]
        rates = form.predictor(with_unit, best.solution.path).rates.at(values).linearised(x)
        reach = rates[:, 1 + self._places(best.fills, hole)[0]] / form.runs.sizes[:, None]
        lacking = (form.slopes[rows].T - rates[:, 0]) / form.runs.sizes[:, None]
        if not (usable := np.sum(reach**2, axis=0) > 0).any():
            return []
        target = np.sum(reach * lacking, axis=0)[usable] / np.sum(reach**2, axis=0)[usable]
        ranges = zip(inputs, x[:, inputs].min(axis=0), x[:, inputs].max(axis=0), strict=True)
        columns = tuple(
            replace(form.runs.columns[i], low=a, high=b, kind="number") for i, a, b in ranges
        )
        miss = np.std(target - sum(term.evaluate(x[usable]) for term in best.fills[hole]))
        if miss < _EXACT * np.std(target) and len(best.fills[hole]) <= 3:
            return []
        problem = Problem(columns, np.asfortranarray(x[usable][:, inputs]), target)
        with suppress(SrtoolError):
            front = find_formulas(problem, self.settings, CpuBackend(), self.control).front
            return [entry.formula for entry in front if entry.formula.size <= MOST_TERMS]
        return []

    def _places(self, fills: Fills, hole: int) -> list[int]:
        """Where the constants of each of a hole's terms begin, and where the last ones end."""
        before = self.template.rates.size + sum(t.size for ts in fills[:hole] for t in ts)
        return list(accumulate((term.size for term in fills[hole]), initial=before))

    def coefficients(self, fills: Fills) -> list[tuple[int, int, Formula]]:
        """Each term, after the position of its coefficient and its hole."""
        return [
            (place, hole, term)
            for hole, terms in enumerate(fills)
            for place, term in zip(self._places(fills, hole), terms, strict=False)
        ]

    def improved(self, form: Form, candidates: Sequence[Candidate], tries: int) -> list[Candidate]:
        """The candidates and those that moves lead to, best first."""
        found = {
            _key(c.fills): c for c in sorted(candidates, key=criterion_of(form, candidates))[::-1]
        }
        tried, idle, holes = set(found), 0, len(self.template.holes)
        for turn in range(_ROUNDS * holes):
            criterion = criterion_of(form, found.values())
            best = min(found.values(), key=criterion)
            if idle >= holes or self.control.stop_reason:
                break
            for fills, values, path in self._moves(form, criterion, best, turn % holes, tries):
                if _key(fills) not in tried:
                    tried.add(_key(fills))
                    if (candidate := self.fitted(form, fills, values, path)) is not None:
                        found[_key(fills)] = candidate
            idle = idle + 1 if min(found.values(), key=criterion) is best else 0
        return sorted(found.values(), key=criterion_of(form, found.values()))

    def _moves(
        self, form: Form, criterion: Criterion, best: Candidate, hole: int, tries: int
    ) -> Iterator[tuple[Fills, Array, Array]]:
        """Other terms for one hole, with the constants and the path to start their fit from."""
        own, path = best.fills[hole], best.solution.path
        plain = {term.expression for term in own if term.size == 1}
        terms = [*own, *(term for term in self.terms[hole] if term.expression not in plain)]
        wide = _with(best.fills, hole, (*own, *(within(t, self.x) for t in terms[len(own) :])))
        base = best.rates.values[: self.template.rates.size]
        template = replace(self.template, rates=self.template.rates.with_values(base))
        predictor = form.predictor(template.filled(wide), path)
        values = np.array([constant.value for constant in predictor.constants])
        prediction, slopes, _ = predictor.at(values)
        if not np.isfinite(prediction).all():
            return
        *places, end = self._places(wide, hole)
        is_other = np.array([not constant.frozen for constant in predictor.constants])
        is_other[places[0] : end] = False
        residuals = form.y - prediction
        sigma = form.sigma * np.sqrt(criterion.variances(residuals))[form.state]
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
        touched = np.isin(form.state, form.state[slopes[places].any(axis=0)])
        if not touched.any():
            return
        columns = np.vstack([slopes[places], residuals + values[places] @ slopes[places]]) / sigma
        columns, others = columns.T[touched], (slopes[is_other] / sigma).T[touched]
        lengths = np.linalg.norm(others, axis=0) + 1e-300
        offsets = np.linalg.lstsq(others / lengths, columns, rcond=1e-9)[0] / lengths[:, None]
        columns -= others @ offsets

        elsewhere = {t.expression for k, ts in enumerate(best.fills) if k != hole for t in ts}
        prices = np.array([
            criterion.per_constant * t.size
            + (_AGAIN if t.expression in elsewhere else self._term_price(t))
            for t in terms
        ])  # fmt: skip
        scores = best_subsets(
            columns[:, :-1],
            columns[:, -1],
            prices,
            criterion.rows[np.unique(form.state[touched])].sum(),
            float(np.sum((form.floor / sigma)[touched] ** 2)),
            tuple(range(len(own))),
            min(self.settings.max_terms or MOST_TERMS, max(len(own) + 2, 6)),
        )
        for subset in _worth_fitting(scores, terms, tuple(range(len(own))), tries):
            chosen = columns[:, list(subset)]
            lengths = np.linalg.norm(chosen, axis=0) + 1e-300
            coefficients = np.linalg.lstsq(chosen / lengths, columns[:, -1])[0] / lengths
            moved = values.copy()
            moved[is_other] += offsets[:, -1] - offsets[:, list(subset)] @ coefficients
            flat = iter(moved[template.rates.size :])
            fills = tuple(
                tuple(t.with_values([next(flat) for _ in t.constants]) for t in ts) for ts in wide
            )
            own = merged(map(with_coefficient, (terms[k] for k in subset), coefficients))
            yield _with(fills, hole, own), moved, form.moved(path, np.array([*flat]))


def _worth_fitting(
    scores: dict[Subset, float], terms: list[Formula], own: Subset, tries: int
) -> list[Subset]:
    """The best subsets, of those that come near to the present one."""
    distinct: dict[frozenset, Subset] = {}
    for subset in sorted(scores, key=scores.__getitem__):
        distinct.setdefault(frozenset(terms[k].expression for k in subset), subset)
    ranked = list(distinct.values())
    near = [subset for subset in ranked[:tries] if scores[subset] < scores.get(own, np.inf) + _NEAR]
    # The regression holds inner constants still, so each shape that has some gets a further chance.
    by_shape: dict[object, Subset] = {}
    for subset in ranked:
        shapes = {terms[k].expression for k in subset if terms[k].size > 1}
        size = len({terms[k].expression for k in subset})
        if len(shapes) == 1 and size <= min(len(ranked[0]), 4):
            by_shape.setdefault(shapes.pop(), subset)
    return [*near, *list(by_shape.values())[: tries // 2]]


def _with(fills: Fills, hole: int, terms: tuple[Formula, ...]) -> Fills:
    return (*fills[:hole], terms, *fills[hole + 1 :])


def _key(fills: Fills) -> tuple:
    return tuple(frozenset(term.expression for term in terms) for terms in fills)
