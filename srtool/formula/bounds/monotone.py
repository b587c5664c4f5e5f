"""Prove that a formula never falls, or never rises, along an input.

Interval arithmetic bounds the slope over the whole box of training ranges and levels. Where the
bound has both signs, the box is halved and tried again. A formula that is not proved within the
budget is refused, so a monotone formula may be refused, but no other is ever admitted.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.bounds.boxes import Boxes
from srtool.formula.bounds.intervals import Interval
from srtool.formula.expression import Node, add, inputs_of
from srtool.formula.formula import Formula
from srtool.formula.sampling import sample_rows

SAMPLE_ROWS = 128
MOST_BOXES = 2048
MOST_HALVINGS = 24


def monotone_check(
    columns: Sequence[Column], increasing: Collection[int] = (), decreasing: Collection[int] = ()
) -> Callable[[Formula], bool]:
    """A test of formulas, guards included. Inputs are positions among the `columns`."""
    signs = {**dict.fromkeys(increasing, 1.0), **dict.fromkeys(decreasing, -1.0)}
    for index in signs:
        if index in increasing and index in decreasing:
            raise SrtoolError(f"{columns[index].name!r} cannot be both increasing and decreasing")
        if columns[index].kind == "category":
            raise SrtoolError(
                f"{columns[index].name!r} holds categories, which have no order to rise or fall in"
            )
    x = sample_rows(columns, range(len(columns)), SAMPLE_ROWS)
    pairs = {}
    for index in signs:
        column, ahead = columns[index], x.copy()
        ahead[:, index] = np.minimum(x[:, index] + (column.high - column.low) / 64, column.high)
        pairs[index] = np.vstack([x, ahead])

    def admits(formula: Formula) -> bool:
        if any(offset.index in signs for offset in formula.offsets):
            return False
        # Terms without the input add nothing to the slope, nor can a link or a guard turn it.
        bodies = {i: add(*(t for t in formula.terms if i in inputs_of(t))) for i in signs}
        bodies = {index: body for index, body in bodies.items() if inputs_of(body)}
        with np.errstate(all="ignore"):
            return all(
                _keeps_direction(signs[index] * formula.evaluate(pairs[index], body))
                for index, body in bodies.items()
            ) and all(
                _is_proved(formula, body, columns, index, signs[index])
                for index, body in bodies.items()
            )

    return admits


def _keeps_direction(values: np.ndarray) -> bool:
    here, ahead = values.reshape(2, -1)
    return bool((ahead - here >= -1e-12 * np.abs(values).max()).all())


def _is_proved(
    formula: Formula, body: Node, columns: Sequence[Column], index: int, sign: float
) -> bool:
    inputs = sorted(inputs_of(body))
    whole = [columns[i].kind == "category" for i in inputs]
    ranges = [
        (0, len(columns[i].levels) - 1) if codes else (columns[i].low, columns[i].high)
        for i, codes in zip(inputs, whole, strict=True)
    ]
    # Inputs by boxes.
    low, high = np.array(ranges, dtype=float).T[:, :, None]
    for halving in range(MOST_HALVINGS):
        boxes = Boxes(formula, dict(zip(inputs, map(Interval, low, high), strict=True)), index)
        slope = boxes.bounds(body)[1]
        assert slope is not None
        slope = slope * sign
        doubtful = np.broadcast_to(boxes.undefined | (slope.low < 0), low.shape[1])
        if not doubtful.any():
            return True
        if (slope.high < 0).any() or doubtful.sum() > MOST_BOXES // 2:
            return False
        side = halving % len(inputs)
        low, high = _halve(low[:, doubtful], high[:, doubtful], side, whole[side])
    return False


def _halve(low: np.ndarray, high: np.ndarray, side: int, whole: bool) -> tuple[np.ndarray, ...]:
    """Cut each box that has any width along one side; `whole` sides hold integer codes."""
    wide = low[side] < high[side]
    middle = low[side, wide] / 2 + high[side, wide] / 2
    upper_low, upper_high = low[:, wide], high[:, wide]
    upper_low[side] = np.floor(middle) + 1 if whole else middle
    high[side, wide] = np.floor(middle) if whole else middle
    return np.hstack([low, upper_low]), np.hstack([high, upper_high])
