"""How one file was read, kept so that a later file can be read the same way."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from srtool.errors import SrtoolError
from srtool.table.limits import MAX_ROWS
from srtool.table.names import match_column
from srtool.table.options import DATE_ORDERS

T = TypeVar("T")


@dataclass
class Conventions:
    """These settle only what a later file leaves open: its own evidence comes first."""

    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    encoding: str | None = None  # these three only if given by the user
    sheet: str | None = None
    header_row: int | None = None
    names: list[str] = field(default_factory=list)  # given by the user, in place of `header`
    header: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # given by the user
    kinds: dict[str, str] = field(default_factory=dict)
    codes: dict[str, list[float]] = field(default_factory=dict)  # numbers that mean "missing"
    clocks: dict[str, str] = field(default_factory=dict)  # date column -> time-of-day column
    monthly: bool = False  # a year and a month made the timestamp
    typical_year: list[str] = field(default_factory=list)  # columns moved into one year

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    @classmethod
    def from_json(cls, saved: object) -> "Conventions":
        if saved is None:
            return cls()
        if not isinstance(saved, dict):
            raise SrtoolError("the model file's reading conventions are damaged")
        for key, value in saved.items():
            if key not in _VALID or not _VALID[key](value):
                raise SrtoolError(f"the model file's reading convention {key!r} is damaged")
        # The round trip copies the lists and dicts, which reading adds to.
        return cls(**asdict(cls(**saved)))


def saved_for(name: str, by_column: Mapping[str, T]) -> T | None:
    """What was saved for a column, whose name may now be in another case."""
    if name in by_column:
        return by_column[name]
    match = match_column(by_column, name)
    return None if match is None else by_column[match]


_Check = Callable[[Any], bool]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e308


def _list_of(check: _Check) -> _Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _dict_of(check: _Check) -> _Check:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


_VALID: dict[str, _Check] = {
    "delimiter": lambda value: _is_text(value) and len(value) == 1 and value.isascii(),
    "decimal": lambda value: value in (".", ","),
    "date_order": lambda value: value in DATE_ORDERS,
    "date_format": _is_text,
    "encoding": _is_text,
    "sheet": _is_text,
    "header_row": lambda value: isinstance(value, int) and 0 < value <= MAX_ROWS,
    "names": lambda value: _list_of(_is_text)(value) and len(set(value)) == len(value),
    "header": _list_of(_is_text),
    "missing": _list_of(_is_text),
    "kinds": _dict_of(lambda value: value in ("number", "time", "clock", "text")),
    "codes": _dict_of(_list_of(_is_number)),
    "clocks": _dict_of(_is_text),
    "monthly": lambda value: isinstance(value, bool),
    "typical_year": _list_of(_is_text),
}
