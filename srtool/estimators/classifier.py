"""A formula for the probability of each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from srtool.errors import SrtoolError
from srtool.estimators.base import SymbolicEstimator, with_parameters
from srtool.frames import as_pandas
from srtool.model.classes import class_codes
from srtool.pipeline.arrays import typed_inputs


@with_parameters
@dataclass(kw_only=True, eq=False, repr=False)
class SymbolicClassifier(ClassifierMixin, SymbolicEstimator):
    """Find a short formula for the probability of each class. `X` is as for `SymbolicRegressor`.

    Attributes
    ----------
    classes_ : array
        The labels, in the order of the columns of `predict_proba`.
    model_ : srtool.Model
        The chosen formula, the front, the scores and the notices.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 10, 60).reshape(-1, 1)
    >>> classifier = SymbolicClassifier(effort="quick").fit(x, np.where(x[:, 0] > 4, "yes", "no"))
    >>> classifier.predict([[1], [8]]).tolist()
    ['no', 'yes']
    """

    family: Literal["auto", "classes", "ordinal"] = "auto"
    order: Sequence[Any] | None = None
    threshold: float = 0.5

    def fit(
        self,
        X: ArrayLike | pd.DataFrame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for the formula, or fit the given one.

        Parameters
        ----------
        X : array or DataFrame of shape (n_rows, n_inputs)
            The inputs.
        y : array of shape (n_rows,)
            The labels. A row without one is skipped.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for.
        groups : array of shape (n_rows,), optional
            Rows with the same label stay on one side of every validation.

        Returns
        -------
        self
        """
        if y is not None:
            cells = typed_inputs(pd.DataFrame({"y": column_or_1d(as_pandas(y))}))["y"].dropna()
            labels = np.array(cells.tolist())
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
        if self.family not in ("auto", "classes", "ordinal"):
            raise SrtoolError(f"family must be auto, classes or ordinal, not {self.family!r}")
        is_ordered = self.order is not None or getattr(getattr(y, "dtype", 0), "ordered", False)
        family = self.family if self.family != "auto" or is_ordered else "classes"
        return self._fit(X, y, sample_weight, None, groups, family=family)

    def predict_proba(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Rows by `classes_`. A class whose rows all had no weight gets 0."""
        chances = self._model.predict_proba(self._checked_rows(X))
        positions = class_codes(pd.Series(self.classes_), self.model_.labels)
        return chances @ (np.arange(chances.shape[1])[:, None] == positions)

    def predict(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
