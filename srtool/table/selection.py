"""Which column is the target, which are inputs, and which rows can be used."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from srtool.errors import SrtoolError
from srtool.table.names import (
    NUMBERED,
    SUBJECT,
    counted,
    find_column,
    listed,
    match_column,
    words_of,
)

MIN_ROWS = 5
_USEFUL_LEVELS = 100
_MOST_ROWS_LOST = 0.2
_COUNTED = "row|record|rec|sample|case|obs|observation|serial|line|entry|seq|s|sl|sr"
_COUNTER_NAME = re.compile(
    rf"(({_COUNTED}) ?)?(no|nr|num|number|index|idx|#)|row|rownames|record|sample|case|obs"
    r"|observation|serial|seq|key|instant|unnamed ?\d*|index level \d"
)

_JOINED_ID = re.compile(
    rf"({_COUNTED}|[cefhpstu]|hh|pat|patient|subj|subject|person|user|cust|customer|fam|family)id"
)
_SUBJECT_NAME = re.compile(f"({SUBJECT}){NUMBERED}")
# Fewer values under such a name are kinds, as in patient or control.
_FEWEST_SUBJECTS = 5


@dataclass
class Selection:
    target: str
    target_guessed: bool  # it is merely the last numeric column
    inputs: list[str]
    rows: np.ndarray  # True where the target and every required input are present
    notices: list[str]
    groups: list[str]  # the identifiers that are no inputs, but may give offsets


def select_columns(
    frame: pd.DataFrame,
    target: str | int | None = None,
    inputs: Iterable[str | int] = (),
    exclude: Iterable[str | int] = (),
    reserved: Iterable[str] = (),
    keep: Collection[str] = (),
    required: Collection[str] | None = None,
    fewest_rows: int = MIN_ROWS,
    offsets: bool = False,
) -> Selection:
    """Resolve the user's choices. Without `inputs`, those in `keep` and all that can help are.

    A row needs the target, its timestamps and the `required` inputs; None requires them all.
    With `offsets`, the identifiers whose values repeat are set apart as `groups`.
    """
    columns = list(frame.columns)
    asked = list(dict.fromkeys(find_column(columns, name) for name in inputs))
    excluded = {find_column(columns, name) for name in exclude}
    unavailable = excluded | set(reserved)
    target, is_guess = find_target(frame, target, unavailable.union(asked, keep))
    if target in asked:
        raise SrtoolError(f"{target!r} cannot be both the target and an input")
    if both := [name for name in asked if name in unavailable]:
        raise SrtoolError(f"{listed(both)} cannot be an input and also be excluded or in other use")

    has_target = frame[target].notna().to_numpy()
    unfilled = {
        name
        for name in columns
        if required is None or name in required or is_datetime64_any_dtype(frame[name])
    }
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    joined: dict[str, str] = frame.attrs.get("joined", {})
    if asked:
        chosen = [name for name in asked if joined.get(name) not in asked]
        left_out["part of the timestamp"] = [name for name in asked if name not in chosen]
    else:
        # An excluded column must not come back in as a part of the timestamp.
        unavailable |= {joined[name] for name in {target, *excluded} if name in joined}
        offered = [name for name in columns if name != target and name not in unavailable]
        useful = _useful(frame, offered, target, has_target, keep, left_out)
        chosen = [name for name in columns if name in keep or name in useful]
        affordable = _affordable(frame, chosen, unfilled, has_target).union(keep)
        left_out["too often missing"] = [name for name in chosen if name not in affordable]
        chosen = [name for name in chosen if name in affordable]

    rows = has_target.copy()
    for name in unfilled.intersection(chosen):
        rows &= frame[name].notna().to_numpy()
    identifiers = left_out["identifier"] + left_out["identifier or free text"]
    groups = [
        n for n in identifiers if offsets and 1 < frame[n].nunique() <= 0.9 * frame[n].count()
    ]
    left_out = defaultdict(
        list, {why: [n for n in names if n not in groups] for why, names in left_out.items()}
    )
    reasons = "; ".join(f"{listed(names)} ({why})" for why, names in left_out.items() if names)
    notices = [f"Left out {reasons}. --input keeps a column."] if reasons else []
    if groups:
        notices.append(f"Took {listed(groups)} as groups, which may get offsets but no terms.")
    gaps = [n for n in [target, *chosen] if n in {target, *unfilled} and frame[n].hasnans]
    if rows.sum() < fewest_rows:
        cause = f" with values in {listed(gaps)}" if gaps else ""
        raise SrtoolError(f"too few rows{cause}: {rows.sum()}, and a fit needs {fewest_rows}")
    if not chosen and frame[target].nunique() > 1:
        unused = f"{listed(groups)} (identifier)" if groups else ""
        reasons = "; ".join(filter(None, [reasons, unused]))
        cause = f": left out {reasons}; --input keeps a column" if reasons else ""
        raise SrtoolError(f"there is no input to predict {target!r} from{cause}")
    if not rows.all():
        notices.append(f"Skipped {counted((~rows).sum(), 'row')} with no value in {listed(gaps)}.")
    return Selection(target, is_guess, chosen, rows, notices, groups)


def find_target(
    frame: pd.DataFrame, asked: str | int | None, taken: Collection[object]
) -> tuple[str, bool]:
    """The target, and whether it is merely the last column of numbers that is not `taken`."""
    free = [name for name in frame.columns if name not in taken]
    name = match_column(free, "target") if asked is None else find_column(frame.columns, asked)
    if name is None:
        parts = {*frame.attrs.get("joined", ()), *frame.attrs.get("index", ())}
        numeric = [n for n in free if is_numeric_dtype(frame[n]) and n not in parts]
        filled = [n for n in numeric if frame[n].notna().any()]
        if not filled:
            raise SrtoolError(f"no column of numbers can be the target: {listed(frame.columns, 8)}")
        varying = (n for n in reversed(filled) if frame[n].min() != frame[n].max())
        name = next((n for n in varying if not _is_named_identifier(n, frame[n].dropna())), None)
        if name is None:
            raise SrtoolError(
                f"every column of numbers is constant or an identifier: {listed(filled, 8)}; "
                "--target names the target"
            )
        return name, True
    cells = frame[name].dropna()
    if is_datetime64_any_dtype(cells) or (_is_text(cells) and _is_free_text(cells)):
        examples = listed(map(str, cells.unique()[:3]))
        raise SrtoolError(f"the target {name!r} must hold numbers or classes, but has {examples}")
    return name, False


def _useful(
    frame: pd.DataFrame,
    offered: list[str],
    target: str,
    rows: np.ndarray,
    keep: Collection[str],
    left_out: dict[str, list[str]],
) -> set[str]:
    """The columns that carry something of their own. The others go into `left_out`, by reason."""
    joined = frame.attrs.get("joined", {})
    stamps = [name for name in offered if is_datetime64_any_dtype(frame[name])]
    seen = {_fingerprint(frame[target][rows])}
    useful = [name for name in offered if name in keep]
    if len(useful) == len(offered):
        return set(useful)
    seen.update(_fingerprint(frame[name][rows]) for name in useful)
    for name in offered:
        if name in keep or joined.get(name) in offered:
            continue
        column = frame[name] if rows.all() else frame[name][rows]
        filled = column.dropna()
        if filled.empty:
            reason = "empty"
        elif len(filled) < min(MIN_ROWS, len(column) / 2):
            reason = "nearly empty"
        elif (filled == filled.iloc[0]).all() and len(column) - len(filled) < MIN_ROWS:
            reason = "constant"
        elif _is_text(column) and _is_free_text(filled):
            reason = "identifier or free text"
        elif is_numeric_dtype(column) and _is_identifier(name, filled, bool(stamps)):
            reason = "identifier"
        elif (fingerprint := _fingerprint(column)) in seen:
            reason = "copy of another column"
        elif name in stamps and any(
            _keep_step(frame[n], frame[name]) for n in stamps if n in useful
        ):
            reason = "follows another timestamp"
        else:
            seen.add(fingerprint)
            useful.append(name)
            continue
        left_out[reason].append(name)
    return set(useful)


def _affordable(
    frame: pd.DataFrame, names: list[str], unfilled: set[str], rows: np.ndarray
) -> set[str]:
    """The best-filled inputs, as many as together cost at most a fifth of the rows."""
    present = {n: frame[n].notna().to_numpy() & rows if n in unfilled else rows for n in names}
    by_filling = sorted(names, key=lambda name: -present[name].sum())
    # Rows that even the best-filled input lacks are lost whatever is left out.
    needed = (1 - _MOST_ROWS_LOST) * rows.sum()
    if names and present[by_filling[0]].sum() < needed:
        needed = (1 - _MOST_ROWS_LOST) * present[by_filling[0]].sum()
    kept = set()
    for name in by_filling:
        if (rows & present[name]).sum() >= needed:
            rows = rows & present[name]
            kept.add(name)
    return kept


def _is_text(column: pd.Series) -> bool:
    return not is_numeric_dtype(column) and not is_datetime64_any_dtype(column)


def _is_free_text(filled: pd.Series) -> bool:
    return bool(filled.nunique() > min(_USEFUL_LEVELS, max(len(filled) / 2, 3)))


def _is_named_identifier(name: str, column: pd.Series) -> bool:
    """Where the name leaves no doubt. Under `number` or `obs`, only running numbers leave none."""
    words = words_of(name)
    if not words or (column.astype(float) % 1).any():
        return False
    if words[-1] in ("id", "uid", "identifier") or _JOINED_ID.fullmatch(words[-1]):
        return True
    if _SUBJECT_NAME.fullmatch(" ".join(words)):
        return bool(column.nunique() >= _FEWEST_SUBJECTS)
    return bool(_COUNTER_NAME.fullmatch(" ".join(words))) and _is_running(column)


def _is_identifier(name: str, column: pd.Series, has_timestamp: bool) -> bool:
    column, words = column.astype(float), " ".join(words_of(name))
    if (column % 1).any():
        return False
    if _is_named_identifier(name, column):
        return True
    # So many measurements in so short a range would have ties.
    if words.endswith("id") and column.is_unique and len(column) ** 2 > 10 * np.ptp(column) + 100:
        return True
    if _COUNTER_NAME.fullmatch(words):
        return column.is_unique
    return has_timestamp and _is_running(column) and column.nunique() > 0.9 * len(column)


def _is_running(column: pd.Series) -> bool:
    return bool(np.mean(np.abs(np.diff(column.to_numpy(dtype=float))) == 1) > 0.8)


def _fingerprint(column: pd.Series) -> bytes:
    hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()
    return hashlib.sha256(hashes.tobytes()).digest()


def _keep_step(first: pd.Series, second: pd.Series) -> bool:
    """Whether two timestamps tell the same time, as a date and that day's sunrise do."""
    first_days, second_days = (
        (times - times.min()) / pd.Timedelta(days=1) for times in (first, second)
    )
    return bool((first_days - second_days).std() <= 0.01 * first_days.std() + 0.05)
