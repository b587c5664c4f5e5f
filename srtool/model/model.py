"""A fitted model: the front of formulas, the one chosen, and what is known about them."""

import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from srtool.atomic import write_text
from srtool.censored import censoring
from srtool.columns import Column, encode, level_name, own_names
from srtool.errors import SrtoolError
from srtool.formula.cycles import true_cycles
from srtool.formula.expression import Input, Number, Product, Sum
from srtool.formula.formula import Formula
from srtool.formula.parse import Definition, parse_definitions
from srtool.formula.printing.latex import formula_latex
from srtool.formula.printing.text import formula_text
from srtool.frames import as_frame
from srtool.likelihoods import LINKS, NORMAL, Outcome, family_named
from srtool.likelihoods.censoring import Censorable, sides
from srtool.likelihoods.ordinal import Ordinal
from srtool.likelihoods.survival import Survival
from srtool.model.bands import curve_band, is_new_group, row_band
from srtool.model.checks import check_model
from srtool.model.classes import Label, class_codes, one_against_the_rest, score_formulas
from srtool.model.constant_table import constant_table
from srtool.model.document import document_text
from srtool.model.effect import Effect
from srtool.model.estimates import Estimates
from srtool.model.events import RISK, Events
from srtool.model.flags import row_flags
from srtool.model.intervals import check_level, prediction_interval, supports
from srtool.model.levels import SCORE, level_chances
from srtool.model.plain_data import Family, MalformedError, to_plain
from srtool.model.quantiles import Distribution, distribution_of, with_new_groups
from srtool.model.records import Entry, Scores, Stability, Visit
from srtool.model.solve import CENSORED, solve, unknown_input
from srtool.table.names import listed

if TYPE_CHECKING:
    import sympy

Rows: TypeAlias = pd.DataFrame | np.ndarray


