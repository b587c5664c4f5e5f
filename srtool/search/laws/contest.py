"""The contest between the guided search's choice and the laws, and the front that results."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian, refit, refit_to
from srtool.formula.dimensions import units_needed
from srtool.formula.expression import Call, Input, Number, multiply, walk, without_guards
from srtool.formula.formula import Formula
from srtool.formula.simplify import simplify
from srtool.likelihoods import family_named, r_squared
from srtool.model.records import Entry, Step
from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.finish.snapping import snapped
from srtool.search.laws.curves import with_sharp_steps
from srtool.search.laws.length import (
    Candidate,
    Criterion,
    Length,
    skips_over_a_wave,
    uses_only,
    with_relatives,
)
from srtool.search.rows import search_subset
from srtool.search.settings import Found, Settings

# A fit that leaves more than this share of the variance is noisy.
CLEAN = 0.02
# In nats: by how much the best of very many laws must win, and what is no difference.
_MARGIN, _TIE = 6.0, 1.5
_UNIT_PRICE = 2.5
_JUDGED_ROWS = 4000
_MOST_PARTS = 14


class Contest:
    """The `holder` is the guided search's choice, and the `leader` the shortest so far."""

    def __init__(
        self, chosen: Formula, problem: Problem, settings: Settings, order: int | None
    ) -> None:
        self.problem = problem = problem.take(search_subset(problem, _JUDGED_ROWS, settings.seed))
        self.settings, self.functions = settings, with_relatives(settings.constraints.functions)
        rescales = settings.chooses_family or problem.family.name != "normal"
        self.criterion = Criterion(problem, rescales and problem.sigma is None, order)
        self.holder = Candidate(Formula(without_guards(chosen.expression), chosen.constants))
        self.leader, self.length = self.holder, self.criterion(self.holder)
        self._first = self.length
        # Rows that share their noise are worth fewer than the criterion takes them for.
        self._is_dependent = any(v is not None for v in (order, problem.groups, problem.position))

    @property
    def gain(self) -> float:
        """The leader's, in nats a row."""
        return (self._first.nats - self.length.nats) / len(self.problem.y)

    def errors(self, x: np.ndarray, y: np.ndarray, formula: Formula | None = None) -> np.ndarray:
        """The leader's, or another formula's, on the scale where they are even."""
        scale, prediction = self.length.scale, (formula or self.leader.formula).evaluate(x)
        return np.arcsinh(y / scale) - np.arcsinh(prediction / scale)

    def structure(
        self, inputs: list[int], formula: Formula | None = None, sizes: bool = False
    ) -> float:
        """The rank correlation between nearest neighbours of the errors, or of their `sizes`. It is
        0 if it may be luck.
        """
        x, y = self.problem.x, self.problem.y
        distinct = np.unique(x[:, inputs], axis=0, return_index=True)[1][:: -(-len(y) // 1000)]
        if len(distinct) < 4 or self.length.is_exact:
            return 0.0
        places = x[distinct][:, inputs].argsort(axis=0).argsort(axis=0)
        errors = self.errors(x[distinct], y[distinct], formula)
        ranks = (np.abs(errors) if sizes else errors).argsort().argsort()
        shared = np.corrcoef(ranks, ranks[KDTree(places).query(places, [2])[1][:, 0]])[0, 1]
        return float(shared) if shared > max(0.15, 3.5 / np.sqrt(len(distinct))) else 0.0

    def enter(self, candidate: Candidate) -> None:
        """Fit it under the noise that suits it, snap and shorten it, and see if it leads."""
        length = self.criterion(candidate)
        if length.nats == np.inf:
            return
        evened, rows = self.criterion.evened(candidate.formula, length.scale)
        evened = refit_to(evened, rows, steps=60, tolerance=1e-9)[0]
        candidate = replace(candidate, formula=candidate.formula.with_values(evened.values))
        length = self.criterion(candidate)
        # Snapping can save no more than the price of the formula.
        if length.nats - self.criterion.price(candidate) > self.length.nats:
            return
        if candidate.name is None:
            evened, rows = self.criterion.evened(candidate.formula, length.scale)
            evened = snapped(evened, rows, len(rows.y))
            if not isinstance(evened.expression, Call):
                return
            node = multiply(Number(length.scale), evened.expression.argument)
            candidate = Candidate(simplify(Formula(node, evened.constants), rows.x))
            length = self.criterion(candidate)
        extra = _UNIT_PRICE * (self._units_needed(candidate) - self._units_needed(self.leader))
        if length.nats + extra < self.length.nats and self._may_lead(candidate, length):
            self.leader, self.length = candidate, length

    def _units_needed(self, candidate: Candidate) -> int:
        columns, unit = self.problem.columns, self.problem.unit
        return units_needed(candidate.formula, columns, unit) if unit else 0

    def _may_lead(self, candidate: Candidate, length: Length) -> bool:
        formula, problem, constraints = candidate.formula, self.problem, self.settings.constraints
        holder, gain = self.holder.formula, self._first.nats - length.nats
        harm = self.criterion.in_family(formula) - self.criterion.in_family(holder)
        if length.is_exact:
            is_clear = True
        elif skips_over_a_wave(formula, problem.x) or (
            # A long product that merely matches the holder is a patchwork too, and a wilder one.
            _parts(candidate) > _MOST_PARTS and 2 * length.unexplained > self._first.unexplained
        ):
            is_clear = False
        elif length.unexplained < CLEAN:
            is_shorter = bool(candidate.name) or len(formula.free) < len(holder.free)
            is_clear = harm < gain and (is_shorter or gain > _MARGIN)
        elif candidate.name:
            # A name must tell the whole story. It wins a tie with a patchwork, but not with a line.
            is_plain = holder.size < 4 and not any(isinstance(n, Call) for n in walk(holder.body))
            is_clear = harm < (-_TIE if is_plain else _TIE) and not self.structure(
                formula.inputs, formula
            )
        else:
            is_clear = harm < -_MARGIN and not self._is_dependent
        return bool(
            is_clear
            and uses_only(formula.expression, self.functions)
            and len(formula.constituents) <= (self.settings.max_terms or np.inf)
            and not (constraints.strict_units and self._units_needed(candidate))
            and not unmet(with_guards(formula, problem), constraints, problem.columns)
        )

    def amended(self, found: Found, problem: Problem) -> Found:
        """With the leader as the choice, fitted to all rows but the wild ones that it misses."""
        formula, scale, name = self.leader.formula, self.length.scale, self.leader.name
        errors = np.abs(self.errors(problem.x, problem.y))
        largest = max(np.delete(errors, found.wild_rows).max(), 1e-12)
        wild = tuple(row for row in found.wild_rows if not errors[row] < 3 * largest)
        family = problem.family.with_link("identity")
        problem = problem.take(np.delete(np.arange(len(problem.y)), wild))
        if family.name in ("normal", "relative") and self.settings.chooses_family:
            is_relative = problem.y.min() > 0 and scale < np.median(problem.y)
            family = family_named("relative" if is_relative else "normal", "identity")
        if len(problem.y) > _JUDGED_ROWS:
            formula = with_sharp_steps(formula, problem)
        problem = replace(problem, family=family)
        if family.name == "normal":
            # Weights from the prediction make it the mean, where a fit of asinh gives the median.
            weights = problem.weights / (1 + (formula.evaluate(problem.x) / scale) ** 2)
            formula, loss = refit(formula, problem.x, problem.y, weights, steps=10)
        else:
            formula, loss = refit_to(formula, problem, steps=0 if self.length.is_exact else 20)
        if loss == np.inf or formula.evaluate(problem.x).min() < family.support[0]:
            return found
        if not self.length.is_exact and _has_run_away(formula, self.problem):
            return found
        formula = with_guards(formula, problem)
        if unmet(formula, self.settings.constraints, problem.columns):
            return found
        r2 = r_squared(problem.y, formula.evaluate(problem.x), problem.weights)
        step = Step("law", name or "a product of powers and factors", (), formula.size, r2, r2)
        smaller = [entry for entry in found.front if entry.formula.size < formula.size]
        larger = [e for e in found.front if e.formula.size > formula.size and e.train_r2 > r2]
        front = (*smaller, Entry(formula, r2, (step,), name=name), *larger)
        return replace(found, front=front, chosen=len(smaller), wild_rows=wild, family=family)


def _parts(candidate: Candidate) -> int:
    """The constants and the mentions of inputs, in a form with no name."""
    mentions = sum(isinstance(node, Input) for node in walk(candidate.formula.expression))
    return 0 if candidate.name else mentions + len(candidate.formula.free)


def _has_run_away(formula: Formula, problem: Problem) -> bool:
    """Whether some constant has grown so large that its value no longer matters."""
    noise = np.median(np.abs(problem.y - formula.evaluate(problem.x)))
    slopes = np.nan_to_num(np.abs(jacobian(formula, problem.x))).max(axis=0)
    return bool(np.any(slopes * np.maximum(np.abs(formula.values[formula.free]), 1) < 1e-6 * noise))
