"""Whether the paper's finding holds: of its five best models, the QLattice is most often first."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from srtool.study import paper
from srtool.study.ranking import LEAST_DATASETS, interval, points_grid, r2_grid, shared_cases
from srtool.study.scores import GROUPS, by_group
from srtool.study.tables import Table, count_cases

WINNER = "qlattice-bic"


def first_places(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Who was first in each case that all five ran: on all sets, and on the real ones."""
    groups = by_group(shared_cases(scores, list(paper.BEST_OF_FAMILY)))
    return {g: points_grid(r2_grid(groups[g]), [1]) for g in ("all", "real") if g in groups}


def verdicts(scores: pd.DataFrame) -> Iterator[str]:
    if not (groups := first_places(scores)):
        yield "This run does not test that: it has no case with all five models."
    for group, firsts in groups.items():
        datasets = firsts.index.unique("dataset").size
        yield (
            f"On {datasets} {'real ' * (group == 'real')}dataset{'s' * (datasets > 1)} here, the "
            f"QLattice is first in {firsts[WINNER].sum():g} of {len(firsts)} cases: "
            f"{_verdict(firsts, datasets)}."
        )


def _verdict(firsts: pd.DataFrame, datasets: int) -> str:
    """A lead is clear if its interval leaves out zero."""
    if datasets < LEAST_DATASETS:
        return "too few datasets to say whether the finding holds"
    leads = [firsts[WINNER] - firsts[rival] for rival in firsts if rival != WINNER]
    lows, highs = zip(*(interval(lead, np.mean) for lead in leads), strict=True)
    if min(lows) > 0:
        return "the finding holds"
    rival = firsts.drop(columns=WINNER).sum().idxmax()
    if min(highs) < 0:
        return f"the finding does not hold, and {rival} leads"
    if firsts[WINNER].sum() > firsts[rival].sum():
        return f"that agrees with the paper, but its lead over {rival} could be chance"
    return f"it does not lead {rival}, but the gap could be chance"


def side_by_side(scores: pd.DataFrame) -> Table:
    groups = first_places(scores)
    rows = [
        {"Model": model, f"Paper, of {paper.CASES}": _share(theirs, paper.CASES)}
        | {
            f"Here, {GROUPS[group]}, of {len(firsts)}": _share(firsts[model].sum(), len(firsts))
            for group, firsts in groups.items()
        }
        for model, (theirs, _) in paper.BEST_OF_FAMILY.items()
    ]
    shared = shared_cases(scores, list(paper.BEST_OF_FAMILY))
    caption = f"Here: {count_cases(shared)}" if groups else "The paper's numbers alone."
    return Table("First places among the paper's five best models", caption, rows)


def _share(firsts: float, cases: int) -> str:
    return f"{round(firsts, 1):g} ({firsts / cases:.0%})"
