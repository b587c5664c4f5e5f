"""The explainable boosting machine: a sum of binned curves and pairwise interactions."""

import numpy as np
from interpret.glassbox import ExplainableBoostingRegressor

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("interpret-core",)

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        # More jobs would be other processes, whose CPU time is not counted.
        self.machine = ExplainableBoostingRegressor(
            **self.settings, random_state=self.seed, n_jobs=1
        ).fit(inputs, target)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.machine.predict(inputs)

    def size(self) -> int:
        return 1 + sum(int(np.count_nonzero(scores)) for scores in self.machine.term_scores_)
