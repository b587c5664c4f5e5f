"""Fit proposed structures on a back end, score them, and keep the best of each size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from math import inf

import numpy as np

from srtool.fitting.backend import NO_FILTER, Backend, Data, Schedule
from srtool.fitting.cpu import CpuBackend, outputs_of, rows_of
from srtool.fitting.tape import NODE, Batch
from srtool.inference.dependence import Noise, estimate_noise, group_noise
from srtool.likelihoods import Likelihood
from srtool.search.constraints import unmet
from srtool.search.scoring.candidate import Candidate, Proposal, Siblings, by_score
from srtool.search.scoring.kernels import Examination, examine
from srtool.search.scoring.score import LOSS_FLOOR, scores
from srtool.search.space.rescaling import in_user_units
from srtool.search.space.workspace import Workspace
from srtool.search.tapes.siblings import LABEL, MOVES, sift, taken
from srtool.search.tuning import LEAVING_ONE_OUT, TUNING

_RENEW = Schedule(steps=4, tolerance=1e-3, precise=True)
# Noise whose memory is this share of the record is as good as a random walk.
_WALK = 0.03
# A trend takes this much more from a random walk than its constants pay for (Dickey and Fuller).
_UNIT_ROOT = 8.0
# A shape that moves less, on its log scale, changes no choice.
_SAME_SHAPE = 0.02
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
        self.response = workspace.response
        self.front: dict[int, Candidate] = {}
        self.kept: list[Candidate] = []
        self.work = 0
        self._slack = TUNING.logit if workspace.family.ratio == "odds ratio" else 1.0
        self._seen = np.zeros(_REMEMBERED, np.int64)
        wanted = workspace.settings.constraints
        self._is_free = not (wanted.required or wanted.periods or wanted.admits)

    def on_cpu(self) -> "Judge":
        """A judge with an empty front and the same noise, for fits too few for another back end."""
        other = Judge(self.workspace, CpuBackend())
        other.noise, other.response = self.noise, self.response
        return other

    @property
    def best(self) -> Candidate:
        return min(self.front.values(), key=by_score)

    @property
    def family(self) -> Likelihood:
        """With the shape that it has learnt, in the target's own units."""
        return self.response.family.rescaled(self.workspace.unit)

    def dispersion(self, candidate: Candidate) -> float:
        return candidate.error if self.workspace.family.has_dispersion else 1.0

    def fit(
        self, offspring: Iterable[Siblings | Proposal], schedule: Schedule, most: int | None = None
    ) -> list[Candidate]:
        """Fit the children that are new and within the limits. Returns them best first.

        With `most`, only that many are fitted: those whose first step promises the best scores.
        Unless the schedule is precise, all are fitted to the first parent's working response.
        """
        workspace = self.workspace
        sibling_sets = [b.siblings(workspace) if isinstance(b, Proposal) else b for b in offspring]
        if not sibling_sets:
            return []
        nodes = bytearray().join([siblings.nodes for siblings in sibling_sets])
        labels = bytearray().join([siblings.labels for siblings in sibling_sets])
        *tapes, entries = sift(
            np.frombuffer(nodes, NODE),
            np.frombuffer(labels, LABEL),
            np.array(
                [*accumulate([len(siblings.labels) // LABEL.itemsize for siblings in sibling_sets])]
            ),
            np.array([self._ridge(*siblings.parents[:1]) for siblings in sibling_sets]),
            workspace.grammar,
            self._seen,
        )
        batch = Batch(*tapes)
        self.work += len(batch.nodes)
        near = self._working(*sibling_sets[0].parents[:1])
        # The promise knows nothing of the constraints.
        if most and len(batch) > most and self._is_free:
            promises = self._promises(batch, entries, near)
            leaders = (promises + _ROUGH_CONSTANT * entries["size"]).argsort()[:most]
            batch, entries = Batch(*taken(*tapes, leaders)), entries.take(leaders)
        candidates = []
        for k, (siblings, start, stop, move, key, size, inputs, price) in enumerate(
            entries.tolist()
        ):
            piece = bytes(nodes[start * NODE.itemsize : stop * NODE.itemsize])
            own = key, size, inputs, price, MOVES[move], piece
            candidates.append(Candidate(workspace, batch[k], *own, sibling_sets[siblings].parents))
        return self._run(candidates, batch, schedule, None if schedule.precise else near)

    def forget(self) -> None:
        """Let children that were proposed before be proposed again."""
        self._seen[:] = 0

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
        has_shape = bool(self.response.family.shape and other.front)
        if has_shape and (not self.front or other.best.score < self.best.score):
            # A better formula would look poor under the shape that suits a worse one.
            before, self.response = self.response.family, other.response
            self._renewed(list(self.front.values()), before)
        self._offer(self._renewed(list(other.front.values()), other.response.family))

    def settle_noise(self, others: Sequence[Candidate] = ()) -> None:
        """Find a filter, and a best formula under it, that agree with each other."""
        for _ in range(3):
            source = self.best
            self.learn_noise(source, others)
            if self.best is source:
                break

    def learn_noise(self, source: Candidate, others: Iterable[Candidate] = ()) -> None:
        """Take the filter and the family's shape from one formula, and bring the front and `others`
        up to date with them.
        """
        response = self.response
        if response.family.shape:
            linked = self.workspace.trace(source.nodes)[-1]
            family, _ = response.family.with_best_shape(response.outcome, response.weights, linked)
            has_moved = np.abs(np.subtract(family.shape, response.family.shape)).max() > _SAME_SHAPE
            if not has_moved and self.workspace.gaps is None:
                return
            self.response = replace(response, family=family)
        if self.workspace.gaps is not None:
            self.noise = self.noise_of(source)
        self._renewed([*self.front.values(), *others], response.family)

    def _renewed(self, candidates: list[Candidate], before: Likelihood) -> list[Candidate]:
        """The same candidates, refitted and scored under this judge's noise and shape."""
        if candidates and (self.workspace.gaps is not None or before != self.response.family):
            batch = Batch.of([candidate.nodes.tobytes() for candidate in candidates])
            for k, candidate in enumerate(candidates if before.shape else ()):
                self._restate(candidate, batch[k], before)
            self.converge(batch, _RENEW)
            for k, candidate in enumerate(candidates):
                candidate.nodes = batch[k]
                vars(candidate).pop("terms", None)
            self._score(candidates, batch)
        return candidates

    def _restate(self, candidate: Candidate, nodes: np.ndarray, before: Likelihood) -> None:
        """Stretch and shift its terms, in these nodes, to suit a shape that has moved far."""
        linked = self.workspace.trace(nodes)[-1]
        wanted = self.response.family.restated(before, linked)
        if wanted is None or self.workspace.companions or not np.isfinite(wanted).all():
            return
        design = np.column_stack([linked - linked.mean(), np.ones(len(linked))])
        multiple, level = np.linalg.lstsq(design, wanted)[0]
        for term in (term for term in candidate.terms if not term.frozen):
            nodes["value"][term.end] *= multiple
            nodes["value"][term.end] += (level - multiple * linked.mean()) * (not term.factors)

    def noise_of(self, candidate: Candidate) -> Noise:
        if (groups := self.workspace.problem.groups) is not None:
            return group_noise(self.response, self.workspace.trace(candidate.nodes)[-1], groups)
        assert self.workspace.gaps is not None
        return estimate_noise(self.examine(candidate, NO_FILTER).basis[-1], self.workspace.gaps)

    def serial_score(self, candidate: Candidate, each: float) -> float:
        """By the exact likelihood of the noise that suits it best, with `each` for a constant."""
        misfit = self.workspace.rows * np.log(candidate.error + LOSS_FLOOR)
        return misfit - self.noise_of(candidate).gain + candidate.price + each * candidate.size

    def drop_spurious(self) -> None:
        """Cut the front back where a shorter formula and a random walk explain the rows better.

        The filter never takes noise to be that smooth, so any two walks would seem related.
        """
        if not self.noise.memory or self.workspace.gaps is None:
            return
        shorter = [c for size, c in sorted(self.front.items()) if size < self.best.size]
        span = np.sum(self.workspace.gaps)
        walks = [c for c in shorter if self.noise_of(c).memory > _WALK * span]
        score = partial(self.serial_score, each=LEAVING_ONE_OUT)
        kept = min(walks, key=score, default=self.best)
        if kept is not self.best and score(kept) < score(self.best) + _UNIT_ROOT:
            self.front = {size: c for size, c in self.front.items() if size <= kept.size}

    def examine(self, candidate: Candidate, filter_: np.ndarray | None = None) -> Examination:
        batch, places = self.workspace.written_out(Batch.of([candidate.nodes.tobytes()]))
        data = self._working(candidate)
        data = data if filter_ is None else replace(data, filter=filter_)
        raw, adjoint, basis, worth = examine(batch.nodes, batch.starts, rows_of(data), False)[2]
        return Examination(raw[places], adjoint[places], basis, worth[places])

    def converge(self, batch: Batch, schedule: Schedule) -> None:
        """Fit each tape under the likelihood itself."""
        with self.workspace.fitting(batch) as plain:
            self.response.fit(
                plain, self.workspace.columns, schedule, self.backend, self.noise.filter
            )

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
        if parent and self.workspace.family.has_events:
            # The more of a time that is explained, the steeper its baseline and the larger a risk.
            return self._slack * min(parent.error, 1.0)
        return self._slack * (self.dispersion(parent) if parent else 0.5)

    def _working(self, near: Candidate | None = None) -> Data:
        workspace = self.workspace
        if near is None or self.response.is_quadratic:
            return replace(workspace.data, filter=self.noise.filter)
        outputs = workspace.trace(near.nodes)[-1]
        return self.response.working(workspace.columns, outputs, self.noise.filter)

    def _run(
        self, candidates: list[Candidate], batch: Batch, plan: Schedule, near: Data | None = None
    ) -> list[Candidate]:
        if not candidates:
            return []
        if near is None:
            self.converge(batch, plan)
        else:
            with self.workspace.fitting(batch) as plain:
                self.backend.fit(plain, near, plan)
        self._score(candidates, batch)
        return sorted([c for c in candidates if c.score < inf], key=by_score)

    def _score(self, candidates: list[Candidate], batch: Batch) -> None:
        workspace, response = self.workspace, self.response
        batch = workspace.written_out(batch)[0]
        if response.is_quadratic:
            measures = examine(batch.nodes, batch.starts, rows_of(self._working()), False)[0]
        else:
            outputs = outputs_of(batch, workspace.columns)
            data = response.working(workspace.columns, outputs, self.noise.filter)
            measures, left_out, _ = examine(batch.nodes, batch.starts, rows_of(data), False)
            errors = workspace.error(response.deviance(outputs))
            measures["error"] = np.where(measures["error"] < inf, errors, inf)
            measures["left_out"] = workspace.error(response.deviance(left_out))
            measures["left_out"] *= measures["whitened"]
        costs = np.array([(c.price, c.inputs) for c in candidates])
        totals = scores(measures, costs, self.noise.rows, workspace.grammar.rules).tolist()
        for candidate, error, score in zip(
            candidates, measures["error"].tolist(), totals, strict=True
        ):
            candidate.error, candidate.score = error, score

    def _promises(self, batch: Batch, entries: np.ndarray, near: Data) -> np.ndarray:
        """The scores that one step towards a working response would reach."""
        batch = self.workspace.written_out(batch)[0]
        measures = examine(batch.nodes, batch.starts, rows_of(near), True)[0]
        costs = np.column_stack([entries["price"], entries["inputs"]])
        return scores(measures, costs, self.noise.rows, self.workspace.grammar.rules)
