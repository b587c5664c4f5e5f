"""Numbers that loggers write for "no measurement", such as -9999.

A code lies at one end of its column, apart from the rest. The less it looks like a code, the
farther out and the more often it must occur. Zero is never one.
"""

import re
from collections.abc import Collection

import numpy as np

_NINES = re.compile(r"-?(0\.99+|9\.99+|99+(\.9+)?|99+0+|999\.25)")
_MACHINE = re.compile(r"-?(([1-8])\2{3,}|[67]999|3276[78]|65535|214748364[78]|[\d.]+e\+[23]\d)")


def find_codes(values: np.ndarray, known: Collection[float] = ()) -> list[float]:
    """The codes in one column. `known` are those found in the table's other columns."""
    different, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes: list[float] = []
    for end in (0, -1, 0, -1):
        if not len(different):
            break
        value = float(different[end])
        rest = np.delete(different, end)
        # A code at the other end must not hide this one.
        others = rest[[not _is_glaring(v) for v in rest]] if len(rest) < 3 else rest
        if len(others) > 3 and _is_glaring(others[-1 - end]):
            others = np.delete(others, -1 - end)
        if _is_code(value, int(counts[end]), others, value in known):
            codes.append(value)
            different, counts = rest, np.delete(counts, end)
    return codes


def _is_glaring(value: float) -> bool:
    return abs(value) >= 999 and bool(_NINES.fullmatch(f"{value:.12g}"))


def _is_code(value: float, count: int, rest: np.ndarray, is_known: bool) -> bool:
    if value == 0:
        return False
    if len(rest) == 0:
        return value < 0 and (is_known or _is_glaring(value))
    with np.errstate(over="ignore"):
        gap = np.abs(rest - value).min()
        spread = rest[-1] - rest[0]
        step = np.median(np.diff(rest[:100])) if len(rest) > 1 else 0.0
    if abs(value) < np.abs(rest).min() and value > 0:
        return False
    wrong_sign = value < 0 <= rest[0] and gap > 3 * step
    if is_known:
        return bool(wrong_sign or gap > spread / 2)
    is_remote = gap / 5 > max(spread, np.abs(rest).max()) and (value < 0 or len(rest) >= 3)
    if _is_glaring(value) and (is_remote or (wrong_sign and value % 10)):
        return True
    if value < 0 and is_remote and _MACHINE.fullmatch(f"{value:.12g}") and len(rest) >= 8:
        return True
    if count < 2 or len(rest) < 8:
        return False
    text = f"{value:.12g}"
    if _NINES.fullmatch(text) or _MACHINE.fullmatch(text) or (value <= -99 and value % 1 == 0):
        return bool(wrong_sign or gap > spread)
    return bool(count >= 3 and len(rest) >= 20 and gap / 10 > max(spread, np.abs(rest).max()))
