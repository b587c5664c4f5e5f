"""The guided search: grow a few formulas at a time by the pieces that their residuals ask for.

A *line* is one beam search. Lines run in waves, and within a wave they share nothing, so the
number of threads cannot change the result. The first wave starts from different simple formulas.
Each later one starts from the best so far, less some parts, and the search ends when waves stop
gaining.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

import numpy as np

from srtool.fitting.backend import Backend, Schedule
from srtool.search.guided import leaps
from srtool.search.guided.dictionary import dictionary_of
from srtool.search.guided.edits import Edits
from srtool.search.guided.parent import Parent
from srtool.search.guided.screening import Dictionary
from srtool.search.guided.starts import (
    constant_start,
    earlier_starts,
    linear_starts,
    monomial_starts,
    pooled_starts,
)
from srtool.search.scoring.candidate import Candidate, Proposal, Siblings
from srtool.search.scoring.judge import Judge
from srtool.search.scoring.score import LOSS_FLOOR
from srtool.search.settings import Control
from srtool.search.space.workspace import Workspace
from srtool.search.threads import in_parallel
from srtool.search.tuning import TUNING

TRIAL = Schedule(steps=6, tolerance=1e-3)
POLISH = Schedule(steps=30, tolerance=1e-5, precise=True)
# A change of score below this is no progress.
_LEAST_GAIN = 1.0

OPENINGS = (earlier_starts, monomial_starts, pooled_starts, linear_starts)
SIMPLIFYING = Edits(
    delete_terms=3,
    delete_frozen_terms=1,
    drop_factors=2,
    straighten=1,
    round_exponents=1,
    round_periods=1,
    uncentre=1,
)
EDITS = SIMPLIFYING._replace(swap_features=2)
_KNOCK_OUT = Edits(knock_out=2)
LEAPS = (
    leaps.products_of_pairs,
    leaps.cycles_at_peaks,
    leaps.narrow_peaks,
    leaps.ridge_functions,
    leaps.monomial_corrections,
)


@dataclass(frozen=True)
class Effort:
    """`work` caps a line, in nodes tried times rows. `patience` is in rounds.

    The `beam` is one wider once little is left to explain: noise hides what a wider one would find.
    """

    beam: int
    patience: int
    waves: int
    idle_waves: int
    work: float


EFFORTS = {
    "quick": Effort(beam=2, patience=1, waves=1, idle_waves=1, work=8e6),
    "normal": Effort(beam=2, patience=1, waves=4, idle_waves=1, work=20e6),
    "thorough": Effort(beam=5, patience=3, waves=12, idle_waves=4, work=120e6),
}
_FIRST_LINES = 2
# For each place in the beam, so many children are fitted, and so many are polished.
_FITTED, _POLISHED = 6, 2
_LAWLIKE, _CLEAN, _WEAK, _SMALL = 0.01, 0.1, 0.35, 5


class GuidedSearch:
    """The front of `judge` holds the best of every line so far."""

    def __init__(self, workspace: Workspace, backend: Backend, control: Control) -> None:
        self.workspace, self.backend, self.control = workspace, backend, control
        self.effort, self.random = (
            EFFORTS[workspace.settings.effort],
            Random(workspace.settings.seed),
        )
        self.judge = Judge(workspace, backend)

    @cached_property
    def _dictionary(self) -> Dictionary:
        return dictionary_of(self.workspace)

    def begin(self) -> None:
        """Run the first wave."""
        workspace, judge = self.workspace, self.judge
        start = judge.polish(judge.fit(constant_start(workspace), POLISH), POLISH)
        judge.keep(start)
        if not workspace.features or not start:
            return
        openings = [opening for opening in OPENINGS if opening.__name__ not in TUNING.skipped]
        starts = list(filter(None, (opening(workspace, start[0]) for opening in openings)))
        # A line with no openers starts from the constant.
        starts += [[] for _ in range(max(_FIRST_LINES - len(starts), 1))]
        self._run_wave(0, [self._line(start[0], openers) for openers in starts])
        if judge.noise.memory:
            plain = replace(self._line(start[0], []), effort=EFFORTS["quick"], learns_noise=False)
            self.judge = _likelier(judge, plain.run(self.control))

    def deepen(self) -> None:
        """Run the later waves."""
        judge, idle = self.judge, 0
        for wave in range(1, self.effort.waves if judge.front and self.workspace.features else 0):
            before = judge.best
            if (
                idle >= self.effort.idle_waves
                or before.error < LOSS_FLOOR
                or self.control.stop_reason
            ):
                return
            parent = Parent(before, judge, self.random)
            merged: list[Siblings | Proposal] = [*leaps.merge_patches(parent)]
            openers = [parent.edited(_KNOCK_OUT)], merged or [parent.edited(_KNOCK_OUT)]
            lines = [self._line(before, each) for each in openers]
            self._run_wave(wave, lines, before)
            idle = 0 if judge.best.score < before.score - 2 * _LEAST_GAIN else idle + 1

    def _line(self, root: Candidate, openers: Sequence[Siblings | Proposal]) -> "Line":
        judge, random = Judge(self.workspace, self.backend), Random(self.random.getrandbits(32))
        judge.response = self.judge.response
        return Line(judge, self._dictionary, self.effort, random, root, openers)

    def _run_wave(self, wave: int, lines: list["Line"], *others: Candidate) -> None:
        judge, control, jobs = self.judge, self.control, self.workspace.settings.jobs
        for done, own in enumerate(
            in_parallel(lambda line: line.run(control), lines, jobs, control)
        ):
            judge.absorb(own)
            if control.report and judge.front:
                share = (wave + (done + 1) / len(lines)) / self.effort.waves
                control.report(share, 1 - judge.best.error)
        if judge.front:
            judge.settle_noise(others)


def _likelier(judge: Judge, plain: Judge) -> Judge:
    """A step or a peak that a formula lacks looks like noise with a memory, and its filter then
    hides them. So a line is also run as if rows were independent. It takes over if it leaves little
    or no such noise, and is the likelier when each has the noise that suits it.
    """
    if not plain.front or (plain.noise_of(plain.best).memory and plain.best.error > _CLEAN):
        return judge

    each = np.log(judge.workspace.rows)
    if judge.serial_score(plain.best, each) >= judge.serial_score(judge.best, each):
        return judge
    plain.settle_noise()
    return plain


def _may_break_through(leader: Candidate) -> bool:
    """Whether one more idle round is worth its time: near a law, or while much is left to find.

    Otherwise, two steps that pay only together have mostly fitted noise.
    """
    return not _LAWLIKE <= leader.error <= _WEAK or leader.size <= _SMALL


@dataclass
class Line:
    judge: Judge
    dictionary: Dictionary
    effort: Effort
    random: Random
    root: Candidate
    openers: Sequence[Siblings | Proposal]
    learns_noise: bool = True

    def run(self, control: Control) -> Judge:
        judge, effort = self.judge, self.effort
        opened = judge.keep(judge.polish(judge.fit(self.openers, TRIAL), POLISH))[: effort.beam]
        beam = opened or judge.polish([self.root], POLISH)
        judge.keep([] if opened else beam)
        idle, work = 0, effort.work / (judge.workspace.rows + 250)
        while beam and judge.work < work and not control.stop_reason:
            if idle >= effort.patience + _may_break_through(beam[0]):
                break
            if self.learns_noise and judge.front and not idle:
                judge.learn_noise(judge.best, beam)
            if beam[0].error < LOSS_FLOOR:
                # A simpler form that was passed over beside a rough parent may now be exact too.
                judge.forget()
            record = judge.best.score if judge.front else np.inf
            proposals = [child for one in beam for child in self._children(one, one is beam[0])]
            if control.stop_reason:
                break
            width = effort.beam + (beam[0].error < _LAWLIKE)
            beam = self._survivors(judge.fit(proposals, TRIAL, _FITTED * width), width)
            idle = 0 if beam and beam[0].score < record - _LEAST_GAIN else idle + 1
        return judge

    def _children(self, candidate: Candidate, is_leader: bool) -> Iterator[Siblings | Proposal]:
        parent, is_exact = Parent(candidate, self.judge, self.random), candidate.error < LOSS_FLOOR
        skipped = {name: 0 for name in TUNING.skipped if name in Edits._fields}
        yield parent.edited((SIMPLIFYING if is_exact else EDITS)._replace(**skipped))
        if not is_exact:
            yield parent.grown(self.dictionary)
            # The beam's residuals are much alike, so only its leader's is searched for leaps.
            for leap in LEAPS if is_leader else ():
                if leap.__name__ not in TUNING.skipped:
                    yield from leap(parent)

    def _survivors(self, children: list[Candidate], width: int) -> list[Candidate]:
        """Polish the leading children, and keep the best that differ in structure and in error."""
        judge = self.judge
        survivors: list[Candidate] = []
        # Further children get their turn only if constraints rule out the leaders.
        for start in range(0, len(children), _POLISHED * width):
            for child in judge.keep(
                judge.polish(children[start : start + _POLISHED * width], POLISH)
            ):
                if all(
                    child.key != s.key and abs(child.error / (s.error or 1) - 1) > 1e-4
                    for s in survivors
                ):
                    survivors.append(child)
            if survivors:
                break
        return survivors[:width]
