"""The mean prediction of several models. The setting `members` lists each one's own settings."""

import numpy as np

from srtool.study.contestants import Contestant, scikit_learn


class Adapter(Contestant):
    packages = ("scikit-learn",)
    tasks = scikit_learn.Adapter.tasks

    def prepare(self) -> None:
        self.members = [
            scikit_learn.Adapter(settings, self.names, self.seed, self.threads, self.task)
            for settings in self.settings["members"]
        ]
        for member in self.members:
            member.prepare()

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        for member in self.members:
            member.fit(inputs, target)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return np.mean([member.predict(inputs) for member in self.members], axis=0)

    def size(self) -> int | None:
        sizes = [member.size() for member in self.members]
        return None if None in sizes else sum(filter(None, sizes))
