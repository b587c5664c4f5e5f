"""`srtool evaluate`: a saved model's scores on another table, such as an external cohort."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from srtool.cli.reading import reads_a_table
from srtool.cli.show import ModelArgument, SizeOption
from srtool.errors import SrtoolError

if TYPE_CHECKING:
    from srtool.table import ReadOptions


@reads_a_table
def evaluate(
    model: ModelArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The table; - for standard input.")],
    threshold: Annotated[
        float | None,
        typer.Option(metavar="RISK", help="Call this risk or more positive. Default: the fit's."),
    ] = None,
    at: Annotated[
        float | None,
        typer.Option(metavar="TIME", help="Judge the risks by this time. Default: the fit's."),
    ] = None,
    size: SizeOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Score a saved model on a table that it has not seen."""
    from srtool.formula.printing.text import printable
    from srtool.model.clinical_lines import clinical_table
    from srtool.model.estimate_lines import Table, table_lines
    from srtool.model.file import load
    from srtool.model.model import Model
    from srtool.model.plain_data import to_plain
    from srtool.model.summary import r2_text
    from srtool.pipeline import evaluation
    from srtool.table import load_table, respelled
    from srtool.table.names import counted

    loaded = load(model).with_size(size)
    if type(loaded) is not Model:
        raise SrtoolError("a forecast or a system of equations cannot be scored row by row")
    table = load_table(file, reading, loaded.reading, [*loaded.target_columns, *loaded.columns])
    frame = respelled(table.frame, loaded.table_names)
    scores, notices = evaluation.evaluate(loaded, frame, threshold, at)
    notices = [*table.notices, *notices]
    if as_json:
        result = {"target": loaded.target, "rows": scores.rows, "r2": scores.r2}
        result |= {"measures": scores.measures, "clinical": scores.clinical, "notices": notices}
        return typer.echo(json.dumps(to_plain(result, lambda _: None), indent=2))

    def cell(name: str, value: float | None) -> str:
        return f"{value:.4g}" if name.endswith("error") else r2_text(value)

    before = loaded.validation
    held = {"R²": before.r2, **before.measures} if before else {}
    own = {"R²": scores.r2} if loaded.family.estimates_target else {}
    rows = (
        (name, cell(name, value), r2_text(held[name]) if name in held else "")
        for name, value in (own | scores.measures).items()
    )
    header = "", "these rows", "the fit's validation" * bool(held)
    tables = [Table(f"Scores on {counted(scores.rows, 'row')}", header, tuple(rows))]
    tables += clinical_table(scores.clinical, "these rows")
    for line in (*notices, "", *table_lines(tables)):
        typer.echo(printable(line))
