"""The formula and its tables, in the forms that a reader can take away."""

import csv
import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import pandas as pd

from srtool.errors import SrtoolError
from srtool.formula.printing.digits import rounded_text
from srtool.formula.printing.latex_lines import width
from srtool.formula.printing.latex_names import for_pdflatex, text_latex
from srtool.formula.printing.text import printable
from srtool.model.export import export
from srtool.model.export.latex import PAGE
from srtool.model.model import Model
from srtool.model.summary import chance_lines, equation_lines
from srtool.report.effects import Effect
from srtool.report.names import Names

# In points: the space that a tabular leaves around a column.
COLUMN_GAP = 12
LINES_A_PAGE = 40


@dataclass(frozen=True)
class Copy:
    title: str
    text: str
    note: str = ""


def copies(model: Model) -> list[Copy]:
    """Text comes first. A formula too long for a cell has no cell formula."""
    found = [Copy("text", _text(model)), Copy("LaTeX", export(model, "latex", rounded=True))]
    with suppress(SrtoolError):
        cell, _, note = export(model, "excel").partition("\n")
        found.append(
            Copy("cell formula", cell, "; ".join(note.strip().replace(".\n", ". ").split("\n")))
        )
    return [*found, Copy("Python", export(model, "python"))]


def constant_copies(constants: pd.DataFrame) -> list[Copy]:
    """Of a `constant_table`."""
    names = ["group"] * bool(constants["group"].notna().any()) + ["name"]
    table = constants[[*names, "value", "standard_error", "low", "high"]]
    header = [*names, "value", "std. error", "95% low", "95% high"]
    rows, errors = table.to_numpy(object).tolist(), constants["standard_error"].astype(float)
    # To the second digit of the standard error.
    digits = [
        math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
        if 0 < error < math.inf and 0 < abs(value) < math.inf
        else 6
        for value, error in zip(constants["value"], errors, strict=True)
    ]
    short = [
        [*row[:-4], *map(_rounded, row[-4:], (n, 2, n, n))]
        for row, n in zip(rows, digits, strict=True)
    ]
    return [_cells([header, *rows]), _tabular([header, *short], len(names))]


def effect_copies(effects: Sequence[Effect], names: Names, note: str) -> list[Copy]:
    header = [names.ratio if effects[0].is_ratio else "difference", "95% low", "95% high"]
    words = [(e.outcome, names.label(e.input), e.change, e.condition) for e in effects]
    full = [[*own, *e.values, e.averaged] for own, e in zip(words, effects, strict=True)]
    short = [
        [
            ": ".join(filter(None, own[:3]))
            + f", where {own[3]}" * bool(own[3])
            + " (average)" * e.averaged,
            *(_rounded(value, 3) for value in e.values[:3]),
        ]
        for own, e in zip(words, effects, strict=True)
    ]
    titles = ["class", "input", "change", "where", *header, "in the formula", "averaged"]
    latex = _tabular([["change", *header], *short], 1)
    below = note.replace("%", r"\%")
    return [_cells([titles, *full], note), Copy(latex.title, f"{latex.text}\n{below}\n")]


def _cells(rows: list[list[Any]], note: str = "") -> Copy:
    """A spreadsheet would work out text that starts as a formula does, so that gets a quote."""

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        is_formula = re.match(r"\s*[=+@-]", value) and not re.fullmatch(r"[+-][\d.]+", value)
        return "'" * bool(is_formula) + printable(value)

    text = io.StringIO()
    csv.writer(text, "excel-tab", lineterminator="\n").writerows(map(cell, row) for row in rows)
    return Copy("spreadsheet cells", text.getvalue(), note)


def _rounded(value: float | None, digits: int) -> str:
    if value is None or math.isnan(value):
        return ""
    if math.isinf(value):
        return "-" * (value < 0) + r"\infty"
    text = rounded_text(value, min(max(digits, 1), 12))
    return re.sub(r"e(.*)", r" \\times 10^{\1}", text)


def _tabular(rows: list[list[Any]], words: int) -> Copy:
    """The first columns hold `words`, which are broken to fit a page, and the others LaTeX."""
    header, *body = rows
    figures = [[text_latex(title) for title in header[words:]], *(row[words:] for row in body)]
    taken = sum(max(map(width, column)) for column in zip(*figures, strict=True))
    room = (PAGE - taken - COLUMN_GAP * len(header)) / words
    lines = []
    for row, own in zip(rows, figures, strict=True):
        texts = ["" if pd.isna(cell) else cell for cell in row[:words]]
        cells = [*(_broken(text, room) for text in texts), *([figure] for figure in own)]
        for line in zip_longest(*cells, fillvalue=""):
            lines.append(" & ".join(cell and f"${cell}$" for cell in line) + " \\\\\n")
    columns, rule = "l" * words + "r" * (len(header) - words), "\\hline\n"
    start = f"\\noindent\\begin{{tabular}}{{{columns}}}\n{rule}"
    text = for_pdflatex(
        "\n".join(
            "".join([start, lines[0], rule, *lines[n : n + LINES_A_PAGE], rule, "\\end{tabular}\n"])
            for n in range(1, len(lines), LINES_A_PAGE)
        )
    )
    return Copy("LaTeX", text)


def _broken(text: str, room: float) -> list[str]:
    """After a blank or an operator if it can be, and else anywhere."""
    lines = [""]
    for word in re.findall(r"[^ */]*[ */]|[^ */]+", text):
        for piece in word if width(text_latex(word)) > room else [word]:
            lines += [""] * bool(lines[-1] and width(text_latex(lines[-1] + piece)) > room)
            lines[-1] += piece
    return [line and text_latex(line) for line in lines]


def _text(model: Model) -> str:
    """As the terminal has it, with the values of constants that print by name."""
    named = (f"{c.name} = {c.value:.10g}" for c in model.formula.constants if c.name is not None)
    return "\n".join([*equation_lines(model), *chance_lines(model), *named]) + "\n"
