"""The functions of one argument that a formula may call, each defined once.

A definition takes a namespace `m` and an argument `u`, and returns the value and the slope. The
namespace supplies the primitives `sin cos tanh exp log sqrt abs sign arctan arcsinh erf
maximum` under NumPy's names, so the same lines run on NumPy arrays, in the compiled kernels, on
TensorFlow tensors and on SymPy expressions. Powers and clamps take more arguments, and are nodes of
their own.

A function's record holds all else that srtool knows of it. One with `starts` is searched for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, pi
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from srtool.likelihoods import LINKS

Pair = tuple[Any, Any]

# NumPy has no error function, and SciPy's takes no long double.
_ARRAYS = SimpleNamespace(
    **vars(np), erf=lambda u: special.erf(np.asarray(u, complex if np.iscomplexobj(u) else float))
)


class Start(NamedTuple):
    """A family of starting shapes `f(slope · (z - place) + bias)`, for a standardised z.

    The places are the `centre`, the `quartiles`, or the `spread`: those and the outer deciles.
    `beyond` puts the argument's zero just past either end of the rows, and `ends` makes the
    argument `slope` at either end. A `fine` start is tried only among few inputs.
    """

    slope: float
    at: Literal["centre", "quartiles", "spread", "beyond", "ends"] = "centre"
    bias: float = 0.0
    fine: bool = False


@dataclass(frozen=True)
class Function:
    """`domain` is the range of the argument. At a `pole` at zero the value is infinite.

    `degree` is d if `f(k·u) = k^d · f(u)` for k > 0, so that a dimension is raised to d too. Any
    other function takes and gives pure numbers. `parity` is p if `f(-u) = p · f(u)`.

    A `local` function bends at a place that its constants choose, and a `sharp` one can bend many
    times or narrowly. `price` is what it must earn in a search; see `search.prices`.
    """

    definition: Callable[[Any, Any], Pair]
    domain: tuple[float, float] = (-inf, inf)
    pole: bool = False
    degree: float | None = None
    parity: Literal[-1, 0, 1] = 0
    local: bool = False
    sharp: bool = False
    periodic: bool = False
    starts: tuple[Start, ...] = ()
    price: float = 3.0

    def __call__(self, m: Any, u: Any) -> Pair:
        return self.definition(_ARRAYS if m is np else m, u)


def sin(m: Any, u: Any) -> Pair:
    return m.sin(u), m.cos(u)


def cos(m: Any, u: Any) -> Pair:
    return m.cos(u), -m.sin(u)


def tanh(m: Any, u: Any) -> Pair:
    value = m.tanh(u)
    return value, 1 - value * value


def exp(m: Any, u: Any) -> Pair:
    value = m.exp(u)
    return value, value


def gauss(m: Any, u: Any) -> Pair:
    value = m.exp(-u * u)
    return value, -2 * u * value


def log(m: Any, u: Any) -> Pair:
    return m.log(u), 1 / u


def inverse(m: Any, u: Any) -> Pair:
    value = 1 / u
    return value, -value * value


def sqrt(m: Any, u: Any) -> Pair:
    value = m.sqrt(u)
    return value, 1 / (2 * value)


def hinge(m: Any, u: Any) -> Pair:
    value = m.maximum(u, 0)
    return value, m.sign(value)


def absolute(m: Any, u: Any) -> Pair:
    return m.abs(u), m.sign(u)


def atan(m: Any, u: Any) -> Pair:
    return m.arctan(u), 1 / (1 + u * u)


def asinh(m: Any, u: Any) -> Pair:
    return m.arcsinh(u), 1 / m.sqrt(1 + u * u)


def logistic(m: Any, u: Any) -> Pair:
    value = 1 / (1 + m.exp(-u))
    return value, value * (1 - value)


def step(m: Any, u: Any) -> Pair:
    value = m.sign(m.maximum(u, 0))
    return value, 0 * value


def asin(m: Any, u: Any) -> Pair:
    return 2 * m.arctan(u / (1 + m.sqrt(1 - u * u))), 1 / m.sqrt(1 - u * u)


def erf(m: Any, u: Any) -> Pair:
    return m.erf(u), 2 / pi**0.5 * m.exp(-u * u)


# The function that turns each link's scale into a prediction.
INVERSE_LINKS = {name: link.function for name, link in LINKS.items() if link.function}

_BEYOND = (Start(1, "beyond"),)
_WAVES = tuple(Start(a, bias=b, fine=a > 4) for a in (1.5, 3, 4.5) for b in (0, pi / 2))
_STEPS = (Start(1.5, "quartiles"), Start(5, "quartiles"))
_PEAKS = (Start(1, "quartiles"), Start(4, "spread", fine=True))
_KNEES = (Start(1, "spread"), Start(-1, "spread"))

# The names are part of the model file; a function's position is its code on a tape.
FUNCTIONS: dict[str, Function] = {
    "sin": Function(sin, parity=-1, local=True, sharp=True, periodic=True, starts=_WAVES),
    "cos": Function(cos, parity=1, periodic=True),
    "tanh": Function(tanh, parity=-1, local=True, starts=_STEPS),
    "exp": Function(exp, starts=(Start(2.5, "ends"),)),
    "gauss": Function(gauss, parity=1, local=True, sharp=True, starts=_PEAKS),
    "log": Function(log, (0, inf), pole=True, starts=_BEYOND),
    "inverse": Function(inverse, pole=True, degree=-1, parity=-1, starts=_BEYOND),
    "sqrt": Function(sqrt, (0, inf), degree=0.5, starts=_BEYOND),
    "hinge": Function(hinge, degree=1, local=True, starts=_KNEES),
    "abs": Function(absolute, degree=1, parity=1),
    "atan": Function(atan, parity=-1),
    "asinh": Function(asinh, parity=-1),
    "logistic": Function(logistic),
    "step": Function(step, degree=0),
    "asin": Function(asin, (-1, 1), parity=-1),
    "erf": Function(erf, parity=-1),
}
