"""What the estimators share."""

import inspect
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from srtool.errors import SrtoolError, warn
from srtool.frames import as_pandas
from srtool.model.cautions import Cautions
from srtool.model.model import Model
from srtool.model.summary import baseline_warnings
from srtool.pipeline.arrays import table_of_arrays, typed_inputs
from srtool.pipeline.declaration import declared, listed
from srtool.pipeline.engine import started_engine
from srtool.pipeline.fit import Watcher, fit_model
from srtool.pipeline.options import Options, checked_options
from srtool.pipeline.task import prepare_task
from srtool.table.selection import MIN_ROWS

if TYPE_CHECKING:
    import sympy

Estimator = TypeVar("Estimator", bound=type)


ColumnName = str | int  # a name, or a position from 0
Texts = str | Sequence[str]


def with_parameters(cls: Estimator) -> Estimator:
    """Complete a dataclass's docstring with the help of each declared option among its fields."""
    texts = {name: option.help.text for name, option in declared(Options).items()}
    texts["warm_start"] = "Start each fit from the front of the one before."
    entries = (
        f"{item.name} : default={item.default!r}\n    {texts[item.name]}\n"
        for item in fields(cls)
        if item.name in texts
    )
    start, heading, rest = inspect.cleandoc(cls.__doc__ or "").partition("\nAttributes\n")
    # A class that has parameters of its own has started the section.
    title = "" if "\nParameters\n" in start else "\nParameters\n----------\n"
    cls.__doc__ = "".join([start, title, *entries, heading, rest])
    return cls


