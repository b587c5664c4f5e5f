"""What a search asks of whatever fits its candidates."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from srtool.fitting.tape import Batch

Optimiser = Literal["lm", "adam", "gd"]


NO_FILTER = np.empty((3, 0))


@dataclass(frozen=True, eq=False)
class Data:
    """Float64, C-ordered rows to fit. `columns` is columns by rows, and must not be changed.

    The loss of a tape is `Σ (root_weights · (response - output))²`, plus its penalties. A back end
    may first whiten those errors by the `filter`, which only makes its fit more efficient.
    """

    columns: np.ndarray
    response: np.ndarray
    root_weights: np.ndarray
    filter: np.ndarray = field(default_factory=lambda: NO_FILTER)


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
