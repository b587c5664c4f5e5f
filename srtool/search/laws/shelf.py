"""Test tens of thousands of candidates against a residual by one matrix product.

Adding `c·v` to a law's fitted values, while its constants move along their slopes J, removes the
share `(v·r)² / (|r|² · (|v|² - |Qᵀv|²))` of the squared residual r, where Q is an orthonormal basis
of J. For a new term, v is the term times the slope of the fit in the sum that it joins. For a new
factor, v is the logarithm of its size, and c is its power.
"""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

Item = TypeVar("Item")

_LEADERS, _PARTNERS = 120, 4000


class Shelf(Generic[Item]):
    """Candidates, the cheapest first: their values on the rows, their prices, and the k-th.

    Single precision is twice as fast, but cannot see what a close fit still lacks.
    """

    def __init__(
        self,
        values: np.ndarray,
        prices: np.ndarray,
        item: Callable[[int], Item],
        precision: type = np.float32,
    ) -> None:
        self.precision = precision
        sizes = np.abs(values).max(axis=1, initial=0)
        order = np.argsort(prices, kind="stable")
        self.order = order[(sizes[order] > 0) & (sizes[order] < np.inf)]
        self.sizes, self.prices, self._item = sizes[self.order], prices[self.order], item
        self.values = (values[self.order] / self.sizes[:, None]).astype(self.precision, copy=False)
        # Far smaller numbers would square to subnormal ones, on which arithmetic is very slow.
        self.values[np.abs(self.values) < 1e-12] = 0
        self.squares = self.values * self.values

    def __getitem__(self, position: int | np.integer) -> Item:
        return self._item(int(self.order[position]))

    def best(
        self,
        residual: np.ndarray,
        basis: np.ndarray,
        slope: np.ndarray,
        share: float,
        most: int,
        kinds: np.ndarray | None = None,
    ) -> Iterator[tuple[float, Item, float]]:
        """Among the cheapest `share`: the gain in nats less the price, the item, and its `c`.

        Given each item's kind, there are the `most` of every kind.
        """
        gains, coefficients = self._scan(residual, basis, slope, share)
        kinds = np.zeros(len(gains), int) if kinds is None else kinds[: len(gains)]
        for kind in np.flatnonzero(np.bincount(kinds)):
            members = np.flatnonzero(kinds == kind)
            for k in members[_highest(gains[members], most)]:
                yield float(gains[k]), self[k], float(coefficients[k])

    def best_pair(
        self, residual: np.ndarray, basis: np.ndarray, slope: np.ndarray, share: float
    ) -> list[Item]:
        """Two that fit poorly alone may be exact together. One of them must be good or cheap."""
        gains = self._scan(residual, basis, slope, share)[0]
        if len(gains) < 2 or gains.max() <= 0:
            return []
        cheap = np.arange(len(gains))
        first = np.union1d(_highest(gains, _LEADERS), cheap[:_LEADERS])
        second = np.union1d(first, np.union1d(cheap[:_PARTNERS], _highest(gains, _PARTNERS // 3)))
        vectors, lengths = self._beyond(basis, _scaled(slope), second)
        vectors /= lengths[:, None]
        first = np.searchsorted(second, first)
        alone = vectors @ (residual / np.linalg.norm(residual)).astype(self.precision)
        overlap, own = vectors[first] @ vectors.T, alone[first, None]
        left = 1 - own**2 - (alone - overlap * own) ** 2 / np.maximum(1 - overlap**2, 1e-3)
        costs = np.exp(2 * self.prices[second] / len(residual), dtype=np.float32)
        left = np.maximum(left, 1e-4) * costs * costs[first, None]
        i, j = np.unravel_index(left.argmin(), left.shape)
        if -len(residual) / 2 * np.log(left[i, j]) < gains.max():
            return [self[gains.argmax()]]
        return [self[int(second[first[i]])], self[int(second[j])]]

    def _scan(
        self, residual: np.ndarray, basis: np.ndarray, slope: np.ndarray, share: float
    ) -> tuple[np.ndarray, np.ndarray]:
        count = int(share * len(self.prices)) + 12
        unit, length = np.abs(slope).max(), np.linalg.norm(residual)
        if not (0 < unit < np.inf and 0 < length < np.inf):
            return np.empty(0), np.empty(0)
        slope = _scaled(slope)
        probes = (np.column_stack([residual / length, basis]) * slope[:, None]).astype(
            self.precision
        )
        products = self.values[:count] @ probes
        whole = self.squares[:count] @ (slope * slope).astype(self.precision)
        left = whole - np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])
        # Where the law can nearly imitate an item, that difference has lost its digits.
        near = np.flatnonzero(left < 1e-3 * whole)
        left = np.maximum(left, 1e-3 * whole + 1e-25)
        vectors, lengths = self._beyond(basis, slope, near := near[: _PARTNERS // 2])
        left[near], products[near, 0] = (
            lengths**2,
            vectors @ (residual / length).astype(self.precision),
        )
        ratios = products[:, 0] / left
        explained = np.minimum(products[:, 0] * ratios, 0.999)
        gains = -len(residual) / 2 * np.log1p(-explained) - self.prices[:count]
        return gains, ratios / self.sizes[:count] * (length / unit)

    def _beyond(
        self, basis: np.ndarray, slope: np.ndarray, items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the items do that the basis cannot, and its length, unless that is rounding."""
        vectors, basis = (
            self.values[items] * slope.astype(self.precision),
            basis.astype(self.precision),
        )
        floor = 100 * np.finfo(vectors.dtype).eps * np.linalg.norm(vectors, axis=1) + 1e-15
        vectors -= vectors @ basis @ basis.T
        return vectors, np.maximum(np.linalg.norm(vectors, axis=1), floor)


def _scaled(slope: np.ndarray) -> np.ndarray:
    slope = slope / np.abs(slope).max()
    return np.where(np.abs(slope) > 1e-6, slope, 0)


def _highest(values: np.ndarray, most: int) -> np.ndarray:
    return np.argpartition(-values, most)[:most] if most < len(values) else np.arange(len(values))
