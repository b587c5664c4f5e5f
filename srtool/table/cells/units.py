"""Telling a row of units from a row of names."""

import re

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–1]|[^ ]{0,6}[°º%/^²³µμ][^ ]{0,8}( [CF])?|(?i:deg\w* ?\w?|[ymdh]{2,4}\W.*)"
    r"|[kMGmcnuhd]?(m|g|s|Pa|bar|V|A|W|Wh|J|N|Hz|L|l|mol|B|Ohm)[23]?|[KCFh]|mb|in|ft|lbs?|psi|rpm"
    r"|(?i:pp[mb]|mph|kts?|knots|sec\w*|min|minutes|hours|hr|days|yr|volts?|met(er|re)s|inHg|utc"
    r"|sequence|celsius|kelvin|percent|none|unitless|usd|eur)|\d+[a-z]"
)


def are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) > len(filled)
