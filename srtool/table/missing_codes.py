"""Numbers that may stand for "no measurement", such as -9999 or 99.

A *suspect* is spelled like a code and lies at one end of its column, apart from the rest.
`code_evidence` decides whether it is one.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

_NINES = re.compile(r"-?(9+(\.9+)?|999\.25)|-0\.99+")
# Round fill values, also in single precision; its largest number; and netCDF's and Surfer's fills.
_HUGE = r"(1|1\.0{6}\d*|9\.9+|9\.9{6}\d*)e\+3\d|(3\.4|(3\.4028|1\.7014)\d*)e\+38|9\.9692\d*e\+36"
_OTHERS = re.compile(
    rf"-?(9+[6-8]|99+0+|7+|8+|([1-6])\2{{3,}}|[67]999|3276[78]|65535|214748364[78]|{_HUGE})"
    r"|-[1-9]00+"
)
# Before any is seen, a column is taken to hold a given run of nines as a code once in a thousand.
# The other spellings are more numerous, and so each is rarer.
_CHANCE_OF_NINES, _CHANCE_OF_OTHERS = 1e-3, 1e-4


class Suspect(NamedTuple):
    values: list[float]  # codes come in sets of one length, such as 98 and 99
    log_odds: float  # of being codes, from their own column alone


def find_suspects(values: np.ndarray) -> list[Suspect]:
    ends = [np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)]
    if not any(map(_chance, ends)):
        return []
    different, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    # Of the values at each end that are spelled like codes, as many as leave a clear gap.
    for low, high in sorted(_cuts(different), key=sum, reverse=True):
        rest = different[low : len(different) - high]
        far = np.r_[different[:low], different[len(different) - high :]]
        if len(far) and all(_is_apart(value, rest) for value in far):
            break
    else:
        return []
    sets: dict[tuple[bool, int], list[float]] = {}
    for value in far.tolist():
        sets.setdefault((value < 0, _digits(value)), []).append(value)
    rest_counts = counts[low : len(different) - high]
    return [
        Suspect(codes, _log_odds(codes, counts[np.isin(different, codes)].max(), rest, rest_counts))
        for codes in sets.values()
    ]


def far_codes(values: np.ndarray, low: float, high: float, known: Collection[float]) -> list[float]:
    """The codes among new values, each judged alone against the range that training had."""
    reach = 5 * max(high - low, abs(low), abs(high))
    floor = min(0, 2 * low - high) if low >= 0 else low - reach
    far = np.unique(values[(values < floor) | (values > high + reach)]).tolist()
    return [v for v in far if v in known or (v <= -999 and _chance(v) == _CHANCE_OF_NINES)]


def _cuts(different: np.ndarray) -> Iterator[tuple[int, int]]:
    """How many values might be taken from the low end and from the high end."""
    below = next((n for n, v in enumerate(different) if v > 0 or not _chance(v)), len(different))
    above = next((n for n, v in enumerate(different[::-1]) if v < 0 or not _chance(v)), None)
    for low in range(below + 1):
        for high in range((len(different) - below if above is None else above) + 1):
            yield low, high


def _is_apart(value: float, rest: np.ndarray) -> bool:
    if len(rest) < 2:  # as 0 and 999 are, two values are apart whatever they mean
        return value <= -999
    if 0 < value < 10 and np.any(rest % 1):  # a code of one digit belongs to a scale of one digit
        return False
    gap = np.abs(rest - value).min()
    is_far = value < 0 <= rest[0] or gap > np.ptp(rest) / 2
    return bool(is_far and gap > 2 * np.median(np.diff(rest)))


def _log_odds(codes: list[float], count: int, rest: np.ndarray, rest_counts: np.ndarray) -> float:
    """The chance of such a code, over the chance that a measurement looks like this one.

    A measurement must reach so far (in a tail as heavy as Cauchy's), hit these very digits (less
    rare among prices that end in 9), recur so often, and perhaps be the first of its sign. The
    column's other values tell how likely the last three are.
    """
    code = max(codes, key=_chance)
    spread = np.ptp(rest) if len(rest) > 1 else 1.0
    reaches = spread / (spread + np.abs(rest - code).min(initial=abs(code) + spread))
    recurs = (np.count_nonzero(rest_counts >= count) + 1) / (len(rest) + 1)
    has_sign = 1 / (len(rest) + 1) if code < 0 <= rest.min(initial=0) else 1.0
    endings = [f"{value:.12g}"[-1] for value in rest[:: len(rest) // 200 + 1]]
    same_digit = max(0.1, endings.count(f"{code:.12g}"[-1]) / (len(endings) + 1))
    hits = 0.1 * same_digit ** (_digits(code) - 1)
    return float(np.log(_chance(code) / (reaches * hits * recurs * has_sign)))


def _chance(value: float) -> float:
    text = f"{value:.12g}"
    return (
        _CHANCE_OF_NINES
        if _NINES.fullmatch(text)
        else _CHANCE_OF_OTHERS * bool(_OTHERS.fullmatch(text))
    )


def _digits(value: float) -> int:
    return sum(map(str.isdigit, f"{value:.12g}".lstrip("-0.")))
