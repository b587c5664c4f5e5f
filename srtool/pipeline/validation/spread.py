"""How large a formula's held-out errors are, and where they are larger.

The typical error of a row is `exp(b + Σ c·piece)`. A *piece* is an input or the prediction,
clamped between two of its quantiles, or the indicator of a level; so the scale is bounded
everywhere. Pieces are added while they raise the Laplace likelihood of the errors by more than
their price. The intervals then use the quantiles of `error / scale`, as conformal prediction
does, so they do not depend on the errors really being Laplace.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Level,
    Node,
    Number,
    Power,
    Sum,
    multiply,
    rewrite,
)
from srtool.formula.formula import Formula
from srtool.inference import settled_fit
from srtool.model.intervals import evened
from srtool.model.records import Spread
from srtool.pipeline.validation.folds import at_most

SPANS = ((0.0, 1.0), (0.0, 0.5), (0.5, 1.0), (0.0, 0.2), (0.8, 1.0))
MOST_PIECES, ROWS_PER_PIECE = 4, 30
MOST_FITTING_ROWS, MOST_QUANTILES, MOST_LEVELS = 4000, 201, 10
# In a wider table, only the formula's own inputs are asked whether the noise depends on them.
NARROW_TABLE = 30
# With fewer rows, each tail has too few errors for a quantile of its own.
ROWS_FOR_TWO_TAILS = 200
PILE = 0.05
# A risk's quantiles come from theory, and are listed as if from this many rows.
RISK_RANKS, MOST_SHIFTS = 999, 32


def fit_spread(
    formula: Formula, held: Problem, predicted: np.ndarray, has_denominator: bool = False
) -> Spread:
    """`held` are the held-out rows, with neighbours in time or members of a group adjacent.

    New rows have no error bars. They tell their precision only if the model `has_denominator`.
    """
    family = held.family.with_link("identity")
    per_denominator = has_denominator and family.is_tallied(held.outcome)
    errors = evened_errors(held, predicted, per_denominator)
    scale = _fit_scale(formula, held, np.abs(errors))
    signed = family.even_scale != "identity" and len(errors) >= ROWS_FOR_TWO_TAILS
    ratios = errors / scale.evaluate(held.x)
    quantiles = _quantiles(ratios if signed else np.abs(ratios), held.counts)
    floor = 0.0 if family.support[0] < 0 and _ends_at_zero(formula, held.y) else None
    spread = Spread(scale, quantiles, len(ratios), signed, family, per_denominator, floor)
    has_tails = not signed and len(errors) >= ROWS_FOR_TWO_TAILS
    return replace(spread, errors=_quantiles(ratios, held.counts)) if has_tails else spread


def _quantiles(values: np.ndarray, counts: np.ndarray | None) -> tuple[float, ...]:
    shares = np.linspace(0, 1, min(len(values), MOST_QUANTILES))
    if counts is None:
        return _rounded(np.quantile(values, shares))
    return _rounded(np.quantile(values, shares, weights=counts, method="inverted_cdf"))


def with_new_groups(spread: Spread, formula: Formula, rows: Problem) -> Spread:
    """A row that gets no offset, as its group is new or blank, gains the offsets' variance."""
    fitted, variances = replace(rows, y=formula.evaluate(rows.x)), []
    for offset in formula.offsets:
        bare = _without(formula.expression, offset)
        missed = evened_errors(fitted, formula.evaluate(rows.x, bare), spread.per_denominator)
        variance = float(np.mean(missed**2) / (np.mean(np.square(spread.quantiles)) or 1.0))
        is_new = Sum((Number(1.0), replace(offset, values=(-1.0,) * len(offset.keys))))
        variances.append(multiply(Number(variance), is_new))
    if not variances:
        return spread
    total = Sum((Power(spread.scale.expression, Number(2.0)), *variances))
    return replace(spread, scale=Formula(Call("sqrt", total), spread.scale.constants))


def _without(whole: Node, part: Node) -> Node:
    return rewrite(whole, lambda node: Number(0.0) if node == part else node)


def _ends_at_zero(formula: Formula, y: np.ndarray) -> bool:
    """Positive values alone are no bound, but a pile at zero is, as is the formula's own floor."""
    outer = (*formula.wrappers, formula.body)
    is_held = any(isinstance(node, Clamp) and node.low == 0 for node in outer)
    return y.min() >= 0 and (is_held or np.sum(y == 0) > max(PILE * len(y), 5))


def evened_errors(held: Problem, predicted: np.ndarray, per_denominator: bool) -> np.ndarray:
    even = Formula(evened(Input(0), held.family))
    errors = even.evaluate(held.y[:, None]) - even.evaluate(predicted[:, None])
    return errors / held.sigma if per_denominator and held.sigma is not None else errors


