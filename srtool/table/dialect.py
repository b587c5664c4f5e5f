"""What parts a text file's fields: a delimiter, or the blanks of aligned columns."""

import re
from collections import Counter

from srtool.table import limits
from srtool.table.cells import VALUES, look_of
from srtool.table.options import ALIGNED

TOKEN = re.compile(r'"[^"]*"(?!\S)|\S+:\d\d [AP]M(?!\S)|\S+')  # one cell of aligned text
_MARKS = ",;\t|"
_DATE_OR_CLOCK = re.compile(r"\b\d+([-/.])\w+\1\d+(?:[ T]\d+[:.]\d\d[:.\d]*)?|\b\d+:\d\d[:\d]*")
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_WIDTH = 2000


def split_aligned(line: str) -> list[str]:
    if '"' in line or "M" in line:
        return [token.strip('"') for token in TOKEN.findall(line)]
    return line.split()


def sniff_delimiter(lines: list[str], unusual: str | None = None) -> str:
    """`unusual` is the delimiter that the user gave for an earlier file."""
    import clevercsv  # slow to import, and not needed for workbooks

    if lines and (hint := re.fullmatch(rf'"?sep=([{_MARKS}])"?\s*', lines[0])):
        return hint[1]
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    unquoted = [_QUOTED.sub("q", line) for line in lines]
    if unusual and lines and all(unusual in line for line in [unquoted[0], *_middle(unquoted)]):
        return unusual
    marks = [mark for mark in _MARKS if _usual_count(unquoted, mark)]
    for mark in marks:
        limits.check_limit(_usual_count(unquoted, mark), limits.MAX_COLUMNS, "columns")
    sample = [line[:_SAMPLE_WIDTH].rstrip("\n") for line in _middle(lines)]
    if not marks:
        is_aligned = _share_of_values(sample, "\n") < 0.5 and _share_of_values(sample, ALIGNED) > 0
        return ALIGNED if is_aligned else ","
    if "\t" in marks and _is_tabbed(unquoted):
        return "\t"
    # Decimal commas are as regular as delimiters, but a header has none of them.
    with_header = [mark for mark in marks if _has_header(unquoted, mark)]
    marks = with_header or marks
    # The sniffer scores cells by their type, and knows few of the ways to write a time.
    text = _DATE_OR_CLOCK.sub("0", "\n".join(sample))
    dialect = clevercsv.Detector().detect(text, marks, method="consistency")
    mark = (dialect and dialect.delimiter) or marks[-1]
    is_aligned = _share_of_values(sample, ALIGNED) > _share_of_values(sample, mark)
    return ALIGNED if is_aligned and not with_header else mark


def _middle(lines: list[str]) -> list[str]:
    """Lines from past any titles and before any footer."""
    start = max(0, min(len(lines) * 2 // 3, len(lines) - 30))
    return lines[start : start + 30]


def _usual_count(lines: list[str], mark: str) -> int:
    """How often most lines have a mark: 0 if only a few have it at all."""
    counts = [line.count(mark) for line in _middle(lines)]
    with_mark = [count for count in counts if count]
    is_common = len(with_mark) >= max(1, len(counts) / 2) or any(
        a == b == c > 0 for a, b, c in zip(counts, counts[1:], counts[2:], strict=False)
    )
    return Counter(reversed(with_mark)).most_common(1)[0][0] if is_common else 0


def _is_tabbed(lines: list[str]) -> bool:
    """A tab is hardly ever a part of a cell, unless it only pads another delimiter or blanks."""
    middle, usual = _middle(lines), _usual_count(lines, "\t")
    is_padding = re.search(r"[,;|] *\t|\d {2,}[-.\d]", "".join(middle))
    rows = [line for line in middle if line.count("\t") == usual]
    has_lists = all(re.search(r"(^|\t)[-\d.]+([ ;|]|,[-\d.]+,)[-\d.]+[ ,;|]", r) for r in rows)
    return len(rows) > 0.8 * len(middle) and not is_padding and not has_lists


def _has_header(lines: list[str], mark: str) -> bool:
    """Whether the first line with the usual number of fields holds names."""
    usual = _usual_count(lines, mark)
    first = next(n for n, line in enumerate(lines) if line.count(mark) == usual)
    is_followed = any(line.count(mark) == usual for line in lines[first + 1 : first + 3])
    starts = (cell.split()[0] for cell in lines[first].split(mark) if cell.strip())
    return is_followed and not any(start.lstrip("-+.,")[:1].isdigit() for start in starts)


def _share_of_values(lines: list[str], mark: str) -> float:
    rows = (split_aligned(line) if mark == ALIGNED else line.split(mark) for line in lines)
    cells = [bare for row in rows for cell in row if (bare := cell.strip(' "'))]
    return sum(look_of(cell) in VALUES for cell in cells) / max(len(cells), 1)