@dataclass(frozen=True)
class Model:
    """What `srtool fit` saves and `srtool.load` returns.

    `columns` are the inputs that the search was offered, and `front` rises in size. `order` is
    the column along which neighbouring rows were found not to be independent, if any. `settings`
    holds the options of the fit by the estimator's names, and `reading` the file's conventions.

    A formula gives the mean on the family's scale. That is the target over its `denominator`, the
    column of exposures or trials. With two `classes` it is the probability of the second, and with
    more a softmax over one score for each. `target_columns` say how to read a numeric target and
    its denominator. `features` names an array's columns, for a model from an estimator.
    With `events` the target is a time, the formula gives a risk, and `predict` the median time.
    With ordered `levels` it gives a score, and `predict` the likeliest level.

    Examples
    --------
    >>> import srtool
    >>> table = pd.DataFrame({"mass": [1.0, 2, 3, 4, 5, 6, 7, 8, 9, 10]})
    >>> model = srtool.SymbolicRegressor(formula="g*mass").fit(table, 9.8 * table["mass"]).model_
    >>> rows = pd.DataFrame({"mass": [2, 20, None]})
    >>> model.predict(rows).round(1).tolist()
    [19.6, 196.0, 49.0]
    >>> model.notes(rows).tolist()
    ['', 'out of range: mass', 'missing: mass']
    """

    target: str
    columns: tuple[Column, ...]
    front: tuple[Entry, ...]
    chosen: int
    target_unit: str | None = None
    rows_used: int = 0
    rows_skipped: int = 0
    order: int | None = None
    validation: Scores | None = None
    forecast: Scores | None = None
    stability: Stability | None = None
    history: tuple[Visit, ...] = ()
    notices: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    device: str = "CPU"
    family: Family = NORMAL
    classes: tuple[Label, ...] = ()
    denominator: str | None = None
    target_columns: tuple[Column, ...] = ()
    features: tuple[str, ...] = ()
    fingerprint: str = ""
    estimates: Estimates | None = None
    events: Events | None = None
    effects: tuple[Effect, ...] = ()
    levels: tuple[Label, ...] = ()

    def __post_init__(self) -> None:
        if 0 <= self.chosen < len(self.front) and self.entry.family is not None:
            object.__setattr__(self, "family", self.entry.family)

    @property
    def entry(self) -> Entry:
        return self.front[self.chosen]

    @property
    def formula(self) -> Formula:
        return self.entry.formula

    @property
    def new_groups(self) -> Scores | None:
        """The scores with whole groups held out, if the user or the formula has groups."""
        return self.entry.new_groups

    @property
    def held_out(self) -> dict[str, Scores]:
        """The scores that there are, under "validation", "new groups" and "forecast"."""
        # With --group, the validation is itself of new groups.
        groups = None if self.new_groups == self.validation else self.new_groups
        found = {"validation": self.validation, "new groups": groups, "forecast": self.forecast}
        return {kind: scores for kind, scores in found.items() if scores is not None}

    @property
    def labels(self) -> tuple[Label, ...]:
        """The `classes` or the `levels`, in the order of the columns of `predict_proba`."""
        return self.classes or self.levels

    @property
    def effect(self) -> Effect | None:
        """The adjusted effect that was asked for: of several levels' `effects`, the first."""
        return self.effects[0] if self.effects else None

    @property
    def is_searched(self) -> bool:
        """Whether a search found the formula, rather than the user giving all or part of it."""
        return not (self.settings.get("formula") or self.settings.get("model"))

    @property
    def definitions(self) -> tuple[Definition, ...]:
        """The functions that the user defined, which print by name."""
        return parse_definitions(self.settings.get("define") or ())

    @property
    def value_name(self) -> str:
        """What the formula gives: the target, or a risk or score by a name that no column has."""
        if not (self.events or self.levels):
            return self.target
        name, taken = RISK if self.events else SCORE, {self.target, *own_names(self.columns)}
        while name in taken:
            name = f"latent_{name}"
        return name

    @property
    def n_constants(self) -> int:
        return self.formula.size

    @property
    def used_inputs(self) -> list[str]:
        """The columns of a table that the formula reads."""
        return own_names(self.columns, self.formula.inputs)

    @property
    def required_inputs(self) -> list[str]:
        """Those without which there is no prediction: all but the ones that only give offsets."""
        return own_names(self.columns, self.formula.term_inputs)

    @property
    def score_formulas(self) -> list[Formula]:
        """With several classes, the score of each."""
        return score_formulas(self.formula)

    @property
    def periods(self) -> list[float]:
        """The distinct periods of the cycles: in hours for a timestamp, else in its own unit."""
        found = true_cycles(self.formula, self.columns)
        return sorted({float(f"{cycle.period:.10g}") for cycle in found})

    @property
    def formula_text(self) -> str:
        return formula_text(self.formula, self.columns)

    def with_size(self, size: int | None) -> "Model":
        """The same model, with the formula of `size` constants chosen from the front."""
        sizes = [entry.formula.size for entry in self.front]
        if size in (None, self.n_constants):
            return self
        if size not in sizes:
            listed = ", ".join(map(str, sizes))
            raise SrtoolError(f"the model has no formula of size {size}; its sizes are {listed}")
        chosen = sizes.index(size)
        entry = self.front[chosen]
        return replace(self, chosen=chosen, validation=entry.validation, forecast=entry.forecast)

    def for_class(self, position: int) -> "Model":
        """With several classes, the model of whether a row has the one at `position`."""
        label = level_name(self.classes[position])
        entry = Entry(one_against_the_rest(self.formula, position), np.nan)
        binary = family_named("binary")
        return Model(
            self.target, self.columns, (entry,), 0, family=binary, classes=(f"not {label}", label)
        )

    def spelled_out(self) -> "Model":
        """A model whose formula alone gives `predict`, or the probabilities of text classes."""
        expression, columns = self.formula.expression, self.columns
        if isinstance(self.family, Ordinal):
            entry = Entry(level_chances(self.formula, self.family), self.entry.train_r2)
            plain = replace(self, front=(entry,), chosen=0, family=family_named("classes"))
            return replace(plain, classes=self.levels, levels=())
        if self.denominator is not None:
            names = [column.name for column in columns]
            if self.denominator not in names:
                columns, names = (
                    (*columns, replace(self._target_column(self.denominator), typical=None)),
                    [*names, self.denominator],
                )
            expression = Product((Input(names.index(self.denominator)), expression))
        elif (ends := self._numeric_pair) not in (None, (0, 1)):
            low, high = ends
            expression = Sum((Number(low), Product((Number(high - low), expression))))
        else:
            return self
        entry = Entry(Formula(expression, self.formula.constants), self.entry.train_r2)
        plain = replace(self, family=NORMAL, classes=(), denominator=None)
        return replace(plain, columns=columns, front=(entry,), chosen=0)

    def filled_columns(self, *formulas: Formula) -> tuple[Column, ...]:
        """The columns as these formulas read them: a gap in a term takes the typical value."""
        used = {index for formula in formulas for index in formula.term_inputs}
        return tuple(c.always_filled if i in used else c for i, c in enumerate(self.columns))

    def encode(self, rows: Rows) -> pd.DataFrame:
        """The numbers that the symbols of `sympy()` stand for, under the columns' names."""
        frame, model = self._frame(rows), self.spelled_out()
        present = {i for i, column in enumerate(model.columns) if column.reads in frame.columns}
        needed = sorted(present | set(model.formula.term_inputs))
        x = encode(frame, model.filled_columns(model.formula), needed)
        needed = sorted({*needed, *model.formula.inputs})
        names = [model.columns[index].name for index in needed]
        return pd.DataFrame(x[:, needed], columns=names, index=frame.index)

    def predict(self, rows: Rows) -> np.ndarray:
        """Each row's mean, or its class if the target has no mean.

        A missing cell counts as its column's typical value, an unseen level as the levels'
        average, and a new or blank group has no offset. `notes` says where that happened.
        """
        return self.outputs(rows)["prediction"]

    def expected(self, rows: Rows) -> np.ndarray:
        """The formula itself: a mean, a rate, a probability, or rows by classes."""
        values = self._evaluate(self.formula, rows)
        # No evidence makes a class certain, but rounding can.
        return np.clip(values, 1e-300, 1 - 1e-16) if self.classes else values

    def predict_proba(self, rows: Rows) -> np.ndarray:
        """Rows by `labels`."""
        if isinstance(self.family, Ordinal):
            return self.family.chances(self.expected(rows))
        if not self.classes:
            raise SrtoolError(f"the target {self.target!r} has no classes to give probabilities of")
        chance = self.expected(rows)
        return chance if chance.ndim == 2 else np.column_stack([1 - chance, chance])

    def predict_class(self, rows: Rows) -> np.ndarray:
        """Each row's likeliest class."""
        return self._likeliest(self.predict_proba(rows))

    def outputs(self, rows: Rows) -> dict[str, np.ndarray]:
        """The columns that `srtool predict` adds."""
        if self.labels:
            chances = self.predict_proba(rows)
            results = {"prediction": self._likeliest(chances)}
            if self._numeric_pair:
                mean = self._as_target(chances[:, 1])
                results = {"prediction": mean, "class": results["prediction"]}
            names = (f"probability_{level_name(label)}" for label in self.labels)
            return results | dict(zip(names, chances.T, strict=True))
        mean = self.expected(rows)
        if self.events is not None:
            return {
                "prediction": self.family.quantile(0.5, self.family.predictors(mean)),
                RISK: mean,
            }
        if self.denominator is None:
            return {"prediction": mean}
        name = "proportion" if self.family.support[1] == 1 else "rate"
        return {"prediction": mean * self.denominators(rows), name: mean}

    def predict_survival(self, rows: Rows, times: Any) -> np.ndarray:
        """The chance of no event until each of the `times`, as rows by times."""
        if not isinstance(self.family, Survival):
            raise SrtoolError(f"the target {self.target!r} is no time to an event")
        times = np.asarray(times, dtype=float).reshape(1, -1)
        if not (times >= 0).all():
            raise SrtoolError(f"a time must be 0 or more, not {times.min():g}")
        chances = self.family.survival(times, self.expected(rows)[:, None])
        return np.select([times == 0, times == np.inf], [1.0, 0.0], chances)

    def denominators(self, rows: Rows) -> np.ndarray:
        """Each row's exposure or trials: 1 if the rows lack that column."""
        frame = self._frame(rows)
        if self.denominator is None or self.denominator not in frame.columns:
            return np.ones(len(frame))
        values = self._target_column(self.denominator).encode(frame[self.denominator])
        return np.where(values >= 0, values, np.nan)

    def observed(self, rows: pd.DataFrame) -> np.ndarray:
        """The rows' target on the formula's scale: NaN for a gap or an unknown class."""
        cells = self._frame(rows)[self.target]
        if self.labels:
            return class_codes(cells, self.labels)
        sizes = self.denominators(rows)
        return self._target_column(self.target).encode(cells) / np.where(sizes > 0, sizes, np.nan)

    @property
    def outcome_columns(self) -> list[str]:
        """Those that a table must have for its rows to be scored."""
        names = self.target, self.denominator, self.events and self.events.column
        return [name for name in names if name]

    @property
    def table_names(self) -> list[str]:
        """Every column that is read from a table, if it is there."""
        roles = map(self.settings.get, ("entry", "weight", "sigma", "group"))
        return [*self.outcome_columns, *own_names(self.columns), *filter(None, roles)]

    def outcome(self, rows: pd.DataFrame) -> Outcome:
        """What is `observed`, and how it is censored. It is NaN where a part is missing."""
        frame = self._frame(rows)
        if self.events is None:
            y, limits = self.observed(frame), censoring(frame[self.target])
            if isinstance(self.family, Censorable):
                return Outcome(y, censored=limits)
            # A level may be written as a limit. No other family has a likelihood for one.
            return Outcome(y if self.labels else np.where(limits == 0, y, np.nan))
        if self.events.column not in frame.columns:
            raise SrtoolError(f"without {self.events.column!r}, any time may be a censored one")
        found = self.events.outcome(frame, self._target_column(self.target))
        is_known = frame[self.events.column].notna().to_numpy()
        is_known = is_known & (found.y > (0 if found.entry is None else found.entry))
        return found._replace(y=np.where(is_known, found.y, np.nan))

    def checked_outcome(self, rows: pd.DataFrame) -> Outcome:
        """For scoring. To skip the rows of a value that the fit lacked would bias any score."""
        outcome, name, unknown = self.outcome(rows), self.target, []
        if (events := self.events) is not None:
            name, known = events.column, (*events.values, *events.others)
            unknown = events.unknown(rows[name])
        elif known := tuple(map(level_name, self.labels)):
            unknown = sorted(set(map(level_name, rows[name][np.isnan(outcome.y)].dropna())))
        if unknown:
            raise SrtoolError(f"{name!r} has {listed(unknown)}, but the fit knew {listed(known)}")
        return outcome

    def predict_interval(self, rows: Rows, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Limits that hold a new row's target with probability `level`; for yes or no, its risk."""
        if len(self.classes) > 2:
            raise SrtoolError("three or more classes have probabilities, but no interval")
        if self.entry.centiles is not None or not self.family.estimates_target:
            check_level(level)
            lower, upper = self.predict_quantiles(rows, [(1 - level) / 2, (1 + level) / 2]).T
            return lower, upper
        spread, sizes, estimates = self.entry.spread, self.denominators(rows), self.estimates
        held_out = partial(
            prediction_interval,
            spread,
            mean=self.expected(rows),
            evaluate=partial(self._evaluate, rows=rows),
            denominators=sizes,
        )
        limits: Any
        if estimates is None:
            limits = held_out(level)
        # A formula fitted on another scale has even errors there, which only its own band knows.
        elif spread is None or estimates.back is not None:
            limits = sizes * row_band(estimates, self._encoded(rows, self.formula), level, sizes)
        else:
            # Held-out rows say nothing of a new group, and a standard curve has too few of them.
            # Beyond the level that they support, the band can only widen their last interval.
            x, is_supported = self._encoded(rows, self.formula), supports(spread, level)
            limits = held_out(level if is_supported else spread.rows / (spread.rows + 1.000001))
            if (is_new := is_new_group(estimates, x)).any() or not is_supported:
                band = sizes * row_band(estimates, x, level, sizes)
                wider = np.fmin(band[0], limits[0]), np.fmax(band[1], limits[1])
                limits = np.where(is_new, band, limits if is_supported else wider)
        return self._as_target(limits[0]), self._as_target(limits[1])

    def predict_quantiles(self, rows: Rows, levels: Sequence[float] | float) -> np.ndarray:
        """Rows by `levels`: the values that a new row's target stays below with these chances."""
        wanted = np.ravel(levels).astype(float).tolist()
        if bad := [level for level in wanted if not 0 < level < 1]:
            raise SrtoolError(f"a quantile's level must lie between 0 and 1, not {bad[0]:g}")
        distribution, sizes = self._distribution(rows), self.denominators(rows)
        with np.errstate(all="ignore"):
            values = np.array([distribution.quantile(level) * sizes for level in wanted])
        values = values.reshape(len(wanted), len(sizes)).T
        if self.labels:
            return self._labels(values)
        is_whole = self.family.is_whole or (self.denominator and self.family.support[1] == 1)
        return values.round() if is_whole else values

    def z_scores(self, rows: pd.DataFrame) -> np.ndarray:
        """Each row's target as the standard normal value that has the same centile.

        A censored target has none.
        """
        frame = self._frame(rows)
        outcome = self.outcome(frame)
        with np.errstate(all="ignore"):
            scores = self._distribution(frame).normal_score(outcome.y)
        return np.where(sides(outcome) == 0, scores, np.nan)

    def confidence_interval(self, rows: Rows, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Limits that hold the true curve at each row with probability `level`."""
        if self.estimates is None:
            raise SrtoolError("a confidence band needs a typed formula, a named model or groups")
        x = self._encoded(rows, self.formula)
        lower, upper = self.denominators(rows) * curve_band(self.estimates, x, level)
        return self._as_target(lower), self._as_target(upper)

    def solve(self, rows: Rows, name: str, level: float | None = None) -> pd.DataFrame:
        """The input `name` that gives each row's target, its limits, and a `note`."""
        if self.levels:
            raise SrtoolError("a level is too coarse to solve for an input")
        if self.events is not None:
            raise SrtoolError("an input cannot be read off a time to an event")
        index, frame = unknown_input(self.formula, self.columns, name), self._frame(rows)
        if self.target not in frame.columns:
            raise SrtoolError(
                f"solving for {name!r} needs the measured {self.target!r} in the data"
            )
        frame, needed = frame.assign(**{name: self.columns[index].low}), self.formula.term_inputs
        if level is not None and self.estimates is None and self.entry.spread is not None:
            needed += self.entry.spread.scale.term_inputs
        if level is not None:
            needed += [index for formula in self.entry.formulas for index in formula.term_inputs]
        # An unknown is not read off a guess at another input, so no typical value stands in.
        x = encode(frame, self.columns, {*needed, *self._groups_in(frame, self.formula)})
        sizes = self.denominators(frame)
        y = self._target_column(self.target).encode(frame[self.target]) / sizes
        is_censored = censoring(frame[self.target]) != 0
        y[np.isnan(x[:, needed]).any(axis=1) | is_censored] = np.nan
        x, unknown = np.column_stack([x, sizes]), (index, self.columns[index])
        solved = solve(self.entry, self.family, self.estimates, unknown, x, y, level)
        solved.loc[is_censored, "note"] = CENSORED
        return solved.set_index(frame.index)

    def constant_table(self) -> pd.DataFrame:
        """Each constant and derived value, with its standard error and 95% interval.

        A searched constant is named after its term. Its interval takes the formula's form as given.
        """
        df = self.entry.degrees_of_freedom or max(self.rows_used - self.n_constants, 1)
        labels = list(map(level_name, self.classes))
        return constant_table(self.formula, self.columns, self.estimates, df, labels)

    def outside_range(self, rows: Rows) -> np.ndarray:
        """Which rows have an input of the formula outside its training range."""
        flags = self.row_flags(frame := self._frame(rows))
        outside = [marked for (problem, _), marked in flags.items() if problem == "out of range"]
        return np.any([np.zeros(len(frame), dtype=bool), *outside], axis=0)

    def notes(self, rows: Rows) -> np.ndarray:
        """For each row, what its prediction assumes that training did not show, or else ""."""
        frame = self._frame(rows)
        notes = np.full(len(frame), "", dtype=object)
        for (problem, name), marked in self.row_flags(frame).items():
            is_new_curve = problem == "new level" and name == self.settings.get("by")
            notes[marked] += f"; {'new group' if is_new_curve else problem}: {name}"
        if self.events is not None:
            notes[self.predict(frame) > self.events.last] += "; median beyond follow-up"
        return np.array([note[2:] for note in notes], dtype=object)

    def row_flags(self, rows: Rows) -> dict[tuple[str, str], np.ndarray]:
        """Which rows are `missing`, a `new level`, a `new group` or `out of range`, by column."""
        frame, flags = self._frame(rows), dict[tuple[str, str], np.ndarray]()
        for formula in self.entry.formulas:
            needed = own_names(self.columns, formula.term_inputs)
            if formula is self.formula or set(needed) <= set(frame.columns):
                flags |= row_flags(formula, self.columns, frame, self._encoded(frame, formula))
        return flags

    def unseen_levels(self, rows: Rows) -> dict[str, list[str]]:
        """The levels that training lacked, by column. They get the levels' average."""
        frame = self._frame(rows)
        return {
            name: sorted(set(map(level_name, frame[name][marked])))
            for (problem, name), marked in self.row_flags(frame).items()
            if problem == "new level"
        }

    def sympy(self, guards: bool = True) -> "sympy.Expr":
        """The formula on symbols named as the columns. With its guards, it equals `predict`."""
        from srtool.formula.symbolic import to_sympy

        model = self.spelled_out()
        return to_sympy(model.formula, model.columns, guards=guards)

    def latex(self) -> str:
        return formula_latex(self.formula, self.columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. If that fails, an earlier file at `path` is left as it was."""
        write_text(path, self.to_json())

    def to_json(self) -> str:
        """The text of the model's file. Equal models give equal text."""
        try:
            content = to_plain(self)
            self.check()
        except MalformedError as error:
            raise SrtoolError(f"the model cannot be saved: {error}") from None
        return document_text({"formula": self.formula_text, **content})

    def check(self) -> None:
        """Raise `MalformedError` unless the parts fit together."""
        check_model(self)

    def __repr__(self) -> str:
        formula = textwrap.shorten(self.formula_text, 240, placeholder=" ...")
        r2 = self.validation and self.validation.r2
        score = f"training R² {self.entry.train_r2:.3f}"
        score += "" if r2 is None else f", validation R² {r2:.3f}"
        return (
            f"<srtool.Model of {self.target!r} ({self.family.name}), from {self.rows_used:,} rows\n"
            f"  {formula}\n  size {self.n_constants}, {score}>"
        )

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def _frame(self, rows: Rows) -> pd.DataFrame:
        return as_frame(rows, self.features or own_names(self.columns))

    def _encoded(self, rows: Rows, formula: Formula) -> np.ndarray:
        frame = self._frame(rows)
        needed = {*formula.term_inputs, *self._groups_in(frame, formula)}
        return encode(frame, self.filled_columns(formula), needed)

    def _groups_in(self, frame: pd.DataFrame, formula: Formula) -> set[int]:
        return {o.index for o in formula.offsets if self.columns[o.index].reads in frame.columns}

    def _target_column(self, name: str) -> Column:
        plain = Column(name, unit=self.target_unit if name == self.target else None)
        return next((c for c in self.target_columns if c.name == name), plain)

    @property
    def _numeric_pair(self) -> tuple[float, float] | None:
        if len(self.classes) != 2 or isinstance(self.classes[0], str):
            return None
        return float(self.classes[0]), float(self.classes[1])

    def _as_target(self, values: np.ndarray) -> np.ndarray:
        """From a probability to the mean of two numeric classes. Any other value stays."""
        low, high = self._numeric_pair or (0, 1)
        return low + (high - low) * values

    def _likeliest(self, chances: np.ndarray) -> np.ndarray:
        return self._labels(np.where(np.isnan(chances[:, 0]), np.nan, chances.argmax(axis=1)))

    def _labels(self, codes: np.ndarray) -> np.ndarray:
        is_text = isinstance(self.labels[0], str)
        labels = np.array([*self.labels, None], dtype=object if is_text else float)
        return labels[np.nan_to_num(codes, nan=-1).astype(int)]

    def _distribution(self, rows: Rows) -> Distribution:
        if self.family.link not in LINKS:
            raise SrtoolError("classes that have no order have no quantiles")
        evaluate, sizes = partial(self._evaluate, rows=rows), self.denominators(rows)
        known = distribution_of(self.entry, self.family, evaluate, sizes)
        x = self._encoded(rows, self.formula)
        return with_new_groups(known, self.formula, self.estimates, x, sizes)

    def _evaluate(self, formula: Formula, rows: Rows) -> np.ndarray:
        x = self._encoded(rows, formula)
        result = formula.evaluate(x)
        if result.ndim == 1 and (lost := ~np.isfinite(result)).any():
            # An unguarded polynomial can overflow: saturate at the largest float instead.
            largest = np.finfo(float).max
            wide = formula.evaluate(x[lost].astype(np.longdouble))
            result[lost] = np.clip(wide, -largest, largest)
        return result
