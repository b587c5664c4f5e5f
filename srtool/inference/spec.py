"""The description of a model whose constants are to be fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from srtool.formula.formula import Formula
from srtool.inference.bounds import Bounds
from srtool.inference.predictors import Predictor
from srtool.likelihoods import Likelihood


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent normal priors on the first constants. An infinite `sd` leaves one flat."""

    mean: np.ndarray
    sd: np.ndarray

    def padded(self, size: int) -> "Prior":
        more = (0, size - len(self.sd))
        sd = np.pad(np.asarray(self.sd, dtype=float), more, constant_values=np.inf)
        return Prior(np.pad(self.mean, more), sd)


@dataclass(frozen=True, eq=False)
class Spec:
    """A model: its predictors, what is known of their constants, and how its rows depend.

    The constants are those of each predictor in turn, frozen ones included. After them comes one
    for each parameter of the likelihood that has no predictor: its *shape*.

    Attributes
    ----------
    predictors : Formula, Predictor, or a sequence of them
        One for each of the likelihood's first parameters. The first formula is a model's own, with
        the inverse link outermost; a softmax counts as one for each class. All others give their
        parameter on its link's scale.
    likelihood : Likelihood, optional
        By default the problem's family.
    bounds : Bounds, optional
        Linear bounds on the first constants.
    prior : Prior, optional
    by : int, optional
        The input that names each row's group.
    varies : collection of int
        The positions of the constants that have a value for each group.
    pooled : bool
        Whether those values are drawn from one distribution, which is fitted too.
    start : ndarray, optional
        The first constants, or groups by these, in place of the predictors' own values.
    order : int, optional
        The input along which errors may be correlated. Rows that share a code in the problem's
        `groups` may be too.
    dispersion : float, optional
        If it is known, as it is with true error bars.

    Examples
    --------
    >>> from srtool.columns import Column
    >>> from srtool.fitting.problem import Problem
    >>> from srtool.formula.parse import parse_formula
    >>> from srtool.inference import Spec, fit
    >>> columns, x = (Column("x"),), np.arange(4.0)[:, None]
    >>> line = Spec(parse_formula("a + b*x", columns))
    >>> found = fit(line, Problem(columns, x, np.array([1.0, 3.1, 4.9, 7.0])))
    >>> found.constants.round(2), found.standard_errors.round(2)
    (array([1.03, 1.98]), array([0.08, 0.04]))
    """

    predictors: Formula | Predictor | Sequence[Formula | Predictor]
    likelihood: Likelihood | None = None
    bounds: Bounds | None = None
    prior: Prior | None = None
    by: int | None = None
    varies: Collection[int] = ()
    pooled: bool = False
    start: np.ndarray | None = None
    order: int | None = None
    dispersion: float | None = None
