"""What each kind of instruction computes: its result, and its slope in each operand."""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import TypeAlias

import tensorflow as tf

from srtool.fitting.tape import ADD, MAXIMUM, MINIMUM, MULTIPLY, POWER
from srtool.fitting.tensorflow.program import OPERATIONS
from srtool.formula.functions import FUNCTIONS

Tensor: TypeAlias = tf.Tensor
Triple = tuple[Tensor, Tensor, Tensor]

# π in two parts. The first is short, so that its whole multiples are exact in float32.
_PI_HIGH = 3.140625
_PI_LOW = math.pi - _PI_HIGH


def _wave(x: Tensor, odd: bool) -> Tensor:
    """Sine if `odd`, else cosine. On a processor XLA's own call the C library a value at a time,
    so float32 takes a Taylor series about the nearest multiple of π, which vectorises.
    """
    if x.dtype != tf.float32:
        return tf.sin(x) if odd else tf.cos(x)
    turns = tf.floor(x / math.pi + 0.5)
    rest = tf.clip_by_value(x - turns * _PI_HIGH - turns * _PI_LOW, -2.0, 2.0)
    series = [(-1) ** k / math.factorial(2 * k + odd) for k in range(6, -1, -1)]
    sign = 1 - 2 * (turns - 2 * tf.floor(turns / 2))
    return tf.math.polyval(series, rest * rest) * (sign * rest if odd else sign)


PRIMITIVES = SimpleNamespace(
    sin=partial(_wave, odd=True),
    cos=partial(_wave, odd=False),
    tanh=tf.tanh,
    exp=tf.exp,
    log=tf.math.log,
    sqrt=tf.sqrt,
    abs=tf.abs,
    sign=tf.sign,
    arctan=tf.atan,
    arcsinh=tf.asinh,
    erf=tf.math.erf,
    maximum=tf.maximum,
)


def _add(u: Tensor, v: Tensor) -> Triple:
    return u + v, tf.ones_like(u), tf.ones_like(u)


def _multiply(u: Tensor, v: Tensor) -> Triple:
    return u * v, v, u


def _power(base: Tensor, exponent: Tensor) -> Triple:
    """A negative base has a power only for a whole exponent."""
    one = tf.ones((), base.dtype)
    logarithm = tf.math.log(tf.abs(base))
    size = tf.where(exponent == 0, one, tf.exp(exponent * logarithm))
    sign = tf.where(tf.floor(exponent / 2) * 2 == exponent, one, -one)
    sign = tf.where(tf.floor(exponent) == exponent, sign, float("nan"))
    power = tf.where(base < 0, sign * size, size)
    return power, power * exponent / base, power * logarithm


def _limit(passes: Callable, u: Tensor, limit: Tensor) -> Triple:
    limited = passes(u, limit)
    held = tf.cast(limited, u.dtype)
    return tf.where(limited, limit, u), 1 - held, held


def _call(function: Callable, u: Tensor, v: Tensor) -> Triple:
    value, slope = function(PRIMITIVES, u + v)
    return value, slope, slope


_BINARY: dict[int, Callable[[Tensor, Tensor], Triple]] = {
    ADD: _add,
    MULTIPLY: _multiply,
    POWER: _power,
    MAXIMUM: partial(_limit, tf.less),
    MINIMUM: partial(_limit, tf.greater),
}
KINDS = [_BINARY[op] for op in OPERATIONS] + [partial(_call, f) for f in FUNCTIONS.values()]
