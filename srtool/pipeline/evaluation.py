"""Score a saved model on rows that it has never seen, as its validation scored held-out ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.interpret.fingerprint import fitted_rows
from srtool.interpret.sample import counts_and_sigma
from srtool.likelihoods import Prediction
from srtool.model.cautions import Cautions
from srtool.model.model import Model
from srtool.model.records import Scores
from srtool.pipeline.events import without_empty_spans
from srtool.pipeline.validation.clinical import clinical_figures
from srtool.pipeline.validation.curves import class_checks
from srtool.pipeline.validation.measures import R2, Scorer
from srtool.table.names import counted, listed


@np.errstate(all="ignore")
def evaluate(
    model: Model, table: pd.DataFrame, threshold: float | None = None, at: float | None = None
) -> tuple[Scores, list[str]]:
    """The scores, and notices. The `threshold` and the time are by default those of the fit."""
    _check_request(model, table, threshold, at)
    frame, notices = table.set_axis(pd.RangeIndex(1, len(table) + 1)), list[str]()
    if (events := model.events) is not None:
        entry = events.entry if events.entry in frame.columns else None
        frame, notices = without_empty_spans(frame, model.target, entry)
        if events.entry != entry:
            notices.append(f"There is no {events.entry!r}, so all rows count as followed from 0.")
    problem, usable = _problem(model, frame)
    if not usable.any():
        raise SrtoolError(f"no row has a usable value in {listed(model.outcome_columns)}")
    if skipped := int((~usable).sum()):
        notices.append(f"Skipped {counted(skipped, 'row')} whose outcome is not known.")
    if (
        model.fingerprint
        and fitted_rows(model, table, np.isfinite(model.observed(table))) is not None
    ):
        notices.append("These are the rows of the fit, so the scores flatter the model.")
    problem, frame = problem.take(np.flatnonzero(usable)), frame[usable]
    _check_outcome(model, problem)
    (cautions := Cautions(model)).add(frame)

    scorer = Scorer(problem, [np.arange(len(frame))])
    predictions = [Prediction(model.family, values := model.expected(frame))]
    measures = scorer.measures(predictions) | _errors(model, frame, problem)
    measures = {name: value for name, value in measures.items() if np.isfinite(value)}
    fitted = model.validation and model.validation.clinical
    threshold = threshold or model.settings.get("threshold") or 0.5
    at = at or (fitted.time if fitted else model.settings.get("at"))
    if at is not None and at > problem.y.max():
        raise SrtoolError(f"no row was followed until {at:g}; --at picks an earlier time")
    clinical = clinical_figures(scorer, predictions, measures, threshold, at)
    r2, checks = measures.pop(R2, None), class_checks(problem, values)
    scores = Scores("the table's rows", r2, len(frame), measures=measures, checks=checks)
    return replace(scores, clinical=clinical), notices + cautions.notices()


def _check_request(
    model: Model, table: pd.DataFrame, threshold: float | None, at: float | None
) -> None:
    if absent := [n for n in (*model.outcome_columns, *model.required_inputs) if n not in table]:
        raise SrtoolError(
            f"scoring needs {listed(absent, 20)}, but the table has {listed(table.columns, 12)}"
        )
    if threshold is not None and model.events is None and len(model.classes) != 2:
        raise SrtoolError("a threshold is for yes or no, or for a time to an event")
    if threshold is not None and not 0 < threshold < 1:
        raise SrtoolError(f"a threshold is a probability between 0 and 1, not {threshold:g}")
    if at is not None and (model.events is None or not at > 0):
        raise SrtoolError("--at takes a time above 0, for a model of the time to an event")


def _problem(model: Model, frame: pd.DataFrame) -> tuple[Problem, np.ndarray]:
    """All rows' outcomes, and which can be scored."""
    y, _, censored, entry = model.checked_outcome(frame)
    counts, sigma = counts_and_sigma(model, frame)
    usable = np.isfinite(y)
    for values in (counts, sigma):
        usable &= values is None or (values > 0) & (values < np.inf)
    problem = Problem((), np.empty((len(y), 0)), y, counts, sigma, family=model.family)
    return replace(problem, censored=censored, entry=entry), usable


def _check_outcome(model: Model, problem: Problem) -> None:
    if demand := model.family.objection(problem.y):
        raise SrtoolError(f"for this model, every value of {model.target!r} must be {demand}")
    if model.events is not None and problem.censored is not None and problem.censored.all():
        raise SrtoolError(f"there are no events: no row has the event in {model.events.column!r}")


def _errors(model: Model, frame: pd.DataFrame, problem: Problem) -> dict[str, float]:
    """In the target's own unit."""
    if model.classes or not model.family.estimates_target:
        return {}
    errors = model.predict(frame) - problem.y * model.denominators(frame)
    return {
        "root mean squared error": float(np.average(errors**2, weights=problem.counts)) ** 0.5,
        "mean absolute error": float(np.average(np.abs(errors), weights=problem.counts)),
        "mean error": float(np.average(errors, weights=problem.counts)),
    }
