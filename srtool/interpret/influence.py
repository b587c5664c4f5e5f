"""How much each input matters, and what a change in it does to the prediction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from srtool.columns import level_name
from srtool.formula.cycles import true_cycles
from srtool.formula.formula import Formula
from srtool.interpret.responses import is_logarithmic
from srtool.interpret.sample import Sample

ROWS = 20_000
LEVEL = 0.95
CHANGES = [
    "input",
    "class",
    "level",
    "rows",
    "reference",
    "doubling",
    "scale",
    "change",
    "low",
    "high",
]


def influence(sample: Sample) -> pd.DataFrame:
    """One row an input of the formula, the strongest first.

    This input alone takes the values of other rows. `effect` is the standard deviation of the
    prediction meanwhile, and `slope` the median of its change over the input's. `direction` is
    "rises" or "falls" if that is so nine times in ten, else "cycles" or "mixed"; a category has
    "levels". Under a softmax, the last two are those of the class that moves most.
    """
    sample = sample.at_most(ROWS)
    formula, rows = sample.model.formula, []
    random = np.random.default_rng(0)
    repeats = min(200, ROWS // len(sample))
    x, counts = np.tile(sample.x, (repeats, 1)), np.tile(sample.counts, repeats)
    before = formula.evaluate(x).reshape(len(x), -1)
    width = np.ptp(before) or 1.0
    cyclic = {cycle.input for cycle in true_cycles(formula, sample.model.columns)}
    for index in formula.inputs:
        own = x[:, index].copy()
        x[:, index] = random.choice(own, len(own), p=counts / counts.sum())
        changes = np.nan_to_num((formula.evaluate(x).reshape(len(x), -1) - before) / width)
        steps, x[:, index] = x[:, index] - own, own
        # Unseen combinations may fall near a pole, which must not decide the ranking.
        variances = np.average(changes.clip(-3, 3) ** 2, axis=0, weights=counts) / 2
        column, effect = sample.model.columns[index], width * np.sqrt(variances.max())
        if column.kind == "category" or not steps.any():
            rows.append((column.name, effect, np.nan, "levels"))
            continue
        slopes = changes[steps != 0, variances.argmax()] / steps[steps != 0]
        rising, falling = (slopes > 0).sum(), (slopes < 0).sum()
        direction = "cycles" if index in cyclic else "mixed"
        if max(rising, falling) > 0.9 * (rising + falling):
            direction = "rises" if rising > falling else "falls"
        rows.append((column.name, effect, width * np.median(slopes), direction))
    table = pd.DataFrame(rows, columns=["input", "effect", "slope", "direction"])
    return table.sort_values("effect", ascending=False, kind="stable").set_index("input")


def changes(sample: Sample) -> pd.DataFrame:
    """What one input does to the sum of terms, while the others stay as observed.

    A category, or an input with two values, has a row for each `level` but a usual one, its
    `reference`, with the mean difference. Any other input has the median change for a rise of 1, or
    for a `doubling` if it spans decades. Under a link, or if the prediction spans decades, the
    `scale` of the change is a "log ratio" of means or a "log odds ratio", and `ratio` is its
    exponential. On the rows of the fit, such a change has a 95% confidence interval from `low` to
    `high`. Any other is a "difference". Under a softmax, each `class` has the rows for its odds
    against all the others.
    """
    rows = []
    for part in sample.by_class():
        label = level_name(part.model.classes[-1]) if part.model.classes else None
        for index in part.model.formula.term_inputs:
            rows += [(part.model.columns[index].name, label, *row) for row in _changes(part, index)]
    table = pd.DataFrame(rows, columns=CHANGES).astype({"change": float})
    with np.errstate(over="ignore"):
        return table.assign(ratio=np.exp(table["change"].where(table["scale"] != "difference")))


class _Move(NamedTuple):
    level: str | None
    rows: int
    after: np.ndarray | float


def _usual_level(
    formula: Formula, x: np.ndarray, index: int, codes: np.ndarray, counts: np.ndarray
) -> int:
    """The place of the commonest among the levels that have the middle effect."""
    rows = np.tile(x, (len(codes), 1))
    rows[:, index] = codes.repeat(len(x))
    means = np.nan_to_num(formula.evaluate(rows, formula.body)).reshape(len(codes), -1).mean(axis=1)
    middle = np.quantile(means, 0.5, weights=counts, method="inverted_cdf")
    return int((counts * (means == middle)).argmax())


def _changes(sample: Sample, index: int) -> Iterator[tuple]:
    formula, column = sample.model.formula, sample.model.columns[index]
    values, counts = np.unique(sample.x[:, index], return_counts=True)
    if len(values) < 2:
        return
    has_levels = column.kind == "category" or (len(values) == 2 and column.origin is None)
    x = sample.at_most(min(1000, ROWS // len(values)) if has_levels else 1000).x.copy()
    doubling = not has_levels and not column.origin and is_logarithmic(sample.x[:, index])
    on_logs = not formula.link and is_logarithmic(sample.prediction)
    if has_levels:
        names = [*column.levels, "an unseen level"]
        labels = [names[int(v)] if column.kind == "category" else f"{v:g}" for v in values]
        base = _usual_level(formula, x, index, values, counts) if column.kind == "category" else 0
        x[:, index], steps = values[base], np.ones(len(x))
        moves = [_Move(labels[n], counts[n], value) for n, value in enumerate(values) if n != base]
    else:
        others = np.random.default_rng(0).choice(sample.x[:, index], (20, len(x))).ravel()
        x = np.tile(x, (20, 1))
        kept = np.flatnonzero(others != x[:, index])[:2000]
        x, moves = x[kept], [_Move(None, len(sample), others[kept])]
        steps = np.log2(others[kept] / x[:, index]) if doubling else others[kept] - x[:, index]
    after = np.tile(x, (len(moves), 1))
    after[:, index] = np.concatenate([np.broadcast_to(move.after, len(x)) for move in moves])

    def typical(fitted: Formula) -> np.ndarray:
        new, old = (fitted.evaluate(rows, fitted.body) for rows in (after, x))
        with np.errstate(all="ignore"):
            new = new.reshape(len(moves), -1)
            rises = np.nan_to_num((np.log(new / old) if on_logs else new - old) / steps)
        return rises.mean(axis=1) if has_levels else np.median(rises, axis=1)

    found, reach = typical(formula), np.full(len(moves), np.nan)
    scale = "log ratio" if formula.link or on_logs else "difference"
    scale = "log odds ratio" if formula.link == "logistic" else scale
    if scale != "difference" and sample.uncertainty:
        reach = sample.uncertainty.critical_value(LEVEL) * sample.errors_of(typical)
    reference = labels[base] if has_levels else None
    for move, change, width in zip(moves, found, reach, strict=True):
        yield (
            move.level,
            move.rows,
            reference,
            doubling,
            scale,
            change,
            change - width,
            change + width,
        )
