"""Fit the free constants of general formulas to encoded rows, from the values that they have."""

from collections.abc import Sequence

import numpy as np

from srtool.fitting.backend import Backend, Data, Schedule
from srtool.fitting.cpu import CpuBackend
from srtool.fitting.descent import linearise
from srtool.fitting.tape import Batch, FormulaTape
from srtool.formula.formula import Formula

_JACOBIAN_ROWS = 4096


def refit_many(
    formulas: Sequence[Formula],
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    backend: Backend | None = None,
    steps: int = 100,
    tolerance: float = 1e-13,
) -> list[tuple[Formula, float]]:
    """Each formula refitted, with its weighted sum of squares: infinite if it has no value."""
    if not formulas:
        return []
    leaves: dict = {}
    tapes = [FormulaTape(formula, leaves) for formula in formulas]
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights, dtype=float)
    data = Data(tapes[0].columns(x), np.array(y, dtype=float), roots)
    batch = Batch.of([tape.code for tape in tapes])
    schedule = Schedule(steps, tolerance=tolerance, precise=True)
    losses = (backend or CpuBackend()).fit(batch, data, schedule)
    return [(tape.fitted(batch[k]), float(losses[k])) for k, tape in enumerate(tapes)]


def refit(
    formula: Formula,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    backend: Backend | None = None,
    steps: int = 100,
    tolerance: float = 1e-13,
) -> tuple[Formula, float]:
    return refit_many([formula], x, y, weights, backend=backend, steps=steps, tolerance=tolerance)[
        0
    ]


def jacobian(formula: Formula, x: np.ndarray) -> np.ndarray:
    """The output's slope in each of `formula.free`: rows by constants."""
    tape = FormulaTape(formula)
    nodes = Batch.of([tape.code])[0]
    slopes = np.zeros((len(x), len(formula.free)))
    places = [formula.free.index(index) for index in tape.positions]
    for start in range(0, len(x), _JACOBIAN_ROWS):
        rows = x[start : start + _JACOBIAN_ROWS]
        block = linearise(nodes, tape.columns(rows), np.ones(len(rows)))[2]
        slopes[start : start + len(rows), places] = block[: len(places)].T
    return slopes
