"""What the study asks of a contestant. Each module here defines one subclass, named `Adapter`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from srtool.errors import SrtoolError


@dataclass
class Contestant(ABC):
    """One configuration on one split. Only `fit` is timed.

    If it `classifies`, the target holds codes from 0, every one among the training rows, and
    `predict` gives each class's probability. For survival, the target is a time that is negative if
    it is censored, and `predict` gives a risk.
    """

    settings: dict[str, Any]
    names: list[str]
    seed: int
    threads: int
    task: str = "regression"

    # The distributions whose versions are recorded with each fit. A new version reruns the fit.
    packages: ClassVar[tuple[str, ...]] = ()
    tasks: ClassVar[tuple[str, ...]] = ("regression",)

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    def prepare(self) -> None:  # noqa: B027
        """Do what should not be timed, such as imports and compilation."""

    @abstractmethod
    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None: ...

    @abstractmethod
    def predict(self, inputs: np.ndarray) -> np.ndarray: ...

    def size(self) -> int | None:
        """The number of fitted constants: coefficients, thresholds, leaf values, bin scores."""
        return None

    def formula(self) -> str | None:
        return None

    def device(self) -> str:
        return "cpu"


def load_adapter(name: str) -> type[Contestant]:
    try:
        return import_module(f"{__name__}.{name}").Adapter
    except ModuleNotFoundError as error:
        raise SrtoolError(
            f"the adapter {name!r} needs the module {error.name!r}: pip install '.[study]'"
        ) from error
