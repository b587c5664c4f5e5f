"""What the kernels know of a search's features, functions and rules."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from srtool.formula.functions import FUNCTIONS, Function
from srtool.search.space.features import Feature
from srtool.search.tuning import TUNING, Tuning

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
    + [(name, "?") for name in ("is_log", "is_piece", "is_level", "is_centred", "orders_rows")],
    align=True,
)
PRICES = [field.name for field in fields(Tuning) if field.type is float]
# The tuned numbers, then what `Workspace` adds of its table.
RULES = np.dtype(
    [(name, "f8") for name in (*PRICES, "rows", "tail_weight", "least_dispersion", "is_sparse")]
    + [(name, "i8") for name in ("inputs", "poolable", "most_size", "most_terms")]
)


class Grammar(NamedTuple):
    features: np.ndarray
    reads: np.ndarray
    functions: np.ndarray
    rules: np.record


def grammar_of(
    features: Sequence[Feature], allowed: Collection[str], defined: Sequence[Function], **own: float
) -> Grammar:
    power, brackets = FUNCTIONS["sqrt"].price, TUNING.bracket
    functions: list[tuple[float, ...]] = [
        (f.price, f.local, f.periodic, name in DEGREES, name in allowed)
        for name, f in FUNCTIONS.items()
    ]
    functions += [(power, 0, 0, 1, "power" in allowed), (brackets, 0, 0, 1, 1), (0, 0, 0, 0, 1)]
    functions += [(f.price, 0, 0, 0, 1) for f in defined]
    raw = {feature.input: feature.row for feature in features if feature.kind == "raw"}
    records, reads = [], list[int]()
    for f in features:
        start, is_piece = len(reads), f.kind == "piece"
        reads += f.inputs
        places = f.input, start, len(reads), raw.get(f.input, -1) if f.kind == "plain" else -1
        flags = f.kind == "log", is_piece, is_piece and f.coarse, f.centre != 0, f.orders_rows
        records.append((*places, f.price, f.wave_price, f.stiffness, f.scale, f.hours, *flags))
    rules = tuple(own[name] if name in own else getattr(TUNING, name) for name in RULES.names or ())
    return Grammar(
        np.array(records, FEATURE),
        np.array(reads, np.int64),
        np.array(functions, FUNCTION),
        np.array([rules], RULES)[0],
    )
