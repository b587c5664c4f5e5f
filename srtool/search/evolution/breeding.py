"""Make a child from two formulas: add their constituents, thin them out, and add a random one.

The sum of two fitted formulas predicts about twice the target. So a child's constituents keep their
inner constants, and start with the multipliers that linear least squares gives them. The same small
solve says how much error dropping each would add, which is what makes one the *weakest*.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from srtool.inference.dependence import NO_FILTER, whitened
from srtool.search.evolution.constituents import Constituents
from srtool.search.scoring.candidate import Candidate, Proposal
from srtool.search.scoring.judge import Judge
from srtool.search.space.structure import Term, Terms

# Constituents of one structure whose values are at least this correlated are duplicates.
_ALIKE = 0.9


class _Part(NamedTuple):
    """A term with its weighted and filtered values, and those centred and scaled to length 1."""

    term: Term
    key: int
    values: np.ndarray
    direction: np.ndarray


class Breeder:
    """Serves one generation. Every formula starts with the `root`'s terms, which are never
    dropped: the bias, and what the user asked for. `cap` is the most constituents in a formula.
    """

    def __init__(self, judge: Judge, root: Candidate, cap: int, random: Random) -> None:
        self.workspace, self.filter, self.random = judge.workspace, judge.noise.filter, random
        self.fixed, self.room = len(root.terms), cap + 1
        self.constituents = Constituents(self.workspace, random)
        # Under a link, one step of Fisher scoring from the root gives the multipliers.
        seen = judge.examine(root, NO_FILTER)
        self.weights = seen.adjoint[-1]
        own = self.workspace.values_of(root.terms)
        self.target = whitened(seen.basis[-1] + self.weights * own, self.filter)
        self._parts: dict[Candidate, list[_Part]] = {}

    def child(self, first: Candidate, second: Candidate) -> Proposal | None:
        """Cross over, then mutate. A child has at most two constituents more than its parents."""
        own, other = self._parts_of(first), self._parts_of(second)
        foreign = [part for part in other[self.fixed :] if not any(_alike(part, o) for o in own)]
        most = max(len(own), len(other)) + self.random.choice((-1, 0, 0, 1, 1))
        parts = self._strongest(own + foreign, min(most, self.room - 1), first.error)
        inherited = [part.term for part in parts if any(part is f for f in foreign)]

        multipliers, _ = self._solve(parts, first.error)
        residual = self.target - multipliers @ [part.values for part in parts]
        inputs = {index for part in parts for index in part.term.inputs}
        new = self._part(self.constituents.draw(residual, inputs))
        if not np.isfinite(new.direction).all() or any(_alike(new, part) for part in parts):
            return None
        terms = self._started([*parts, new], first.error)
        if inherited:
            return self._proposal(terms, "crossover", (*inherited, new.term), first, second)
        return self._proposal(terms, "add" if len(terms) > len(own) else "swap", (new.term,), first)

    def thinned(self, parent: Candidate) -> Proposal | None:
        """The parent without its weakest constituent, so that the front has no gaps."""
        own = self._parts_of(parent)
        parts = self._strongest(own, len(own) - 1, parent.error)
        dropped = tuple(part.term for part in own if not any(part is kept for kept in parts))
        terms = self._started(parts, parent.error)
        return self._proposal(terms, "delete", dropped, parent) if dropped else None

    def _proposal(self, terms: Terms, move: str, pieces: Terms, *parents: Candidate) -> Proposal:
        # A structure that was fitted before now starts from other constants, so it is new.
        return Proposal(terms, move, pieces, parents, self.random.getrandbits(60))

    def _filtered(self, values: np.ndarray) -> np.ndarray:
        return whitened(values * self.weights, self.filter)

    def _part(self, term: Term) -> _Part:
        values = self._filtered(self.workspace.values_of((term._replace(coefficient=1.0),)))
        key = self.workspace.appraised([term])[1][-1]["key"]
        with np.errstate(all="ignore"):
            centred = values - values.mean()
            return _Part(term, key, values, centred / np.linalg.norm(centred))

    def _parts_of(self, candidate: Candidate) -> list[_Part]:
        if candidate not in self._parts:
            self._parts[candidate] = [self._part(term) for term in candidate.terms]
        return self._parts[candidate]

    def _solve(self, parts: Sequence[_Part], noise: float) -> tuple[np.ndarray, np.ndarray]:
        """The multipliers under their ridge, and the squared error that dropping each would add."""
        columns = np.array([part.values for part in parts])
        gram = columns @ columns.T
        ridge = noise * np.array([part.term.stiffness for part in parts])
        sizes = np.sqrt(gram.diagonal() + ridge) + 1e-150
        inverse = np.linalg.inv(
            (gram + np.diag(ridge)) / sizes / sizes[:, None] + 1e-12 * np.eye(len(parts))
        )
        scaled = inverse @ (columns @ self.target / sizes)
        return scaled / sizes, scaled**2 / inverse.diagonal()

    def _strongest(self, parts: list[_Part], most: int, noise: float) -> list[_Part]:
        parts = list(parts)
        while len(parts) > max(most, self.fixed):
            del parts[self.fixed + int(self._solve(parts, noise)[1][self.fixed :].argmin())]
        return parts

    def _started(self, parts: list[_Part], noise: float) -> Terms:
        pairs = zip(self._solve(parts, noise)[0].tolist(), parts, strict=True)
        return tuple(Term(value, part.term.factors, part.term.stiffness) for value, part in pairs)


def _alike(one: _Part, other: _Part) -> bool:
    return one.key == other.key and abs(one.direction @ other.direction) > _ALIKE
