"""From rows with class codes to a front of formulas for the classes' probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import rel_entr

from srtool.fitting.problem import Problem
from srtool.formula.formula import Formula
from srtool.likelihoods import family_named
from srtool.model.records import Entry
from srtool.pipeline.classes.multinomial import imitations, shrunk_regression
from srtool.pipeline.classes.pool import gather
from srtool.search.settings import Found

# A class with fewer rows has only the others' constituents and the plain inputs.
FEWEST_TO_SEARCH = 8
# The joint fit costs rows times coefficients squared.
MOST_ROWS, MOST_COEFFICIENTS = 8000, 700
# The shortest formula is chosen that adds no more than this share to the log loss, or this
# much in all where the classes are nearly separable.
TOLERANCE, LEAST = 0.005, 0.4
# The share of a fit on the plain inputs, where the constituents do no better than they.
# It is halved where they gain `LUCK` in log-likelihood for each class.
PLAIN_SHARE, LUCK = 0.35, 10.0
# A search's own formula for two classes stays, unless the joint fit expects to gain this much.
WORTH_A_CHANGE = 1.0
MOST_ENTRIES = 12


@dataclass(frozen=True, eq=False)
class Joint:
    """Formulas of rising size, of which the last is the choice, and the `chances` they imitate."""

    front: list[Formula]
    chances: np.ndarray
    weights: np.ndarray

    def loss(self, formula: Formula, x: np.ndarray) -> float:
        """The log-likelihood that a formula is expected to give away, if `chances` are right."""
        return float(self.weights @ rel_entr(self.chances, _chances(formula, x)).sum(axis=1))


def find_classes(
    problem: Problem,
    classes: int,
    search: Callable[[Sequence[Problem]], Sequence[Found]],
    most_terms: int | None,
    seed: int,
) -> Found:
    """`problem.y` has codes below `classes`, of which some may be absent.

    `search` finds a front for each of some yes-or-no problems.
    """
    codes, binary = problem.y.astype(int), family_named("binary")
    sizes = np.bincount(codes, minlength=classes)
    common = np.flatnonzero(np.minimum(sizes, len(codes) - sizes) >= FEWEST_TO_SEARCH)
    searches = search([replace(problem, y=1.0 * (codes == c), family=binary) for c in common])
    formulas = [found.front[found.chosen].formula for found in searches]
    joint = fit_jointly(_sample(problem, sizes, seed), classes, formulas, most_terms)
    front = tuple(Entry(formula, brier_skill(formula, problem)) for formula in joint.front)
    ordered = max(searches, key=lambda found: found.memory, default=Found((), 0))
    stopped = next((found.stop_reason for found in searches if found.stop_reason), None)
    chosen = len(front) - 1
    return Found(front, chosen, (), ordered.order, ordered.memory, (), stopped, problem.family)


def with_weak_inputs(found: Found, problem: Problem, most_terms: int | None) -> Found:
    """A search for yes or no, with the inputs that tell too little to pay their way one by one.

    A yes or no carries so little information that many real effects stay below the search's price.
    Shrunk together they still help. The rows must be independent, or chance would pass for them.
    """
    is_dependent = any(part is not None for part in (problem.groups, problem.position, found.order))
    if is_dependent or found.outliers or found.stop_reason or len(problem.y) > MOST_ROWS:
        return found
    searched = found.front[found.chosen]
    joint = fit_jointly(problem, 2, [searched.formula], most_terms)
    formula = joint.front[-1]
    if joint.loss(searched.formula, problem.x) < joint.loss(formula, problem.x) + WORTH_A_CHANGE:
        return found
    r2 = brier_skill(formula, problem)
    lineage = searched.lineage_to(formula, r2, "shrink", "all inputs together")
    return found.with_choice(Entry(formula, r2, lineage))


def fit_jointly(
    problem: Problem, classes: int, searched: Sequence[Formula], most_terms: int | None
) -> Joint:
    """On the plain inputs, and the constituents of the `searched` formulas."""
    shares = np.eye(classes)[problem.y.astype(int)]
    weights = problem.weights * (1 if problem.counts is None else problem.counts.mean())
    pool, inputs = (
        gather(problem, formulas, shares, MOST_COEFFICIENTS // classes)
        for formulas in (searched, [])
    )
    full, loss = shrunk_regression(pool.design, shares, weights, pool.groups, pool.is_found)
    # The searches have seen every row, so even left-out rows flatter their constituents.
    plain, plain_loss = shrunk_regression(
        inputs.design, shares, weights, inputs.groups, inputs.is_found
    )
    share = PLAIN_SHARE / (1 + (max(plain_loss - loss, 0) / (LUCK * classes)) ** 2)
    chances = (1 - share) * full.chances + share * plain.chances

    path = list(imitations(full, chances, most_terms))[::-1]
    chosen = next(
        place for place, (_, lost) in enumerate(path) if lost <= max(TOLERANCE * loss, LEAST)
    )
    places = np.unique(np.linspace(0, chosen, min(chosen + 1, MOST_ENTRIES)).round().astype(int))
    return Joint([pool.formula(path[place][0]) for place in places], chances, weights)


def _sample(problem: Problem, sizes: np.ndarray, seed: int) -> Problem:
    """About `MOST_ROWS` rows. Common classes lose the most, and their rows then count for more."""
    if len(problem.y) <= MOST_ROWS:
        return problem
    chances = np.minimum(MOST_ROWS / np.count_nonzero(sizes) / sizes[problem.y.astype(int)], 1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)
    counts = (problem.weights / chances)[rows]
    return replace(problem.take(rows), counts=counts / counts.mean())


def _chances(formula: Formula, x: np.ndarray) -> np.ndarray:
    chances = formula.evaluate(x)
    return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])


def brier_skill(formula: Formula, problem: Problem) -> float:
    return skill_of(_chances(formula, problem.x), problem)


def skill_of(chances: np.ndarray, problem: Problem) -> float:
    """R², with the classes' indicators as the target. `chances` are rows by classes."""
    truth, weights = problem.y[:, None] == np.arange(chances.shape[1]), problem.weights
    total = (weights @ (truth - np.average(truth, 0, weights)) ** 2).sum()
    return float(1 - (weights @ (truth - chances) ** 2).sum() / total) if total else 0.0
