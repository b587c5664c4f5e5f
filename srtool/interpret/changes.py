"""What a change in one input does, while the others stay as observed."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from srtool.columns import Column, level_name
from srtool.formula.cycles import true_cycles
from srtool.formula.expression import Call, Node, Number, Softmax, add, inputs_of, negated, rewrite
from srtool.formula.printing.digits import number_text, round_to
from srtool.interpret.curves import cells
from srtool.interpret.responses import is_logarithmic
from srtool.interpret.sample import Sample
from srtool.model.model import Model

ROWS, MOST_CELLS = 300, 20_000
# A low, a middle and a high value of an input.
QUANTILES = (0.1, 0.5, 0.9)
# An effect is given apart for each of this many levels of another input, at most.
MOST_STRATA = 6
ROUNDING = 1e-7
COLUMNS = [
    *("input", "class", "reference_class", "level", "rows", "reference", "doubling"),
    *("where", "where_level", "averaged", "scale", "change", "low", "high", "in_formula"),
]


class Contrast(NamedTuple):
    """The outcome `after` less that `before`, over the `length` of the step between them."""

    before: float
    after: float
    length: float = 1.0
    is_slope: bool = False
    doubling: bool = False


@np.errstate(all="ignore")
def changes(sample: Sample) -> pd.DataFrame:
    """One row a contrast, with its 95% confidence interval from `low` to `high`.

    An input that acts in a straight line has the change for a rise of 1, or for a `doubling`. Any
    other has each `level`, or a low and a high value, against a `reference`: its commonest or its
    median. Cycles are left out. If other inputs alter the change, the one that does so most is
    `where`, with a row for each `where_level`; over any that remain, the change is `averaged`.

    The `scale` is a "difference", a "log ratio" or a "log odds ratio", whose exponential is
    `ratio`. Of several classes, each `class` has its odds against the `reference_class`. On the
    rows of a search, `change` is from a refit without shrinkage, and `in_formula` is the formula's.
    """
    model, formula, rows = sample.model, sample.model.formula, list[dict]()
    is_logged = bool(formula.link or model.classes[2:]) or has_logged_value(model)
    on_logs = not is_logged and is_logarithmic(sample.prediction)
    scale = "log ratio" if is_logged or on_logs else "difference"
    scale = "log odds ratio" if formula.link == "logistic" or sample.has_softmax else scale
    cycles = true_cycles(formula, model.columns)
    for classes, node in _sums(sample):
        for index in sorted(inputs_of(node).intersection(formula.term_inputs) - {sample.fitted_by}):
            outcome = _without(node, {cycle.node for cycle in cycles if cycle.input == index})
            rows += (
                {"input": model.columns[index].name, **classes, "scale": scale, **row}
                for row in _rows(sample, index, Call("log", outcome) if on_logs else outcome)
            )
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"change": float})
    return table.assign(ratio=np.exp(table["change"].where(table["scale"] != "difference")))


def has_logged_value(model: Model) -> bool:
    """Whether the formula's value is itself a logarithm, as a risk is of a hazard."""
    return model.family.needs_intercept


def _sums(sample: Sample) -> Iterator[tuple[dict[str, str], Node]]:
    formula, labels = sample.model.formula, list(map(level_name, sample.model.classes))
    if not isinstance(formula.expression, Softmax):
        body = formula.body if sample.model.family.ratio_sign > 0 else negated(formula.body)
        yield {"class": labels[1], "reference_class": labels[0]} if labels else {}, body
        return
    scores = formula.expression.scores
    base = min(range(len(scores)), key=lambda n: len(inputs_of(scores[n])))
    for n in range(len(scores)):
        if n != base:
            odds = add(scores[n], negated(scores[base]))
            yield {"class": labels[n], "reference_class": labels[base]}, odds


def _without(node: Node, waves: set) -> Node:
    return rewrite(node, lambda part: Number(0.0) if part in waves else part) if waves else node


