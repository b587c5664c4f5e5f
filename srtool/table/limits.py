"""How large a table may be. Each limit is checked before the memory is spent."""

from srtool.errors import SrtoolError

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_LINE_BYTES = 2_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_WORKBOOK_CELLS = 20_000_000


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SrtoolError(f"over the limit of {limit:,} {what}")
