"""Fit the free constants of general formulas to encoded rows, from the values that they have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srtool.fitting.backend import Backend, Schedule
from srtool.fitting.cpu import CpuBackend, trace
from srtool.fitting.problem import Problem
from srtool.fitting.response import Response
from srtool.fitting.tape import Batch, FormulaTape
from srtool.formula.expression import Call, Node
from srtool.formula.formula import Formula
from srtool.formula.functions import INVERSE_LINKS
from srtool.likelihoods import NORMAL, Likelihood, Outcome
from srtool.likelihoods.exponential import ExponentialFamily

_JACOBIAN_ROWS = 4096


def refit_many(
    formulas: Sequence[Formula],
    x: np.ndarray,
    y: np.ndarray | Outcome,
    weights: np.ndarray | None = None,
    *,
    family: Likelihood = NORMAL,
    backend: Backend | None = None,
    steps: int = 100,
    tolerance: float = 1e-13,
) -> list[tuple[Formula, float]]:
    """Each formula refitted, with its weighted deviance: infinite if it has no possible value.

    The family's shape is held.
    """
    if not formulas:
        return []
    # A formula holds its own inverse link. Where it can, the fit works inside that.
    is_linked = not family.is_quadratic and all(
        formula.link and formula.link == INVERSE_LINKS.get(family.usual_link)
        for formula in formulas
    )
    if is_linked:
        family = family.with_link(family.usual_link)
    elif family.link != "identity" and isinstance(family, ExponentialFamily):
        family = family.with_link("identity")
    inner = [f.body if is_linked else _linked(f.expression, family) for f in formulas]
    leaves: dict = {}
    tapes = [
        FormulaTape(Formula(node, formula.constants), leaves)
        for node, formula in zip(inner, formulas, strict=True)
    ]
    outcome = y if isinstance(y, Outcome) else Outcome(np.array(y, dtype=float))
    response = Response(family, outcome, np.ones(len(x)) if weights is None else weights)
    batch = Batch.of([tape.code for tape in tapes])
    schedule = Schedule(steps, tolerance=tolerance, precise=True)
    losses = response.fit(batch, tapes[0].columns(x), schedule, backend or CpuBackend())
    return [
        (formula.with_values(tapes[k].fitted(batch[k]).values), float(losses[k]))
        for k, formula in enumerate(formulas)
    ]


def _linked(node: Node, family: Likelihood) -> Node:
    return Call("log", node) if family.link == "log" else node


def refit(
    formula: Formula,
    x: np.ndarray,
    y: np.ndarray | Outcome,
    weights: np.ndarray | None = None,
    **options: Any,
) -> tuple[Formula, float]:
    return refit_many([formula], x, y, weights, **options)[0]


def refit_to(formula: Formula, problem: Problem, **options: Any) -> tuple[Formula, float]:
    return refit(
        formula, problem.x, problem.outcome, problem.weights, family=problem.family, **options
    )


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
