"""A model together with the rows of a table that it can be explained on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from srtool.columns import Column, encode
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem, take_rows
from srtool.fitting.series import with_row_order
from srtool.formula.expression import Node
from srtool.formula.formula import Formula
from srtool.inference import Fit, settled_fit
from srtool.inference.searched import unshrunk
from srtool.inference.wald import Wald
from srtool.interpret.fingerprint import fitted_rows
from srtool.likelihoods import Outcome, r_squared
from srtool.model.model import Model
from srtool.model.terms import constituents

# An analysis takes few rows if it refits or goes over them for each constant, many if it does so
# for each input, and most for a mean or a quantile.
FEW_ROWS, MANY_ROWS, MOST_ROWS = 2000, 10_000, 100_000
# Propagating errors evaluates the formula twice for each constant.
MOST_UNCERTAIN_CONSTANTS = 120
# On many rows a refit starts so near its optimum, and each step costs so much, that it takes two.
REFIT_STEPS = 25
# Constants that move by less than this many standard errors keep their covariance.
SLIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Sample:
    """Encoded rows. `y` is on the formula's scale, or None if the table has no target. An absent
    input is NaN in `x`.

    `rows` are their positions in the table. `counts` say how many rows each stands for, and
    `weights` also hold `sigma`, which comes from the error bars or the denominators.
    `hours` has the full timestamps of the inputs that the formula sees only as a time of day.
    `is_training` if these are the very rows that the formula was fitted to. `censored` and `entry`
    are as in an `Outcome`.
    """

    model: Model
    rows: np.ndarray
    x: np.ndarray
    y: np.ndarray | None
    counts: np.ndarray
    sigma: np.ndarray | None
    weights: np.ndarray
    groups: np.ndarray | None
    hours: dict[int, np.ndarray]
    is_training: bool = False
    censored: np.ndarray | None = None
    entry: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def has_softmax(self) -> bool:
        return len(self.model.classes) > 2

    @property
    def constituents(self) -> dict[int, Node]:
        return constituents(self.model.formula)

    @property
    def fitted_by(self) -> int | None:
        """The input whose groups have constants of their own."""
        estimates = self.model.estimates
        return estimates.groups.column if estimates and estimates.groups else None

    @cached_property
    def prediction(self) -> np.ndarray:
        """Under a softmax, rows by classes."""
        return self.model.formula.evaluate(self.x)

    @cached_property
    def residual(self) -> np.ndarray:
        if self.y is None or self.has_softmax:
            raise SrtoolError(f"this needs a numeric target, {self.model.target!r}, in the data")
        return self.y - self.prediction

    @cached_property
    def r2(self) -> float | None:
        if self.y is None or self.has_softmax or not np.ptp(self.y):
            return None
        if self.censored is not None or not self.model.family.estimates_target:
            return self.explained
        return r_squared(self.y, self.prediction, self.weights)

    @cached_property
    def explained(self) -> float | None:
        """The share of the family's deviance that the formula removes."""
        if self.y is None or not np.ptp(self.y):
            return None
        if not self.has_softmax and self.model.family.objection(self.y):
            return r_squared(self.y, self.prediction, self.weights)
        outcome = Outcome(self.y, 1.0, self.censored, self.entry)
        return self.model.family.explained(outcome, self.prediction, self.weights)

    @cached_property
    def fit(self) -> Fit | None:
        """Of a searched formula, as it stands."""
        return self._fit(self.model.formula)

    @cached_property
    def wald(self) -> Wald | None:
        """What the fit knew of the formula's constants. A typed formula has it saved."""
        formula, estimates = self.model.formula, self.model.estimates
        if estimates is None:
            return self.fit.wald(formula) if self.fit else None
        # Those of the likelihood's shape, such as a baseline's, follow the formula's own.
        own = estimates.form.values[: formula.size]
        if estimates.groups or not (estimates.scatter and np.array_equal(own, formula.values)):
            return None
        root = np.array(estimates.common.root)[: formula.size]
        return Wald(formula, root, estimates.degrees_of_freedom) if len(root) else None

    @cached_property
    def unshrunk(self) -> Wald | None:
        """The same after an ordinary fit of the formula's form, which is how a typed one comes."""
        if self.model.estimates is not None:
            return self.wald
        if self.fit is None:
            return None
        steps = REFIT_STEPS if len(self) < MOST_ROWS / 2 else 2
        formula = unshrunk(self.model.formula, self.problem(self.y), steps)
        wald = self.fit.wald(self.model.formula)
        moves = np.abs(formula.values - wald.formula.values)
        if (moves <= SLIGHT * np.linalg.norm(wald.root, axis=1)).all():
            return wald._replace(formula=formula)
        return found.wald(formula) if (found := self._fit(formula)) else None

    def _fit(self, formula: Formula) -> Fit | None:
        """Only the rows of the fit can say how well they determined the constants."""
        if not self.is_training or len(formula.free) > MOST_UNCERTAIN_CONSTANTS:
            return None
        along = next(iter(self.hours), self.model.order)
        rows = self if along is None else self.take(np.isfinite(self.axis(along)[1]))
        if rows.y is None or not len(rows):
            return None
        problem = rows.problem(rows.y)
        if along is None:
            return settled_fit(formula, with_row_order(problem))
        # The fit may have seen only the hour of this input, yet errors follow each other in time.
        x = np.column_stack([rows.x, rows.axis(along)[1]])
        return settled_fit(formula, replace(problem, x=x), rows.x.shape[1])

    def problem(self, y: np.ndarray | None) -> Problem:
        assert y is not None
        x, model = self.x if np.isfinite(self.x).all() else np.nan_to_num(self.x), self.model
        problem = Problem(model.columns, x, y, self.counts, self.sigma, self.groups, model.family)
        return replace(problem, censored=self.censored, entry=self.entry)

    def by_class(self) -> list["Sample"]:
        """Under a softmax, a sample of yes or no for each class. Otherwise this one alone."""
        if not self.has_softmax:
            return [self]
        return [
            replace(
                self,
                model=self.model.for_class(code),
                y=None if self.y is None else 1.0 * (self.y == code),
                is_training=False,
            )
            for code in range(len(self.model.classes))
        ]

    def axis(self, index: int) -> tuple[Column, np.ndarray]:
        """An input as a line to lay the rows along: a time of day is its whole timestamp."""
        column = self.model.columns[index]
        if index in self.hours:
            return replace(column, kind="time"), self.hours[index]
        return column, self.x[:, index]

    def take(self, rows: np.ndarray) -> "Sample":
        if rows.dtype == bool and rows.all():
            return self
        arrays = ("rows", "y", "counts", "sigma", "weights", "groups", "censored", "entry")
        taken = {name: a[rows] for name in arrays if (a := getattr(self, name)) is not None}
        taken["hours"] = {index: values[rows] for index, values in self.hours.items()}
        return replace(self, x=take_rows(self.x, rows), **taken)

    def at_most(self, rows: int) -> "Sample":
        """A fixed random choice of the rows, in their order."""
        if len(self) <= rows:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), rows, replace=False)))


