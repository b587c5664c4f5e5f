"""Any model with scikit-learn's interface.

The setting `estimator` is its class's path, and `standardise` scales its inputs first.
"""

from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from srtool.errors import SrtoolError
from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("scikit-learn",)
    tasks = ("regression", "classification")

    def prepare(self) -> None:
        settings = dict(self.settings)
        module, _, name = settings.pop("estimator").rpartition(".")
        self.scaler = (
            StandardScaler() if settings.pop("standardise", False) else FunctionTransformer()
        )
        self.estimator = getattr(import_module(module), name)(**settings)
        if is_classifier(self.estimator) != self.classifies:
            raise SrtoolError(f"{name} is not a {'classifier' if self.classifies else 'regressor'}")
        parameters = self.estimator.get_params()
        # One job is scikit-learn's default, and its logistic regression warns if told so.
        jobs = None if self.threads == 1 and module.startswith("sklearn") else self.threads
        for key, value in {"random_state": self.seed, "n_jobs": jobs}.items():
            if key in parameters and key not in settings:
                self.estimator.set_params(**{key: value})

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        self.estimator.fit(self.scaler.fit_transform(inputs), target)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        predict = self.estimator.predict_proba if self.classifies else self.estimator.predict
        return predict(self.scaler.transform(inputs))

    def size(self) -> int | None:
        return _count_constants(self.estimator)

    def formula(self) -> str | None:
        if self.classifies or self.settings.get("standardise"):
            return None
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
        return int(np.count_nonzero(estimator.coef_)) + len(np.atleast_2d(estimator.coef_))
    members = getattr(estimator, "estimators_", [])
    if isinstance(members, np.ndarray):
        members = members.ravel()
    return sum(_count_constants(member) or 0 for member in members) or None
