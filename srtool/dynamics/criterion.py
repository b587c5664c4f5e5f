"""How fitted systems are ranked, within one form."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from srtool.dynamics.forms import Form, Solution
from srtool.dynamics.smoothing import independent_share
from srtool.dynamics.template import Fills
from srtool.formula.formula import Formula

Array = np.ndarray

# However alike a state's errors are, they are worth this many independent ones.
_LEAST_ROWS = 25
# Errors beyond this share of a long record's variance are worth more: a term is still missing.
_VISIBLE = 0.003


@dataclass(frozen=True, eq=False)
class Candidate:
    """`price` is twice the code length of its terms, and `rates` are the filled template."""

    fills: Fills
    solution: Solution
    price: float

    @property
    def rates(self) -> Formula:
        return self.solution.rates


class Criterion:
    """Minus twice the log evidence, by Schwarz's approximation, with a variance for each state.

    Errors that are alike from one value to the next, as the `reference` residuals show them to be,
    are worth fewer rows. So a system that misses the truth slightly earns no long tail of terms.
    """

    def __init__(self, form: Form, reference: Array) -> None:
        self.form, self.rows = form, np.zeros(form.runs.states)
        for state in np.unique(form.state):
            own = form.state == state
            count, least = int(own.sum()), _LEAST_ROWS
            if np.mean(reference[own] ** 2) > _VISIBLE * np.var(form.y[own]):
                least = max(least, min(count // 10, 4 * _LEAST_ROWS))
            worth = count * independent_share((reference / form.sigma)[own])
            self.rows[state] = max(worth, min(count, least))
        self.per_constant = float(np.log(self.rows.sum()))

    @np.errstate(over="ignore")
    def variances(self, residuals: Array) -> Array:
        form, states = self.form, len(self.rows)
        squares = (residuals**2 + form.floor**2) / form.sigma**2
        counts = np.bincount(form.state, minlength=states)
        return np.where(counts, np.bincount(form.state, squares, states) / np.maximum(counts, 1), 1)

    def misfit(self, residuals: Array) -> float:
        return float(self.rows @ np.log(self.variances(residuals)))

    def __call__(self, candidate: Candidate) -> float:
        return self.misfit(candidate.solution.residuals) + self.price(candidate)

    def price(self, candidate: Candidate) -> float:
        count = len(candidate.rates.free)
        # Hurvich and Tsai's correction, where the rows are few.
        constants = count * (self.per_constant + 2 * count / max(self.rows.sum() - count - 1, 1))
        return constants + candidate.price


def criterion_of(form: Form, candidates: Iterable[Candidate]) -> Criterion:
    """With the closest fit as the reference."""
    residuals = [candidate.solution.residuals for candidate in candidates]
    return Criterion(form, min(residuals, key=Criterion(form, residuals[0]).misfit))
