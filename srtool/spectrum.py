"""The periodogram of unevenly spaced rows, and the peaks in it.

Rows are dropped onto an even grid: their own lattice if they have one, and otherwise one much finer
than the shortest period. Every sum of Lomb and Scargle's least-squares sine, at every frequency,
then comes from a Fourier transform.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log, pi, tau

import numpy as np
from scipy import fft

OVERSAMPLING = 4
# By default, long gaps must not make a grid of more cells than this, or than eight to a row.
MOST_CELLS = 2**16
# A peak is compared with this many independent frequencies on each side.
NEIGHBOURS = 40
FALSE_ALARMS = 0.003
LEAST_REPEATS = 3
LEAST_SHARE = 0.003


@dataclass(frozen=True)
class Peak:
    """`amplitude · sin(frequency · position + phase)`, which explains a `share` of the variance."""

    frequency: float
    phase: float
    amplitude: float
    share: float

    @property
    def period(self) -> float:
        return tau / self.frequency


class Periodogram:
    """For one set of positions, which must not all be equal. `frequencies` are angular, and run
    from just under one cycle in the whole record to just over two rows a cycle.
    """

    def __init__(
        self, positions: np.ndarray, weights: np.ndarray | None = None, cells: int = MOST_CELLS
    ) -> None:
        distinct = np.unique(positions)
        self._start, self._span = float(distinct[0]), float(distinct[-1] - distinct[0])
        self._positions = positions - self._start
        self._weights = np.ones(len(positions)) if weights is None else weights
        self._weights = self._weights / self._weights.sum()
        gaps = np.diff(distinct)
        step = self._span / np.rint(gaps / np.quantile(gaps, 0.1, method="lower")).sum()
        places, highest = (distinct - self._start) / step, pi / step
        if np.abs(places - np.rint(places)).mean() > 0.1:
            spacing = np.minimum(gaps, 10 * np.median(gaps)).mean()
            step, highest = spacing / 4, pi / spacing
        step = max(step, self._span / max(cells, 8 * len(distinct)))
        self._cells = np.rint(self._positions / step).astype(np.intp)
        self._length = fft.next_fast_len(OVERSAMPLING * (int(self._cells.max()) + 1), real=True)
        resolution = tau / (self._length * step)
        last = int(0.98 * min(highest, pi / step) / resolution)
        self._waves = np.arange(OVERSAMPLING - 2, last + 1)
        self.frequencies = self._waves * resolution

    def tops(self, residual: np.ndarray, most: int) -> list[Peak]:
        """The highest maxima that white noise would seldom give, from one transform.

        They are places to start from: the rows' weights and uneven spacing are not allowed for.
        """
        sums = self._transform(residual)
        power = (sums.real**2 + sums.imag**2) / (residual @ residual + 1e-300)
        found, rows = [], len(residual)
        for top in _maxima(power, log(max(len(power) / OVERSAMPLING, 1)) + 1)[:most]:
            frequency = float(self.frequencies[top])
            phase = float(np.angle(sums[top]) + pi / 2 - frequency * self._start) % tau
            found.append(Peak(frequency, phase, 2 * abs(sums[top]) / rows, 2 * power[top] / rows))
        return found

    def amplitudes(self, values: np.ndarray) -> np.ndarray:
        """By frequency, the amplitude of a sine with the variance that the best one explains."""
        unit = np.ptp(values) or 1.0
        sums = self._transform(self._weights * (values - self._weights @ values) / unit)
        (cos_cos, sin_sin, cos_sin), cos, sin = self._window, sums.real, sums.imag
        explained = sin_sin * cos**2 + cos_cos * sin**2 - 2 * cos_sin * cos * sin
        determinant = cos_cos * sin_sin - cos_sin**2
        return unit * np.sqrt(np.maximum(2 * explained, 0) / np.maximum(determinant, 1e-9))

    def peaks(self, values: np.ndarray, most: int = 5) -> list[Peak]:
        """The cycles that stand out from their surroundings, the strongest first.

        Each is taken out before the next is sought, so that its echoes from gaps go with it.
        """
        unit = np.ptp(values) or 1.0
        values = (values - self._weights @ values) / unit
        variance, found = self._weights @ values**2, list[Peak]()
        while len(found) < most:
            heights = self.amplitudes(values)
            top = self._standing_out(heights**2, 2 * LEAST_SHARE * variance)
            if top is None:
                break
            below, height, above = heights[top - 1 : top + 2]
            offset = (above - below) / (2 * (2 * height - above - below))
            frequency = self.frequencies[top] * (1 + offset / self._waves[top])
            sine = self.sine(values, frequency)
            share = sine.share * (self._weights @ values**2) / variance
            found.append(Peak(sine.frequency, sine.phase, unit * sine.amplitude, share))
            values = values - self._fit(values, frequency, drifts=True)[1]
        return found

    def sine(self, values: np.ndarray, frequency: float) -> Peak:
        """The least-squares sine of one frequency."""
        unit = np.ptp(values) or 1.0
        values = (values - self._weights @ values) / unit
        (_, cos, sin), fitted = self._fit(values, frequency)
        share = float(self._weights @ fitted**2 / (self._weights @ values**2 or 1.0))
        phase = float(np.arctan2(cos, sin) - frequency * self._start) % tau
        return Peak(float(frequency), phase, float(unit * np.hypot(cos, sin)), share)

    def _transform(self, values: np.ndarray) -> np.ndarray:
        return fft.rfft(np.bincount(self._cells, values), self._length)[self._waves]

    @cached_property
    def _window(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The variances of each frequency's cosine and sine over the rows, and their covariance."""
        window = fft.fft(np.bincount(self._cells, self._weights), self._length)
        once, twice = window[self._waves], window[2 * self._waves]
        return (
            (1 + twice.real) / 2 - once.real**2,
            (1 - twice.real) / 2 - once.imag**2,
            twice.imag / 2 - once.real * once.imag,
        )

    def _standing_out(self, power: np.ndarray, least: float) -> int | None:
        """The highest maximum that noise, at the level of its neighbours, would hardly reach."""
        tops = _maxima(power, least)
        tops = tops[self.frequencies[tops] * self._span / tau >= LEAST_REPEATS - 0.25]
        trials = 3 * len(power) / OVERSAMPLING
        for top in tops[:300]:
            # As many on each side, so that a sloping background cancels.
            reach = np.clip(top // OVERSAMPLING, 8, NEIGHBOURS)
            others = top + OVERSAMPLING * np.r_[-reach:0, 1 : reach + 1]
            around = np.sort(power[others[(others >= 0) & (others < len(power))]])
            rank = (len(around) + 1) // 2
            # The chance that an exponential variable is so far above the median of the others.
            left = len(around) - np.arange(rank)
            ratio = power[top] / max(around[rank - 1], 1e-30) if rank else 0.0
            if trials * np.prod(left / (left + ratio)) < FALSE_ALARMS:
                return int(top)
        return None

    def _fit(
        self, values: np.ndarray, frequency: float, drifts: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights of a constant, a cosine and a sine, and their sum.

        A pair that `drifts` takes up what a slightly wrong frequency would leave.
        """
        angle = frequency * self._positions
        basis = np.array([np.ones_like(angle), np.cos(angle), np.sin(angle)])
        if drifts:
            basis = np.vstack([basis, basis[1:] * self._positions / self._span])
        weighted = basis * self._weights
        weights = np.linalg.lstsq(weighted @ basis.T, weighted @ values)[0]
        return weights, weights @ basis


def _maxima(power: np.ndarray, least: float) -> np.ndarray:
    """The places of the local maxima above `least`, the highest first."""
    inner = power[1:-1]
    tops = 1 + np.flatnonzero((inner > power[:-2]) & (inner >= power[2:]) & (inner > least))
    return tops[np.argsort(-power[tops])]
