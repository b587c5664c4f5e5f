"""Column names and units, from the label rows above the data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from srtool.errors import SrtoolError
from srtool.table.cells.rows import Look, Row, look_of
from srtool.table.cells.units import are_formats, are_sentences, are_units
from srtool.table.conventions import Conventions
from srtool.table.formats.aligned import Span, column_spans, place
from srtool.table.layout.shape import Layout, settings_of
from srtool.table.names import counted, distinct_names
from srtool.table.options import ReadOptions


@dataclass
class Header:
    names: list[str]
    written: list[str]  # as the file has them
    line: int | None = None
    units: dict[str, str] = field(default_factory=dict)
    skipped: int = 0  # label rows that turned out to be titles


def read_header(layout: Layout, options: ReadOptions, saved: Conventions) -> Header:
    width = len(layout.shape)
    spans = column_spans(layout.sample, width)
    rows = [_label_cells(row, layout, spans) for row in layout.labels]
    if len(rows) > 1 and (settings := settings_of(layout.labels[-1], layout)):
        columns = layout.labels[-1].filled_width - len(settings)
        rows = [cells[:columns] for cells in rows]
    chosen = 0 if options.header_row else _names_row(rows, layout, saved.kinds)
    written = [] if chosen is None else rows[chosen]
    if chosen and _repeats(written) and layout.labels[chosen - 1].filled_width > 1:
        written = _with_groups(written, layout.labels[chosen - 1], spans)
    written = [" ".join(unicodedata.normalize("NFC", name).split()) for name in written]
    while written and not written[-1]:
        written.pop()

    fields = _field_count(layout, len(written))
    is_same_source = saved.header == written and len(saved.names) == fields
    names = list(options.names or (saved.names if is_same_source else []))
    line = None if chosen is None else layout.labels[chosen].line
    if names and not fields <= len(names) <= max(fields, width):
        raise SrtoolError(f"--names has {counted(len(names), 'name')} for {fields} columns")
    if not names and written and len(written) != fields:
        raise SrtoolError(
            f"line {line} has {counted(len(written), 'name')}, but the rows have "
            f"{counted(fields, 'field')}; name every column with --names A,B,…, "
            "or check --header-row and --delimiter"
        )
    names = names or distinct_names(written) or [f"column{n + 1}" for n in range(fields)]
    header = Header(names, written, line, skipped=len(rows) if chosen is None else chosen)
    below = [] if chosen is None else rows[chosen + 1 :]
    for cells in [c for c in below if not (are_formats(c) or are_sentences(c))][:1]:
        units = (re.sub(r"^[(\[] *(.*?) *[)\]]$", r"\1", unit) for unit in cells)
        header.units = {n: u for n, u in zip(names, units, strict=False) if u.strip("-–=:")}
    return header


def _field_count(layout: Layout, named: int) -> int:
    """The table's width. Empty fields at the end count only where they have names."""
    shaped = len(layout.shape)

    def width(row: Row) -> int:
        # In aligned text, words after the last named column are a remark.
        extra = row.cells[shaped:] if row.text and named == shaped else []
        return shaped if extra and look_of(extra[0]) is Look.WORD else row.filled_width

    widths = Counter(map(width, layout.sample))
    # One long row is a damaged row, not another column.
    common = max(w for w, rows in widths.items() if w <= shaped or rows > 2 or w == named)
    return named if common < named <= max(len(row.cells) for row in layout.sample) else common


def _label_cells(row: Row, layout: Layout, spans: list[Span]) -> list[str]:
    """A label row's cells, one for each column if that can be told."""
    width = len(layout.shape)
    cells = list(row.cells)
    if row.is_comment and (bare := cells[0].lstrip("#%/! ")) != cells[0]:
        is_name = cells[0][0] == "%" or cells[0].startswith("# of") or not bare
        if not is_name or (row.text and len(cells) != width):
            cells = [bare] * bool(bare) + cells[1:]
    if row.text and len(cells) != width:
        return _aligned_cells(row, cells, layout, spans)
    return cells


def _aligned_cells(row: Row, cells: list[str], layout: Layout, spans: list[Span]) -> list[str]:
    text = " ".join(cells)
    readings = [
        cells[1:] if text and cells[0].endswith(":") else [],  # "Data:  y  x"
        re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", text),  # "t (s)  v (m/s)"
        re.split(r"\s{2,}|\t|, ", row.text.strip("#% \t\n")),  # "wind speed  air pressure"
        ["", *cells] if layout.sample[0].text.startswith('"') else [],  # R's row names
    ]
    for n, pair in enumerate(zip(layout.shape, layout.shape[1:], strict=False)):
        if pair == (Look.TIME, Look.TIME) and n < len(cells):  # one name over a date and a time
            readings.append([*cells[: n + 1], f"{cells[n]} (clock)", *cells[n + 1 :]])
    if spans and "  " in row.text.strip() and not row.is_comment:
        placed = place(row.text, spans, loosely=True) or []
        readings.append(placed if all(placed) or are_units(placed) else [])
    fitting = [reading for reading in readings if len(reading) == len(layout.shape)]
    is_prose = row.is_comment or abs(len(cells) - len(layout.shape)) > 1 + len(layout.shape) // 4
    return fitting[0] if fitting else [] if is_prose else cells


def _names_row(rows: list[list[str]], layout: Layout, known: Collection[str]) -> int | None:
    """The row with the most different names; of equals, the lowest that is not units or prose."""
    width = len(layout.shape)
    columns = sum(look is not Look.EMPTY for look in layout.shape)
    names = [[cell for cell in cells if cell.strip("-=:")] for cells in rows]

    def merit(n: int) -> tuple[int, ...]:
        has_width = Row(0, rows[n]).filled_width <= width <= len(rows[n]) + 1
        is_full = has_width and len(names[n]) >= columns - 1
        # Names such as m, g, h look like units too.
        is_units = are_units(rows[n]) or are_formats(rows[n])
        seen_before = sum(name in known for name in names[n])
        is_short = not are_sentences(rows[n])
        return (
            seen_before,
            is_full,
            not is_units,
            len(set(names[n])),
            is_short,
            -n if is_units else n,
        )

    def may_be_names(n: int) -> bool:
        if 2 * len(names[n]) > columns or not names[n]:
            return bool(names[n])
        # Too few names may still be the header: if the rows' decimal commas were split, say.
        label = layout.labels[n]
        is_adjacent = label.line == layout.first_line - 1 and not label.is_comment
        is_one_word = width == 2 and " " not in names[n][0]
        is_bare = len(rows[n]) == len(names[n]) and (len(names[n]) > 1 or is_one_word)
        return is_adjacent and (is_bare or rows[n] == ["", *names[n]])

    return max(filter(may_be_names, range(len(rows))), key=merit, default=None)


def _repeats(names: list[str]) -> bool:
    filled = [name for name in names if name]
    return len(set(filled)) < len(filled)


def _with_groups(names: list[str], above: Row, spans: list[Span]) -> list[str]:
    """Names that run over two rows. A group's name covers the empty cells to its right."""
    if above.text:
        groups = place(above.text, spans, loosely=True) if spans else None
    else:
        groups = list(above.cells)
        for n in range(1, len(groups)):
            groups[n] = groups[n] or groups[n - 1]
    if not groups or len(groups) > len(names):
        return names
    groups += groups[-1:] * (len(names) - len(groups))
    return [f"{group} {name}" if name else "" for group, name in zip(groups, names, strict=True)]
