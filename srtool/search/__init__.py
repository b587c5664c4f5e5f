"""Search for formulas. `settings` defines what goes in and what comes out."""

from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.outliers import far_inputs, far_values
from srtool.search.run import find_formulas
from srtool.search.threads import in_parallel, in_processes
from srtool.search.warm_up import warm_up

__all__ = [
    "far_inputs",
    "far_values",
    "find_formulas",
    "in_parallel",
    "in_processes",
    "unmet",
    "warm_up",
    "with_guards",
]
