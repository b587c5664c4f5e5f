"""Every option of a fit, under the estimators' names. See `declaration` for how one is declared."""

# `option` only makes a dataclass field.
# ruff: noqa: RUF009

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from srtool.pipeline.declaration import (
    BadOptionError,
    Count,
    Numbers,
    Pairs,
    Positive,
    Seed,
    Several,
    Share,
    Texts,
    declared,
    option,
)

_COLUMNS = "Columns (by name, or by number from 1)"
_TARGET = "The kind of target"
_SEARCH = "Search"
_KNOWN = "What you know"
_OWN = "Your own formula"
_GROUPS = "Constants by group"
_EVOLUTION = "Evolution (with --search evolution)"

_FUNCTION_NAMES = {"cos": "sin", "gaussian": "gauss", "ln": "log", "pow": "power", "inv": "inverse"}


@dataclass(frozen=True)
class Roles:
    """Columns by name or number. Without `inputs`, those in `keep` and all useful ones are."""

    target: str | None = option(
        None,
        _COLUMNS,
        "COLUMN",
        "What to predict. Default: the column named target, else the last numeric one.",
    )
    inputs: Texts = option((), _COLUMNS, "COLUMN", "Offer only these inputs.", "--input")
    exclude: Texts = option((), _COLUMNS, "COLUMN", "Leave a column out.")
    weight: str | None = option(None, _COLUMNS, "COLUMN", "How many rows each row stands for.")
    sigma: str | None = option(None, _COLUMNS, "COLUMN", "The target's error bars.")
    group: str | None = option(
        None, _COLUMNS, "COLUMN", "A subject or site, kept on one side of each validation."
    )
    states: Texts = option(
        (), _COLUMNS, "A,B,...", "Find a differential equation for each of these columns."
    )
    time: str | None = option(None, _COLUMNS, "COLUMN", "The time. Default: it is found.")
    event: str | None = option(
        None,
        _TARGET,
        "COLUMN[=VALUE]",
        "The target is a time: this says which rows had the event then. The others are censored.",
    )
    entry: str | None = option(
        None, _TARGET, "COLUMN", "With --event, the time from which each row was followed."
    )
    keep: Sequence[str] = ()
    event_values: Sequence[str] = ()

    @property
    def row_columns(self) -> dict[str, str]:
        named = {"weight": self.weight, "sigma": self.sigma, "group": self.group}
        named |= {"event": self.event, "entry": self.entry}
        return {role: name for role, name in named.items() if name is not None}


