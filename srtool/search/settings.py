"""What a search is given, and what it gives back."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from srtool.fitting.backend import Optimiser
from srtool.formula.definitions import Definition
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS
from srtool.likelihoods import NORMAL, Likelihood
from srtool.model.records import Entry, Visit

SEARCH_FUNCTIONS = (*(name for name, record in FUNCTIONS.items() if record.starts), "power")


@dataclass(frozen=True)
class Constraints:
    """What the user knows. Inputs are positions among the problem's columns.

    `periods` pairs an input with a period in its encoded unit: the formula has that cycle.
    `admits` is asked of each formula, guards included, before it may be kept.
    """

    functions: tuple[str, ...] = SEARCH_FUNCTIONS
    required: tuple[int, ...] = ()
    periods: tuple[tuple[int, float], ...] = ()
    admits: Callable[[Formula], bool] | None = None
    strict_units: bool = False


@dataclass(frozen=True)
class Evolution:
    """Settings of the evolutionary search. None leaves a value to the effort."""

    population: int | None = None
    generations: int | None = None
    share_kept: float = 0.25
    optimiser: Optimiser = "adam"
    learning_rate: float = 0.05


@dataclass(frozen=True)
class Settings:
    """`base` is a fitted formula to extend: every result is it, refitted, plus what it misses.

    `max_terms` caps the constituents that the search adds. If it `chooses_family`, the problem's
    own is ignored. `defined` are the user's functions, and `warm` earlier formulas to start from.
    `law_attempts` caps those that the effort allows, and `rows` replaces its number of rows.
    The numbers in the inputs that are `labels` only name groups, and enter no term.
    """

    search: Literal["guided", "evolution"] = "guided"
    effort: Literal["quick", "normal", "thorough"] = "normal"
    max_terms: int | None = None
    seed: int = 0
    jobs: int = 1
    constraints: Constraints = Constraints()
    evolution: Evolution = Evolution()
    base: Formula | None = None
    chooses_family: bool = False
    defined: tuple[Definition, ...] = ()
    warm: tuple[Formula, ...] = ()
    law_attempts: int | None = None
    rows: int | None = None
    labels: tuple[int, ...] = ()


@dataclass
class Control:
    """Stops a search from outside, and hears of its progress. Safe to share between threads.

    `deadline` is on the clock of `time.monotonic`. `report` gets the share of the work done and
    the best training R² so far, from any thread.
    """

    deadline: float | None = None
    report: Callable[[float, float], None] | None = None
    interrupted: threading.Event = field(default_factory=threading.Event)

    def start_clock(self, time_limit: float | None) -> None:
        if time_limit is not None:
            self.deadline = time.monotonic() + time_limit

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For importing and compiling, which no time limit counts."""
        began = time.monotonic()
        yield
        if self.deadline is not None:
            self.deadline += time.monotonic() - began

    @property
    def stop_reason(self) -> str | None:
        if self.interrupted.is_set():
            return "it was interrupted"
        if self.deadline is not None and time.monotonic() >= self.deadline:
            return "the time limit was reached"
        return None


def stop_notices(reason: str | None) -> list[str]:
    return [f"The search stopped early, as {reason}; this is its best so far."] if reason else []


@dataclass(frozen=True)
class Found:
    """A search's front, rising in size, fitted on all rows but the `outliers`, and guarded.

    `order` is the input along which neighbouring rows are not independent, and `memory` how far,
    in that input's unit, their errors stay alike. `stop_reason` is set if the search was cut short.
    `law_attempts` is how many it took to reach the choice; any later ones found nothing.
    `labels` are as in the settings.
    """

    front: tuple[Entry, ...]
    chosen: int
    history: tuple[Visit, ...] = ()
    order: int | None = None
    memory: float = 0.0
    outliers: tuple[int, ...] = ()
    stop_reason: str | None = None
    family: Likelihood = NORMAL
    law_attempts: int | None = None
    labels: tuple[int, ...] = ()

    def with_choice(self, chosen: Entry) -> "Found":
        """With this entry as the choice, in place of any other of its size."""
        by_size = {entry.formula.size: entry for entry in (*self.front, chosen)}
        front = tuple(by_size[size] for size in sorted(by_size))
        return replace(self, front=front, chosen=front.index(chosen))
