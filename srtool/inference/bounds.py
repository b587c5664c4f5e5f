"""Linear bounds on constants."""

from dataclasses import dataclass

import numpy as np

from srtool.formula.formula import Formula


@dataclass(frozen=True, eq=False)
class Bounds:
    """`matrix @ values >= limits`, with one row for each bound."""

    matrix: np.ndarray
    limits: np.ndarray

    @classmethod
    def none(cls, size: int) -> "Bounds":
        return cls(np.empty((0, size)), np.empty(0))

    def __add__(self, other: "Bounds") -> "Bounds":
        return Bounds(np.vstack([self.matrix, other.matrix]), np.r_[self.limits, other.limits])

    def padded(self, size: int) -> "Bounds":
        """Over `size` constants, of which the further ones are unbounded."""
        return Bounds(np.pad(self.matrix, ((0, 0), (0, size - self.matrix.shape[1]))), self.limits)

    def slack(self, values: np.ndarray) -> np.ndarray:
        return values @ self.matrix.T - self.limits

    def hold(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((self.slack(values) >= 0).all(axis=-1))

    def ends(self, values: np.ndarray, index: int, free: np.ndarray) -> tuple[float, float]:
        """The range of one constant, by the bounds that limit no other free one."""
        slopes = self.matrix[:, index]
        is_own = (slopes != 0) & (np.count_nonzero(self.matrix[:, free], axis=1) == 1)
        ends = -self.slack(np.where(free, 0, values[0]))[is_own] / slopes[is_own] + 0.0
        is_lower = slopes[is_own] > 0
        return ends[is_lower].max(initial=-np.inf), ends[~is_lower].min(initial=np.inf)

    def can_hold(self, formula: Formula) -> bool:
        """Whether any values of the formula's free constants lie strictly inside every bound."""
        from scipy.optimize import linprog

        if not len(self.limits):
            return True
        moving = self.matrix[:, formula.free]
        still = self.slack(np.where([c.frozen for c in formula.constants], formula.values, 0))
        still = still / (np.abs(still).max() or 1.0)
        # The largest margin by which the bounds that a fit can change all hold.
        margins = np.column_stack([-moving, moving.any(axis=1)])
        ranges = [(None, None)] * len(formula.free) + [(None, 1)]
        best = linprog(np.r_[np.zeros(len(formula.free)), -1], margins, still, bounds=ranges)
        return bool(best.success and best.x[-1] > 0)
