"""Cox regression on standardised inputs. The setting `ridge` is its prior's precision."""

import numpy as np

from srtool.likelihoods import Outcome
from srtool.likelihoods.risk_sets import cox_regression
from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("srtool", "numpy")
    tasks = ("survival",)

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        scales = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
        x = (inputs - inputs.mean(axis=0)) / scales
        outcome = Outcome(np.abs(target), censored=1 * (target < 0))
        self.slopes = cox_regression(x, outcome, np.ones(len(x)), **self.settings) / scales

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.slopes

    def size(self) -> int:
        return int(np.count_nonzero(self.slopes))