def _rows(sample: Sample, index: int, outcome: Node) -> Iterator[dict]:
    formula, columns, wald = sample.model.formula, sample.model.columns, sample.unshrunk
    some = sample.at_most(min(ROWS, 1 + MOST_CELLS // (1 + len(columns[index].levels))))
    if not (contrasts := _contrasts(sample, some, index, outcome)):
        return
    before, after, lengths = np.array([own[:3] for own in contrasts]).T

    def grid(other: int, values: np.ndarray) -> np.ndarray:
        """The rows before and after, at each value of another input, for each contrast."""
        x = np.tile(some.x, (2, len(values), len(contrasts), 1, 1))
        x[..., other] = values[:, None, None]
        x[..., index] = np.array([before, after])[:, None, :, None]
        return x.reshape(-1, x.shape[-1])

    def rises(outputs: np.ndarray) -> np.ndarray:
        both = outputs.reshape(*outputs.shape[:-1], 2, -1, len(contrasts), len(some))
        old, new = np.moveaxis(both, -4, 0)
        return np.nan_to_num(new - old, posinf=0, neginf=0) / lengths[:, None]

    def means(outputs: np.ndarray) -> np.ndarray:
        return rises(outputs) @ some.counts / some.counts.sum()

    plain = rises(formula.evaluate(grid(index, before[:1]), outcome))
    if not (least := ROUNDING * np.abs(plain).max()):
        return
    where, strata, most = index, before[:1], least
    for other in formula.term_inputs if np.ptp(plain, axis=2).max() > least else ():
        if other != index and len(values := _strata(sample, other)):
            spread = np.ptp(means(formula.evaluate(grid(other, values), outcome)), axis=0).max()
            if spread > most:
                where, strata, most = other, values, spread
    is_averaged = np.ptp(rises(formula.evaluate(grid(where, strata), outcome)), axis=2) > least
    some = some if is_averaged.any() else some.at_most(1)
    own = found = means(formula.evaluate(x := grid(where, strata), outcome))
    margins = own * np.nan
    if wald:
        found = means(wald.formula.evaluate(x, outcome))
        margins = wald.critical_value() * wald.combined(outcome, x, means)
    for (n, contrast), (k, value) in product(enumerate(contrasts), enumerate(strata)):
        change, margin = found[k, n], margins[k, n]
        row = {"change": change, "low": change - margin, "high": change + margin}
        row |= {"in_formula": own[k, n], "averaged": is_averaged[k, n], "rows": len(sample)}
        if not contrast.is_slope:
            row["reference"], row["level"] = (_text(columns[index], v) for v in contrast[:2])
            row["rows"] = max(int(np.sum(sample.x[:, index] == contrast.after)), 1)
        if where != index and np.ptp(own[:, n]) > least:
            row |= {"where": columns[where].name, "where_level": _text(columns[where], value)}
        elif k:
            continue
        if abs(own[k, n]) <= least:
            row |= dict.fromkeys(("change", "low", "high", "in_formula"), 0.0)
        yield row | {"doubling": contrast.doubling}


def _contrasts(sample: Sample, some: Sample, index: int, outcome: Node) -> list[Contrast]:
    column, known = sample.model.columns[index], sample.x[np.isfinite(sample.x[:, index]), index]
    values, counts = np.unique(known, return_counts=True)
    if column.kind == "category" or (len(values) <= 2 and column.origin is None):
        base = values[counts.argmax() if column.kind == "category" else 0]
        return [Contrast(base, value) for value in values if value != base]
    probes = np.unique(np.quantile(values, np.linspace(0, 1, 9)))
    x = np.tile(some.x, (len(probes), 1))
    x[:, index] = probes.repeat(len(some))
    rises = np.diff(sample.model.formula.evaluate(x, outcome).reshape(len(probes), -1), axis=0)
    for doubling, places in ((False, probes), (True, np.log2(probes))):
        slopes = rises / np.diff(places)[:, None]
        is_known = len(slopes) and np.isfinite(places).all()
        if is_known and np.ptp(slopes, axis=0).max() <= ROUNDING * np.abs(slopes).max():
            return [Contrast(probes[0], probes[-1], np.ptp(places), True, doubling)]
    low, middle, high = _typical(known)
    ends = {low, high} - {middle} or {values[0], values[-1]} - {middle}
    return [Contrast(middle, end) for end in sorted(ends)]


def _strata(sample: Sample, index: int) -> np.ndarray:
    """The values at which this input is held: none if it has many levels, or is a time."""
    column, values = sample.model.columns[index], sample.x[np.isfinite(sample.x[:, index]), index]
    levels = np.unique(values)
    if column.kind == "number" and len(levels) > 3:
        return np.unique(_typical(values)[::2])
    return levels if len(levels) <= MOST_STRATA and column.origin is None else levels[:0]


def _typical(values: np.ndarray) -> list[float]:
    """With no more digits than tell them apart, so that they are exact as they are printed."""
    found = np.quantile(values, QUANTILES, method="nearest").tolist()
    is_close = (found[2] - found[0] or np.inf) * np.array([0.02, 0.01, 0.02])
    return [
        next(r for n in range(2, 18) if abs((r := round_to(v, n)) - v) <= min(most, abs(v) / 20))
        for v, most in zip(found, is_close, strict=True)
    ]


def _text(column: Column, value: float) -> str:
    if column.kind == "time":
        return f"{pd.Timestamp(cells(column, value)):%Y-%m-%d %H:%M}"
    return str(cells(column, value)) if column.kind == "category" else number_text(float(value))
