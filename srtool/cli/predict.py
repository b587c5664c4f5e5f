"""`srtool predict`: a table's rows, with the model's prediction for each."""

import os
import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from srtool.cli.reading import reads_a_table
from srtool.cli.show import ModelArgument, SizeOption
from srtool.errors import SrtoolError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from srtool.model.model import Model
    from srtool.table import ReadOptions


@reads_a_table
def predict(
    model: ModelArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The table; - for standard input.")],
    size: SizeOption = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add lower and upper limits at a level such as 0.9."),
    ] = None,
    quantile: Annotated[
        list[float] | None,
        typer.Option(metavar="LEVEL", help="Add a quantile, such as 0.97, and z. Repeatable."),
    ] = None,
    confidence: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add limits for the curve of your own formula."),
    ] = None,
    solve: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Work out this input from each row's target."),
    ] = None,
    at: Annotated[
        list[float] | None,
        typer.Option(metavar="TIME", help="Add the chance of no event until then. Repeatable."),
    ] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Print a table's rows as CSV, with a prediction, or a class and its probabilities."""
    from srtool.model.file import load_formula

    if solve is not None and (quantile or confidence is not None):
        flag = "--quantile" if quantile else "--confidence"
        raise SrtoolError(f"{flag} is for predictions; with --solve, use --interval")
    if solve is not None and at:
        raise SrtoolError("--at is for predictions, and does not go with --solve")
    loaded = load_formula(model).with_size(size)
    job = (
        _Prediction(loaded, interval, confidence, at or [], quantile or [])
        if solve is None
        else _Solution(loaded, interval, solve)
    )
    try:
        notices = _write_rows(job, file, reading)
    except BrokenPipeError:
        # The reader has enough, as with `| head`. Python's last flush must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    for notice in notices:
        print(notice, file=sys.stderr)


class _Prediction:
    """The columns to add to each batch of rows, and what to say after the last."""

    def __init__(
        self,
        model: "Model",
        level: float | None,
        confidence: float | None,
        times: list[float],
        quantiles: list[float],
    ) -> None:
        from srtool.model.cautions import Cautions

        self.model, self.level, self.confidence = model, level, confidence
        self.cautions, self.unbounded, self.times = Cautions(model), 0, times
        self.quantiles, self.needed = quantiles, _needed(model, level, bool(quantiles))
        self.outcome = model.outcome_columns if quantiles or model.entry.centiles else []

    def results(self, rows: "pd.DataFrame") -> dict[str, "np.ndarray"]:
        import pandas as pd

        results = self.model.outputs(rows)
        for time in self.times:
            name = "survival" if len(self.times) == 1 else f"survival_{time:g}"
            results[name] = self.model.predict_survival(rows, time)[:, 0]
        if self.level is not None:
            results["lower"], results["upper"] = self.model.predict_interval(rows, self.level)
            self.unbounded += (pd.isna(results["lower"]) & pd.notna(results["prediction"])).sum()
        if self.confidence is not None:
            results["curve_lower"], results["curve_upper"] = self.model.confidence_interval(
                rows, self.confidence
            )
        if self.quantiles:
            names = (f"q{level}" for level in self.quantiles)
            results |= zip(names, self.model.predict_quantiles(rows, self.quantiles).T, strict=True)
        if self._gives_z(rows):
            results["z"] = self.model.z_scores(rows)
        results["prediction_note"] = self.model.notes(rows)
        self.cautions.add(rows)
        return results

    def _gives_z(self, rows: "pd.DataFrame") -> bool:
        model = self.model
        wanted = {*self.outcome, *_needed(model, None, True)} - {model.denominator}
        return bool(self.outcome) and wanted <= set(rows.columns)

    def notices(self) -> list[str]:
        from srtool.table.names import counted

        share = f"{self.unbounded:,} of {counted(self.cautions.rows, 'row')}"
        unbounded = [f"No interval for {share}: an input of its width is missing."]
        notices = self.cautions.notices() + unbounded * bool(self.unbounded)
        if (events := self.model.events) and max(self.times, default=0) > events.last:
            notices.append(f"No row was followed beyond {events.last:g}, so this extrapolates.")
        return notices


