"""Snap constants to simple values where the rows allow it, drop what vanishes, refit the rest.

A constant is snapped only if its standard error is small beside the gaps between simple values, so
that a match is unlikely to be chance, and only if the refitted formula is about as good.
"""

from dataclasses import replace
from math import log, pi, tau

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian, refit_to
from srtool.formula.expression import (
    ByLevel,
    Call,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    add,
    inputs_of,
    multiply,
    rewrite,
    walk,
)
from srtool.formula.formula import Formula, value_of
from srtool.search.scoring.score import LOSS_FLOOR
from srtool.search.space.calendar import CALENDAR

# The most that one snap may cost, in `rows · log(squared error)`.
_ALLOWANCE = 7.0
_FRACTIONS = np.array(
    [*range(1, 11), 1 / 2, 3 / 2, 5 / 2, 1 / 3, 2 / 3, 4 / 3, 1 / 4, 3 / 4, 1 / 8]
)
_WITH_PI = np.array([pi / 2, pi, tau, 4 * pi, 1 / pi, 1 / tau, 1 / (4 * pi)])
_EXPONENT_GAP = 0.5
_EXPONENTS = np.array([*np.arange(0, 6.5, _EXPONENT_GAP), 1 / 3, 2 / 3, 1 / 4, 3 / 4])


def snapped(formula: Formula, problem: Problem, rows: float, protected: int = 0) -> Formula:
    """`rows` is how many independent rows the problem is worth. The first `protected` constants
    are a user's own, and stay as they are.
    """
    y, levels = problem.y, level_constants(formula)
    floor = LOSS_FLOOR * problem.family.losses(problem.outcome, y.mean()).sum()
    trial, loss = refit_to(formula, problem, steps=30, tolerance=1e-8)
    refused: set[tuple[int, float]] = set()
    # The levels' effects were fitted apart from the rest, so they gain by the refit alone.
    changed = bool(levels) and loss < np.inf
    while loss < np.inf and len(refused) < 4:
        spare = max(rows - len(trial.free), 1)
        errors = _standard_errors(trial, problem, (loss + floor) / spare)
        options = [
            o for o in _options(trial, problem, errors) if o[1] >= protected and o[1] not in levels
        ]
        options = [option for option in options if option[1:] not in refused]
        if not options:
            break
        priority, index, value = min(options)
        constants = list(trial.constants)
        constants[index] = replace(constants[index], value=value, frozen=True)
        simpler, new_loss = refit_to(
            Formula(trial.expression, tuple(constants)), problem, steps=30, tolerance=1e-8
        )
        allowance = _exponent_allowance(errors[index]) if priority < 1 else _ALLOWANCE
        # On all rows: noise that neighbours share is no excuse for a worse cycle.
        if (len(y) - len(trial.free)) * log((new_loss + floor) / (loss + floor)) < allowance:
            trial, loss, changed = _without_trivia(simpler, protected), new_loss, True
        else:
            refused.add((index, value))
    return (trial if changed else formula).with_expression(trial.expression)


def level_constants(formula: Formula) -> set[int]:
    tables = (node for node in walk(formula.expression) if isinstance(node, ByLevel))
    return {value.index for table in tables for value in table.values if isinstance(value, Ref)}


def _exponent_allowance(error: float) -> float:
    """Even odds that an exponent is simple. The vaguer it is, the likelier that a near one is
    chance, so the better the snapped formula must fit.
    """
    return min(2 * log(_EXPONENT_GAP / (tau**0.5 * error + 1e-300)), _ALLOWANCE)


def _standard_errors(formula: Formula, problem: Problem, noise: float) -> dict[int, float]:
    """By constant. One that the expression no longer uses is left out."""
    weights = problem.weights / problem.family.variance(formula.evaluate(problem.x))
    slopes = jacobian(formula, problem.x) * np.sqrt(weights)[:, None]
    sizes = np.linalg.norm(slopes, axis=0)
    used = (sizes > 0) & np.isfinite(sizes)
    unit = slopes[:, used] / sizes[used]
    variances = np.diag(np.linalg.inv(unit.T @ unit + 1e-14 * np.eye(used.sum())))
    errors = np.sqrt(np.abs(variances) * noise) / sizes[used]
    return dict(zip(np.array(formula.free)[used].tolist(), errors.tolist(), strict=True))


def _options(
    formula: Formula, problem: Problem, errors: dict[int, float]
) -> list[tuple[float, int, float]]:
    """Each snap worth trying: its priority, the constant, and the value.

    A low priority is first, and only an exponent's is below 1.
    """
    exponents, divisors, periods = set(), set(), {}
    for node in walk(formula.expression):
        match node:
            case Power(_, Ref(index)):
                exponents.add(index)
            case Power(Ref(index), _):
                divisors.add(index)
            case Product((Number(turn), variable, Power(Ref(index), _))) if turn == tau:
                kinds = {problem.columns[i].kind for i in inputs_of(variable)}
                periods[index] = kinds != {"number"}
    options = []
    for index, error in errors.items():
        value = formula.constants[index].value
        size = abs(value)
        if index in exponents:
            simple = _EXPONENTS[((_EXPONENTS % 0.5 == 0) & (error < 0.2)) | (error < 0.01)]
        elif index in periods:
            simple = CALENDAR if periods[index] else np.array([round(size)] if error < 0.1 else [])
        else:
            others = [*_FRACTIONS] if error < 0.005 * size else [1.0] * (error < 0.03)
            others += [*_WITH_PI] * (error < 0.001 * size)
            simple = np.array([*[0.0] * (index not in divisors), *others])
        if len(simple):
            nearest = float(simple[np.argmin(np.abs(simple - size))])
            if abs(nearest - size) <= 3 * error:
                rank = 0 if index in exponents else 1 if nearest in (0, 1) else 2
                closeness = abs(nearest - size) / (4 * error or 1)
                options.append((rank + closeness, index, float(np.copysign(nearest, value)) + 0.0))
    return options


def _without_trivia(formula: Formula, protected: int) -> Formula:
    """Remove what a frozen 0 or 1 makes pointless. The table keeps its numbering."""
    constants = list(formula.constants)

    def known(node: Node) -> float | None:
        if isinstance(node, Ref) and node.index >= protected and constants[node.index].frozen:
            return constants[node.index].value
        return node.value if isinstance(node, Number) else None

    def tidy(node: Node) -> Node:
        match node:
            case Ref() if known(node) in (0, 1, -1):
                return Number(constants[node.index].value)
            case Call(function, Number(0)) if function not in ("inverse", "log"):
                return Number(value_of(formula, node))
            case Sum(terms):
                return add(*(term for term in terms if known(term) != 0))
            case Product(factors):
                if any(known(factor) == 0 for factor in factors):
                    return Number(0.0)
                return multiply(*(factor for factor in factors if known(factor) != 1))
            case Power(base, exponent):
                if known(exponent) == 0 or known(base) == 1:
                    return Number(1.0)
                return base if known(exponent) == 1 else node
        return node

    return Formula(rewrite(formula.expression, tidy), tuple(constants))
