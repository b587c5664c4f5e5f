"""Fit each candidate of a plan, to all rows or by group, and rank them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import Softmax
from srtool.formula.formula import Formula
from srtool.given.arguments import time_input
from srtool.given.fit import find_optima, mirror_images
from srtool.given.optima import SAME
from srtool.given.plan import Candidate, Plan
from srtool.given.result import CandidateFit
from srtool.given.separate import fit_separately
from srtool.inference import Bounds, Fit, Spec, fit
from srtool.inference.arrow import Objective, descend
from srtool.inference.rows import GroupRows
from srtool.inference.separation import blurred, is_separated
from srtool.likelihoods.exponential import ExponentialFamily

# Fewer groups say too little of their distribution, and larger ones have no need of it.
LEAST_GROUPS_TO_POOL = 5
MOST_ROWS_A_CONSTANT_TO_POOL = 10
_CLEARLY_BETTER = 3.84  # in -2·log(likelihood), by the likelihood ratio at 95%


def fit_plan(
    plan: Plan, problem: Problem, fill: Callable[[Candidate], CandidateFit] | None = None
) -> tuple[list[CandidateFit], dict[str, str]]:
    """The fits, best first by AICc, and by name the reasons why any others failed.

    `fill` fits a candidate that has holes.
    """
    fits, failures = [], {}
    for candidate in plan.candidates:
        try:
            if fill and candidate.holes:
                fits.append(fill(candidate))
            else:
                fits.append(_in_either_order(candidate, plan, problem))
        except SrtoolError as error:
            failures[candidate.name] = str(error)
    if not fits:
        raise SrtoolError(next(iter(failures.values())))
    return sorted(fits, key=lambda each: (each.aicc, each.aic)) if fits[1:] else fits, failures


def _in_either_order(candidate: Candidate, plan: Plan, problem: Problem) -> CandidateFit:
    """An order such as `top > bottom` picks one of two mirror images. Once the user has fixed or
    bounded a constant, the other may be the only one that fits, and then the order gives way.
    """
    ordered = fit_candidate(candidate, plan, problem)
    if candidate.unordered is not None:
        with suppress(SrtoolError):
            free = fit_candidate(replace(candidate, bounds=candidate.unordered), plan, problem)
            if free.misfit + _CLEARLY_BETTER < ordered.misfit:
                return free
    return ordered


def fit_candidate(
    candidate: Candidate, plan: Plan, problem: Problem, seeds: Sequence[np.ndarray] = ()
) -> CandidateFit:
    """`seeds` are values that are known to fit some groups, and spare a search on all rows."""
    problem, stretch = on_fitted_scale(candidate, problem)
    if len(problem.family.parameters) > 1:
        problem = _with_rough_shape(candidate, problem)
    form, bounds = candidate.form, candidate.bounds
    is_grouped = plan.by is not None and bool(set(form.free) - set(candidate.shared))
    dispersion = 1.0 if plan.absolute_sigma else None
    spec = Spec(
        form, bounds=bounds, prior=candidate.prior, order=time_input(problem), dispersion=dispersion
    )
    others: list[tuple[Formula, bool]] = []
    if not (is_quick := bool(seeds) and is_grouped):
        optima = find_optima(form, problem, candidate.started, bounds)
        limit = optima[0][1] * (1 + SAME) + 1e-20 * problem.y.var()
        tied = [f for f, loss in optima if loss <= limit]
        usual = (f for f in tied if candidate.conventions and candidate.conventions.hold(f.values))
        best = next(usual, optima[0][0])
        seeds, others = [best.values], [(f, f in tied) for f, _ in optima if f is not best]
    if is_grouped:
        found = _fit_groups(spec, candidate, plan, problem, seeds, is_quick)
        rivals = _mirrors(found, problem, bounds)
    else:
        found = _fitted(replace(spec, start=seeds[0]), candidate, problem)
        others = [] if found.objective.is_penalised else others
        limit = found.loss + _CLEARLY_BETTER * np.nan_to_num(found.dispersion)
        near = ((np.append(f.values, found.constants[f.size :]), is_tied) for f, is_tied in others)
        rivals = [v for v, is_tied in near if is_tied or found.rows.losses(v[None])[0] <= limit]
    _check_possible(found)
    parts = {field.name: getattr(found, field.name) for field in fields(found)}
    by = plan.by if is_grouped else None
    return CandidateFit(**parts, candidate=candidate, by=by, rivals=tuple(rivals), stretch=stretch)


def _with_rough_shape(candidate: Candidate, problem: Problem) -> Problem:
    """Under the scatter about a constant, a row beyond a limit would draw the curve far past it.
    So the scale comes from a first fit that takes each limit for the value.
    """
    family = problem.family.with_best_shape(problem.outcome, problem.weights)[0]
    if problem.censored is not None and not family.has_events:
        rough = replace(problem, family=family, censored=None)
        curve = find_optima(candidate.form, rough, candidate.started, candidate.bounds)[0][0]
        linked = family.linked(curve.evaluate(problem.x))
        family = family.with_best_shape(problem.outcome, problem.weights, linked)[0]
    return replace(problem, family=family)


def _check_possible(found: Fit) -> None:
    """A deviance stays finite at a mean of 0 or a chance of 1, so a fit does not notice this."""
    problem = found.rows.problem
    if isinstance(problem.family, ExponentialFamily) and problem.family.link == "identity":
        mean = found.eta[0]
        if lost := int(np.sum(np.isin(mean, problem.family.support) & (mean != problem.y))):
            raise SrtoolError(
                f"the formula rules out the target of {lost:,} of {len(mean):,} rows; for events"
                " at a dose of zero, add a background rate, as --model abbott does"
            )


def on_fitted_scale(candidate: Candidate, problem: Problem) -> tuple[Problem, float]:
    """The rows with the formula's left side as their target, and the sum of its log-slopes."""
    problem, left = replace(problem, family=candidate.family), candidate.left
    if left is None:
        return problem, 0.0
    y, nudge = problem.y, 1e-6 * np.abs(problem.y) + 1e-12 * problem.y.std()
    scaled = left(y)
    if lost := int((~np.isfinite(scaled)).sum()):
        raise SrtoolError(
            f"the formula's left side has no finite value on {lost:,} of {len(y):,} rows"
        )
    if candidate.back and not np.allclose(candidate.back(scaled), y, 1e-6, 1e-9 * y.std()):
        raise SrtoolError("the formula's left side loses the target's sign, so it cannot be undone")
    slopes = np.fmax(np.abs(left(y + nudge) - scaled), np.abs(left(y - nudge) - scaled)) / nudge
    sigma = None if problem.sigma is None else problem.sigma * slopes
    stretch = np.log(slopes) @ (np.ones(len(y)) if problem.counts is None else problem.counts)
    return replace(problem, y=scaled, sigma=sigma), float(stretch)


