"""Bring a front that was fitted roughly, by Adam or in float32, to convergence in float64."""

from srtool.fitting.backend import Schedule
from srtool.search.scoring.candidate import Proposal
from srtool.search.scoring.judge import Judge

_CONVERGE = Schedule(steps=60, tolerance=1e-7, precise=True)


def settled(judge: Judge) -> Judge:
    """Polish the front on the processor, where so few formulas need no compiling, and then drop
    the best formula's constituents that only made up for the rough fit.
    """
    if not judge.front:
        return judge
    exact = judge.on_cpu()
    # The ridge is scaled to the error, which the first pass may lower a great deal.
    polished = exact.polish(exact.polish(list(judge.front.values()), _CONVERGE), _CONVERGE)
    judge.front.update({candidate.size: candidate for candidate in exact.keep(polished)})
    best = None
    while best is not judge.best:
        best = judge.best
        proposals = [
            Proposal((*best.terms[:k], *best.terms[k + 1 :]), "delete", (term,), (best,))
            for k, term in enumerate(best.terms)
            if term.factors
        ]
        judge.keep(exact.polish(exact.fit(proposals, _CONVERGE), _CONVERGE))
    return judge
