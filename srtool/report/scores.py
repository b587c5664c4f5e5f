"""The scores that belong to the formula shown, which may not be the search's choice."""

from srtool.interpret.explanation import Explanation
from srtool.model.model import Model
from srtool.model.records import EXPLAINED, ClassChecks, Scores
from srtool.pipeline import validation


def held_out_scores(model: Model) -> dict[str, Scores]:
    """Under "validation", "new groups" and "forecast"."""
    entry = model.entry
    # With --group, the validation is itself of new groups.
    groups = None if model.new_groups == model.validation else model.new_groups
    found = {"validation": model.validation, "new groups": groups, "forecast": model.forecast}
    if model.validation is None and entry.validation_r2 is not None:
        # The first release scored each size, whatever its formula in each fold.
        r2 = min(entry.validation_r2, entry.train_r2)
        found["validation"] = Scores("held-out rows, for formulas of this size", r2)
    return {kind: scores for kind, scores in found.items() if scores is not None}


def measure(model: Model) -> str:
    return "R²" if model.family.is_quadratic else EXPLAINED


def scatter(model: Model) -> str:
    """What the `measure` is a share of."""
    return "variance" if model.family.is_quadratic else "deviance"


def explained(scores: Scores) -> float | None:
    """The share of the deviance, which for errors of even size is R²."""
    return scores.measures.get(EXPLAINED, scores.r2)


def ranking(scores: Scores) -> dict[str, float | None]:
    """What the formula explains, and then each baseline."""
    others = scores.baseline_measures
    return {"this formula": explained(scores)} | {
        name: others.get(name, {}).get(EXPLAINED, r2) for name, r2 in scores.baselines.items()
    }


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
