"""The report's numbers, as report.json holds them."""

from typing import Any

import pandas as pd

from srtool.formula.printing.text import guard_lines
from srtool.report.scores import held_out_scores

TABLES = (
    *("influence", "changes", "contributions", "origins", "constants", "cycles", "missed_peaks"),
    *("derivatives", "constituent_derivatives", "prediction_intervals", "front", "lineage"),
    "history",
)


def report_record(context: dict[str, Any]) -> dict[str, Any]:
    """Of a `page_context`. Each table is a list of rows."""
    explanation, model, sample = context["explanation"], context["model"], context["sample"]
    scores = held_out_scores(model)
    return {
        "target": model.target,
        "formula": model.formula_text,
        "guards": guard_lines(model.formula, model.columns, model.classes),
        "family": model.family.name,
        "size": model.n_constants,
        "train_r2": model.entry.train_r2,
        "validation": scores.get("validation"),
        "new_groups": scores.get("new groups"),
        "forecast": scores.get("forecast"),
        "data": {"rows": len(sample), "r2": sample.r2, "is_training": sample.is_training},
        "clinical": context["judged"] and context["judged"].clinical,
        "findings": context["findings"],
        "cautions": context["cautions"],
        "assumptions": [*context["given"], *context["assumed"]],
        "notices": [*model.notices, *context["notices"]],
        **{name: _rows(getattr(explanation, name)) for name in TABLES},
        "estimates": _rows(model.constant_table()) if model.estimates else [],
        "spreads": _rows(explanation.spreads()),
        "confidence_intervals": _rows(explanation.confidence_intervals()),
        "stability": model.stability,
    }


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.reset_index(drop=table.index.name is None).to_dict("records")
