"""The Lomb–Scargle periodogram of unevenly spaced rows, and the peaks that stand out in it.

Positions are rounded to a grid much finer than the shortest period, so that every sum of the
least-squares sine fit at every frequency comes from a Fourier transform.
"""

from dataclasses import dataclass
from math import tau

import numpy as np
from scipy import fft

from srtool.interpret.noise import spacing

LEAST_POSITIONS = 16
OVERSAMPLING = 6
CELLS_PER_PERIOD = 8
MAX_CELLS = 2**18
# A peak is compared with this many independent frequencies on each side.
NEIGHBOURS = 40
FALSE_ALARMS = 0.003
LEAST_REPEATS = 3
LEAST_SHARE = 0.003


@dataclass(frozen=True)
class Peak:
    """`share` is the part of the variance that a sine of this period explains."""

    period: float
    amplitude: float
    share: float


class Periodogram:
    """For one set of positions, with at least `LEAST_POSITIONS` distinct values."""

    def __init__(self, positions: np.ndarray, weights: np.ndarray) -> None:
        self.positions = positions - positions.min()
        self.weights = weights / weights.sum()
        span = self.positions.max()
        step = max(2 * spacing(positions) / CELLS_PER_PERIOD, span / MAX_CELLS)
        self.cells = np.rint(self.positions / step).astype(np.intp)
        self.length = fft.next_fast_len(OVERSAMPLING * (self.cells.max() + 1), real=True)
        self.waves = np.arange(OVERSAMPLING // 2 + 1, self.length // CELLS_PER_PERIOD - 1)
        self.frequencies = self.waves / (self.length * step)
        window = self._transform(self.weights)
        once, twice = window[self.waves], window[2 * self.waves]
        self.cos_cos = (1 + twice.real) / 2 - once.real**2
        self.sin_sin = (1 - twice.real) / 2 - once.imag**2
        self.cos_sin = twice.imag / 2 - once.real * once.imag

    def amplitudes(self, values: np.ndarray) -> np.ndarray:
        """By frequency, the amplitude of a sine with the variance that the best one explains."""
        unit = np.ptp(values) or 1.0
        sums = self._transform(self.weights * (values - self.weights @ values) / unit)[self.waves]
        cos, sin = sums.real, sums.imag
        explained = self.sin_sin * cos**2 + self.cos_cos * sin**2 - 2 * self.cos_sin * cos * sin
        determinant = self.cos_cos * self.sin_sin - self.cos_sin**2
        return unit * np.sqrt(np.maximum(2 * explained, 0) / np.maximum(determinant, 1e-9))

    def peaks(self, values: np.ndarray, most: int = 5) -> list[Peak]:
        """The cycles that stand out from their surroundings, the strongest first.

        Each is taken out before the next is sought, so that its echoes from gaps go with it.
        """
        unit = np.ptp(values) or 1.0
        values = (values - self.weights @ values) / unit
        variance, found = self.weights @ values**2, list[Peak]()
        while len(found) < most:
            power = self.amplitudes(values) ** 2
            top = self._standing_out(power, 2 * LEAST_SHARE * variance)
            if top is None:
                break
            below, peak, above = np.sqrt(power[top - 1 : top + 2])
            offset = (above - below) / (2 * (2 * peak - above - below))
            frequency = np.interp(top + offset, np.arange(len(power)), self.frequencies)
            found.append(Peak(1 / frequency, unit * peak, peak**2 / 2 / variance))
            values = self._without(values, frequency)
        return found

    def _transform(self, values: np.ndarray) -> np.ndarray:
        return fft.rfft(np.bincount(self.cells, values), self.length)

    def _standing_out(self, power: np.ndarray, least: float) -> int | None:
        """The highest maximum that noise, at the level of its neighbours, would hardly reach."""
        inner = power[1:-1]
        tops = 1 + np.flatnonzero((inner > power[:-2]) & (inner >= power[2:]) & (inner > least))
        tops = tops[self.frequencies[tops] * self.positions.max() >= LEAST_REPEATS - 0.25]
        trials = len(power) / 2
        for top in tops[np.argsort(-power[tops])][:300]:
            # As many on each side, so that a sloping background cancels.
            reach = np.clip(top // OVERSAMPLING, 8, NEIGHBOURS)
            others = top + OVERSAMPLING * np.r_[-reach:0, 1 : reach + 1]
            around = np.sort(power[others[(others >= 0) & (others < len(power))]])
            rank = (len(around) + 1) // 2
            # The chance that an exponential variable is so far above the median of the others.
            left = len(around) - np.arange(rank)
            ratio = power[top] / max(around[rank - 1], 1e-30)
            if trials * np.prod(left / (left + ratio)) < FALSE_ALARMS:
                return int(top)
        return None

    def _without(self, values: np.ndarray, frequency: float) -> np.ndarray:
        angle, drift = tau * frequency * self.positions, self.positions / self.positions.max()
        cos, sin = np.cos(angle), np.sin(angle)
        # The drifting pair takes up what a slightly wrong frequency would leave.
        basis = np.array([np.ones_like(cos), cos, sin, drift * cos, drift * sin])
        weighted = basis * self.weights
        return values - np.linalg.lstsq(weighted @ basis.T, weighted @ values)[0] @ basis