@dataclass(frozen=True)
class Options:
    """Build one with `checked_options`."""

    categorical: Texts = option((), _COLUMNS, "COLUMN", "Its numbers are codes, not quantities.")
    time_of_day: Texts = option((), _COLUMNS, "COLUMN", "Offer only the hour of this timestamp.")

    family: str = option(
        "auto",
        _TARGET,
        "NAME",
        "How the target scatters: auto, normal, relative, count, amount, binary, proportion, "
        "classes or ordinal. With --event: hazards, weibull, lognormal or loglogistic.",
    )
    order: Texts = option(
        (), _TARGET, "A,B,...", "The target's levels from the lowest up, such as none,mild,severe."
    )
    exposure: str | None = option(
        None, _TARGET, "COLUMN", "The time or size over which each count was made."
    )
    trials: str | None = option(
        None, _TARGET, "COLUMN", "The number of trials in which the target counts the successes."
    )
    spread: bool = option(
        False, _TARGET, None, "Find formulas for the target's spread and skew too, for centiles."
    )
    effect: str | None = option(
        None, _COLUMNS, "COLUMN", "Estimate this input's effect, adjusted for the others."
    )

    threshold: Share = option(
        0.5, _TARGET, "RISK", "For sensitivity and specificity, call this risk or more positive."
    )
    at: Positive | None = option(
        None, _TARGET, "TIME", "For a time to an event, judge the risks by this time."
    )

    random_state: Seed = option(0, _SEARCH, "N", "One seed gives one model.", "--seed")
    effort: Literal["quick", "normal", "thorough"] = option(
        "normal", _SEARCH, "LEVEL", "The budget of work: quick, normal or thorough."
    )
    max_terms: Count | None = option(None, _SEARCH, "N", "The most constituents to add.")
    time_limit: Positive | None = option(
        None, _SEARCH, "S", "Seconds for search and validation. The best formula so far is kept."
    )
    n_jobs: int | None = option(
        None, _SEARCH, "N", "Cores to use; -1 is all. Default: all, but one in Python.", "--jobs"
    )
    validate: bool = option(False, None, None, "Score on held-out rows, and learn the intervals.")
    stability: bool = option(
        False, _SEARCH, None, "Say how often each part returns on resampled rows."
    )
    search: Literal["guided", "evolution"] = option(
        "guided", _SEARCH, "NAME", "guided or evolution."
    )
    backend: Literal["cpu", "tensorflow"] = option("cpu", _SEARCH, "NAME", "cpu or tensorflow.")
    device: Literal["auto", "cpu", "gpu"] = option(
        "auto", _SEARCH, "NAME", "For tensorflow: auto, cpu or gpu."
    )

    require: Texts = option((), _KNOWN, "COLUMN", "An input that the formula must use.")
    functions: Texts = option(
        (),
        _KNOWN,
        "A,B,...",
        "Allow only these functions, such as sin, tanh, exp, gauss, log, power, inverse, sqrt "
        "and hinge.",
        commas=True,
    )
    define: Texts = option(
        (), _KNOWN, "TEXT", "A function of your own, such as 'sat(u) = u/(1+abs(u))'."
    )
    periods: Texts = option(
        (),
        _KNOWN,
        "[COLUMN=]PERIOD",
        "A cycle that the formula must have: 24h, 365.25d or a number.",
        "--period",
    )
    increasing: Texts = option((), _KNOWN, "COLUMN", "The target never falls as this rises.")
    decreasing: Texts = option((), _KNOWN, "COLUMN", "The target never rises as this rises.")
    units: Pairs = option({}, _KNOWN, "COLUMN=UNIT", "A column's unit, such as v=m/s.", "--unit")
    strict_units: bool = option(
        False, _KNOWN, None, "Allow only formulas whose constants are pure numbers."
    )

    formula: Texts = option(
        (), _OWN, "TEXT", "Fit this, such as 'b1*(1-exp(-b2*x))'. Several are compared."
    )
    model: Texts = option((), _OWN, "NAME", "Fit a named model, as listed by `srtool models`.")
    start: Numbers = option({}, _OWN, "NAME=VALUE", "A constant's starting value.", commas=True)
    fix: Numbers = option({}, _OWN, "NAME=VALUE", "Hold a constant at a value.", commas=True)
    bounds: Texts = option(
        (), _OWN, "TEXT", "A limit on constants, such as 'ka>ke' or '0<f<1'.", "--bound"
    )
    derive: Texts = option(
        (), _OWN, "NAME=TEXT", "A value to report with its interval: 'half_life=log(2)/ke'."
    )
    absolute_sigma: bool = option(
        False, _OWN, None, "Take the error bars as true in size, not only in proportion."
    )
    extend: bool = option(False, _OWN, None, "Search for what your formula misses, and add it.")

    by: str | None = option(None, _GROUPS, "COLUMN", "Let constants differ between its levels.")
    share: Texts = option((), _GROUPS, "NAME", "A constant common to all groups.", commas=True)
    pooling: Literal["auto", "partial", "none"] = option(
        "auto", _GROUPS, "HOW", "Draw groups towards the common values: auto, partial or none."
    )

    population: Several | None = option(None, _EVOLUTION, "N", "Formulas in a generation.")
    generations: Count | None = option(None, _EVOLUTION, "N", "Generations to breed.")
    share_kept: Share = option(0.25, _EVOLUTION, "SHARE", "The best share that breeds.")
    optimiser: Literal["adam", "gd", "lm"] = option("adam", _EVOLUTION, "NAME", "adam, gd or lm.")
    learning_rate: Positive = option(0.05, _EVOLUTION, "RATE", "The step size of adam and gd.")

    @property
    def jobs(self) -> int:
        from joblib import effective_n_jobs

        return effective_n_jobs(self.n_jobs)

    @property
    def is_typed(self) -> bool:
        return bool(self.formula or self.model)

    @property
    def searches(self) -> bool:
        return self.extend or not self.is_typed

    @property
    def denominator(self) -> str | None:
        return self.trials if self.exposure is None else self.exposure

    def saved(self) -> dict[str, Any]:
        """What the model file keeps. The number of jobs changes no result, so it is left out."""
        values = {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(self).items()}
        del values["n_jobs"]
        if len(self.formula) < 2:
            values["formula"] = self.formula[0] if self.formula else None
        return values


def checked_options(**given: Any) -> Options:
    """Options in plain Python types, or an error that names the first bad one."""
    from srtool.likelihoods import FAMILIES
    from srtool.search.settings import SEARCH_FUNCTIONS

    known = declared(Options)
    values = {name: known[name].checked(v) for name, v in given.items() if v is not None}
    options = Options(**{"functions": SEARCH_FUNCTIONS, **values})
    aliases = {alias: name for name, kind in FAMILIES.items() for alias in kind.aliases}
    family = aliases.get(options.family.lower(), options.family.lower())
    # The user's own functions are always allowed.
    own = [text.partition("(")[0].strip() for text in options.define]
    functions = [name.lower() for name in options.functions if name not in own]
    functions = [_FUNCTION_NAMES.get(name, name) for name in functions]

    if family not in (families := ("auto", *sorted(FAMILIES))):
        raise BadOptionError("family", f"must be {' or '.join(families)}, not {options.family!r}")
    if unknown := [name for name in functions if name not in SEARCH_FUNCTIONS]:
        allowed = ", ".join(SEARCH_FUNCTIONS)
        raise BadOptionError("functions", f"may hold {allowed}, but not {unknown[0]!r}")
    if options.n_jobs == 0:
        raise BadOptionError("n_jobs", "must be a whole number other than 0")
    if options.exposure is not None and options.trials is not None:
        raise BadOptionError("trials", "cannot be given with an exposure")
    if options.order and family not in ("auto", "ordinal"):
        raise BadOptionError("order", f"is for the family ordinal, not {family}")
    family = "ordinal" if options.order else family
    if options.spread and (family not in ("auto", "normal") or options.denominator):
        raise BadOptionError("spread", "fits a distribution of its own, so it takes no family")
    for name in ("start", "extend"):
        if getattr(options, name) and not options.is_typed:
            raise BadOptionError(name, "needs a formula")
    return replace(options, family=family, functions=tuple(dict.fromkeys(functions)))
