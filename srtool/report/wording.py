"""Numbers and lists as they stand in sentences and tables."""

import math
from collections.abc import Iterable

from srtool.formula.printing.digits import rounded_text
from srtool.formula.printing.text import printable
from srtool.model.summary import r2_text

ABSENT = "–"


def number(value: float | None, digits: int = 3, unit: str | None = None) -> str:
    if value is None or not math.isfinite(value):
        return ABSENT
    text = rounded_text(value, digits).replace("-", "−")
    return f"{text} {printable(unit)}" if unit else text


def estimate(value: float, error: float | None) -> str:
    """A value with its standard error, both to the second digit of the error."""
    if error is None or not math.isfinite(error) or not math.isfinite(value):
        return number(value, 4)
    if error <= 1e-9 * abs(value):
        return number(value, 6)
    places = 1 - math.floor(math.log10(error))
    if 0 <= places <= 6 and abs(value) < 1e7:
        return f"{value:z.{places}f} ± {error:.{places}f}".replace("-", "−")
    return f"{number(round(value, places), 12)} ± {number(error, 2)}"


def percent(share: float | None) -> str:
    """Whole percentages, with decimals where those would round to none or to all."""
    if share is None or not math.isfinite(share):
        return ABSENT
    if 0.9999995 <= share < 1:
        return "over 99.9999%"
    places = next((n for n in range(5) if round(100 * share, n) not in (0, 100)), 0)
    return f"{share:z.{places}%}".replace("-", "−")


def ratio(logarithm: float, like: float | None = None) -> str:
    """With two digits of its difference from 1, or of that of the ratio that it is `like`."""
    if not abs(logarithm) < 700:
        return ABSENT
    size = min(abs(logarithm if like is None else like), 0.5) or 1.0
    digits = min(1 - math.floor(math.log10(size)), 8) + (0 < logarithm < 1)
    return number(math.exp(logarithm), max(digits, 2))


def interval(low: float | None, high: float | None) -> str:
    """With the digits that tell its ends apart."""
    if low is None or high is None or not high > low:
        return ABSENT
    size = max(abs(low), abs(high)) / (high - low)
    digits = min(math.ceil(math.log10(size)) + 2, 12) if size > 1 else 2
    return f"{number(low, digits)} to {number(high, digits)}"


def rough(value: float, unit: str | None = None) -> str:
    """Two digits, with zeros for the rest of a whole number."""
    return number(float(f"{value:.1e}"), 2, unit)


def score(r2: float | None) -> str:
    text = r2_text(r2)
    return ABSENT if text == "-" else text.replace("-", "−")


def joined(items: Iterable[str], most: int = 6, word: str = "and") -> str:
    """As in "a, b and c"."""
    words = list(map(printable, items))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f" {word} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def with_unit(name: str, unit: str | None) -> str:
    return printable(f"{name} ({unit})" if unit else name)
