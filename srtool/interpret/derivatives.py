"""The formula's partial derivatives, beside those that the data gives without it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from srtool.formula.expression import Input, Node, Number, inputs_of, rewrite, walk
from srtool.formula.formula import Formula
from srtool.formula.printing.digits import round_to
from srtool.formula.printing.text import node_text
from srtool.formula.slopes import slope, slopes
from srtool.interpret.frequencies import series_inputs
from srtool.interpret.responses import is_logarithmic
from srtool.interpret.sample import FEW_ROWS, MOST_ROWS, Sample
from srtool.interpret.smoother import Coordinate, Smoother
from srtool.interpret.symbolic_slope import symbolic_slope
from srtool.model.terms import inner_sum, is_inside
from srtool.spectrum import Periodogram

COMPARED_ROWS = 300
LEAST_ROWS, LEAST_VALUES, MOST_LEVELS = 12, 4, 100
COLLINEAR_R2 = 0.99
# Limits on the typical difference between two slopes, as a share of the typical slope.
GOOD_GAP, FAIR_GAP = 0.25, 0.5
FAIR_R2 = 0.5
MEANS = ["mean_formula", "mean_data"]
AGREEMENT = [*MEANS, "r2", "correlation", "gap", "verdict", "reason"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Slopes along one input on the rows `x`. The data's are NaN if there is a `reason`.

    `period` is the shortest cycle that the data itself shows along this input, if any. `means` has
    the formula's mean slope over all rows, not only these, and under each number a constituent's.
    """

    index: int
    x: np.ndarray
    formula: np.ndarray
    data: np.ndarray
    data_error: np.ndarray
    reason: str | None = None
    period: float | None = None
    by_constituent: dict[int, np.ndarray] = field(default_factory=dict)
    means: dict[int | None, float] = field(default_factory=dict)


def compare_slopes(sample: Sample) -> list[Comparison]:
    """For each numeric input of the formula, at observed rows, so that no other input moves."""
    model, some = sample.model, sample.at_most(FEW_ROWS)
    formula = model.formula
    numbers = [index for index in formula.term_inputs if _has_slope(sample, index)]
    reasons = {index: _obstacle(some, index) for index in numbers}
    coordinates: list[Coordinate] = []
    if some.y is not None and None in reasons.values():
        coordinates = _coordinates(sample, some)
        smoother = Smoother(coordinates, some.x, some.y, some.weights, some.prediction)
    found, rows, many = [], some.at_most(COMPARED_ROWS).x, sample.at_most(MOST_ROWS)
    for index, reason in reasons.items():
        # At its ends the data sees a slope from one side only.
        low, high = np.quantile(rows[:, index], [0.02, 0.98])
        x = rows if reason else rows[(rows[:, index] >= low) & (rows[:, index] <= high)]
        x = x[np.isfinite(slope(formula, x, Input(index)))]
        own = slope(formula, x, Input(index))
        data = error = np.full(len(x), np.nan)
        if reason is None:
            estimate, deviation, probed = smoother.slopes(x, index)
            if _typical(deviation) > FAIR_GAP * max(_typical(estimate), _typical(own)):
                reason = "the rows are too sparse or too noisy to show a slope this small"
            elif (
                _typical(probed - own)
                > FAIR_GAP * _typical(estimate)
                > 2 * _typical(probed - estimate)
            ):
                reason = "a smooth surface through these rows cannot follow a slope this sharp"
            else:
                data, error = estimate, deviation
        parts = {n: p for n, p in sample.constituents.items() if index in inputs_of(p)}
        means = {n: _mean_slope(many, index, part) for n, part in [(None, None), *parts.items()]}
        by_part = {number: _slope(formula, x, index, part) for number, part in parts.items()}
        periods = [c.scale for c in coordinates if c.index == index and c.kind == "cycle"]
        period = periods[0] if periods else None
        found.append(Comparison(index, x, own, data, error, reason, period, by_part, means))
    return found


def _has_slope(sample: Sample, index: int) -> bool:
    column = sample.model.columns[index]
    return column.kind != "category" and column.source is None and not sample.has_softmax


