"""Compile or load every kernel before any clock starts."""

from collections.abc import Callable
from functools import cache
from random import Random

import numpy as np
from numba.core import event

from srtool.columns import Column
from srtool.fitting.backend import Schedule
from srtool.fitting.cpu import CpuBackend
from srtool.fitting.problem import Problem
from srtool.search.guided.dictionary import dictionary_of
from srtool.search.guided.lines import EDITS
from srtool.search.guided.parent import Parent
from srtool.search.guided.starts import constant_start
from srtool.search.scoring.judge import Judge
from srtool.search.scoring.score import misfit
from srtool.search.settings import Constraints, Settings
from srtool.search.space.workspace import Workspace


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None] | None) -> None:
        self._announce = announce

    def on_start(self, _: event.Event) -> None:
        if self._announce:
            self._announce()
        self._announce = None

    def on_end(self, _: event.Event) -> None:
        pass


def warm_up(announce: Callable[[], None] | None = None, *others: Callable[[], None]) -> None:
    """`announce` is called once if the kernels are not in the cache on disk yet. The `others`
    run further kernels.
    """
    with event.install_listener("numba:compile", _FirstCompilation(announce)):
        _run_one_round()
        for run in others:
            run()


@cache
def _run_one_round() -> None:
    x = np.linspace(1.0, 2.0, 8)
    problem = Problem((Column("x"),), x[:, None], x**2)
    workspace = Workspace(problem, Settings(constraints=Constraints(functions=("log",))))
    judge, step = Judge(workspace, CpuBackend()), Schedule(1)
    parent = Parent(judge.fit(constant_start(workspace), step)[0], judge, Random(0))
    judge.fit([parent.edited(EDITS), parent.grown(dictionary_of(workspace))], step, most=1)
    misfit(1.0, 1.0, workspace.grammar.rules)
