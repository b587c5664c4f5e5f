"""Everything slow that a fit needs first, and that no time limit should count."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from srtool.fitting.backend import Backend
from srtool.fitting.opening import open_backend
from srtool.likelihoods.learners import import_learners
from srtool.pipeline.task import Task
from srtool.search import Map, standing_by


class Engine(NamedTuple):
    """`learn` is a `map` for the baselines in a process of their own, if they have one."""

    backend: Backend
    learn: Map | None = None


@contextmanager
def started_engine(task: Task, say: Callable[[str], None]) -> Iterator[Engine]:
    options = task.options
    # scikit-learn takes longer to import than a small table takes to search. A command has yet to
    # import it, and leaves that to another core.
    is_due = options.validate and options.backend == "cpu" and "sklearn" not in sys.modules
    with standing_by(_prepare_to_learn, options.jobs if is_due else 1) as learn:
        backend = open_backend(options.backend, options.device)
        if options.searches or options.spread or (task.given and task.given.has_holes):
            from srtool.search.compiling import warm_up

            warm_up(say)
        yield Engine(backend, learn)


def _prepare_to_learn() -> None:
    import_learners()
    threadpool_limits(1)  # as in the fit itself, so that no score depends on the cores
