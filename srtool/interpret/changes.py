"""What a change in one input does, while the others stay as observed."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from srtool.columns import level_name
from srtool.formula.cycles import true_cycles
from srtool.formula.expression import Call, Node, Number, Softmax, add, inputs_of, negated, rewrite
from srtool.interpret.contrasts import ROUNDING, contrasts, round_quantiles, value_text
from srtool.interpret.responses import is_logarithmic
from srtool.interpret.sample import Sample

ROWS, MOST_CELLS = 300, 20_000
# An effect is given apart for each of this many levels of another input, at most.
MOST_STRATA = 6
COLUMNS = [
    *("input", "class", "reference_class", "level", "rows", "reference", "doubling"),
    *("where", "where_level", "averaged", "scale", "change", "low", "high", "in_formula"),
]


@np.errstate(all="ignore")
def changes(sample: Sample) -> pd.DataFrame:
    """One row a contrast, with its 95% confidence interval from `low` to `high`.

    An input that acts in a straight line has the change for a rise of 1, or for a `doubling`. Any
    other has each `level`, or a low and a high value, against a `reference`: see `contrasts`.
    Cycles are left out. If other inputs alter the change, the one that does so most is `where`,
    with a row for each `where_level`; over any that remain, the change is `averaged`.

    The `scale` is a "difference", a "log ratio" or a "log odds ratio", whose exponential is
    `ratio`. Of several classes, each `class` has its odds against the `reference_class`. On the
    rows of a search, `change` is from a refit without shrinkage, and `in_formula` is the formula's.
    """
    model, formula, rows = sample.model, sample.model.formula, list[dict]()
    is_logged = bool(formula.link or model.classes[2:]) or model.family.needs_intercept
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


def _sums(sample: Sample) -> Iterator[tuple[dict[str, str], Node]]:
    formula, labels = sample.model.formula, list(map(level_name, sample.model.classes))
    family = sample.model.family
    if not isinstance(formula.expression, Softmax):
        # A function around a risk or a score is no link.
        body = formula.unguarded().expression if family.needs_intercept else formula.body
        body = body if family.ratio_sign > 0 else negated(body)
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
    if not (pairs := contrasts(sample.model, outcome, index, sample.x[:, index], some.x)):
        return
    before, after, lengths = np.array([own[:3] for own in pairs]).T

    def grid(other: int, values: np.ndarray) -> np.ndarray:
        """The rows before and after, at each value of another input, for each contrast."""
        x = np.tile(some.x, (2, len(values), len(pairs), 1, 1))
        x[..., other] = values[:, None, None]
        x[..., index] = np.array([before, after])[:, None, :, None]
        return x.reshape(-1, x.shape[-1])

    def rises(outputs: np.ndarray) -> np.ndarray:
        both = outputs.reshape(*outputs.shape[:-1], 2, -1, len(pairs), len(some))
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
    for (n, contrast), (k, value) in product(enumerate(pairs), enumerate(strata)):
        change, margin = found[k, n], margins[k, n]
        row = {"change": change, "low": change - margin, "high": change + margin}
        row |= {"in_formula": own[k, n], "averaged": is_averaged[k, n], "rows": len(sample)}
        if not contrast.is_slope:
            row["reference"], row["level"] = (value_text(columns[index], v) for v in contrast[:2])
            row["rows"] = max(int(np.sum(sample.x[:, index] == contrast.after)), 1)
        if where != index and np.ptp(own[:, n]) > least:
            row |= {"where": columns[where].name, "where_level": value_text(columns[where], value)}
        elif k:
            continue
        if abs(own[k, n]) <= least:
            row |= dict.fromkeys(("change", "low", "high", "in_formula"), 0.0)
        yield row | {"doubling": contrast.doubling}


def _strata(sample: Sample, index: int) -> np.ndarray:
    """The values at which this input is held: none if it has many levels, or is a time."""
    column, values = sample.model.columns[index], sample.x[np.isfinite(sample.x[:, index]), index]
    levels = np.unique(values)
    if column.kind == "number" and len(levels) > 3:
        return np.unique(round_quantiles(values)[::2])
    return levels if len(levels) <= MOST_STRATA and column.origin is None else levels[:0]
