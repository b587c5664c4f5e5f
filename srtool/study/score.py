"""The score step: from the jobs' records to scores.csv, the tables and the figures."""

import base64
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from srtool.atomic import write_text
from srtool.study import paper, replication, tables
from srtool.study.comparisons import choose_comparisons
from srtool.study.figures import draw_figures
from srtool.study.findings import about_the_data, findings, gaps
from srtool.study.ranking import paired_wins
from srtool.study.scorecard import scorecard
from srtool.study.scores import describe_coverage, gather, missing_datasets, score_name


def score_study(results: Path, plan: dict[str, Any]) -> str:
    """Write the summaries under `results`, and return what they cover."""
    scores, versions = gather(results, plan)
    score = score_name(scores)
    coverage = describe_coverage(plan, missing_datasets(results, plan))
    card = scorecard(scores, plan["scorecard"])
    wins = [paired_wins(scores, model) for model in card["model"].unique()]
    wins = [table for table in wins if len(table)]
    rankings, accuracies = [], []
    details = [
        tables.wins_table(part, score)
        for table in wins
        for _, part in table.groupby("group", sort=False)
    ]
    details += tables.scorecard_tables(card)
    leading = [details.pop(0)] if details else []
    repeats_paper = (
        plan["task"] == "regression"
        and plan["training_size"] == paper.TRAINING_SIZE
        and any(dataset["pmlb"] for dataset in plan["datasets"].values())
    )
    for comparison in choose_comparisons(scores, repeats_paper):
        rankings.append(comparison.rankings())
        accuracies.append(comparison.accuracy())
        details += tables.accuracy_tables(comparison, accuracies[-1])
        details += tables.ranking_tables(comparison, rankings[-1])
    details.append(tables.versions_table(versions))

    # Scores keep all their digits, so that the places can be recomputed from them.
    write_text(results / "scores.csv", scores.to_csv(index=False))
    summaries = {
        "scorecard": card,
        "wins": pd.concat(wins or [pd.DataFrame(columns=["model", "rival"])]),
        "rankings": pd.concat(rankings),
        "accuracy": pd.concat(accuracies),
    }
    for name, table in summaries.items():
        write_text(results / f"{name}.csv", table.to_csv(index=False, float_format="%.6g"))
    write_text(results / "coverage.txt", coverage + "\n")
    draw_figures(scores, coverage, results / "figures")
    content = {
        "paper": paper if repeats_paper else None,
        "verdicts": list(replication.verdicts(scores)),
        "side_by_side": replication.side_by_side(scores),
        "findings": [*findings(scores, wins[0] if wins else None), *gaps(scores, plan)],
        "about": list(about_the_data(scores, plan)),
        "leading": leading,
        "details": details,
        "score": score,
        "rules": tables.RULES.format(score=score),
        "coverage": coverage,
        "figures": {
            path.stem: base64.b64encode(path.read_bytes()).decode()
            for path in (results / "figures").glob("*.png")
        },
    }
    for page in ("tables.md", "tables.html"):
        write_text(results / page, _template(page).render(content))
    return coverage


def _template(page: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("srtool.study", ""),
        autoescape=page.endswith(".html"),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["markdown"] = _markdown
    return environment.get_template(f"{page}.jinja")


def _markdown(text: str) -> str:
    """Settings are free text. "_" acts only at a word's edge, and "]" only before a link."""
    return re.sub(r"\b_|_\b|\](?=\()|[|*<`&$~\\]", r"\\\g<0>", " ".join(text.splitlines()))
