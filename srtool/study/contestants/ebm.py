"""The explainable boosting machine: a sum of binned curves and pairwise interactions."""

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("interpret-core",)
    tasks = ("regression", "classification")

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        kind = ExplainableBoostingClassifier if self.classifies else ExplainableBoostingRegressor
        # More jobs would be other processes, whose CPU time is not counted.
        self.machine = kind(**self.settings, random_state=self.seed, n_jobs=1).fit(inputs, target)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return (self.machine.predict_proba if self.classifies else self.machine.predict)(inputs)

    def size(self) -> int:
        return 1 + sum(int(np.count_nonzero(scores)) for scores in self.machine.term_scores_)
