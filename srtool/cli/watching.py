"""A progress bar on a terminal, and a Ctrl-C that keeps the best formula so far."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from srtool.model.model import Model
from srtool.pipeline.fit import Watcher


@contextmanager
def watched(show: Callable[[Model], None] = lambda _: None) -> Iterator[Watcher]:
    """The first Ctrl-C asks the search to stop. A second one ends the program.

    `show` is called with the bar out of its way, as soon as the formula is known.
    """

    def interrupt(*_: object) -> None:
        watcher.control.interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with _with_bar(show) as watcher:
        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            yield watcher
        finally:
            signal.signal(signal.SIGINT, previous)


@contextmanager
def _with_bar(show: Callable[[Model], None]) -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield Watcher(found=show)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description:<22}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )
    # The total is never quite reached, so that the clock runs on from stage to stage.
    line = bar.add_task("", total=1.001)

    def found(model: Model) -> None:
        bar.stop()
        show(model)
        bar.start()

    with bar:
        yield Watcher(
            lambda stage, share: bar.update(line, description=stage, completed=share), found
        )
