"""A formula on its way through a search: proposed, then fitted and scored."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from srtool.fitting.tape import NODE
from srtool.search.space.structure import Factor, Term, Terms
from srtool.search.space.workspace import Workspace
from srtool.search.tapes.siblings import LABEL, MOVES

by_score = attrgetter("score")


class Siblings(NamedTuple):
    """Children of the same `parents`, as the bytes of their nodes and labels."""

    nodes: bytes
    labels: bytes
    parents: tuple["Candidate", ...]


class Proposal(NamedTuple):
    """Terms with starting values, and the `move` on `pieces` that made them from `parents`.

    `variant` tells apart proposals of one structure that start far from each other.
    """

    terms: Terms
    move: str
    pieces: tuple[Term | Factor, ...] = ()
    parents: tuple["Candidate", ...] = ()
    variant: int = 0

    def siblings(self, workspace: Workspace) -> Siblings:
        tape = workspace.whole_code(self.terms)
        piece = workspace.code(p if isinstance(p, Term) else Term(1.0, (p,)) for p in self.pieces)
        lengths = len(tape) // NODE.itemsize, len(piece) // NODE.itemsize
        label = np.array((*lengths, MOVES.index(self.move), self.variant), LABEL)
        return Siblings(tape + piece, label.tobytes(), self.parents)


@dataclass(eq=False)
class Candidate:
    """A fitted child, with the code of the `piece` that its move changed.

    `size` counts its free constants, and `inputs` the inputs that it singles out. `error` is its
    deviance over a constant's.
    """

    workspace: Workspace
    nodes: np.ndarray
    key: int
    size: int
    inputs: int
    price: float
    move: str
    piece: bytes
    parents: tuple["Candidate", ...]
    error: float = inf
    score: float = inf

    @cached_property
    def terms(self) -> Terms:
        return self.workspace.terms(self.nodes[:-1])

    @property
    def pieces(self) -> Terms:
        return self.workspace.terms(np.frombuffer(self.piece, NODE))
