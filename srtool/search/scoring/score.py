"""The score: `rows · log(leave-one-out loss)`, plus prices. Lower is better.

That is minus twice a log-likelihood whose dispersion is fitted. Where it is fixed, the loss is
`exp(deviance / rows)`, and so the score is the deviance itself.

The loss has a floor, so that exact fits tie and the cheaper one wins.
"""

import numpy as np

from srtool.fitting.compiling import brief_kernel
from srtool.search.tuning import LEAVING_ONE_OUT

Array = np.ndarray

LOSS_FLOOR = 1e-13
# Errors below this share of the variance count as on `_FINE_ROWS` rows only: an exact law still
# wins, but an approximation does not grow for the sake of its sixth digit.
NEGLIGIBLE, _FINE_ROWS = 1e-4, 60.0


@brief_kernel
def misfit(loss: float, rows: float, rules: np.record) -> float:
    """`rows` is how many independent rows the workspace's are worth."""
    fine = min(rows, _FINE_ROWS)
    return (
        fine * np.log(loss + LOSS_FLOOR)
        + (rows - fine) * np.log(loss + NEGLIGIBLE)
        - rows * np.log1p(rules.weak_signal * min(loss, 1.0))
    ) / rules.tail_weight


@brief_kernel
def scores(measures: Array, costs: Array, rows: float, rules: np.record) -> Array:
    """Of candidates with these `kernels.MEASURES` and `costs`: a price and a count of inputs."""
    totals = np.empty(len(measures))
    for k in range(len(measures)):
        own, price, inputs = measures[k], costs[k, 0], costs[k, 1]
        # Evenly shared leverage is no fault of the formula, however few the rows are.
        reliance = own.reliance - own.leverage**2 / max(rules.rows - own.leverage, 0.5)
        total = (
            misfit(own.left_out, rows, rules)
            + price
            # Leaving out one row charges too little where its neighbours share its error.
            + LEAVING_ONE_OUT * own.leverage * (1 - rows / rules.rows)
            + rules.sparse * rules.is_sparse * inputs * max(1 - own.error, 0.0) ** 2
            + rules.reliance * reliance
            + rules.precision * own.precision
            + rules.sharpness * own.sharpness
            + rules.arcs * own.arcs
        )
        totals[k] = total if own.error < np.inf and total < np.inf else np.inf
    return totals
