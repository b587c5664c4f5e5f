"""Text in aligned columns, where a cell's position says which column it is in."""

from itertools import pairwise

from srtool.table.cells.rows import Row
from srtool.table.formats.dialect import TOKEN

Span = tuple[int, int]


def column_spans(rows: list[Row], width: int) -> list[Span]:
    """The characters that each column covers; nothing if the rows are not lined up."""
    texts = [row.text for row in rows if row.text and len(row.cells) == width][:200]
    if not any("  " in text.rstrip() for text in texts):
        return []
    columns = zip(*([token.span() for token in TOKEN.finditer(t)] for t in texts), strict=False)
    spans = [(min(a for a, _ in column), max(b for _, b in column)) for column in columns]
    is_apart = all(left[1] <= right[0] for left, right in pairwise(spans))
    return spans if is_apart else []


def place(text: str, spans: list[Span], loosely: bool = False) -> list[str] | None:
    """A line's words by the column they stand in.

    Names often overhang their values, so `loosely` takes the nearest column. Data must touch
    exactly one, or the result is None.
    """
    cells: list[list[str]] = [[] for _ in spans]
    for token in TOKEN.finditer(text):
        overlaps = [min(token.end(), end) - max(token.start(), start) for start, end in spans]
        if not loosely and sum(overlap > 0 for overlap in overlaps) != 1:
            return None
        cells[overlaps.index(max(overlaps))].append(token[0].strip('"'))
    return [" ".join(words) for words in cells]
