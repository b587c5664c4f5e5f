"""Everything slow that a fit needs first, and that no time limit should count."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from srtool import search
from srtool.fitting.backend import Backend
from srtool.fitting.opening import open_backend
from srtool.likelihoods.learners import import_learners
from srtool.pipeline.task import Task
from srtool.search import Map, standing_by


class Engine(NamedTuple):
    """`learn` is a `map` for the baselines, which may run beside the search."""

    backend: Backend
    learn: Map = map


@contextmanager
def started_engine(task: Task, say: Callable[[str], None]) -> Iterator[Engine]:
    options = task.options
    # scikit-learn takes longer to import than a small table takes to search.
    jobs = options.jobs if options.validate and options.backend == "cpu" else 1
    with standing_by(_prepare_to_learn, jobs) as learn:
        backend = open_backend(options.backend, options.device)
        if options.searches or options.spread or (task.given and task.given.has_holes):
            search.warm_up(say)
        yield Engine(backend, learn)


def _prepare_to_learn() -> None:
    import_learners()
    threadpool_limits(1)  # as in the fit itself, so that no score depends on the cores
