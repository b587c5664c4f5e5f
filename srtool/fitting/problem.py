"""The rows that a formula is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srtool.columns import Column
from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL, Likelihood, Outcome, r_squared


@dataclass(frozen=True, eq=False)
class Problem:
    """Encoded rows by columns, all finite. Each optional array has one value a row.

    `counts` are positive and say how many rows each row stands for. `sigma` are error bars, which
    set relative precision only. `groups` are integer codes of subjects or sites.
    `position` numbers the rows along the table, if their errors are
    alike in that order and no input tells it. `unit` is the target's. `censored` and `entry` are as
    in an `Outcome`.
    """

    columns: tuple[Column, ...]
    x: np.ndarray
    y: np.ndarray
    counts: np.ndarray | None = None
    sigma: np.ndarray | None = None
    groups: np.ndarray | None = None
    family: Likelihood = NORMAL
    position: np.ndarray | None = None
    unit: str | None = None
    censored: np.ndarray | None = None
    entry: np.ndarray | None = None

    @property
    def outcome(self) -> Outcome:
        precision = 1.0 if self.sigma is None else self.sigma**-2.0
        return Outcome(self.y, precision, self.censored, self.entry)

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight in the loss, with a mean of 1."""
        weights = np.ones(len(self.y)) if self.counts is None else self.counts
        if self.sigma is not None:
            weights = weights * (self.sigma.min() / self.sigma) ** 2
        return weights / weights.mean()

    def r_squared(self, prediction: np.ndarray) -> float:
        """Where a formula's value is no estimate of the target, the share that it explains."""
        if self.family.estimates_target:
            return r_squared(self.y, prediction, self.weights)
        return self.family.explained(self.outcome, prediction, self.weights)

    def unexplained(self, formula: Formula) -> float:
        """The formula's deviance over a constant's: infinite if a prediction is impossible."""
        share = 1 - self.family.explained(self.outcome, formula.evaluate(self.x), self.weights)
        return share if share < np.inf else np.inf

    def sample(self, most: int, seed: int = 0) -> "Problem":
        """At most `most` rows, drawn by lot, in their order."""
        if len(self.y) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self.y), most, False)))

    def take(self, rows: np.ndarray) -> "Problem":
        arrays = ("y", "counts", "sigma", "groups", "position", "censored", "entry")
        taken = {name: a[rows] for name in arrays if (a := getattr(self, name)) is not None}
        return replace(self, x=take_rows(self.x, rows), **taken)

    def without(self, rows: Sequence[int] | np.ndarray) -> "Problem":
        return self.take(np.delete(np.arange(len(self.y)), rows)) if len(rows) else self


def take_rows(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`x[rows]`, with each column in one piece, as formulas read them."""
    return x.T.take(np.arange(len(x))[rows], axis=1).T
