"""The options of every command that reads a table."""

import csv
import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from srtool.table import ReadOptions


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(
        name, metavar=metavar, help=text, rich_help_panel="Reading the file", show_default=False
    )


Delimiter = Annotated[
    str | None, _option("--delimiter", "CHAR", "What parts the fields: a character, tab or space.")
]
Decimal = Annotated[str | None, _option("--decimal", "CHAR", "The decimal mark: '.' or ','.")]
HeaderRow = Annotated[
    int | None, _option("--header-row", "LINE", "The line with the names, from 1; 0 for none.")
]
Names = Annotated[
    str | None, _option("--names", "A,B,...", "A name for every column, in place of the file's.")
]
DateFormat = Annotated[
    str | None, _option("--date-format", "FORMAT", "dmy, mdy, ymd, or a pattern such as %d/%m/%Y.")
]
Missing = Annotated[
    list[str] | None,
    _option("--missing", "TEXT", "A cell that means no value (repeatable); 'none' keeps -9999."),
]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "The text encoding, e.g. cp1250.")]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "The workbook's sheet, by name or number.")
]


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. It gets them as one keyword, `reading`."""
    own, added = inspect.signature(command), inspect.signature(_read_options).parameters

    @wraps(command)
    def with_options(**given: Any) -> None:
        command(reading=_read_options(**{name: given.pop(name) for name in added}), **given)

    kept = [p for p in own.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    rest = [p for p in own.parameters.values() if p.kind is p.VAR_KEYWORD]
    # Typer reads a command's options from its signature, and its annotations.
    signature = own.replace(parameters=[*kept, *added.values(), *rest])
    vars(with_options)["__signature__"], with_options.__annotations__ = signature, {}
    return with_options


def _read_options(
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header_row: HeaderRow = None,
    names: Names = None,
    date_format: DateFormat = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> "ReadOptions":
    from srtool.table import ReadOptions

    # As in a CSV header, quotes let a name hold a comma.
    split = next(csv.reader([" ".join(names.split())], skipinitialspace=True)) if names else None
    return ReadOptions(
        delimiter, decimal, header_row, split, date_format, missing or None, encoding, sheet
    )
