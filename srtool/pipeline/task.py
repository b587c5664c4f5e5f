"""Settle what a fit is asked to do: its columns, its rows, and the names in its options."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import check_magnitudes, describe_columns, encode, with_derived
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.fitting.series import with_row_order
from srtool.formula.definitions import Definition
from srtool.formula.dimensions import check_units
from srtool.formula.formula import Formula
from srtool.formula.grammar import DERIVED
from srtool.formula.parse import parse_definitions
from srtool.formula.unit_equations import unit_in
from srtool.given.plan import Plan
from srtool.model.model import Model
from srtool.pipeline.constraints import build_constraints, split_period
from srtool.pipeline.declaration import BadOptionError, declared
from srtool.pipeline.events import giving_away, split_event, without_empty_spans
from srtool.pipeline.given import read_given, typed_target, written_names
from srtool.pipeline.options import Options, Roles
from srtool.pipeline.target import Target, read_target
from srtool.pipeline.warm_start import warm_formulas
from srtool.search.settings import Constraints
from srtool.table import (
    Selection,
    find_column,
    find_target,
    select_columns,
    with_daylight_saving,
    without_codes,
)
from srtool.table.names import counted, listed
from srtool.table.selection import MIN_ROWS
from srtool.units import parse_unit

MOST_GROUPS = 100_000
_EVOLUTION = "population", "generations", "share_kept", "optimiser", "learning_rate"
RUNS_OF_ROWS = (
    "Neighbouring rows are alike in their inputs and errors, so they are not taken as independent."
)


@dataclass(frozen=True, eq=False)
class Task:
    """`frame` is the `table` without the rows of no weight. Its index counts the rows from 1.

    `problem` holds the rows of `selection.rows`. `warm` are formulas to start the search from.
    """

    frame: pd.DataFrame
    table: pd.DataFrame
    roles: Roles
    selection: Selection
    options: Options
    target: Target
    problem: Problem
    constraints: Constraints
    given: Plan | None
    warm: tuple[Formula, ...]
    defined: tuple[Definition, ...]
    units: Mapping[str, str]
    notices: tuple[str, ...]

    @property
    def row_numbers(self) -> np.ndarray:
        """Of the problem's rows."""
        return self.frame.index[self.selection.rows].to_numpy()

    @property
    def row_columns(self) -> dict[str, str]:
        return _row_columns(self.roles, self.options)


def prepare_task(
    table: pd.DataFrame,
    roles: Roles,
    options: Options,
    earlier: Model | None = None,
    measured: Collection[str] = (),
) -> Task:
    """`earlier` is a model to start from. A row with a gap in a `measured` input is skipped."""
    names = list(table.columns)
    options = _spelled_options(options, names)
    roles = _spelled_roles(roles, names, options)
    cleaned, about_codes = _without_codes(table, roles, options)
    frame, notices = _weighted_rows(cleaned, _row_columns(roles, options))
    notices += about_codes
    if roles.event is not None and roles.target is not None:
        frame, about_times = without_empty_spans(frame, roles.target, roles.entry)
        notices += about_times
        named = {roles.target, roles.event, *roles.inputs, *roles.exclude}
        named |= {*written_names(options), *constrained_inputs(options)}
        if twins := giving_away(frame, roles.event, (n for n in names if n not in named)):
            notices.append(f"Left out {listed(twins)}, from which the event can be read.")
            roles = replace(roles, exclude=(*roles.exclude, *twins))
    selection = _select(frame, roles, options, measured)
    rows = frame if selection.rows.all() else frame[selection.rows]

    sharing = _group_columns(rows, selection, roles) if _gives_offsets(options) else []
    columns = describe_columns(
        rows,
        [*selection.inputs, *sharing],
        groups=sharing,
        time_of_day=options.time_of_day,
        categorical=(*options.categorical, *filter(None, [options.by])),
        units=options.units,
    )
    target = read_target(rows, selection.target, options, roles)
    notices += [*target.notices, *_unused_options(options, earlier)]
    if options.threshold != Options.threshold and not (target.events or len(target.classes) == 2):
        raise BadOptionError("threshold", "is for yes or no, or for a time to an event")
    if len(target.classes) <= 2:
        columns, about_the_clock = with_daylight_saving(rows, columns, target.y)
        notices += about_the_clock
    if options.searches or written_names(options).intersection(DERIVED):
        columns = with_derived(rows, columns)
    counts, sigma, groups = _row_values(rows, roles)
    sigma = target.sigma if sigma is None else sigma
    x = encode(rows, columns)
    units = {**table.attrs.get("units", {}), **options.units}
    # A rate's unit is not its count's, and a probability has none.
    unit = units.get(selection.target) or unit_in(selection.target)
    unit = None if target.denominator or target.classes or target.levels else unit
    problem = Problem(columns, x, target.y, counts, sigma, groups, target.family, unit=unit)
    problem = replace(problem, censored=target.censored, entry=target.entry)
    problem = with_row_order(problem) if options.by is None and not target.events else problem
    left_out = set(names) - set(selection.inputs)
    defined, has_sigma = parse_definitions(options.define), roles.sigma is not None
    given = read_given(
        options, problem, selection.target, left_out, has_sigma, defined, target.classes
    )
    # A named model picks its own inputs, and only then is it known whose gaps cost rows.
    used = [columns[i] for c in (given.candidates if given else ()) for i in c.form.inputs]
    if not (measured or _fills_gaps(options)) and any(c.fill is not None for c in used):
        return prepare_task(table, roles, options, earlier, [column.reads for column in used])
    # Only a search for the mean alone works on standardised numbers throughout.
    if given or options.effect or options.spread or len(target.family.parameters) > 1:
        searches = options.searches or (given and given.has_holes)
        check_magnitudes([*target.columns, *(columns if searches else used)])
    if given is not None and (options.units or options.strict_units):
        for candidate in given.candidates:
            # The right side of `log(y) = ...` does not have the unit of y.
            known = None if candidate.left else unit
            check_units(candidate.form, columns, known, options.strict_units)
    if earlier is not None and max(len(earlier.classes), len(target.classes)) > 2:
        raise SrtoolError("a search for three or more classes cannot start from an earlier model")
    return Task(
        frame,
        cleaned,
        roles,
        selection,
        options,
        target,
        problem,
        build_constraints(options, columns),
        given,
        () if earlier is None or not options.searches else warm_formulas(earlier, columns),
        defined,
        units,
        (*notices, *selection.notices, *[RUNS_OF_ROWS] * (problem.position is not None)),
    )


