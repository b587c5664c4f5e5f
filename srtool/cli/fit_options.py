"""The options of `srtool fit`, in the groups that its help shows."""

from typing import Annotated, Any

import typer


def _option(panel: str, name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


File = Annotated[str, typer.Argument(metavar="FILE", help="The table, or - for standard input.")]

_COLUMNS = "Columns (by name, or by number from 1)"
Target = Annotated[
    str | None,
    _option(
        _COLUMNS,
        "--target",
        "NAME",
        "What to predict. Default: the column named target, else the last numeric one.",
    ),
]
Inputs = Annotated[
    list[str] | None, _option(_COLUMNS, "--input", "NAME", "Offer only these inputs (repeatable).")
]
Exclude = Annotated[
    list[str] | None, _option(_COLUMNS, "--exclude", "NAME", "Leave a column out (repeatable).")
]
TimeOfDay = Annotated[
    list[str] | None,
    _option(_COLUMNS, "--time-of-day", "NAME", "Offer only the hour of this timestamp."),
]
Weight = Annotated[
    str | None, _option(_COLUMNS, "--weight", "NAME", "How many rows each row stands for.")
]
Sigma = Annotated[str | None, _option(_COLUMNS, "--sigma", "NAME", "The target's error bars.")]
Group = Annotated[
    str | None,
    _option(_COLUMNS, "--group", "NAME", "A subject or site, kept on one side of each validation."),
]

_OUTPUT = "Output"
Out = Annotated[
    str | None,
    _option(_OUTPUT, "--out", "DIR", "Where to write. Default: a folder under ./srtool-results."),
]
Json = Annotated[bool, _option(_OUTPUT, "--json", None, "Print the result as one JSON object.")]
NoReport = Annotated[bool, _option(_OUTPUT, "--no-report", None, "Do not write report.html.")]

_SEARCH = "Search"
Seed = Annotated[int, _option(_SEARCH, "--seed", "N", "One seed gives one model. Default: 0.")]
Effort = Annotated[
    str, _option(_SEARCH, "--effort", "LEVEL", "quick, normal (the default) or thorough.")
]
MaxTerms = Annotated[
    int | None, _option(_SEARCH, "--max-terms", "N", "The most constituents to add.")
]
TimeLimit = Annotated[
    float | None,
    _option(_SEARCH, "--time-limit", "S", "Stop search and validation after S seconds."),
]
Jobs = Annotated[int, _option(_SEARCH, "--jobs", "N", "Cores to use. Default: all.")]
Stability = Annotated[
    bool,
    _option(_SEARCH, "--stability", None, "Say how often each part returns on resampled rows."),
]
Search = Annotated[str, _option(_SEARCH, "--search", "NAME", "guided (the default) or evolution.")]
Backend = Annotated[str, _option(_SEARCH, "--backend", "NAME", "cpu (the default) or tensorflow.")]
Device = Annotated[
    str, _option(_SEARCH, "--device", "NAME", "For tensorflow: auto (the default), cpu or gpu.")
]

_KNOWN = "What you know"
OwnFormula = Annotated[
    str | None,
    _option(_KNOWN, "--formula", "TEXT", "Fit your own formula, such as 'b1*(1-exp(-b2*x))'."),
]
Start = Annotated[
    list[str] | None,
    _option(_KNOWN, "--start", "NAME=VALUE", "A constant's starting value (repeatable)."),
]
Extend = Annotated[
    bool, _option(_KNOWN, "--extend", None, "Search for what your formula misses, and add it.")
]
Require = Annotated[
    list[str] | None,
    _option(_KNOWN, "--require", "NAME", "An input that the formula must use (repeatable)."),
]
Functions = Annotated[
    str | None,
    _option(
        _KNOWN,
        "--functions",
        "A,B,...",
        "Allow only these of sin, tanh, exp, gauss, log, power, inverse, sqrt and hinge.",
    ),
]
Periods = Annotated[
    list[str] | None,
    _option(
        _KNOWN,
        "--period",
        "[NAME=]PERIOD",
        "A cycle that the formula must have: 24h, 365.25d or a number (repeatable).",
    ),
]
Increasing = Annotated[
    list[str] | None,
    _option(_KNOWN, "--increasing", "NAME", "The target never falls as this rises (repeatable)."),
]
Decreasing = Annotated[
    list[str] | None,
    _option(_KNOWN, "--decreasing", "NAME", "The target never rises as this rises (repeatable)."),
]

_EVOLUTION = "Evolution (with --search evolution)"
Population = Annotated[
    int | None, _option(_EVOLUTION, "--population", "N", "Formulas in a generation.")
]
Generations = Annotated[
    int | None, _option(_EVOLUTION, "--generations", "N", "Generations to breed.")
]
ShareKept = Annotated[
    float | None, _option(_EVOLUTION, "--share-kept", "SHARE", "The best share that breeds.")
]
Optimiser = Annotated[
    str, _option(_EVOLUTION, "--optimiser", "NAME", "adam (the default), gd or lm.")
]
LearningRate = Annotated[
    float | None, _option(_EVOLUTION, "--learning-rate", "RATE", "The step size of adam and gd.")
]
