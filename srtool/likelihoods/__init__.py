"""How a target scatters about its formula. Each family is one subclass of `Likelihood`.

To add one, put a file in this folder. Every subclass that has a `name` is found here.
"""

import pkgutil
from importlib import import_module

from srtool.likelihoods.base import FAMILIES, Likelihood, Outcome, Prediction, Predictors
from srtool.likelihoods.links import LINKS, Link
from srtool.likelihoods.normal import NORMAL, r_squared

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = [
    "FAMILIES",
    "LINKS",
    "NORMAL",
    "Likelihood",
    "Link",
    "Outcome",
    "Prediction",
    "Predictors",
    "family_named",
    "r_squared",
]


def family_named(name: str, link: str | None = None) -> Likelihood:
    """The family with that name or alias, and with its usual link unless another is given."""
    (kind,) = (kind for kind in FAMILIES.values() if name in (kind.name, *kind.aliases))
    return kind() if link is None else kind(link)
