"""What each column holds: numbers, timestamps, times of day or text.

An open question, such as the decimal mark, is settled by the first of these that can: the
user's option, the column, the table's other columns, the conventions saved from the fit.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from srtool.censored import mark_censored
from srtool.columns import MISSING_MARKS
from srtool.errors import SrtoolError
from srtool.table.cells.dates import parse_clock
from srtool.table.cells.levels import are_dilutions, parse_ordered, parse_text
from srtool.table.cells.numbers import FLAG, Numbers, are_flagged, parse_numbers
from srtool.table.cells.rows import Block, Look, look_of, matches
from srtool.table.code_evidence import code_notices
from srtool.table.conventions import Conventions, Kind, saved_for
from srtool.table.missing_codes import far_codes
from srtool.table.names import counted, listed, match_column, names_labels
from srtool.table.options import ReadOptions
from srtool.table.times.date_parts import are_compact_stamps, names_date, names_time
from srtool.table.times.time_columns import TimeColumns

# Numbers, or cells that wait for the rest of their column.
Cells: TypeAlias = np.ndarray | pa.Array


class ColumnTypes:
    """Types a table's blocks. What one block settles, in `conventions`, holds for the next."""

    def __init__(
        self,
        names: list[str],
        options: ReadOptions,
        conventions: Conventions,
        delimiter: str | None,
    ) -> None:
        self.names, self.conventions = names, conventions
        self.units: dict[str, str] = {}
        # The codes that the file's format lays down. All from the first one up are missing.
        self.lowest_codes: dict[str, list[float]] = {}
        if conventions.delimiter != delimiter:  # another program wrote this file
            conventions.decimal = None
        conventions.delimiter = delimiter
        conventions.missing = list(dict.fromkeys([*conventions.missing, *(options.missing or ())]))
        conventions.match(names)
        self._decimal = options.decimal
        self._labelled = {match_column(names, name) for name in options.labels}
        self._given_marks = [mark for mark in conventions.missing if mark != "none"]
        marks = parse_numbers(pa.array(self._given_marks, pa.string())).measured()
        self._given_codes = marks.tolist()
        self._time = TimeColumns(options.date_format, conventions)
        self._flags: defaultdict[str, Counter[str]] = self._time.flags
        self._coded: defaultdict[float, Counter[str]] = defaultdict(Counter)
        self._remarked: Counter[tuple[str, str]] = Counter()
        self.orders: dict[str, list[str]] = {}  # the levels of ordered categories
        # For the frame in the making: its rows so far, and each column's censored rows by side.
        self._rows = 0
        self._censored: defaultdict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)
        self._limits: Counter[str] = Counter()
        self._merged: dict[str, list[str]] = {}
        self._needed = set(names)
        self._known = {code for codes in conventions.codes.values() for code in codes}

    def need_only(self, names: Iterable[str]) -> None:
        self._needed = {match_column(self.names, name) or name for name in names}

    def with_numbers(self, block: Block) -> list[Cells]:
        """Parse the numeric columns now: as numbers they take a fraction of the memory."""
        cells = dict(zip(self.names, block.columns, strict=True))
        if block.ragged:
            is_damaged = block.is_ragged
            cells = {name: pc.if_else(is_damaged, None, column) for name, column in cells.items()}
        columns = self._with_numbers(cells)
        self._rows += len(block.lines)
        return columns

    def frame(self, columns: list[Cells]) -> pd.DataFrame:
        """The typed table, from the whole of each column that `with_numbers` returned."""
        typed = dict(zip(self.names, columns, strict=True))
        waiting = {name: cells for name, cells in typed.items() if isinstance(cells, pa.Array)}
        self._rows = 0
        typed.update(zip(waiting, self._with_numbers(waiting), strict=True))
        censored = {name: self._mark_censored(name, typed[name]) for name in list(self._censored)}
        numbers = {name: v for name, v in typed.items() if isinstance(v, np.ndarray)}
        codes = {
            name: found for name, v in numbers.items() if (found := self._blank_codes(name, v))
        }
        kinds, trained = self.conventions.kinds, self.conventions.columns.get
        for name, cells in typed.items():
            if isinstance(cells, np.ndarray):
                continue
            if name not in self._needed and kinds.get(name) != "clock":
                typed[name] = np.full(len(cells), np.nan)
            elif name in self.orders:
                typed[name] = parse_ordered(
                    self._without(cells, self._given_marks), self.orders[name]
                )
            elif kinds.get(name) == "text":
                typed[name], merged = parse_text(
                    self._without(cells, self._given_marks), bool(trained(name))
                )
                self._merged.update({name: merged} if merged else {})
            elif name in kinds:
                typed[name] = self._without(cells, [*MISSING_MARKS, *self._given_marks])
            else:
                typed[name] = np.full(len(cells), np.nan)
        joined = self._time.convert(typed)
        frame = pd.DataFrame(typed, copy=False)
        frame.attrs.update(joined=joined, units=dict(self.units), codes=codes, censored=censored)
        if self.lowest_codes or self.conventions.columns or "none" in self.conventions.missing:
            frame.attrs["settled"] = list(frame)  # no other number is a code
        return frame

    def notices(self) -> list[str]:
        kinds = self.conventions.kinds
        needs_time = any(kinds.get(name) in (None, "time", "clock") for name in self._needed)
        is_whole = self._needed == set(self.names)
        notices = list(self._time.notices) if needs_time or is_whole else []
        if flags := {
            name: flags for name, flags in self._flags.items() if flags and name in self._needed
        }:
            cells = sum(flags.values(), Counter[str]())
            notices.append(
                f"Read {counted(cells.total(), 'cell')} in {listed(flags, 3)} as missing: "
                f"{listed(text for text, _ in cells.most_common())}."
            )
        if self._remarked:
            names, texts = zip(*self._remarked, strict=True)
            notices.append(
                f"Ignored the mark after {counted(self._remarked.total(), 'number')} in "
                f"{listed(dict.fromkeys(names), 3)}, as in {texts[0]!r}."
            )
        if self._limits:
            notices.append(
                f"Read {counted(self._limits.total(), 'cell')} with < or > in "
                f"{listed(self._limits, 3)} as censored; an input takes the limit as its value."
            )
        notices += code_notices(self._coded)
        for name, merged in self._merged.items():
            notices.append(f"In {name!r}, merged {listed(merged)} with the usual spelling.")
        return notices

    def _with_numbers(self, cells: dict[str, pa.Array]) -> list[Cells]:
        marks = [*MISSING_MARKS, *self._given_marks]
        kinds = self.conventions.kinds
        parsed: dict[str, Numbers] = {}
        previous = None
        for name, column in cells.items():
            if kinds.get(name) in (None, "number"):
                filled = self._without_flags(name, self._without(column, marks))
                if name not in kinds and filled.null_count < len(filled):
                    kinds[name] = self._kind(name, filled, follows_date=previous == "time")
                if kinds.get(name) == "number":
                    parsed[name] = parse_numbers(filled, self._unit(name))
            previous = kinds.get(name)
        self._settle_decimals(parsed, cells)
        for name, numbers in parsed.items():
            self._flags[name].update(numbers.flags)
            for side, rows in numbers.censored.items():
                self._censored[name].append((side, self._rows + rows))
            if name in self._needed:
                self._remarked.update({(name, text): n for text, n in numbers.remarked.items()})
            if numbers.unit and numbers.other_units:
                self.units[name] = self.conventions.cell_units[name] = numbers.unit
        return [parsed[name].values if name in parsed else cells[name] for name in cells]

    def _without_flags(self, name: str, cells: pa.Array) -> pa.Array:
        """`+0151,1` is 151 and a quality flag, where the column shows that it is no decimal."""
        flagged = self.conventions.flagged
        may_be = name not in self.conventions.kinds and self._decimal != ","
        if may_be and self.conventions.delimiter != ";" and are_flagged(cells):
            flagged.append(name)
        if match_column(flagged, name) is None or not pa.types.is_string(cells.type):
            return cells
        if name in self._needed and (found := cells.filter(matches(cells, FLAG))):
            self._remarked[name, found[0].as_py()] += len(found)
        return pc.replace_substring_regex(cells, FLAG, "")

    def _mark_censored(self, name: str, values: np.ndarray) -> dict[str, list[float]]:
        self.conventions.censored = list(dict.fromkeys([*self.conventions.censored, name]))
        sides = np.zeros(len(values), dtype=np.int8)
        for side, rows in self._censored.pop(name):
            sides[rows[rows < len(values)]] = side
        if name in self._needed:
            self._limits[name] += int(np.count_nonzero(sides))
        return mark_censored(values, sides)

    def _unit(self, name: str) -> str | None:
        """The unit in which a model's column is to be read; None to take it from the cells."""
        column = self.conventions.columns.get(name)
        if column is None or name not in self._needed:
            return None
        return self.units.get(name) or column.file_unit or column.unit or ""

    def _kind(self, name: str, cells: pa.Array, follows_date: bool) -> Kind:
        if name in self.orders:
            return "text"
        cells = cells.drop_null()
        sample = cells.take(np.linspace(0, len(cells) - 1, min(len(cells), 2000), dtype=int))
        is_named = names_date(name) or names_time(name)
        column = self.conventions.columns.get(name)
        was_number = column is not None and column.kind == "number"
        if not was_number and are_compact_stamps(name, sample.cast(pa.string())):
            return "time"
        if not pa.types.is_string(cells.type):
            return "number"
        is_numeric = parse_numbers(sample).is_numeric() and not self._has_labels(name, cells)
        if not is_named and are_dilutions(sample):
            return "text"
        if (is_named or not is_numeric) and self._time.follows_pattern(sample):
            return "time"
        texts = sample[:: max(1, len(sample) // (20 if is_numeric else 100))].to_pylist()
        if np.mean([look_of(text) is Look.TIME for text in texts]) < 0.7:
            is_stamp = not is_numeric and self._time.are_stamps(name, sample)
            is_numeric |= was_number
            return "time" if is_stamp else "number" if is_numeric else "text"
        is_clock = np.mean([parse_clock(text) is not None for text in texts]) >= 0.7
        # 10.03.04 is a date, unless a date stands just before it.
        if is_clock and (follows_date or not self._time.are_stamps(name, sample)):
            return "clock" if follows_date or is_named or "." not in texts[0][:3] else "text"
        return "time" if self._time.are_stamps(name, sample) else "text"

    def _has_labels(self, name: str, cells: pa.Array) -> bool:
        """Whether the few cells that are no numbers are labels like the rest, and so no gaps."""
        if name in self._labelled:
            return any(look_of(text) is Look.WORD for text in parse_numbers(cells).flags)
        return names_labels(name) and parse_numbers(cells).has_labels()

    def _settle_decimals(self, parsed: dict[str, Numbers], cells: dict[str, pa.Array]) -> None:
        proven = set().union(*(numbers.marks for numbers in parsed.values()))
        usual = self._decimal or (min(proven) if len(proven) == 1 else self.conventions.decimal)
        for name, numbers in parsed.items():
            decimal = self._decimal or (min(numbers.marks) if len(numbers.marks) == 1 else usual)
            # Decimal commas come with semicolons; elsewhere a lone point is a decimal point.
            if set(numbers.doubtful) == {"."} and self.conventions.delimiter != ";":
                is_grouping = self._decimal == "," or "," in numbers.marks
                if not (is_grouping or proven == {","} or numbers.may_be_grouped()):
                    decimal = "."
            if numbers.doubtful and decimal is None and name in self._needed:
                text = cells[name][int(next(iter(numbers.doubtful.values()))[0])].as_py()
                raise SrtoolError(
                    f"{text!r} in {name!r} may have a decimal mark or a thousands separator; "
                    "say which with --decimal . or --decimal ,"
                )
            numbers.settle(decimal or ".", name)
        self.conventions.decimal = usual

    def _blank_codes(self, name: str, values: np.ndarray) -> list[float]:
        """Blank the codes that the user, the format or the fit lays down, and return them."""
        codes = set(self._given_codes)
        if "none" not in self.conventions.missing:
            codes.update(saved_for(name, self.conventions.codes) or [])
            column = self.conventions.columns.get(name)
            if lowest := self.lowest_codes.get(name):
                codes.update(lowest)
                values[(values > lowest[0]) & ~np.isin(values, lowest)] = lowest[-1]
            elif column and column.kind == "number" and not self.lowest_codes:
                codes.update(far_codes(values, column.low, column.high, self._known))
        for code in sorted(codes):
            rows = values == code
            values[rows] = np.nan
            if name in self._needed and rows.any() and code not in self._given_codes:
                self._coded[code][name] += int(rows.sum())
        return sorted(codes)

    @staticmethod
    def _without(cells: pa.Array, marks: list[str]) -> pa.Array:
        if not pa.types.is_string(cells.type):
            return cells
        is_missing = pc.is_in(cells, pa.array(marks, pa.string()))
        return pc.if_else(is_missing, None, cells) if is_missing.true_count else cells
