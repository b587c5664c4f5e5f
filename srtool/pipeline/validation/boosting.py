"""Gradient boosting on histograms, under any family.

Each tree takes a Newton step on the link's scale. scikit-learn's booster lacks the losses for
amounts and proportions, and on a small table takes longer to import than the search takes to run.
"""

from itertools import cycle

import numpy as np

from srtool.fitting.compiling import kernel, subroutine
from srtool.likelihoods import Likelihood
from srtool.pipeline.validation.links import fisher_scoring, to_link, to_mean

Array = np.ndarray

# Predictions are kept after these numbers of trees.
STAGES = (5, 10, 20, 40, 80, 150)
LEARNING_RATE = 0.15
MOST_ROWS_A_TREE = 16_000
# Where a leaf's curvature is slight, a full step on a logarithmic scale overshoots.
LONGEST_STEP = 4.0
_RIDGE = 1e-3
_NODE = np.dtype([("input", "i8"), ("cut", "i8"), ("step", "f8")])
_SIDE_BY_SIDE = 256


def boosted(
    x: np.ndarray, target: np.ndarray, weights: np.ndarray, family: Likelihood, seed: int
) -> list[np.ndarray]:
    """Learn from the first rows of `x`, and predict the rest at each of the `STAGES`.

    `target` is rows by outputs, and of about unit size.
    """
    rows = len(target)
    bins, starts = _binned(x, rows)
    depth = int(np.clip(round(np.log2(rows) / 2) - 1, 3, 6))
    fewest = int(np.clip(rows // 30, 1, 20))
    start = to_link(np.average(target, axis=0, weights=weights), family)
    linked = np.tile(start, (len(x), 1))
    shuffled, stages = np.random.default_rng(seed).permutation(rows), []
    parts = [np.sort(part) for part in np.array_split(shuffled, -(-rows // MOST_ROWS_A_TREE))]
    batches = cycle([(part, bins[part], target[part], weights[part]) for part in parts])
    for trees in range(1, STAGES[-1] + 1):
        part, own_bins, own_target, own_weights = next(batches)
        pulls = fisher_scoring(own_target, to_mean(linked.take(part, 0), family), family)
        slopes, curvatures = (np.multiply(pull.T, own_weights, order="C") for pull in pulls)
        for output, (slope, curvature) in enumerate(zip(slopes, curvatures, strict=True)):
            _add_tree(
                _tree(own_bins, starts, slope, curvature, depth, fewest), bins, linked, output
            )
        if trees in STAGES:
            stages.append(to_mean(linked[rows:].copy(), family))
    return stages


def warm_up() -> None:
    """Compile or load the kernel before any clock starts."""
    ones, (bins, starts) = np.ones(2), _binned(np.eye(2), 2)
    _add_tree(_tree(bins, starts, ones, ones, 1, 1), bins, np.eye(2), 0)


def _binned(x: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's bin, and where each input's bins start if all are laid end to end."""
    most = int(np.clip(rows // 4, 32, 255))
    bins, starts = np.empty(x.shape, dtype=np.uint8), [0]
    for index, column in enumerate(x.T):
        ordered = np.sort(column[:rows])
        values = np.unique(ordered)
        if len(values) > most:
            values = np.unique(ordered[np.linspace(0, rows - 1, most).astype(int)])
        bins[:, index] = np.searchsorted(values[:-1] + np.diff(values) / 2, column)
        starts.append(starts[-1] + len(values))
    return bins, np.array(starts)


@kernel
def _tree(
    bins: Array, starts: Array, slope: Array, curvature: Array, depth: int, fewest: int
) -> Array:
    """Grow one tree, depth first. The root is node 1, and node n leads to 2n or, where its input
    lies above its cut, to 2n + 1.

    The `pending` nodes each own a run of `order`, and the sums over those rows in each bin. Only
    the smaller child's are added up: the larger has what is left of its parent's.
    """
    tree, order = np.zeros(2 << depth, _NODE), np.arange(len(bins))
    pending, sums = np.zeros((depth + 1, 3), np.int64), np.empty((depth + 1, starts[-1], 4))
    pending[0, 0], pending[0, 2], top = 1, len(bins), 0
    _add_up(bins, starts, slope, curvature, order, sums[0])
    while top >= 0:
        number, first, last = pending[top, 0], pending[top, 1], pending[top, 2]
        node, middle = tree[number], first
        if number >= 1 << depth:
            pull = weight = 0.0
            for row in order[first:last]:
                pull, weight = pull + slope[row], weight + curvature[row]
            node.step = LEARNING_RATE * min(
                max(pull / (weight + _RIDGE), -LONGEST_STEP), LONGEST_STEP
            )
            top -= 1
            continue
        node.input, node.cut = _best_cut(sums[top], starts, fewest)
        for k in range(first, last):
            order[k], order[middle] = order[middle], order[k]
            middle += bins[order[middle], node.input] <= node.cut
        is_left_smaller = int(middle - first < last - middle)
        left, right = pending[top + is_left_smaller], pending[top + 1 - is_left_smaller]
        left[0], left[1], left[2] = 2 * number, first, middle
        right[0], right[1], right[2] = 2 * number + 1, middle, last
        top += 1
        if 2 * number < 1 << depth:
            rows = order[pending[top, 1] : pending[top, 2]]
            smaller, larger = sums[top].ravel(), sums[top - 1].ravel()
            _add_up(bins, starts, slope, curvature, rows, sums[top])
            for k in range(len(larger)):
                larger[k] -= smaller[k]
    return tree


@subroutine
def _add_up(
    bins: Array, starts: Array, slope: Array, curvature: Array, rows: Array, sums: Array
) -> None:
    """Each bin's slope, curvature and rows. An unsigned index needs no check for a negative one."""
    flat = sums.ravel()
    for k in range(len(flat)):
        flat[k] = 0.0
    for row in rows:
        pull, weight = slope[row], curvature[row]
        for index in range(bins.shape[1]):
            place = np.uint64(starts[index] + bins[row, index])
            sums[place, 0] += pull
            sums[place, 1] += weight
            sums[place, 2] += 1.0


@subroutine
def _best_cut(sums: Array, starts: Array, fewest: int) -> tuple[int, int]:
    """No cut at all is one above every bin."""
    pull, weight, count = 0.0, 0.0, 0.0
    for place in range(starts[1]):
        pull, weight, count = pull + sums[place, 0], weight + sums[place, 1], count + sums[place, 2]
    best, best_input, best_cut = pull * pull / (weight + _RIDGE), 0, 255
    if count < 2 * fewest:
        return best_input, best_cut
    for index in range(len(starts) - 1):
        own = sums[starts[index] : starts[index + 1]]
        left, left_weight, left_count = 0.0, _RIDGE, 0.0
        for cut in range(len(own) - 1):
            left, left_weight = left + own[cut, 0], left_weight + own[cut, 1]
            left_count += own[cut, 2]
            right_weight = weight + 2 * _RIDGE - left_weight
            gain = left * left * right_weight + (pull - left) ** 2 * left_weight
            # The margin keeps rounding from choosing among equal cuts.
            is_better = gain > best * (1 + 1e-9) * left_weight * right_weight
            if is_better and fewest <= left_count <= count - fewest:
                best, best_input, best_cut = gain / (left_weight * right_weight), index, cut
    return best_input, best_cut


@kernel
def _add_tree(tree: Array, bins: Array, linked: Array, output: int) -> None:
    """Rows go down side by side, a level at a time, so that none waits for its own last step."""
    numbers = np.empty(_SIDE_BY_SIDE, np.uint64)
    for start in range(0, len(bins), _SIDE_BY_SIDE):
        some, reach = bins[start : start + _SIDE_BY_SIDE], 2
        for k in range(len(some)):
            numbers[k] = 1
        while reach < len(tree):
            for k in range(len(some)):
                node = tree[numbers[k]]
                numbers[k] += numbers[k] + (some[k, np.uint64(node.input)] > node.cut)
            reach *= 2
        for k in range(len(some)):
            linked[start + k, output] += tree[numbers[k]].step
