"""Small dense algebra for the kernels. At these sizes a BLAS call costs more than the loops."""

import numpy as np

from srtool.fitting.compiling import subroutine

Array = np.ndarray


@subroutine
def add_gram(vectors: Array, count: int, rows: int, gram: Array) -> None:
    """Add the products of the first `count` vectors to the lower triangle of `gram`.

    Four products share each load, so both arrays need three spare vectors after the last.
    """
    for a in range(count):
        for b in range(0, a + 1, 4):
            s0 = s1 = s2 = s3 = 0.0
            for k in range(rows):
                value = vectors[a, k]
                s0 += value * vectors[b, k]
                s1 += value * vectors[b + 1, k]
                s2 += value * vectors[b + 2, k]
                s3 += value * vectors[b + 3, k]
            gram[a, b] += s0
            gram[a, b + 1] += s1
            gram[a, b + 2] += s2
            gram[a, b + 3] += s3


@subroutine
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
