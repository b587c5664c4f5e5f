"""Column names as users type them, and lists of things in messages."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from srtool.errors import SrtoolError

if TYPE_CHECKING:
    import pandas as pd

SUBJECT = r"subj|subject|patient|participant|respondent|individual|animal"
NUMBERED = r"( ?(no|nr|num|number|code|#))?"
_LABELS = re.compile(
    rf"(.* )?(id|{SUBJECT}|sample|station|site|plot|plate|batch|lot|run|group){NUMBERED}"
)


def match_column(columns: Iterable[str], name: str) -> str | None:
    """The column with exactly this name, else the only one that differs in case or spacing."""
    columns = list(columns)
    if name in columns:
        return name
    wanted = _fold(name)
    alike = [column for column in columns if _fold(column) == wanted]
    return alike[0] if len(alike) == 1 else None


def find_column(columns: Iterable[str], name_or_number: str | int) -> str:
    """The column that a user means by a name, or by a number counted from 1."""
    columns = list(columns)
    asked = str(name_or_number)
    if isinstance(name_or_number, str) and (match := match_column(columns, asked)) is not None:
        return match
    if re.fullmatch(r"\s*[0-9]{1,9}\s*", asked):
        if 1 <= int(asked) <= len(columns):
            return columns[int(asked) - 1]
        raise SrtoolError(f"there is no column {int(asked)}: they run from 1 to {len(columns)}")
    if near := near_misses(columns, asked):
        raise SrtoolError(f"there is no column {asked!r}; did you mean {' or '.join(near)}?")
    raise SrtoolError(f"there is no column {asked!r}; the columns are {listed(columns, 12)}")


def respelled(frame: "pd.DataFrame", names: Iterable[str]) -> "pd.DataFrame":
    """The frame with a model's spelling of these names. If it has E and e, each keeps its own."""
    known = set(names)
    others = [name for name in frame.columns if name not in known]
    new = {match_column(others, name): name for name in known.difference(frame.columns)}
    renamed = frame.rename(columns=new)
    for key in ("units", "censored"):
        renamed.attrs[key] = {new.get(n, n): facts for n, facts in frame.attrs.get(key, {}).items()}
    return renamed


def distinct_names(written: Sequence[str]) -> list[str]:
    """The names as typed, with a number for an empty or a repeated one."""
    taken = set(written)
    names: dict[str, None] = {}
    for position, name in enumerate(written, 1):
        if not name or name in names:
            name = f"{name}_{position}" if name else f"unnamed{position}"
            while name in taken:
                name += "_"
        taken.add(name)
        names[name] = None
    return list(names)


def near_misses(columns: list[str], name: str) -> list[str]:
    """Up to three columns that a mistyped or shortened name may mean, quoted."""
    wanted = _fold(name)
    close = difflib.get_close_matches(wanted, [_fold(column) for column in columns], n=2)
    near = [column for folded in close for column in columns if _fold(column) == folded]
    near += [column for column in columns if wanted and _fold(column).startswith(wanted)]
    return [repr(column) for column in dict.fromkeys(near)][:3]


def words_of(name: str) -> list[str]:
    """The lower-case words of a name: 'sampleID (raw)' has sample, id and raw."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_labels(name: str) -> bool:
    """Whether a column's name says that its cells tell things apart, and measure nothing."""
    return bool(_LABELS.fullmatch(" ".join(words_of(name))))


def listed(items: Iterable[object], most: int = 4) -> str:
    """The first few items, with text quoted and shortened so that a message stays one line."""
    items = list(items)
    shown = ", ".join(
        repr(item if len(item) <= 60 else item[:59] + "…") if isinstance(item, str) else str(item)
        for item in items[:most]
    )
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
