"""A fitted system of differential equations: what its file holds, and what can be asked of it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from srtool.atomic import write_text
from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import Sum, children
from srtool.formula.formula import Formula
from srtool.formula.printing.digits import round_to
from srtool.formula.printing.printer import Printer
from srtool.formula.printing.text import TextPrinter, name_text
from srtool.model.checks import check_column, check_formula, demand
from srtool.model.document import document_text
from srtool.model.estimates import Estimate
from srtool.model.plain_data import to_plain
from srtool.model.simulation import Trajectory, simulated

if TYPE_CHECKING:
    import sympy

KIND = "system"
AnyPrinter = TypeVar("AnyPrinter", bound=Printer)


@dataclass(frozen=True)
class Run:
    """One experiment of the fit, from the time `first` to `last`."""

    label: str
    first: float
    last: float


@dataclass(frozen=True)
class SystemEntry:
    """`rates` is the sum of the states' rates, over one table of constants.

    `starts` has each run's starting state. The covariance of the constants, followed by the first
    run's start, is `root @ root.T`. The R² are of simulations, averaged over the measured states.
    """

    rates: Formula
    starts: tuple[tuple[float, ...], ...]
    root: tuple[tuple[float, ...], ...]
    squared_error: float
    train_r2: float
    validation_r2: float | None = None
    estimates: tuple[Estimate, ...] = ()


@dataclass(frozen=True)
class System:
    """One differential equation for each state, as `srtool fit --states` and `load` give it.

    Attributes
    ----------
    columns : tuple of Column
        The states, the driving inputs and the time, in that order.
    hidden : tuple of str
        The states that were never measured.
    front : tuple of SystemEntry
        The best system of each size. The one at the position `chosen` is used.
    segments : int
        How many pieces the fit simulated, each from a start of its own: one a run, unless whole
        runs could not be followed.

    Examples
    --------
    >>> system = srtool.load("srtool-results/pelts-hare-lynx")  # doctest: +SKIP
    >>> system.simulate({"hare": 30, "lynx": 4}, range(51)).shape  # doctest: +SKIP
    (51, 2)
    """

    columns: tuple[Column, ...]
    hidden: tuple[str, ...]
    front: tuple[SystemEntry, ...]
    chosen: int
    runs: tuple[Run, ...]
    segments: int
    measurements: int
    by: str | None = None
    notices: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def entry(self) -> SystemEntry:
        return self.front[self.chosen]

    @property
    def n_constants(self) -> int:
        return self.entry.rates.size

    @property
    def rates(self) -> list[Formula]:
        """Each state's rate, as a formula over the `columns`."""
        whole = self.entry.rates
        return [Formula(rate, whole.constants) for rate in children(whole.expression)]

    @property
    def states(self) -> list[str]:
        return [column.name for column in self.columns[: len(self.rates)]]

    @property
    def time(self) -> Column:
        return self.columns[-1]

    @property
    def drives(self) -> dict[str, int]:
        """The driving inputs that the equations use, with their positions among the `columns`."""
        used = [i for i in self.entry.rates.inputs if len(self.rates) <= i < len(self.columns) - 1]
        return {self.columns[index].name: index for index in used}

    @property
    def equations(self) -> list[str]:
        """As text that `--formula` reads back."""
        time = name_text(self.time.name)
        pairs = zip(self.states, self.printers(TextPrinter), strict=True)
        return [f"d({name_text(state)})/d({time}) = {printer.print()}" for state, printer in pairs]

    def printers(self, kind: type[AnyPrinter], rounded: bool = True) -> list[AnyPrinter]:
        """One for each rate. A `rounded` constant keeps the first digit of its standard error."""
        constants = []
        for constant in self.entry.rates.constants:
            error = constant.standard_error or abs(constant.value) or 1.0
            digits = int(np.clip(np.log10(abs(constant.value) / error + 1) + 2, 3, 6))
            value = round_to(constant.value, digits) if rounded else constant.value
            constants.append(replace(constant, value=value))
        # A rate is per hour of a timestamp, so the time must print in hours too.
        columns = [Column(column.name) for column in self.columns]
        return [
            kind(Formula(r.expression, tuple(constants)), columns, True, True) for r in self.rates
        ]

    def with_size(self, size: int | None) -> "System":
        """The same fit, with the system of `size` constants chosen from the front."""
        sizes = [entry.rates.size for entry in self.front]
        if size is not None and size not in sizes:
            listed = ", ".join(map(str, sizes))
            raise SrtoolError(f"the model has no system of size {size}; its sizes are {listed}")
        return self if size is None else replace(self, chosen=sizes.index(size))

    def simulate(self, start: Any, times: Any, inputs: Any = None) -> np.ndarray:
        """The states at each of the `times`, from a `start` at the first of them.

        Parameters
        ----------
        start : mapping or array-like
            Values by name, or one for each of the `states`, or one for each measured state. Any
            other state starts as it did in the first run of the fit.
        times : array-like
            In rising order: numbers, or timestamps if the fit had those.
        inputs : mapping or DataFrame, optional
            For each driving input, one value or one for each time.

        Returns
        -------
        ndarray
            Times by states. An array with a value for each measured state gives only those.
        """
        names = self.states
        if (named := by_name(start)) is not None:
            start = named
        else:
            values = np.ravel(start)
            names = [n for n in names if len(values) == len(names) or n not in self.hidden]
            if len(values) != len(names):
                raise SrtoolError(f"the start needs one value for each of {', '.join(names)}")
            start = dict(zip(names, values, strict=True))
        times = pd.Series(np.ravel(times) if np.ndim(times) > 1 else times)
        found = self.trajectory(start, self.time.encode(times), inputs)
        if found.failure:
            raise SrtoolError(found.failure)
        return found.values[:, [self.states.index(name) for name in names]]

    def trajectory(
        self, start: Mapping[str, float], times: np.ndarray, inputs: Any = None, band: bool = False
    ) -> Trajectory:
        """As `simulate`, on encoded times. It ends early where the system blows up."""
        if unknown := [name for name in start if name not in self.states]:
            raise SrtoolError(
                f"{unknown[0]!r} is no state; the states are {', '.join(self.states)}"
            )
        if not len(times) or not np.isfinite(times).all() or (np.diff(times) < 0).any():
            raise SrtoolError("the times must be numbers in rising order")
        fitted = dict(zip(self.states, self.entry.starts[0], strict=True))
        values = _numbers(list((fitted | dict(start)).values()), "the start")
        if not np.isfinite(values).all():
            raise SrtoolError("each value of the start must be a finite number")
        drives = {}
        for name, index in self.drives.items():
            if inputs is None or name not in inputs:
                raise SrtoolError(f"the system is driven by {name!r}, so it needs values of that")
            cells = _numbers(inputs[name], repr(name))
            if len(cells) not in (1, len(times)) or not (known := np.isfinite(cells)).any():
                raise SrtoolError(f"{name!r} needs one value, or one for each time")
            drives[index] = np.interp(times, times[: len(cells)][known], cells[known])
        root = np.array(self.entry.root)
        root[[self.n_constants + self.states.index(name) for name in start]] = 0.0
        return simulated(
            self.entry.rates, self.columns, values, times, drives, root if band else None
        )

    def sympy(self) -> dict[str, "sympy.Expr"]:
        """Each state's rate, on symbols named as the columns."""
        from srtool.formula.symbolic import to_sympy

        return {s: to_sympy(r, self.columns) for s, r in zip(self.states, self.rates, strict=True)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. If that fails, an earlier file at `path` is left as it was."""
        write_text(path, self.to_json())

    def to_json(self) -> str:
        return document_text({"kind": KIND, "equations": self.equations, **to_plain(self)})

    def check(self) -> None:
        demand(0 <= self.chosen < len(self.front), "the chosen system is not on the front")
        demand(bool(self.runs) and bool(self.columns), "the system has no runs")
        check_column(self.time)
        for entry in self.front:
            check_formula(entry.rates, self.columns, 0)
            demand(isinstance(entry.rates.expression, Sum), "the system has no list of rates")
            states = len(children(entry.rates.expression))
            fits = [len(start) for start in entry.starts] == [states] * len(self.runs)
            fits &= len(entry.root) == entry.rates.size + states and states < len(self.columns)
            demand(fits and len(set(map(len, entry.root))) == 1, "the system's parts do not fit")


def by_name(start: Any) -> dict[str, Any] | None:
    """The values of a mapping, or of a table's row, if names label them."""
    if isinstance(start, pd.DataFrame) and len(start) == 1:
        start = start.iloc[0]
    named = dict(start) if isinstance(start, Mapping | pd.Series) else None
    return named if named is not None and all(isinstance(key, str) for key in named) else None


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        return np.ravel(np.asarray(values, dtype=float))
    except (TypeError, ValueError):
        raise SrtoolError(f"{what} must hold numbers") from None
