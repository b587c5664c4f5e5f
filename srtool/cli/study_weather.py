"""The steps of `srtool study` for the weather station."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="The steps for the weather station: see docs/weather.md.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Columns = Annotated[str, typer.Option(help="The time, temperature and humidity columns, as JSON.")]
Design = Annotated[str, typer.Option(help="The trials' season and folds, as JSON.")]
Settings = Annotated[str, typer.Option(help="Arguments of SymbolicRegressor, as JSON.")]


@app.command()
def fit(
    file: Path,
    output: Path,
    columns: Columns,
    quantity: Annotated[str, typer.Option(help="temperature or humidity.")],
    settings: Settings = "{}",
    threads: int = 1,
) -> None:
    """Fit one quantity from the time and the other, and save the model."""
    from srtool.study.weather_station import fit_station, read_station

    station = read_station(file, **json.loads(columns))
    fit_station(station, quantity, json.loads(settings), output, threads)


@app.command()
def trials(
    file: Path,
    output: Path,
    columns: Columns,
    design: Design,
    contestant: Annotated[str, typer.Option(help="peers, or a name for the search.")],
    settings: Settings = "{}",
    threads: int = 1,
) -> None:
    """Score one search, or the tree and boosting, in the paper's test and under blocked folds."""
    from srtool.atomic import write_text
    from srtool.study import weather_trials
    from srtool.study.weather_station import read_station

    given = read_station(file, **json.loads(columns)), weather_trials.Design(**json.loads(design))
    if contestant == "peers":
        scores = weather_trials.score_peers(*given)
    else:
        scores = {contestant: weather_trials.score_search(*given, json.loads(settings), threads)}
    write_text(output, json.dumps(scores, indent=1) + "\n")


@app.command()
def report(file: Path, folder: Path, trials: list[Path], columns: Columns, design: Design) -> None:
    """Write the station's page, and a report for each model under FOLDER."""
    from srtool.study.weather_report import write_weather_report
    from srtool.study.weather_station import read_station
    from srtool.study.weather_trials import Design

    station = read_station(file, **json.loads(columns))
    write_weather_report(station, Design(**json.loads(design)), folder, trials)
