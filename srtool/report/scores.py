"""The scores that belong to the formula shown, which may not be the search's choice."""

from srtool.interpret.explanation import Explanation
from srtool.model.model import Model
from srtool.model.records import EXPLAINED, ClassChecks, Scores
from srtool.pipeline import validation


def held_out_scores(model: Model) -> dict[str, Scores]:
    """The model's `held_out`. A file of version 1 has only an R² for each size but the chosen."""
    if model.validation is not None or model.entry.validation_r2 is None:
        return model.held_out
    r2 = min(model.entry.validation_r2, model.entry.train_r2)
    return {"validation": Scores("held-out rows, for formulas of this size", r2)} | model.held_out


def measure(model: Model) -> str:
    return "R²" if model.family.is_quadratic else EXPLAINED


def scatter(model: Model) -> str:
    """What the `measure` is a share of."""
    return "variance" if model.family.is_quadratic else "deviance"


def has_held_out_checks(explanation: Explanation) -> bool:
    scores, sample = explanation.model.validation, explanation.sample
    return bool(scores and scores.checks) and (sample.is_training or sample.y is None)


def class_checks(explanation: Explanation) -> ClassChecks | None:
    """Of held-out rows on the table of the fit, and otherwise of the table's own."""
    model, sample = explanation.model, explanation.sample
    if model.validation and has_held_out_checks(explanation):
        return model.validation.checks
    if sample.y is None:
        return None
    return validation.class_checks(sample.problem(sample.y), sample.prediction)
