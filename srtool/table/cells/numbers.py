"""Cells as numbers, in either decimal convention."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srtool.censored import LIMIT_SIGN, side_of
from srtool.table.cells.rows import REMARK, as_mask, distinct, matches
from srtool.units import convert, is_convertible, is_unit

_SYMBOLS = "%$€£¥"
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is about one, or about a thousand
FLAG = r",[0-9A-Z]$"
_EXPONENT = r"([eE][-+]?\d+)?"
_PLAIN = rf"^[-+]?(\d+[.,]?\d*|[.,]\d+){_EXPONENT}$"
_POWER_OF_TEN = re.compile(r" ?[x×*·] ?10(?:\^([-+−]?\d+)|(⁻?[⁰¹²³⁴-⁹]+))$")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<group>[., '’])(?:\d\d(?P=group))*\d{3}(?:(?P=group)\d{3})*"
    r"(?:(?!(?P=group))(?P<mark>[.,])\d*)?",
    re.ASCII,
)
_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?) ?(?P<before>(?:R|US)?[$€£¥])? *(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’]| (?=\d))*(?:[eEdD][-+]?\d+)?)(?P<minus>-?)"
    r" ?(?P<after>[a-zA-Zμ][^\s\d()]{0,7}[23]?|[%€$£°]\w?)?(?(open)\))",
    re.ASCII,
)


@dataclass
class Numbers:
    """A column's numbers. Those in `doubtful` were read as decimals, and may be thousands."""

    values: np.ndarray
    marks: set[str] = field(default_factory=set)  # decimal marks that some cell proves
    doubtful: dict[str, np.ndarray] = field(default_factory=dict)  # mark -> rows
    flags: Counter[str] = field(default_factory=Counter)  # cells that are not numbers
    remarked: Counter[str] = field(default_factory=Counter)  # numbers with a footnote mark
    unit: str = ""
    other_units: dict[str, np.ndarray] = field(default_factory=dict)  # unit -> rows
    censored: dict[int, np.ndarray] = field(default_factory=dict)  # side -> rows

    def settle(self, decimal: str, name: str) -> None:
        for mark, rows in self.doubtful.items():
            if mark != decimal:
                self.values[rows] = np.round(self.values[rows] * 1000)
        for unit, rows in self.other_units.items():
            self.values[rows] = convert(self.values[rows], unit, self.unit, name)

    def measured(self) -> np.ndarray:
        values = np.delete(self.values, [row for rows in self.censored.values() for row in rows])
        return values[~np.isnan(values)]

    def may_be_grouped(self) -> bool:
        """Whether the doubtful points stand among whole hundreds, as in 987, 1.012, 995."""
        rows = self.doubtful["."]
        others = np.abs(np.delete(self.values, rows))
        others = others[others > 0]
        is_far = len(others) and np.median(others) > max(20 * np.median(abs(self.values[rows])), 99)
        return bool(is_far and not self.marks)

    def has_labels(self) -> bool:
        """Whether whole numbers stand among cells such as 7b or c168."""
        is_lettered = any(re.fullmatch(r"(?=.*\d)[\w-]+", text) for text in self.flags)
        return is_lettered and not np.any(self.measured() % 1)

    def is_numeric(self) -> bool:
        """Whether these are measurements with a few flags, rather than text with a few numbers."""
        if not (self.flags or self.censored):
            return True
        numbers = self.measured()
        if not len(numbers):  # bands such as <5 and >5
            return False
        different = np.unique(numbers[:10_000])
        share = len(numbers) / (len(numbers) + self.flags.total())
        are_levels = len(different) <= min(10, len(numbers) / 2) and not np.any(different % 1)
        if share >= 0.9 or are_levels:  # such as 1, 2, 3, 4+
            return share >= 0.9
        return len(different) >= len(self.flags) * (1 if share >= 0.5 else 3)


