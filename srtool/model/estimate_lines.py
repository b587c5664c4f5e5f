"""A model's estimates as tables: of text for the terminal and the report, and of numbers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from srtool.formula.printing.digits import round_to, rounded_text
from srtool.formula.printing.rounding import printed_values
from srtool.formula.printing.text import printable
from srtool.model.estimates import LEVEL, Compared, Estimate, Estimates, Groups, Variation
from srtool.model.model import Model

MOST_LINES = 60
SIGNIFICANT = 0.05
_HEADER = "value ± standard error", f"{LEVEL:.0%} interval", ""
_REMARKS = {"fitted": "", "undetermined": "the data does not determine it"}


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...] = ()


def estimate_lines(model: Model) -> list[str]:
    return table_lines(estimate_tables(model))


def table_lines(tables: Sequence[Table]) -> list[str]:
    lines = []
    for table in tables:
        rows = [
            [printable(cell) for cell in row] for row in (table.header, *table.rows[:MOST_LINES])
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", printable(table.title)]
        lines += ("  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in rows)
        if (more := len(table.rows) - MOST_LINES) > 0:
            lines.append(f"  ... and {more:,} more, in the report and with --json")
        lines += map(printable, table.notes)
    return lines[1:]


def estimate_tables(model: Model) -> list[Table]:
    if (estimates := model.estimates) is None:
        return []
    groups, common = estimates.groups, estimates.common
    named = f" ({estimates.name})" if estimates.name else ""
    whole = (*common.constants, *common.derived)
    notes, digits = tuple(_notes(estimates)), _needed_digits(model)
    if groups is None:
        tables = [plain_table(f"Constants{named}", whole, digits, notes)]
    else:
        by, varying = model.columns[groups.column].name, _varying(groups)
        title = "Common values, which a new group gets" if groups.pooled else "Shared constants"
        tables = [
            _group_table(f"Constants by {by}{named}", by, groups, digits, notes),
            plain_table(
                title, [e for e in whole if groups.pooled or e.name not in varying], digits
            ),
            _variation_table(by, groups),
        ]
    tables.append(_comparison_table(estimates.comparison))
    return [table for table in tables if table.rows]


def _needed_digits(model: Model) -> dict[str, int]:
    """The formula prints with names, so the table's digits must give its predictions."""
    digits: dict[str, int] = {}
    for constant, value in zip(
        model.formula.constants, printed_values(model.formula, model.columns), strict=True
    ):
        needed = next((n for n in range(4, 17) if round_to(value, n) == value), 17)
        for name in (str(constant.name), str(constant.name).partition("[")[0]):
            digits[name] = max(needed, digits.get(name, 0))
    return digits


def _varying(groups: Groups) -> set[str]:
    """The constants that vary, and the derived values that follow them."""
    derived = zip(*(curve.derived for curve in groups.curves), strict=True)
    following = {each[0].name for each in derived if any(e.value != each[0].value for e in each)}
    return following | {variation.name for variation in groups.variation}


def _cells(estimate: Estimate, digits: Mapping[str, int]) -> tuple[str, ...]:
    value = _value(estimate, max(digits.get(estimate.name, 0), 6), 3)
    return value, _interval(estimate), _REMARKS.get(estimate.status, estimate.status)


def plain_table(
    title: str,
    estimates: Sequence[Estimate],
    digits: Mapping[str, int],
    notes: tuple[str, ...] = (),
) -> Table:
    return Table(
        title, ("", *_HEADER), tuple((e.name, *_cells(e, digits)) for e in estimates), notes
    )


def _group_table(
    title: str, by: str, groups: Groups, digits: Mapping[str, int], notes: tuple[str, ...]
) -> Table:
    """With a few groups, one line for each value and its interval; else one for each group."""
    curves, varying = sorted(groups.curves, key=lambda c: _natural(str(c.level))), _varying(groups)
    own = [[e for e in (*c.constants, *c.derived) if e.name in varying] for c in curves]
    if groups.pooled:
        notes = (
            "Values are drawn towards the common ones; --pooling none leaves them apart.",
            *notes,
        )
    if len(curves) <= 4:
        rows = [
            (e.name, str(curve.level), *_cells(e, digits))
            for column in zip(*own, strict=True)
            for curve, e in zip(curves, column, strict=True)
        ]
        return Table(title, ("", by, *_HEADER), tuple(rows), notes)
    rows = [
        (
            str(c.level),
            f"{c.rows:,}",
            *(_value(e, digits.get(e.name, 3), 2) + _mark(e) for e in each),
        )
        for c, each in zip(curves, own, strict=True)
    ]
    header = by, "rows", *(e.name for e in own[0])
    return Table(f"{title}, ± standard error", header, tuple(rows), notes)