def risk_spread(formula: Formula, fitted: Problem, order: int | None) -> Spread | None:
    """For yes or no: how well the rows determine the log odds, given the formula's form."""
    family = fitted.family.with_link("identity")
    if (found := settled_fit(formula, fitted, order)) is None:
        return None
    root = found.root[formula.free]
    if root.shape[1] > MOST_SHIFTS:
        # Random directions keep the covariance on average, and the model file small.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (root.shape[1], MOST_SHIFTS))
        root = root @ signs / np.sqrt(MOST_SHIFTS)
    is_logistic = formula.link == "logistic"
    log_odds = formula.body if is_logistic else evened(formula.expression, family)
    levels = np.linspace(1, RISK_RANKS, MOST_QUANTILES) / (RISK_RANKS + 1)
    quantiles = _rounded(np.array([found.critical_value(level) for level in levels]))
    shifts = tuple(map(tuple, root.T.tolist()))
    return Spread(
        Formula(log_odds, formula.constants), quantiles, RISK_RANKS, family=family, shifts=shifts
    )


def _rounded(quantiles: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{q:.5g}") for q in quantiles)


def _fit_scale(formula: Formula, held: Problem, sizes: np.ndarray) -> Formula:
    # The cap tames a few far misses.
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99) or np.inf)
    typical = float(sizes.mean())
    if typical == 0:
        return Formula(Number(1.0))
    rows = at_most(np.arange(len(sizes)), MOST_FITTING_ROWS, np.random.default_rng(0))
    x = held.x[rows]
    # The floor keeps exact hits from pulling the scale to zero.
    sizes = np.maximum(sizes[rows] / typical, 1e-3)
    pieces = list(_pieces(formula, held, x))
    if not pieces:
        return Formula(Number(typical))
    values = np.column_stack([piece_values for _, piece_values in pieces]).astype(float)
    centres, units = values.mean(axis=0), np.ptp(values, axis=0)
    chosen, weights = _choose_pieces((values - centres) / units, sizes)
    if not chosen:
        return Formula(Number(typical))
    terms = [
        multiply(Number(float(weight / units[i])), Sum((pieces[i][0], Number(-float(centres[i])))))
        for i, weight in zip(chosen, weights[1:], strict=True)
    ]
    exponent = Sum((Number(float(weights[0] + np.log(typical))), *terms))
    return formula.with_expression(Call("exp", exponent))


def _pieces(formula: Formula, held: Problem, x: np.ndarray) -> Iterator[tuple[Node, np.ndarray]]:
    narrow = len(held.columns) <= NARROW_TABLE
    sources: list[Node] = []
    for index in range(len(held.columns)) if narrow else formula.inputs:
        if held.columns[index].is_group:
            continue
        if held.columns[index].kind != "category":
            sources.append(Input(index))
            continue
        codes, counts = np.unique(x[:, index], return_counts=True)
        for position in np.argsort(-counts, kind="stable")[:MOST_LEVELS]:
            if ROWS_PER_PIECE <= counts[position] <= len(x) - ROWS_PER_PIECE:
                yield Level(index, int(codes[position])), x[:, index] == codes[position]
    if formula.inputs:
        sources.append(formula.expression)
    for source in sources:
        values = formula.evaluate(x, source)
        for low, high in np.quantile(values, np.clip(SPANS, 0.01, 0.99)):
            if high - low > 1e-9 * max(abs(low), abs(high)):
                yield Clamp(source, float(low), float(high), guard=False), values.clip(low, high)


def _choose_pieces(pieces: np.ndarray, sizes: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Forward selection. The weights begin with the intercept's."""
    chosen: list[int] = []
    design = np.ones((len(sizes), 1))
    weights, loss = _fit_log_scale(design, sizes)
    while len(chosen) < min(MOST_PIECES, len(sizes) // ROWS_PER_PIECE):
        ratios = sizes * np.exp(-design @ weights)
        fresh = pieces - design @ (np.linalg.pinv(design) @ pieces)
        best = int(np.argmax(((ratios - 1) @ fresh) ** 2 / ((fresh**2).sum(axis=0) + 1e-2)))
        wider = np.column_stack([design, pieces[:, best]])
        wider_weights, wider_loss = _fit_log_scale(wider, sizes)
        left = sizes * np.exp(-wider @ wider_weights) - 1
        price = (3 + np.log(pieces.shape[1])) * left.var() * _rows_per_independent_row(left)
        if loss - wider_loss <= price:
            break
        chosen.append(best)
        design, weights, loss = wider, wider_weights, wider_loss
    return chosen, weights


def _fit_log_scale(design: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """Minimise `Σ (log scale + size / scale)` by Fisher scoring, in steps of bounded length."""
    solver = np.linalg.pinv(design)
    weights = solver @ np.log(sizes)
    for _ in range(30):
        step = solver @ (sizes * np.exp(-design @ weights) - 1)
        length = np.abs(design @ step).max()
        weights = weights + step / max(length, 1.0)
        if length < 1e-3:
            break
    log_scale = design @ weights
    return weights, float((log_scale + sizes * np.exp(-log_scale)).sum())


def _rows_per_independent_row(series: np.ndarray) -> float:
    """Batch means: how much more the sums over runs vary than they would for independent rows."""
    length = int(np.sqrt(len(series)))
    runs = series[: len(series) // length * length].reshape(-1, length)
    return max(1.0, float(length * runs.mean(axis=1).var() / (series.var() or 1.0)))
