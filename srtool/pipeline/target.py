"""What a target is (amounts, rates, proportions or classes), and the numbers that stand for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from srtool.censored import censoring
from srtool.columns import Column, describe_columns, sorted_levels
from srtool.errors import SrtoolError
from srtool.likelihoods import NORMAL, Likelihood, family_named
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.classes import Label, class_codes
from srtool.model.events import Events
from srtool.pipeline.events import Censored, read_events, read_limits
from srtool.pipeline.levels import ordered_levels
from srtool.pipeline.options import Options, Roles
from srtool.table.names import listed

MOST_CLASSES = 100


@dataclass(frozen=True, eq=False)
class Target:
    """`y` is on the formula's scale. If the family `is_open`, the search chooses it.

    A rate or proportion is more precise the larger its denominator, which `sigma` expresses.
    """

    y: np.ndarray
    family: Likelihood = NORMAL
    is_open: bool = False
    classes: tuple[Label, ...] = ()
    denominator: str | None = None
    sigma: np.ndarray | None = None
    columns: tuple[Column, ...] = ()
    censored: np.ndarray | None = None
    entry: np.ndarray | None = None
    events: Events | None = None
    notices: Sequence[str] = ()
    levels: tuple[Label, ...] = ()


def read_target(rows: pd.DataFrame, name: str, options: Options, roles: Roles) -> Target:
    has_sigma = roles.sigma is not None
    has_levels = name in options.categorical or options.family == "ordinal"
    if roles.event is not None:
        target = _censored(read_events(rows, name, roles, options), options)
    elif options.family != "auto" and family_named(options.family).has_events:
        raise SrtoolError(f"the family {options.family} needs a column of events")
    elif censoring(rows[name]).any() and not has_levels:
        target = _censored(read_limits(rows[name], options, has_sigma), options)
    else:
        target = _read(rows, name, options, has_sigma)
    numbers = [] if target.classes or target.levels else [name, *filter(None, [target.denominator])]
    return replace(target, columns=describe_columns(rows, numbers, units=options.units))


def _censored(read: Censored, options: Options) -> Target:
    (y, _, censored, entry), is_open = read.outcome, options.family == "auto"
    target = Target(y, read.family, is_open and not options.is_typed, notices=read.notices)
    return replace(target, censored=censored, entry=entry, events=read.events)


def _read(rows: pd.DataFrame, name: str, options: Options, has_sigma: bool) -> Target:
    cells, asked = rows[name], options.family
    is_labelled = name in options.categorical or not is_numeric_dtype(cells)
    if options.denominator is not None and (is_labelled or has_sigma):
        given = "error bars" if has_sigma else "classes"
        raise SrtoolError(f"a target with {given} takes no exposure or trials")
    if options.denominator is not None:
        return _ratio(cells.to_numpy(dtype=float), rows, name, options)
    if options.spread and (is_labelled or has_sigma or cells.nunique() < 3):
        given = "error bars" if has_sigma else "classes, or fewer than three values"
        raise SrtoolError(f"a target with {given} takes no formula for its spread")
    if asked == "ordinal" or (asked == "auto" and getattr(cells.dtype, "ordered", False)):
        return _levels(cells, options, has_sigma)
    is_open = asked == "auto" and not (options.is_typed or options.spread)
    is_pair = is_open and not has_sigma and cells.nunique() == 2
    if is_labelled or is_pair or asked in ("binary", "classes"):
        if has_sigma:
            raise SrtoolError("a target with classes takes no error bars")
        return _classes(rows, name, options)
    y = cells.to_numpy(dtype=float)
    return Target(y, NORMAL if asked == "auto" else _suitable(asked, y, repr(name)), is_open)


def _ratio(y: np.ndarray, rows: pd.DataFrame, name: str, options: Options) -> Target:
    denominator, has_trials = options.denominator, options.trials is not None
    sizes = rows[denominator].to_numpy(dtype=float)
    suited = ("proportion", "binary") if has_trials else ("count", "amount", "relative", "normal")
    if options.family not in ("auto", *suited):
        role = "trials" if has_trials else "an exposure"
        raise SrtoolError(f"the family {options.family} does not go with {role}")
    asked = suited[0] if has_trials or options.family == "auto" else options.family
    # Successes are whole, so fractions up to 1 are shares of their trials already.
    if has_trials and y.max() <= 1 and (y % 1).any():
        return Target(y, _suitable(asked, y, repr(name)), sigma=sizes**-0.5)
    family = _suitable(asked, y / sizes, f"{name!r} over {denominator!r}")
    return Target(y / sizes, family, denominator=denominator, sigma=sizes**-0.5)


def _classes(rows: pd.DataFrame, name: str, options: Options) -> Target:
    cells = rows[name]
    if (count := cells.nunique()) > MOST_CLASSES:
        raise SrtoolError(f"the target {name!r} has {count:,} values, too many to be classes")
    levels = sorted_levels(describe_columns(rows, [name], categorical=[name])[0].levels)
    classes = tuple(sorted(map(float, cells.unique()))) if is_numeric_dtype(cells) else levels
    if len(classes) == 1:
        raise SrtoolError(f"the target {name!r} has only one class, {levels[0]!r}")
    if options.family not in ("auto", "classes", "binary" * (len(classes) == 2)):
        raise SrtoolError(
            f"the target {name!r} holds the classes {listed(levels)}, "
            f"which the family {options.family} cannot fit"
        )
    if len(classes) > 2:
        shaped = options.require or options.periods or options.increasing or options.decreasing
        if shaped:
            raise SrtoolError(
                f"constraints need a target with two classes at most; {name!r} has {len(classes)}"
            )
    family = family_named("binary" if len(classes) == 2 else "classes")
    return Target(class_codes(cells, classes), family, classes=classes)


def _levels(cells: pd.Series, options: Options, has_sigma: bool) -> Target:
    """With two, proportional odds is logistic regression."""
    if has_sigma:
        raise SrtoolError("a target with ordered levels takes no error bars")
    levels, notices = ordered_levels(cells, options.order)
    y = class_codes(cells, levels)
    if len(levels) == 2:
        return Target(y, family_named("binary"), classes=levels, notices=notices)
    return Target(y, Ordinal(levels=len(levels)), notices=notices, levels=levels)


def _suitable(name: str, y: np.ndarray, what: str) -> Likelihood:
    family = family_named(name)
    if demand := family.objection(y):
        raise SrtoolError(f"for the family {name}, every value of {what} must be {demand}")
    return family
