"""What a result suggests about the table."""

from srtool.formula.model import Model

NEARLY_EVERYTHING = 0.98


def dominant_inputs(model: Model) -> tuple[list[str], float] | None:
    """One or two inputs that explain nearly everything while others were offered, and their R².

    They may be a law, or just be computed from the target. Only the user can tell.
    """
    if model.settings.get("formula") is not None:
        return None
    entries = [
        entry
        for entry in model.front[: model.chosen + 1]
        if 0 < len(entry.formula.inputs) < min(3, len(model.columns))
        and min(entry.train_r2, entry.validation_r2 or 1.0) >= NEARLY_EVERYTHING
    ]
    if not entries:
        return None
    best = min(entries, key=lambda entry: (len(entry.formula.inputs), -entry.train_r2))
    return [model.columns[index].name for index in best.formula.inputs], best.train_r2
