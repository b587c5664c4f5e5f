"""A candidate that is about to have children."""

from random import Random
from typing import TypeVar

import numpy as np

from srtool.search.guided.edits import Edits, edit
from srtool.search.guided.growth import grow
from srtool.search.guided.screening import Dictionary
from srtool.search.scoring.candidate import Candidate, Proposal, Siblings
from srtool.search.scoring.judge import Judge
from srtool.search.space.structure import Factor, Term, Terms
from srtool.search.tapes.siblings import ParentTape, outlined
from srtool.search.tuning import TUNING

Option = TypeVar("Option")

_MOST_ERROR_TO_BRACKET_ALL, _MOST_ERROR_TO_ROUND, _MOST_ERROR_TO_DROP_THE_BIAS = 0.1, 0.1, 0.3
GROWTH = {"add_constituents": 6, "grow_inside": 10}


class Parent:
    """It calls the moves that are kernels, and has what the others need to know."""

    def __init__(self, candidate: Candidate, judge: Judge, random: Random) -> None:
        self.candidate, self.judge, self.random = candidate, judge, random
        self.workspace, self.seen = judge.workspace, judge.examine(candidate)
        self.residual = self.seen.basis[-1]
        tape, grammar = candidate.nodes, self.workspace.grammar
        state = np.array([random.getrandbits(60)])
        self.parent_tape = ParentTape(tape, outlined(tape, grammar), grammar, state)

    def grown(self, dictionary: Dictionary) -> Siblings:
        workspace, noise = self.workspace, self.judge.noise
        is_clean = self.candidate.error < _MOST_ERROR_TO_BRACKET_ALL
        may_bracket = is_clean and not (workspace.companions or workspace.needs_bias)
        picks = (most * (name not in TUNING.skipped) for name, most in GROWTH.items())
        return self.siblings(
            *grow(
                self.parent_tape,
                self.seen,
                dictionary,
                noise.filter,
                noise.rows,
                may_bracket,
                *picks,
            )
        )

    def edited(self, edits: Edits, keeps_bias: bool = False) -> Siblings:
        workspace, error = self.workspace, self.candidate.error
        if error >= _MOST_ERROR_TO_ROUND:
            edits = edits._replace(round_exponents=0, uncentre=0)
        # Only a law can show that its bias is zero.
        keeps_bias |= workspace.needs_bias or error > _MOST_ERROR_TO_DROP_THE_BIAS
        keeps_bias |= bool(self.judge.noise.memory)
        columns = workspace.columns
        return self.siblings(*edit(self.parent_tape, edits, self.seen, columns, keeps_bias))

    def siblings(self, nodes: np.ndarray, labels: np.ndarray) -> Siblings:
        return Siblings(nodes.tobytes(), labels.tobytes(), (self.candidate,))

    def child(self, terms: Terms, move: str, piece: Term | Factor, variant: int = 0) -> Proposal:
        return Proposal(terms, move, (piece,), (self.candidate,), variant)

    def adding(self, new: Term, variant: int = 0) -> Proposal:
        return self.child((*self.candidate.terms, new), "add", new, variant)

    def some(self, options: list[Option], most: int) -> list[Option]:
        return options if len(options) <= most else self.random.sample(options, most)
