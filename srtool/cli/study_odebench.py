"""The steps of `srtool study` for ODEBench."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="The steps for ODEBench: see docs/dynamics.md.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def cases(
    file: Path,
    output: Path,
    systems: Annotated[str, typer.Option(help="Their numbers, as a JSON list.")],
    noise: float = 0.0,
    dropped: float = 0.0,
) -> None:
    """Solve the systems, and add relative noise to the points that are not dropped."""
    from srtool.study.odebench import write_cases

    write_cases(file, output, noise, dropped, json.loads(systems))


@app.command()
def fit(cases: Path, output: Path) -> None:
    """Find each case's equations with srtool."""
    from srtool.study.odebench import answer_with_srtool

    answer_with_srtool(cases, output)


@app.command()
def score(folder: Path, answers: list[Path]) -> None:
    """Simulate the ANSWERS, and write their scores to FOLDER."""
    from srtool.study.odebench import score_answers

    print(score_answers(folder, answers))
