"""How one file was read, kept so that a later file can be read the same way."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.table.limits import MAX_ROWS
from srtool.table.names import match_column

T = TypeVar("T")
Kind = Literal["number", "time", "clock", "text"]


class Conventions(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A later file may show a format of its own: its delimiter, decimal mark or order of dates.

    But what a cell of one of the model's `columns` means never depends on the other rows.
    """

    delimiter: Annotated[str, msgspec.Meta(pattern=r"^[\x00-\x7f]\Z")] | None = None
    decimal: Annotated[str, msgspec.Meta(pattern="^[.,]$")] | None = None
    date_order: Annotated[str, msgspec.Meta(pattern="^(dmy|mdy|ymd)$")] | None = None
    date_format: str | None = None
    encoding: str | None = None  # these three only if given by the user
    sheet: str | None = None
    header_row: Annotated[int, msgspec.Meta(gt=0, le=MAX_ROWS)] | None = None
    names: list[str] = []  # given by the user, in place of `header`
    header: list[str] = []
    missing: list[str] = []  # given by the user
    kinds: dict[str, Kind] = {}
    codes: dict[str, list[float]] = {}  # numbers that mean "missing"
    flagged: list[str] = []  # columns with a quality flag after each number
    censored: list[str] = []  # columns with cells such as <0.05
    cell_units: dict[str, str] = {}  # written in the cells, as in 75%
    clocks: dict[str, str] = {}  # date column -> time-of-day column
    hhmm: dict[str, bool] = {}  # whether a time of day in digits has minutes
    parts: dict[str, str] = {}  # the columns of the year, the month and so on
    monthly: bool = False  # a year and a month made the timestamp, in a file without `parts`
    typical_year: list[str] = []  # columns moved into one year
    file_column: str | None = None  # says which of several files a row came from
    columns: dict[str, Column] = {}  # not saved here, since the model has them

    def to_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(msgspec.structs.replace(self, columns={}))

    @classmethod
    def from_json(cls, saved: object, columns: Iterable[Column] = ()) -> "Conventions":
        try:
            conventions = msgspec.convert({} if saved is None else saved, cls)
        except msgspec.ValidationError as error:
            raise SrtoolError(f"the model's reading conventions are damaged: {error}") from None
        conventions.columns = {column.name: column for column in columns if not column.source}
        # A model from the estimator has no conventions, yet its levels may look like numbers.
        for name, column in conventions.columns.items():
            if column.kind == "category":
                conventions.kinds.setdefault(name, "text")
        return conventions

    def match(self, names: list[str]) -> None:
        """Take up a file's spelling of the names. If the fit had E and e, each keeps its own."""
        known = {**self.kinds, **self.columns}
        former = {name: name if name in known else match_column(known, name) for name in names}
        self.kinds = {new: self.kinds[old] for new, old in former.items() if old in self.kinds}
        self.columns |= {n: self.columns[old] for n, old in former.items() if old in self.columns}


def saved_for(name: str, by_column: Mapping[str, T]) -> T | None:
    """What was saved for a column, whose name may now be in another case."""
    match = name if name in by_column else match_column(by_column, name)
    return None if match is None else by_column[match]
