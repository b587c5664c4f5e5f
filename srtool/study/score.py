"""The score step: from the jobs' records to scores.csv and the tables."""

import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from srtool.atomic import write_text
from srtool.study import tables
from srtool.study.comparisons import choose_comparisons
from srtool.study.records import describe_coverage, gather, missing_datasets
from srtool.study.scorecard import scorecard


def score_study(results: Path, plan: dict[str, Any]) -> str:
    """Write the summaries under `results`, and return what they cover."""
    scores, versions = gather(results, plan)
    coverage = describe_coverage(plan, missing_datasets(results, plan))
    card = scorecard(scores, plan["scorecard"])
    rankings, accuracies, laid_out = [], [], list(tables.scorecard_tables(card))
    for comparison in choose_comparisons(scores):
        rankings.append(comparison.rankings())
        accuracies.append(comparison.accuracy())
        laid_out += tables.ranking_tables(comparison, rankings[-1])
        laid_out += tables.accuracy_tables(comparison, accuracies[-1])
    laid_out.append(tables.versions_table(versions))

    # Scores keep all their digits, so that the places can be recomputed from them.
    write_text(results / "scores.csv", scores.round({"cpu_s": 5, "wall_s": 5}).to_csv(index=False))
    summaries = {
        "scorecard": card,
        "rankings": pd.concat(rankings),
        "accuracy": pd.concat(accuracies),
    }
    for name, table in summaries.items():
        write_text(results / f"{name}.csv", table.to_csv(index=False, float_format="%.6g"))
    write_text(results / "coverage.txt", coverage + "\n")
    for page in ("tables.md", "tables.html"):
        text = _template(page).render(tables=laid_out, rules=tables.RULES, coverage=coverage)
        write_text(results / page, text)
    return coverage


def _template(page: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("srtool.study", ""),
        autoescape=page.endswith(".html"),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The schema limits names to letters, digits and "_.-"; an underscore acts at a word's edge.
    environment.filters["markdown"] = lambda text: re.sub(r"\b_|_\b", r"\\_", text)
    return environment.get_template(f"{page}.jinja")
