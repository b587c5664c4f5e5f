"""The rows of `Explanation.changes` in words: as a table to quote from, and as sentences."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import level_name
from srtool.interpret.contrasts import step
from srtool.interpret.explanation import Explanation
from srtool.report.names import Names
from srtool.report.wording import joined, number, ratio

# For one input: in the table, and in its sentence, where a condition counts as a clause too.
MOST_ROWS, MOST_CLAUSES = 24, 4
# A sentence gives the formula's own value too, if it is off by this share of the interval, and
# by half as much of the change.
SHRUNKEN = 0.1


@dataclass(frozen=True)
class Effect:
    """Of `levels` against a `reference`, or else of a `rise`. `figures` are the change, its limits
    and the formula's own value: as logarithms, if it `is_ratio`.
    """

    input: str
    outcome: str
    rise: str
    levels: tuple[str, ...]
    reference: str
    where: str
    strata: tuple[str, ...]
    averaged: bool
    is_ratio: bool
    figures: tuple[float, ...]
    rows: int

    @property
    def change(self) -> str:
        return self.rise or f"{joined(self.levels, 4, 'or')}, against {self.reference}"

    @property
    def condition(self) -> str:
        return f"{self.where} is {joined(self.strata, 6, 'or')}" if self.where else ""

    @property
    def values(self) -> list[float]:
        with np.errstate(over="ignore"):
            return np.exp(self.figures).tolist() if self.is_ratio else list(self.figures)

    def texts(self, sign: float = 1.0) -> list[str]:
        """The figures, with the digits that the interval supports."""
        change, low, high, _ = self.figures
        if self.is_ratio:
            return [
                ratio(figure, (high - low) / 2 if high > low else change) for figure in self.figures
            ]
        width = high - low if high > low else abs(change) / 2
        digits = np.clip(math.ceil(math.log10(abs(change) / width or 1)) + 2, 2, 4)
        return [number(sign * figure, int(digits)) for figure in self.figures]


def effects(explanation: Explanation) -> list[Effect]:
    """The strongest input first. Levels, and then strata, with the same effect share a row."""
    names, changes, found = Names(explanation.model), explanation.changes, []
    labels = dict(zip(map(level_name, explanation.model.labels), names.classes, strict=True))
    for name in explanation.influence.index:
        rows = changes[(changes["input"] == name) & (changes["in_formula"] != 0)].to_dict("records")
        own = [_effect(explanation, names, labels, row) for row in rows]
        own = _merged(_merged(own, "strata"), "levels")
        kept = sorted(own, key=_weight, reverse=True)[:MOST_ROWS]
        found += [effect for effect in own if effect in kept]
    return sorted(found, key=lambda effect: effect.outcome)


def sentence(own: list[Effect], names: Names) -> str:
    """For the effects of one input."""
    first, label, unit = own[0], names.label(own[0].input), names.unit
    lead = f"For {first.rise} in {label}" if first.rise else f"Against {label} = {first.reference}"
    if (column := names.column(first.input)).derived == "missing":
        lead = f"Where {names.label(column.reads)} is missing"
    at = "for" if column.kind == "category" else "at"
    most = MOST_CLAUSES // (1 + any(effect.where for effect in own))
    kept, clauses = sorted(own, key=_weight, reverse=True)[:most], []
    for effect in (effect for effect in own if effect in kept):
        change, low, high, shrunk = effect.figures
        value, *ends, plain = effect.texts(np.sign(change))
        notes = [" to ".join(ends[:: 1 if effect.is_ratio or change > 0 else -1])]
        if not effect.is_ratio and low < 0 < high:
            notes = ["{} lower to {} higher".format(*(n.lstrip("−") for n in ends))]
        notes = notes if math.isfinite(low) else []
        is_shrunken = abs(shrunk - change) > SHRUNKEN * max(high - low, abs(change) / 2)
        notes += [f"{plain} in the formula"] * is_shrunken
        way = "times as high" if effect.is_ratio else "higher" if change > 0 else "lower"
        words = [value, unit if not effect.is_ratio else None, way]
        words += [f"({'; '.join(notes)})"] * bool(notes) + ["on average"] * effect.averaged
        words += [f"{at} {joined(effect.levels, 3, 'or')}"] * bool(
            effect.levels and column.derived != "missing"
        )
        words += [f"where {effect.condition}"] * bool(effect.where)
        clauses.append(" ".join(filter(None, words)))
    rest = " The table of effects has the rest." * (len(own) > len(kept))
    return f"{lead}, {names.subject} {'; '.join(clauses)}.{rest}"


def provenance(explanation: Explanation) -> str:
    """What a reader must know to quote the effects."""
    model, is_known = explanation.model, explanation.sample.unshrunk is not None
    intervals = "Intervals are at 95% confidence"
    if model.estimates is not None:
        return f"{intervals}, and take the given form as true. Nothing is shrunken." * is_known
    if not is_known:
        return "A search selected the terms, and may have shrunk their effects towards none."
    return (
        "Effects are not shrunken: they are from an ordinary refit of the coefficients. "
        f"{intervals}. A search selected the terms on the same rows, so effects may be overstated "
        "and intervals too narrow."
    )


def _weight(effect: Effect) -> float:
    return abs(effect.figures[0]) * effect.rows**0.5


def _effect(explanation: Explanation, names: Names, labels: dict, row: dict[str, Any]) -> Effect:
    name, where = row["input"], None if pd.isna(row["where"]) else row["where"]
    size, rise, outcome, is_ratio = 1.0, "", "", row["scale"] != "difference"
    if pd.isna(row["level"]):
        slope = row["change"] if is_ratio else None
        size, rise = step(explanation.column(name), names[name].unit, row["doubling"], slope)
    if explanation.sample.has_softmax:
        outcome = f"{labels[row['class']]}, against {labels[row['reference_class']]}"
    return Effect(
        input=name,
        outcome=outcome,
        rise=rise,
        levels=() if rise else (names.level(name, row["level"]),),
        reference="" if rise else names.level(name, row["reference"]),
        where=names.label(where) if where else "",
        strata=(names.level(where, row["where_level"]),) if where else (),
        averaged=bool(row["averaged"]),
        is_ratio=is_ratio,
        figures=tuple(size * row[key] for key in ("change", "low", "high", "in_formula")),
        rows=row["rows"],
    )


def _merged(own: list[Effect], field: str) -> list[Effect]:
    """Those that differ only in this field become one."""
    alike: dict[tuple, list[Effect]] = {}
    for effect in own:
        other = effect.levels if field == "strata" else effect.strata
        figures = tuple(f"{figure:.5g}" for figure in effect.figures)
        alike.setdefault((effect.outcome, other, figures), []).append(effect)
    merged: Any = ({field: sum((getattr(e, field) for e in same), ())} for same in alike.values())
    return [replace(same[0], **both) for same, both in zip(alike.values(), merged, strict=True)]
