"""The features of categorical inputs: single levels, and the effects of all levels at once.

The effects come from a ridge regression on all inputs, in which each category's effects have a
prior variance of their own, fitted by the evidence (MacKay's updates). A category that tells little
is shrunk to nothing. Levels that the rows cannot tell apart then share one value. As the effects
were fitted outside the search, their price is what leaving one out would have charged.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import log

import numpy as np
from scipy import sparse

from srtool.fitting.problem import Problem
from srtool.formula.expression import ByLevel, Level, Node, Number, Ref
from srtool.formula.formula import Constant, Formula
from srtool.likelihoods.normal import standard_deviation
from srtool.search.space.features import INDICATOR_SCALE, Feature, piece
from srtool.search.tuning import LEAVING_ONE_OUT, TUNING

# With more levels, only those that stand out most are offered singly.
_MOST_SINGLE_LEVELS = 8
# More levels than this are a sample of groups, and get offsets instead.
_FEWEST_FOR_EFFECTS, _MOST_FOR_EFFECTS = 4, 12
_MOST_LEVELS = 1500
# Neighbouring effects merge if they are this close, in standard deviations of their difference.
_INDISTINCT = 0.7


def level_features(
    problem: Problem, working: np.ndarray, others: np.ndarray, rows: int
) -> list[Feature]:
    """`working` is the centred target on the link's scale, and `others` the numeric features.

    The search will have so many `rows`.
    """
    codes = {
        index: problem.x[:, index].astype(int)
        for index, column in enumerate(problem.columns)
        if column.kind == "category" and not column.is_group and np.ptp(problem.x[:, index])
    }
    sizes = {index: len(problem.columns[index].levels) for index in codes}
    wide = [index for index in codes if _FEWEST_FOR_EFFECTS <= sizes[index] <= _MOST_FOR_EFFECTS]
    fitted = {}
    if wide and sum(sizes.values()) <= _MOST_LEVELS:
        indicators = [sparse.eye_array(sizes[i], format="csr")[codes[i]] for i in codes]
        blocks = _shrunk_effects(
            [sparse.csr_array(others.T), *indicators], working, problem.weights
        )
        fitted = dict(zip(codes, blocks[1:], strict=True))
    features = []
    for index in codes:
        counts = np.bincount(codes[index], problem.weights, sizes[index])
        totals = np.bincount(codes[index], problem.weights * working, sizes[index])
        standing = totals**2 / (counts + 1)
        if index in wide and fitted:
            effects, variances, shares, noise = fitted[index]
            standing = effects**2 / variances
            formula = _by_level(index, effects, variances, counts)
            if formula.size > 1 and (scale := standard_deviation(formula.evaluate(problem.x))):
                feature = piece(formula, scale, LEAVING_ONE_OUT * shares.sum())
                # Left free, its multiplier would undo the shrinkage.
                feature.stiffness = rows / noise * max(shares.sum() / (shares @ shares) - 1, 0)
                features.append(replace(feature, coarse=True))
        # A level seen once gets no value of its own.
        standing[np.bincount(codes[index], minlength=sizes[index]) < 2] = -1
        price = TUNING.level * log(max(sizes[index] / 2, 1))
        for code in np.sort(np.argsort(-standing)[:_MOST_SINGLE_LEVELS]).tolist():
            if standing[code] >= 0:
                level = Level(index, code, float(counts[code] / counts.sum()))
                features.append(piece(Formula(level), INDICATOR_SCALE, price))
    return features


def _shrunk_effects(
    blocks: list[sparse.csr_array], y: np.ndarray, weights: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
    """For each block of columns: the effects, their variances, the shares of them that escape
    shrinking, and the noise's variance.
    """
    design, widths = sparse.hstack(blocks).tocsr(), [block.shape[1] for block in blocks]
    owner, means = np.repeat(np.arange(len(blocks)), widths), design.T @ weights / weights.sum()
    gram = (design.T @ (design * weights[:, None])).toarray() - len(y) * np.outer(means, means)
    pull, ridges = design.T @ (weights * y), np.ones(len(blocks))
    for _ in range(8):
        inverse = np.linalg.inv(gram + np.diag(ridges[owner]))
        effects = inverse @ pull
        degrees = np.bincount(owner, 1 - ridges[owner] * inverse.diagonal(), len(blocks))
        residual = y - design @ effects + means @ effects
        noise = weights @ residual**2 / max(len(y) - 1 - degrees.sum(), 1) + 1e-30
        squares = np.bincount(owner, effects**2, len(blocks)) + 1e-300
        ridges = np.clip(noise * degrees / squares, 1e-6, 1e6)
    # Given the others, as the level that all effects share is the intercept's.
    variances = noise / (gram.diagonal() + ridges[owner])
    shares = gram.diagonal() * variances / noise
    return [
        (*(a[owner == k] for a in (effects, variances, shares)), noise) for k in range(len(blocks))
    ]


def _by_level(
    index: int, effects: np.ndarray, variances: np.ndarray, counts: np.ndarray
) -> Formula:
    """Centred, so that a level without rows gets the average, which is zero."""
    effects = effects - np.average(effects, weights=counts)
    values: list[Node] = [Number(0.0)] * len(effects)
    constants: list[Constant] = []
    for members in _indistinct(effects, variances, counts):
        for code in members:
            values[code] = Ref(len(constants))
        constants.append(Constant(float(np.average(effects[members], weights=counts[members]))))
    return Formula(ByLevel(index, tuple(values), Number(0.0)), tuple(constants))


def _indistinct(effects: np.ndarray, variances: np.ndarray, counts: np.ndarray) -> Iterator[list]:
    """Runs of levels, in order of effect, that are all close to the run's first."""
    run: list[int] = []
    for code in np.argsort(effects).tolist():
        if counts[code]:
            gap = effects[code] - effects[run[0]] if run else 0.0
            if run and gap > _INDISTINCT * (variances[code] + variances[run[0]]) ** 0.5:
                yield run
                run = []
            run.append(code)
    yield run
