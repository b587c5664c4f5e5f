"""Operon: genetic programming with Levenberg–Marquardt, on standardised float32 data."""

import numpy as np
from pyoperon.sklearn import SymbolicRegressor
from sklearn.preprocessing import StandardScaler

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("pyoperon", "scikit-learn")

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        self.scaler = StandardScaler().fit(inputs)
        self.centre, self.spread = target.mean(), target.std() or 1.0
        self.search = SymbolicRegressor(
            **self.settings, random_state=self.seed, n_threads=self.threads
        )
        standardised = ((target - self.centre) / self.spread).astype(np.float32)
        self.search.fit(self._standardise(inputs), standardised)

        # Operon's own criteria assume a noise level of 1, so choose from its front by BIC.
        rows = len(target)
        self.tree = min(
            self.search.pareto_front_,
            key=lambda found: (
                rows * np.log(max(found["mean_squared_error"], 1e-14))
                + found["length"] * np.log(rows)
            ),
        )["tree"]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        standardised = self.search.evaluate_model(self.tree, self._standardise(inputs))
        return self.centre + self.spread * standardised.astype(np.float64)

    def size(self) -> int:
        # Each leaf is a constant or a weighted input.
        return sum(node.IsLeaf for node in self.tree.Nodes)

    def formula(self) -> str:
        names = [
            f"(({name} - {centre:.6g}) / {spread:.6g})"
            for name, centre, spread in zip(
                self.names, self.scaler.mean_, self.scaler.scale_, strict=True
            )
        ]
        text = self.search.get_model_string(self.tree, precision=6, names=names)
        return f"{self.centre:.6g} + {self.spread:.6g} * {text}"

    def _standardise(self, inputs: np.ndarray) -> np.ndarray:
        return np.asfortranarray(self.scaler.transform(inputs), dtype=np.float32)
