"""Run independent searches side by side. The kernels release the GIL, so threads are enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from srtool.search.problem import Control

Item = TypeVar("Item")
Result = TypeVar("Result")


class CutShort(Exception):
    """The time limit or an interruption ended a stage. The message is the reason."""


def stop_if_asked(control: Control) -> None:
    if reason := control.stop_reason:
        raise CutShort(reason)


def run_all(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int,
    control: Control,
    report: Callable[[float], None],
) -> list[Result]:
    """`work` on each item, in order. `report` hears the share that is done."""

    def attempt(item: Item) -> Result:
        stop_if_asked(control)
        return work(item)

    results: list[Result] = []
    report(0.0)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(jobs) as pool:
        try:
            for result in pool.map(attempt, items):
                results.append(result)
                report(len(results) / len(items))
        except KeyboardInterrupt:
            control.interrupted.set()
            raise
    return results
