"""What its constants cost a model's evidence, by Laplace's approximation.

A constant's prior is as wide as the constant is large, and never holds more information than one
row (Kass and Wasserman, 1995). So it costs about half the logarithm of the rows where the noise is
large, as in BIC, and the digits that it needs where the noise is small.
"""

import numpy as np


@np.errstate(all="ignore")
def occam(values: np.ndarray, slopes: np.ndarray, rows: np.ndarray | float) -> float:
    """`½ log det(I + prior covariance · information)` in nats, summed over any leading axis.

    The `slopes` are in standard deviations, with a column for each of the `values`. Any other root
    of the information of that many `rows` does as well.
    """
    # Unscaled, the squares could leave the floats' range.
    largest = np.abs(slopes).max(axis=-2, keepdims=True, initial=0) + 1e-300
    sizes = largest * np.linalg.norm(slopes / largest, axis=-2, keepdims=True)
    scaled = slopes * (np.hypot(values * sizes, np.sqrt(rows)) / np.maximum(sizes, 1e-300))
    if not np.isfinite(scaled).all():
        return np.inf
    return float(np.log(np.hypot(1, np.linalg.svd(scaled, compute_uv=False))).sum())
