"""srtool's own searches. The settings are arguments of `SymbolicRegressor`."""

from functools import cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from srtool.estimator import SymbolicRegressor
from srtool.study.contestants import Contestant

# The settings that decide which kernels are loaded and which graphs are compiled.
ENGINE_SETTINGS = ("search", "backend", "device", "optimiser")
WARM_UP_ROWS = 30


class Adapter(Contestant):
    packages: ClassVar[tuple[str, ...]] = ("srtool", "numba")

    def prepare(self) -> None:
        _warm_up(**{key: self.settings[key] for key in ENGINE_SETTINGS if key in self.settings})
        # More jobs would be other processes, whose CPU time is not counted.
        self.regressor = SymbolicRegressor(**self.settings, random_state=self.seed, n_jobs=1)

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        self.regressor.fit(pd.DataFrame(inputs, columns=self.names), target)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.regressor.predict(pd.DataFrame(inputs, columns=self.names))

    def size(self) -> int:
        return self.regressor.model_.n_constants

    def formula(self) -> str:
        return self.regressor.model_.formula_text

    def device(self) -> str:
        return self.regressor.model_.device


@cache
def _warm_up(**settings: Any) -> None:
    """Otherwise a job's first split, the only one that the slow peers share, would pay for all."""
    x = np.linspace(1, 2, WARM_UP_ROWS)
    regressor = SymbolicRegressor(**settings, effort="quick", random_state=0, n_jobs=1)
    regressor.fit(x[:, None], x**2 + 0.1 * np.sin(40 * x))
