"""Fill the page's templates. Everything that they print is escaped, unless it is `Markup`."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from srtool.columns import Column
from srtool.formula.printing.text import TIME_UNITS, printable
from srtool.interpret.contributions import adds_up_to_target, has_percentages
from srtool.interpret.derivatives import printed_slope
from srtool.interpret.explanation import Explanation
from srtool.model.effect import ASSUMPTION
from srtool.model.summary import centile_lines
from srtool.report import (
    assumptions,
    contents,
    controls,
    copies,
    legend,
    mathml,
    plots,
    scores,
    wording,
)
from srtool.report.cautions import cautions, undercovers
from srtool.report.clinical import chosen_time, judged
from srtool.report.effects import effects, provenance
from srtool.report.findings import findings
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS, MOST_DOTS
from srtool.table.names import counted


def page_context(explanation: Explanation, notices: Sequence[str] = ()) -> dict[str, Any]:
    """All that the page says, worked out once."""
    model, entries = explanation.model, controls.entries(explanation.model)
    inputs = controls.controls(explanation)
    clinical, changes = judged(explanation), effects(explanation)
    return {
        "explanation": explanation,
        "model": model,
        "sample": explanation.sample,
        "names": Names(model),
        "findings": findings(explanation, changes, clinical),
        "cautions": cautions(explanation),
        "given": list(assumptions.given(model)),
        "assumed": list(assumptions.assumed(explanation)),
        "has_percentages": has_percentages(explanation.sample),
        "effects": changes,
        "provenance": provenance(explanation),
        "undercovers": undercovers(explanation),
        "adds_up_to_target": adds_up_to_target(model),
        "entries": entries,
        "formulas": [copies.copies(entry) for entry in entries],
        "equations": [mathml.equations(entry) for entry in entries],
        "controls": inputs,
        "notices": notices,
        **contents.choose(explanation, clinical),
    }


def render_page(
    context: dict[str, Any], template: str = "report/templates/page.html.jinja", **extra: Any
) -> str:
    """`template` is a path inside the package: the page, or one that extends it."""
    script = controls.script(context["explanation"], context["controls"])
    return render(template, script, **context | extra)


def render(template: str, script: str = "", /, **context: Any) -> str:
    """A page that extends `base.html.jinja`. Its own `script` follows that of the buttons."""
    buttons = (files("srtool.report") / "templates" / "take.js").read_text(encoding="utf-8")
    script = buttons + script
    digest = b64encode(sha256(script.encode()).digest()).decode()
    page = environment().get_template(template)
    return page.render(context, script=Markup(script), script_hash=digest)


def _range_text(column: Column) -> str:
    if column.kind == "category":
        return wording.joined(column.levels, 4)
    if column.kind == "time":
        origin = pd.Timestamp(column.origin)
        hours = map(column.on_wall_clock, (column.low, column.high))
        ends = (origin + pd.Timedelta(hours=end) for end in hours)
        return " to ".join(
            f"{end.round('s'):%Y-%m-%d %H:%M}".removesuffix(" 00:00") for end in ends
        )
    return f"{wording.number(column.low, 6)} to {wording.number(column.high, 6)}"


def _length_text(length: float, column: Column) -> str:
    """A standard error along an input, in plain units."""
    if column.origin is None:
        return wording.number(length, 2)
    unit, hours, _ = next((unit for unit in TIME_UNITS if length >= unit[1]), TIME_UNITS[-1])
    return wording.number(length / hours, 2, unit)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("srtool", "."),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # folding constants takes longer than one rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (wording.number, wording.estimate, wording.percent, wording.score, wording.joined)
    for function in (
        *filters,
        wording.with_unit,
        wording.interval,
        wording.rough,
        legend.guards,
        counted,
        printable,
    ):
        made.filters[function.__name__] = function
    made.filters.update(range_text=_range_text, length_text=_length_text)
    made.tests["missing"] = pd.isna
    made.globals.update(
        chosen_time=chosen_time,
        copies=copies,
        legend=legend,
        mathml=mathml,
        plots=plots,
        scoring=scores,
        names_of=Names,
        term_inputs=controls.term_inputs,
        printed_slope=printed_slope,
        centile_lines=centile_lines,
        assumption=ASSUMPTION,
        colours=COLOURS,
        most_dots=MOST_DOTS,
        version=version("srtool"),
    )
    return made
