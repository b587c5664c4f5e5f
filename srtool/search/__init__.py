"""Search for formulas. `settings` defines what goes in and what comes out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.outliers import far_inputs, far_values
from srtool.search.threads import Map, in_parallel, in_processes, standing_by

if TYPE_CHECKING:
    from srtool.search.compiling import warm_up
    from srtool.search.run import find_formulas

# Imported on first use, so that a typed formula does not wait for numba.
_HOMES = {"find_formulas": "srtool.search.run", "warm_up": "srtool.search.compiling"}
__all__ = [
    "Map",
    "far_inputs",
    "far_values",
    "find_formulas",
    "in_parallel",
    "in_processes",
    "standing_by",
    "unmet",
    "warm_up",
    "with_guards",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
