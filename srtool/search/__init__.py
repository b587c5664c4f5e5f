"""Search for formulas. `problem` defines what goes in and what comes out."""

from srtool.search.run import find_formulas
from srtool.search.warm_up import warm_up

__all__ = ["find_formulas", "warm_up"]
