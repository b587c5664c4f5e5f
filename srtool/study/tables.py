"""Lay the study's results out as captioned tables for people to read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from srtool.study import paper
from srtool.study.comparisons import SCOPES, Comparison
from srtool.study.scores import GROUPS, by_group, further_measures, score_name

RULES = (
    "A case is one split of one dataset, and models are compared by validation {score} on the "
    "cases that they all ran. The weighted score gives 5, 4, 3, 2 and 1 points to the first five "
    "places. Models that agree to nine decimals share equally the points of the places that they "
    "span. A failed fit ranks last and counts as a score below zero. A family's best is its "
    "configuration with the highest weighted score. Brackets are 95% intervals from resampling "
    "datasets."
)
FORMATS: dict[str, Callable[[float], str]] = {
    "share": "{:.0%}".format,
    "r2": "{:z.3f}".format,
    "count": "{:,.12g}".format,
    "number": lambda value: np.format_float_positional(value, 3, fractional=False, trim="-"),
}


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    rows: list[dict[str, str]]


def scorecard_tables(scorecard: pd.DataFrame) -> Iterator[Table]:
    for model, measures in scorecard.groupby("model", sort=False):
        rows = [
            {
                "Measure": row.measure,
                "Value": _with_interval(row.unit, row.value, row.low, row.high),
                "Cases": str(row.cases),
            }
            for row in measures.itertuples()
        ]
        caption = "Each measure is taken on the cases that the models it names all ran."
        yield Table(f"Scorecard: {model}", caption, rows)


def wins_table(wins: pd.DataFrame, score: str) -> Table:
    """`wins` is of one model on one group."""
    rows = [
        {
            "Against": row.rival,
            "Won–tied–lost": f"{row.wins}–{row.ties}–{row.losses}",
            "Share won": _with_interval("share", row.share, row.share_low, row.share_high),
            f"Mean gain in {score}": _with_interval("r2", row.gain, row.gain_low, row.gain_high),
        }
        for row in wins.itertuples()
    ]
    caption = (
        "Each pair is compared on the cases that both ran. "
        "A tie is half a win, and in the gain a negative score counts as 0."
    )
    return Table(
        f"Paired wins: {wins['model'].iloc[0]}, on {GROUPS[wins['group'].iloc[0]]}", caption, rows
    )


def ranking_tables(comparison: Comparison, rankings: pd.DataFrame) -> Iterator[Table]:
    for scope, ranking in rankings.groupby("scope", sort=False):
        rows: dict[str, dict[str, str]] = {}
        for row in ranking.itertuples():
            cells = rows.setdefault(row.model, {"Model": row.model})
            cells |= _overall(row) if row.group == "all" else _within_group(row)
        caption = count_cases(comparison.shared)
        overall = ranking[ranking["group"] == "all"]
        if overall["paper_model"].notna().any():
            for row in overall.itertuples():
                rows[row.model] |= _in_paper(row)
            caption += f" The paper's numbers are for its own models on {paper.CASES} cases."
        yield Table(f"{comparison.title}: {SCOPES[str(scope)]}", caption, list(rows.values()))


def accuracy_tables(comparison: Comparison, accuracy: pd.DataFrame) -> Iterator[Table]:
    score = score_name(comparison.shared)
    for group, part in accuracy.groupby("group", sort=False):
        rows = [
            {
                "Model": row.model,
                f"Median {score}": _with_interval(
                    "r2", row.median_r2, row.median_r2_low, row.median_r2_high
                ),
                f"Mean {score}, negatives as 0": _text("r2", row.mean_r2_floored),
                **{
                    f"Median {label}": _text("r2", getattr(row, f"median_{column}"))
                    for column, label in further_measures(comparison.shared).items()
                },
                "Below 0": str(row.below_zero),
                "Failed": str(row.failures),
                "Median constants": _text("count", row.median_size),
                "Median CPU s": _text("number", row.median_cpu_s),
            }
            for row in part.itertuples()
        ]
        caption = count_cases(by_group(comparison.shared)[str(group)])
        yield Table(f"{comparison.title}: accuracy on {GROUPS[str(group)]}", caption, rows)


def versions_table(versions: pd.DataFrame) -> Table:
    rows = versions[["model", "settings", "packages"]].rename(columns=str.capitalize)
    caption = "What each model was fitted with. Any other setting is its package's default."
    return Table("Settings and versions", caption, rows.to_dict("records"))


def _overall(row: Any) -> dict[str, str]:
    share = _with_interval("share", row.first_share, row.first_share_low, row.first_share_high)
    bounds = (round(bound, 0) for bound in (row.weighted_low, row.weighted_high))
    return {
        "First places": _points(row.first_places),
        "Share": share,
        "Weighted": _with_interval("count", round(row.weighted, 1), *bounds),
    }


def _within_group(row: Any) -> dict[str, str]:
    group = row.group.capitalize()
    return {
        f"{group}: first": _points(row.first_places),
        f"{group}: weighted": _points(row.weighted),
    }


def _in_paper(row: Any) -> dict[str, str]:
    firsts = ""
    if pd.notna(row.paper_model):
        firsts = f"{row.paper_first_places:.0f} ({row.paper_first_places / paper.CASES:.0%})"
        firsts += f", {row.paper_model}" if row.paper_model != row.model else ""
    return {"Paper: first": firsts, "Paper: weighted": _text("count", row.paper_weighted)}


def count_cases(shared: pd.DataFrame) -> str:
    cases = shared.drop_duplicates(["dataset", "split"])
    splits = sorted(set(cases["split"]))
    counts = {group: len(part) for group, part in by_group(cases).items()}
    parts = [f"{counts['friedman']} Friedman, {counts['other']} other"] if "other" in counts else []
    parts += [f"{counts['real']} real"] if "real" in counts else []
    groups = f" ({'; '.join(parts)})" if parts else ""
    datasets = cases["dataset"].nunique()
    return (
        f"{len(cases)} cases{groups} from {datasets} dataset{'s' * (datasets > 1)}, "
        f"split{'s' * (len(splits) > 1)} {', '.join(map(str, splits))}."
    )


def _points(value: float) -> str:
    return _text("count", round(value, 1))


def _text(unit: str, value: float) -> str:
    return "" if pd.isna(value) else FORMATS[unit](value).replace("-", "−")


def _with_interval(unit: str, value: float, low: float, high: float) -> str:
    text = _text(unit, value)
    return text if pd.isna(low) else f"{text} [{_text(unit, low)}, {_text(unit, high)}]"
