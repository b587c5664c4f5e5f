"""A model in lines of plain text, block by block, for `srtool fit` and `srtool show`."""

import math
from dataclasses import replace

from srtool.formula.formula import Constant
from srtool.formula.printing.digits import number_text, round_to, rounded_text
from srtool.formula.printing.rounding import printed_values
from srtool.formula.printing.text import formula_lines, name_text, offset_lines, printable
from srtool.formula.printing.units import unit_lines
from srtool.formula.unit_equations import unit_in
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.clinical_lines import clinical_table, ratio_table, survival_lines
from srtool.model.effect import effect_lines
from srtool.model.estimate_lines import estimate_lines, table_lines
from srtool.model.levels import cut_lines
from srtool.model.model import Model
from srtool.model.records import EXPLAINED, Scores


def model_lines(model: Model, size: int | None = None) -> list[str]:
    """All that `show` prints after its heading. `size` shows another formula of the front."""
    shown = model.with_size(size)
    offsets = offset_lines(shown.formula, shown.columns)
    return _spaced(formula_block(shown), result_blocks(shown), front_lines(model), offsets)


def equation_lines(model: Model, brief: bool = False) -> list[str]:
    return formula_lines(
        model.formula,
        model.columns,
        model.value_name,
        classes=model.classes,
        denominator=model.denominator,
        definitions=model.definitions,
        brief=brief,
    )


def chance_lines(model: Model) -> list[str]:
    """How to get from a score or a risk to a chance."""
    if isinstance(model.family, Ordinal):
        return cut_lines(model.target, model.value_name, model.levels, model.family)
    return survival_lines(model)


def formula_block(model: Model, brief: bool = False) -> list[str]:
    lines = equation_lines(model, brief)
    lines += unit_lines(model.formula, model.columns, model.target_unit or unit_in(model.target))
    form = [f"Form: {printable(model.entry.name)}"] if model.entry.name else []
    return _spaced(lines, chance_lines(model), [*form, family_line(model)])


def result_blocks(model: Model) -> list[str]:
    constants = estimate_lines(model) or constant_lines(model)
    asked = centile_lines(model), effect_lines(model.effects)
    ratios = table_lines(ratio_table(model))
    clinical = table_lines(clinical_table(model.validation.clinical if model.validation else None))
    return _spaced(constants, ratios, *asked, score_lines(model), clinical, stability_lines(model))


def centile_lines(model: Model) -> list[str]:
    if (centiles := model.entry.centiles) is None:
        return []
    lines = ["Spread about the formula, which weighs the rows in the fit and its scores"]
    lines += formula_lines(centiles.sd, model.columns, "sd", brief=True)
    if centiles.skew.free:
        lines += formula_lines(centiles.skew, model.columns, "skew", brief=True)
    if centiles.tails or centiles.shoulders != 1:
        kurtosis = f"tails = {centiles.tails:.3g}, shoulders = {centiles.shoulders:.3g}"
        lines.append(f"{kurtosis}  (a normal distribution has 0 and 1)")
    return lines


def _spaced(*blocks: list[str]) -> list[str]:
    return [line for block in blocks if block for line in ("", *block)][1:]


def family_line(model: Model) -> str:
    family = model.family
    if model.settings.get("spread"):
        return "Family: normal or skewed, with a formula for the spread"
    link = "" if family.link == "identity" else f", with a {family.link} link"
    is_open = model.is_searched and model.settings.get("family") == "auto"
    other = "; chosen from the rows" * (is_open and not model.labels and not model.denominator)
    return f"Family: {family.name} ({family.meaning}){link}{other}"


def heading_lines(model: Model) -> list[str]:
    unit = f" ({printable(model.target_unit)})" if model.target_unit else ""
    skipped = f", {model.rows_skipped:,} skipped" if model.rows_skipped else ""
    return [
        f"Model of {name_text(model.target)}{unit}, from {model.rows_used:,} rows{skipped}",
        *(f"note: {printable(notice)}" for notice in model.notices),
    ]


def constant_lines(model: Model) -> list[str]:
    """The named constants, of an extended formula or a textbook form."""
    if all(constant.name is None for constant in model.formula.constants):
        return []
    pairs = zip(model.formula.constants, printed_values(model.formula, model.columns), strict=True)
    named = [(c.name, _estimate(c, needed)) for c, needed in pairs if c.name is not None]
    width = max(len(name) for name, _ in named)
    rows = (f"  {printable(name):<{width}} = {estimate}" for name, estimate in named)
    return ["Constants (± standard error)", *rows]


