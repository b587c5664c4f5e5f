"""The fit of a formula whose constants a search has already settled, and perhaps shrunk."""

from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Call,
    Clamp,
    Node,
    Power,
    Ref,
    Softmax,
    rewrite,
    walk,
    without_guards,
)
from srtool.formula.formula import Constant, Formula
from srtool.inference.estimation import fit
from srtool.inference.result import Fit
from srtool.inference.spec import Prior, Spec
from srtool.model.terms import inner_sum


def settled_fit(formula: Formula, problem: Problem, order: int | None = None) -> Fit | None:
    """Its first constants are the formula's. None if nothing was fitted, or no rows are left over
    to show the size of the errors.
    """
    if not formula.free:
        return None
    # A guard changes nothing on these rows, and sits exactly on the outermost of them.
    bare = replace(formula, expression=without_guards(formula.expression))
    spec = _with_random_intercept(Spec(bare, order=order), bare, problem)
    found = fit(spec, problem, steps=0)
    return found if found.loss < np.inf and found.errors.df > 0 else None


def unshrunk(formula: Formula, problem: Problem, steps: int) -> Formula:
    """With the ordinary estimates of its coefficients. The constants inside a term's functions were
    not shrunk, and stay: a hinge that is set free can wander off to a few rows.
    """
    bare = replace(formula, expression=without_guards(formula.expression))
    sums = bare.body.scores if isinstance(bare.body, Softmax) else [inner_sum(bare)]
    shapes = (n for own in sums for n in walk(own) if isinstance(n, Call | Power | Clamp))
    held = {node.index for shape in shapes for node in walk(shape) if isinstance(node, Ref)}
    if held.issuperset(formula.free):
        return formula
    constants = (replace(c, frozen=c.frozen or k in held) for k, c in enumerate(bare.constants))
    bare = replace(bare, constants=tuple(constants))
    found = fit(_with_random_intercept(Spec(bare), bare, problem), problem, steps, tolerance=1e-8)
    return formula.with_values(found.constants[: formula.size])


def _with_random_intercept(spec: Spec, formula: Formula, problem: Problem) -> Spec:
    """The widest offset becomes a constant by group. Taken as known, it would make a difference
    between a few groups look as sure as one between all their rows.
    """
    offsets = [offset for offset in formula.offsets if any(offset.values)]
    if not offsets:
        return spec
    widest = max(offsets, key=lambda offset: float(np.std(offset.values)))

    def freed(node: Node) -> Node:
        return Ref(formula.size) if node == widest else node

    first = np.unique(problem.x[:, widest.index], return_index=True)[1]
    own = formula.evaluate(problem.x[first], widest)
    start = np.column_stack([np.tile(formula.values, (len(own), 1)), own])
    predictor = Formula(rewrite(formula.expression, freed), (*formula.constants, Constant(0.0)))
    spec = replace(spec, predictors=predictor, by=widest.index, varies=[formula.size], start=start)
    # Shrunken values understate their spread by their own variance, as in the EM algorithm.
    sd = np.append(np.full(formula.size, np.inf), np.sqrt(np.mean(own**2)))
    found = fit(replace(spec, prior=Prior(np.zeros(len(sd)), sd)), problem, steps=0)
    left = found.arrow.own[:, formula.size, formula.size] * found.objective.dispersion
    return replace(spec, prior=Prior(np.zeros(len(sd)), np.hypot(sd, np.sqrt(left.mean()))))


def with_errors(formula: Formula, found: Fit) -> Formula:
    """The formula with a standard error on each free constant that the rows determine."""
    constants = (
        replace(
            constant, standard_error=error if np.isfinite(error) and not constant.frozen else None
        )
        for constant, error in zip(formula.constants, found.standard_errors.tolist(), strict=False)
    )
    return replace(formula, constants=tuple(constants))
