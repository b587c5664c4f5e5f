"""Units as tables spell them, and conversion between them.

pint knows the units. What it cannot know is that a table's "C" is seldom a coulomb, so a
spelling with more than one common meaning is no unit here. pint is slow to load, and is imported
only when a unit has to be understood.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from srtool.errors import SrtoolError

if TYPE_CHECKING:
    import pint

_RESPELLINGS = [
    (r"(?i)(?:°|º|\bdeg(?:rees?)?)[ _.]?(?:c|celsius)\b|\bcelsius\b", "degC"),
    (r"(?i)(?:°|º|\bdeg(?:rees?)?)[ _.]?(?:f|fahrenheit)\b|\bfahrenheit\b", "degF"),
    (r"(?i)(?:°|º|\bdeg(?:rees?)?)[ _.]?k\b|\bkelvin\b", "K"),
    (r"\bK[gG]\b|\bkgs\b", "kg"),
    (r"\bKm\b", "km"),
    (r"\bOhms?\b", "ohm"),
    (r"\bmm Hg\b", "mmHg"),
    (r" ?\*\* ?", "^"),
    (r"(?<=[^\W\d])(-?[1-4])\b", r"^\1"),  # W/m2, m s-1
    (r"·|(?<=\w)\.(?=[^\W\d])", "*"),
]
# The symbols that tables use in one sense only, with the prefixes that they are seen with. To pint,
# mt is a millitonne, pcs are parsecs, pH is a picohenry and Nm is a measure of yarn.
_SYMBOL = re.compile(
    r"[kcdmμunp]?m|[kmμunp]?g|[mμunp]?s|[hdcmμun]?[lL]|[kmμunp]?mol|[mμunp]M|[GMkh]?Pa|[md]?bar"
    r"|[TGMkmμu]?(W|Wh|J)|[Mkmμu]?(V|VA|Ω|ohm)|[kmμunp]?A|m?Ah|[Mkm]?N|[TGMk]?Hz|[mμu]?S|[GMk]?eV"
    r"|[mμunp]F|[mμun][CHT]|[MG]?t|[TGMk]i?B|k?Da|k?cal|[Mk]?Bq|[cm]?Gy|[mμu]?Sv|m?rad|deg[CF]?"
    r"|[HKTdh]|min|hrs?|yr|secs?|in|ft|yd|mi|lbs?|lbf|oz|ha|cc|Å|psi|atm|mmHg|inHg|Torr|[mk]ph|rpm"
    r"|tonnes?|microns?|amps?|hp|BTU|Btu|lx|lm|cd|sr|dB|ppm"
)
# Words that pint knows, but that differ from place to place or mean something else in a table.
_AMBIGUOUS_WORD = re.compile(
    r"(ton|gallon|pint|quart|cup|barrel|mil|point|count|grade|drop|hand|link|bag|dot|are|unit)s?"
)
# Small exponents only, and no arithmetic on them, since pint works out whatever it is given.
_FACTOR = r"(?:[^\W\d]|[%°])+(?:(?:\^|\*\*)(?:-?\d(?:\.\d+)?|\(-?\d(?:/\d)?\)))?"
_GRAMMAR = re.compile(rf"(?:1 ?/ ?)?\(?{_FACTOR}\)?(?:(?: ?[*/] ?| )\(?{_FACTOR}\)?){{0,7}}")


@cache
def registry() -> "pint.UnitRegistry":
    import pint

    return pint.UnitRegistry()


@lru_cache(maxsize=1024)
def parse_unit(text: str, literally: bool = False) -> "pint.Unit | None":
    """The unit, or None if it is unknown or ambiguous. `literally`, C is a coulomb."""
    text = _respelled(text)
    if literally and text == "1":
        return registry().dimensionless
    if len(text) > 60 or not _GRAMMAR.fullmatch(text):
        return None
    if not literally and not _is_unambiguous(text):
        return None
    try:
        return registry().parse_units(text)
    except Exception:  # pint's parser raises half a dozen unrelated kinds
        return None


def _is_unambiguous(text: str) -> bool:
    if re.search(r"\bms\^-", text):  # metres per second to people, and per millisecond to pint
        return False
    words = re.findall(r"[^\W\d]+", text)
    return all(_SYMBOL.fullmatch(word) or _is_spelled_out(word) for word in words)


def _is_spelled_out(word: str) -> bool:
    if _AMBIGUOUS_WORD.fullmatch(word) or len(word) < 3 or not word[0].islower():
        return False
    word = re.sub(r"(?<=met|lit)re", "er", word).replace("feet", "foot")
    names = {prefix + unit for prefix, unit, _ in registry().parse_unit_name(word)}
    return bool(names & {word, word.removesuffix("s"), word.removesuffix("es")})


def is_unit(text: str) -> bool:
    """Whether letters after a number are a unit, and not a flag such as the M of 12.3M."""
    return text in ("C", "F", "K") or (
        not re.fullmatch("[A-Z]", text) and parse_unit(text) is not None
    )


def same_unit(first: str | None, second: str | None) -> bool:
    """Whether two units are spelled alike, or either is absent."""
    if not first or not second:
        return True
    spellings = {_respelled(first), _respelled(second)}
    spellings = {re.sub(r"^deg([CF])$| ", r"\1", unit) for unit in spellings}
    if len(spellings) > 1 and len({unit.casefold() for unit in spellings}) == 1:
        return None in (parse_unit(first), parse_unit(second))  # KG is kg, but MW is not mW
    return len(spellings) == 1


def is_convertible(source: str, wanted: str) -> bool:
    if same_unit(source, wanted):
        return True
    first, second = parse_unit(source), parse_unit(wanted)
    if first is None or second is None or not first.is_compatible_with(second):
        return False
    # To pint, an angle is as plain a number as a percentage, and rpm counts radians.
    roots = (registry().get_root_units(unit)[1] for unit in (first, second))
    return len(set(roots)) == 1


def convert(values: np.ndarray, source: str | None, wanted: str | None, name: str) -> np.ndarray:
    """The numbers of the column `name` in the wanted unit. An absent unit is any unit."""
    if source is None or wanted is None or same_unit(source, wanted):
        return values
    if not is_convertible(source, wanted):
        raise SrtoolError(
            f"column {name!r} is in {source!r}, but was in {wanted!r} in the fit, and the one "
            f"cannot be converted into the other for certain; give it in {wanted!r}"
        )
    return np.asarray(registry().Quantity(values, parse_unit(source)).m_as(parse_unit(wanted)))


def _respelled(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-").strip()
    for pattern, spelling in _RESPELLINGS:
        text = re.sub(pattern, spelling, text)
    return text
