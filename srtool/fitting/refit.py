"""Fit the free constants of general formulas to encoded rows, from the values that they have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srtool.fitting.backend import Backend, Data, Schedule
from srtool.fitting.cpu import CpuBackend, trace
from srtool.fitting.problem import Problem
from srtool.fitting.tape import Batch, FormulaTape
from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL, Likelihood

_JACOBIAN_ROWS = 4096


def refit_many(
    formulas: Sequence[Formula],
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    family: Likelihood = NORMAL,
    backend: Backend | None = None,
    steps: int = 100,
    tolerance: float = 1e-13,
) -> list[tuple[Formula, float]]:
    """Each formula refitted, with its weighted deviance: infinite if it has no possible value."""
    if not formulas:
        return []
    leaves: dict = {}
    tapes = [FormulaTape(formula, leaves) for formula in formulas]
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights, dtype=float)
    # A formula gives the mean itself, so its link is part of the tape.
    data = Data(tapes[0].columns(x), np.array(y, dtype=float), roots, family.with_link("identity"))
    batch = Batch.of([tape.code for tape in tapes])
    schedule = Schedule(steps, tolerance=tolerance, precise=True)
    losses = (backend or CpuBackend()).fit(batch, data, schedule)
    return [(tape.fitted(batch[k]), float(losses[k])) for k, tape in enumerate(tapes)]


def refit(
    formula: Formula,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    **options: Any,
) -> tuple[Formula, float]:
    return refit_many([formula], x, y, weights, **options)[0]


def refit_to(formula: Formula, problem: Problem, **options: Any) -> tuple[Formula, float]:
    return refit(formula, problem.x, problem.y, problem.weights, family=problem.family, **options)


def jacobian(formula: Formula, x: np.ndarray) -> np.ndarray:
    """The output's slope in each of `formula.free`: rows by constants."""
    tape = FormulaTape(formula)
    nodes = Batch.of([tape.code])[0]
    slopes = np.zeros((len(x), len(formula.free)))
    places = [formula.free.index(index) for index in tape.positions]
    for start in range(0, len(x), _JACOBIAN_ROWS):
        rows = x[start : start + _JACOBIAN_ROWS]
        slopes[start : start + len(rows), places] = trace(nodes, tape.columns(rows))[1].T
    return slopes
