"""Which names in a typed formula look like a mistyped column, and not like a constant."""

import re
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher


def near_column(name: str, columns: Iterable[str], used: Collection[str]) -> str | None:
    """The column that `name` most likely stands for. `used` are those that the formula names."""
    near = [column for column in columns if _is_near(name, column, column in used)]
    return max(near, key=lambda column: _likeness(name.lower(), column.lower()), default=None)


def _is_near(name: str, column: str, used: bool) -> bool:
    typed, real = _letters(name), _letters(column)
    if typed == real:
        return True
    # Beside x itself, x0 and x_ref are reference values.
    if used and re.fullmatch(re.escape(column) + r"(\d+|_\w+)", name):
        return False
    stem, real_stem = typed.rstrip("0123456789"), real.rstrip("0123456789")
    if stem == real_stem:
        return True
    if min(len(stem), len(real_stem)) < 3:
        return False
    shortened = real.startswith(typed) or (len(typed) > 3 and typed in real)
    swapped = sorted(typed) == sorted(real) and typed[0] == real[0]
    return swapped or _likeness(typed, real) >= 0.75 or (shortened and not used)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
