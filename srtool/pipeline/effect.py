"""The effect of one input, the *exposure*, with an interval that allows for the search.

A search for the target drops a confounder that says little about the target, however much it says
about the exposure, and its own constants are shrunk. So the exposure gets a search too, and the
target is refitted without shrinkage on the exposure and the terms of both. A term that both leave
out is weak in both, and its bias is the product of two small numbers. This is Belloni, Chernozhukov
and Hansen's (2014) double selection. A term's inner constants are left free through their slopes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from srtool.columns import UNSEEN, Column, level_name
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import without_guards, without_offsets
from srtool.formula.formula import Constant, Formula
from srtool.inference import Fit, Linear, Spec, fit
from srtool.inference.predictors import NodePredictor
from srtool.inference.rows import finite
from srtool.likelihoods import LINKS, NORMAL, Likelihood, family_named
from srtool.likelihoods.censoring import informative_rows
from srtool.model.effect import Effect, Interval
from srtool.pipeline.method import Method
from srtool.pipeline.validation.baselines import Features
from srtool.search.settings import Found

Array = np.ndarray

# Each level but the first costs a search.
MOST_LEVELS = 10
# The usual rule of ten events a constant. With fewer, a ratio is biased away from 1.
_ROWS_A_CONSTANT = 10
_MOST_PLAIN_TERMS = 100
# A term is a sum of others if it adds less than this share of its own size.
_COLLINEAR = 1e-7


def check_exposure(name: str, problem: Problem) -> None:
    index = [column.name for column in problem.columns].index(name)
    column = problem.columns[index]
    if problem.family.link not in LINKS:
        raise SrtoolError("an effect needs a target with an order, or with two classes at most")
    if column.kind not in ("number", "category") or len(column.levels) > MOST_LEVELS:
        raise SrtoolError(f"an effect needs numbers or up to {MOST_LEVELS} levels in {name!r}")
    if not np.ptp(problem.x[:, index]):
        raise SrtoolError(f"{name!r} has the same value in every row, so it shows no effect")


def find_effects(method: Method, rows: Problem, found: Found) -> tuple[Effect, ...]:
    """One for a number, and for a category one for each level against the first."""
    index = [column.name for column in rows.columns].index(method.options.effect or "")
    column, formula = rows.columns[index], found.front[found.chosen].formula
    contrasts = dict(_contrasts(column, rows.x[:, index]))
    exposures = np.array(list(contrasts.values()))
    family = found.family.for_effects()
    if method.chooses_family and family.estimates_target and not family.is_tallied(rows.outcome):
        # Whether the answer is a difference or a ratio must not hang on how the errors scatter.
        # With censored rows it has to: the wrong distribution would bias it.
        family = rows.family
    terms = _outcome_terms(formula, rows.x, index, family.link)
    others = _without(rows, index)
    if method.options.searches and others.columns:
        terms += [term for each in exposures for term in _exposure_terms(method, others, each)]
        room = int(informative_rows(rows.outcome, rows.counts)) // _ROWS_A_CONSTANT
        room -= _basis(terms).shape[1]
        terms += _plain_terms(others, exposures)[: np.clip(room, 0, _MOST_PLAIN_TERMS)]
    if formula.offsets and rows.groups is None:
        widest = max(formula.offsets, key=lambda offset: float(np.std(offset.values)))
        rows = replace(rows, groups=np.unique(rows.x[:, widest.index], return_inverse=True)[1])
    rows = replace(rows, family=family)
    adjusted, crude = (_estimates(rows, exposures, each, found.order) for each in (terms, []))
    return tuple(
        Effect(
            *_limits(*own, family),
            standard_error=own[1],
            input=column.name,
            contrast=contrast,
            measure=family.ratio or "difference",
            crude=Interval(*_limits(*bare, family)),
        )
        for contrast, own, bare in zip(contrasts, adjusted, crude, strict=True)
    )


def _contrasts(column: Column, values: Array) -> Iterator[tuple[str, Array]]:
    first, *rest = np.unique(values)
    if column.kind == "category":
        for code in rest:
            names = column.levels[int(code)], column.levels[int(first)]
            yield " against ".join(names), 1.0 * (values == code)
    elif rest == [first + 1]:
        yield f"{level_name(first + 1)} against {level_name(first)}", values - first
    else:
        yield f"per {column.unit or 'unit'}", values


def _without(rows: Problem, index: int) -> Problem:
    kept = [k for k in range(len(rows.columns)) if k != index]
    columns = tuple(rows.columns[k] for k in kept)
    x = np.asfortranarray(rows.x[:, kept])
    return Problem(columns, x, rows.y, rows.counts, groups=rows.groups, position=rows.position)


def _slopes(formula: Formula, x: Array, link: str) -> Array:
    """The formula on a link's scale, and its slope in each constant: terms by rows."""
    formula = formula.with_expression(without_guards(without_offsets(formula.expression)))
    predictor = NodePredictor(formula, formula.expression, link)
    value, slopes = predictor.linearise(x, formula.values[predictor.used])
    return finite(np.vstack([value + np.zeros(len(x)), slopes]))


