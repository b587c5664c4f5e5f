"""Which constants really differ between groups: what does the loss gain if one is shared?"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from srtool.inference import Fit
from srtool.inference.arrow import descend, inverse


def p_value(fit: Fit, index: int) -> float | None:
    """By the extra sum of squares; or, where rows are not independent, by Wald's test."""
    errors, extra = fit.errors, len(fit.values) - 1
    if not (extra and errors.df > 0):
        return None
    if errors.is_robust:
        gaps, root = np.diff(fit.values[:, index]), np.diff(errors.roots[:, index], axis=0)
        rise = gaps @ inverse(root @ root.T) @ gaps
    else:
        rise = _cost_of_sharing(fit, index) / max(fit.dispersion, 1e6 * fit.rows.rounding)
    if np.isinf(errors.df):
        return float(chdtrc(extra, rise))
    return float(fdtrc(extra, errors.df, rise / extra))


def _cost_of_sharing(fit: Fit, index: int) -> float:
    free, values = fit.objective, fit.values
    others = np.arange(len(fit.constants)) != index
    if (population := free.population) is not None:
        # The other constants stay random, while this one is wholly free or wholly shared.
        column = population.precision[index]
        precision = population.precision - np.outer(column, column) / column[index]
        population = replace(
            population,
            precision=precision * np.outer(others, others),
            logs=population.logs & others,
        )
        free, values, _ = descend(replace(free, population=population), values, 30, 1e-6)
    shared = replace(free, varies=free.varies & others)
    start = np.where(others, fit.values, np.median(fit.values[:, index]))
    return max(float(descend(shared, start, 60, 1e-8)[2].sum() - free.losses(values).sum()), 0.0)
