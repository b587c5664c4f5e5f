"""`srtool fit` for a formula, which is printed as soon as it is chosen."""

import gc
import sys
from dataclasses import replace
from importlib import import_module

import typer
from pandas.api.types import is_numeric_dtype

from srtool.cli.fit_output import column_lines, dominance_lines, result_object
from srtool.cli.fit_run import Fitted, Request
from srtool.cli.watching import watched
from srtool.errors import SrtoolError
from srtool.formula.printing.text import printable
from srtool.model.model import Model
from srtool.model.summary import formula_block, result_blocks
from srtool.pipeline.engine import started_engine
from srtool.pipeline.fit import fit_model
from srtool.pipeline.task import Task, prepare_task
from srtool.table import Table, find_column

# With more numeric columns than this, the last one is a poor guess at the target.
NARROW_TABLE = 5


def fit_formula(
    request: Request, table: Table, earlier: Model | None, context: typer.Context
) -> Fitted:
    say, said = request.say, list[str]()

    def show(model: Model) -> None:
        say(*model.notices[len(task.notices) :])
        said.extend(model.notices)
        if not request.as_json:
            say("", *formula_block(model, brief=True))
        if request.report:
            # The plotting library loads while another core works out the scores.
            import_module("srtool.report.page")

    task = _settled_task(request, table, earlier)
    say(*column_lines(task), *task.notices)
    with started_engine(task, say) as engine:
        gc.freeze()  # or each collection would look through all that the libraries have made
        if request.options.backend != "cpu":
            say(f"Device: {engine.backend.device}")
        with watched(show) as watcher:
            model = fit_model(task, engine, watcher)
    say(*model.notices[len(said) :])
    was_interrupted = watcher.control.interrupted.is_set()
    # The search's closures hold its copy of the rows, and the report will make another.
    del watcher
    gc.collect()
    return Fitted(
        replace(model, reading={"codes": task.table.attrs["codes"]}),
        task.table,
        result_blocks(model),
        result_object,
        was_interrupted,
        dominance_lines(model, task, context),
        ("other sizes and the guards", "show") if model.front[1:] else None,
    )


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
