"""The report's numbers, as report.json holds them."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from srtool.formula.printing.text import guard_lines
from srtool.interpret.explanation import Explanation
from srtool.report.assumptions import assumed, given
from srtool.report.cautions import cautions
from srtool.report.clinical import judged
from srtool.report.findings import findings
from srtool.report.scores import held_out_scores

TABLES = (
    *("influence", "changes", "contributions", "origins", "constants", "cycles", "missed_peaks"),
    *("derivatives", "constituent_derivatives", "prediction_intervals", "front", "lineage"),
    "history",
)


def report_record(explanation: Explanation, notices: Sequence[str] = ()) -> dict[str, Any]:
    """Each table is a list of rows, and a figure that cannot be given is None."""
    model, sample = explanation.model, explanation.sample
    scores = {name: asdict(found) for name, found in held_out_scores(model).items()}
    return _plain(
        {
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
            "clinical": (found := judged(explanation)) and asdict(found.clinical),
            "findings": findings(explanation),
            "cautions": cautions(explanation),
            "assumptions": [*given(model), *assumed(explanation)],
            "notices": [*model.notices, *notices],
            **{name: getattr(explanation, name) for name in TABLES},
            "estimates": model.constant_table() if model.estimates else [],
            "spreads": explanation.spreads(),
            "confidence_intervals": explanation.confidence_intervals(),
            "stability": model.stability and asdict(model.stability),
        }
    )


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.reset_index(drop=value.index.name is None).to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
