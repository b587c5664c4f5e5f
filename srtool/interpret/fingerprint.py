"""Recognise the rows that a model was fitted to, without keeping them.

A fingerprint is a digest of those rows, in any order, and which rows of their table they were.
"""

import zlib
from base64 import b64decode, b64encode
from contextlib import suppress

import numpy as np
import pandas as pd

from srtool.columns import encode
from srtool.errors import SrtoolError
from srtool.model.model import Model


def fingerprint(model: Model, frame: pd.DataFrame, used: np.ndarray) -> str:
    """`used` is True for the rows of `frame` that were fitted."""
    places = b64encode(zlib.compress(np.packbits(used).tobytes())).decode()
    return f"{_digest(model, frame[used])}:{places}"


def fitted_rows(model: Model, frame: pd.DataFrame, usable: np.ndarray) -> np.ndarray | None:
    """Which rows were fitted: those in the saved places, or else all `usable` ones, or none."""
    digest, _, places = model.fingerprint.partition(":")
    with suppress(SrtoolError, ValueError, zlib.error):
        packed = zlib.decompressobj().decompress(b64decode(places), len(frame) // 8 + 1)
        saved = np.unpackbits(np.frombuffer(packed, np.uint8), count=len(frame)).astype(bool)
        return next((u for u in (saved, usable) if _digest(model, frame[u]) == digest), None)
    return None


def _digest(model: Model, rows: pd.DataFrame) -> str:
    inputs = sorted({index for entry in model.front for index in entry.formula.inputs})
    used = [model.columns[index] for index in inputs]
    cells = np.column_stack([model.observed(rows), encode(rows, used)])
    cells += 0.0  # which makes one number of 0 and −0
    table = pd.DataFrame(np.nan_to_num(cells, copy=False), copy=False)
    hashes = pd.util.hash_pandas_object(table, index=False)
    return f"{hashes.to_numpy().sum():016x}"
