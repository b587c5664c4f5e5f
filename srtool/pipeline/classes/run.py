"""From rows with class codes to a front of formulas for the classes' probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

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
MOST_ENTRIES = 12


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
    front = tuple(Entry(formula, brier_skill(formula, problem)) for formula in joint)
    ordered = max(searches, key=lambda found: found.memory, default=Found((), 0))
    stopped = next((found.stop_reason for found in searches if found.stop_reason), None)
    chosen = len(front) - 1
    return Found(front, chosen, (), ordered.order, ordered.memory, (), stopped, problem.family)


def fit_jointly(
    problem: Problem, classes: int, searched: Sequence[Formula], most_terms: int | None
) -> list[Formula]:
    """Formulas of rising size, on the plain inputs and the constituents of the `searched` ones."""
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
    return [pool.formula(path[place][0]) for place in places]


def _sample(problem: Problem, sizes: np.ndarray, seed: int) -> Problem:
    """About `MOST_ROWS` rows. Common classes lose the most, and their rows then count for more."""
    if len(problem.y) <= MOST_ROWS:
        return problem
    chances = np.minimum(MOST_ROWS / np.count_nonzero(sizes) / sizes[problem.y.astype(int)], 1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)
    counts = (problem.weights / chances)[rows]
    return replace(problem.take(rows), counts=counts / counts.mean())


def brier_skill(formula: Formula, problem: Problem) -> float:
    """R², with the classes' indicators as the target."""
    chances, weights = formula.evaluate(problem.x), problem.weights
    shares = np.eye(chances.shape[1])[problem.y.astype(int)]
    total = weights @ (shares - np.average(shares, axis=0, weights=weights)) ** 2
    return float(1 - (weights @ (shares - chances) ** 2).sum() / (total.sum() or 1.0))