def parse_numbers(cells: pa.Array, unit: str | None = None) -> Numbers:
    """Null cells are missing. So are infinite ones, which are flagged.

    Given the `unit` of a model's column, or "" for none, each cell is judged on its own.
    """
    is_text = pa.types.is_string(cells.type)
    numbers = _parse_text(cells, unit) if is_text else Numbers(_floats(cells))
    infinite = np.isinf(numbers.values)
    if infinite.any():
        numbers.values[infinite] = np.nan
        numbers.flags["inf"] += int(infinite.sum())
    return numbers


def are_flagged(cells: pa.Array) -> bool:
    """Whether each cell is a number, a comma and a quality flag, as weather archives write them.

    Unlike a decimal, the flag is mostly the same. It is a letter at times, or follows a point, or
    a field of fixed width that is padded with zeros or holds nines for a gap.
    """
    texts = cells.drop_null()[:2000]
    if not pa.types.is_string(cells.type) or not matches(texts[:1], FLAG).any():
        return False
    if not matches(texts, rf"^[-+]?\d+(\.\d+)?{FLAG}").all():
        return False
    flags = np.bincount(distinct(pc.utf8_slice_codeunits(texts, -1))[1])
    is_fixed = len(pc.binary_length(texts).unique()) == 1
    is_field = is_fixed and matches(texts, r"^[-+]?(0\d|999+,9)").any()
    is_no_decimal = is_field or matches(texts, r"[A-Z]$|\.(\d\d?|\d{4,}),").any()
    return bool(is_no_decimal and (2 * flags.max() > len(texts) or not is_field))


def _parse_text(cells: pa.Array, unit: str | None) -> Numbers:
    # The fast path: plain numbers with one mark. A cast is slow to fail, so a few cells go first.
    has_commas = pc.match_substring(cells[:200], ",").true_count > 0
    if not (has_commas and pc.match_substring(cells, ".").true_count):
        pointed = pc.replace_substring(cells, ",", ".") if has_commas else cells
        with suppress(pa.ArrowInvalid):
            _floats(pointed[:200])
            numbers = Numbers(_floats(pointed))
            _weigh_marks(numbers, cells, "," if has_commas else ".")
            return numbers
    is_plain = matches(cells, _PLAIN)
    plain = pc.if_else(is_plain, cells, None)
    numbers = Numbers(_floats(pc.replace_substring(plain, ",", ".")))
    _weigh_marks(numbers, plain, ".,")
    others = np.flatnonzero(~is_plain & as_mask(cells.is_valid()))
    if len(others):
        _parse_dressed(numbers, cells, others, unit)
    return numbers


