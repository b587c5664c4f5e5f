"""Column names and units, from the label rows above the data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from srtool.errors import SrtoolError
from srtool.table.aligned import Span, column_spans, place
from srtool.table.cells import Look, Row
from srtool.table.conventions import Conventions
from srtool.table.layout import Layout
from srtool.table.names import counted
from srtool.table.options import ReadOptions

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–1]|[^ ]{0,6}[°º%/^²³µμ][^ ]{0,8}( [CF])?|(?i:deg\w* ?\w?|[ymdh]{2,4}\W.*)"
    r"|[kMGmcnuhd]?(m|g|s|Pa|bar|V|A|W|Wh|J|N|Hz|L|l|mol|B|Ohm)[23]?|[KCFh]|mb|in|ft|lbs?|psi|rpm"
    r"|(?i:pp[mb]|mph|kts?|knots|sec\w*|min|minutes|hours|hr|days|yr|volts?|met(er|re)s|inHg|utc"
    r"|celsius|kelvin|percent|none|unitless|usd|eur)"
)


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
    chosen = 0 if options.header_row else _names_row(rows, layout)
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
    for cells in [] if chosen is None else rows[chosen + 1 : chosen + 2]:
        units = (unit.strip("()[] ") for unit in cells)
        header.units = {n: u for n, u in zip(names, units, strict=False) if u.strip("-–=")}
    return header


def distinct_names(written: Sequence[str]) -> list[str]:
    """The names as typed, with a number for an empty or a repeated one."""
    taken = set(written)
    names: dict[str, None] = {}
    for position, name in enumerate(written, 1):
        if not name or name in names:
            name = f"{name}_{position}" if name else f"unnamed{position}"
            while name in taken:
                name += "_"
        taken.add(name)
        names[name] = None
    return list(names)


def _field_count(layout: Layout, named: int) -> int:
    """The table's width. Empty fields at the end count only where they have names."""
    widths = Counter(row.filled_width for row in layout.sample)
    # One long row is a damaged row, not another column.
    common = max(
        w for w, rows in widths.items() if w <= len(layout.shape) or rows > 2 or w == named
    )
    return named if common < named <= max(len(row.cells) for row in layout.sample) else common


def _label_cells(row: Row, layout: Layout, spans: list[Span]) -> list[str]:
    """A label row's cells, one for each column if that can be told."""
    width = len(layout.shape)
    cells = list(row.cells)
    if row.is_comment and (bare := cells[0].lstrip("#%/! ")) != cells[0]:
        is_name = cells[0][0] == "%" or cells[0].startswith("# of") or (not bare and not row.text)
        cells = cells if is_name and len(cells) == width else [bare] * bool(bare) + cells[1:]
    if row.text and len(cells) != width:
        return _aligned_cells(row, cells, layout, spans)
    return ["", *cells] if _has_row_names(cells, layout) else cells


def _aligned_cells(row: Row, cells: list[str], layout: Layout, spans: list[Span]) -> list[str]:
    text = " ".join(cells)
    readings = [
        cells[1:] if text and cells[0].endswith(":") else [],  # "Data:  y  x"
        re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", text),  # "t (s)  v (m/s)"
        re.split(r"\s{2,}|\t|, ", row.text.strip("#% \t\n")),  # "wind speed  air pressure"
        ["", *cells] if _has_row_names(cells, layout) else [],
    ]
    for n, pair in enumerate(zip(layout.shape, layout.shape[1:], strict=False)):
        if pair == (Look.TIME, Look.TIME) and n < len(cells):  # one name over a date and a time
            readings.append([*cells[: n + 1], f"{cells[n]} (clock)", *cells[n + 1 :]])
    if spans and "  " in row.text.strip() and not row.is_comment:
        placed = place(row.text, spans, loosely=True) or []
        readings.append(placed if all(placed) or _are_units(placed) else [])
    fitting = [reading for reading in readings if len(reading) == len(layout.shape)]
    is_prose = row.is_comment or abs(len(cells) - len(layout.shape)) > 1 + len(layout.shape) // 4
    return fitting[0] if fitting else [] if is_prose else cells


def _has_row_names(cells: list[str], layout: Layout) -> bool:
    """R writes no name over its column of row names."""
    if len(cells) != len(layout.shape) - 1 or layout.shape[-1] is Look.EMPTY:
        return False
    first = [row.cells[0] for row in layout.sample]
    is_count = first == [str(n + 1) for n in range(len(first))]
    is_label = layout.shape[0] is Look.WORD and len(set(first)) == len(first)
    return len(first) > 2 and (is_count or is_label)


def _names_row(rows: list[list[str]], layout: Layout) -> int | None:
    """The row with the most different names; of equals, the lowest that is not units."""
    columns = sum(look is not Look.EMPTY for look in layout.shape)

    def merit(n: int) -> tuple[bool, bool, int, int]:
        names = {cell for cell in rows[n] if cell.strip("-=")}
        has_width = Row(0, rows[n]).filled_width <= len(layout.shape) <= len(rows[n]) + 1
        is_full = has_width and sum(map(bool, rows[n])) >= columns - 1
        is_units = _are_units(rows[n])  # names such as m, g, h look like units too
        return is_full, not is_units, len(names), -n if is_units else n

    named = [
        n
        for n, cells in enumerate(rows)
        if 2 * sum(bool(cell.strip("-=")) for cell in cells) > columns
        or (len(cells) == len(layout.shape) == 2 and cells[1].strip("-="))
    ]
    return max(named, key=merit, default=None)


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) > len(filled)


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
