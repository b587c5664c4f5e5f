"""The weather station's page: the report of one formula, with the others and the trials."""

import calendar
import json
from pathlib import Path

from srtool.atomic import write_text
from srtool.interpret.explanation import Explanation
from srtool.model.file import load
from srtool.report import write_report
from srtool.report.page import page_context, render_page
from srtool.study.weather_station import Station
from srtool.study.weather_trials import Design

QUANTITIES, SEARCHES = ("temperature", "humidity"), ("guided", "evolution")
LABELS = {
    "guided": "guided search",
    "evolution": "evolution",
    "tree": "tree of depth 50",
    "boosting": "gradient boosting",
}


def write_weather_report(
    station: Station, design: Design, folder: Path, trials: list[Path]
) -> None:
    """Each fit under `folder` gets its own report too. `trials` are files of scores."""
    fits, contexts = [], []
    for quantity in QUANTITIES:
        for search in SEARCHES:
            name = f"{quantity}-{search}"
            model = load(folder / name / "model.json")
            write_report(model, station.frame, folder / name)
            contexts.append(context := page_context(Explanation(model, station.frame)))
            fits.append((name, LABELS[search], context["explanation"], context["findings"]))
    scores = {
        name: found for path in trials for name, found in json.loads(path.read_bytes()).items()
    }
    page = render_page(
        contexts[0],
        "study/weather_report.html",
        fits=fits,
        contestants={label: scores[name] for name, label in LABELS.items() if name in scores},
        months=[calendar.month_name[month] for month in design.season],
        folds=design.folds,
    )
    write_text(folder / "report.html", page)
