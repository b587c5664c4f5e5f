"""Notice rows that are not independent, where the inputs could tell which belong together.

Rows that share noise *and* look alike let a formula score by recognising them, with no law behind
it. Both must hold: a factorial design repeats its settings and a sorted table has alike neighbours,
but neither leaves anything to memorise. Noise is judged by what a linear fit leaves.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import fdtrc

from srtool.fitting.problem import Problem

USER_GROUPS = "groups"
FEWEST_ROWS, FEWEST_SETS = 20, 5
# A design gives an input fewer levels than this; a dose series, fewer than `MANY_DOSES`.
MANY_LEVELS, MANY_DOSES = 6, 12
# Shared noise counts if it is this share of the variance, and this unlikely to be chance.
LEAST_SHARED, BY_CHANCE = 0.15, 1e-4
# Neighbours are alike from this correlation up.
ALIKE = 0.5
# Near-copies are this many times closer to each other than to other rows, and keep at most
# `MOST_JITTER` of each input's variance among them.
APART, MOST_JITTER = 3.0, 0.02
# Settings are sparse if their levels could combine in this many times as many ways.
SPARSE = 20
SAMPLE_ROWS, MOST_INPUTS = 2000, 30


def with_dependence(
    problem: Problem, identifiers: Sequence[tuple[str, np.ndarray]] = ()
) -> Problem:
    """The problem with its `groups` or its `position`, if its rows need them.

    `identifiers` are columns of codes, by name, that were left out of the inputs.
    """
    if problem.groups is not None or len(problem.y) < FEWEST_ROWS or not np.ptp(problem.y):
        return problem
    numbers = _numbers(problem)
    for name, cells in identifiers:
        # A row without an identifier is a group of its own.
        codes = _codes(np.where(cells < 0, -1 - np.arange(len(cells)), cells))
        shared = (shared_variance(values, codes) for values in problem.x.T)
        if _share_noise(problem, numbers, codes) and any(share > ALIKE for share in shared):
            return replace(problem, groups=codes, grouping=f"groups by {name!r}")
    # A series is split into blocks, which keep everything near in time together.
    if time_input(problem) is not None:
        return problem
    for grouping, codes in _repeated_settings(problem, numbers):
        if _share_noise(problem, numbers, codes):
            return replace(problem, groups=codes, grouping=grouping)
    if _drifts(problem):
        return replace(problem, position=np.arange(len(problem.y), dtype=float))
    return problem


def dependence_notice(problem: Problem) -> str | None:
    if problem.position is not None:
        found = "Neighbouring rows are alike in their inputs and errors, so runs of rows"
    elif problem.groups is not None and problem.grouping != USER_GROUPS:
        found = f"The rows form {problem.groups.max() + 1:,} {problem.grouping}, which"
    else:
        return None
    return f"{found} are kept together when formulas are chosen and scored."


def time_input(problem: Problem) -> int | None:
    """The input that makes the table a series, whatever its errors: a timestamp, or years."""
    kinds = [column.kind for column in problem.columns]
    if "time" in kinds:
        return kinds.index("time")
    for index, column in enumerate(problem.columns):
        values = problem.x[:, index]
        if column.kind != "number" or not 1500 <= values.min() < values.max() <= 2200:
            continue
        steps = np.diff(np.unique(values))
        step = np.median(steps)
        if len(steps) < FEWEST_ROWS or np.mean(np.abs(steps - step) < 0.3 * step) < 0.8:
            continue
        is_named = re.search(r"year|yr|time|date", column.name, re.IGNORECASE)
        is_calendar = np.isclose(1 / step, (12, 52, 365), rtol=0.05).any()
        if is_calendar or (is_named and (step < 0.9 or len(steps) + 1 == len(values))):
            return index
    return None


def means_and_noise(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, float]:
    """Each code's mean, and the variance around those. Some code must have several rows."""
    sizes = np.bincount(codes)
    means = np.bincount(codes, values) / np.maximum(sizes, 1)
    return means, np.sum((values - means[codes]) ** 2) / (len(values) - np.count_nonzero(sizes))


def shared_variance(values: np.ndarray, codes: np.ndarray, fitted: int = 0) -> float:
    """The share of the variance that rows with one code have in common; 0 if it may be chance.

    `fitted` slopes have already been taken out of the differences between the codes.
    """
    if not 0 < np.ptp(values) < np.inf:
        return 0.0
    values, sizes = _scaled(values), np.bincount(codes)
    sets = np.count_nonzero(sizes)
    freedom = sets - 1 - fitted, len(values) - sets
    if min(freedom) < 1:
        return 0.0
    means, noise = means_and_noise(values, codes)
    between = sizes @ (means - values.mean()) ** 2 / freedom[0]
    within = max(noise, 1e-30 * between)
    if fdtrc(*freedom, between / within) > BY_CHANCE:
        return 0.0
    return float((between - within) / (between + (len(values) / sets - 1) * within))


