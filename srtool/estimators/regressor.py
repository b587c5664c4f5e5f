"""A formula for the mean of a numeric target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length

from srtool.errors import SrtoolError
from srtool.estimators.base import ColumnName, SymbolicEstimator, with_parameters
from srtool.pipeline.arrays import target_frame


@with_parameters
@dataclass(kw_only=True, eq=False, repr=False)
class SymbolicRegressor(RegressorMixin, SymbolicEstimator):
    """Find a short formula that predicts the mean of `y` from the columns of `X`.

    `X` is an array, whose inputs are named x0, x1 and so on, or a DataFrame, which may also hold
    timestamps, categories and gaps. Options name an input by its name, or by its position counted
    from 0. One seed gives one formula, the same as `srtool fit --seed`.

    Attributes
    ----------
    model_ : srtool.Model
        The chosen formula, the front, the scores and the notices.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(1, 5, 50).reshape(-1, 1)
    >>> regressor = SymbolicRegressor().fit(x, 3 * x[:, 0] ** 2 + 2)
    >>> regressor.predict([[4]]).round()
    array([50.])
    """

    family: str = "auto"
    order: Sequence[Any] | None = None
    exposure: ColumnName | None = None
    trials: ColumnName | None = None
    spread: bool = False
    absolute_sigma: bool = False

    def fit(
        self,
        X: ArrayLike | pd.DataFrame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for the formula, or fit the given one.

        Parameters
        ----------
        X : array or DataFrame of shape (n_rows, n_inputs)
            The inputs.
        y : array of shape (n_rows,)
            The target. A row without one is skipped.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for.
        sigma : array of shape (n_rows,), optional
            The target's error bars, which set the rows' relative precision.
        groups : array of shape (n_rows,), optional
            Rows with the same label stay on one side of every validation.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, sigma, groups)

    def predict(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Each row's mean, or the likeliest of ordered levels."""
        return self._model.predict(self._checked_rows(X))

    def score(
        self, X: ArrayLike | pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """R². For ordered levels and detection limits it is from the likelihood, as in the fit."""
        model = self._model
        if model.family.estimates_target:
            return super().score(X, y, sample_weight)
        check_consistent_length(X, y, sample_weight)
        outcome = model.outcome(target_frame(y, model.target, bool(model.levels)))
        values = model.expected(self._checked_rows(X))
        counts = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight, float)
        if np.isnan(outcome.y).any():
            raise SrtoolError("y has a gap, or a level that the fit did not have")
        return model.family.explained(outcome, values, counts)

    @available_if(lambda self: self.model_.levels)
    def predict_proba(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Rows by ordered levels, from the lowest up."""
        return self._model.predict_proba(self._checked_rows(X))
