"""Add to a model what is known of its constants, and how its rival formulas compare."""

from dataclasses import replace

from srtool.fitting.problem import Problem
from srtool.given.describe import describe, with_errors
from srtool.given.result import CandidateFit
from srtool.inference import searched, settled_fit
from srtool.model.estimate_lines import rival_text
from srtool.model.estimates import Compared
from srtool.model.model import Model
from srtool.pipeline.given import FoundGiven, train_r2
from srtool.pipeline.method import Method
from srtool.search.settings import Found


def with_estimates(model: Model, method: Method, problem: Problem, found: Found) -> Model:
    """The model with its constants' errors and intervals, unless a search has added to them."""
    if not isinstance(found, FoundGiven):
        return model
    fit, has_error_bars = found.fits[0], model.settings.get("sigma") is not None
    estimates = describe(fit, has_error_bars, model.denominator is not None)
    if len(found.fits) + len(found.failures) > 1:
        compared = [_compared(each, method, problem, found) for each in found.fits]
        failed = (Compared(name, 0, reason=reason) for name, reason in found.failures.items())
        estimates = replace(estimates, comparison=(*compared, *failed))
    entry = replace(model.entry, formula=with_errors(model.formula, estimates))
    notices = tuple(map(rival_text, estimates.rivals))
    if fit.objective.is_penalised:
        notices += (
            "Some rows can be predicted with certainty, so the likeliest constants are infinite."
            " These were fitted with Firth's penalty; go by their intervals.",
        )
    if fit.errors.is_robust:
        notices += ("The rows' errors are not independent, and the intervals allow for that.",)
    if fit.candidate.left is not None:
        notices += (
            "The constants were fitted on the scale of the formula's left side, so a prediction"
            " is a median, not a mean.",
        )
    return replace(model, front=(entry,), estimates=estimates, notices=model.notices + notices)


def with_standard_errors(model: Model, problem: Problem) -> Model:
    """For a formula that a search has found."""
    if (found := settled_fit(model.formula, problem, model.order)) is None:
        return model
    formula, front = searched.with_errors(model.formula, found), list(model.front)
    front[model.chosen] = replace(model.entry, formula=formula, degrees_of_freedom=found.df)
    return replace(model, front=tuple(front))


def _compared(fit: CandidateFit, method: Method, problem: Problem, found: FoundGiven) -> Compared:
    """Every candidate is validated on the same folds."""
    from srtool.pipeline.validation.run import validation_r2

    assert method.given is not None
    held_out = None
    if method.options.validate:
        alone = replace(method, given=replace(method.given, candidates=(fit.candidate,)))
        held_out = validation_r2(alone, problem, found)
    size = len(fit.formula.free)
    return Compared(fit.candidate.name, size, fit.aic, fit.aicc, train_r2(fit, problem), held_out)