def _outcome_terms(formula: Formula, x: Array, index: int, link: str) -> list[Array]:
    """With the exposure held at a few of its values, so that they depend on the others alone."""
    held, slopes = x.copy(order="F"), []
    for value in np.unique(np.quantile(x[:, index], [0.1, 0.5, 0.9], method="lower")):
        held[:, index] = value
        slopes.append(_slopes(formula, held, link))
    return list(np.mean(slopes, axis=0))


def _exposure_terms(method: Method, others: Problem, exposure: Array) -> list[Array]:
    if is_pair := len(np.unique(exposure)) == 2:
        exposure = 1.0 * (exposure > exposure.min())
    family = family_named("binary") if is_pair else NORMAL
    found = method.plain.run(replace(others, y=exposure, family=family))
    formula = found.front[found.chosen].formula
    # A cluster is no input, and if it was assigned as a whole, its offset is the exposure.
    x = np.where([column.is_group for column in others.columns], UNSEEN, others.x)
    return [formula.evaluate(x), *_slopes(formula, x, found.family.link)]


def _plain_terms(others: Problem, exposures: Array) -> list[Array]:
    """The inputs and then their squares, each led by those that go most with the exposure.

    Many confounders that are each too weak for either search can still add up.
    """
    features = Features(others, np.arange(len(others.y)))
    if not features.width:
        return []
    lines = _standardised(features.of(others.x).T)
    squares = _standardised(np.array([z**2 for z in lines if len(np.unique(z)) > 2]))
    centred = exposures - exposures.mean(axis=1, keepdims=True)
    return [
        term
        for terms in (lines, squares)
        for term in sorted(terms, key=lambda term: -np.abs(centred @ term).max())
    ]


def _standardised(terms: Array) -> Array:
    """Those that vary, with a mean of 0 and a standard deviation of 1."""
    varied = [t / np.abs(t).max() for t in terms if np.ptp(t) > _COLLINEAR**2 * np.abs(t).max()]
    return np.array([(term - term.mean()) / term.std() for term in varied])


def _basis(terms: list[Array]) -> Array:
    """Rows by uncorrelated columns of unit variance, which span the terms."""
    if not (standard := _standardised(np.array(terms))).size:
        return np.empty((len(terms[0]) if terms else 0, 0))
    vectors, sizes, _ = np.linalg.svd(standard.T, full_matrices=False)
    return vectors[:, sizes > _COLLINEAR * sizes[0]] * np.sqrt(len(vectors))


def _estimates(
    rows: Problem, exposures: Array, terms: list[Array], order: int | None
) -> list[tuple[float, float, float]]:
    """Each exposure's coefficient, its standard error, and how many of those an interval spans."""
    family, level = rows.family.with_best_shape(rows.outcome, rows.weights)
    ones, count = np.ones(len(rows.y)), len(exposures)
    centred = exposures - exposures.mean(axis=1, keepdims=True)
    design = np.column_stack([*centred, _basis([ones, *terms]), ones])
    constants = [Constant(0.0)] * (design.shape[1] - 1) + [Constant(level)]
    found = fit(Spec(Linear(design, constants), family, order=order), rows)
    errors = found.standard_errors[:count]
    if family.has_dispersion:
        errors = np.maximum(errors, _sandwich_errors(found, design)[:count])
    values = found.constants[:count] + 0 * errors
    return [
        (float(v), float(e), found.critical_value()) for v, e in zip(values, errors, strict=True)
    ]


def _sandwich_errors(found: Fit, design: Array) -> Array:
    """HC2: the noise may differ between rows, and so may the effect."""
    _, (score, *_), ((information, *_), *_) = found.rows.derivatives(found.values)
    root, counts = found.errors.firm[0], found.rows.counts
    whitened = design @ root
    leverages = information / counts * (whitened**2).sum(axis=1)
    return np.sqrt(score**2 / (counts * np.maximum(1 - leverages, 1e-6)) @ (whitened @ root.T) ** 2)


def _limits(value: float, error: float, multiple: float, family: Likelihood) -> list[float]:
    limits = value + multiple * error * np.array([0, -1, 1])
    limits = np.exp(limits) if family.ratio else limits
    # A ratio for a level that has no events is only where the fit stopped on its way to 0.
    return np.where(np.isfinite(limits).all(), limits, np.nan).tolist()
