"""Effects as odds ratios or rate ratios, and the rise in an input for which one is stated."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from srtool.columns import level_name
from srtool.interpret.explanation import Explanation
from srtool.report.names import Names
from srtool.report.wording import number, ratio

# For one input.
MOST_ROWS = 20
HOURS = {"year": 8766.0, "day": 24.0, "hour": 1.0, "minute": 1 / 60, "second": 1 / 3600}


@dataclass(frozen=True)
class Step:
    """`size` is in the input's encoded unit. `per` reads "per mm", and `rise` "each 10 mm more"."""

    size: float
    per: str
    rise: str


def step_of(explanation: Explanation, change: Any) -> Step:
    """Of a row of `changes`. It is 1, unless that is beyond the input or too slight a ratio."""
    column, name = explanation.column(change.input), Names(explanation.model)[change.input]
    span = column.high - column.low
    if change.doubling:
        return Step(1.0, "per doubling", "each doubling")
    if column.origin is not None:
        unit = next((unit for unit, hours in HOURS.items() if 3 * hours <= span), "second")
        return Step(HOURS[unit], f"per {unit}", f"each {unit}")
    size = 1.0
    is_ratio = change.scale != "difference"
    if span and (span < 1 or (is_ratio and (abs(change.change) < 0.02 or span < 2))):
        size = 10.0 ** math.floor(math.log10(span / 2))
    if name.unit is None:
        return Step(size, f"for each rise of {number(size)}", f"each rise of {number(size)}")
    unit = "percentage point" if name.unit == "%" else name.unit
    amount = unit if size == 1 else f"{number(size)} {unit}" + "s" * (name.unit == "%")
    return Step(size, f"per {amount}", f"each further {amount}")


def ratio_rows(explanation: Explanation) -> list[dict[str, str]]:
    """Odds ratios or rate ratios as text, for a formula with a link. The strongest come first."""
    model, names = explanation.model, Names(explanation.model)
    if model.formula.link is None and not explanation.sample.has_softmax:
        return []
    changes, rows = explanation.changes, []
    labels = dict(zip(map(level_name, model.classes), names.classes, strict=True))
    for name in explanation.influence.query("direction not in ('cycles', 'mixed')").index:
        own = changes[(changes["input"] == name) & (changes["change"].abs() > 1e-12)]
        for _, row in (
            own.loc[own["change"].abs().nlargest(MOST_ROWS).index].sort_index().iterrows()
        ):
            if pd.isna(row["level"]):
                step = step_of(explanation, row)
            else:
                levels = (names.level(name, row[key]) for key in ("level", "reference"))
                step = Step(1.0, "", "{}, against {}".format(*levels))
            ends = {
                key: ratio(row[key] * step.size, row["change"] * step.size)
                for key in ("low", "high")
            }
            rows.append(
                {
                    "label": labels.get(row["class"], ""),
                    "input": names.label(name),
                    "change": step.rise,
                    "ratio": ratio(row["change"] * step.size),
                    **(ends if math.isfinite(row["low"]) else dict.fromkeys(ends, "")),
                }
            )
    return sorted(rows, key=lambda row: row["label"])
