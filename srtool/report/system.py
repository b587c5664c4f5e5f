"""The page that explains a system of differential equations, and its numbers."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from srtool.dynamics.explanation import SystemExplanation
from srtool.formula.printing.text import TextPrinter, printable
from srtool.model.export.system import export_system
from srtool.model.system import System
from srtool.model.system_lines import heading_lines, score_lines, system_object, system_tables
from srtool.report.copies import Copy
from srtool.report.line_breaks import breakable
from srtool.report.mathml import EQUALS, THIN_SPACE, MathPrinter
from srtool.report.page import render
from srtool.report.plots.canvas import COLOURS, DATA, INK, MOST_DOTS, Plot

_ARROWS = 13


def system_report(system: System, frame: pd.DataFrame, notices: Any) -> tuple[str, dict[str, Any]]:
    with np.errstate(all="ignore"):
        explanation = SystemExplanation(system, frame)
        printers = system.printers(MathPrinter)
        rates = list(zip(system.states, printers, explanation.shares, strict=True))
        page = render(
            "report/templates/system.html.jinja",
            system=system,
            explanation=explanation,
            constants=pd.DataFrame(map(asdict, system.entry.estimates)).assign(group=None),
            heading=heading_lines(system),
            scores=score_lines(system),
            notices=[*notices, *system.notices],
            estimates=[table for table in system_tables(system) if table.rows],
            equations=[
                (_left(p, state, system.time.name), breakable(p.print())) for state, p, _ in rates
            ],
            shares=[
                (state, [(breakable(p.print(t)), s) for t, s in own]) for state, p, own in rates
            ],
            trajectories=[trajectory(explanation, state) for state in range(len(rates))],
            portrait=phase_portrait(explanation),
            exports=[
                Copy("text", ";\n".join(map(printable, system.equations))),
                Copy("LaTeX", export_system(system, "latex", True)),
                Copy("Python", export_system(system, "python")),
            ],
        )
    texts = zip(system.states, system.printers(TextPrinter), explanation.shares, strict=True)
    numbers = {
        "table_r2": explanation.r2,
        "fixed_points": explanation.fixed_points,
        "shares": {state: {p.print(term): share for term, share in own} for state, p, own in texts},
    }
    return page, system_object(system) | numbers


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
        plot.x.suit(runs.times, time)
    for span, colour in zip(runs.spans, _colours(explanation, runs.ends[:-1]), strict=True):
        rows = slice(span.start, span.stop, 1 + len(runs.times) // MOST_DOTS)
        dots = runs.times[rows], runs.values[rows, state]
        plot.dots(*dots, colour if len(runs.labels) > 1 else DATA, among=len(runs.times))
    colours = _colours(explanation, explanation.form.ends[:-1])
    for (x, errors), colour in zip(explanation.curves, colours, strict=True):
        times, margin = x[:, -1], 1.96 * errors[:, state]
        plot.band(times, x[:, state] - margin, x[:, state] + margin, colour)
        plot.line(times, x[:, state], colour, 1.3)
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
        plot.rule(y=0)
        plot.line(line, explanation.linearised(line[:, None])[0].ravel())
    else:
        plot = Plot(names[0], names[1])
        if len(names) == 2 and (high > low).all():
            mesh = np.stack(np.meshgrid(*grid.T), axis=-1).reshape(-1, 2)
            flow = explanation.linearised(mesh)[0]
            plot.line(*_arrows(mesh, flow, grid[1] - grid[0]), "#b3bcc6", 0.7)
        shown = runs.values[:: 1 + len(runs.times) // MOST_DOTS]
        plot.dots(shown[:, 0], shown[:, 1])
        colours = _colours(explanation, explanation.form.ends[:-1])
        for (x, _), colour in zip(explanation.curves, colours, strict=True):
            plot.line(x[:, 0], x[:, 1], colour, 1.3)
    for point, spot in zip(points, spots, strict=True):
        face = INK if point.stability.startswith("stable") else "white"
        for colour, size in ((INK, 7), (face, 5)):
            plot.dots(spot[0], spot[1], colour, size=size, opacity=1, on_top=True)
    return plot


def _arrows(points: np.ndarray, flow: np.ndarray, cell: np.ndarray) -> tuple[Any, Any]:
    """One broken line with an arrow at each point, of the same length in its `cell` of the grid."""
    shape = np.array([-0.3, 0.3, 0.1 + 0.1j, np.nan, 0.3, 0.1 - 0.1j, np.nan])
    turned = np.outer(np.exp(1j * np.angle((flow / cell) @ [1, 1j])), shape)
    x, y = points[:, :1] + cell[0] * turned.real, points[:, 1:] + cell[1] * turned.imag
    return x.ravel(), y.ravel()
