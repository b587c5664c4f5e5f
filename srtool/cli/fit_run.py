"""One run of `srtool fit`: what it reads, says and writes, in order, whatever kind of model."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import typer

from srtool.cli.fit_output import quoted_command
from srtool.cli.results_folder import check_result_folder, save_result
from srtool.formula.printing.text import printable
from srtool.model.model import Model
from srtool.model.plain_data import to_plain
from srtool.pipeline.options import Options, Roles
from srtool.report import write_report
from srtool.table import ReadOptions, Table, load_tables

if TYPE_CHECKING:
    from srtool.model.system import System

INTERRUPTED = 130


@dataclass(frozen=True)
class Request:
    files: list[str]
    reading: ReadOptions
    roles: Roles
    options: Options
    out: str | None
    as_json: bool
    report: bool

    def say(self, *lines: str) -> None:
        for line in lines:
            typer.echo(printable(line), err=self.as_json)


class Fitted(NamedTuple):
    """The report explains the model on the `rows`. `record` turns the saved model into what --json
    prints in place of the `lines`, and `advice` follows either. `sequel` is a command for the
    model, after its purpose.
    """

    model: "Model | System"
    rows: pd.DataFrame
    lines: Sequence[str]
    record: Callable[[Any], dict[str, Any]]
    was_interrupted: bool
    advice: Sequence[str] = ()
    sequel: tuple[str, str] | None = None


def run(request: Request, fit: Callable[[Request, Table], Fitted]) -> None:
    say = request.say
    check_result_folder(request.out, request.report)
    labels = request.options.by, request.roles.group, *request.options.categorical
    table = load_tables(request.files, replace(request.reading, labels=[*filter(None, labels)]))
    say(*table.notices)
    options = replace(request.options, by=request.options.by or table.group)
    fitted = fit(replace(request, options=options), table)
    notices = (*table.notices, *fitted.model.notices)
    model = replace(fitted.model, notices=notices, reading=table.conventions | fitted.model.reading)
    folder, report = save_result(model, request.out, request.files[0]), None

    if not request.as_json:
        say("", *fitted.lines)
    say(*fitted.advice, "", f"Model:  {(path := folder / 'model.json')}")
    if request.report and fitted.was_interrupted:
        words = ["report", str(path), request.files[0], "--out", str(folder)]
        say(f"For its report: {quoted_command(words)}")
    elif request.report:
        say(f"Report: {(report := write_report(model, fitted.rows, folder))}")
    if request.as_json:
        paths = {"model": str(path), "report": report and str(report)}
        record = to_plain(fitted.record(model) | paths, lambda _: None)
        typer.echo(json.dumps(record, indent=2, allow_nan=False))
    elif fitted.sequel:
        purpose, command = fitted.sequel
        say(f"For {purpose}: {quoted_command([command, str(folder)])}")
    if fitted.was_interrupted:
        raise typer.Exit(INTERRUPTED)
