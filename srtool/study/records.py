"""Gather the jobs' records into one tidy table, with a row for each dataset, split and model."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from srtool.errors import SrtoolError
from srtool.study.datasets import MISSING

COLUMNS = [
    *("dataset", "split", "model", "train_r2", "validation_r2", "cpu_s", "wall_s", "size"),
    *("device", "failure", "family", "interpretable", "group", "rows", "inputs", "formula"),
]
GROUPS = {"all": "all sets", "friedman": "Friedman sets", "other": "other sets"}


def missing_datasets(results: Path, plan: dict[str, Any]) -> list[str]:
    return [name for name in plan["datasets"] if (results / "datasets" / name / MISSING).exists()]


def gather(results: Path, plan: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and the package versions that each model ran with."""
    missing = missing_datasets(results, plan)
    obtained = [name for name in plan["datasets"] if name not in missing]
    if not obtained:
        raise SrtoolError(f"no dataset was obtained: {results / 'logs/download'} says why")
    fits, versions = [], []
    for dataset in obtained:
        for model, family in plan["models"].items():
            record = json.loads((results / "fits" / dataset / f"{model}.json").read_bytes())
            case = {
                "dataset": dataset,
                "model": model,
                "family": family["label"],
                "interpretable": family["interpretable"],
                "group": plan["datasets"][dataset]["group"],
                "rows": record["rows"],
                "inputs": record["inputs"],
            }
            fits += [case | fit for fit in record["fits"]]
            packages = ", ".join(" ".join(pair) for pair in record["versions"].items())
            versions.append({"model": model, "packages": packages})
    scores = pd.DataFrame(fits, columns=COLUMNS).astype({"size": "Int64", "formula": "string"})
    # A spreadsheet would run a cell that starts with a minus sign.
    scores["formula"] = "y = " + scores["formula"]
    return scores, pd.DataFrame(versions).drop_duplicates()


def read_scores(path: Path) -> pd.DataFrame:
    names = dict.fromkeys(["dataset", "model", "family"], str)
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])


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
    """The scores together, then apart for each group that has any."""
    apart = {group: scores[scores["group"] == group] for group in ("friedman", "other")}
    return {group: part for group, part in ({"all": scores} | apart).items() if len(part)}
