"""`srtool simulate`: a system's trajectory, with a band."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from srtool.cli.reading import reads_a_table
from srtool.cli.show import ModelArgument, SizeOption
from srtool.errors import SrtoolError

if TYPE_CHECKING:
    import numpy as np

    from srtool.model.system import System
    from srtool.table import ReadOptions

_STEPS = 500
_MOST_ROWS = 1_000_000


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


@reads_a_table
def simulate(
    model: ModelArgument,
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A table with the times, driving inputs and start."),
    ] = None,
    start: Annotated[
        list[str] | None,
        _option("--start", "NAME=VALUE", "A state's first value, or a steady input. Repeatable."),
    ] = None,
    until: Annotated[
        str | None, _option("--until", "TIME", "The last time. Default: the fit's.")
    ] = None,
    since: Annotated[
        str | None,
        _option("--from", "TIME", "The first time. Default: the fit's, or 0 if that is too late."),
    ] = None,
    step: Annotated[
        float | None, _option("--step", "LENGTH", "The time between rows. Default: about 500 rows.")
    ] = None,
    interval: Annotated[float, _option("--interval", "LEVEL", "The level of the band.")] = 0.95,
    size: SizeOption = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Print the trajectory of fitted differential equations as CSV, with a band."""
    import pyarrow as pa
    from scipy.special import ndtri

    from srtool.formula.printing.text import printable
    from srtool.model.file import load
    from srtool.model.simulation import stamps_of
    from srtool.model.system import System
    from srtool.table.writer import csv_lines

    if not isinstance(system := load(model), System):
        raise SrtoolError(
            f"{model} holds no differential equations; `srtool fit --states` finds those"
        )
    if not 0 < interval < 1:
        raise SrtoolError("--interval must lie between 0 and 1")
    system, given = system.with_size(size), _numbers(start or [])
    known: dict[str, Any] = {}
    if file is None:
        times = _even_times(system, since, until, step)
    elif (since, until, step) == (None, None, None):
        times, known = _from_table(system, file, reading)
    else:
        raise SrtoolError("the table gives the times, so leave out --from, --until and --step")
    known |= given
    inputs = {name: known.pop(name) for name in system.drives if name in known}
    if lacking := [name for name in system.drives if name not in inputs]:
        raise SrtoolError(
            f"the system is driven by {lacking[0]!r}; give a table, or --start NAME=VALUE"
        )
    found = system.trajectory(known, times, inputs, band=True)
    fitted = zip(system.states, system.entry.starts[0], strict=True)
    if others := ", ".join(f"{name}={value:.6g}" for name, value in fitted if name not in known):
        typer.echo(printable(f"Starting from {others}, as in the fit."), err=True)

    cells: Any = times[: len(found.values)]
    if system.time.origin is not None:
        cells = stamps_of(system.time, cells).astype(str)
    table, margins = [(system.time.name, cells)], ndtri((1 + interval) / 2) * found.errors
    for name, values, margin in zip(system.states, found.values.T, margins.T, strict=True):
        table += [
            (name, values),
            (f"{name}_lower", values - margin),
            (f"{name}_upper", values + margin),
        ]
    text = csv_lines(pa.array([name]) for name, _ in table) + csv_lines(
        pa.array(own) for _, own in table
    )
    typer.echo(text, nl=False)
    if found.failure:
        raise SrtoolError(found.failure)


def _numbers(texts: list[str]) -> dict[str, Any]:
    from srtool.pipeline.declaration import declared
    from srtool.pipeline.options import Options

    return dict(declared(Options)["start"].checked(texts)) if texts else {}


def _even_times(
    system: "System", since: str | None, until: str | None, step: float | None
) -> "np.ndarray":
    import numpy as np

    last = system.runs[0].last if until is None else _time(system, until)
    first = (
        system.runs[0].first * (system.runs[0].first < last)
        if since is None
        else _time(system, since)
    )
    if not first < last:
        raise SrtoolError("--until must be later than the first time; --from sets that")
    if step is None:
        decade = 10.0 ** np.floor(np.log10(least := (last - first) / _STEPS))
        step = next(decade * k for k in (1, 2, 5, 10) if decade * k >= least)
    if not (0 < step < np.inf and (last - first) / step < _MOST_ROWS):
        raise SrtoolError(f"--step must be positive, and give at most {_MOST_ROWS:,} rows")
    times = first + step * np.arange(np.ceil((last - first) / step * (1 - 1e-12)))
    return np.array([float(f"{time:.15g}") for time in (*times, last)])


def _time(system: "System", text: str) -> float:
    """Where the time is a timestamp, a number counts hours from the fit's first."""
    import math

    import pandas as pd

    is_stamp = system.time.origin is not None
    try:
        time = float(text) + system.runs[0].first * is_stamp
    except ValueError:
        time = float(system.time.encode(pd.Series([text]))[0]) if is_stamp else math.nan
    if not math.isfinite(time):
        raise SrtoolError(f"{text!r} is no time")
    return time


def _from_table(
    system: "System", file: str, reading: "ReadOptions"
) -> tuple["np.ndarray", dict[str, Any]]:
    """Its times, its driving inputs, and the states that its first row has."""
    import numpy as np

    from srtool.formula.printing.text import printable
    from srtool.table import load_table, respelled

    table = load_table(file, reading, system.reading, system.columns)
    for notice in table.notices:
        typer.echo(printable(notice), err=True)
    frame = respelled(table.frame, [column.name for column in system.columns])
    cells = {c.name: c.encode(frame[c.name]) for c in system.columns if c.name in frame}
    if not (is_timed := np.isfinite(cells.get(system.time.name, []))).any():
        raise SrtoolError(f"the table has no times in a column {system.time.name!r}")
    cells = {name: values[is_timed] for name, values in cells.items()}
    starts = {
        name: cells[name][0] for name in system.states if np.isfinite(cells.get(name, [np.nan])[0])
    }
    return cells[system.time.name], starts | {
        name: cells[name] for name in system.drives if name in cells
    }
