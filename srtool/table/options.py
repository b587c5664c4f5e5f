"""What a user can say about a file that the file leaves open."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from srtool.errors import SrtoolError

ALIGNED = " "  # the delimiter of text whose fields are parted by any run of blanks
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": ALIGNED}
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ReadOptions:
    """Each option that is left out is worked out from the file. docs/tables.md describes them."""

    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    names: Sequence[str] | None = None
    date_format: str | None = None
    missing: Sequence[str] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        spelled = {**DELIMITERS, "\\t": "\t", "whitespace": ALIGNED, "point": "."}
        for option in ("delimiter", "decimal"):
            given = getattr(self, option)
            object.__setattr__(self, option, spelled.get(given, given))
        if self.names is not None:
            names = self.names.split(",") if isinstance(self.names, str) else self.names
            object.__setattr__(self, "names", tuple(str(name).strip() for name in names))
        if isinstance(self.labels, str):
            object.__setattr__(self, "labels", (self.labels,))
        if self.missing is not None:
            marks = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
            object.__setattr__(self, "missing", tuple(str(mark).strip() for mark in marks))
        self._check()

    def _check(self) -> None:
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise SrtoolError(f"--delimiter takes one character, or {', '.join(DELIMITERS)}")
        if self.decimal not in (None, ".", ","):
            raise SrtoolError("--decimal takes '.' or ','")
        if self.header_row is not None and self.header_row < 0:
            raise SrtoolError("--header-row takes a line number from 1, or 0 for no header")
        if self.names and (not all(self.names) or len(set(self.names)) < len(self.names)):
            raise SrtoolError("--names takes a different name for each column")
        if self.date_format and self.date_format not in DATE_ORDERS and "%" not in self.date_format:
            raise SrtoolError("--date-format takes dmy, mdy, ymd or a pattern such as %d/%m/%Y")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise SrtoolError(f"--encoding {self.encoding!r} is no text encoding") from None
