"""Write a search's features, functions and rules as the records that its kernels read."""

from collections.abc import Collection, Sequence

import numpy as np

from srtool.formula.functions import FUNCTIONS, Function
from srtool.search.space.features import Feature
from srtool.search.tapes.grammar import DEGREES, FEATURE, FUNCTION, RULES, Grammar
from srtool.search.tuning import TUNING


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
        start = len(reads)
        reads += f.inputs
        places = f.input, start, len(reads), raw.get(f.input, -1) if f.kind == "plain" else -1
        flags = f.kind == "log", f.kind == "piece", f.is_level, f.centre != 0, f.orders_rows
        records.append(
            (*places, f.price, f.wave_price, f.stiffness, f.scale, f.hours, *flags, f.is_circular)
        )
    rules = tuple(own[name] if name in own else getattr(TUNING, name) for name in RULES.names or ())
    return Grammar(
        np.array(records, FEATURE),
        np.array(reads, np.int64),
        np.array(functions, FUNCTION),
        np.array([rules], RULES)[0],
    )
