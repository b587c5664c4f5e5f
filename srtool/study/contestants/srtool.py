"""srtool's own searches. The settings are arguments of `SymbolicRegressor`."""

from functools import cache
from typing import ClassVar

import numpy as np
import pandas as pd

from srtool.estimator import SymbolicRegressor
from srtool.study.contestants import Contestant

# Enough to load every compiled kernel, and no more.
WARM_UP_ROWS = 30


class Adapter(Contestant):
    packages: ClassVar[tuple[str, ...]] = ("srtool", "numba")

    def prepare(self) -> None:
        _load_kernels()
        self.regressor = SymbolicRegressor(
            **self.settings, random_state=self.seed, n_jobs=self.threads
        )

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
def _load_kernels() -> None:
    x = np.linspace(1, 2, WARM_UP_ROWS)
    SymbolicRegressor(random_state=0, n_jobs=1).fit(x[:, None], x**2 + 0.1 * np.sin(40 * x))
