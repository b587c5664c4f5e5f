"""Where the formula falls short, in sentences for the top of the page."""

import math
from collections.abc import Iterator

import numpy as np

from srtool.formula.printing.text import printable
from srtool.interpret.explanation import Explanation
from srtool.model.cautions import Cautions
from srtool.model.events import CHANGES_WITH_TIME
from srtool.model.summary import baseline_warnings
from srtool.report.names import Names
from srtool.report.scores import held_out_scores, measure
from srtool.report.wording import joined, percent, score
from srtool.spectrum import LEAST_REPEATS
from srtool.table.names import counted

WEAK = 0.1
# A forecast, or another table, that scores this much below the validation is pointed out.
DROP = 0.2
FEW_ROWS, ROWS_A_CONSTANT = 20, 3


def cautions(explanation: Explanation) -> list[str]:
    parts = (_other_table, _few_rows, _weak_scores, _disagreements)
    return [sentence for part in parts for sentence in part(explanation, Names(explanation.model))]


def falls_short_here(explanation: Explanation) -> bool:
    """Whether the formula does much worse on this table than its validation promised."""
    sample, found = explanation.sample, held_out_scores(explanation.model).get("validation")
    if sample.is_training or sample.explained is None:
        return False
    promised = (found and found.explained) or explanation.model.entry.train_r2
    return sample.explained < max(WEAK, promised - DROP)


def undercovers(explanation: Explanation) -> float | None:
    """The share of the rows inside their 90% interval, if it is clearly too small."""
    by_chance = 2 * math.sqrt(0.9 * 0.1 / len(explanation.sample))
    for row in explanation.prediction_intervals.itertuples():
        if row.level == 0.9 and row.covered < 0.9 - max(0.05, by_chance):
            return row.covered + 1e-12
    return None


def _other_table(explanation: Explanation, names: Names) -> Iterator[str]:
    model, sample = explanation.model, explanation.sample
    if falls_short_here(explanation):
        worse = "no better than their own mean" if (sample.explained or 0) <= 0 else "poorly"
        yield (
            f"It predicts the {counted(len(sample), 'row')} of this table {worse}: "
            f"its {measure(model)} on them is {score(sample.explained)}."
        )
    if covered := undercovers(explanation):
        yield f"Only {percent(round(covered, 6))} of these rows are inside their 90% intervals."
    if not sample.is_training:
        (found := Cautions(model)).add(explanation.frame.iloc[sample.rows])
        yield from map(printable, found.notices())


def _few_rows(explanation: Explanation, names: Names) -> Iterator[str]:
    model = explanation.model
    constants = len(model.formula.free)
    if 0 < model.rows_used < max(FEW_ROWS, ROWS_A_CONSTANT * constants):
        yield (
            f"It rests on only {counted(model.rows_used, 'row')}, for "
            f"{counted(constants, 'fitted constant')}. Its scores are rough, and other forms may "
            "fit as well."
        )


def _weak_scores(explanation: Explanation, names: Names) -> Iterator[str]:
    model = explanation.model
    scores = held_out_scores(model)
    validation, forecast = scores.get("validation"), scores.get("forecast")
    name = measure(model)
    if validation is None or (share := validation.explained) is None:
        yield "The formula was not validated, and its training score flatters it."
        return
    ahead = forecast.explained if forecast else None
    if share < WEAK:
        little = "little" + " or nothing" * (share < WEAK / 4)
        yield f"The formula explains {little} of held-out rows: {name} {score(share)}."
    if forecast and ahead is not None and ahead < max(share - DROP, min(share, WEAK)):
        yield (
            f"It fills gaps better than it forecasts: on {printable(forecast.method)}, "
            f"{name} is {score(ahead)}."
        )
    if forecast is None and any(entry.forecast for entry in model.front):
        yield "Its score is for filling gaps. How well it forecasts was not measured."
    if validation.without_wild is not None:
        yield (
            "The fit set a few outliers aside, and does not predict them. Without them, "
            f"{name} on held-out rows is {score(validation.without_wild.explained)}."
        )
    yield from baseline_warnings(model)


def _disagreements(explanation: Explanation, names: Names) -> Iterator[str]:
    for name, peaks in explanation.missed_peaks.groupby("input", sort=False):
        is_slow = peaks["repeats"] < LEAST_REPEATS - 0.25
        for row in peaks[is_slow].itertuples():
            yield (
                f"The formula misses a slow cycle or swing of about {row.period_text} in "
                f"{names.label(name)}, with {percent(row.share)} of the residual's variance. "
                "The record is too short to show whether it repeats."
            )
        if len(peaks := peaks[~is_slow]):
            yield (
                f"The formula misses {'a cycle' if len(peaks) == 1 else 'cycles'} of "
                f"{joined(peaks['period_text'])} in {names.label(name)}, with "
                f"{percent(peaks['share'].sum())} of the residual's variance."
            )
    sample, model = explanation.sample, explanation.model
    yield from (notice for notice in model.notices if CHANGES_WITH_TIME in notice and model.events)
    if sample.censored is not None and sample.censored.any() and not model.events:
        rows = counted(int(np.count_nonzero(sample.censored)), "row")
        yield f"The plots draw {rows} at a detection limit; the true values lie beyond it."
    if explanation.model.estimates and explanation.model.estimates.rivals:
        yield "Other values of the constants fit equally well: see Data and assumptions."
    if poor := [row.Index for row in explanation.derivatives.itertuples() if row.verdict == "poor"]:
        yield f"The data disagrees with the formula's slope along {joined(map(names.label, poor))}."
