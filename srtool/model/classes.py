"""A target's classes, and the scores under a softmax that tell several of them apart."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from srtool.columns import UNSEEN, Column, level_name
from srtool.errors import SrtoolError
from srtool.formula.expression import Call, Number, Product, Softmax, add
from srtool.formula.formula import Formula

Label: TypeAlias = str | float


def class_codes(cells: pd.Series, classes: Sequence[Label]) -> np.ndarray:
    """Each cell's position among the classes: NaN for a gap or any other value."""
    if not isinstance(classes[0], str):
        cells = cells.rename(None)  # as plain numbers: its limits go by the column's name
    codes = Column("", "category", levels=tuple(map(level_name, classes))).encode(cells)
    return np.where(codes == UNSEEN, np.nan, codes)


def score_formulas(formula: Formula) -> list[Formula]:
    if not isinstance(formula.expression, Softmax):
        raise SrtoolError("only a model of three or more classes has a score for each")
    return [formula.with_expression(score) for score in formula.expression.scores]


def one_against_the_rest(formula: Formula, position: int) -> Formula:
    """The probability of one class. Its log-odds are its score less the others' log-sum-exp."""
    assert isinstance(formula.expression, Softmax)
    others = list(formula.expression.scores)
    own = others.pop(position)
    rest = Call("log", add(*(Call("exp", score) for score in others)))
    return formula.with_expression(Call("logistic", add(own, Product((Number(-1.0), rest)))))