def _unused_options(options: Options, earlier: Model | None) -> list[str]:
    """These are no errors, so that one set of options can serve several kinds of fit."""
    notices = []
    if earlier is not None and not options.searches:
        notices.append("The earlier model was not used: only a search starts from one.")
    changed = [name for name in _EVOLUTION if getattr(options, name) != getattr(Options, name)]
    if changed and options.search != "evolution":
        words = listed(name.replace("_", " ") for name in changed)
        notices.append(f"Only the search by evolution uses {words}.")
    return notices


def _gives_offsets(options: Options) -> bool:
    return not (options.is_typed or options.by)


def _group_columns(rows: pd.DataFrame, selection: Selection, roles: Roles) -> list[str]:
    """The columns that are no inputs, but whose values repeat and so may give offsets."""
    offered = [*selection.groups, *filter(None, [roles.group])]
    return [
        name
        for name in offered
        if name not in selection.inputs
        and 1 < rows[name].nunique() <= min(0.9 * rows[name].count(), MOST_GROUPS)
    ]


def constrained_inputs(options: Options) -> set[str]:
    """The columns that the options can only be met with."""
    named = {*options.require, *options.increasing, *options.decreasing, *options.time_of_day}
    cycling = (name for name, _ in map(split_period, options.periods))
    return named | {name for name in (*cycling, options.by, options.effect) if name is not None}


def _fills_gaps(options: Options) -> bool:
    """Whether a typed formula says what a gap adds, as a searched one may."""
    return any(re.search(r"\bmissing\s*\(", text) for text in options.formula)


def _row_columns(roles: Roles, options: Options) -> dict[str, str]:
    named = {**roles.row_columns, "exposure": options.exposure, "trials": options.trials}
    return {role: name for role, name in named.items() if name is not None}


def _row_values(
    rows: pd.DataFrame, roles: Roles
) -> tuple[np.ndarray | None, np.ndarray | None, np.ndarray | None]:
    """The counts, error bars and group codes of a `Problem`."""
    counts = sigma = groups = None
    if roles.weight is not None:
        weights = rows[roles.weight].to_numpy(dtype=float)
        # Weights such as shares of 1 cannot mean fewer rows than there are.
        weights = weights / min(weights.mean(), 1.0)
        counts = None if np.allclose(weights, 1, rtol=1e-12, atol=0) else weights
    if roles.sigma is not None:
        sigma = rows[roles.sigma].to_numpy(dtype=float)
    if roles.group is not None:
        groups = pd.factorize(rows[roles.group])[0]
    return counts, sigma, groups


