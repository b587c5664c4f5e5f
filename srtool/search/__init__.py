"""Search for formulas. `settings` defines what goes in and what comes out.

`run` and `compiling` load numba. They are left out here, so that a typed formula does not wait.
"""

from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.outliers import far_inputs, far_values
from srtool.search.threads import Map, in_parallel, in_processes, standing_by

__all__ = [
    "Map",
    "far_inputs",
    "far_values",
    "in_parallel",
    "in_processes",
    "standing_by",
    "unmet",
    "with_guards",
]
