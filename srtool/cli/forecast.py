"""`srtool forecast`, and the run of `srtool fit --horizon` that makes its model."""

import json
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from srtool.cli.reading import reads_a_table
from srtool.cli.show import ModelArgument
from srtool.errors import SrtoolError

if TYPE_CHECKING:
    from srtool.cli.fit_run import Request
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


def run_fit(request: "Request", horizon: str, known: list[str]) -> None:
    from srtool.cli.fit_output import quoted_command
    from srtool.cli.results_folder import check_result_folder, save_result
    from srtool.forecasting.run import fit_forecast
    from srtool.forecasting.task import prepare_task
    from srtool.formula.printing.text import name_text
    from srtool.model.forecasting.lines import forecast_lines, forecast_record, scope_line
    from srtool.model.plain_data import to_plain
    from srtool.report import write_report
    from srtool.table import load_tables

    say = request.say

    if request.earlier is not None:
        raise SrtoolError("--from cannot be used in a forecast")
    check_result_folder(request.out, request.report)
    table = load_tables(request.files, request.reading)
    say(*table.notices)
    options = replace(request.options, by=request.options.by or table.group)
    task = prepare_task(table.frame, request.roles, options, horizon, known)
    guess = ", the last numeric column; --target picks another"
    say(f"Target: {name_text(task.model.target)}{guess * task.is_target_guessed}")
    for title, is_known in (("Known in advance", True), ("Inputs, by their past", False)):
        if names := [n for n, held in task.model.inputs.items() if held.is_known == is_known]:
            say(f"{title}: {', '.join(map(name_text, names))}")
    say(*task.model.notices)

    model = fit_forecast(task, say)
    notices = (*table.notices, *model.notices)
    model = replace(model, notices=notices, reading=table.conventions | model.reading)
    folder = save_result(model, request.out, request.files[0])
    say(scope_line(model), *(() if request.as_json else ("", *forecast_lines(model))))
    say("", f"Model:  {(path := folder / 'model.json')}")
    report = write_report(model, table.frame, folder) if request.report else None
    say(*[f"Report: {report}"] * request.report)
    say(f"For the next steps: {quoted_command(['forecast', str(path)])}")
    if request.as_json:
        result = forecast_record(model) | {"model": str(path), "report": report and str(report)}
        typer.echo(json.dumps(to_plain(result, lambda _: None), indent=2, allow_nan=False))
