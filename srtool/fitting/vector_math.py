"""The primitives of `formula.functions` for the kernels, as branch-free polynomials.

A call to the C library stops a loop from vectorising. These do not, and agree with it to about
1e-15. Each reduces its argument to a small interval and sums a Taylor series there.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from srtool.fitting.compiling import scalar

# Adding this leaves a small whole number in the low bits of a float.
_TO_LOW_BITS = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_PI_HIGH = float(np.float32(math.pi))
_PI_MIDDLE, _PI_LOW = math.pi - _PI_HIGH, math.sin(math.pi)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_TWO_TO_52_BITS = int(np.float64(2.0**52).view(np.int64))

_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_SIN_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(9, -1, -1))
_COS_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))
_LOG_SERIES = tuple(2 / (2 * k + 1) for k in range(9, -1, -1))


def _reinterpret(source: Any, result: Any) -> Any:
    def typing(context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(result))

        return result(source), generate

    return intrinsic(typing)


_bits = _reinterpret(types.float64, types.int64)
_float = _reinterpret(types.int64, types.float64)


def _horner(context: Any, x: Any, coefficients: Any) -> Any:
    """Horner's rule, written out in full so that the loop around it stays innermost."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        point, values = arguments
        total = builder.extract_value(values, 0)
        for position in range(1, len(coefficients)):
            total = builder.fmul(total, point, flags=("contract",))
            total = builder.fadd(
                total, builder.extract_value(values, position), flags=("contract",)
            )
        return total

    return types.float64(types.float64, coefficients), generate


_series: Any = intrinsic(_horner)


@scalar
def exp(x: float) -> float:
    doublings = np.rint(x * (1 / math.log(2)))
    rest = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    result = _series(rest, _EXP_SERIES) * _float((_bits(doublings + _TO_LOW_BITS) + 1023) << 52)
    result = math.inf if x > 709 else result
    return 0.0 if x < -708 else result


@scalar
def _half_turns(x: float) -> tuple[float, int]:
    """`x` less a whole number of π, and that number's parity as a sign bit."""
    turns = np.rint(x * (1 / math.pi))
    rest = x - turns * _PI_HIGH - turns * _PI_MIDDLE - turns * _PI_LOW
    return rest, _bits(turns + _TO_LOW_BITS) << 63


@scalar
def sin(x: float) -> float:
    rest, flip = _half_turns(x)
    return _float(_bits(rest * _series(rest * rest, _SIN_SERIES)) ^ flip)


@scalar
def cos(x: float) -> float:
    rest, flip = _half_turns(x)
    return _float(_bits(_series(rest * rest, _COS_SERIES)) ^ flip)


@scalar
def tanh(x: float) -> float:
    result = 1 - 2 / (exp(2 * x) + 1)
    return x - x * x * x / 3 if x * x < 1e-7 else result


@scalar
def log(x: float) -> float:
    # x = 2^doublings · rest, with rest between √½ and √2.
    shifted = _bits(x) + (1023 << 52) - _SQRT_HALF_BITS
    exponent_bits = shifted & (2047 << 52)
    doublings = _float(((shifted >> 52) & 2047) | _TWO_TO_52_BITS) - (2.0**52 + 1023)
    rest = _float(shifted - exponent_bits + _SQRT_HALF_BITS)
    ratio = (rest - 1) / (rest + 1)
    result = doublings * _LN2_HIGH + (doublings * _LN2_LOW + ratio * _series(ratio**2, _LOG_SERIES))
    result = result if x < math.inf else x
    result = -math.inf if x == 0 else result
    return math.nan if x < 0 else result


@scalar
def maximum(x: float, floor: float) -> float:
    return floor if x < floor else x


abs, sign, sqrt, arctan, arcsinh = np.abs, np.sign, np.sqrt, np.arctan, np.arcsinh
arcsin, erf = np.arcsin, math.erf
