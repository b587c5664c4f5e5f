"""A smooth surface through the rows that knows nothing of the formula, and its slopes.

It is a Gaussian process: a plane, plus a Matérn 5/2 kernel with a length for each coordinate. The
lengths maximise the likelihood of a few hundred rows. The surface is then fitted to many more, as
a regression on the kernel at a few hundred centres. Its posterior says how far each slope can be
trusted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import tau
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

TUNING_ROWS, FEW_ROWS = 200, 150
CENTRES = 300
STEP = 0.003


@dataclass(frozen=True)
class Coordinate:
    """One way in which rows differ in the input `index`. A cycle compares only their phases."""

    index: int
    kind: Literal["number", "logarithm", "cycle", "category"]
    scale: float = 1.0

    def squared_distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        u, v = a[:, self.index], b[:, self.index]
        if self.kind == "category":
            return 1.0 * ((u[:, None] != v) & ~(np.isnan(u)[:, None] & np.isnan(v)))
        if self.kind == "cycle":
            points = [np.c_[np.cos(t), np.sin(t)] for t in (tau * w / self.scale for w in (u, v))]
            return np.maximum(2 - 2 * points[0] @ points[1].T, 0)
        if self.kind == "logarithm":
            u, v = np.log(u), np.log(v)
        return ((u[:, None] - v) / self.scale) ** 2


class Smoother:
    """The surface is made for `y`. It also passes through `probe`, other values on the same rows,
    which shows what it makes of slopes that are known.
    """

    def __init__(
        self,
        coordinates: Sequence[Coordinate],
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        probe: np.ndarray,
    ) -> None:
        self.coordinates = coordinates
        self.numbers = sorted({c.index for c in coordinates if c.kind != "category"})
        self.centre, self.width = (
            x[:, self.numbers].mean(axis=0),
            np.ptp(x[:, self.numbers], axis=0),
        )
        self.width[self.width == 0] = 1.0
        self.unit = np.ptp(y) * (y / np.ptp(y)).std()
        shuffled = np.random.default_rng(0).permutation(len(y))
        x, both = x[shuffled], (np.c_[y, probe][shuffled] - y.mean()) / self.unit
        weights = weights[shuffled] / np.median(weights)
        noise = self._tune(x[:TUNING_ROWS], both[:TUNING_ROWS, 0], weights[:TUNING_ROWS])

        self.centres = x[:CENTRES]
        gram = self._kernel(self.centres, self.centres)
        self.root = linalg.cholesky(gram + 1e-10 * self.signal * np.eye(len(gram)), lower=True)
        normal, moments = 0.0, 0.0
        for start in range(0, len(y), CENTRES):
            rows = slice(start, start + CENTRES)
            root_weights = np.sqrt(weights[rows] / noise)
            features = self._features(x[rows]) * root_weights[:, None]
            normal += features.T @ features
            moments += features.T @ (both[rows] * root_weights[:, None])
        self.posterior = linalg.cholesky(normal + np.eye(features.shape[1]), lower=True)
        self.coefficients = linalg.cho_solve((self.posterior, True), moments)

    def slopes(self, x: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slope along one input at each row, its standard deviation, and the probe's slope."""
        steps = []
        for coordinate, length in zip(self.coordinates, self.lengths, strict=True):
            if coordinate.index == index:
                reach = 1 / tau if coordinate.kind == "cycle" else 1.0
                reach *= x[:, index] if coordinate.kind == "logarithm" else 1.0
                steps.append(STEP * min(length, 10) * coordinate.scale * reach + np.zeros(len(x)))
        step = np.min(steps, axis=0)
        above, below = x.copy(), x.copy()
        above[:, index] += step
        below[:, index] -= step
        change = self._features(above) - self._features(below)
        variance = (linalg.solve_triangular(self.posterior, change.T, lower=True) ** 2).sum(axis=0)
        # What the centres cannot represent stays as uncertain as it was before any data.
        prior = 2 * (self.signal - np.diag(self._kernel(above, below)))
        variance += np.maximum(prior - (change[:, : len(self.centres)] ** 2).sum(axis=1), 0)
        scale = self.unit / (2 * step)
        own, probed = (change @ self.coefficients).T * scale
        return own, np.sqrt(variance) * scale, probed

    def _plane(self, x: np.ndarray) -> np.ndarray:
        standard = 4 * (x[:, self.numbers] - self.centre) / self.width
        return np.c_[np.ones(len(x)), standard]

    def _kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        pairs = zip(self.coordinates, self.lengths, strict=True)
        r = np.sqrt(sum(c.squared_distances(a, b) * (5 / length**2) for c, length in pairs))
        return self.signal * (1 + r + r * r / 3) * np.exp(-r)

    def _features(self, x: np.ndarray) -> np.ndarray:
        bumps = linalg.solve_triangular(self.root, self._kernel(self.centres, x), lower=True)
        return np.c_[bumps.T, self._plane(x)]

    def _tune(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """Set the lengths and the signal's variance, and return the noise's."""
        distances = np.array([c.squared_distances(x, x).ravel() for c in self.coordinates])
        plane = self._plane(x) @ self._plane(x).T

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            (signal, noise), rates = np.exp(logs[:2]), 5 * np.exp(-2 * logs[2:])
            r = np.sqrt(rates @ distances).reshape(plane.shape)
            decay = signal * np.exp(-r)
            kernel = (1 + r + r * r / 3) * decay
            root = linalg.cholesky(kernel + plane + np.diag(noise / weights + 1e-8), lower=True)
            inverse = linalg.lapack.dpotri(root, lower=True)[0]
            inverse += np.tril(inverse, -1).T
            pull = inverse @ y
            excess = (inverse - np.outer(pull, pull)) / 2
            lengthening = rates * (distances @ (excess * decay * (1 + r) / 3).ravel())
            gradient = np.r_[(excess * kernel).sum(), np.diag(excess) @ (noise / weights)]
            return y @ pull / 2 + np.log(np.diag(root)).sum(), np.r_[gradient, lengthening]

        count = len(self.coordinates)
        bounds = np.log([(0.02, 1e3), (1e-6, 2.0), *[(0.03, 100.0)] * count])
        guesses = [(0.1, 0.15), (0.1, 1.0), (1e-4, 1.0)]
        starts = [np.log([1.0, noise, *[n * np.sqrt(count)] * count]) for noise, n in guesses]
        # A few smooth rows also pass for a plane with noise, and no gradient leads away from that.
        if len(y) > FEW_ROWS:
            starts = [min(starts, key=lambda logs: cost(logs)[0])]
        options = {"maxfun": 40, "ftol": 1e-4}
        tries = (minimize(cost, s, jac=True, bounds=bounds, options=options) for s in starts)
        best = min(tries, key=lambda found: found.fun)
        self.signal, noise, *self.lengths = np.exp(best.x)
        return float(noise)
