"""Fit the constants of a user's own formula, with no starting values needed.

Each round draws starting values, solves exactly for the constants that enter linearly, and runs
Levenberg–Marquardt from each. Later rounds also keep the best fit and redraw one part of it, which
finds a second peak or cycle. The formula itself is never rewritten.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_many
from srtool.formula.expression import Call, Node, Product, Ref, Softmax, Sum, inputs_of, walk
from srtool.formula.formula import Formula
from srtool.formula.printing.text import node_text
from srtool.given.models import NamedModel
from srtool.given.optima import Optimum, distinct, in_calls, mirrors, phases, ranked, wrapped
from srtool.given.starting_values import Starts, constants_of, strongest_rates
from srtool.given.steps import scan, thresholds
from srtool.inference import Bounds
from srtool.inference.arrow import Objective, descend, diagonals, inverse
from srtool.inference.rows import GroupRows
from srtool.inference.separation import blurred
from srtool.likelihoods import LINKS, family_named
from srtool.likelihoods.exponential import ExponentialFamily

SEARCH_ROWS = 500
SPECTRUM_ROWS = 100_000
MOST_MERGED_ROWS = 20_000
DRAWS = 40
MOST_ROUNDS = 12
FINALISTS = 4
QUICK_DRAWS = 10
AGREEING_STARTS = 4


def fit_named(
    model: NamedModel, arguments: Sequence[Node], problem: Problem, quick: bool = False
) -> Formula:
    """A named model of the `arguments`, fitted within its conventions.

    A `quick` fit makes one short round, and fails if that ends outside them.
    """
    formula = model.formula(arguments)
    if not quick:
        return find_optima(formula, problem, bounds=model.conventions)[0][0]
    descent = _Descent(formula, problem, model.conventions, compiled=True)
    starts = Starts(formula, problem.x, problem.y)
    starts.rates = _rates(formula, problem.x, problem.y)
    draws = QUICK_DRAWS if set(formula.free) - set(descent.linear) else 1
    drawn = descent.solve_linear([starts.draw({}) for _ in range(draws)])
    if not (found := descent.run(drawn, 30, 1e-8, insist=False)):
        raise SrtoolError(f"the {model.title} model does not fit")
    return found[0][0]


def find_optima(
    formula: Formula,
    problem: Problem,
    start_names: Collection[str] = (),
    bounds: Bounds | None = None,
    rounds: int = MOST_ROUNDS,
) -> list[Optimum]:
    """The best few distinct optima, best first, with losses that only compare with each other."""
    if isinstance(formula.expression, Softmax):
        return [(_class_by_class(formula, problem, start_names), 0.0)]
    check_domain(formula, problem)
    if not formula.free:
        return [(formula, 0.0)]
    if len(problem.y) < len(formula.free):
        raise SrtoolError(
            f"the formula has {len(formula.free)} constants,"
            f" but there are only {len(problem.y)} rows"
        )
    bounds = bounds or Bounds.none(formula.size)
    whole = _Descent(formula, _distinct_rows(problem, formula.inputs), bounds)
    sample = _Descent(formula, whole.problem.take(_search_rows(whole.problem, formula)), bounds)
    started = {i: c.value for i, c in enumerate(formula.constants) if c.name in start_names}
    found = distinct(_explore(formula, started, sample, whole.problem, rounds), sample.problem.x)
    finalists = [f for f, loss in found[:FINALISTS] if loss <= max(2 * found[0][1], whole.floor)]
    if not (finished := whole.finish(finalists)):
        wanted = "finite value" if problem.family.is_quadratic else "possible value"
        raise SrtoolError(
            f"the formula has no {wanted} on some rows, whatever constants were tried;"
            " check its logarithms, roots and powers, or give other starting values"
        )
    best, loss = finished[0]
    values, angles = best.values, [i for i in phases(best, sample.problem.x) if i not in started]
    values[angles] = wrapped(values[angles])
    finished[0] = best.with_values(values) if bounds.hold(values) else best, loss
    return distinct(finished, sample.problem.x)


def _class_by_class(formula: Formula, problem: Problem, start_names: Collection[str]) -> Formula:
    """A start for the scores of several classes: each is the log odds against the first class."""
    assert isinstance(formula.expression, Softmax)
    problem, values = blurred(replace(problem, family=family_named("binary"))), formula.values
    positions = formula.with_values(range(formula.size))
    for code, score in enumerate(formula.expression.scores[1:], 1):
        pair, risk = problem.take(np.isin(problem.y, (0, code))), Call("logistic", score)
        if len(np.unique(pair.y)) == 2:
            found = find_optima(
                formula.with_expression(risk), replace(pair, y=np.sign(pair.y)), start_names
            )
            values[positions.with_expression(risk).values.astype(int)] = found[0][0].values
    return formula.with_values(values)


def mirror_images(formula: Formula, problem: Problem, bounds: Bounds) -> list[np.ndarray]:
    """Other values of the constants that draw the same curve."""
    rows = problem.take(_search_rows(problem, formula))
    curve = formula.evaluate(rows.x)
    if curve.ndim > 1 or not np.isfinite(curve).all():
        return []
    descent = _Descent(formula, Problem(rows.columns, rows.x, curve), bounds)
    found = descent.unbounded(descent.mirrors(formula), 100, 1e-15)
    same = [o for o in found if o[1] <= 1e4 * descent.floor and bounds.hold(o[0].values)]
    return [image.values for image, _ in distinct([(formula, 0.0), *same], rows.x)[1:]]


class _Descent:
    """Local fits of one formula to one set of rows. A search has `compiled` the kernels anyway."""

    def __init__(
        self, formula: Formula, problem: Problem, bounds: Bounds, compiled: bool = False
    ) -> None:
        self.formula, self.bounds, self.compiled = formula, bounds, compiled
        self.problem = problem = replace(problem, counts=problem.weights, sigma=None)
        self.escapes: Counter[str] = Counter()
        self._copies = cache(partial(GroupRows.whole, formula, problem))
        # Below this loss a fit is exact, and what is left is rounding.
        self.floor = 100 * self._copies(1).rounding * len(problem.y)
        self.body = formula.expression if problem.family.is_quadratic else formula.body
        self.linear = linear_constants(formula, self.body)

    @cached_property
    def _linear_problem(self) -> Problem:
        """The first round of iteratively reweighted least squares, on the scale of the body."""
        problem, family = self.problem, self.problem.family
        if family.is_quadratic:
            return problem
        if not isinstance(family, ExponentialFamily):
            level = family.with_best_shape(problem.outcome, problem.weights)[1]
            response, weights = family.working(problem.outcome, np.full(len(problem.y), level))
            is_inside = self.formula.link == LINKS[family.link].function
            response = response if is_inside else family.unlinked(response)
            return Problem(problem.columns, problem.x, response, problem.weights * weights)
        link = next(name for name, link in LINKS.items() if link.function == self.formula.link)
        family = family.with_link(link)
        # A first guess at each row's mean, off the edges of the family's support.
        near, level = problem.y, np.average(problem.y, weights=problem.weights)
        near = 0.9 * near + 0.1 * level if np.isin(near, family.support).any() else near
        weights = family.working(problem.outcome, family.linked(near)).weights
        return Problem(problem.columns, problem.x, family.linked(near), problem.weights * weights)

    def solve_linear(self, starts: Sequence[Formula]) -> list[Formula]:
        """Each start, with the best values of the constants that enter linearly."""
        if not (self.linear and starts):
            return list(starts)
        table = enumerate(self.formula.constants)
        held = tuple(replace(c, frozen=index not in self.linear) for index, c in table)
        rows = GroupRows.whole(Formula(self.body, held), self._linear_problem, len(starts))
        values = np.array([start.values for start in starts])
        gram, pull = rows.linearise(zeroed := values * ~rows.free)
        solved = zeroed + (inverse(gram) @ pull[:, :, None])[:, :, 0]
        return list(map(self.formula.with_values, np.where(diagonals(gram) > 0, solved, values)))

    def descended(
        self, starts: Sequence[Formula], bounds: Bounds, steps: int, tolerance: float
    ) -> list[Optimum]:
        if not starts:
            return []
        rows, values = self._copies(len(starts)), np.array([start.values for start in starts])
        _, values, losses = descend(Objective(rows, rows.free, bounds), values, steps, tolerance)
        return list(zip(map(self.formula.with_values, values), losses.tolist(), strict=True))

    def unbounded(self, starts: Sequence[Formula], steps: int, tolerance: float) -> list[Optimum]:
        if not self.compiled:
            found = self.descended(starts, Bounds.none(self.formula.size), steps, tolerance)
            return ranked(found, self.floor)
        rows = self.problem
        options: dict[str, Any] = {"family": rows.family, "steps": steps, "tolerance": tolerance}
        return ranked(refit_many(starts, rows.x, rows.outcome, rows.weights, **options), self.floor)

    def run(
        self,
        starts: Sequence[Formula],
        steps: int = 60,
        tolerance: float = 1e-9,
        insist: bool = True,
    ) -> list[Optimum]:
        """Optima within the bounds. A free descent is the faster and the less often stuck. Where it
        ends outside, the mirror images are tried, and then, to `insist`, the bounded descent.
        """
        found = self.unbounded(starts, steps, tolerance)
        if found and not self._is_inside(found[0]):
            found += self.unbounded(self.mirrors(found[0][0]), steps, tolerance)
        inside = ranked([optimum for optimum in found if self._is_inside(optimum)], self.floor)
        if not (found and insist) or (
            inside and inside[0][1] <= max(found[0][1] * 1.0001, self.floor)
        ):
            return inside
        # Rounds that keep ending at the same place outside have nothing new to offer.
        self.escapes[place := f"{found[0][1]:.5g}"] += len(starts) > 1
        if self.escapes[place] > 2 and len(starts) > 1:
            return inside
        fresh = [start for start in starts if self.bounds.hold(start.values)]
        outside = [optimum for optimum in found if not self._is_inside(optimum)]
        again = [formula for formula, _ in distinct(outside[:12], self.problem.x)[:3]] + fresh[:5]
        bounded = self.descended(again, self.bounds, steps, 1e-12 if len(starts) == 1 else 1e-7)
        return ranked(inside + bounded, self.floor)

    def mirrors(self, formula: Formula) -> list[Formula]:
        among = [index for index in formula.free if index not in self.linear]
        return self.solve_linear(list(mirrors(formula, among, self.problem.x)))

    def scan(self, best: Optimum) -> Optimum:
        def improve(starts: Sequence[Formula]) -> list[Optimum]:
            return self.run(self.solve_linear(starts), 20)

        return scan(best, self.problem.x, improve)

    def finish(self, finalists: Sequence[Formula]) -> list[Optimum]:
        found = [optimum for f in finalists for optimum in self.run([f], 1000, 1e-15)[:1]]
        if found and thresholds(found[0][0]):
            return self.run([self.scan(ranked(found, self.floor)[0])[0]], 1000, 1e-15)[:1]
        sound = [o for o in found if np.isfinite(o[0].evaluate(self.problem.x)).all()]
        return ranked(sound, self.floor)

    def _is_inside(self, optimum: Optimum) -> bool:
        return bool(self.bounds.hold(optimum[0].values))


def _explore(
    formula: Formula, started: dict[int, float], sample: _Descent, whole: Problem, rounds: int
) -> list[Optimum]:
    drawn, optima = set(formula.free) - set(started) - set(sample.linear), []
    own = [formula, *sample.solve_linear([formula])]
    if started or not drawn:
        optima = sample.run(own, steps=300)
        if not drawn and (optima or started):
            return optima
    starts = Starts(formula, sample.problem.x, sample.problem.y)
    parts = [part for node in walk(formula.expression) if (part := constants_of(node) & drawn)]
    wide, is_cyclic = whole.sample(SPECTRUM_ROWS), bool(in_calls(formula, "sin", "cos"))
    best, best_loss, idle = formula, np.inf, 0
    for turn in range(rounds + 1):
        found = np.isfinite(best_loss)
        if is_cyclic:
            missed = np.nan_to_num(wide.y - best.evaluate(wide.x)) if found else wide.y
            starts.rates = _rates(formula, wide.x, missed)
        draws = []
        for draw in range(DRAWS if turn else QUICK_DRAWS):
            kept = dict(started)
            if found and parts and draw % 2:
                part = parts[starts.random.integers(len(parts))]
                kept = {i: best.constants[i].value for i in formula.free if i not in part}
            draws.append(starts.draw(kept))
        # The exact solution may leave the family's support, or the bounds.
        tried = [*sample.solve_linear(draws), *draws[::8]]
        ends = sample.run(tried) if turn else sample.run([*tried, *own], steps=25)
        if not (optima := ranked([*optima, *ends], sample.floor)):
            continue
        optima[0] = sample.scan(optima[0])
        idle = idle + 1 if optima[0][1] > best_loss * (1 - 1e-4) and turn > 1 else 0
        best, best_loss = optima[0]
        if idle >= min(len(drawn), 4) or best_loss <= sample.floor:
            break
        if not (turn or is_cyclic) and _is_clear(ends, sample.problem):
            break
    if optima and not started:
        optima = ranked(optima + sample.run(sample.mirrors(best)), sample.floor)
    return optima


def _is_clear(ends: list[Optimum], problem: Problem) -> bool:
    """Whether many starts have reached one optimum, and it misses nothing along any input."""
    if sum(loss <= ends[0][1] * (1 + 1e-6) for _, loss in ends) < AGREEING_STARTS:
        return False
    formula = ends[0][0]
    residuals = GroupRows.whole(formula, problem).residuals(formula.values[None])
    along = (residuals[np.argsort(problem.x[:, i], kind="stable")] for i in formula.inputs)
    # Two standard errors of a correlation.
    chance = 2 * residuals @ residuals / np.sqrt(len(residuals))
    return not thresholds(formula) and all(each[1:] @ each[:-1] < chance for each in along)


def _rates(formula: Formula, x: np.ndarray, y: np.ndarray) -> dict[int, np.ndarray]:
    cyclic = {index for wave in in_calls(formula, "sin", "cos") for index in inputs_of(wave)}
    return {index: strongest_rates(x[:, index], y) for index in cyclic}


def _distinct_rows(problem: Problem, inputs: list[int]) -> Problem:
    """Sorted rows with repeats merged, so that neither order nor counting can sway the draws."""
    if len(problem.y) > MOST_MERGED_ROWS:
        return problem
    extras = [part for part in (problem.censored, problem.entry) if part is not None]
    cells = np.column_stack([problem.x[:, inputs], problem.y, *extras])
    order = np.lexsort(cells.T[::-1])
    first = np.flatnonzero(np.append(True, (cells[order[1:]] != cells[order[:-1]]).any(axis=1)))
    counts = np.add.reduceat(problem.weights[order], first)
    return replace(problem.take(order[first]), counts=counts, sigma=None)


def _search_rows(problem: Problem, formula: Formula) -> np.ndarray:
    """A random subset, with the extremes: a domain is most often left at an input's, and a narrow
    peak shows only in the target's.
    """
    x = problem.x
    if len(x) <= SEARCH_ROWS:
        return np.arange(len(x))
    by_target = np.argpartition(problem.y, (10, len(x) - 10))
    extremes = [pick(x[:, index]) for index in formula.inputs for pick in (np.argmin, np.argmax)]
    chosen = np.random.default_rng(0).choice(len(x), SEARCH_ROWS, replace=False)
    return np.union1d(chosen, [*extremes, *by_target[:10], *by_target[-10:]])


def check_domain(formula: Formula, problem: Problem) -> None:
    """Name the smallest part that has no value on some rows, whatever the free constants are."""
    # Infinity inside a formula may do no harm, as in exp(-1/x) at 0.
    whole = formula.evaluate(problem.x)
    if np.isfinite(whole).all():
        return
    for node in reversed(list(walk(formula.expression))):
        if constants_of(node) & set(formula.free):
            continue
        values = formula.evaluate(problem.x, node)
        if lost := int((~np.isfinite(values) & ~np.isfinite(whole)).sum()):
            part = node_text(formula, node, problem.columns)
            raise SrtoolError(f"{part} has no finite value on {lost:,} of {len(values):,} rows")


def linear_constants(formula: Formula, node: Node) -> list[int]:
    """Free constants in which, taken together, the node is linear."""
    linear: list[int] = []
    for index in formula.free:
        if _degree(node, {*linear, index}) == 1:
            linear.append(index)
    return linear


def _degree(node: Node, constants: set[int]) -> int:
    """0 if the node is free of the constants, 1 if it is linear in them, and more otherwise."""
    match node:
        case Ref(index):
            return int(index in constants)
        case Sum(terms):
            return max(_degree(term, constants) for term in terms)
        case Product(factors):
            return sum(_degree(factor, constants) for factor in factors)
    return 2 if constants_of(node) & constants else 0