def deviation(values: np.ndarray, weights: np.ndarray) -> float:
    """The weighted standard deviation, at any magnitude."""
    if not (unit := np.ptp(values)):
        return 0.0
    centred = (values - np.average(values, weights=weights)) / unit
    return float(unit * np.sqrt(np.average(centred**2, weights=weights)))


def observe(model: Model, frame: pd.DataFrame) -> Sample:
    """The rows that have a prediction, as `predict` gives it, and the target if any row has it.

    On the table of the fit, they are just the rows that were fitted.
    """
    present = {i for i, column in enumerate(model.columns) if column.reads in frame.columns}
    columns = model.filled_columns(*model.entry.formulas)
    x = encode(frame, columns, sorted(present.union(model.formula.inputs)))
    y = censored = entry = None
    if all(_has(frame, name) for name in model.outcome_columns):
        y, _, censored, entry = model.outcome(frame)
    counts, sigma = counts_and_sigma(model, frame)
    with np.errstate(all="ignore"):
        weights = counts if sigma is None else counts * (np.nanmedian(sigma) / sigma) ** 2
    group = model.settings.get("group")
    groups = pd.factorize(frame[group])[0] if group in frame.columns else None
    hours = {
        index: replace(column, kind="time", fill=None).encode(frame[column.reads])
        for index, column in enumerate(model.columns)
        if column.kind == "time_of_day" and index in present
    }
    sample = Sample(model, np.arange(len(x)), x, y, counts, sigma, weights, groups, hours)
    sample = replace(sample, censored=censored, entry=entry)
    usable = np.isfinite(np.c_[sample.prediction, weights]).all(axis=1) & (weights > 0)
    if y is not None:
        usable &= np.isfinite(y)
    if not usable.any():
        names = [*model.used_inputs, *([] if y is None else [model.target])]
        raise SrtoolError(f"no row of the data has a value in {', '.join(map(repr, names))}")
    if y is None:
        return sample.take(usable)
    # A fit has no gap in a column that it learnt no fill for.
    unfilled = [
        model.columns[i] for i in model.formula.term_inputs if model.columns[i].fill is None
    ]
    whole = usable & ~np.isnan(encode(frame, unfilled)).any(axis=1)
    fitted = fitted_rows(model, frame, whole) if model.fingerprint else _by_score(sample, whole)
    if fitted is None:
        model.checked_outcome(frame)
        return sample.take(usable)
    return replace(sample.take(fitted & usable), is_training=True)


@np.errstate(all="ignore")
def counts_and_sigma(model: Model, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """How many rows each stands for, and the size of its error, as the fit would have them."""
    counts, sigma = (_numbers(frame, model.settings.get(role)) for role in ("weight", "sigma"))
    counts = np.ones(len(frame)) if counts is None else counts
    # Weights such as shares of 1 cannot mean fewer rows than there are.
    if (counts > 0).any():
        counts = counts / min(counts[counts > 0].mean(), 1.0)
    if model.denominator is not None:
        sigma = model.denominators(frame) ** -0.5
    sd = model.entry.centiles and model.entry.centiles.sd
    if sd and all(model.columns[index].reads in frame.columns for index in sd.inputs):
        sigma = sd.evaluate(encode(frame, model.filled_columns(sd), sd.inputs))
    return counts, sigma


def _has(frame: pd.DataFrame, name: str | None) -> bool:
    return name in frame.columns and bool(frame[name].notna().any())


def _numbers(frame: pd.DataFrame, name: str | None) -> np.ndarray | None:
    return Column(name).encode(frame[name]) if name and _has(frame, name) else None


def _by_score(sample: Sample, usable: np.ndarray) -> np.ndarray | None:
    """A model of the first release has no fingerprint, but its rows give its training R²."""
    model = sample.model
    for rows in (usable, usable & np.isfinite(sample.x).all(axis=1)):
        r2 = sample.take(rows).r2 if rows.any() else None
        if r2 is not None and math.isclose(1 - r2, 1 - model.entry.train_r2, abs_tol=1e-12):
            return rows if rows.sum() == model.rows_used or 1e-9 < r2 < 1 - 1e-9 else None
    return None
