"""Cells as the levels of a categorical column."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa

from srtool.columns import MAX_LEVELS, MISSING_MARKS
from srtool.table.cells.rows import distinct, matches


def parse_text(cells: pa.Array, as_written: bool) -> tuple[pd.Series, list[str]]:
    """The column, and the spellings that were merged into a commoner one.

    A model's column is left `as_written`, since the model's levels say what each cell means.
    """
    texts, index = distinct(cells.cast(pa.string()))
    # Among codes such as EU and AS, NA is one more.
    is_code = [bool(re.fullmatch("[A-Z]{2}", text)) for text in texts[:300] if text]
    marks = MISSING_MARKS - {"NA"} if all(is_code) and len(is_code) > 2 else MISSING_MARKS
    levels = [None if text in ({""} if as_written else marks) else text for text in texts]
    merged = []
    if len(texts) <= MAX_LEVELS and not as_written:
        levels = [level and _tidy(level) for level in levels]
        commonest: dict[str, str] = {}
        for n in np.argsort(-np.bincount(index[index >= 0], minlength=len(texts)), kind="stable"):
            if level := levels[n]:
                levels[n] = commonest.setdefault(_spelling_key(level), level)
                merged += [level] * (levels[n] != level)
    codes, categories = pd.factorize(np.array([*levels, None], dtype=object), sort=True)
    return pd.Series(pd.Categorical.from_codes(codes[index], categories.astype(str))), merged


def parse_ordered(cells: pa.Array, levels: list[str]) -> pd.Series:
    """A column whose file lays down its levels and their order."""
    texts, index = distinct(cells.cast(pa.string()))
    codes = np.append(pd.Index(levels).get_indexer(texts), -1)
    return pd.Series(pd.Categorical.from_codes(codes[index], levels, ordered=True))


def are_dilutions(cells: pa.Array) -> bool:
    """1:10, 1:20 and 1:40 grow by a fifth or more at each step, as times such as 1:23 do not."""
    if not matches(cells, r"^1:[1-9]\d*$").all():
        return False
    factors = np.sort([float(text[2:]) for text in distinct(cells)[0]])
    return bool(np.all(factors[1:] >= 1.2 * factors[:-1]))


def _tidy(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC" if level.isalpha() else "NFC", level).split())


def _spelling_key(level: str) -> str:
    """Male, male and MALE are one level. Short or mixed-case codes (aa, AaBb) stay apart.

    So do genotypes, whose letters come in pairs.
    """
    if re.fullmatch(r"(?i)(([a-z])\2)+", level):
        return level
    is_word = len(level) > 2 and level in (level.lower(), level.upper(), level.title())
    return level.lower().removesuffix(".") if is_word else level
