"""Tell how a candidate came about, in the user's names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from srtool.columns import Column
from srtool.formula.expression import Call, Level
from srtool.likelihoods import r_squared
from srtool.model.records import Step, Visit
from srtool.search.scoring.candidate import Candidate
from srtool.search.scoring.judge import Judge
from srtool.search.space.features import Feature
from srtool.search.space.structure import Factor, Term

_MOST_VISITS = 40
_MOST_NAMED = 4


def ancestry(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The candidates and their ancestors, each after its parents."""
    placed: dict[Candidate, None] = {}
    pending = [*candidates][::-1]
    while pending:
        if unplaced := [p for p in pending[-1].parents if p not in placed]:
            pending += reversed(unplaced)
        else:
            placed[pending.pop()] = None
    return list(placed)


class Genealogy:
    """Tells the steps of one search's candidates, which share many ancestors."""

    def __init__(self, judge: Judge) -> None:
        self.judge, self.workspace = judge, judge.workspace
        self._r2, self._shapes = cache(self._plain_r2), cache(self._term_shapes)

    def steps(self, candidate: Candidate) -> tuple[Step, ...]:
        """The steps that led to the candidate, each after its parents, and its own last."""
        steps: list[Step] = []
        ancestors, columns = ancestry([candidate]), self.workspace.problem.columns
        for current in ancestors:
            r2 = self._r2(current)
            parents = tuple(map(ancestors.index, current.parents))
            gain = r2 - (steps[parents[0]].train_r2 if parents else 0.0)
            change = _listed([_describe(piece, columns) for piece in current.pieces], ", ")
            before = self._shapes(current.parents[0]) if parents else Counter()
            made, change = tuple((self._shapes(current) - before).elements()), change or "constant"
            steps.append(Step(current.move, change, parents, current.size, r2, gain, made))
        return tuple(steps)

    def history(self) -> tuple[Visit, ...]:
        """An even sample of the formulas that the search kept."""
        workspace, kept, visits = self.workspace, self.judge.kept, []
        for candidate in kept[:: max(1, -(-len(kept) // _MOST_VISITS))]:
            if ends := [term.end for term in candidate.terms if term.factors]:
                raw = workspace.trace(candidate.nodes)
                outputs = np.abs(candidate.nodes["value"][ends, None] * raw[ends]).mean()
                whole = np.abs(raw[-1] + workspace.offset / workspace.unit).mean() or 1.0
                share = float(outputs / whole)
                visits.append(Visit(len(ends), candidate.size, self._r2(candidate), share))
        return tuple(visits)

    def _term_shapes(self, candidate: Candidate) -> Counter[str]:
        columns = self.workspace.problem.columns
        return Counter(_describe(term, columns) for term in candidate.terms if term.factors)

    def _plain_r2(self, candidate: Candidate) -> float:
        problem = self.workspace.problem
        if self.judge.response.is_quadratic or not problem.family.estimates_target:
            return 1 - candidate.error
        return r_squared(problem.y, self.judge.predictions(candidate), problem.weights)


def _listed(names: list[str], separator: str) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return separator.join(names)


def _describe(piece: Term | Factor, columns: Sequence[Column]) -> str:
    """A piece's shape, without its constants."""
    if isinstance(piece, Term):
        return "·".join(_describe(factor, columns) for factor in piece.factors) or "constant"
    if isinstance(piece, Feature):
        column = columns[piece.input]
        match piece.formula.expression:
            case Level(_, code):
                return f"[{column.name} = {column.levels[code]}]"
            case Call(function):
                return f"{function}({column.name})"
        return {"log": f"log({column.name})", "soft": f"asinh({column.name})"}.get(
            piece.kind, column.name
        )
    if piece.is_monomial:
        bases = [columns[term.factors[0].input].name for term in piece.terms if term.coefficient]
        return f"powers of {_listed(bases, ', ')}"
    if piece.function == "linear":
        return f"({_listed([_describe(term, columns) for term in piece.terms], ' + ')})"
    inner = _listed([_describe(term, columns) for term in piece.terms if term.factors], " + ")
    return f"{piece.function}({inner})"