def _natural(level: str) -> tuple[float, str]:
    try:
        return float(level), level
    except ValueError:
        return math.inf, level


def _mark(estimate: Estimate) -> str:
    return f" ({estimate.status})" if estimate.status in ("at a bound", "undetermined") else ""


def _variation_table(by: str, groups: Groups) -> Table:
    def verdict(variation: Variation) -> str:
        if variation.p_value is None:
            return "too few rows to tell"
        return (
            "differs"
            if variation.p_value < SIGNIFICANT
            else f"no clear difference; try --share {variation.name}"
        )

    rows = (
        (v.name, rounded_text(v.spread, 3), _chance(v.p_value), verdict(v))
        for v in groups.variation
    )
    unclear = sum((v.p_value or 0) >= SIGNIFICANT for v in groups.variation)
    notes = ("Constants can stand in for each other, so share one at a time.",) * (unclear > 1)
    header = "", "standard deviation", "p", ""
    return Table(f"Which constants differ by {by}", header, tuple(rows), notes)


def _comparison_table(comparison: Sequence[Compared]) -> Table:
    def fixed(number: float | None, decimals: int) -> str:
        return f"{number:.{decimals}f}" if number is not None and abs(number) < 1e9 else "-"

    least = comparison[0].aicc if comparison else None
    rows = (
        (
            "* " * (c is comparison[0]) + c.name,
            str(c.constants),
            fixed(c.train_r2, 4),
            fixed(c.validation_r2, 4),
            fixed(c.aic, 1),
            fixed(None if c.aicc is None or least is None else c.aicc - least, 1),
        )
        for c in comparison
    )
    header = ("", "constants", "training R²", "validation R²", "AIC", "ΔAICc")
    failures = tuple(f"{c.name} could not be fitted: {c.reason}." for c in comparison if c.reason)
    return Table(
        "Comparison (* is chosen, by AIC corrected for few rows)", header, tuple(rows), failures
    )


def _notes(estimates: Estimates) -> Iterator[str]:
    if chi := estimates.chi_squared:
        use = (
            "Errors take the error bars as true."
            if chi.absolute
            else "Errors are scaled by the residuals; --absolute-sigma trusts the error bars."
        )
        df = chi.degrees_of_freedom
        yield (
            f"χ² = {rounded_text(chi.value, 4)} on {df:.4g} degrees of freedom (reduced"
            f" {rounded_text(chi.value / df, 3)}), p = {chi.p_value:.2g}."
        )
        yield use
    if estimates.overdispersion:
        factor = rounded_text(estimates.overdispersion, 3)
        yield f"The counts have {factor} times the variance of pure chance; errors allow for that."


def rival_text(rival: dict[str, float]) -> str:
    values = ", ".join(f"{name} = {rounded_text(value, 4)}" for name, value in rival.items())
    return f"Another optimum fits equally well, with {values}. A bound picks one of them."


def _chance(p_value: float | None) -> str:
    return "-" if p_value is None else "< 0.0001" if p_value < 1e-4 else f"{p_value:.2g}"


def _digits(value: float, error: float | None, least: int, beyond: int) -> int:
    """Enough to show the error's first few digits."""
    is_known = error and value and math.isfinite(value) and 0 < error < math.inf
    known = (
        math.floor(math.log10(abs(value))) - math.floor(math.log10(error))
        if error and is_known
        else 0
    )
    return min(max(known + beyond, least), 12)


def _value(estimate: Estimate, least: int, of_error: int) -> str:
    value, error = estimate.value, estimate.standard_error
    text = rounded_text(value, _digits(value, error, least, of_error))
    return text if error is None else f"{text} ± {rounded_text(error, of_error)}"


def _interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    ends = estimate.low, estimate.high
    return " to ".join(
        rounded_text(end, _digits(end, estimate.high - estimate.low, 3, 3)) for end in ends
    )
