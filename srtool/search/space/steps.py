"""Steps that the rows show. No descent can sharpen a smooth shape into one, or move it."""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import Call, Input, Number, Ref, Sum, multiply
from srtool.formula.formula import Constant, Formula
from srtool.search.space.features import INDICATOR_SCALE, Feature, piece, round_to
from srtool.search.space.ridge import likeliest_ridge
from srtool.search.tuning import TUNING

_MOST_STEPS, _FEWEST_ROWS_A_SIDE = 6, 5
# A step must beat a smooth curve by this much more than the luckiest of all places would.
_STANDING_OUT = 4.0


def step_features(
    problem: Problem, target: np.ndarray, lines: np.ndarray, inputs: Sequence[int]
) -> Iterator[Feature]:
    """The clearest steps along the `inputs`, each in what the earlier ones leave of the `target`.

    `lines` are rows of values whose straight-line effects are taken out first.
    """
    rows = len(target)
    if not inputs or rows < 4 * _FEWEST_ROWS_A_SIDE:
        return
    lines = lines - lines.mean(axis=1, keepdims=True)
    scans = {index: _Scan(problem.x[:, index]) for index in inputs}
    for _ in range(_MOST_STEPS):
        residual = target - likeliest_ridge(lines, target).coefficients @ lines
        (share, place), index = max((scan.best(residual), k) for k, scan in scans.items())
        if not rows * share > 2 * log(rows * len(inputs)) + _STANDING_OUT:
            return
        beyond = Call("step", Sum((Input(index), multiply(Number(-1.0), Ref(0)))))
        step = Formula(beyond, (Constant(place, frozen=True),))
        yield piece(step, INDICATOR_SCALE, TUNING.step * log(rows))
        values = step.evaluate(problem.x)
        scans[index].allow_for(values)
        lines = np.vstack([lines, (values - values.mean()) / INDICATOR_SCALE])


class _Scan:
    """The gain of a step in each gap of one input, beyond that of a cubic in its ranks."""

    def __init__(self, values: np.ndarray) -> None:
        self._order = np.argsort(values)
        self._sorted = values[self._order]
        is_new = np.append(True, np.diff(self._sorted) > 0)
        ranks = 2 * np.maximum.accumulate(is_new * np.arange(len(values))) / len(values) - 1
        gaps = np.flatnonzero(is_new[1:])
        self._gaps = gaps[np.minimum(gaps + 1, len(values) - gaps - 1) >= _FEWEST_ROWS_A_SIDE]
        # An orthonormal basis, and the squared length of what it leaves of each step.
        self._basis, self._sizes = np.empty((0, len(values))), self._gaps + 1.0
        for vector in (np.ones(len(values)), ranks, ranks**2, ranks**2 * ranks):
            self._extend(vector)

    def allow_for(self, values: np.ndarray) -> None:
        self._extend(values[self._order])

    def _extend(self, vector: np.ndarray) -> None:
        vector = vector - self._basis @ vector @ self._basis
        vector /= np.linalg.norm(vector) + 1e-9
        self._basis = np.vstack([self._basis, vector])
        self._sizes -= vector.cumsum()[self._gaps] ** 2

    def best(self, residual: np.ndarray) -> tuple[float, float]:
        """The share of the residual that the best step explains, and a short number in its gap."""
        gaps, left = self._gaps, residual[self._order]
        left = left - self._basis @ left @ self._basis
        if not len(gaps) or not left.any():
            return 0.0, 0.0
        shares = left.cumsum()[gaps] ** 2 / np.maximum(self._sizes, 1e-6) / (left @ left)
        low, high = self._sorted[gaps[shares.argmax()] :][:2].tolist()
        place = 0.0 if low < 0 < high else round_to((low + high) / 2, (high - low) / 2)
        return float(shares.max()), place if low < place < high else low
