"""The back end that fits in compiled kernels on the processor.

The kernels are imported where they run, so that a typed formula does not wait for numba.
"""

from typing import TYPE_CHECKING

import numpy as np

from srtool.fitting.backend import NO_FILTER, Data, Schedule
from srtool.fitting.tape import Batch

if TYPE_CHECKING:
    from srtool.fitting.sweep import Rows

_NOTHING = np.empty((1, 0))


def rows_of(data: Data) -> "Rows":
    """The data as the kernels take it. Here each tape may have a response of its own."""
    shape = -1, data.columns.shape[1]
    return data.columns, data.response.reshape(shape), data.root_weights.reshape(shape), data.filter


def trace(nodes: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's raw result on the columns, and the output's slope in each free constant."""
    from srtool.fitting.sweep import linearise

    raw, _, jacobian = linearise(nodes, columns, np.ones(columns.shape[1]))
    return raw, jacobian[:-4]


def outputs_of(batch: Batch, columns: np.ndarray) -> np.ndarray:
    """Tapes by rows."""
    from srtool.fitting.descent import fit_tapes

    outputs = np.empty((len(batch), columns.shape[1]))
    fit_tapes(batch.nodes, batch.starts, (columns, _NOTHING, _NOTHING, NO_FILTER), -1, 0.0, outputs)
    return outputs


class CpuBackend:
    device = "CPU"

    def fit(self, batch: Batch, data: Data, schedule: Schedule) -> np.ndarray:
        from srtool.fitting.descent import fit_tapes
        from srtool.fitting.gradient_descent import descend_tapes

        given = batch.nodes, batch.starts, rows_of(data), int(schedule.steps)
        if schedule.optimiser == "lm":
            return fit_tapes(*given, float(schedule.tolerance), _NOTHING)
        return descend_tapes(*given, float(schedule.learning_rate), schedule.optimiser == "adam")
