"""What the kernels know of a search's features, functions and rules."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np

from srtool.formula.functions import FUNCTIONS
from srtool.search.tuning import Tuning

# What a sum can be the argument of: a function, brackets, or nothing. A user's functions follow.
NAMES = (*FUNCTIONS, "power", "linear", "")
SIN, EXP, INVERSE, RAISED, BRACKETS, TOP = map(
    NAMES.index, ("sin", "exp", "inverse", "power", "linear", "")
)
# The logarithm turns a scale into a shift, which is as redundant.
DEGREES = {name: f.degree for name, f in FUNCTIONS.items() if f.degree is not None}
DEGREES |= {"linear": 1.0, "power": 1.0, "log": 0.0}

FUNCTION = np.dtype(
    [("price", "f8")] + [(name, "?") for name in ("local", "periodic", "scale_free", "allowed")],
    align=True,
)
# A feature uses the inputs `reads[start:stop]`. Its `twin` is the same uncentred, or -1.
FEATURE = np.dtype(
    [(name, "i8") for name in ("input", "start", "stop", "twin")]
    + [(name, "f8") for name in ("price", "wave_price", "stiffness", "scale", "hours")]
    + [(name, "?") for name in ("is_log", "is_piece", "is_level", "is_centred", "orders_rows")]
    + [("is_circular", "?")],
    align=True,
)
PRICES = [field.name for field in fields(Tuning) if field.type is float]
# The tuned numbers, then what `Workspace` adds of its table.
RULES = np.dtype(
    [(name, "f8") for name in (*PRICES, "rows", "tail_weight", "is_sparse")]
    + [(name, "i8") for name in ("inputs", "poolable", "most_size", "most_terms")]
)


class Grammar(NamedTuple):
    features: np.ndarray
    reads: np.ndarray
    functions: np.ndarray
    rules: np.record
