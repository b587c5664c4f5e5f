"""What a search asks of whatever fits its candidates."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from srtool.fitting.tape import Batch
from srtool.likelihoods import NORMAL, Likelihood

Optimiser = Literal["lm", "adam", "gd"]


@dataclass(frozen=True, eq=False)
class Data:
    """Float64, C-ordered rows to fit. `columns` is columns by rows, and must not be changed.

    The loss of a tape is `Σ root_weights² · deviance`, plus its penalties. A tape's output is on
    the scale of the family's link.
    """

    columns: np.ndarray
    target: np.ndarray
    root_weights: np.ndarray
    family: Likelihood = NORMAL


@dataclass(frozen=True)
class Schedule:
    """How hard to fit. Levenberg–Marquardt stops once a step gains less than `tolerance` of the
    loss. A back end may work in float32 unless `precise` is set.
    """

    steps: int
    optimiser: Optimiser = "lm"
    tolerance: float = 1e-4
    learning_rate: float = 0.05
    precise: bool = False


class Backend(Protocol):
    """`device` names what does the work, for the output and the model file."""

    device: str

    def fit(self, batch: Batch, data: Data, schedule: Schedule) -> np.ndarray:
        """Improve the batch's free values in place, and return each tape's loss.

        A tape never ends worse than it began. One that cannot be evaluated has an infinite loss
        and keeps its values. Several threads may call this at once.
        """
        ...