def _slope(formula: Formula, x: np.ndarray, index: int, part: Node | None) -> np.ndarray:
    """The prediction's slope, or as much of it as comes through one constituent."""
    if part is None or not (formula.link or is_inside(formula)):
        return slope(formula, x, Input(index), part)
    return slope(formula, x, inner_sum(formula)) * slope(formula, x, Input(index), part)


def _mean_slope(rows: Sample, index: int, part: Node | None) -> float:
    """A cycle's slopes nearly cancel, so a few hundred rows cannot give their mean."""
    known = np.isfinite(found := _slope(rows.model.formula, rows.x, index, part))
    return float(np.average(found[known], weights=rows.counts[known])) if known.any() else np.nan


def printed_slope(sample: Sample, index: int, node: Node | None = None) -> Node:
    """The symbolic derivative, with the numbers that differentiation made cut to four digits."""
    formula = sample.model.formula
    own = set(walk(formula.expression))

    def shorten(node: Node) -> Node:
        is_new = isinstance(node, Number) and node not in own
        return Number(round_to(node.value, 4)) if is_new and isinstance(node, Number) else node

    return rewrite(symbolic_slope(formula, index, node), shorten)


def agreement_by_input(sample: Sample, comparisons: list[Comparison]) -> pd.DataFrame:
    """One row an input: its `derivative` as text, and how well the data agrees.

    `gap` is the root-mean-square difference of the two slopes over that of the data's slope. `r2`
    and `correlation` compare their shapes, so they are NaN where a slope is the same everywhere.
    The `verdict` comes from `gap` and `r2`, and `reason` says why there is none. The formula's
    mean slope has a 95% confidence interval from `mean_low` to `mean_high`.
    """
    model, some = sample.model, sample.at_most(FEW_ROWS)

    def means(formula: Formula) -> np.ndarray:
        found = slopes(formula, some.x, [Input(c.index) for c in comparisons])
        return np.average(np.nan_to_num(found, posinf=0, neginf=0), axis=0, weights=some.counts)

    margins = sample.wald.margins(means) if sample.wald and comparisons else np.nan
    rows = [
        {
            "input": model.columns[c.index].name,
            "derivative": node_text(model.formula, printed_slope(sample, c.index), model.columns),
            **_agreement(c.formula, c.means[None], c.data, c.data_error, c.reason),
        }
        for c in comparisons
    ]
    table = pd.DataFrame(rows, columns=["input", "derivative", *AGREEMENT]).set_index("input")
    return table.assign(
        mean_low=table.mean_formula - margins, mean_high=table.mean_formula + margins
    )


def agreement_by_constituent(sample: Sample, comparisons: list[Comparison]) -> pd.DataFrame:
    """The same for each constituent, against the data's slope less that of all the others."""
    rows = []
    for c in comparisons:
        for number, own in c.by_constituent.items():
            reason, others = c.reason, c.formula - own
            blur = max(_typical(c.data_error), min(_typical(others), _typical(c.data - c.formula)))
            if reason is None and len(c.by_constituent) > 1 and _typical(own) < blur:
                reason = "its slope is too small to tell apart from those of the others"
            found = _agreement(own, c.means[number], c.data - others, c.data_error, reason)
            rows.append(
                {"constituent": number, "input": sample.model.columns[c.index].name} | found
            )
    table = pd.DataFrame(rows, columns=["constituent", "input", *AGREEMENT])
    return table.sort_values("constituent", kind="stable", ignore_index=True)


def _typical(values: np.ndarray) -> float:
    """The root mean square, at any magnitude."""
    return float(np.hypot.reduce(values, initial=0.0) / np.sqrt(len(values) or 1))


