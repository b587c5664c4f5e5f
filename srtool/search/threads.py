"""Run lines of search side by side on threads, and whole searches in processes."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from srtool.search.settings import Control

Item = TypeVar("Item")
Result = TypeVar("Result")
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_POLL_SECONDS = 0.05
# In a worker, the work for the item at a position.
_work_at: Callable[[int], Any]


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int, control: Control
) -> Iterator[Result]:
    """`work` on each item, in order. It gains where the time goes in kernels, without the GIL."""
    if jobs == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(jobs) as threads:
        try:
            yield from threads.map(np.errstate(all="ignore")(work), items)
        except KeyboardInterrupt:
            control.interrupted.set()
            raise


def in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int, control: Control
) -> Iterator[Result]:
    """The same for work that spends much of its time in Python. Results must pickle.

    A forked worker starts in milliseconds with the rows and the kernels at hand, where a spawned
    one would take longer than a small table's searches. Where forking is unsafe, threads serve.
    """
    jobs = min(jobs, len(items))
    if jobs < 2 or not _can_fork():
        yield from in_parallel(work, items, max(jobs, 1), control)
        return
    with _forked(jobs, lambda position: work(items[position]), control) as (pool, stop):
        for future in [pool.submit(_run, position) for position in range(len(items))]:
            while wait([future], _POLL_SECONDS).not_done:
                if control.interrupted.is_set():
                    stop.value = True
            yield future.result()


@contextmanager
def standing_by(prepare: Callable[[], None], jobs: int) -> Iterator[Map | None]:
    """A `map` that runs in another process, which `prepare`s while this one goes on.

    Its arguments must pickle. With one job, or where forking is unsafe, there is none.
    """
    if jobs < 2 or not _can_fork():
        yield None
        return
    with _forked(1, lambda _: prepare(), Control()) as (pool, _):
        pool.submit(_run, 0)
        yield pool.map


def _can_fork() -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and is_main and not multiprocessing.parent_process()


@contextmanager
def _forked(
    count: int, work_at: Callable[[int], Any], control: Control
) -> Iterator[tuple[ProcessPoolExecutor, Any]]:
    """The workers, and a flag that interrupts their `control`."""
    context = multiprocessing.get_context("fork")
    stop = context.RawValue("b", False)
    pool = ProcessPoolExecutor(count, context, _start_worker, (work_at, control, stop))
    try:
        # Python warns of a fork beside other threads. The workers take none of their locks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pool.submit(int)
        yield pool, stop
    finally:
        stop.value = True
        pool.shutdown(cancel_futures=True)


def _start_worker(work_at: Callable[[int], Any], control: Control, stop: Any) -> None:
    global _work_at
    _work_at = work_at
    # The parent hears Ctrl-C too, and decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, args=(control, stop), daemon=True).start()


def _follow_parent(control: Control, stop: Any) -> None:
    """Pass on its request to stop, and never outlive it."""
    parent = multiprocessing.parent_process()
    while parent is not None and parent.is_alive():
        if stop.value:
            control.interrupted.set()
        parent.join(_POLL_SECONDS)
    os._exit(1)


def _run(position: int) -> Any:
    return _work_at(position)