class _Solution:
    """As `_Prediction`, for an input that is read off the curve."""

    def __init__(self, model: "Model", level: float | None, name: str) -> None:
        from srtool.table import match_column

        self.model, self.level = model, level
        self.name = match_column(model.required_inputs, name) or name
        self.needed = {**_needed(model, level), model.target: "solution"}
        if self.needed.pop(self.name, None) is None:
            self.needed = {}  # `solve` will say which inputs there are
        self.outcome = [model.target]
        self.notes: Counter[str] = Counter()

    def results(self, rows: "pd.DataFrame") -> dict[str, "np.ndarray"]:
        solved = self.model.solve(rows, self.name, self.level)
        self.notes.update(solved.iloc[:, -1])
        return {name: column.to_numpy() for name, column in solved.items()}

    def notices(self) -> list[str]:
        from srtool.model.solve import solve_notices

        return solve_notices(self.notes, self.notes.total())


def _needed(model: "Model", level: float | None, quantiles: bool = False) -> dict[str, str]:
    """For each column that the file must have, what needs it."""
    from srtool.columns import own_names

    spread, formulas = model.entry.spread, list(model.entry.formulas if quantiles or level else ())
    if spread and (quantiles or (level is not None and not model.estimates)):
        formulas.append(spread.scale)
    widening = own_names(model.columns, [index for f in formulas for index in f.term_inputs])
    required = dict.fromkeys(model.required_inputs, "formula")
    return dict.fromkeys(widening, "interval's width") | required


def _write_rows(job: _Prediction | _Solution, file: str, options: "ReadOptions") -> list[str]:
    import pyarrow as pa

    from srtool.columns import own_names
    from srtool.table import TableStream, respelled
    from srtool.table.names import distinct_names
    from srtool.table.writer import csv_lines

    model, notices = job.model, []
    optional = [model.denominator] if model.denominator else []
    groups = model.estimates and model.estimates.groups
    offsets = [offset.index for offset in model.formula.offsets]
    trained = [*model.target_columns, *model.columns]
    wanted = [*job.needed, *optional, *job.outcome, *own_names(model.columns, offsets)]
    stream = TableStream(file, options, model.reading, trained, wanted)
    for count, batch in enumerate(stream):
        rows = respelled(batch.frame, model.table_names)
        if groups and (group := model.columns[groups.column].name) not in rows.columns:
            rows[group] = "(not given)"  # a new group, which gets the common curve
        _check_columns(rows, list(batch.cells), job.needed)
        results = job.results(rows)
        if count == 0:
            # The results keep their names; a column of the file that has one gets a number.
            header = distinct_names([*results, *batch.cells])[len(results) :]
            pairs = zip(batch.cells, header, strict=True)
            notices = [
                f"The file's column {old!r} is now {new!r}." for old, new in pairs if old != new
            ]
            sys.stdout.buffer.write(csv_lines(pa.array([name]) for name in [*header, *results]))
        # A damaged row has no gaps to fill: its cells are there, but in the wrong places.
        added = (pa.array(values, mask=batch.damaged) for values in results.values())
        sys.stdout.buffer.write(csv_lines([*batch.cells.values(), *added]))
    sys.stdout.buffer.flush()
    return stream.notices + notices + job.notices()


def _check_columns(rows: "pd.DataFrame", written: list[str], needed: dict[str, str]) -> None:
    from srtool.table.names import listed

    if absent := [name for name in needed if name not in rows.columns]:
        user = min(needed[name] for name in absent)
        raise SrtoolError(
            f"the {user} needs {listed(absent, 20)}, but the file has only {listed(written, 12)}"
        )
