"""Fit proposed structures on a back end, score them, and keep the best of each size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from math import inf

import numpy as np

from srtool.fitting.backend import Backend, Schedule
from srtool.fitting.tape import NODE, Batch
from srtool.inference.dependence import NO_FILTER, Noise, estimate_noise
from srtool.search.constraints import unmet
from srtool.search.scoring.candidate import Brood, Candidate, Proposal, by_score
from srtool.search.scoring.kernels import Examination, examine
from srtool.search.scoring.score import scores
from srtool.search.space.rescaling import in_user_units
from srtool.search.space.workspace import Workspace
from srtool.search.tapes.brood import LABEL, MOVES, sift, taken
from srtool.search.tuning import TUNING

_REMEMBERED = 2**14
# About what the score's measures charge for a constant.
_ROUGH_CONSTANT = 3.5


class Judge:
    """One line of search's referee. It is not shared between threads.

    `front` has the best candidate of each size, and `kept` those that were offered to it.
    `work` counts the nodes of all the tapes that were tried.
    """

    def __init__(self, workspace: Workspace, backend: Backend) -> None:
        self.workspace, self.backend = workspace, backend
        self.noise = Noise(NO_FILTER, float(workspace.rows))
        self.front: dict[int, Candidate] = {}
        self.kept: list[Candidate] = []
        self.work = 0
        self._slack = TUNING.logit if workspace.family.link == "logit" else 1.0
        self._seen = np.zeros(_REMEMBERED, np.int64)
        wanted = workspace.settings.constraints
        self._is_free = not (wanted.required or wanted.periods or wanted.admits)

    @property
    def best(self) -> Candidate:
        return min(self.front.values(), key=by_score)

    def dispersion(self, candidate: Candidate) -> float:
        return max(candidate.error, self.workspace.least_dispersion)

    def fit(
        self, offspring: Iterable[Brood | Proposal], schedule: Schedule, most: int | None = None
    ) -> list[Candidate]:
        """Fit the children that are new and within the limits. Returns them best first.

        With `most`, only that many are fitted: those whose first step promises the best scores.
        """
        workspace = self.workspace
        broods = [b.brood(workspace) if isinstance(b, Proposal) else b for b in offspring]
        if not broods:
            return []
        nodes = bytearray().join([brood.nodes for brood in broods])
        labels = bytearray().join([brood.labels for brood in broods])
        *tapes, entries = sift(
            np.frombuffer(nodes, NODE),
            np.frombuffer(labels, LABEL),
            np.array([*accumulate([len(brood.labels) // LABEL.itemsize for brood in broods])]),
            np.array([self._ridge(*brood.parents[:1]) for brood in broods]),
            workspace.grammar,
            self._seen,
        )
        batch = Batch(*tapes)
        self.work += len(batch.nodes)
        # The promise knows nothing of the constraints.
        if most and len(batch) > most and self._is_free:
            costs = np.column_stack([entries["price"], entries["inputs"]])
            promises = self._scores(batch, costs, foretells=True)[1]
            leaders = (promises + _ROUGH_CONSTANT * entries["size"]).argsort()[:most]
            batch, entries = Batch(*taken(*tapes, leaders)), entries.take(leaders)
        candidates = []
        for k, (brood, start, stop, move, key, size, inputs, price) in enumerate(entries.tolist()):
            piece = bytes(nodes[start * NODE.itemsize : stop * NODE.itemsize])
            own = key, size, inputs, price, MOVES[move], piece
            candidates.append(Candidate(workspace, batch[k], *own, broods[brood].parents))
        return self._run(candidates, batch, schedule)

    def polish(self, candidates: Sequence[Candidate], schedule: Schedule) -> list[Candidate]:
        """Fit further, with the ridge scaled to each candidate's own noise. Best first."""
        batch = Batch.of([candidate.nodes.tobytes() for candidate in candidates])
        self.work += len(batch.nodes)
        polished = [replace(candidate, nodes=batch[k]) for k, candidate in enumerate(candidates)]
        for candidate in polished:
            candidate.nodes["penalty"] = candidate.nodes["stiffness"] * self._ridge(candidate)
        return self._run(polished, batch, schedule)

    def admits(self, candidate: Candidate) -> bool:
        workspace, wanted = self.workspace, self.workspace.settings.constraints
        columns = workspace.problem.columns
        return self._is_free or not unmet(
            in_user_units(candidate.terms, workspace), wanted, columns
        )

    def keep(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Offer candidates to the front. Returns those that meet the user's constraints."""
        kept = list(filter(self.admits, candidates))
        self._offer(kept)
        self.kept += kept
        return kept

    def absorb(self, other: "Judge") -> None:
        """Take in another judge's front. Call `settle_noise` after the last."""
        self.kept += other.kept
        self.work += other.work
        if self.workspace.gaps is not None:
            self.rescore(other.front.values())
        self._offer(other.front.values())

    def settle_noise(self, others: Sequence[Candidate] = ()) -> None:
        """Find a filter, and a best formula under it, that agree with each other."""
        for _ in range(3):
            source = self.best
            self.learn_noise(source, others)
            if self.best is source:
                break

    def learn_noise(self, source: Candidate, others: Iterable[Candidate] = ()) -> None:
        """Take the filter from one residual, and score the front and `others` again by it."""
        if self.workspace.gaps is not None:
            self.noise = self.noise_of(source)
            self.rescore([*self.front.values(), *others])

    def noise_of(self, candidate: Candidate) -> Noise:
        assert self.workspace.gaps is not None
        return estimate_noise(self.examine(candidate, NO_FILTER).basis[-1], self.workspace.gaps)

    def examine(self, candidate: Candidate, filter_: np.ndarray | None = None) -> Examination:
        filter_ = self.noise.filter if filter_ is None else filter_
        batch, places = self.workspace.written_out(Batch.of([candidate.nodes.tobytes()]))
        data = self.workspace.arrays
        raw, adjoint, basis, worth = examine(batch.nodes, batch.starts, data, filter_, False)[1]
        return Examination(raw[places], adjoint[places], basis, worth[places])

    def predictions(self, candidate: Candidate) -> np.ndarray:
        """On the workspace's rows, in the target's units."""
        workspace = self.workspace
        output = workspace.trace(candidate.nodes)[-1]
        return workspace.family.unlinked(output) * workspace.unit + workspace.offset

    def rescore(self, candidates: Iterable[Candidate]) -> None:
        if listed := list(candidates):
            self._score(listed, Batch.of([candidate.nodes.tobytes() for candidate in listed]))

    def _offer(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            holder = self.front.get(candidate.size)
            if holder is None or candidate.score < holder.score:
                self.front[candidate.size] = candidate

    def _ridge(self, parent: Candidate | None = None) -> float:
        return self._slack * (self.dispersion(parent) if parent else 0.5)

    def _run(self, candidates: list[Candidate], batch: Batch, plan: Schedule) -> list[Candidate]:
        if candidates:
            self.workspace.fit(batch, self.backend, plan)
            self._score(candidates, batch)
        return sorted([c for c in candidates if c.score < inf], key=by_score)

    def _score(self, candidates: list[Candidate], batch: Batch) -> None:
        costs = np.array([(c.price, c.inputs) for c in candidates])
        errors, totals = (a.tolist() for a in self._scores(batch, costs, foretells=False))
        for candidate, error, score in zip(candidates, errors, totals, strict=True):
            candidate.error, candidate.score = error, score

    def _scores(
        self, batch: Batch, costs: np.ndarray, foretells: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each tape's error and score."""
        workspace, noise = self.workspace, self.noise
        batch = workspace.written_out(batch)[0]
        measures = examine(batch.nodes, batch.starts, workspace.arrays, noise.filter, foretells)[0]
        return measures["error"], scores(measures, costs, noise.rows, workspace.grammar.rules)