def _spelled_roles(roles: Roles, names: list[str], options: Options) -> Roles:
    if roles.target is None:
        roles = replace(roles, target=typed_target(options, names))
    roles = replace(roles, **_spelled_columns(roles, names))
    if roles.event is not None:
        event, values = split_event(roles.event, names)
        roles = replace(roles, event=event, event_values=values or roles.event_values)
        if event in {*roles.inputs, *written_names(options), *constrained_inputs(options)}:
            raise SrtoolError(f"the event {event!r} is part of the outcome, and no input")
        if roles.target is None:
            raise SrtoolError("--event needs --target, to name the column of times")
    elif roles.entry is not None or options.at is not None:
        raise SrtoolError(f"--{'entry' if roles.entry else 'at'} needs --event")
    for role, name in _row_columns(roles, options).items():
        if name == roles.target:
            raise SrtoolError(f"{name!r} cannot be both the target and the {role}")
    return roles


def _spelled_options(options: Options, names: list[str]) -> Options:
    periods = tuple(
        length if name is None else f"{find_column(names, name)}={length}"
        for name, length in map(split_period, options.periods)
    )
    units = {find_column(names, name): unit for name, unit in options.units.items()}
    for name, unit in units.items():
        if (literal := parse_unit(unit, literally=True)) is None:
            raise BadOptionError("units", f"gives {name!r} the unknown unit {unit!r}")
        # In a header "C" could mean two things. Here it is the coulomb, and is saved as that.
        units[name] = str(literal) if parse_unit(unit) is None else unit
    return replace(options, periods=periods, units=units, **_spelled_columns(options, names))


def _spelled_columns(record: Roles | Options, names: list[str]) -> dict[str, Any]:
    """The options that name columns, with each name as the table spells it."""
    spelled: dict[str, Any] = {}
    for option in declared(type(record)).values():
        if option.names_columns and (value := getattr(record, option.name)) is not None:
            if option.is_repeatable:
                spelled[option.name] = tuple(dict.fromkeys(find_column(names, v) for v in value))
            else:
                spelled[option.name] = find_column(names, value)
    return spelled


def _without_codes(
    table: pd.DataFrame, roles: Roles, options: Options
) -> tuple[pd.DataFrame, list[str]]:
    """Numbers that the user calls levels are no codes."""
    levels = (*options.categorical, options.by, roles.group, roles.event)
    taken = {*roles.inputs, *roles.exclude, *_row_columns(roles, options).values(), *levels}
    return without_codes(table, find_target(table, roles.target, taken)[0], levels)


def _weighted_rows(table: pd.DataFrame, named: dict[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """Delete the rows of no weight first, so that nothing at all is learnt from them."""
    frame = table.set_axis(pd.RangeIndex(1, len(table) + 1))
    notices = []
    for role, name in named.items():
        cells = frame[name]
        skipped = {"no value": cells.isna()}
        if role not in ("group", "event", "entry"):
            if not pd.api.types.is_numeric_dtype(cells):
                raise SrtoolError(f"the {role} column {name!r} must hold numbers")
            values = cells.astype(float)
            bad = np.isinf(values) | (values <= 0 if role == "sigma" else values < 0)
            if bad.any():
                row, wanted = bad.idxmax(), "above 0" if role == "sigma" else "0 or more"
                raise SrtoolError(
                    f"the {role} in {name!r} must be finite and {wanted}; "
                    f"row {row:,} has {values[row]:g}"
                )
            skipped["a weight of zero" if role == "weight" else "zero"] = values == 0
        for cause, rows in skipped.items():
            if rows.any():
                notices.append(f"Skipped {counted(rows.sum(), 'row')} with {cause} in {name!r}.")
                frame = frame.drop(index=rows.index[rows])
        if frame.empty:
            raise SrtoolError(f"no row is left: each has no value or zero in {name!r}")
    return frame, notices


def _select(
    frame: pd.DataFrame, roles: Roles, options: Options, measured: Collection[str]
) -> Selection:
    """A column that an option names is an input, even if it looks like an identifier."""
    constrained = constrained_inputs(options)
    written = {*written_names(options), *measured}
    # A group is an input only on request: a formula of its levels says nothing of a new group.
    reserved = set(_row_columns(roles, options).values()) - {*constrained, *written, *roles.inputs}
    named = {*constrained, *written, *options.categorical, *roles.keep}.intersection(frame.columns)
    named -= {roles.target, *roles.exclude, *reserved}
    special = [name for name in (options.by, options.effect) if name is not None]
    inputs = (*roles.inputs, *special) if roles.inputs else ()
    # Your own formula is fitted to what was measured; a search fills the gaps.
    required = {*(() if _fills_gaps(options) else written), *special}

    # A typed formula needs only a row for each constant, which its fit checks.
    fewest = MIN_ROWS if options.searches else 2
    offsets = _gives_offsets(options)
    selection = select_columns(
        frame, roles.target, inputs, roles.exclude, reserved, named, required, fewest, offsets
    )
    if lacking := sorted(constrained - set(selection.inputs)):
        raise SrtoolError(f"an option names {listed(lacking)}, which is not among the inputs")
    return selection
