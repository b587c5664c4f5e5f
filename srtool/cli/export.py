"""`srtool export`: a model's formula for a paper, a program or a spreadsheet."""

from enum import StrEnum
from typing import Annotated

import typer

from srtool.cli.show import ModelArgument, SizeOption


class Format(StrEnum):
    sympy = "sympy"
    latex = "latex"
    python = "python"
    excel = "excel"
    c = "c"
    javascript = "javascript"


def export(
    model: ModelArgument,
    format: Annotated[
        Format | None,
        typer.Option(
            case_sensitive=False, help="What to write the formula as.", show_default="sympy"
        ),
    ] = None,
    size: SizeOption = None,
    rounded: Annotated[
        bool, typer.Option("--rounded", help="LaTeX with the digits that matter, for a paper.")
    ] = False,
    survival: Annotated[
        bool, typer.Option("--survival", help="The survival curve, in place of the risk.")
    ] = False,
) -> None:
    """Print the formula for a paper, a program or a spreadsheet."""
    from srtool.model import export as exports
    from srtool.model.file import load

    format = format or (Format.latex if rounded else Format.sympy)
    text = exports.export(load(model).with_size(size), format.value, rounded, survival)
    # Source files are UTF-8, whatever the terminal's encoding is.
    typer.echo(text.encode(), nl=False)
