"""Any regressor with scikit-learn's interface. The setting `estimator` is its class's path."""

from importlib import import_module
from typing import Any

import numpy as np

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("scikit-learn",)

    def prepare(self) -> None:
        settings = dict(self.settings)
        module, _, name = settings.pop("estimator").rpartition(".")
        self.estimator = getattr(import_module(module), name)(**settings)
        parameters = self.estimator.get_params()
        for key, value in {"random_state": self.seed, "n_jobs": self.threads}.items():
            if key in parameters and key not in settings:
                self.estimator.set_params(**{key: value})

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        self.estimator.fit(inputs, target)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.estimator.predict(inputs)

    def size(self) -> int | None:
        return _count_constants(self.estimator)

    def formula(self) -> str | None:
        if not type(self.estimator).__module__.startswith("sklearn.linear_model"):
            return None
        if not hasattr(self.estimator, "coef_") or hasattr(self.estimator, "_base_loss"):
            return None  # A generalised linear model also has a link function.
        terms = zip(self.estimator.coef_, self.names, strict=True)
        products = [f"{weight:.6g}*{name}" for weight, name in terms if weight]
        intercept = np.ravel(self.estimator.intercept_)[0]
        return " + ".join([f"{intercept:.6g}", *products]).replace("+ -", "- ")


def _count_constants(estimator: Any) -> int | None:
    if hasattr(estimator, "tree_"):
        return int(estimator.tree_.node_count)
    if hasattr(estimator, "coef_"):
        return int(np.count_nonzero(estimator.coef_)) + 1
    members = getattr(estimator, "estimators_", [])
    if isinstance(members, np.ndarray):
        members = members.ravel()
    return sum(_count_constants(member) or 0 for member in members) or None
