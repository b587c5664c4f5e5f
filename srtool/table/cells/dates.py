"""How one date, or one time of day, is spelled."""

import datetime
import re
from typing import NamedTuple

# Month names by their first letters, in English, German, French, Spanish, Portuguese and Italian.
_MONTHS = (
    "jan|jän|ene|gen", "feb|fév|fev", "mar|mär|mrz", "apr|avr|abr", "may|mai|mag", "jun|juin|giu",
    "jul|juil|lug", "aug|aoû|ago", "sep|set", "oct|okt|out|ott", "nov", "dec|dez|déc|dic",
)  # fmt: skip
_MONTH = rf"(?:{'|'.join(_MONTHS)})[^\W\d_]{{0,7}}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_SPELLINGS = [
    re.compile(_WEEKDAY + pattern, re.I)
    for pattern in (
        r"(?P<y>\d{4})([-/. ])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        r"(?P<a>\d\d?)([-/.]) ?(?P<b>\d\d?)\2 ?(?P<c>\d{4}|\d\d)",
        rf"(?P<y>\d{{4}})[-/ ](?P<m>{_MONTH})(?:[-/ ](?P<d>\d\d?))?",
        rf"{_DAY}[-/ ]?(?P<m>{_MONTH})[-/ .,]*(?P<y>\d{{4}}|\d\d)",
        rf"(?P<m>{_MONTH})[-/ .]+{_DAY}[-/ ,]+(?P<y>\d{{4}}|\d\d)",
        rf"(?P<m>{_MONTH}|\d\d?(?=/))[-/ .]+(?P<y>(?:1[6-9]|2[01])\d\d)",
        r"(?P<y>(?:1[6-9]|2[01])\d\d)(?:[-/](?=\d\d)|M)(?P<m>0?[1-9]|1[0-2])",
        r"(?P<y>\d{4})[- ]?Q(?P<q>[1-4])",
        r"Q(?P<q>[1-4])[-/ ](?P<y>\d{4})",
        r"(?P<y>\d{4})-?W(?P<week>\d\d)",
        r"(?P<y>\d{4})[年년] ?(?P<m>\d\d?)[月월](?: ?(?P<d>\d\d?)[日일])?",
    )
]
_COMPACT = re.compile(r"(?P<y>(?:1[6-9]|2[01])\d\d)(?P<m>\d\d)(?P<d>\d\d)?")

# Digits that spell a date, perhaps with its time: 20240131, 2024013118, 20240131T1830.
COMPACT_STAMP = r"^(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])[0-3]\d([T:_ ]?[0-2]\d([0-5]\d){0,2}Z?)?$"
COMPACT_MONTH = r"^(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])$"
# How spreadsheets show a month, Jan-24. It is also how they show a day without its year.
SHORT_MONTH = rf"(?i)^((?:{'|'.join(_MONTHS)})\pL{{0,6}})[- ](\d\d)$"

# Hours east of UTC. Abbreviations with several meanings (CST, IST) are read as local time.
_ZONES = {
    "z": 0, "utc": 0, "gmt": 0, "bst": 1, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1,
    "mesz": 2, "eet": 2, "eest": 3, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "jst": 9,
}  # fmt: skip
_CLOCK = re.compile(
    r"(?:(?P<h>\d{1,4})(?P<mark>[:.h])(?P<m>[0-5]\d)(?:(?P=mark)(?P<s>[0-6]\d(?:[.,]\d+)?))?"
    r"|(?P<H>[0-2]\d)(?P<M>[0-5]\d)(?P<S>[0-5]\d)?|(?P<hour>\d\d?))"
    r"\s?(?:(?P<half>[ap])\.?(?: ?m\.?)?(?![a-z]))?"
    r"\s?(?P<zone>z|[a-z]{2,3}[tcz])?\s?(?:(?P<sign>[-+])(?P<oh>\d\d?):?(?P<om>\d\d)?)?",
    re.I,
)
# Parts a stamp into its date and its time of day, which may come first. Python and RE2 both run it.
STAMP = (
    r"^(?P<date>.*?\d[日일.]?)(?:(?:,?\s+(?:- |at )?|[T_])"
    r"(?P<clock>\d\d?[:.h]\d\d.*|\d\d? ?[AaPp][Mm]|\d{4}(?:\d\d)? ?(?:Z|UTC)|\d\d:?)|)$"
)
_STAMP = re.compile(STAMP)
NO_DAY = -(10**7)
_EPOCH = datetime.date(1970, 1, 1).toordinal()


class Clock(NamedTuple):
    seconds: float  # since midnight; 24:00 is 86400
    offset: int | None  # seconds east of UTC


def date_fields(text: str, compact: bool = False) -> dict[str, str] | None:
    """The fields y, m, d; or a, b, c where the spelling leaves their order open."""
    for spelling in [*_SPELLINGS, _COMPACT] if compact else _SPELLINGS:
        if match := spelling.fullmatch(text):
            return match.groupdict()
    return None


def day_number(fields: dict[str, str] | None, order: str, pivot: int = 50) -> int:
    """Days since 1970, or NO_DAY. A year of two digits below `pivot` is in this century."""
    if fields is None:
        return NO_DAY
    if "a" in fields:
        is_padded = len(fields["a"]) == len(fields["b"]) == len(fields["c"]) == 2
        if order == "ymd" and not is_padded:
            return NO_DAY
        fields = dict(zip(order, (fields["a"], fields["b"], fields["c"]), strict=True))
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 2000 if year < pivot else 1900
    name = fields.get("m") or str(3 * int(fields.get("q", 1)) - 2)
    named = (n for n, start in enumerate(_MONTHS, 1) if re.match(start, name, re.I))
    month = int(name) if name.isdecimal() else next(named, 0)
    try:
        if "week" in fields:
            return datetime.date.fromisocalendar(year, int(fields["week"]), 1).toordinal() - _EPOCH
        return datetime.date(year, month, int(fields.get("d") or 1)).toordinal() - _EPOCH
    except ValueError:
        return NO_DAY


def parse_clock(text: str, bare: bool = False) -> Clock | None:
    """A time of day. `bare` admits those that look like numbers: 7, 0700 and 07.00."""
    parts = _CLOCK.fullmatch(text)
    if not parts:
        return None
    is_marked = parts["mark"] in (":", "h") or (parts["mark"] and parts["s"])
    is_named = (parts["zone"] or "").lower() in _ZONES and parts["H"]
    if not (bare or is_marked or is_named or (parts["half"] and text[-1] in "mM")):
        return None
    hour = int(parts["h"] or parts["H"] or parts["hour"])
    if parts["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    second = float((parts["s"] or parts["S"] or "0").replace(",", "."))
    seconds = 3600 * hour + 60 * int(parts["m"] or parts["M"] or 0) + second
    if parts["sign"]:
        offset = 3600 * int(parts["oh"]) + 60 * int(parts["om"] or 0)
        return Clock(seconds, int(f"{parts['sign']}{offset}")) if offset < 86400 else None
    zone = _ZONES.get((parts["zone"] or "").lower())
    return Clock(seconds, None if zone is None else 3600 * zone)


def looks_like_time(text: str) -> bool:
    if text.replace(".", "", 1).lstrip("-").isdigit():
        return False
    parts = _STAMP.match(text)
    if parts and date_fields(parts["date"], compact=bool(parts["clock"])):
        return not parts["clock"] or parse_clock(parts["clock"], bare=True) is not None
    return parse_clock(text) is not None
