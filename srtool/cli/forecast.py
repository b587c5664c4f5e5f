"""`srtool forecast`: the next steps of a series."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from srtool.cli.reading import reads_a_table
from srtool.cli.show import ModelArgument
from srtool.errors import SrtoolError

if TYPE_CHECKING:
    from srtool.table import ReadOptions


@reads_a_table
def forecast(
    model: ModelArgument,
    recent: Annotated[
        str | None,
        typer.Argument(
            metavar="[RECENT]",
            help="Newer rows to go on from, and the future of known inputs; - for standard input.",
        ),
    ] = None,
    interval: Annotated[
        float, typer.Option(metavar="LEVEL", help="The level of the lower and upper limits.")
    ] = 0.9,
    *,
    reading: "ReadOptions",
) -> None:
    """Print the next steps as CSV, from a model that `fit --horizon` made."""
    import pyarrow as pa

    from srtool.formula.printing.text import printable
    from srtool.model.file import load
    from srtool.model.forecasting.model import ForecastModel
    from srtool.table import load_table, respelled
    from srtool.table.writer import csv_lines

    if not isinstance(loaded := load(model), ForecastModel):
        raise SrtoolError(f"{model} is no forecasting model; fit with --horizon, or use predict")
    frame, notices = None, []
    if recent is not None:
        table = load_table(recent, reading, loaded.reading, loaded.target_columns)
        frame, notices = respelled(table.frame, loaded.table_names), table.notices
    steps = loaded.next_steps(frame, interval)
    for notice in (*notices, *steps.attrs["notices"]):
        typer.echo(printable(notice), err=True)
    stamps = steps.select_dtypes(["datetime", "datetimetz"]).columns
    columns = (cells.astype(str) if name in stamps else cells for name, cells in steps.items())
    sys.stdout.buffer.write(csv_lines(pa.array([name]) for name in steps))
    sys.stdout.buffer.write(csv_lines(pa.array(cells.to_numpy()) for cells in columns))
