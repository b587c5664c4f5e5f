"""A formula for the risk of an event, from times of which some are censored."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype
from sklearn.utils import Tags, check_consistent_length

from srtool.censored import with_limits
from srtool.errors import SrtoolError
from srtool.estimators.base import SymbolicEstimator, with_parameters
from srtool.frames import as_pandas
from srtool.likelihoods.concordance import concordance
from srtool.pipeline.arrays import target_frame


@with_parameters
@dataclass(kw_only=True, eq=False, repr=False)
class SymbolicSurvival(SymbolicEstimator):
    """Find a short formula for the risk of an event, over a smooth baseline.

    `X` is as for the `SymbolicRegressor`. `y` is scikit-survival's structured array, or a DataFrame
    of the same two columns: whether the event came, and the time of the event or of censoring.

    Attributes
    ----------
    model_ : srtool.Model
        The chosen formula, its hazard ratios, the front, the scores and the notices.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> x = random.normal(size=(300, 1))
    >>> times = random.exponential(np.exp(-x[:, 0]))
    >>> y = np.rec.fromarrays([times < 2, times.clip(max=2)], names="died,years")
    >>> model = SymbolicSurvival(formula="b*x0").fit(x, y)
    >>> model.predict_survival([[0.0], [1.0]], [0.1, 0.5]).round(1)
    array([[0.9, 0.6],
           [0.8, 0.3]])
    """

    family: str = "auto"
    threshold: float = 0.5
    at: float | None = None

    def fit(
        self,
        X: ArrayLike | pd.DataFrame,
        y: ArrayLike | pd.DataFrame,
        sample_weight: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for the formula, or fit the given one.

        Parameters
        ----------
        X : array or DataFrame of shape (n_rows, n_inputs)
            The inputs.
        y : structured array of shape (n_rows,), or DataFrame of shape (n_rows, 2)
            The event and the time.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for.
        entry : array of shape (n_rows,), optional
            The time from which each row was followed.
        groups : array of shape (n_rows,), optional
            Rows with the same label stay on one side of every validation.

        Returns
        -------
        self
        """
        event, time = _event_and_time(y)
        return self._fit(X, time, sample_weight, None, groups, (event, entry))

    def predict(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """Each row's risk: the higher, the sooner its event."""
        return self._model.expected(self._checked_rows(X))

    def predict_survival(self, X: ArrayLike | pd.DataFrame, times: ArrayLike) -> np.ndarray:
        """The chance of no event until each of the `times`, as rows by times."""
        return self._model.predict_survival(self._checked_rows(X), times)

    def predict_median(self, X: ArrayLike | pd.DataFrame) -> np.ndarray:
        """The time by which each row's event is as likely as not."""
        return self._model.predict(self._checked_rows(X))

    def export(self, format: str, rounded: bool = False, survival: bool = False) -> str:
        """The risk, or the `survival` curve, in one of the formats of `srtool export`."""
        from srtool.model.export import export

        return export(self._model, format, rounded, survival)

    def score(
        self, X: ArrayLike | pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Harrell's concordance."""
        (event, time), risk, events = _event_and_time(y), self.predict(X), self._model.events
        assert events is not None
        check_consistent_length(risk, time, sample_weight)
        rows = target_frame(time, self._model.target, labels=False)
        rows[events.column] = event.to_numpy()
        if np.isnan((outcome := self._model.checked_outcome(rows)).y).any():
            raise SrtoolError("y has a gap or a negative time")
        counts = np.ones(len(risk)) if sample_weight is None else np.asarray(sample_weight, float)
        return concordance(outcome, risk, counts, with_error=False)[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _event_and_time(y: Any) -> tuple[pd.Series, pd.Series]:
    """The event comes first, unless only the second column can be one."""
    y = as_pandas(y)
    is_named = isinstance(y, pd.DataFrame) or getattr(getattr(y, "dtype", None), "names", None)
    if not is_named or (frame := pd.DataFrame(y)).shape[1] != 2:
        raise SrtoolError(
            "y must be a structured array or a DataFrame of two columns: the event and the time"
        )
    first, second = (cells for _, cells in frame.items())
    is_event = [
        not is_numeric_dtype(with_limits(cells.infer_objects()))
        or cells.dropna().isin([0, 1]).all()
        for cells in (first, second)
    ]
    event, time = (second, first) if is_event == [False, True] else (first, second)
    return event.astype(bool) if event.isin([0, 1]).all() else event, time
