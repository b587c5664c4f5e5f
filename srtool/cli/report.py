"""`srtool report`: the page for a saved model, on any table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srtool.cli.reading import reads_a_table
from srtool.cli.show import ModelArgument, SizeOption

if TYPE_CHECKING:
    from srtool.table import ReadOptions


@reads_a_table
def report(
    model: ModelArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The table; - for standard input.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for report.html and report.json.")
    ],
    size: SizeOption = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Write the report that explains a saved model, on the table of its fit or on another."""
    from srtool.cli.results_folder import check_writable
    from srtool.columns import own_names
    from srtool.formula.printing.text import printable
    from srtool.model.file import load
    from srtool.model.system import System
    from srtool.report import write_report
    from srtool.table import load_table, respelled

    check_writable(str(out))
    loaded = load(model).with_size(size)
    if isinstance(loaded, System):
        columns, known = list(loaded.columns), own_names(loaded.columns)
    else:
        columns = [*loaded.target_columns, *loaded.columns]
        known = [*loaded.table_names, *own_names(columns)]
    table = load_table(file, reading, loaded.reading, columns)
    for notice in table.notices:
        typer.echo(printable(notice))

    page = write_report(loaded, respelled(table.frame, known), out, table.notices)
    typer.echo(printable(f"Report: {page}"))
