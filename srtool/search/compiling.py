"""Compile or load the search's kernels before any clock starts, on all cores if need be.

Run as a program, this module compiles the kernels that it is given by name into the cache on disk.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numba import typeof
from numba.core import event

from srtool.fitting.descent import fit_tapes
from srtool.fitting.sweep import linearise
from srtool.fitting.tape import NODE
from srtool.search.guided.edits import Edits, edit
from srtool.search.guided.growth import grow
from srtool.search.guided.screening import ATOM, Dictionary
from srtool.search.scoring.kernels import MEASURES, Examination, examine
from srtool.search.scoring.score import misfit, scores
from srtool.search.tapes.grammar import FEATURE, FUNCTION, RULES, Grammar
from srtool.search.tapes.outline import PART
from srtool.search.tapes.siblings import LABEL, ParentTape, appraised, outlined, sift, taken

# Kernels that share subroutines are compiled together. Two cores take alternate sets, and
# finish at about the same time.
_SETS = (
    ("appraised", "outlined", "sift", "edit"),
    ("fit_tapes",),
    ("grow",),
    ("linearise", "examine", "misfit", "scores", "taken"),
)


class _CacheMiss(Exception):
    pass


class _RefuseToCompile(event.Listener):
    def on_start(self, _: event.Event) -> None:
        raise _CacheMiss

    def on_end(self, _: event.Event) -> None:
        pass


def warm_up(say: Callable[[str], None] | None = None, *others: Callable[[], None]) -> None:
    """`say` hears if the kernels are not in the cache on disk yet. The `others`
    run further kernels.
    """
    try:
        with event.install_listener("numba:compile", _RefuseToCompile()):
            _compile(calls())
            for run in others:
                run()
    except _CacheMiss:
        if say:
            say("Compiling the kernels. This takes under half a minute, on the first run only.")
        _compile_side_by_side()
        for run in others:
            run()


@cache
def calls() -> dict[str, tuple[Any, tuple[Any, ...]]]:
    """Each kernel, with the types of the arguments of its one signature."""
    nodes, whole, vector, matrix = (
        np.zeros(1, NODE),
        np.zeros(1, int),
        np.zeros(1),
        np.zeros((1, 1)),
    )
    rules, rows = np.zeros(1, RULES)[0], (matrix,) * 4
    grammar = Grammar(np.zeros(1, FEATURE), whole, np.zeros(1, FUNCTION), rules)
    parent = ParentTape(nodes, np.zeros(1, PART), grammar, whole)
    seen = Examination(matrix, matrix, matrix, vector)
    atoms = Dictionary(np.zeros(1, ATOM), nodes, matrix.astype(np.float32))
    examples = {
        fit_tapes: (nodes, whole, rows, 1, 1.0, matrix),
        linearise: (nodes, matrix, vector),
        examine: (nodes, whole, rows, True),
        grow: (parent, seen, atoms, matrix, 1.0, True, 1, 1),
        misfit: (1.0, 1.0, rules),
        scores: (np.zeros(1, MEASURES), matrix, 1.0, rules),
        appraised: (nodes, grammar),
        outlined: (nodes, grammar),
        sift: (nodes, np.zeros(1, LABEL), whole, vector, grammar, whole),
        taken: (nodes, whole, whole),
        edit: (parent, Edits(), seen, matrix, True),
    }
    return {k.__name__: (k, tuple(map(typeof, given))) for k, given in examples.items()}


def _compile(names: Iterable[str]) -> None:
    for kernel, signature in map(calls().__getitem__, names):
        kernel.compile(signature)


def _compile_side_by_side() -> None:
    """Whatever a helper fails to leave in the cache is compiled here in the end."""
    from joblib import cpu_count
    from rich.console import Console
    from rich.progress import track

    count = min(cpu_count(), len(_SETS))
    own, *others = ([name for each in _SETS[k::count] for name in each] for k in range(count))
    place = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    program = [sys.executable, "-P", "-m", __name__]
    quiet: dict[str, Any] = {"stderr": subprocess.DEVNULL, "env": os.environ | place}
    helpers = [subprocess.Popen([*program, *names], **quiet) for names in others]
    try:
        console, is_hidden = Console(stderr=True), not (sys.stderr and sys.stderr.isatty())
        _compile(track(own, "Compiling", console=console, transient=True, disable=is_hidden))
        for helper in helpers:
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
    _compile(calls())


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as in the command itself
    _compile(sys.argv[1:])
