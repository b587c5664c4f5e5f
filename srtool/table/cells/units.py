"""Telling a row of names from one of units, formats or descriptions."""

import re

from srtool.columns import MISSING_MARKS

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–1]|[^ ]{0,6}[°º%/^²³µμ][^ ]{0,8}( [CF])?|(?i:deg\w* ?\w?|[ymdh]{2,4}\W.*)"
    r"|[kMGmcnuhd]?(m|g|s|Pa|bar|V|A|W|Wh|J|N|Hz|L|l|mol|B|Ohm)[23]?|[KCFh]|mb|in|ft|lbs?|psi|rpm"
    r"|[munp]M|p(g|A|mol)|k?Da|k?eV|mS|mmHg|m?AU|a\.u\.|R[FL]U|[cd]pm|cps|IU|hrs|(c?m|s|min|h)-1"
    r"|(?i:pp[mb]|mph|kts?|knots|sec\w*|min|minutes|hours|hr|days|yr|volts?|met(er|re)s|inHg|utc"
    r"|sequence|celsius|kelvin|percent|none|unitless|usd|eur)"
)
# A field's width and type (16N, F8.2, %5d, $10., float), or a survey tool's record of the field.
_FORMAT = re.compile(
    r"\d+[sdnSDNC]|[A-Z]+\d+(\.\d*)?|%[-\d.]*[a-z]{1,2}|\$\d+\.?|\{.*\}"
    r"|(?i:(int|integer|float|double|num|numeric|number|real|char|str|string|text|bool)\d*)"
)


def are_formats(cells: list[str]) -> bool:
    """A1 and F2 are formats only beside others, since they are also wells and factors."""
    filled = [cell for cell in cells if cell]
    are_names = all(re.fullmatch(r"[A-Z]+\d+", cell) for cell in filled)
    return not are_names and all(map(_FORMAT.fullmatch, filled))


def are_sentences(cells: list[str]) -> bool:
    return any(cell.endswith("?") or len(cell.split()) > 4 for cell in cells)


def are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in MISSING_MARKS]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) > len(filled)
