"""Interval arithmetic on arrays: bounds that hold for every point of each box, up to rounding."""

import math
from collections.abc import Callable

import numpy as np

from srtool.formula.functions import FUNCTIONS

LARGEST = np.finfo(float).max
CRESTS = {"sin": math.pi / 2, "cos": 0.0}
Bound = np.ndarray | float


class Interval:
    """A bound that cannot be computed becomes infinite, which is always true."""

    def __init__(self, low: Bound, high: Bound | None = None) -> None:
        high = low if high is None else high
        self.low = np.minimum(np.fmax(low, -np.inf), LARGEST)
        self.high = np.maximum(np.fmin(high, np.inf), -LARGEST)

    def __add__(self, other: "Interval | float") -> "Interval":
        other = _interval(other)
        return Interval(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Interval | float") -> "Interval":
        other = _interval(other)
        a, b = self.low * other.low, self.low * other.high
        c, d = self.high * other.low, self.high * other.high
        low, high = np.fmin(np.fmin(a, b), np.fmin(c, d)), np.fmax(np.fmax(a, b), np.fmax(c, d))
        # An infinite end is never reached, so zero times it is zero.
        if np.isnan(low).any():
            low, high = np.where(np.isnan(low), 0.0, low), np.where(np.isnan(low), 0.0, high)
        return Interval(low, high)

    def reciprocal(self) -> "Interval":
        across = (self.low < 0) & (self.high >= 0)
        low = np.where(across, -np.inf, 1 / (self.high + 0.0))
        high = np.where(across & (self.high > 0), np.inf, 1 / (self.low + 0.0))
        return Interval(low, high)

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self.low, self.high

    def through(self, rising: Callable[[np.ndarray], np.ndarray]) -> "Interval":
        return Interval(rising(self.low), rising(self.high))

    def magnitude(self) -> "Interval":
        nearest = np.maximum(np.maximum(self.low, -self.high), 0.0)
        return Interval(nearest, np.maximum(-self.low, self.high))

    def power(self, exponent: float) -> "Interval":
        if exponent == 0:
            return Interval(1.0)
        if exponent < 0:
            return self.power(-exponent).reciprocal()
        base = self.magnitude() if exponent % 2 == 0 else self
        floor = 0.0 if exponent % 1 else -np.inf
        return base.through(lambda end: np.power(np.maximum(end, floor), exponent))

    def wave(self, function: np.ufunc, crest: float) -> "Interval":
        """Sine or cosine, which is 1 at `crest` and -1 half a turn later."""

        def reaches(angle: float) -> np.ndarray:
            return np.floor((self.high - angle) / math.tau) >= (self.low - angle) / math.tau

        first, last = function(self.low), function(self.high)
        low = np.where(reaches(crest + math.pi), -1.0, np.minimum(first, last))
        return Interval(low, np.where(reaches(crest), 1.0, np.maximum(first, last)))


def _interval(value: Interval | float) -> Interval:
    return value if isinstance(value, Interval) else Interval(float(value))


def primitive(function: str, u: Interval) -> Interval:
    """One of `formula.primitives`. All but the waves and `abs` never fall."""
    if function in CRESTS:
        return u.wave(getattr(np, function), CRESTS[function])
    if function == "abs":
        return u.magnitude()
    record = FUNCTIONS[function]
    return u.through(lambda end: record(np, np.clip(end, *record.domain))[0])
