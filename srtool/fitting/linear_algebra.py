"""Small dense algebra for the kernels. At these sizes a BLAS call costs more than the loops."""

import numpy as np

from srtool.fitting.compiling import shared_subroutine, subroutine

Array = np.ndarray


@shared_subroutine
def add_gram(vectors: Array, count: int, rows: int, gram: Array) -> None:
    """Add the products of the first `count` vectors to the lower triangle of `gram`.

    Eight products share six loads, so both arrays need three spare vectors after the last.
    """
    for a in range(0, count, 2):
        for b in range(0, a + 1, 4):
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
            for k in range(rows):
                p, q, v0, v1 = vectors[a, k], vectors[a + 1, k], vectors[b, k], vectors[b + 1, k]
                v2, v3 = vectors[b + 2, k], vectors[b + 3, k]
                p0, p1, p2, p3 = p0 + p * v0, p1 + p * v1, p2 + p * v2, p3 + p * v3
                q0, q1, q2, q3 = q0 + q * v0, q1 + q * v1, q2 + q * v2, q3 + q * v3
            for k, total in enumerate((p0, p1, p2, p3, q0, q1, q2, q3)):
                gram[a + k // 4, b + k % 4] += total


@shared_subroutine
def cholesky(gram: Array, extra: Array, lower: Array) -> None:
    """Factor `gram + diag(extra)`. A direction that adds nothing new gets an infinite pivot,
    which leaves it out of every solution.
    """
    for a in range(len(extra)):
        for b in range(a + 1):
            total = gram[a, b]
            for c in range(b):
                total -= lower[a, c] * lower[b, c]
            if b < a:
                lower[a, b] = total / lower[b, b]
            else:
                total += extra[a]
                lower[a, a] = np.sqrt(total) if total > 1e-15 * gram[a, a] else np.inf


@subroutine
def solve(lower: Array, vector: Array) -> None:
    """Replace `vector` by the solution of `lower · lowerᵀ · x = vector`."""
    count = len(vector)
    for a in range(count):
        for b in range(a):
            vector[a] -= lower[a, b] * vector[b]
        vector[a] /= lower[a, a]
    for a in range(count - 1, -1, -1):
        for b in range(a + 1, count):
            vector[a] -= lower[b, a] * vector[b]
        vector[a] /= lower[a, a]


@subroutine
def whiten(vectors: Array, first: int, filter_: Array) -> None:
    """In four vectors from the `first`, replace each value by its surprise given the earlier ones.

    For each row, the filter has the scale of its surprise, the share of the level that lasts to the
    next row, and the share of the value that joins it. Alone, a vector would wait for each sum.
    """
    a = b = c = d = 0.0
    for k in range(filter_.shape[1]):
        scale, lasts, joins = filter_[0, k], filter_[1, k], filter_[2, k]
        p, q = vectors[first, k], vectors[first + 1, k]
        r, s = vectors[first + 2, k], vectors[first + 3, k]
        vectors[first, k], vectors[first + 1, k] = scale * (p - a), scale * (q - b)
        vectors[first + 2, k], vectors[first + 3, k] = scale * (r - c), scale * (s - d)
        a, b = lasts * a + joins * p, lasts * b + joins * q
        c, d = lasts * c + joins * r, lasts * d + joins * s
