"""`srtool fit`: from a file to a formula, its scores, a model file and a report."""

import typer

from srtool.cli import fit_options as opt
from srtool.cli import reading
from srtool.errors import SrtoolError


def fit(
    context: typer.Context,
    file: opt.File,
    target: opt.Target = None,
    inputs: opt.Inputs = None,
    exclude: opt.Exclude = None,
    time_of_day: opt.TimeOfDay = None,
    weight: opt.Weight = None,
    sigma: opt.Sigma = None,
    group: opt.Group = None,
    out: opt.Out = None,
    as_json: opt.Json = False,
    no_report: opt.NoReport = False,
    seed: opt.Seed = 0,
    effort: opt.Effort = "normal",
    max_terms: opt.MaxTerms = None,
    time_limit: opt.TimeLimit = None,
    jobs: opt.Jobs = -1,
    stability: opt.Stability = False,
    search: opt.Search = "guided",
    backend: opt.Backend = "cpu",
    device: opt.Device = "auto",
    formula: opt.OwnFormula = None,
    start: opt.Start = None,
    extend: opt.Extend = False,
    require: opt.Require = None,
    functions: opt.Functions = None,
    periods: opt.Periods = None,
    increasing: opt.Increasing = None,
    decreasing: opt.Decreasing = None,
    population: opt.Population = None,
    generations: opt.Generations = None,
    share_kept: opt.ShareKept = None,
    optimiser: opt.Optimiser = "adam",
    learning_rate: opt.LearningRate = None,
    delimiter: reading.Delimiter = None,
    decimal: reading.Decimal = None,
    header_row: reading.HeaderRow = None,
    names: reading.Names = None,
    date_format: reading.DateFormat = None,
    missing: reading.Missing = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
) -> None:
    """Find a formula for a column, score it and explain it."""
    from srtool.cli.fit_run import Request, run
    from srtool.pipeline.options import BadOptionError, checked_options
    from srtool.pipeline.task import Roles

    try:
        options = checked_options(
            random_state=seed,
            n_jobs=jobs,
            effort=effort,
            max_terms=max_terms,
            time_limit=time_limit,
            search=search,
            backend=backend,
            device=device,
            population=population,
            generations=generations,
            share_kept=share_kept,
            learning_rate=learning_rate,
            optimiser=optimiser,
            formula=formula,
            start=_starting_values(start or []),
            extend=extend,
            require=require,
            functions=functions,
            periods=periods,
            increasing=increasing,
            decreasing=decreasing,
            time_of_day=time_of_day,
            validate=True,
            stability=stability,
        )
    except BadOptionError as error:
        flag = {"random_state": "seed", "n_jobs": "jobs"}.get(error.option, error.option)
        raise SrtoolError(f"--{flag.replace('_', '-')} {error.problem}") from None
    roles = Roles(target, inputs or (), exclude or (), weight=weight, sigma=sigma, group=group)
    read = reading.read_options(
        delimiter, decimal, header_row, names, date_format, missing, encoding, sheet
    )
    run(Request(file, read, roles, options, out, as_json, not no_report), context)


def _starting_values(pairs: list[str]) -> dict[str, float]:
    values = {}
    for pair in (part for text in pairs for part in text.split(",")):
        name, _, value = pair.partition("=")
        try:
            values[name.strip()] = float(value)
        except ValueError:
            raise SrtoolError(f"--start takes NAME=NUMBER, not {pair!r}") from None
    return values
