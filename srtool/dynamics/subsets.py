"""The best subsets of a regression's columns, by a beam search that adds and then drops them."""

import numpy as np

Array = np.ndarray
Subset = tuple[int, ...]

_WIDTH = 30
# A column at a smaller squared angle to the others adds only rounding errors.
_COLLINEAR = 1e-12


def best_subsets(
    columns: Array, target: Array, prices: Array, rows: float, floor: float, own: Subset, most: int
) -> dict[Subset, float]:
    """Each subset met, with `rows · log(squared error + floor)` plus its columns' prices.

    The search passes through the subset `own`, and goes up to `most` columns.
    """
    lengths = np.linalg.norm(columns, axis=0)
    reduced = np.asarray(np.linalg.qr(np.column_stack([columns / (lengths + 1e-300), target]), "r"))
    columns, target = reduced[:, :-1], reduced[:, -1]
    most = min(most, len(target) - 1)
    scores: dict[Subset, float] = {}

    def visit(beam: list[Subset], adding: bool) -> list[Subset]:
        """Score subsets of one size, and return the most promising of the next."""
        sets = np.array(beam, dtype=int).reshape(len(beam), -1)
        basis, triangle = np.linalg.qr(columns.T[sets].transpose(0, 2, 1))
        along = target @ basis
        residuals = target - np.einsum("brk,bk->br", basis, along)
        errors, price = np.sum(residuals**2, axis=1), prices[sets].sum(axis=1)
        scores.update(zip(beam, rows * np.log(errors + floor) + price, strict=True))
        if adding:
            left = (lengths > 0) - np.sum((basis.transpose(0, 2, 1) @ columns) ** 2, axis=1)
            gains = (residuals @ columns) ** 2 / np.maximum(left, _COLLINEAR)
            after = rows * np.log(np.maximum(errors[:, None] - gains, 0) + floor) + prices
            after[left < _COLLINEAR] = np.inf
        else:
            inverse = np.linalg.inv(triangle + 1e-14 * np.eye(sets.shape[1]))
            losses = np.einsum("bij,bj->bi", inverse, along) ** 2 / np.sum(inverse**2, axis=2)
            after = rows * np.log(errors[:, None] + losses + floor) - prices[sets]
        after += price[:, None]
        found: dict[Subset, None] = {}
        for place in np.argsort(after, axis=None).tolist():
            parent, k = divmod(place, after.shape[1])
            if len(found) == _WIDTH or not after[parent, k] < np.inf:
                break
            subset = beam[parent]
            found[tuple(sorted((*subset, k))) if adding else subset[:k] + subset[k + 1 :]] = None
        return list(found)

    def best_of(size: int) -> list[Subset]:
        met = sorted((s for s in scores if len(s) == size), key=scores.__getitem__)
        return met[: _WIDTH // 3] + [own] * (len(own) == size)

    beam: list[Subset] = [()]
    for sizes, adding in ((range(most), True), (range(most, 0, -1), False), (range(most), True)):
        for size in sizes:
            if beam := list(dict.fromkeys([*beam, *best_of(size)])):
                beam = visit(beam, adding)
    return scores
