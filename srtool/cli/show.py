"""`srtool show` and `srtool models`: a saved model, or the named ones, in the terminal."""

from pathlib import Path
from typing import Annotated

import typer

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model.json written by `srtool fit`.")
]
SizeOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="Use the front's formula with N constants, not the chosen one."),
]


def show(model: ModelArgument, size: SizeOption = None) -> None:
    """Print a saved model's formula with its guards, its scores, and the whole front."""
    from srtool.model.file import load
    from srtool.model.forecasting.lines import forecast_lines, scope_line
    from srtool.model.forecasting.model import ForecastModel
    from srtool.model.summary import heading_lines, model_lines
    from srtool.model.system import System
    from srtool.model.system_lines import system_lines

    if isinstance(loaded := load(model), System):
        return typer.echo("\n".join(system_lines(loaded.with_size(size))))
    if isinstance(loaded, ForecastModel):
        lines = [scope_line(loaded), "", *forecast_lines(loaded)]
        return typer.echo("\n".join([*heading_lines(loaded.with_size(size)), *lines]))
    lines = [*heading_lines(loaded), "", *model_lines(loaded, size=size)]
    typer.echo("\n".join(lines))


def models() -> None:
    """List the named models that `fit --model` takes."""
    from srtool.given.models import model_list_lines

    typer.echo("\n".join(model_list_lines()))
