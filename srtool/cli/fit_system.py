"""`srtool fit` for differential equations."""

from srtool.cli.fit_run import Fitted, Request
from srtool.cli.watching import watched
from srtool.dynamics.fit import fit_system
from srtool.dynamics.task import prepare_system
from srtool.model.system_lines import system_lines, system_object
from srtool.table import Table


def fit_equations(request: Request, table: Table) -> Fitted:
    task = prepare_system(table.frame, request.roles, request.options)
    with watched() as watcher:
        watcher.progress("Fitting equations", 0.0)
        system = fit_system(task, watcher.control, request.say)
    request.say(*system.notices)
    was_interrupted = watcher.control.interrupted.is_set()
    return Fitted(system, table.frame, system_lines(system), system_object, was_interrupted)
