"""The back end that fits in compiled kernels on the processor."""

import numpy as np

from srtool.fitting.backend import Data, Schedule
from srtool.fitting.descent import OPTIMISER_CODES, fit_tapes
from srtool.fitting.tape import Batch


class CpuBackend:
    device = "CPU"

    def fit(self, batch: Batch, data: Data, schedule: Schedule) -> np.ndarray:
        return fit_tapes(
            batch.nodes,
            batch.starts,
            (data.columns, data.target, data.root_weights),
            OPTIMISER_CODES[schedule.optimiser],
            int(schedule.steps),
            float(schedule.tolerance),
            float(schedule.learning_rate),
        )
