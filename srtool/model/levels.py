"""A target's ordered levels, and the way from a formula's score to their chances."""

from collections.abc import Sequence

import numpy as np

from srtool.columns import level_name
from srtool.formula.expression import Call, Clamp, Node, Number, Softmax, add, negated
from srtool.formula.formula import Formula
from srtool.formula.printing.names import quoted
from srtool.formula.printing.text import name_text
from srtool.likelihoods.ordinal import FAR, Ordinal
from srtool.model.classes import Label

SCORE = "score"
CUT_DIGITS = 4


def level_chances(formula: Formula, family: Ordinal) -> Formula:
    """A softmax over the logarithm of each level's chance."""
    score, cuts = Clamp(formula.expression, -FAR, FAR), family.cuts.tolist()

    def log_logistic(*terms: Node) -> Node:
        return Call("log", Call("logistic", add(*terms)))

    below = [log_logistic(Number(cut), negated(score)) for cut in cuts]
    above = [log_logistic(score, Number(-cut)) for cut in cuts]
    gaps = map(Number, np.log(-np.expm1(-np.diff(cuts))).tolist())
    inner = (add(*parts) for parts in zip(gaps, below[1:], above[:-1], strict=True))
    return Formula(Softmax((below[0], *inner, above[-1])), formula.constants)


def cut_lines(target: str, score: str, levels: Sequence[Label], family: Ordinal) -> list[str]:
    names = [
        quoted(level_name(level)) if isinstance(level, str) else level_name(level)
        for level in levels
    ]
    lefts = [f"P({name_text(target)} >= {name})" for name in names[1:]]
    width = max(map(len, lefts))
    return [
        f"{left:<{width}} = logistic({score}{f' - {cut:.{CUT_DIGITS}g}' * bool(cut)})"
        for left, cut in zip(lefts, family.cuts.tolist(), strict=True)
    ]