def neighbours_agree(values: np.ndarray) -> bool:
    """Whether each row is more like the next than chance would make it."""
    return (
        bool(0 < np.ptp(values) < np.inf) and _correlation(_scaled(values)) > 4 / len(values) ** 0.5
    )


def _share_noise(problem: Problem, numbers: np.ndarray, codes: np.ndarray) -> bool:
    sizes = np.bincount(codes)
    if not FEWEST_SETS <= len(sizes) <= 0.85 * len(codes) or sizes.max() > len(codes) / 3:
        return False
    # With hardly more sets than inputs, a linear fit would itself memorise them.
    if len(sizes) < numbers.shape[1] + 4:
        numbers = numbers[:, :0]
    left = _left_by_a_line(_scaled(problem.y), numbers)
    return left.std() > 1e-6 and shared_variance(left, codes, numbers.shape[1]) > LEAST_SHARED


def _is_rough(y: np.ndarray, levels: np.ndarray) -> bool:
    """Whether the levels' means jump about from one to the next, as a dose series' do not."""
    means = np.bincount(levels, y) / np.bincount(levels)
    return len(means) >= MANY_DOSES and np.mean(np.diff(means, 2) ** 2) / 6 > 0.4 * means.var()


def _repeated_settings(problem: Problem, numbers: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Ways in which rows repeat settings that are scattered, and not laid out by a design."""
    x, sample = problem.x, np.random.default_rng(0).permutation(len(problem.y))[:SAMPLE_ROWS]
    levels = [_codes(values) for values in numbers[sample].T]
    repeating = [
        i for i, codes in enumerate(levels) if MANY_LEVELS <= codes.max() + 1 <= 0.85 * len(sample)
    ]
    together = {
        index
        for pair in combinations(repeating, 2)
        if _repeat_together(levels[pair[0]], levels[pair[1]])
        for index in pair
    }
    if (sets := _codes(*x[sample].T)).max() + 1 <= 0.85 * len(sample):
        pairs = (_is_scattered(levels[a], levels[b]) for a, b in combinations(repeating, 2))
        alone = (levels[i] for i in repeating if levels[i].max() == sets.max())
        is_rough = any(_is_rough(_scaled(problem.y)[sample], codes) for codes in alone)
        if is_rough or any(pairs) or _is_haphazard(levels, sets):
            yield "sets of replicates", _codes(*x.T)
    if together:
        yield "sets with the same settings", _codes(*numbers.T[sorted(together)])
    varied = [i for i, codes in enumerate(levels) if codes.max() + 1 >= MANY_LEVELS]
    if len(varied) > 1 and (codes := _near_copies(numbers[:, varied], sample)) is not None:
        yield "sets of near-copies", codes


def _is_scattered(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two inputs have many levels, meet in few of their pairings, and are not one input."""
    counts = first.max() + 1, second.max() + 1
    cells = np.unique(first * counts[1] + second)
    steps = np.diff(cells % counts[1])
    is_one = (steps >= 0).all() or (steps <= 0).all()
    return min(counts) >= MANY_LEVELS and len(cells) < counts[0] * counts[1] / 3 and not is_one


def _is_haphazard(levels: list[np.ndarray], sets: np.ndarray) -> bool:
    """Whether coarse inputs meet in few of their combinations, and without a design's balance."""
    first = np.unique(sets, return_index=True)[1]
    settings = [codes[first] for codes in levels if 0 < codes.max() < MANY_LEVELS]
    possible = np.prod([codes.max() + 1.0 for codes in settings])
    if possible < SPARSE * len(first) or len(sets) < 3 * len(first):
        return False
    correlations = np.corrcoef(settings)[np.triu_indices(len(settings), 1)]
    return bool(np.median(np.abs(correlations)) > 0.25 / np.sqrt(len(first)))


def _repeat_together(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether rows that agree in either input mostly agree in the other, as a subject's rows do."""
    sizes = [np.bincount(codes) for codes in (first, second, _codes(first, second))]
    *each, both = (size @ (size - 1) for size in sizes)
    # One common pair of values, such as two zeros, makes many rows agree by itself.
    is_usual = np.sum(sizes[2] == 1) < len(first) / 4 and max(each) < len(first) ** 2 / 3
    return bool(is_usual and both > min(each) / 2) and _is_scattered(first, second)


def _near_copies(x: np.ndarray, sample: np.ndarray) -> np.ndarray | None:
    """Tight clusters, found where the distances that join the rows into one tree leave a gap."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial import KDTree

    some = x[sample]
    tree = linkage(some, "single")
    lengths = tree[:, 2]
    joined = np.arange(1, len(some))
    in_gap = np.searchsorted(lengths, APART * lengths, "right") - joined
    clusters = len(some) - joined
    fits = (clusters >= FEWEST_SETS) & (joined >= 0.15 * len(some)) & (lengths > 0)
    fits &= in_gap <= 0.2 * np.minimum(joined, clusters)
    if not fits.any():
        return None
    # The narrowest gap, so that a looser grouping of the same rows is not taken.
    radius = 1.5 * lengths[fits].min()
    codes = _codes(fcluster(tree, radius, "distance"))
    sizes = np.bincount(codes)
    centres = np.column_stack([np.bincount(codes, values) / sizes for values in some.T])
    jitter = ((some - centres[codes]) ** 2).sum(axis=0) / (len(some) - len(sizes))
    blur = 3 * np.sqrt(jitter / sizes.mean())
    levels = [_coarse(values, gap) for values, gap in zip(centres.T, blur, strict=True)]
    if jitter.max() > MOST_JITTER or not any(_is_scattered(*p) for p in combinations(levels, 2)):
        return None
    nearest = KDTree(some).query(x, distance_upper_bound=radius)[1]
    return _codes(np.where(nearest < len(some), codes[nearest % len(some)], -1 - np.arange(len(x))))


def _coarse(values: np.ndarray, gap: float) -> np.ndarray:
    """Codes for the levels that lie more than `gap` apart."""
    ordered = np.sort(values)
    return np.searchsorted(ordered[1:][np.diff(ordered) > gap], values, "right")


def _drifts(problem: Problem) -> bool:
    """Whether an input and the errors both wander from row to row, in a table not merely sorted."""
    head = problem.take(np.arange(min(len(problem.y), 5 * SAMPLE_ROWS)))
    y, x = head.y, _numbers(head)
    if (
        len(y) < 2 * FEWEST_ROWS
        or not _wanders(y)
        or np.count_nonzero(np.diff(y)) < FEWEST_ROWS / 2
    ):
        return False
    y, runs = _scaled(y), np.zeros(len(y), dtype=int)
    for values in head.x.T:
        steps = np.sign(np.diff(values))
        if steps.any() and not _wanders(values):
            # The search follows a sorted input itself. Within its ties, the rows may still drift.
            if np.mean(steps != 0) > 0.2 and abs(steps.mean()) > 0.9 * np.mean(steps != 0):
                return False
            runs[1:] += np.cumsum(steps != 0) if np.mean(steps != 0) <= 0.2 else 0
    runs = _codes(runs)

    def within(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(runs, values) / np.bincount(runs))[runs]

    centred = list(map(within, x.T))
    alike = (values for values, own in zip(x.T, centred, strict=True) if _correlation(own) > ALIKE)
    if not any(_wanders(values) and not _holds_settings(values) for values in alike):
        return False
    left = _left_by_a_line(within(y), np.column_stack([np.zeros(len(y)), *centred]))
    return left.std() > 1e-6 and _correlation(left) > ALIKE


def _wanders(values: np.ndarray) -> bool:
    """Whether it goes both ways, unlike a sorted column or a sweep that starts again and again."""
    steps = np.diff(values)
    return bool(min(np.sum(steps > 0), np.sum(steps < 0)) > 0.2 * np.count_nonzero(steps))


def _holds_settings(values: np.ndarray) -> bool:
    """Whether it only scatters between jumps, as it does in a table sorted by setting or kind."""
    lag = max(4, len(values) // 50)
    near, far = np.abs(np.diff(values)), np.abs(values[lag:] - values[:-lag])
    trembles = np.median(near[near > 0]) < 0.2 * np.sqrt(np.mean(near**2))
    return bool(trembles or np.quantile(far, 0.6) < 1.25 * np.quantile(near, 0.6))


def _correlation(values: np.ndarray) -> float:
    """Of each row with the next."""
    values = values - values.mean()
    return float(values[1:] @ values[:-1] / (values @ values or 1.0))


def _left_by_a_line(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(y)), x])
    return y - design @ np.linalg.lstsq(design.T @ design, design.T @ y)[0]


def _numbers(problem: Problem) -> np.ndarray:
    """The first numeric inputs that vary, standardised."""
    numeric = (problem.x[:, i] for i, c in enumerate(problem.columns) if c.kind == "number")
    varying = [values for values in numeric if np.ptp(values)][:MOST_INPUTS]
    return np.array([_scaled(values) for values in varying]).reshape(-1, len(problem.y)).T


def _scaled(values: np.ndarray) -> np.ndarray:
    values = (values - values[0]) / np.ptp(values)
    return (values - values.mean()) / values.std()


def _codes(*columns: np.ndarray) -> np.ndarray:
    """A number from 0 for each distinct row of the columns, rising with the first."""
    codes = np.unique(columns[0], return_inverse=True)[1]
    for values in columns[1:]:
        if codes.max() == len(codes) - 1:
            break
        codes = _codes(codes * len(values) + _codes(values))
    return codes