def _floats(cells: pa.Array) -> np.ndarray:
    return np.array(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _weigh_marks(numbers: Numbers, cells: pa.Array, marks: str) -> None:
    """Note which decimal marks the cells prove, and which cells could be read either way."""
    for mark in marks:
        start = cells[:50]
        if marks == mark and (matches(start, f"[{mark}]") & ~matches(start, AMBIGUOUS)).any():
            numbers.marks.add(mark)  # the usual case, settled without a pass over every cell
            return
        rows = np.flatnonzero(as_mask(pc.match_substring(cells, mark)))
        is_doubtful = matches(cells.take(rows), AMBIGUOUS)
        if not is_doubtful.all():
            numbers.marks.add(mark)
        if is_doubtful.any():
            numbers.doubtful[mark] = rows[is_doubtful]


def _parse_dressed(numbers: Numbers, cells: pa.Array, rows: np.ndarray, wanted: str | None) -> None:
    """Numbers with thousands separators, signs in other places, a unit or a limit's sign."""
    texts, index = distinct(cells.take(rows))
    counts = np.bincount(index)
    bare = [re.sub(REMARK + "$", "", text) for text in texts]
    signs = [sign[0] if (sign := re.match(LIMIT_SIGN, text)) else "" for text in bare]
    parsed = [_undress(text.removeprefix(sign)) for text, sign in zip(bare, signs, strict=True)]
    units: Counter[str] = Counter()
    for (digits, unit), count in zip(parsed, counts, strict=True):
        units.update({unit: count} if digits and unit else {})
    filled, zeros = len(cells) - cells.null_count, int(np.sum(numbers.values == 0))
    numbers.unit, accepted = _column_unit(units, filled, zeros, wanted)
    values = np.full(len(texts), np.nan)
    doubts = np.full(len(texts), "")
    for n, (digits, unit) in enumerate(parsed):
        grouped = _GROUPED.fullmatch(digits)
        if unit not in ("", *accepted) or not (grouped or re.search(_PLAIN, digits, re.ASCII)):
            numbers.flags[texts[n]] += int(counts[n])
            continue
        if bare[n] != texts[n]:
            numbers.remarked[texts[n]] += int(counts[n])
        if re.search(AMBIGUOUS, digits):
            doubts[n] = digits[-4]
        elif grouped:
            implied = {",": ".", ".": ","}.get(grouped["group"], "")
            numbers.marks.update(grouped["mark"] or implied)
            digits = digits.replace(grouped["group"], "")
        else:
            numbers.marks.update(mark for mark in ".," if mark in digits)
        values[n] = float(digits.replace(",", "."))
    numbers.values[rows] = values[index]
    sides = np.where(np.isnan(values), 0, list(map(side_of, signs)))
    numbers.censored = {side: rows[sides[index] == side] for side in (-1, 1) if side in sides}
    written = np.array([unit for _, unit in parsed])
    numbers.other_units = {unit: rows[(written == unit)[index]] for unit in accepted}
    for mark in ".,":
        if len(doubtful := rows[doubts[index] == mark]):
            numbers.doubtful[mark] = np.append(numbers.doubtful.get(mark, rows[:0]), doubtful)


def _column_unit(
    units: Counter[str], cells: int, zeros: int, wanted: str | None
) -> tuple[str, list[str]]:
    """The column's unit, and the units of its cells. Other letters are flags: '12.3M', '3rd'."""
    if wanted is not None:
        return wanted, [u for u in units if u == wanted or u[-1] in _SYMBOLS or is_unit(u)]
    usual = max(units, key=units.__getitem__, default="")
    alike = [unit for unit in units if is_convertible(unit, usual)]
    is_symbol = len(units) == 1 and usual[-1] in _SYMBOLS
    if zeros and usual and is_unit(usual):  # a dose or a time of 0 needs no unit
        cells -= zeros
    is_shared = is_symbol or sum(units[unit] for unit in alike) >= 0.9 * cells
    return (usual, alike) if is_shared else ("", [])


def _undress(text: str) -> tuple[str, str]:
    """The signed digits and the unit; no digits if this is no number."""
    if text.lower() in ("false", "true"):
        return str(int(text.lower() == "true")), ""
    if power := _POWER_OF_TEN.search(text):
        text = f"{text[: power.start()]}e{unicodedata.normalize('NFKC', power[1] or power[2])}"
    if len(text) > 60 or re.search("[⁰¹²³⁴-⁹½¼¾]", text[:-1] if text[-2:-1].isalpha() else text):
        return "", ""  # normalising would turn 10² into 102
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    # Spreadsheets write ="12.5" to keep a number as typed, and accounts have $ (12.50) and $ -.
    text = re.sub(r'^="(.*)"$', r"\1", text)
    text = re.sub(r"^([$€£¥]) *\(", r"(\1", re.sub(r"^([$€£¥]) *-$", r"\g<1>0", text))
    parts = _DRESSED.fullmatch(text)
    if not parts:
        return "", ""
    is_negative = parts["open"] or "-" in parts["sign"] + parts["inner"] + parts["minus"]
    digits = re.sub("[dD]", "e", parts["digits"])
    return "-" * bool(is_negative) + digits, parts["before"] or parts["after"] or ""
