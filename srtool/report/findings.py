"""What the formula says, in a few sentences for the top of the page."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from srtool.columns import own_names
from srtool.formula.printing.text import printable
from srtool.interpret.contrasts import value_text
from srtool.interpret.explanation import Explanation
from srtool.interpret.influence import influence
from srtool.interpret.sample import FEW_ROWS, Sample
from srtool.model.estimate_lines import SIGNIFICANT
from srtool.report.cautions import WEAK, falls_short_here
from srtool.report.clinical import Judged
from srtool.report.effects import Effect, provenance, sentence
from srtool.report.names import Names
from srtool.report.scores import held_out_scores, scatter
from srtool.report.wording import ABSENT, interval, joined, number, percent, rough, score
from srtool.table.names import counted

MOST_INPUTS, MOST_CYCLES, MOST_CLASSES = 5, 3, 6
# An input matters most only if its effect is this many times the next one's.
CLEAR_LEAD = 1.15


def findings(explanation: Explanation, effects: list[Effect], clinical: Judged | None) -> list[str]:
    names = Names(explanation.model)
    return [
        *(f"{printable(own.title)}: {own.text}." for own in explanation.model.effects),
        *_accuracy(explanation, names),
        *([clinical.finding] if explanation.model.events and clinical else []),
        *_estimates(explanation, names),
        *_inputs(explanation, names, effects),
    ]


def _accuracy(explanation: Explanation, names: Names) -> Iterator[str]:
    model, sample = explanation.model, explanation.sample
    found = held_out_scores(model).get("validation")
    if found and (share := found.explained) is not None and share >= WEAK:
        text = f"On held-out rows, it explains {percent(share)} of the {scatter(model)} of "
        text += f"{names.target.label}."
        if found.checks and "AUC" in found.measures:
            rows = np.sum(found.checks.confusion, axis=1)
            text += (
                f" It gives {percent(found.measures['accuracy'])} the right class, against "
                f"{percent(rows.max() / rows.sum())} for always the commonest, with an AUC of "
                f"{score(found.measures['AUC'])}."
            )
        yield text
    if (
        not sample.is_training
        and sample.explained is not None
        and not falls_short_here(explanation)
    ):
        rows, here = counted(len(sample), "row"), percent(sample.explained)
        yield f"On the {rows} of this table, it explains {here} of the {scatter(model)}."


def _estimates(explanation: Explanation, names: Names) -> Iterator[str]:
    """What the author of a typed formula asked for: derived values, and what differs by group."""
    if (estimates := explanation.model.estimates) is None:
        return
    if (groups := estimates.groups) is None:
        for own in estimates.common.derived:
            ends = interval(own.low, own.high)
            known = f", with a 95% interval of {ends}" * (ABSENT not in ends)
            yield f"{printable(own.name)} is {number(own.value, 4)}{known}."
        return
    by = names.label(explanation.model.columns[groups.column].name)
    tested = [own for own in groups.variation if own.p_value is not None]
    for differs, verdict in ((True, "Clearly"), (False, "Not clearly")):
        if found := [own.name for own in tested if ((own.p_value or 0) < SIGNIFICANT) == differs]:
            yield f"{verdict} different by {by}: {joined(found)}."


def _inputs(explanation: Explanation, names: Names, effects: list[Effect]) -> Iterator[str]:
    model, ranked = explanation.model, list(explanation.influence.itertuples())
    if not ranked:
        yield "The formula is a constant: it uses no input."
        return
    if len(ranked) > 1 and ranked[0].effect > CLEAR_LEAD * ranked[1].effect:
        yield f"The input that matters most is {names.label(ranked[0].Index)}."
    said = ""
    if explanation.sample.has_softmax:
        yield from _classes(explanation, names)
    else:
        for name in explanation.influence.index[:MOST_INPUTS]:
            yield from _cycles(explanation, names, name)
            own = [effect for effect in effects if effect.input == name]
            # An adjusted effect has been stated already, with a better interval.
            if own and name not in (effect.input for effect in model.effects):
                yield (said := sentence(own, names))
        if weaker := [names.label(row.Index) for row in ranked[MOST_INPUTS:]]:
            yield f"The formula also uses {joined(weaker)}, with less effect."
    for offset in model.formula.offsets:
        size, column = float(np.std(offset.values)), model.columns[offset.index]
        label = "value of " * (column.kind != "category") + names.label(column.name)
        yield (
            f"Each {label} has an offset of its own, typically ±{rough(size, names.sum_unit)}. "
            "A new one gets none."
        )
    used = own_names(model.columns, [i for formula in model.entry.formulas for i in formula.inputs])
    if widening := [name for name in used if name not in model.used_inputs]:
        yield f"Only its centiles depend on {joined(map(names.label, widening))}."
    if unused := [name for name in own_names(model.columns) if name not in used]:
        yield f"It does not use {joined(map(names.label, unused))}."
    if said and (note := provenance(explanation)):
        yield note


def _classes(explanation: Explanation, names: Names) -> Iterator[str]:
    samples = explanation.sample.at_most(FEW_ROWS).by_class()
    for label, sample in zip(names.classes[:MOST_CLASSES], samples, strict=False):
        places = [_likeliest(sample, names, name) for name in influence(sample, 1000).index[:2]]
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
        return f"{names.label(name)} is about {value_text(column, middle)}"
    return f"{names.label(name)} is about {number(middle, 3, names[name].unit)}"


def _cycles(explanation: Explanation, names: Names, name: str) -> Iterator[str]:
    cycles = explanation.cycles[explanation.cycles["input"] == name]
    for row in cycles.head(MOST_CYCLES).itertuples():
        text = f"A cycle of {row.period_text} in {names.label(name)}"
        text += f" swings by ±{number(row.amplitude, 3, names.unit)}"
        text += " on average" * bool(row.modulated)
        if np.isfinite(row.peak):
            is_date = row.peak_text[0].isupper() or row.period > 48
            on = "on" if explanation.column(row.input).origin and is_date else "at"
            text += f", and peaks {on} {row.peak_text}"
        yield text + "."
    if len(weaker := cycles[MOST_CYCLES:]):
        yield f"Weaker cycles: {joined(weaker['period_text'])}."
