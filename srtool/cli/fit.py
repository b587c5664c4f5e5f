"""`srtool fit`: from a file to a formula, its scores, a model file and a report."""

import inspect
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from srtool.cli.reading import reads_a_table
from srtool.errors import SrtoolError
from srtool.pipeline.declaration import BadOptionError, Declared, declared
from srtool.pipeline.options import Options, Roles, checked_options

if TYPE_CHECKING:
    from srtool.table import ReadOptions


def _option(flag: str, metavar: str | None, text: str, panel: str | None = "Output") -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@reads_a_table
def fit(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="The table, or - for standard input. Several are one group each.",
        ),
    ],
    horizon: Annotated[
        str | None,
        _option("--horizon", "SPAN", "Forecast this far: steps, or 24h, 7d, 6mo.", "Forecasts"),
    ] = None,
    known: Annotated[
        list[str] | None,
        _option("--known", "COLUMN", "Its future will be supplied. Repeatable.", "Forecasts"),
    ] = None,
    earlier: Annotated[
        str | None, _option("--from", "MODEL", "Start from an earlier model's front.", "Search")
    ] = None,
    out: Annotated[
        str | None,
        _option("--out", "DIR", "Where to write. Default: a folder under ./srtool-results."),
    ] = None,
    as_json: Annotated[
        bool, _option("--json", None, "Print the result as one JSON object.")
    ] = False,
    no_report: Annotated[bool, _option("--no-report", None, "Do not write report.html.")] = False,
    *,
    reading: "ReadOptions",
    **given: Any,
) -> None:
    """Find a formula for a column, score it and explain it."""
    from srtool.cli.fit_run import Request, run
    from srtool.dynamics.template import is_system

    given = {name: value for name, value in given.items() if value not in (None, [])}
    roles = Roles(**{name: given.pop(name) for name in declared(Roles) if name in given})
    try:
        options = checked_options(**{"n_jobs": -1, "validate": True, **given})
        request = Request(files, reading, roles, options, out, as_json, not no_report)
        if roles.states or is_system(options.formula):
            from srtool.cli.fit_system import fit_equations

            if horizon is not None or known or earlier is not None:
                raise SrtoolError("--horizon, --known and --from do not apply to --states")
            return run(request, fit_equations)
        if roles.time is not None:
            raise SrtoolError("--time is for differential equations, and needs --states")
        if horizon is not None:
            from srtool.cli.fit_forecast import fit_series

            if earlier is not None:
                raise SrtoolError("--from cannot be used in a forecast")
            return run(request, partial(fit_series, horizon=horizon, known=known or []))
        if known:
            raise SrtoolError("--known is for a forecast, and needs --horizon")
        from srtool.cli.fit_formula import fit_formula
        from srtool.model.file import load_formula

        start = None if earlier is None else load_formula(earlier)
        run(request, partial(fit_formula, earlier=start, context=context))
    except BadOptionError as error:
        raise SrtoolError(f"{declared(Options)[error.option].flag} {error.problem}") from None


def _parameter(option: Declared) -> inspect.Parameter:
    text = option.help.text + " Repeatable." * option.is_repeatable
    kind: Any = list[str] if option.is_repeatable else option.base
    if kind is not bool and option.default is not None:
        text += f" Default: {option.default}."
    flag = _option(option.flag, option.help.metavar, text, option.help.panel)
    return inspect.Parameter(
        option.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, flag],
    )


def _with_declared_options(signature: inspect.Signature) -> inspect.Signature:
    """Typer reads a command's options from its signature, in which these replace `**given`."""
    context, files, *others, _ = signature.parameters.values()
    options = [*declared(Roles).values(), *declared(Options).values()]
    added = [_parameter(option) for option in options if option.help.panel]
    return signature.replace(parameters=[context, files, *added, *others])


fit.__signature__ = _with_declared_options(inspect.signature(fit))  # type: ignore[attr-defined]
