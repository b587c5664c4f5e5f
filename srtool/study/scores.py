"""Gather the fits' records into one tidy table, with a row for each dataset, split and model."""

from pathlib import Path
from typing import Any

import pandas as pd

from srtool.errors import SrtoolError
from srtool.study.datasets import MISSING
from srtool.study.records import planned_records
from srtool.study.tasks import TASKS

COLUMNS = [
    *("dataset", "split", "model", "train_r2", "validation_r2", "cpu_s", "wall_s", "size"),
    *("device", "failure", "family", "interpretable", "group", "rows", "inputs", "formula"),
    *("simulated", "task", "reused"),
]
GROUPS = {
    "all": "all sets",
    "friedman": "Friedman sets",
    "other": "other sets",
    "real": "real sets",
}


def missing_datasets(results: Path, plan: dict[str, Any]) -> list[str]:
    return [name for name in plan["datasets"] if (results / "datasets" / name / MISSING).exists()]


def gather(results: Path, plan: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and the package versions and settings that each model ran with."""
    missing = missing_datasets(results, plan)
    obtained = {name: traits for name, traits in plan["datasets"].items() if name not in missing}
    if not obtained:
        raise SrtoolError(f"no dataset was obtained: {results / 'logs/download'} says why")
    records = planned_records(results, plan | {"datasets": obtained})
    if not records:
        raise SrtoolError("no contestant has a fit to score")
    fits = pd.DataFrame(
        record
        | traits
        | {
            "family": model["label"],
            "interpretable": model["interpretable"],
            "task": plan["task"],
            "reused": "file" not in record,
            "packages": ", ".join(map(" ".join, record["versions"].items())),
            "settings": ", ".join(f"{key}={value}" for key, value in model["settings"].items()),
        }
        for name, model in plan["models"].items()
        for dataset, traits in obtained.items()
        for split in model["splits"]
        if (record := records.get((name, dataset, split)))
    )
    scores = fits.reindex(columns=[*COLUMNS, *further_measures(fits)])
    scores = scores.astype({"size": "Int64", "formula": "string"})
    # A spreadsheet would run a cell that starts with a minus sign.
    scores["formula"] = "y = " + scores["formula"]
    return scores, fits[["model", "packages", "settings"]].drop_duplicates()


def score_name(scores: pd.DataFrame) -> str:
    """What the columns `train_r2` and `validation_r2` are called."""
    return TASKS[scores["task"].iloc[0]].score


def further_measures(scores: pd.DataFrame) -> dict[str, str]:
    """The task's other columns, and what they are called."""
    further = TASKS[scores["task"].iloc[0]].further
    return {f"validation_{name}": label for name, label in further.items()}


def describe_coverage(plan: dict[str, Any], missing: list[str]) -> str:
    """The sentences that end every caption."""
    datasets = plan["datasets"]
    text = f"Built from {len(datasets) - len(missing)} of {len(datasets)} datasets."
    if missing:
        text += f" Not obtained: {', '.join(missing)}."
    if generated := [name for name, dataset in datasets.items() if dataset["generated"]]:
        text += f" Generated for this run, not measured: {', '.join(generated)}."
    return text


def by_group(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The scores together; the Friedman sets and the others; the real sets.

    A group that is empty, or that is the whole, is left out.
    """
    parts = {str(group): part for group, part in scores.groupby("group")}
    parts["real"] = scores[~scores["simulated"]]
    apart = {group: part for group, part in parts.items() if 0 < len(part) < len(scores)}
    return {"all": scores} | apart if len(scores) else {}
