"""The publish step: a copy of the summaries, a note of what made them, and the fits' records."""

import json
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from srtool.atomic import write_text
from srtool.study.digests import CHECKOUT
from srtool.study.records import keep, planned_records


def publish_study(
    results: Path,
    folder: Path,
    summaries: list[Path],
    plan: dict[str, Any],
    run: dict[str, Any],
    weather: bool,
) -> None:
    """Snakemake has just brought the fits up to date with the checkout, so its commit is theirs."""
    keep(planned_records(results, plan).values(), Path(plan["records"]))
    record = {
        "commit": _git("rev-parse", "HEAD"),
        "uncommitted": _git("status", "--short", "--", ".", ":!results"),
        "machine": f"{platform.system()} {platform.machine()}",
        **{key: plan[key] for key in ("task", "training_size", "models")},
        **run,
    }
    shutil.rmtree(folder, ignore_errors=True)
    write_text(folder / "provenance.json", json.dumps(record, indent=1) + "\n")
    for summary in summaries:
        shutil.copy(summary, folder)
    for page in (results / "weather").rglob("report.html") if weather else []:
        write_text(folder / page.relative_to(results), page.read_text(encoding="utf-8"))


def _git(*arguments: str) -> str | None:
    if not (CHECKOUT / ".git").exists():
        return None
    return subprocess.check_output(["git", *arguments], cwd=CHECKOUT, text=True).rstrip()
