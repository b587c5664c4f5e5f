"""Rows that summarise other rows: totals, and means with their spreads."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srtool.table.cells.numbers import parse_numbers
from srtool.table.cells.rows import VALUES, Block, Look, as_mask, matches

_MEANS = r"mean|average|avg|mittelwert|moyenne|media|média"
_EXTREMES = r"median|min(imum)?|max(imum)?|std\.? ?dev\.?|count"
SUMMARY = (
    r"(?i)^((.* |sub-?)?totals?|totale?|sum|summe|suma|gesamt|合计|合計|итого"
    rf"|mean|average|avg|{_EXTREMES}):?$"
)
_MEAN = rf"(?i)^({_MEANS})\.?:?$"
# SD, SE and N are also places, so these count only below a mean.
_WITH_MEAN = (
    r"(?i)^(s\.?d\.?|s\.?e\.?(m\.?)?|std|st(andar)?d?\.? ?(dev|err)\w*\.?|var(iance)?|range|n"
    rf"|%? ?(cv|rsd) ?(%|\(%\))?|{_EXTREMES}):?$"
)
_LONGEST_SUM = 2000  # rows
_LAST_ROWS = 8
_MOST_COLUMNS = 20


def is_summary(block: Block, position: int, shape: list[Look], levels: Collection[str]) -> bool:
    """Whether a row's first cell says so. A model's `levels` never do."""
    label = block.columns[0][position].as_py()
    if not re.search(SUMMARY, label) or label in levels:
        return False
    if shape[0] in VALUES:
        return True
    # "Average" may be a level like any other, and "Protein, total" an assay.
    is_last = len(block.lines) - position <= _LAST_ROWS < len(block.lines)
    is_plain = re.fullmatch(r"(?i)(grand |std\.? )?\S+", label)
    if is_plain and (is_last or "total" in label.lower()):
        return pc.equal(block.columns[0], label).true_count == 1 or _is_sum(block, position)
    return _is_sum(block, position)


def means_and_spreads(block: Block, shape: list[Look], levels: Collection[str]) -> np.ndarray:
    """The rows of means, each with the other statistics that follow it.

    "Mean" is a level like any other, unless every such row averages the rows above it. A lone one
    may do so by chance, and must also be near the end.
    """
    found = np.zeros(len(block.lines), dtype=bool)
    for n, (cells, look) in enumerate(zip(block.columns[:_MOST_COLUMNS], shape, strict=False)):
        if n and look is not Look.WORD:
            continue
        means = np.flatnonzero(matches(cells, _MEAN))
        if not len(means):
            continue
        is_known = as_mask(pc.is_in(cells, pa.array(list(levels), pa.string())))
        others = np.flatnonzero(np.append(~matches(cells, _WITH_MEAN) | is_known, True))
        means = means[~is_known[means]]
        ends = others[np.searchsorted(others, means, side="right")]
        is_lone = len(ends) == 1 and len(block.lines) - ends[0] > _LAST_ROWS
        are_means = not is_lone and all(map(_is_mean, [block] * len(means), [0, *ends], means))
        for mean, end in zip(means, ends, strict=True):
            if are_means or (not n and end > mean + 1 and is_summary(block, mean, shape, levels)):
                found[mean:end] = True
    return found


def _numbers(block: Block, start: int, stop: int) -> np.ndarray:
    """Rows by columns, without the first, which has the labels."""
    columns = (cells[start:stop] for cells in block.columns[1:_MOST_COLUMNS])
    return np.array([parse_numbers(cells).values for cells in columns], ndmin=2).T


def _is_sum(block: Block, position: int) -> bool:
    """Whether most of a row's numbers add up the same run of rows, just above or below it."""
    start = max(0, position - _LONGEST_SUM)
    table = _numbers(block, start, position + _LONGEST_SUM)
    if not table.size:
        return False
    totals = np.nan_to_num(table[position - start])
    for run in (table[: position - start][::-1], table[position - start + 1 :]):
        sums = np.nancumsum(run, axis=0)[1:]
        agreeing = (np.isclose(sums, totals, rtol=2e-3, atol=0) & (totals != 0)).sum(axis=1)
        if np.any(agreeing >= max(1, np.count_nonzero(totals) * 0.51)):
            return True
    return False


def _is_mean(block: Block, start: int, position: int) -> bool:
    """Whether most of a row's numbers average the rows from `start` on, to the digits written."""
    agreeing = []
    columns = _numbers(block, start, position + 1).T
    for values, cells in zip(columns, block.columns[1:], strict=False):
        above = values[:-1][~np.isnan(values[:-1])]
        if len(set(above)) > 1 and not np.isnan(values[-1]):
            decimals = len("".join(re.findall(r"[.,](\d*)", cells[position].as_py())))
            # The rows above may be rounded too.
            slack = max(0.5 * 10.0**-decimals, 2e-3 * abs(values[-1]))
            agreeing.append(abs(above.mean() - values[-1]) <= slack)
    return 2 * sum(agreeing) > len(agreeing)