@dataclass(kw_only=True, eq=False, repr=False)
class SymbolicEstimator(BaseEstimator):
    """The keywords and methods that the estimators share. Each keyword is one of `Options`."""

    categorical: ColumnName | Sequence[ColumnName] | None = None
    time_of_day: ColumnName | Sequence[ColumnName] | None = None
    effect: ColumnName | None = None
    random_state: int | np.random.RandomState | None = 0
    effort: Literal["quick", "normal", "thorough"] = "normal"
    max_terms: int | None = None
    time_limit: float | None = None
    n_jobs: int | None = None
    validate: bool = False
    stability: bool = False
    search: Literal["guided", "evolution"] = "guided"
    backend: Literal["cpu", "tensorflow"] = "cpu"
    device: Literal["auto", "cpu", "gpu"] = "auto"
    require: ColumnName | Sequence[ColumnName] | None = None
    functions: Texts | None = None
    define: Texts | None = None
    periods: Texts | float | Mapping[Any, Any] | None = None
    increasing: ColumnName | Sequence[ColumnName] | None = None
    decreasing: ColumnName | Sequence[ColumnName] | None = None
    units: Mapping[Any, str] | Texts | None = None
    strict_units: bool = False
    formula: Texts | None = None
    model: Texts | None = None
    start: Mapping[str, float] | Texts | None = None
    fix: Mapping[str, float] | Texts | None = None
    bounds: Texts | None = None
    derive: Texts | None = None
    extend: bool = False
    by: ColumnName | None = None
    share: Texts | None = None
    pooling: Literal["auto", "partial", "none"] = "auto"
    population: int | None = None
    generations: int | None = None
    share_kept: float = 0.25
    optimiser: Literal["adam", "gd", "lm"] = "adam"
    learning_rate: float = 0.05
    warm_start: bool = False

    def predict_interval(
        self, X: ArrayLike | pd.DataFrame, level: float = 0.9
    ) -> tuple[np.ndarray, np.ndarray]:
        """Limits for new rows' targets, or for their risks. Needs a fit with `validate=True`."""
        return self._model.predict_interval(self._checked_rows(X), level)

    def predict_quantiles(self, X: ArrayLike | pd.DataFrame, levels: Sequence[float]) -> np.ndarray:
        """Rows by `levels`, such as [0.03, 0.5, 0.97]. They never cross."""
        return self._model.predict_quantiles(self._checked_rows(X), levels)

    def confidence_interval(
        self, X: ArrayLike | pd.DataFrame, level: float = 0.95
    ) -> tuple[np.ndarray, np.ndarray]:
        """Limits for the curve itself. Needs a typed formula, a named model or groups."""
        return self._model.confidence_interval(self._checked_rows(X), level)

    def front(self) -> pd.DataFrame:
        """The best formula of each size, indexed by its number of constants."""
        model = self._model
        rows = {
            entry.formula.size: {
                "train_r2": entry.train_r2,
                "validation_r2": np.nan if entry.validation_r2 is None else entry.validation_r2,
                "chosen": entry is model.entry,
                "formula": model.with_size(entry.formula.size).formula_text,
            }
            for entry in model.front
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("size")

    def choose_size(self, size: int) -> Self:
        """From now on, use the formula on the front that has `size` constants."""
        self.model_ = self._model.with_size(size)
        return self

    def sympy(self, guards: bool = True) -> "sympy.Expr":
        """The formula on symbols named as the columns. With its guards, it equals `predict`."""
        return self._model.sympy(guards)

    def latex(self) -> str:
        return self._model.latex()

    def export(self, format: str, rounded: bool = False) -> str:
        """The formula as text in one of the formats of `srtool export`."""
        from srtool.model.export import export

        return export(self._model, format, rounded)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `srtool.load` and the commands."""
        self._model.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _repr_latex_(self) -> str | None:
        return self.model_._repr_latex_() if hasattr(self, "model_") else None

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**kwargs)
        text = f"{self!r}\n{self.model_.target} = {self.model_.formula_text}"
        return {"text/plain": text, "text/latex": self.model_._repr_latex_()}

    @property
    def _repr_html_(self) -> Any:
        # A notebook prefers HTML, so scikit-learn's diagram would hide the formula.
        if hasattr(self, "model_"):
            raise AttributeError("a fitted estimator is shown as its formula")
        return super()._repr_html_

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: Any,
        sigma: Any,
        groups: Any,
        events: Any = None,
        **fixed: Any,
    ) -> Self:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        inputs = self._inputs(X, reset=True)
        names = self._names = list(inputs.columns)
        given = self.get_params() | fixed
        is_ordinal = given.get("family") == "ordinal" or given.get("order") is not None
        labels = is_ordinal or isinstance(self, ClassifierMixin)
        table, roles = table_of_arrays(inputs, y, weights, sigma, groups, labels, events)
        earlier = getattr(self, "model_", None) if given.pop("warm_start") else None
        task = prepare_task(table, roles, _options(given, names), earlier)
        if not labels and len(task.target.classes) > 2:
            raise SrtoolError("three or more classes need the SymbolicClassifier")
        with started_engine(task, logging.getLogger("srtool").warning) as engine:
            self.model_ = replace(fit_model(task, engine, Watcher()), features=tuple(names))
        notices = (
            notice.removesuffix(" --input keeps a column.") for notice in self.model_.notices
        )
        warn([*notices, *baseline_warnings(self.model_)], stacklevel=3)
        return self

    def _checked_rows(self, X: Any) -> pd.DataFrame:
        cautions = Cautions(self._model)
        cautions.add(rows := self._inputs(X))
        warn(cautions.notices(), stacklevel=3)
        return rows

    def _inputs(self, X: Any, reset: bool = False) -> pd.DataFrame:
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            array = validate_data(
                self,
                X,
                reset=reset,
                dtype=float,
                ensure_all_finite=False,
                ensure_min_samples=MIN_ROWS if reset else 1,
            )
            names = [f"x{index}" for index in range(array.shape[1])] if reset else self._names
            X = pd.DataFrame(array, columns=getattr(self, "feature_names_in_", names), copy=False)
        elif reset or not hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if not reset and set(map(str, X.columns)) != set(self._names):
                X = X.set_axis(self._names, axis="columns")
        return typed_inputs(X) if reset else X


def _options(given: dict[str, Any], names: list[str]) -> Options:
    def name_of(input: Any) -> Any:
        if isinstance(input, Integral) and not 0 <= int(input) < len(names):
            raise SrtoolError(f"there is no input at position {input}")
        return names[int(input)] if isinstance(input, Integral) else input

    if not isinstance(given["random_state"], Integral):
        given["random_state"] = check_random_state(given["random_state"]).randint(2**31 - 1)
    for name, option in declared(Options).items():
        value = given.get(name)
        if isinstance(value, Mapping):
            given[name] = {name_of(key): item for key, item in value.items()}
        elif option.names_columns and value is not None:
            several = option.is_repeatable
            given[name] = list(map(name_of, listed(value))) if several else name_of(value)
    return checked_options(**given)