def score_lines(model: Model) -> list[str]:
    entry = model.entry
    lines = [f"Training R²    {r2_text(entry.train_r2)}"]
    if entry.train_r2_all_rows is not None:
        lines = [
            f"Training R²    {r2_text(entry.train_r2_all_rows)}  on all rows",
            f"{'':15}{r2_text(entry.train_r2)}  without the outliers",
        ]
    if model.validation is None and entry.validation_r2 is not None:
        lines.append(f"Validation R²  {r2_text(entry.validation_r2)}  (for formulas of this size)")
    for kind, scores in model.held_out.items():
        lines += _held_out_lines(f"{kind.capitalize()} R²".ljust(15), scores)
    return lines + baseline_warnings(model)


def baseline_warnings(model: Model) -> list[str]:
    lines, missed = [], ": the formula misses part of the pattern."
    for scores, ending in (
        (model.validation, " at filling gaps." if model.forecast else missed),
        (model.forecast, " at forecasting."),
    ):
        if names := scores and scores.clearly_better:
            winners = printable(" and ".join(names))
            verb = "is" if len(names) == 1 else "are"
            lines.append(f"{winners[0].upper()}{winners[1:]} {verb} clearly better{ending}")
    return lines


def front_lines(model: Model) -> list[str]:
    if len(model.front) == 1:
        return []
    explained = [
        e.validation.measures.get(EXPLAINED) if e.validation else None for e in model.front
    ]
    more = f"{EXPLAINED}  " * any(share is not None for share in explained)
    lines = [
        "Front (* is the chosen formula; --size N picks another)",
        f"  size  training R²  validation R²  {more}formula",
    ]
    for position, entry in enumerate(model.front):
        row = (
            f"{'*' if position == model.chosen else ' '} {entry.formula.size:>4}"
            f"  {r2_text(entry.train_r2):>11}  {r2_text(entry.validation_r2):>13}  "
        )
        row += f"{r2_text(explained[position])}  ".rjust(len(more)) if more else ""
        lines.append(row + replace(model, chosen=position).formula_text)
    return lines


def stability_lines(model: Model) -> list[str]:
    if (stability := model.stability) is None:
        return []
    lines = [f"Stability: how often each came back in {stability.repeats} resampled searches"]
    for label, shares in (("inputs", stability.inputs), ("constituents", stability.constituents)):
        if shares:
            ranked = sorted(shares.items(), key=lambda item: -item[1])
            lines += [f"  {label}", *(f"  {share:6.0%}  {printable(n)}" for n, share in ranked)]
    return lines


def r2_text(r2: float | None) -> str:
    """Three decimals, and up to six where fewer would round an imperfect fit to 1."""
    if r2 is None or math.isnan(r2):
        return "-"
    if r2 < -99:
        return "< -99"
    decimals = next((n for n in range(3, 7) if round(r2, n) < 1), 3)
    return f"{round(r2, decimals) + 0.0:.{decimals}f}"


def _held_out_lines(heading: str, scores: Scores) -> list[str]:
    if scores.r2 is None:
        return [f"{heading}none: {printable(scores.reason or 'it was not measured')}"]
    lines = [f"{heading}{r2_text(scores.r2)}  ({printable(scores.method)})"]
    if scores.without_wild is not None:
        lines.append(f"{'':15}{r2_text(scores.without_wild.r2)}  without the outliers")
    lines += (
        f"{'':15}{r2_text(r2)}  for {printable(name)} on the same rows"
        for name, r2 in scores.baselines.items()
    )
    if not scores.measures:
        return lines
    table = {"this formula": scores.measures, **scores.baseline_measures}
    rows = [["", *map(printable, scores.measures)]]
    for name, measures in table.items():
        rows.append([printable(name), *(r2_text(measures.get(key)) for key in scores.measures)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return lines + [
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    ]


def _estimate(constant: Constant, needed: float) -> str:
    """`needed` is the value with the digits that the predictions need."""
    value, error = constant.value, constant.standard_error
    known = math.log10(abs(value)) - math.log10(error) if value and error and error > 0 else 0
    rounded = round_to(value, int(min(max(known + 3, 6), 12)))
    text = number_text(min(rounded, needed, key=lambda shown: abs(shown - value)))
    if constant.frozen:
        return f"{text} (fixed)"
    if error is None:
        return text
    if not math.isfinite(error):
        return f"{text} (the data does not determine it)"
    return f"{text} ± {rounded_text(error, 3)}"
