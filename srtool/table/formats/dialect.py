"""What parts a text file's fields: a delimiter, or the blanks of aligned columns."""

import re
from statistics import mode

from srtool.censored import LIMIT_SIGN
from srtool.table.cells.rows import VALUES, Look, look_of
from srtool.table.cells.units import are_units
from srtool.table.options import ALIGNED

# One cell of aligned text.
TOKEN = re.compile(rf'"[^"]*"(?!\S)|\S+:\d\d [AP]M(?!\S)|{LIMIT_SIGN}[-.\d]\S*|\S+')
_MARKS = ",;\t|"
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_WIDTH = 2000


def split_aligned(line: str) -> list[str]:
    if re.search('["M<>≤≥]', line):
        return [token.strip('"') for token in TOKEN.findall(line)]
    return line.split()


def sniff_delimiter(lines: list[str], unusual: str | None = None) -> str:
    """`unusual` is the delimiter that the user gave for an earlier file."""
    if lines and (hint := re.fullmatch(rf'"?sep=([{_MARKS}])"?\s*', lines[0])):
        return hint[1]
    lines = [_QUOTED.sub(_stand_in, line).rstrip("\n") for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    # After a run that stopped early, instruments write the remaining times alone.
    lines = [line for line in lines if look_of(line.strip()) is not Look.TIME] or lines
    start = max(0, min(len(lines) * 2 // 3, len(lines) - 30))  # past any titles, before any footer
    sample = [line[:_SAMPLE_WIDTH] for line in lines[start : start + 30]]
    # A tab is hardly ever a part of a cell, unless it only pads another delimiter or blanks.
    is_tabbed = sum("\t" in line.strip() for line in sample) > 0.8 * len(sample)
    if is_tabbed and not re.search(r"[,;|] *\t|\d {2,}[-.\d]", "\n".join(sample)):
        return "\t"
    marks = [m for m in _MARKS + (unusual or "") if 3 * sum(m in s for s in sample) > len(sample)]
    # Decimal commas are as regular as delimiters, but a header has none of them.
    in_header = [mark for mark in marks if _has_header(lines, mark)]
    marks = in_header or marks or [","]
    mark = _likeliest(sample, marks) if len(marks) > 1 else marks[0]
    rows = sample[len(sample) // 2 :]
    if _is_one_column_with_units(sample[1:]):
        return mark
    is_aligned = _share_of_values(rows, ALIGNED) > _share_of_values(rows, mark)
    return ALIGNED if is_aligned and not in_header else mark


def _is_one_column_with_units(lines: list[str]) -> bool:
    rows = [line.split(" ") for line in lines if look_of(line) is not Look.EMPTY]
    words = {row[-1] for row in rows}
    if {len(row) for row in rows} != {2} or any(look_of(word) in VALUES for word in words):
        return False
    return len(words) == 1 < len(rows) or all(are_units([word]) for word in words)


def _likeliest(sample: list[str], marks: list[str]) -> str:
    import clevercsv  # slow to import, and most files leave no choice

    dialect = clevercsv.Detector().detect("\n".join(sample), marks, method="consistency")
    return (dialect and dialect.delimiter) or marks[-1]


def _stand_in(quoted: re.Match[str]) -> str:
    return "0" if look_of(quoted[0][1:-1]) in VALUES else "q"


def _has_header(lines: list[str], mark: str) -> bool:
    """Whether the first line with the usual number of fields holds names."""
    usual = mode(line.count(mark) for line in reversed(lines) if mark in line)
    first = next(n for n, line in enumerate(lines) if line.count(mark) == usual)
    is_followed = any(line.count(mark) == usual for line in lines[first + 1 : first + 3])
    starts = (cell.split()[0] for cell in lines[first].split(mark) if cell.strip())
    return is_followed and not any(start.lstrip("-+.,<>")[:1].isdigit() for start in starts)


def _share_of_values(lines: list[str], mark: str) -> float:
    rows = (split_aligned(line) if mark == ALIGNED else line.split(mark) for line in lines)
    cells = [bare for row in rows for cell in row if (bare := cell.strip(' "'))]
    return sum(look_of(cell) in VALUES for cell in cells) / max(len(cells), 1)
