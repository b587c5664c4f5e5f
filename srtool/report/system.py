"""The page that explains a system of differential equations, and its numbers."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from srtool.dynamics.explanation import SystemExplanation
from srtool.formula.printing.text import TextPrinter
from srtool.model.export.system import export_system
from srtool.model.plain_data import to_plain
from srtool.model.system import System
from srtool.model.system_lines import heading_lines, score_lines, system_object, system_tables
from srtool.report.line_breaks import breakable
from srtool.report.mathml import EQUALS, THIN_SPACE, MathPrinter
from srtool.report.page import environment
from srtool.report.plots.canvas import COLOURS, DATA, FORMULA, INK, MOST_DOTS, Plot, along, places

_ARROWS = 30


def system_report(system: System, frame: pd.DataFrame, notices: Any) -> tuple[str, dict[str, Any]]:
    with np.errstate(all="ignore"):
        explanation = SystemExplanation(system, frame)
        printers = system.printers(MathPrinter)
        rates = list(zip(system.states, printers, explanation.shares, strict=True))
        page = (
            environment()
            .get_template("report/templates/system.html.jinja")
            .render(
                system=system,
                explanation=explanation,
                heading=heading_lines(system),
                scores=score_lines(system),
                notices=[*notices, *system.notices],
                estimates=[table for table in system_tables(system) if table.rows],
                equations=[
                    (_left(p, state, system.time.name), breakable(p.print()))
                    for state, p, _ in rates
                ],
                shares=[
                    (state, [(breakable(p.print(t)), s) for t, s in own]) for state, p, own in rates
                ],
                trajectories=[trajectory(explanation, state) for state in range(len(rates))],
                portrait=phase_portrait(explanation),
                exports={name: export_system(system, name.lower()) for name in ("Python", "LaTeX")},
            )
        )
    texts = zip(system.states, system.printers(TextPrinter), explanation.shares, strict=True)
    numbers = {
        "table_r2": explanation.r2,
        "fixed_points": explanation.fixed_points,
        "shares": {state: {p.print(term): share for term, share in own} for state, p, own in texts},
    }
    return page, system_object(system) | to_plain(numbers, not_finite=lambda _: None)


def _left(printer: MathPrinter, state: str, time: str) -> Markup:
    above, below = (
        f'<mrow><mi mathvariant="normal">d</mi>{THIN_SPACE}{printer.name(name)}</mrow>'
        for name in (state, time)
    )
    return breakable(f"<mfrac>{above}{below}</mfrac>{EQUALS}")


def _colours(explanation: SystemExplanation, rows: np.ndarray) -> list[str]:
    """Of the run that each row belongs to."""
    runs = np.searchsorted(explanation.runs.ends, rows, side="right") - 1
    return [COLOURS[run % len(COLOURS)] for run in runs]


def trajectory(explanation: SystemExplanation, state: int) -> Plot:
    runs, time = explanation.runs, explanation.system.time
    plot = Plot(time.name, runs.columns[state].name)
    if time.kind == "time":
        along(plot.panel, time, runs.times)
    for span, colour in zip(runs.spans, _colours(explanation, runs.ends[:-1]), strict=True):
        rows = slice(span.start, span.stop, 1 + len(runs.times) // MOST_DOTS)
        dots = places(time, runs.times[rows]), runs.values[rows, state]
        plot.dots(*dots, colour if len(runs.labels) > 1 else DATA, among=len(runs.times))
    colours = _colours(explanation, explanation.form.ends[:-1])
    for (x, errors), colour in zip(explanation.curves, colours, strict=True):
        times, margin = places(time, x[:, -1]), 1.96 * errors[:, state]
        plot.band(times, x[:, state] - margin, x[:, state] + margin, colour)
        plot.panel.plot(times, x[:, state], color=colour, lw=1.3)
    return plot


def phase_portrait(explanation: SystemExplanation) -> Plot:
    """The first two states; or for a single one, its rate against itself."""
    runs, names = explanation.runs, explanation.system.states
    points = explanation.fixed_points
    spots = np.array([(*point.state, 0.0)[:2] for point in points]).reshape(-1, 2)
    seen = np.vstack([explanation.x[:, :2], spots])
    low, high = seen.min(axis=0), seen.max(axis=0)
    grid = np.linspace(low - 0.08 * (high - low), high + 0.08 * (high - low), _ARROWS)
    if len(names) == 1:
        plot = Plot(names[0], f"rate of {names[0]}")
        line = np.linspace(grid[0, 0], grid[-1, 0], 200)
        plot.panel.axhline(0, color=DATA, lw=0.8)
        plot.panel.plot(line, explanation.linearised(line[:, None])[0], color=FORMULA)
    else:
        plot = Plot(names[0], names[1])
        if len(names) == 2 and (high > low).all():
            mesh = np.stack(np.meshgrid(*grid.T), axis=-1)
            flow = explanation.linearised(mesh.reshape(-1, 2))[0].T.reshape(2, _ARROWS, _ARROWS)
            plot.panel.streamplot(
                grid[:, 0],
                grid[:, 1],
                flow[0],
                flow[1],
                density=0.7,
                color="#c3cad2",
                linewidth=0.7,
            )
            plot.panel.grid(False)
        shown = runs.values[:: 1 + len(runs.times) // MOST_DOTS]
        plot.dots(shown[:, 0], shown[:, 1])
        colours = _colours(explanation, explanation.form.ends[:-1])
        for (x, _), colour in zip(explanation.curves, colours, strict=True):
            plot.panel.plot(x[:, 0], x[:, 1], color=colour, lw=1.3)
    for point, spot in zip(points, spots, strict=True):
        face = INK if point.stability.startswith("stable") else "white"
        plot.panel.plot(*spot, "o", mec=INK, mfc=face, ms=7, zorder=5)
    return plot
