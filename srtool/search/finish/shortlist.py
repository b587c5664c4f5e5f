"""The candidates that the front is made from: the best, and the closest fit of other sizes."""

from collections.abc import Iterator
from random import Random

import numpy as np

from srtool.fitting.backend import Schedule
from srtool.search.guided.edits import Edits
from srtool.search.guided.parent import Parent
from srtool.search.scoring.candidate import Candidate, Proposal, Siblings, by_score
from srtool.search.scoring.judge import Judge
from srtool.search.scoring.score import LOSS_FLOOR
from srtool.search.space.structure import Term, applications
from srtool.search.tuning import TUNING

_MOST_ENTRIES = 12
_LARGER_ENTRIES = 2
_SMALLER = Edits(delete_terms=2, delete_frozen_terms=1, drop_factors=8)
_REFIT = Schedule(steps=8, tolerance=1e-4, precise=True)


def shortlist(judge: Judge) -> list[Candidate]:
    """The best candidate, and a spread of sizes that each fit better than all smaller ones."""
    best, steps = judge.best, list[Candidate]()
    for _, candidate in sorted(_closest_fits(judge).items()):
        if not steps or candidate.error < steps[-1].error * 0.999 - LOSS_FLOOR:
            steps.append(candidate)
    larger = sorted((c for c in steps if c.size > best.size), key=by_score)[:_LARGER_ENTRIES]
    smaller = [candidate for candidate in steps if candidate.size < best.size]
    room = min(_MOST_ENTRIES - 1 - len(larger), len(smaller))
    smaller = [smaller[k] for k in np.linspace(0, len(smaller) - 1, room).round().astype(int)]
    return [best, *smaller, *larger]


def _closest_fits(judge: Judge) -> dict[int, Candidate]:
    """By size. From the best formula down, each is taken apart to fill the sizes below it.

    The search grows by score, so it may never have met the best formula's strongest part alone.
    """
    own, closest = judge.on_cpu(), dict(judge.front)
    random = Random(0)
    for size in range(judge.best.size, 1, -1):
        proposals: list[Siblings | Proposal] = []
        if size in closest:
            proposals.append(Parent(closest[size], own, random).edited(_SMALLER, keeps_bias=True))
        proposals += _lone_shapes(judge.best) if size == judge.best.size else ()
        for child in own.fit(proposals, _REFIT):
            holder = closest.get(child.size)
            if (
                child.size < size
                and not (holder and holder.error <= child.error)
                and own.admits(child)
            ):
                closest[child.size] = child
    return closest


def _lone_shapes(parent: Candidate) -> Iterator[Proposal]:
    for factor in applications(parent.terms):
        alone = Term(0.0, (factor,), TUNING.stiffness)
        yield Proposal((Term(0.0), alone), "keep", (factor,), (parent,))
