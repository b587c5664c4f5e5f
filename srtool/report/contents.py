"""Which sections and plots a page has. One with nothing to show is left out."""

from typing import Any

import numpy as np
import pandas as pd

from srtool.interpret.curves import FEW_VALUES, group_of
from srtool.interpret.explanation import Explanation
from srtool.interpret.frequencies import is_series
from srtool.interpret.responses import turns_along
from srtool.model.estimate_lines import estimate_tables
from srtool.model.terms import terms
from srtool.report.clinical import Judged
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS

# These bound the page's size and the time to draw it. The tables are not cut.
MOST_PLOTTED_INPUTS, MOST_SERIES, MOST_FOLDED = 6, 2, 3
# Over more turns than this, the record and its folded cycles show the shape better.
MOST_TURNS = 25


def choose(explanation: Explanation, clinical: Judged | None) -> dict[str, Any]:
    model, sample = explanation.model, explanation.sample
    strongest = list(explanation.influence.index[:MOST_PLOTTED_INPUTS])
    series = explanation.series[:MOST_SERIES]
    curve, caption = _curve(explanation)
    in_terms = [name for name in strongest if name in model.required_inputs]
    shaped = [name for name in in_terms if not _has_many_turns(explanation, name)]
    is_score = model.levels or model.events
    if len(model.formula.inputs) == 1 and curve and not is_score:
        shaped = []
    estimates = estimate_tables(model)
    has_cycles = len(explanation.cycles) or len(explanation.missed_peaks)
    has_time = any(explanation.column(name).origin for name in series)
    sections = {
        "effect": ("Adjusted effect", model.effects),
        "centiles": ("Centiles", model.entry.centiles),
        "levels": ("Levels", model.levels),
        "fit": ("Fit", (sample.y is not None or curve or series) and not is_score),
        "clinical": ("Survival" if model.events else "Clinical scores", clinical),
        "ask": ("Try it", True),
        "responses": ("Effects", shaped or len(explanation.changes)),
        "constants": ("Constants", model.n_constants),
        "contributions": ("Contributions", sample.constituents and len(terms(model.formula)) > 1),
        "front": ("Other sizes", len(model.front) > 1),
        "data": ("Data and assumptions", True),
        "derivatives": ("Derivatives", explanation.comparisons),
        "frequencies": ("Frequencies", has_cycles or has_time),
        "lineage": ("Lineage", model.is_searched and model.entry.lineage),
        "stability": ("Stability", model.stability),
    }
    return {
        "sections": {section: title for section, (title, shown) in sections.items() if shown},
        "judged": clinical,
        "strongest": strongest,
        "series": series,
        "shaped": shaped,
        "curve": curve,
        "curve_caption": caption,
        "by_group": _by_group(explanation),
        "folded": _folded_cycles(explanation),
        "estimates": estimates,
    }


def _curve(explanation: Explanation) -> tuple[list[str], str]:
    """With one or two inputs: the one to draw along, any that gets a few lines, and a caption."""
    model, sample, names = explanation.model, explanation.sample, Names(explanation.model)
    ranked = list(dict.fromkeys(explanation.column(n).reads for n in explanation.influence.index))
    numbers = [name for name in ranked if explanation.column(name).kind != "category"]
    numbers = [name for name in numbers if name in model.required_inputs]
    if len(ranked) > 2 or not numbers or sample.has_softmax:
        return [], ""

    def has_few_values(name: str) -> bool:
        return len(np.unique(sample.x[:, explanation.index_of(name)])) <= FEW_VALUES

    along = min(numbers, key=has_few_values)
    caption = f"The {'data and the ' * (sample.y is not None)}fitted curve"
    if len(model.used_inputs) == 1:
        return [along], f"{caption}."
    second = next(name for name in ranked if name != along)
    has_blanks = np.isnan(sample.x[:, explanation.index_of(second)]).any()
    has_many_levels = len(_levels(explanation, second)) > len(COLOURS)
    if has_blanks or has_many_levels or _has_many_turns(explanation, along):
        return [along], f"{caption}, at a typical {names.label(second)}."
    if second not in numbers or has_few_values(second):
        return [along, second], f"{caption}, by {names.label(second)}."
    return [along, second], (
        f"{caption} at a low, a middle and a high {names.label(second)}. "
        "Each row has the colour of the nearest."
    )


def _levels(explanation: Explanation, name: str) -> np.ndarray:
    """None, for a number that names no groups."""
    sample, index = explanation.sample, explanation.index_of(name)
    has_levels = explanation.column(name).kind == "category" or index == group_of(sample)
    return np.unique(sample.x[:, index]) if has_levels else np.empty(0)


def _by_group(explanation: Explanation) -> tuple[str, str] | None:
    """The strongest number that moves within the groups, and the input that names those."""
    sample, group = explanation.sample, group_of(explanation.sample)
    if group is None or sample.has_softmax:
        return None
    for name in explanation.influence.index:
        column, values = explanation.column(name), sample.x[:, explanation.index_of(name)]
        is_number = column.kind != "category" and not column.source
        moves = pd.Series(values).groupby(sample.x[:, group]).nunique().median() > 2
        if is_number and moves and not _has_many_turns(explanation, name):
            return name, explanation.model.columns[group].name
    return None


def _has_many_turns(explanation: Explanation, name: str) -> bool:
    return turns_along(explanation.sample, explanation.index_of(name)) > MOST_TURNS


def _folded_cycles(explanation: Explanation) -> list[Any]:
    """The cycles of a series that come round often enough to average, less their harmonics."""
    kept: list[Any] = []
    for row in explanation.cycles.sort_values("period", ascending=False).itertuples():
        ratios = [other.period / row.period for other in kept if other.input == row.input]
        is_harmonic = any(ratio < 6.5 and abs(ratio - round(ratio)) < 0.01 for ratio in ratios)
        is_daily = explanation.column(row.input).kind == "time_of_day"
        comes_round = row.repeats >= (0.99 if is_daily else 2)
        if comes_round and not is_harmonic:
            kept += [row] * is_series(explanation.sample, explanation.index_of(row.input))
    return kept[:MOST_FOLDED]
