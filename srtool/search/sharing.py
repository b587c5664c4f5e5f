"""Decide which constants of a form vary between groups, which are shared, and which are plain."""

from collections.abc import Iterator
from dataclasses import replace
from math import log

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import Ref
from srtool.formula.simplify import with_numbers
from srtool.given.candidates import rows_by_group
from srtool.given.models import MODELS
from srtool.given.plan import Candidate
from srtool.given.result import CandidateFit
from srtool.given.separate import fit_separately
from srtool.inference import Bounds
from srtool.inference.arrow import Objective, descend, diagonals
from srtool.inference.rows import GroupRows
from srtool.search.criterion import code_length

_PLAIN_VALUES = np.array([0, 1, -1, 2, -2, 0.5, -0.5, 3, -3])
# In nats. A textbook form is stated by its name, its input and any change to it. A negative
# constant costs a little more than a minus sign, so a decay is no growth at a negative rate.
_NAME, _CHANGE, _NEGATIVE = log(len(MODELS)) + 2, 3.0, 0.51
# Changes are tried in the order of their expected gain, until this many have failed.
_PATIENCE = 3
# In squared standard errors, a change that is not worth a refit.
_HOPELESS = 100.0
_LEAST_PRECISION = 0.03**-2


def length(fit: CandidateFit) -> float:
    """The description length of `search.criterion`, in nats."""
    structure = code_length(fit.form, fit.rows.problem)
    if fit.candidate.name:
        structure = min(structure, _NAME + _CHANGE * (fit.candidate.title is None))
    structure += _NEGATIVE * (fit.constants < 0).sum()
    return float(structure - fit.log_evidence - fit.smoothness / 2)


def length_if_shared(fit: CandidateFit) -> float:
    """If every constant could be shared at no loss of fit."""
    objective = replace(fit.objective, varies=np.zeros_like(fit.objective.varies))
    return length(replace(fit, objective=objective))


def promise(fit: CandidateFit) -> float:
    """The length as if each group had its own noise, which a few stuck groups barely spoil."""
    rows = fit.rows
    losses = np.maximum(rows.losses(fit.values) / rows.sizes, rows.rounding)
    if fit.known_dispersion or not np.isfinite(losses).all():
        return length(fit)
    spare = np.maximum(rows.sizes - fit.objective.varies.sum(), 0)
    return length(fit) + float(spare @ np.log(losses / np.average(losses, weights=rows.sizes))) / 2


def first_fit(candidate: Candidate, problem: Problem, by: int) -> CandidateFit:
    """A short descent with every constant varying; or none, if the groups are too small."""
    rows = rows_by_group(candidate.form, problem, by)
    varies = rows.free & (np.median(rows.sizes) > rows.free.sum() + 1)
    objective = Objective(rows, varies, candidate.bounds)
    values = descend(objective, np.tile(candidate.form.values, (len(rows), 1)), 25, 1e-5)[1]
    return CandidateFit(objective, values, candidate=candidate, by=by)


def explored(fit: CandidateFit) -> CandidateFit:
    """With a search for better optima in the worst fitted groups."""
    if not fit.objective.varies.any():
        return fit
    seeds = [fit.values, np.median(fit.values, axis=0)]
    return replace(fit, values=fit_separately(fit.objective, seeds, quick=True))


def simplified(fit: CandidateFit) -> CandidateFit:
    """The fit after every change to one constant that shortens its description."""
    while True:
        better = next((f for f in _changes(fit) if length(f) < length(fit)), None)
        if better is None:
            return fit
        fit = better


def _changes(fit: CandidateFit) -> Iterator[CandidateFit]:
    objective, values = fit.objective, fit.values
    noise = max(fit.dispersion, fit.rows.rounding)
    precision = 1 / (diagonals(fit.arrow.covariance) * noise + 1e-300)
    tries: list[tuple[float, int, float | None]] = []
    for index, varies in enumerate(objective.varies):
        own, known = (a[: len(values) if varies else 1, index] for a in (values, precision))
        centre = np.average(own, weights=known / known.max())
        if varies:
            tries.append((float(np.mean(known * (own - centre) ** 2)), index, None))
        plain = float(_PLAIN_VALUES[np.abs(_PLAIN_VALUES - centre).argmin()])
        # A vague constant may be near anything, but only 0 and 1 take it out of the form.
        if plain in (0, 1) or known.sum() > _LEAST_PRECISION:
            tries.append((float(np.mean(known * (own - plain) ** 2)) + 0.1, index, plain))
    hopeful = sorted((each for each in tries if each[0] < _HOPELESS), key=lambda each: each[0])
    for _, index, value in hopeful[:_PATIENCE]:
        yield _with_sharing(fit, index, False) if value is None else _with_value(fit, index, value)
    freed = (_with_sharing(fit, index, True) for index in np.flatnonzero(objective.shared).tolist())
    if np.median(fit.rows.sizes) <= fit.form.size + 1:
        yield from sorted(freed, key=length)[:1]


def _refitted(fit: CandidateFit) -> CandidateFit:
    return replace(fit, values=descend(fit.objective, fit.values, 20, 1e-6)[1])


def _with_sharing(fit: CandidateFit, index: int, varies: bool) -> CandidateFit:
    others = np.arange(fit.form.size) != index
    objective = replace(fit.objective, varies=np.where(others, fit.objective.varies, varies))
    values = np.where(others, fit.values, np.median(fit.values[:, index]))
    return _refitted(replace(fit, objective=objective, values=values))


def _with_value(fit: CandidateFit, index: int, value: float) -> CandidateFit:
    """The constant becomes a number. What that makes idle goes too."""
    marked = fit.form.with_values(range(fit.form.size))
    form = with_numbers(marked, {index: value})
    kept = form.values.astype(int)
    if not len(kept):
        return fit
    bounds = fit.objective.bounds
    stay = ~np.delete(bounds.matrix, kept, axis=1).any(axis=1)
    bounds = Bounds(bounds.matrix[stay][:, kept], bounds.limits[stay])
    # Without its offset a textbook form keeps its name, but not with another exponent.
    title = fit.candidate.title if value == 0 and len(kept) == marked.size - 1 else None
    title = title if Ref(index) in fit.form.terms else None
    candidate = replace(fit.candidate, form=form, bounds=bounds, title=title)
    rows = GroupRows([form], fit.rows.problem, fit.rows.sizes)
    objective = Objective(rows, fit.objective.varies[kept], bounds)
    changed = replace(fit, candidate=candidate, objective=objective, values=fit.values[:, kept])
    return _refitted(changed)
