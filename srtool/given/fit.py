"""Fit the constants of a user's own formula, with no starting values needed.

Each round draws starting values, solves exactly for the constants that enter linearly, and runs
Levenberg–Marquardt from each. Later rounds also keep the best fit and redraw one part of it, which
finds a second peak or cycle. The formula itself is never rewritten.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian, refit_many
from srtool.formula.expression import Node, Product, Ref, Sum, inputs_of, walk
from srtool.formula.formula import Formula
from srtool.formula.printing.text import node_text
from srtool.given.models import NamedModel
from srtool.given.optima import Optimum, distinct, in_calls, mirrors, phases, ranked, wrapped
from srtool.given.starting_values import Starts, constants_of, strongest_rates
from srtool.given.steps import scan, thresholds
from srtool.inference import Bounds
from srtool.inference.arrow import Objective, descend
from srtool.inference.rows import GroupRows

SEARCH_ROWS = 500
SPECTRUM_ROWS = 100_000
DRAWS = 40
MOST_ROUNDS = 12
FINALISTS = 4
QUICK_DRAWS = 10


def fit_given(formula: Formula, problem: Problem, start_names: Collection[str] = ()) -> Formula:
    """The best fit found. The constants in `start_names` always start from their own values."""
    return find_optima(formula, problem, start_names)[0][0]


def fit_named(
    model: NamedModel, arguments: Sequence[Node], problem: Problem, quick: bool = False
) -> Formula:
    """A named model of the `arguments`, fitted within its conventions.

    A `quick` fit makes one short round, and fails if that ends outside them.
    """
    formula = model.formula(arguments)
    if not quick:
        return find_optima(formula, problem, bounds=model.conventions)[0][0]
    descent = _Descent(formula, problem, model.conventions)
    starts = Starts(formula, problem.x, problem.y)
    starts.rates = _rates(formula, problem.x, problem.y)
    draws = QUICK_DRAWS if set(formula.free) - set(descent.linear) else 1
    drawn = [descent.solve_linear(starts.draw({})) for _ in range(draws)]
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
        wanted = "possible value" if problem.family.name != "normal" else "finite value"
        raise SrtoolError(
            f"the formula has no {wanted} on some rows, whatever constants were tried;"
            " check its logarithms, roots and powers, or give other starting values"
        )
    best, loss = finished[0]
    values, angles = best.values, [i for i in phases(best, sample.problem.x) if i not in started]
    values[angles] = wrapped(values[angles])
    finished[0] = best.with_values(values) if bounds.hold(values) else best, loss
    return distinct(finished, sample.problem.x)


def mirror_images(formula: Formula, problem: Problem, bounds: Bounds) -> list[np.ndarray]:
    """Other values of the constants that draw the same curve."""
    rows = problem.take(_search_rows(problem, formula))
    curve = formula.evaluate(rows.x)
    if not np.isfinite(curve).all():
        return []
    descent = _Descent(formula, Problem(rows.columns, rows.x, curve), bounds)
    found = descent.unbounded(descent.mirrors(formula), 100, 1e-15)
    same = [o for o in found if o[1] <= 1e4 * descent.floor and bounds.hold(o[0].values)]
    return [image.values for image, _ in distinct([(formula, 0.0), *same], rows.x)[1:]]


class _Descent:
    """Local fits of one formula to one set of rows."""

    def __init__(self, formula: Formula, problem: Problem, bounds: Bounds) -> None:
        self.problem, self.bounds, self.weights = problem, bounds, problem.weights
        self.escapes: Counter[str] = Counter()
        y, family = problem.y, problem.family
        # Below this loss a fit is exact, and what is left is rounding.
        spread = family.variance(np.average(y, weights=self.weights))
        self.floor = (1e-22 if family.name == "normal" else 1e-14) * float(
            self.weights @ (y * y) / max(spread, 1e-300)
        )
        # A first guess at each row's mean, off the edges of the family's support.
        level = np.average(y, weights=self.weights)
        near = y if family.name in ("normal", "relative") else 0.9 * y + 0.1 * level
        self.body, self.goal = formula.expression, near
        precision = self.weights / np.maximum(family.variance(near), 1e-300)
        if family.name != "normal" and formula.link:
            link = replace(family, link="log" if formula.link == "exp" else "logit")
            self.body, self.goal = formula.body, link.linked(near)
            precision = precision * (near if formula.link == "exp" else near * (1 - near)) ** 2
        self.roots = np.sqrt(precision)
        self.linear = linear_constants(formula, self.body)

    def solve_linear(self, formula: Formula) -> Formula:
        if not self.linear:
            return formula
        values, x = formula.values, self.problem.x
        values[self.linear] = 0.0
        rest = replace(formula.with_values(values), expression=self.body)
        with np.errstate(all="ignore"):
            places = [formula.free.index(i) for i in self.linear]
            basis = jacobian(rest, x)[:, places] * self.roots[:, None]
            wanted = (self.goal - rest.evaluate(x)) * self.roots
            if not (np.isfinite(basis).all() and np.isfinite(wanted).all()):
                return formula
            sizes = np.abs(basis).max(axis=0)
            sizes[sizes == 0] = 1.0
            values[self.linear] = np.linalg.lstsq(basis / sizes, wanted)[0] / sizes
        return formula.with_values(values)

    def unbounded(self, starts: Sequence[Formula], steps: int, tolerance: float) -> list[Optimum]:
        x, y, family = self.problem.x, self.problem.y, self.problem.family
        found = refit_many(
            starts, x, y, self.weights, family=family, steps=steps, tolerance=tolerance
        )
        return ranked(found, self.floor)

    def run(
        self,
        starts: Sequence[Formula],
        steps: int = 60,
        tolerance: float = 1e-13,
        insist: bool = True,
    ) -> list[Optimum]:
        """Optima within the bounds. The fast kernels know none, so where they end outside, the
        mirror images are tried, and then, to `insist`, the slower bounded descent.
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
        rows = GroupRows.whole(again[0], self.problem, len(again))
        objective = Objective(rows, rows.free, self.bounds)
        _, values, losses = descend(
            objective,
            np.array([f.values for f in again]),
            steps,
            1e-12 if len(starts) == 1 else 1e-7,
        )
        losses *= self.weights.sum() / rows.sums(rows.weights)
        bounded = [(again[0].with_values(v), float(x)) for v, x in zip(values, losses, strict=True)]
        return ranked(inside + bounded, self.floor)

    def mirrors(self, formula: Formula) -> list[Formula]:
        among = [index for index in formula.free if index not in self.linear]
        return [self.solve_linear(start) for start in mirrors(formula, among, self.problem.x)]

    def scan(self, best: Optimum) -> Optimum:
        def improve(starts: Sequence[Formula]) -> list[Optimum]:
            return self.run([self.solve_linear(start) for start in starts], 20)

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
    optima = sample.run([formula, sample.solve_linear(formula)], steps=300)
    drawn = set(formula.free) - set(started) - set(sample.linear)
    if not drawn and (optima or started):
        return optima
    starts = Starts(formula, sample.problem.x, sample.problem.y)
    parts = [part for node in walk(formula.expression) if (part := constants_of(node) & drawn)]
    wide = whole.take(np.random.default_rng(0).permutation(len(whole.y))[:SPECTRUM_ROWS])
    best, best_loss, idle = formula, np.inf, 0
    for _ in range(rounds):
        found = np.isfinite(best_loss)
        missed = np.nan_to_num(wide.y - best.evaluate(wide.x)) if found else wide.y
        starts.rates = _rates(formula, wide.x, missed)
        candidates = []
        for draw in range(DRAWS):
            kept = dict(started)
            if found and parts and draw % 2:
                part = parts[starts.random.integers(len(parts))]
                kept = {i: best.constants[i].value for i in formula.free if i not in part}
            start = starts.draw(kept)
            solved = sample.solve_linear(start)
            # The exact solution may leave the family's support, or the bounds.
            candidates += [solved] if draw % 8 else [solved, start]
        optima = ranked([*optima, *sample.run(candidates)], sample.floor)
        if not optima:
            continue
        optima[0] = sample.scan(optima[0])
        idle = idle + 1 if optima[0][1] > best_loss * (1 - 1e-4) else 0
        best, best_loss = optima[0]
        if idle >= min(len(drawn), 4) or best_loss <= sample.floor:
            break
    if optima and not started:
        optima = ranked(optima + sample.run(sample.mirrors(best)), sample.floor)
    return optima


def _rates(formula: Formula, x: np.ndarray, y: np.ndarray) -> dict[int, np.ndarray]:
    cyclic = {index for wave in in_calls(formula, "sin", "cos") for index in inputs_of(wave)}
    return {index: strongest_rates(x[:, index], y) for index in cyclic}


def _distinct_rows(problem: Problem, inputs: list[int]) -> Problem:
    """Sorted rows with repeats merged, so that neither order nor counting can sway the draws."""
    if len(problem.y) > SPECTRUM_ROWS:
        return problem
    cells = np.column_stack([problem.x[:, inputs], problem.y])
    _, first, group = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    return replace(problem.take(first), counts=np.bincount(group, problem.weights), sigma=None)


def _search_rows(problem: Problem, formula: Formula) -> np.ndarray:
    """A random subset, with the extremes: a domain is most often left at an input's, and a narrow
    peak shows only in the target's.
    """
    x, by_target = problem.x, np.argsort(problem.y)
    extremes = [pick(x[:, index]) for index in formula.inputs for pick in (np.argmin, np.argmax)]
    chosen = np.random.default_rng(0).permutation(len(x))[:SEARCH_ROWS]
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
