"""How the loss answers to a tape's output: the family's link and variance, in the kernels.

With output η, mean μ(η), variance V(μ) and root weight w, Fisher scoring is least squares on the
*working residual* `w·(y - μ)/√V`, with the output's slopes multiplied by the *working weight*
`w·μ'(η)/√V`. Everything else in a fit, and the leverages, then need no change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from srtool.family import INVERSE_LINKS, VARIANCES, Family
from srtool.fitting import vector_math
from srtool.fitting.compiling import scalar, subroutine
from srtool.fitting.interpreter import caller_of
from srtool.fitting.tape import FUNCTION_CODES

Array = np.ndarray
# The columns, target and root weights, then the codes of the variance and of the inverse link.
Rows = tuple[Array, Array, Array, int, int]

NO_LINK = -1
# The rows of a response: two of scratch, then the working residual and weight.
OUTPUT, MEAN, RESIDUAL, WEIGHT = range(4)


def codes_of(family: Family) -> tuple[int, int]:
    link = INVERSE_LINKS.get(family.link)
    return family.variance_code, FUNCTION_CODES[link] if link else NO_LINK


def _dispatch_from(code: int) -> Callable[..., float]:
    variance = scalar(VARIANCES[code])
    later = _dispatch_from(code + 1) if code + 1 < len(VARIANCES) else _no_variance

    def weigh(wanted: int, target: Array, weights: Array, response: Array, slope: Array) -> float:
        if wanted != code:
            return later(wanted, target, weights, response, slope)
        loss = 0.0
        for k in range(len(target)):
            deviance, spread = variance(vector_math, target[k], response[MEAN, k])
            weight = weights[k] / np.sqrt(spread)
            response[RESIDUAL, k] = weight * (target[k] - response[MEAN, k])
            response[WEIGHT, k] = weight * slope[MEAN, k]
            loss += weights[k] * weights[k] * deviance
        return loss

    weigh.__qualname__ = f"weigh{VARIANCES[code].__name__}"
    return subroutine(weigh)


@subroutine
def _no_variance(
    wanted: int, target: Array, weights: Array, response: Array, slope: Array
) -> float:
    return np.inf


_weigh: Any = _dispatch_from(0)
_call_link: Any = caller_of(INVERSE_LINKS.values())


@subroutine
def respond(data: Rows, offset: int, rows: int, response: Array, slope: Array) -> float:
    """The deviance of the OUTPUT in `response`, which gets its other rows. `slope` is scratch."""
    _, target, weights, variance, link = data
    if link == NO_LINK:
        for k in range(rows):
            response[MEAN, k], slope[MEAN, k] = response[OUTPUT, k], 1.0
    else:
        _call_link(link, 1.0, response, slope, MEAN, rows)
    return _weigh(variance, target[offset : offset + rows], weights[offset:], response, slope)
