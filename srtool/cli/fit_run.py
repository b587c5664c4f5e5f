"""One run of `srtool fit`: what it says and writes, in order."""

import json
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import typer
from pandas.api.types import is_numeric_dtype

from srtool.cli.fit_output import column_lines, dominance_lines, quoted_command, result_object
from srtool.cli.results_folder import check_result_folder, save_result
from srtool.cli.watching import watched
from srtool.errors import SrtoolError
from srtool.formula.printing.text import printable
from srtool.model.file import load_formula
from srtool.model.model import Model
from srtool.model.summary import formula_block, result_blocks
from srtool.pipeline.fit import fit_model, start_engine
from srtool.pipeline.options import Options, Roles
from srtool.pipeline.task import Task, prepare_task
from srtool.table import ReadOptions, Table, find_column, load_tables

# With more numeric columns than this, the last one is a poor guess at the target.
NARROW_TABLE = 5
INTERRUPTED = 130


@dataclass(frozen=True)
class Request:
    files: list[str]
    reading: ReadOptions
    roles: Roles
    options: Options
    earlier: str | None
    out: str | None
    as_json: bool
    report: bool

    def say(self, *lines: str) -> None:
        for line in lines:
            typer.echo(printable(line), err=self.as_json)


def run(request: Request, context: typer.Context) -> None:
    say = request.say

    def show(model: Model) -> None:
        say(*model.notices[len(task.notices) :])
        said.extend(model.notices)
        if not request.as_json:
            say("", *formula_block(model, brief=True))
        if request.report:
            # The plotting library loads while another core works out the scores.
            import_module("srtool.report.page")

    check_result_folder(request.out, request.report)
    earlier = None if request.earlier is None else load_formula(request.earlier)
    table = load_tables(request.files, request.reading)
    if request.options.by is None:
        request = replace(request, options=replace(request.options, by=table.group))
    say(*table.notices)
    task = _settled_task(request, table, earlier)
    say(*column_lines(task), *task.notices)
    backend = start_engine(task, say)
    if request.options.backend != "cpu":
        say(f"Device: {backend.device}")

    said: list[str] = []
    with watched(show) as watcher:
        model = fit_model(task, backend, watcher)
        later_notices = model.notices[len(said) :]
        reading = table.conventions | {"codes": task.table.attrs["codes"]}
        model = replace(model, notices=(*table.notices, *model.notices), reading=reading)
        folder = save_result(model, request.out, request.files[0])
    interrupted = watcher.control.interrupted.is_set()

    say(*later_notices)
    if not request.as_json:
        say("", *result_blocks(model))
    say(*dominance_lines(model, task, context), "", f"Model:  {folder / 'model.json'}")
    report: Path | None = None
    if request.report and not interrupted:
        from srtool.report import write_report

        write_report(model, task.table, folder)
        report = folder / "report.html"
        say(f"Report: {report}")
    elif request.report:
        words = ["report", str(folder / "model.json"), request.files[0], "--out", str(folder)]
        say(f"For its report: {quoted_command(words)}")
    if len(model.front) > 1 and not request.as_json:
        say(f"For other sizes and the guards: {quoted_command(['show', str(folder)])}")
    if request.as_json:
        typer.echo(json.dumps(result_object(model, folder, report), indent=2, allow_nan=False))
    if interrupted:
        raise typer.Exit(INTERRUPTED)


def _settled_task(request: Request, table: Table, earlier: Model | None) -> Task:
    task = prepare_task(table.frame, request.roles, request.options, earlier)
    names = list(table.frame.columns)
    numeric = [name for name in names if is_numeric_dtype(table.frame[name])]
    open_choice = [name for name in numeric if name not in task.roles.inputs]
    can_ask = "-" not in request.files and _at_terminal()
    if task.selection.target_guessed and len(open_choice) > NARROW_TABLE and can_ask:
        for name in open_choice:
            typer.echo(f"{names.index(name) + 1:>5}  {printable(name)}", err=True)
        roles = replace(request.roles, target=_ask_target(names, task.selection.target))
        return prepare_task(table.frame, roles, request.options, earlier)
    return task


def _at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _ask_target(names: list[str], guess: str) -> str:
    while True:
        answer = typer.prompt("Which column is the target?", default=printable(guess), err=True)
        try:
            return guess if answer == printable(guess) else find_column(names, answer)
        except SrtoolError as error:
            typer.echo(error, err=True)
