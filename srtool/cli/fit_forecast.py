"""`srtool fit --horizon`."""

from srtool.cli.fit_output import target_line
from srtool.cli.fit_run import Fitted, Request
from srtool.cli.watching import watched
from srtool.forecasting.run import fit_forecast
from srtool.forecasting.task import prepare_task
from srtool.formula.printing.text import name_text
from srtool.model.forecasting.lines import forecast_lines, forecast_record, scope_line
from srtool.table import Table


def fit_series(request: Request, table: Table, horizon: str, known: list[str]) -> Fitted:
    say = request.say
    task = prepare_task(table.frame, request.roles, request.options, horizon, known)
    say(target_line(task.model.target, task.is_target_guessed))
    for title, is_known in (("Known in advance", True), ("Inputs, by their past", False)):
        if names := [n for n, held in task.model.inputs.items() if held.is_known == is_known]:
            say(f"{title}: {', '.join(map(name_text, names))}")
    say(*task.model.notices)
    with watched() as watcher:
        watcher.progress("Searching", 0.0)
        model = fit_forecast(task, say, watcher.control)
    say(*model.notices[len(task.model.notices) :], scope_line(model))
    return Fitted(
        model,
        table.frame,
        forecast_lines(model),
        forecast_record,
        watcher.control.interrupted.is_set(),
        sequel=("the next steps", "forecast"),
    )
