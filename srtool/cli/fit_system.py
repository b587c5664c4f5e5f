"""`srtool fit` for differential equations: what it says and writes, in order."""

import json
from dataclasses import replace

import typer

from srtool.cli.fit_run import INTERRUPTED, Request
from srtool.cli.results_folder import check_result_folder, save_result
from srtool.cli.watching import watched
from srtool.dynamics.fit import fit_system
from srtool.dynamics.task import prepare_system
from srtool.model.system_lines import system_lines, system_object
from srtool.table import load_tables


def run_system(request: Request) -> None:
    say = request.say

    check_result_folder(request.out, request.report)
    table = load_tables(request.files, request.reading)
    say(*table.notices)
    options = replace(request.options, by=request.options.by or table.group)
    task = prepare_system(table.frame, request.roles, options)
    with watched(lambda _: None) as watcher:
        watcher.progress("Fitting equations", 0.0)
        system = fit_system(task, watcher.control, say)
    say(*system.notices)
    system = replace(system, notices=(*table.notices, *system.notices), reading=table.conventions)
    folder, report = save_result(system, request.out, request.files[0]), None
    if not request.as_json:
        say(*[""] * bool(system.notices), *system_lines(system))
    say("", f"Model:  {folder / 'model.json'}")
    if request.report:
        from srtool.report import write_report

        say(f"Report: {(report := write_report(system, table.frame, folder))}")
    if request.as_json:
        paths = {"model": str(folder / "model.json"), "report": report and str(report)}
        typer.echo(json.dumps(system_object(system) | paths, indent=2, allow_nan=False))
    if watcher.control.interrupted.is_set():
        raise typer.Exit(INTERRUPTED)
