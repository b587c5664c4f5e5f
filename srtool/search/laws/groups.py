"""Products of powers of the inputs: the simplest ones, and those that have no dimension."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.dimensions import dimensions_of, require_units
from srtool.formula.expression import (
    ByLevel,
    Input,
    Level,
    Node,
    Number,
    Power,
    Ref,
    inputs_of,
    multiply,
    rewrite,
    without_guards,
)
from srtool.formula.formula import Constant, Formula
from srtool.formula.simplify import simplify
from srtool.formula.unit_equations import unit_of
from srtool.likelihoods import r_squared
from srtool.model.records import Entry
from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.laws.terms import powers_price
from srtool.search.settings import Constraints, Found, Settings

Search = Callable[[Problem, Settings], Found]

_POWERS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4], dtype=float)


def small_powers(inputs: int, most: int) -> np.ndarray:
    """The `most` simplest rows of whole powers."""
    rows = np.zeros((1, 0))
    for _ in range(inputs):
        rows = np.column_stack([np.repeat(rows, len(_POWERS), 0), np.tile(_POWERS, len(rows))])
        rows = rows[np.argsort((np.abs(rows) + 2 * (rows != 0)).sum(1), kind="stable")[:most]]
    return rows


def group_basis(dimensions: np.ndarray) -> np.ndarray:
    """Independent dimensionless products, one a row, as in Buckingham's theorem."""
    pivots: list[int] = []
    basis = []
    for index, own in enumerate(dimensions):
        powers = powers_for(dimensions[pivots], own)
        if powers is None:
            pivots.append(index)
        else:
            basis.append(np.eye(len(dimensions))[index])
            basis[-1][pivots] = -powers
    return np.reshape(basis, (-1, len(dimensions))) + 0.0


def powers_for(dimensions: np.ndarray, wanted: np.ndarray) -> np.ndarray | None:
    """Powers of the rows of `dimensions` whose product has the wanted dimension, if any has."""
    powers = np.linalg.lstsq(dimensions.T, wanted)[0]
    return powers.round(12) if np.allclose(powers @ dimensions, wanted) else None


def dimensionless_powers(dimensions: np.ndarray, most: int) -> np.ndarray:
    """The `most` simplest dimensionless products with whole powers."""
    basis = group_basis(dimensions)
    powers = (small_powers(len(basis), 4 * most) @ basis).round(9) + 0.0
    powers = powers[(powers % 1 == 0).all(axis=1)]
    return powers[np.argsort(powers_price(powers), kind="stable")[:most]]


def search_in_groups(search: Search, problem: Problem, settings: Settings) -> Found:
    """Formulas whose constants are all pure numbers: a product of powers that has the target's
    unit, times whatever the search finds in the dimensionless groups.
    """
    require_units(problem.columns, problem.unit)
    if settings.base is not None:
        raise SrtoolError("--strict-units cannot be used with --extend; leave out one of them")
    unit, groups = _unit_and_groups(problem)
    divisor, *values = (Formula(node).evaluate(problem.x) for node in (unit, *groups))
    with np.errstate(all="ignore"):
        ratio = problem.y / divisor
    if not np.isfinite([ratio, *values]).all():
        raise SrtoolError("--strict-units would have to divide by an input that is 0 on some rows")
    if groups and ratio.std() > 1e-12 * np.abs(ratio).max():
        columns = tuple(
            problem.columns[node.index]
            if isinstance(node, Input)
            else Column(f"group {k + 1}", low=float(own.min()), high=float(own.max()))
            for k, (node, own) in enumerate(zip(groups, values, strict=True))
        )
        sigma = None if problem.sigma is None else problem.sigma / np.abs(divisor)
        reduced = replace(problem, columns=columns, x=np.transpose(values), y=ratio, sigma=sigma)
        found = search(
            reduced, replace(settings, constraints=Constraints(settings.constraints.functions))
        )
        formulas = [_substituted(entry.formula, groups, unit) for entry in found.front]
    else:
        plain = Formula(multiply(Ref(0), unit), (Constant(float(np.median(ratio))),))
        formulas = [refit_to(plain, problem)[0]]
        found = Found((Entry(plain, 0.0),), 0, family=problem.family)
    entries = {}
    for position, formula in enumerate(formulas):
        formula = with_guards(simplify(formula, problem.x), problem)
        r2 = r_squared(problem.y, formula.evaluate(problem.x), problem.weights)
        if not unmet(formula, settings.constraints, problem.columns):
            entries[position] = replace(found.front[position], formula=formula, train_r2=r2)
    if not entries:
        raise SrtoolError("no formula was found that meets the constraints; relax one of them")
    chosen = int(np.argmin([abs(position - found.chosen) for position in entries]))
    family = found.family.with_link("identity") if inputs_of(unit) else found.family
    front = tuple(entries.values())
    return replace(found, front=front, chosen=chosen, order=None, memory=0.0, family=family)


def _unit_and_groups(problem: Problem) -> tuple[Node, list[Node]]:
    dimensions = dimensions_of([*map(unit_of, problem.columns), problem.unit])
    assert dimensions is not None
    # Inputs that keep clear of zero come first, so that they are the ones to divide by.
    order = np.lexsort([(problem.x < 0).any(axis=0), (problem.x == 0).any(axis=0)]).tolist()
    basis = group_basis(dimensions[[*order, -1]])
    if not basis[:, -1].any():
        raise SrtoolError(
            f"no product of powers of the inputs is in {problem.unit}, so a constant must carry "
            "a unit; leave out --strict-units, or add the physical constant as a column"
        )

    def monomial(powers: np.ndarray) -> Node:
        pairs = [(Input(k), p) for k, p in zip(order, powers[:-1].tolist(), strict=True) if p]
        return multiply(*(node if p == 1 else Power(node, Number(p)) for node, p in pairs))

    return monomial(-basis[-1]), [monomial(powers) for powers in basis[:-1]]


def _substituted(formula: Formula, groups: list[Node], unit: Node) -> Formula:
    def placed(node: Node) -> Node:
        if isinstance(node, Level | ByLevel):
            return replace(node, index=min(inputs_of(groups[node.index])))
        return groups[node.index] if isinstance(node, Input) else node

    return replace(
        formula, expression=multiply(unit, rewrite(without_guards(formula.expression), placed))
    )
