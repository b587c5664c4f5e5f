"""Correct the winner's curse: a term that barely paid its price was probably helped by luck.

Such a term's coefficient is drawn towards zero. The pull fades fast as the evidence grows, so a
well-established term keeps its least-squares value.
"""

from dataclasses import replace

import numpy as np

from srtool.fitting.backend import NO_FILTER, Schedule
from srtool.fitting.tape import FREE, FROZEN, Batch
from srtool.formula.functions import FUNCTIONS
from srtool.search.scoring.candidate import Candidate
from srtool.search.scoring.judge import Judge
from srtool.search.space.features import Feature
from srtool.search.space.structure import Apply, Term, applications
from srtool.search.tapes.siblings import appraised
from srtool.search.tuning import LEAVING_ONE_OUT, TUNING

# A term that gains g, against a price p, gets a ridge of about `TUNING.pull · p / g` of its own
# weight, halved where g is `_FADE` times p.
_FADE = 4.0
# A shape whose gain comes from `TUNING.few_rows` is halved, however large the gain: the search may
# have bent it around outliers. That is unlikely where the error is well below `_NOISY`.
_NOISY = 0.2
_CONVERGE = Schedule(steps=20, tolerance=1e-6)


def shrunk(candidate: Candidate, judge: Judge) -> Candidate:
    """The candidate with its weak terms shrunk. It keeps its score."""
    batch = Batch.of([candidate.nodes.tobytes()])
    nodes, trial = batch[0], replace(candidate, nodes=batch[0])
    inner = filter(_holds_strengths, applications(candidate.terms))
    terms = [*candidate.terms, *(term for factor in inner for term in factor.terms)]
    parts = appraised(nodes, judge.workspace.grammar)[1]
    # Left free, a shape's own constants would undo what its coefficient loses.
    is_shape = nodes["tie"] == FREE
    is_shape[[term.end for term in terms]] = False
    nodes["tie"][is_shape] = FROZEN
    seen = judge.examine(trial)
    gains = seen.worth / judge.dispersion(candidate)
    noisiness = min(candidate.error / _NOISY, 1) ** 2
    for term in terms:
        end = term.end
        if term.factors and not (term.pooled or term.frozen) and term.coefficient**2 > 0:
            price = max(parts["price"][end], 0.0) + LEAVING_ONE_OUT
            pull = TUNING.pull * price / (1 + (gains[end] / (_FADE * price)) ** 2)
            if not _is_a_line(term):
                effect = term.coefficient * seen.adjoint[end] * seen.raw[end]
                pull += (
                    gains[end]
                    * noisiness
                    * (TUNING.few_rows / _support(effect, seen.basis[-1])) ** 2
                )
            nodes["penalty"][end] += pull * judge.dispersion(candidate) / term.coefficient**2
    plain = judge.on_cpu()
    if judge.noise.memory:
        # A series is predicted at its own level, which whitening would hardly weigh.
        plain.noise = replace(judge.noise, filter=NO_FILTER)
    plain.converge(batch, _CONVERGE)
    judge.rescore([trial])
    return replace(trial, score=candidate.score) if trial.error < np.inf else candidate


def _is_a_line(term: Term) -> bool:
    """Whether it is one input or level alone, with nothing that could be bent or moved."""
    factor, *others = term.factors
    return (
        not others and isinstance(factor, Feature) and (factor.kind != "piece" or factor.is_level)
    )


def _support(effect: np.ndarray, residual: np.ndarray) -> float:
    """How many rows, in effect, a term owes its gain to."""
    shares = effect * (effect + residual)
    return max(float(shares.sum() ** 2 / (shares @ shares + 1e-300)), 1.0)


def _holds_strengths(factor: Apply) -> bool:
    """Whether its coefficients say how much its terms count, and not what shape they have."""
    is_sharp = factor.function in FUNCTIONS and FUNCTIONS[factor.function].sharp
    return sum(bool(term.factors) for term in factor.terms) > 1 and not is_sharp
