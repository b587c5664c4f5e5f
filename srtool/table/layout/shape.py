"""Where the table lies among a file's first rows.

The longest run of rows that hold values gives the table's *shape*: what each column looks like.
The data starts where rows begin to fit that shape, and the *labels* (names and units) are the
rows of words just above.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from srtool.censored import LIMIT_SIGN
from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells.rows import VALUES, Look, Row, look_of
from srtool.table.cells.units import are_units

_LONGEST_HEADER = 5
_DIGITS = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass
class Layout:
    shape: list[Look]
    sample: list[Row]  # data rows
    titles: list[Row]
    labels: list[Row]
    first_line: int
    # The line on which each word of each column first stands in a row that fits.
    levels: dict[tuple[int, str], int] = field(default_factory=dict)

    def agreement(self, row: Row) -> tuple[int, int]:
        """How many cells in the columns of values look as they should, and how many do not."""
        looks = [
            look_of(cell) is expected
            for cell, expected in zip(row.cells, self.shape, strict=False)
            if expected in VALUES and look_of(cell) is not Look.EMPTY
        ]
        return sum(looks), len(looks) - sum(looks)

    def fits(self, row: Row) -> bool:
        right, wrong = self.agreement(row)
        return right > wrong and not self.is_comment(row)

    def learn_levels(self, rows: list[Row]) -> None:
        words = [n for n, look in enumerate(self.shape) if look is Look.WORD]
        for row in reversed(rows if words else []):
            if len(row.cells) == len(self.shape) and self.fits(row):
                self.levels |= {(n, row.cells[n]): row.line for n in words if row.cells[n]}

    def is_comment(self, row: Row) -> bool:
        """A first cell such as '#3' is data where the first column holds text."""
        has_width = len(row.cells) == len(self.shape)
        return row.is_comment and not (has_width and self.shape[0] is Look.WORD)


def find_layout(rows: list[Row], header_row: int | None) -> Layout:
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise SrtoolError("the file is empty")
    limits.check_limit(max(len(row.cells) for row in rows), limits.MAX_COLUMNS, "columns")
    if header_row:
        return _layout_below(rows, header_row)
    run = _longest_run(rows)
    if not run:
        return _layout_of_words(rows, has_header=header_row is None)
    while earlier := _main_table_above(rows, run):
        rows, run = [row for row in rows if row.line < run[0].line], earlier
    layout = Layout(_shape(run), run, [], [], run[0].line)
    layout.learn_levels(rows)
    start = _first_data_row(rows, layout)
    top, start = _labels_above(rows, start, layout)
    if header_row is None and _is_numbered_header(rows, start, layout):
        top, start = start, start + 1
    top = start if header_row == 0 else top
    layout.titles, layout.labels = rows[:top], rows[top:start]
    return _with_data(layout, rows[start:])


def _with_data(layout: Layout, rows: list[Row]) -> Layout:
    if not rows:
        raise SrtoolError("there are no rows of data below the header")
    layout.first_line = rows[0].line
    layout.sample = [row for row in rows if layout.fits(row)] or rows
    return layout


def _layout_below(rows: list[Row], header_row: int) -> Layout:
    top = next((n for n, row in enumerate(rows) if row.line == header_row), None)
    if top is None:
        raise SrtoolError(f"--header-row {header_row} is an empty line or past the end")
    header, below = rows[top], rows[top + 1 :]
    alike = [row for row in below if len(row.cells) == len(header.cells)]
    run = _longest_run(alike if alike[:1] == below[:1] else below)
    layout = Layout(_shape(run or below or [header]), run, rows[:top], [header], 0)
    layout.learn_levels(below)
    while run and len(layout.labels) < _LONGEST_HEADER and _is_label(below[0], layout):
        if _lacks_readings(below[0], layout):
            break
        layout.labels.append(below.pop(0))
    return _with_data(layout, below)


def _layout_of_words(rows: list[Row], has_header: bool) -> Layout:
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    top = next(n for n, row in enumerate(rows) if len(row.cells) == width)
    start = top + has_header
    return _with_data(Layout([Look.WORD] * width, [], rows[:top], rows[top:start], 0), rows[start:])


def _longest_run(rows: list[Row]) -> list[Row]:
    """Rows of one width in a row, weighed by their share of values so that prose loses."""

    def values(row: Row) -> float:
        return sum(look_of(cell) in VALUES for cell in row.cells) / len(row.cells)

    rows = [row for row in rows if not row.is_comment] or rows
    rows = [r for r in rows if r.filled_width > 1 or look_of(r.cells[0]) is not Look.TIME] or rows
    weighed = [(row, values(row)) for row in rows]
    runs = [
        list(run)
        for width, run in groupby(weighed, lambda pair: pair[1] > 0 and len(pair[0].cells))
        if width
    ]
    best = max(reversed(runs), key=lambda run: sum(share for _, share in run), default=[])
    run = [row for row, _ in best]
    # A few numbers in a long table of words are no reason to pass over the rest.
    width = len(run[0].cells) if run else 0
    alike = [share for row, share in weighed if len(row.cells) == width]
    return run if len(alike) < 20 or sum(map(bool, alike)) > len(alike) / 10 else []


def _main_table_above(rows: list[Row], run: list[Row]) -> list[Row]:
    """The rows of a shorter table that is no preamble: it has more values, or is a sibling.

    An instrument writes a table for each channel and then its summaries, however short the run.
    """
    above = [row for row in rows if row.line < run[0].line]
    earlier = _longest_run(above)
    if len(earlier) < 3 or earlier[0] is above[0]:
        return []
    names, later = above[above.index(earlier[0]) - 1], above[-1]
    are_names = all(look_of(cell) is Look.WORD for cell in names.cells[1 : names.filled_width])
    if not are_names or names.filled_width < max(2, earlier[0].filled_width):
        return []
    counts = [
        sum(look_of(c) in VALUES for row in part for c in row.cells) for part in (earlier, run)
    ]
    first_names = [next(filter(None, row.cells)) for row in (names, later)]
    is_sibling = first_names[0] == first_names[1] and later.line > earlier[-1].line + 1
    return earlier if counts[0] > counts[1] or is_sibling else []


def _shape(rows: list[Row]) -> list[Look]:
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    columns = zip(*(row.cells for row in rows[-200:] if len(row.cells) == width), strict=True)
    counts = [Counter(map(look_of, column)) for column in columns]
    return [
        max((Look.NUMBER, Look.TIME, Look.WORD), key=count.__getitem__)
        if set(count) != {Look.EMPTY}
        else Look.EMPTY
        for count in counts
    ]


def _first_data_row(rows: list[Row], layout: Layout) -> int:
    """The first of three rows that fit. Fewer may be a station line or a table of settings."""
    width = len(layout.shape)
    fits = [layout.fits(row) and len(row.cells) == width for row in rows]
    in_run = [n for n, row in enumerate(rows) if row.line >= layout.first_line]
    latest = next((n for n in in_run if fits[n]), in_run[0])
    if latest < 2:
        return fits.index(True) if any(fits) else latest
    # A short first stretch counts when the same header stands above it.
    above = rows[latest - 1]
    if _is_label(above, layout):
        for n in range(latest - 2):
            if rows[n].cells == above.cells and fits[n + 1]:
                return n + 1
        is_set_apart = above.line > rows[latest - 2].line + 1 and above.filled_width == width > 1
        if is_set_apart and sum(fits[:latest]) < min(20, sum(fits[latest:])):
            return latest
    return next((n for n in range(latest) if all(fits[n : n + 3])), latest)


def _labels_above(rows: list[Row], start: int, layout: Layout) -> tuple[int, int]:
    """Where the labels begin and end. Damaged rows and remarks may lie between them and `start`."""
    width = len(layout.shape)
    end = start
    for n in range(start - 1, -1, -1):
        row = rows[n]
        if _is_label(row, layout):
            if 2 * sum(map(bool, row.cells)) > sum(look is not Look.EMPTY for look in layout.shape):
                end = n + 1
                break
        elif layout.agreement(row)[0] and row.filled_width <= width + 1:
            right, wrong = layout.agreement(row)
            is_whole = len(row.cells) == width and right >= wrong and not row.is_comment
            start = n if is_whole and start == n + 1 else start
        elif len(row.cells) == width and not any(look_of(c) is Look.WORD for c in row.cells):
            start = n
    else:  # only narrow lines, of which the last may be a header with too few names
        return start - (start > 0 and _is_label(rows[start - 1], layout)), start
    while end < start and _is_label(rows[end], layout) and len(rows[end].cells) > 1:
        end += 1
    # The highest of these rows is the header, whatever it looks like.
    while end > 1 and _lacks_readings(rows[end - 1], layout):
        above = rows[end - 2]
        is_full = above.filled_width >= rows[end - 1].filled_width and not above.is_comment
        if not (is_full and (_is_label(above, layout) or _lacks_readings(above, layout))):
            break
        end -= 1
    top = end
    while top and end - top < _LONGEST_HEADER and _is_label(rows[top - 1], layout):
        top -= 1
    return top, end


def settings_of(row: Row, layout: Layout) -> list[str]:
    """The numbers that an instrument adds after its row of units, such as a start and a step."""
    width = max((n for n, look in enumerate(layout.shape, 1) if look is not Look.EMPTY), default=0)
    units, added = row.cells[:width], row.cells[width : row.filled_width]
    are_numbers = all(look_of(cell) is Look.NUMBER for cell in added)
    is_units = added and are_units(units) and not layout.agreement(row)[0]
    return added if are_numbers and is_units else []


def _is_label(row: Row, layout: Layout) -> bool:
    if settings_of(row, layout):
        return True
    if any(layout.levels.get(cell, row.line) < row.line for cell in enumerate(row.cells)):
        return False  # data, though its numbers are words, as a king is among cards
    looks = [look_of(cell) for cell in row.cells]
    words = {cell for cell, look in zip(row.cells, looks, strict=True) if look is Look.WORD}
    right, wrong = layout.agreement(row)
    if any(look in VALUES for look in looks):  # some names may be numbers
        has_time = any(a is b is Look.TIME for a, b in zip(looks, layout.shape, strict=False))
        has_width = row.filled_width <= len(layout.shape) <= len(looks)
        return has_width and not has_time and wrong > right and 2 * len(words) > row.filled_width
    if not words:  # a rule, or dashes for units
        return all(not cell.strip("-=:") for cell in row.cells)
    is_one_word = len(words) == 1 and wrong == len(looks) > 1 and len(row.cells[0]) > 2
    is_flags = is_one_word and row.line > 1 and not are_units(row.cells)
    return not is_flags and (wrong > 0 or len(looks) != len(layout.shape))


def _lacks_readings(row: Row, layout: Layout) -> bool:
    """Whether a row of words is data all the same: `predose,BLQ`, or `A1,OVER` above `A2,3.1`."""
    words = [(n, cell) for n, cell in enumerate(row.cells) if look_of(cell) is Look.WORD]
    if len(row.cells) != len(layout.shape) or are_units([cell for _, cell in words]):
        return False
    pairs = zip(row.cells, layout.shape, strict=True)
    looks = [
        look_of(cell) for cell, look in pairs if look in VALUES and any(map(str.isalpha, cell))
    ]
    # Among more words, as in ID,TIME,DV,BLQ, a flag is a name too.
    if looks.count(Look.EMPTY) >= max(looks.count(Look.WORD), 1):
        return True
    stems = {(n, _DIGITS.sub("0", level)) for n, level in layout.levels}
    return any((n, _DIGITS.sub("0", cell)) in stems for n, cell in words)


def _is_numbered_header(rows: list[Row], start: int, layout: Layout) -> bool:
    """Whether a row that fits is names all the same: years, wavelengths, or 0, 1, 2."""
    if start + 1 >= len(rows):
        return False
    above = rows[start - 1] if start else None
    if above and 2 * above.filled_width > rows[start].filled_width:
        return False
    cells, below = rows[start].cells, rows[start + 1].cells
    numbers = [cell for cell in cells if look_of(cell) is Look.NUMBER]
    over_values = [
        (n, cell)
        for n, (cell, look) in enumerate(zip(cells, layout.shape, strict=False))
        if look in VALUES and look_of(cell) is Look.WORD
    ]
    # A word where numbers belong is a name, unless it comes again below, as a flag does.
    if any(all(cell not in row.cells for row in rows[start + 1 :]) for _, cell in over_values):
        rising = [(len(cell), cell) for cell in numbers]
        return over_values[0][0] == 0 or (len(rising) > 1 and rising == sorted(set(rising)))
    limits = {cell for cell in numbers if re.match(LIMIT_SIGN, cell)}
    if len(limits) == len(numbers) > 1 and not any(limits & {*r.cells} for r in rows[start + 1 :]):
        return True  # bands such as <5 and >65
    if numbers and Look.WORD in layout.shape and all(map(_YEAR.fullmatch, numbers)):
        # Years are names where the cells below them are no years.
        data = [row.cells for row in rows[start + 1 :] if len(row.cells) == len(cells)]
        under = [row[n] for row in data for n, cell in enumerate(cells) if cell in numbers]
        is_new = all(cell != row[n] for row in data for n, cell in enumerate(cells) if cell)
        if is_new and sum(bool(_YEAR.fullmatch(cell)) for cell in under) + 0.5 < len(under) / 10:
            return True
    if len(numbers) < 2 or not all(cell.isdecimal() for cell in numbers):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(numbers)}
    if layout.shape[0] is Look.WORD and all(1800 <= int(cell) <= 2200 for cell in numbers):
        return len(steps) == 1 and steps != {0} and not any(cell in numbers for cell in below)
    counts_up = numbers[0] == "0" and steps == {1} and len(numbers) > 2
    return counts_up and not all(cell.lstrip("-").isdecimal() for cell in below)