def rows_by_group(form: Formula, problem: Problem, by: int) -> GroupRows:
    sizes = np.unique(problem.x[:, by], return_counts=True)[1]
    return GroupRows([form], problem.take(np.argsort(problem.x[:, by], kind="stable")), sizes)


def _fit_groups(
    spec: Spec,
    candidate: Candidate,
    plan: Plan,
    problem: Problem,
    seeds: Sequence[np.ndarray],
    quick: bool,
) -> Fit:
    assert plan.by is not None
    rows = rows_by_group(candidate.form, problem, plan.by)
    varies = rows.free & ~np.isin(np.arange(len(rows.free)), list(candidate.shared))
    objective, sizes = Objective(rows, varies, candidate.bounds), rows.sums(rows.counts)
    is_small = np.median(sizes) <= MOST_ROWS_A_CONSTANT_TO_POOL * varies.sum()
    needs_pooling = (len(rows) >= LEAST_GROUPS_TO_POOL and is_small) or sizes.min() < varies.sum()
    pools = len(rows) > 1 and {"auto": needs_pooling, "partial": True, "none": False}[plan.pooling]

    start = seeds[0] + np.zeros((len(rows), 1))
    if len(rows.parts) == 1 and (not pools or np.median(sizes) > varies.sum()):
        separate = fit_separately(objective, seeds, list(candidate.started), quick)
        starts = [np.where(varies, separate, np.median(separate, axis=0)), start]
        ends = [descend(objective, each, 100) for each in starts[: 1 + objective.is_coupled]]
        start = min(ends, key=lambda end: end[2].sum())[1]
    if not np.isfinite(objective.losses(start)).all():
        raise SrtoolError("the formula has no finite value for some groups, whatever was tried")
    varying = np.flatnonzero(varies).tolist()
    spec = replace(spec, by=plan.by, varies=varying, pooled=bool(pools), start=start)
    return _fitted(spec, candidate, problem)


def _fitted(spec: Spec, candidate: Candidate, problem: Problem) -> Fit:
    """The likeliest constants of separated classes are too far out to start a penalised fit."""
    if not isinstance(candidate.form.expression, Softmax) and is_separated(fit(spec, problem, 0)):
        finite = find_optima(candidate.form, blurred(problem), candidate.started, candidate.bounds)
        found = fit(replace(spec, start=finite[0][0].values), problem)
        if found.objective.is_penalised:
            return found
    return fit(spec, problem)


def _mirrors(found: Fit, problem: Problem, bounds: Bounds) -> list[np.ndarray]:
    form = found.formulas[0]
    images = (
        np.append(i, found.constants[form.size :]) for i in mirror_images(form, problem, bounds)
    )
    # Exchanging a shared constant with one that varies is no symmetry.
    return [
        image
        for image in images
        if len(set(found.varies[~np.isclose(image, found.constants, rtol=1e-3, atol=0)])) == 1
    ]
