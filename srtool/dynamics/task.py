"""From a table and the user's options to the runs and the template of a system's fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from srtool.columns import check_magnitudes
from srtool.dynamics.runs import (
    Runs,
    check_changes,
    describe_variables,
    find_drives,
    find_time,
    read_runs,
)
from srtool.dynamics.template import Equations, Template
from srtool.errors import SrtoolError
from srtool.formula.expression import Node
from srtool.formula.formula import Constant
from srtool.formula.parse import parse_definitions
from srtool.given.bounds import UnknownConstantError, over_constants, read_bound
from srtool.inference import Bounds
from srtool.pipeline.declaration import declared
from srtool.pipeline.options import Options, Roles, checked_options
from srtool.table import censoring, find_column, match_column, without_codes
from srtool.table.names import counted

# Any other option would be silently ignored, and so is refused.
_ROLES = ("states", "time", "inputs", "exclude")
_TYPED = ("start", "fix", "bounds", "derive")
_OPTIONS = (
    *("random_state", "effort", "max_terms", "time_limit", "n_jobs", "validate", "functions"),
    *("define", "formula", "by", *_TYPED),
)


@dataclass(frozen=True, eq=False)
class SystemTask:
    """Without a `template`, every equation is searched for.

    `started` are the constants with a starting value, and `guesses` those of hidden states.
    """

    runs: Runs
    options: Options
    by: str | None
    notices: tuple[str, ...] = ()
    template: Template | None = None
    derived: dict[str, Node] = field(default_factory=dict)
    started: tuple[int, ...] = ()
    guesses: dict[int, float] = field(default_factory=dict)


def prepare_system(frame: pd.DataFrame, roles: Roles, options: Options) -> SystemTask:
    _check_options(roles, options)
    names = list(frame.columns)
    states = list(dict.fromkeys(find_column(names, name) for name in _listed(roles.states, names)))
    by = None if options.by is None else find_column(names, options.by)
    time = None if roles.time is None else find_column(names, roles.time)
    equations = Equations.read(options.formula, names) if options.formula else None
    if equations is not None:
        if lacking := [name for name in states if name not in equations.sides]:
            raise SrtoolError(
                f"the state {lacking[0]!r} has no equation; name states as their columns"
            )
        states, constants = list(equations.sides), {*options.start, *options.fix}
        others = [name for name in names if name not in equations.names | {*states}]
        for state in (name for name in states if name not in (*names, *constants)):
            if alike := match_column(others, state):
                raise SrtoolError(
                    f"the state {state!r} is no column; did you mean {alike!r}? If it is hidden,"
                    " rename it or give it a value with --start"
                )
        if not set(states) & set(names):
            raise SrtoolError(
                f"no state is a column; name the measured ones as in {', '.join(names[:12])}"
            )
        time = time or (equations.time if equations.time in names else None)
    if not states:
        raise SrtoolError("--states names no column")
    time = time or find_time(frame, states, by)
    if len({*states, time, by}) < len(states) + 2:
        raise SrtoolError("the states, the time and the column of the runs must all differ")
    frame, notices = without_codes(frame, None, [time, by])
    describe_variables(frame, states, [], time)
    if equations is None:
        taken = states if by is None else [*states, by]
        drives, said = find_drives(frame, time, taken, roles.inputs, roles.exclude)
        notices += said
    else:
        taken = [*states, time, *constants]
        excluded = [find_column(names, name) for name in roles.exclude]
        drives = [n for n in names if n in equations.names - {*taken, *excluded}]
        left_out = [n for n in names if n not in (*taken, *drives)]
    columns = describe_variables(frame, states, drives, time)
    check_magnitudes(columns)
    runs = read_runs(frame, columns, len(states), by)
    check_changes(runs)
    if limits := sum(np.count_nonzero(censoring(frame[name])) for name in states if name in names):
        notices.append(f"Left out {counted(int(limits), 'measurement')} known only by a limit.")
    task = SystemTask(runs, options, by, tuple(notices))
    return task if equations is None else _typed(task, equations, left_out)


def _listed(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """Commas part the states, unless they are part of a column's name."""
    parts = (part for text in texts for part in ([text] if text in names else text.split(",")))
    return [part if part in names else part.strip() for part in parts if part.strip()]


def _check_options(roles: Roles, options: Options) -> None:
    for given, usual, allowed in ((roles, Roles(), _ROLES), (options, checked_options(), _OPTIONS)):
        for name, option in declared(type(given)).items():
            is_given = getattr(given, name) != getattr(usual, name)
            if is_given and (name not in allowed or (name in _TYPED and not options.formula)):
                problem = (
                    "needs a formula"
                    if name in _TYPED
                    else "does not apply to differential equations"
                )
                raise SrtoolError(f"{option.flag} {problem}")


def _typed(task: SystemTask, equations: Equations, left_out: Sequence[str]) -> SystemTask:
    runs, options, states = task.runs, task.options, list(equations.sides)
    given = {**options.start, **options.fix}
    template = equations.template(runs.columns, given, parse_definitions(options.define), left_out)
    names = [str(constant.name) for constant in template.rates.constants]
    if unknown := [name for name in given if name not in (*names, *states)]:
        raise UnknownConstantError(unknown[0], [*names, *states])
    constants = tuple(Constant(given.get(name, 1.0), name, name in options.fix) for name in names)
    rates = replace(template.rates, constants=constants)
    derived: dict[str, Node] = {}
    for text in options.derive:
        name, sign, expression = text.partition("=")
        if not sign or not name.strip():
            raise SrtoolError(f"a derived value is written like 'R0=b/g', not {text!r}")
        derived[name.strip()] = over_constants(expression, rates, derived)
    known = np.tile([options.fix.get(name, np.nan) for name in states], (len(runs.labels), 1))
    bounds = sum((read_bound(text, rates) for text in options.bounds), Bounds.none(rates.size))
    return replace(
        task,
        runs=replace(runs, known=known, bounds=bounds),
        template=replace(template, rates=rates),
        derived=derived,
        started=tuple(k for k, name in enumerate(names) if name in options.start),
        guesses={k: given[name] for k, name in enumerate(states) if name in given},
    )
