"""How the loss answers to a tape's output: the family's link and variance, in the kernels.

With output η, mean μ(η), variance V(μ) and root weight w, Fisher scoring is least squares on the
*working residual* `w·(y - μ)/√V`, with the output's slopes multiplied by the *working weight*
`w·μ'(η)/√V`. Everything else in a fit, and the leverages, then need no change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from srtool.fitting import vector_math
from srtool.fitting.compiling import scalar, subroutine
from srtool.fitting.interpreter import caller_of
from srtool.fitting.tape import FUNCTION_CODES
from srtool.formula.functions import INVERSE_LINKS
from srtool.likelihoods import Likelihood

Array = np.ndarray
# The columns, target and root weights, then the codes of the variance and of the inverse link.
Rows = tuple[Array, Array, Array, int, int]

NO_LINK = -1
# The rows of a response: two of scratch, then the working residual and weight.
OUTPUT, MEAN, RESIDUAL, WEIGHT = range(4)


Pair = tuple[Any, Any]
# Keeps `0 · log(0)` at 0, in float32 too.
_TINY = 1e-30


def _even(m: Any, y: Any, mean: Any) -> Pair:
    return (y - mean) * (y - mean), 1 + 0 * y


def _poisson(m: Any, y: Any, mean: Any) -> Pair:
    return 2 * (y * m.log(y / mean + _TINY) - y + mean) + 0 * m.log(mean), mean


def _tweedie(m: Any, y: Any, mean: Any) -> Pair:
    root = m.sqrt(mean)
    gap = m.sqrt(y) - root
    return 4 * gap * gap / root, mean * root


def _gamma(m: Any, y: Any, mean: Any) -> Pair:
    return 2 * (y / mean - 1 - m.log(y / mean)), mean * mean


def _binomial(m: Any, y: Any, mean: Any) -> Pair:
    yes = y * (m.log(y + _TINY) - m.log(mean + _TINY))
    no = (1 - y) * (m.log(1 - y + _TINY) - m.log(1 - mean + _TINY))
    return 2 * (yes + no), mean * (1 - mean) + _TINY


# A variance's position is its code in the kernels.
VARIANCES: tuple[Callable[[Any, Any, Any], Pair], ...] = (
    _even,
    _poisson,
    _tweedie,
    _gamma,
    _binomial,
)
VARIANCE_CODES = {"normal": 0, "count": 1, "amount": 2, "relative": 3, "binary": 4, "proportion": 4}


def codes_of(family: Likelihood) -> tuple[int, int]:
    link = INVERSE_LINKS.get(family.link)
    return VARIANCE_CODES[family.name], FUNCTION_CODES[link] if link else NO_LINK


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
