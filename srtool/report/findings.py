"""What the formula says, in a few sentences for the top of the page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import own_names
from srtool.formula.printing.text import printable
from srtool.interpret.curves import cells
from srtool.interpret.explanation import Explanation
from srtool.interpret.influence import influence
from srtool.interpret.sample import Sample
from srtool.model.estimate_lines import SIGNIFICANT
from srtool.report.cautions import WEAK, falls_short_here, undercovers
from srtool.report.names import Names
from srtool.report.ratios import step_of
from srtool.report.scores import explained, held_out_scores
from srtool.report.wording import ABSENT, joined, number, percent, ratio, rough, score
from srtool.table.names import counted

MOST_INPUTS, MOST_CYCLES, MOST_LEVELS, MOST_CLASSES = 4, 3, 3, 6
# An input matters most only if its effect is this many times the next one's.
CLEAR_LEAD = 1.15


def findings(explanation: Explanation) -> list[str]:
    names = Names(explanation.model)
    return [
        *_accuracy(explanation, names),
        *_estimates(explanation, names),
        *_inputs(explanation, names),
    ]


def _accuracy(explanation: Explanation, names: Names) -> Iterator[str]:
    model, sample = explanation.model, explanation.sample
    found = held_out_scores(model).get("validation")
    if found and (share := explained(found)) is not None and share >= WEAK:
        kind = "deviance" if found.measures else "variance"
        text = f"On held-out rows, it explains {percent(share)} of the {kind} of "
        text += f"{names.target.label}."
        if found.checks and "AUC" in found.measures:
            rows = np.sum(found.checks.confusion, axis=1)
            text += (
                f" It gives {percent(found.measures['accuracy'])} the right class, against "
                f"{percent(rows.max() / rows.sum())} for always the commonest, with an AUC of "
                f"{score(found.measures['AUC'])}."
            )
        if not undercovers(explanation):
            text += "".join(_reach(explanation, names))
        yield text
    if (
        not sample.is_training
        and sample.explained is not None
        and not falls_short_here(explanation)
    ):
        rows = counted(len(sample), "row")
        if model.family.name == "normal":
            yield f"On the {rows} of this table, its R² is {score(sample.r2)}."
        else:
            here = percent(sample.explained)
            yield f"On the {rows} of this table, it explains {here} of the deviance."


def _reach(explanation: Explanation, names: Names) -> Iterator[str]:
    for row in explanation.prediction_intervals.query("level == 0.9").itertuples():
        below, above = (rough(reach, names.unit) for reach in (row.below, row.above))
        if not 0.8 * row.below <= row.above <= 1.25 * row.below:
            yield (
                f" For a typical row, nine values in ten should be from {below} below the "
                f"prediction to {above} above."
            )
        else:
            typical = " for a typical row" * bool(row.wide > 2 * row.narrow)
            reach = rough(row.half_width, names.unit)
            yield f" Nine predictions in ten should be within about ±{reach}{typical}."


def _estimates(explanation: Explanation, names: Names) -> Iterator[str]:
    """What the author of a typed formula asked for: derived values, and what differs by group."""
    if (estimates := explanation.model.estimates) is None:
        return
    if (groups := estimates.groups) is None:
        for own in estimates.common.derived:
            ends = f"{number(own.low)} to {number(own.high)}"
            known = f", with a 95% interval of {ends}" * (ABSENT not in ends)
            yield f"{printable(own.name)} is {number(own.value, 4)}{known}."
        return
    by = names.label(explanation.model.columns[groups.column].name)
    tested = [own for own in groups.variation if own.p_value is not None]
    for differs, verdict in ((True, "Clearly"), (False, "Not clearly")):
        if found := [own.name for own in tested if ((own.p_value or 0) < SIGNIFICANT) == differs]:
            yield f"{verdict} different by {by}: {joined(found)}."


def _inputs(explanation: Explanation, names: Names) -> Iterator[str]:
    model, ranked = explanation.model, list(explanation.influence.itertuples())
    if not ranked:
        yield "The formula is a constant: it uses no input."
        return
    if len(ranked) > 1 and ranked[0].effect > CLEAR_LEAD * ranked[1].effect:
        first, second = (rough(row.effect, names.unit) for row in ranked[:2])
        yield (
            f"The input that matters most is {names.label(ranked[0].Index)}. It typically moves "
            f"the {'probability' if model.classes else 'prediction'} by ±{first}, against "
            f"±{second} for {names.label(ranked[1].Index)}."
        )
    if explanation.sample.has_softmax:
        yield from _classes(explanation, names)
    else:
        for row in ranked[:MOST_INPUTS]:
            yield from _direction(explanation, names, row)
        if mixed := [names.label(r.Index) for r in ranked[:MOST_INPUTS] if r.direction == "mixed"]:
            yield (
                f"{_subject(names)} rises on some rows, and falls on others, with "
                f"{'each of ' * (len(mixed) > 1)}{joined(mixed)}."
            )
        yield from _cycles(explanation, names)
        if weaker := [names.label(row.Index) for row in ranked[MOST_INPUTS:]]:
            yield f"The formula also uses {joined(weaker)}, with less effect."
    if unused := [name for name in own_names(model.columns) if name not in model.used_inputs]:
        yield f"It does not use {joined(map(names.label, unused))}."


def _subject(names: Names) -> str:
    return f"The probability of {names.event}" if names.model.classes else "The prediction"


def _direction(explanation: Explanation, names: Names, row: Any) -> Iterator[str]:
    model, name = explanation.model, names.label(row.Index)
    changes = explanation.changes[explanation.changes["input"] == row.Index]
    odds = model.formula.link == "logistic"
    if changes["level"].notna().any():
        yield from _levels(explanation, names, row.Index, changes)
    elif row.direction in ("rises", "falls") and len(changes):
        change = changes.iloc[0]
        step = step_of(explanation, change)
        amount = change["change"] * step.size
        typical = f", typically by {rough(abs(amount), names.unit)} {step.per}"
        if change["scale"] != "difference":
            typical = f": {step.rise} typically multiplies {'the odds' if odds else 'it'} by "
            typical += ratio(amount)
        # A hinge can be flat on most rows.
        typical = typical if amount else " over a part of its range"
        yield f"{_subject(names)} {row.direction} with {name}{typical}."


def _levels(
    explanation: Explanation, names: Names, name: str, changes: pd.DataFrame
) -> Iterator[str]:
    """The levels that matter most, against a usual one. Those that differ alike go together."""
    model, link = explanation.model, explanation.model.formula.link
    changes = changes[changes["change"].abs() > 1e-9 * changes["change"].abs().max()]
    if changes.empty:
        return
    is_ratio = changes["scale"].iloc[0] != "difference"
    subject = f"the probability of {names.event} is" if model.classes else "the prediction is"
    if link == "logistic":
        subject = f"the odds of {names.event} are" if model.classes else "the odds are"

    def difference(change: float) -> str:
        if is_ratio:
            return f"{ratio(change)} times as high"
        return f"{rough(abs(change), names.unit)} {'lower' if change < 0 else 'higher'}"

    label, reference = names.label(name), names.level(name, changes["reference"].iloc[0])
    levels = [names.level(name, level) for level in changes["level"]]
    if (column := explanation.column(name)).derived == "missing":
        where = f"where {names.label(column.reads)} is missing"
        yield f"T{subject[1:]} {difference(changes['change'].iloc[0])} {where}."
    elif len(column.levels) <= 2:
        change = changes["change"].iloc[0]
        low, high = (reference, levels[0]) if change > 0 else (levels[0], reference)
        than = "as" if is_ratio else "than"
        yield f"Where {label} is {high}, {subject} {difference(abs(change))} {than} for {low}."
    else:
        alike: dict[str, list[str]] = {}
        weights = (changes["change"].abs() * changes["rows"] ** 0.5).to_numpy()
        for place in np.argsort(-weights, kind="stable"):
            alike.setdefault(difference(changes["change"].iloc[place]), []).append(levels[place])
        parts = [f"{text} for {joined(own, 3)}" for text, own in list(alike.items())[:MOST_LEVELS]]
        rest = "; other levels matter less" * (len(alike) > MOST_LEVELS)
        yield f"Against rows where {label} is {reference}, {subject} {'; '.join(parts)}{rest}."


def _classes(explanation: Explanation, names: Names) -> Iterator[str]:
    samples = explanation.sample.at_most(2000).by_class()
    for label, sample in zip(names.classes[:MOST_CLASSES], samples, strict=False):
        places = [_likeliest(sample, names, name) for name in influence(sample).index[:2]]
        yield f"{names.target.label} is most likely {label} where {joined(places)}."


def _likeliest(sample: Sample, names: Names, name: str) -> str:
    """Where along one input a class is most probable."""
    index = [column.name for column in sample.model.columns].index(name)
    values, chances = pd.Series(sample.x[:, index]), sample.prediction
    if levels := names[name].levels:
        best = int(pd.Series(chances).groupby(values).mean().idxmax())
        return f"{names.label(name)} is {[*levels, 'a new level'][best]}"
    middle = np.quantile(values, 0.5, weights=chances + 1e-300, method="inverted_cdf")
    if (column := sample.model.columns[index]).kind == "time":
        return f"{names.label(name)} is about {pd.Timestamp(cells(column, middle)):%Y-%m-%d %H:%M}"
    return f"{names.label(name)} is about {number(middle, 3, names[name].unit)}"


def _cycles(explanation: Explanation, names: Names) -> Iterator[str]:
    """A weak sine in an input that is no series is only a bend."""
    strongest = explanation.influence.head(MOST_INPUTS)
    named = [*explanation.series, *strongest.index[strongest["direction"] == "cycles"]]
    cycles = explanation.cycles[explanation.cycles["input"].isin(named)]
    for row in cycles.head(MOST_CYCLES).itertuples():
        text = f"A cycle of {row.period_text} in {names.label(row.input)}"
        if (cycles["period_text"] == row.period_text).sum() > 1:
            text += f", in constituent {row.constituent},"
        text += f" swings by ±{rough(row.amplitude, names.unit)}"
        text += " on average" * bool(row.modulated)
        if np.isfinite(row.peak):
            is_date = row.peak_text[0].isupper() or row.period > 48
            on = "on" if explanation.column(row.input).origin and is_date else "at"
            text += f", and peaks {on} {row.peak_text}"
        yield text + "."
    if len(weaker := cycles[MOST_CYCLES:]):
        yield f"Weaker cycles: {joined(weaker['period_text'])}."
