"""The records of finished fits: the outputs of this checkout's jobs, and those that git keeps.

A record stands for a fit whose method, case and package versions are the same as its own.
The Snakefile imports this, so it needs only the standard library.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from srtool.atomic import write_text

Record = dict[str, Any]
Place = tuple[str, str, int]


def read_records(results: Path, kept: Path | None) -> list[Record]:
    """The kept records, then those of the jobs under `results`, which name their `file`."""
    jobs = sorted(results.glob("fits/*/*/[0-9]*.json"))
    local = [record | {"file": str(file)} for file in jobs for record in read_job(file)]
    return [*(read_kept(kept) if kept else []), *local]


def read_kept(file: Path) -> list[Record]:
    return list(map(json.loads, file.read_bytes().splitlines())) if file.exists() else []


def read_job(file: Path) -> list[Record]:
    """A job's output, which lies at DATASET/MODEL/NAME.json, as a record for each split."""
    job = json.loads(file.read_bytes())
    shared = {"dataset": file.parts[-3], "model": file.parts[-2]}
    shared |= {key: job[key] for key in ("method", "versions", "rows", "inputs")}
    return [shared | fit for fit in job["fits"]]


def read_cases(results: Path, dataset: str) -> dict[int, str]:
    """The digest of each split that has been drawn."""
    file = results / "splits" / f"{dataset}.json"
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def valid_records(
    records: Iterable[Record], models: dict[str, Any], cases: dict[str, dict[int, str]]
) -> dict[Place, Record]:
    """The last record that stands for each fit of `models` to the datasets of `cases`.

    A split that has yet to be drawn is expected to come out as recorded.
    """
    return {
        _place(record): record
        for record in records
        if (model := models.get(record["model"]))
        and record["dataset"] in cases
        and record["split"] in model["splits"]
        and record["method"] == model["method"]
        and record["versions"].items() >= model["versions"].items()
        and record["case"] == cases[record["dataset"]].get(record["split"], record["case"])
    }


def planned_records(results: Path, plan: dict[str, Any]) -> dict[Place, Record]:
    kept = Path(plan["records"]) if plan["reuse"] else None
    cases = {dataset: read_cases(results, dataset) for dataset in plan["datasets"]}
    return valid_records(read_records(results, kept), plan["models"], cases)


def keep(records: Iterable[Record], file: Path) -> None:
    """Add `records` to `file`. Each replaces that of its model, dataset and split."""
    latest = {
        _place(record): {key: value for key, value in record.items() if key != "file"}
        for record in [*read_kept(file), *records]
    }
    lines = (json.dumps(latest[place], separators=(",", ":")) for place in sorted(latest))
    write_text(file, "".join(line + "\n" for line in lines))


def _place(record: Record) -> Place:
    return record["model"], record["dataset"], record["split"]
