"""A progress bar on a terminal, and a Ctrl-C that keeps the best formula so far."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from srtool.pipeline.fit import Watcher


@contextmanager
def watched() -> Iterator[Watcher]:
    """The first Ctrl-C asks the search to stop. A second one ends the program."""
    bar = Progress(
        TextColumn("{task.description:<22}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        disable=not sys.stderr.isatty(),
    )
    # The total is never quite reached, so that the clock runs on from stage to stage.
    line = bar.add_task("", total=1.001)
    watcher = Watcher(lambda stage, share: bar.update(line, description=stage, completed=share))

    def interrupt(*_: object) -> None:
        watcher.control.interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        with bar:
            yield watcher
    finally:
        signal.signal(signal.SIGINT, previous)