def _agreement(
    own: np.ndarray, mean: float, data: np.ndarray, error: np.ndarray, reason: str | None
) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(AGREEMENT, np.nan)
    found |= {"mean_formula": mean, "verdict": "unknown", "reason": reason}
    if reason:
        return found
    difference, variation = _typical(own - data), _typical(data - data.mean())
    gap = difference / _typical(data)
    own_varies = _typical(own - own.mean()) > 1e-6 * _typical(own)
    if variation > max(1.5 * _typical(error), 0.01 * _typical(data)):
        found["r2"] = 1 - (difference / variation) ** 2
        if own_varies:
            found["correlation"] = np.corrcoef(own / _typical(own), data / variation)[0, 1]
    # A difference within the data's own error is no evidence against the formula.
    is_fair = gap < FAIR_GAP or found["r2"] > FAIR_R2 or difference < 1.5 * _typical(error)
    verdict = "good" if gap < GOOD_GAP else "fair" if is_fair else "poor"
    # The compared rows tell only how far the data's mean slope is from the formula's.
    found["mean_data"] = mean + (data - own).mean()
    return found | {"gap": gap, "verdict": verdict}


def _obstacle(sample: Sample, index: int) -> str | None:
    """Why the data cannot give the slope along this input, whatever its noise."""
    columns = sample.model.columns
    if sample.y is None:
        return "the data does not hold the target"
    if len(sample) < LEAST_ROWS:
        return f"{len(sample)} rows are too sparse"
    if sample.model.classes:
        return "a yes or no shows little of the slope of its probability"
    if not sample.model.family.estimates_target:
        return "the formula's value is not on the target's scale"
    if not np.ptp(sample.y):
        return "the target does not vary"
    if (values := len(np.unique(sample.x[:, index]))) < LEAST_VALUES:
        return f"the input takes only {values} value{'s' * (values > 1)}, which is too sparse"
    others = [other for other in sample.model.formula.term_inputs if other != index]
    others = [other for other in others if len(columns[other].levels) <= MOST_LEVELS]
    groups = [[other] for other in others] + [others] * (len(others) > 1)
    for group in groups:
        if _is_determined(sample, index, group):
            names = columns[group[0]].name if len(group) == 1 else "the other inputs"
            return f"it is collinear with {names}, so it never changes alone"
    return None


def _is_determined(sample: Sample, index: int, others: list[int]) -> bool:
    """Whether levels and cubics of the others give this input, in values or in ranks."""
    values = sample.x[:, [index, *others]]
    for x in (values, pd.DataFrame(values).rank().to_numpy()):
        own, *rest = ((x - x.mean(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-300)).T
        basis = [np.ones(len(own))]
        for other, z in zip(others, rest, strict=True):
            is_category = sample.model.columns[other].kind == "category"
            basis += [z == level for level in np.unique(z)] if is_category else [z, z**2, z**3]
        design = np.column_stack(basis)
        fit, _, rank, _ = np.linalg.lstsq(design, own)
        unexplained = np.sum((own - design @ fit) ** 2) / max(len(own) - rank, 1)
        if rank < len(own) and unexplained < (1 - COLLINEAR_R2) * own.var():
            return True
    return False


def _coordinates(sample: Sample, some: Sample) -> list[Coordinate]:
    """The formula's inputs, and the phases of the cycles that the data itself shows in them."""
    found, series = [], series_inputs(sample)
    for index in sample.model.formula.inputs:
        column, values = sample.model.columns[index], some.x[:, index]
        is_group = index not in sample.model.formula.term_inputs
        if column.kind == "category" or is_group or not np.ptp(values):
            found.append(Coordinate(index, "category"))
        elif is_logarithmic(values):
            found.append(Coordinate(index, "logarithm", np.log(values).std()))
        else:
            found.append(Coordinate(index, "number", np.ptp(values) / 3.5))
        has_cycles = index in series and column.kind != "time_of_day" and not is_group
        if has_cycles and sample.y is not None:
            periods: list[float] = []
            for peak in Periodogram(sample.x[:, index], sample.weights).peaks(sample.y, 3):
                # A cycle's phase already tells its harmonics.
                ratios = np.array(periods) / peak.period
                if not (np.abs(ratios / np.maximum(ratios.round(), 1) - 1) < 0.01).any():
                    periods.append(peak.period)
            found += [Coordinate(index, "cycle", period) for period in periods]
    return found
