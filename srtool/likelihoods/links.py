"""A link is the scale on which a formula adds its terms. Its inverse is the outermost function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Map = Callable[[Any], Any]


class Link(NamedTuple):
    """`slope` is that of the `inverse`, given its value. A formula calls the inverse `function`."""

    of: Map
    inverse: Map
    slope: Map
    function: str | None = None


def _logit(mean: Any) -> Any:
    return np.log(mean) - np.log1p(-mean)


def _logistic(linked: Any) -> Any:
    return 1 / (1 + np.exp(-linked))


LINKS = {
    "identity": Link(lambda mean: mean, lambda linked: linked, lambda mean: 1.0),
    "log": Link(np.log, np.exp, lambda mean: mean, "exp"),
    "logit": Link(_logit, _logistic, lambda mean: mean * (1 - mean), "logistic"),
}
