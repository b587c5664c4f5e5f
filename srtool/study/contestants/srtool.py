"""srtool's own searches. The settings are arguments of its estimators."""

from functools import cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from srtool import SymbolicClassifier, SymbolicRegressor, SymbolicSurvival
from srtool.study.contestants import Contestant
from srtool.study.devices import on_allotted_device

# The settings that decide which kernels are loaded and which graphs are compiled.
ENGINE_SETTINGS = ("search", "backend", "device", "optimiser")
WARM_UP_ROWS = 30


class Adapter(Contestant):
    packages: ClassVar[tuple[str, ...]] = ("srtool", "numba", "numpy", "scipy")
    tasks = ("regression", "classification", "survival")

    def prepare(self) -> None:
        settings = on_allotted_device(self.settings)
        _warm_up(**{key: settings[key] for key in ENGINE_SETTINGS if key in settings})
        kinds = {"classification": SymbolicClassifier, "survival": SymbolicSurvival}
        kind = kinds.get(self.task, SymbolicRegressor)
        # More jobs would be other processes, whose CPU time is not counted.
        self.estimator = kind(**settings, random_state=self.seed, n_jobs=1)

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        y: Any = target
        if self.task == "survival":
            y = pd.DataFrame({"event": target > 0, "time": np.abs(target)})
        self.estimator.fit(with_categories(inputs, self.names), y)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        predict = self.estimator.predict_proba if self.classifies else self.estimator.predict
        return predict(with_categories(inputs, self.names))

    def size(self) -> int:
        return self.estimator.model_.n_constants

    def formula(self) -> str:
        return self.estimator.model_.formula_text

    def device(self) -> str:
        return self.estimator.model_.device


def with_categories(inputs: np.ndarray, names: list[str]) -> pd.DataFrame:
    """The peers need a 0/1 column named COLUMN=LEVEL for each level. srtool takes the category."""
    frame = pd.DataFrame(inputs, columns=names)
    for column in dict.fromkeys(name.partition("=")[0] for name in names if "=" in name):
        levels = frame[[name for name in names if name.startswith(f"{column}=")]]
        if (
            column not in frame
            and levels.isin([0, 1]).all(axis=None)
            and all(levels.sum(axis=1) == 1)
        ):
            chosen = levels.idxmax(axis=1).str.removeprefix(f"{column}=").astype("category")
            frame = frame.drop(columns=levels.columns).assign(**{column: chosen})
    return frame


@cache
def _warm_up(**settings: Any) -> None:
    """Otherwise a job's first split, the only one that the slow peers share, would pay for all."""
    x = np.linspace(1, 2, WARM_UP_ROWS)
    regressor = SymbolicRegressor(**settings, effort="quick", random_state=0, n_jobs=1)
    regressor.fit(x[:, None], x**2 + 0.1 * np.sin(40 * x))
