"""Every analysis of one model on one table, each computed once, when first asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.inference.searched import with_errors
from srtool.interpret import (
    changes,
    contributions,
    curves,
    derivatives,
    frequencies,
    history,
    influence,
    intervals,
    responses,
)
from srtool.interpret.contributions import LEVELS
from srtool.interpret.derivatives import Comparison
from srtool.interpret.sample import Sample, observe
from srtool.model.model import Model


class Explanation:
    """`frame` needs the formula's inputs by name, and the target for what compares with data.

    >>> explanation = Explanation(srtool.load("model.json"), srtool.read_table("weather.csv"))
    >>> explanation.cycles[["period_text", "amplitude", "peak_text"]]
    """

    def __init__(self, model: Model, frame: pd.DataFrame) -> None:
        self.model = model
        frame = frame.rename(columns=str)
        # As in `predict`, rows without a column of groups are of a blank group.
        absent = set(model.used_inputs) - set(model.required_inputs)
        if groups := model.estimates and model.estimates.groups:
            absent.add(model.columns[groups.column].name)
        absent -= set(frame.columns)
        self.frame = frame.assign(**dict.fromkeys(sorted(absent)))
        self.sample = observe(model, self.frame)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The usable rows, under the table's index: observed, predicted and their difference."""
        sample = self.sample
        if sample.has_softmax:
            rows = self.frame.iloc[sample.rows]
            table = pd.DataFrame(self.model.outputs(rows), rows.index)
            table = table.rename(columns={"prediction": "predicted"})
            return table if sample.y is None else table.assign(observed=rows[self.model.target])
        table = pd.DataFrame({"predicted": sample.prediction}, self.frame.index[sample.rows])
        if sample.y is None or self.model.events:
            return table
        return table.assign(observed=sample.y, residual=sample.residual)

    @cached_property
    def prediction_intervals(self) -> pd.DataFrame:
        """How wide the intervals are at a few levels, and the share of these rows inside."""
        return intervals.coverage(self.sample, self.frame)

    def typical_errors(self, size: int) -> pd.DataFrame:
        """The intervals that hold half and nine tenths of new rows, for any size on the front."""
        if size == self.model.n_constants:
            return self.prediction_intervals[self.prediction_intervals["level"].isin([0.5, 0.9])]
        rows = replace(self.sample.at_most(1000), model=self.model.with_size(size))
        return intervals.coverage(rows, self.frame, (0.5, 0.9))

    def limits(self, rows: Sample, level: float) -> tuple[np.ndarray, np.ndarray] | None:
        """The prediction interval on some of the sample's rows, if there is one."""
        return intervals.limits(self.model, self.frame.iloc[rows.rows], level)

    def curve(self, name: str, second: str | None = None) -> pd.DataFrame:
        """The fitted curve along one input with its bands, for a few values of a second."""
        other = None if second is None else self.index_of(second)
        return curves.curve(self.sample, self.frame, self.index_of(name), other)

    def response(self, name: str) -> pd.DataFrame:
        """The mean prediction as one input runs over its range and the others stay as observed.

        Several classes have one such curve each, under `class`.
        """
        tables = [responses.response(s, self.index_of(name)) for s in self.sample.by_class()]
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, keys=self.model.classes, names=["class", None]).reset_index(0)

    def folded(self, name: str, period: float) -> pd.DataFrame:
        """The mean of the data and of the formula at each phase of a period."""
        return responses.folded(self.sample, self.index_of(name), period)

    @cached_property
    def influence(self) -> pd.DataFrame:
        """The inputs, the strongest first, with the direction of each."""
        return influence.influence(self.sample)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """What each level, or a rise in each input, does. Its `scale` says how to read it."""
        return changes.changes(self.sample)

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """Each constituent's effect, share of the variance, mean and percentage of the mean."""
        return contributions.contributions(self.sample)

    def spreads(self, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        """The range of each constituent's output over the rows."""
        return contributions.spreads(self.sample, levels)

    def confidence_intervals(self, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        """The uncertainty of each figure in `contributions`, if the fit is known."""
        return contributions.confidence_intervals(self.sample, self.contributions, levels)

    @cached_property
    def constants(self) -> pd.DataFrame:
        """The model's `constant_table`. The rows of a search give errors to a size without any."""
        model, sample = self.model, self.sample
        has_errors = any(constant.standard_error for constant in model.formula.constants)
        # A fit that saw only the hour of a timestamp could not tell which errors follow each other.
        if model.estimates is None and (sample.hours or not has_errors) and sample.fit:
            formula = with_errors(model.formula, sample.fit)
            entry = replace(model.entry, formula=formula, degrees_of_freedom=sample.fit.df)
            model = replace(model, front=(entry,), chosen=0)
        return model.constant_table()

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return derivatives.compare_slopes(self.sample)

    @cached_property
    def derivatives(self) -> pd.DataFrame:
        """Each input's partial derivative, and its agreement with the data's."""
        return derivatives.agreement_by_input(self.sample, self.comparisons)

    @cached_property
    def constituent_derivatives(self) -> pd.DataFrame:
        return derivatives.agreement_by_constituent(self.sample, self.comparisons)

    def comparison(self, name: str) -> Comparison:
        for found in self.comparisons:
            if found.index == self.index_of(name):
                return found
        raise SrtoolError(f"{name!r} is not a numeric input of the formula")

    def slopes(self, name: str) -> pd.DataFrame:
        """The formula's and the data's slope along one input, on a few hundred of the rows."""
        found = self.comparison(name)
        slopes = {"formula": found.formula, "data": found.data, "data_error": found.data_error}
        return pd.DataFrame({"position": found.x[:, found.index], **slopes})

    @cached_property
    def cycles(self) -> pd.DataFrame:
        """The period, amplitude and time of peak of each cycle in the formula."""
        return frequencies.fitted_cycles(self.sample)

    def spectrum(self, name: str) -> pd.DataFrame:
        """The amplitudes of the data, the formula and the residual by period, along one input."""
        return frequencies.spectrum(self.sample, self.index_of(name))

    @cached_property
    def missed_peaks(self) -> pd.DataFrame:
        """The cycles that the residual still holds."""
        return frequencies.missed_peaks(self.sample, self.cycles)

    @cached_property
    def series(self) -> list[str]:
        """The inputs along which a spectrum has something to show."""
        names = [self.model.columns[i].name for i in frequencies.series_inputs(self.sample)]
        return list(dict.fromkeys([*names, *self.missed_peaks["input"]]))

    @cached_property
    def origins(self) -> pd.DataFrame:
        """When each constituent arose, how often it recurs, and what accuracy it adds."""
        return history.origins(self.sample, self.contributions)

    @cached_property
    def lineage(self) -> pd.DataFrame:
        return history.lineage(self.model)

    @cached_property
    def history(self) -> pd.DataFrame:
        return history.visits(self.model)

    @cached_property
    def front(self) -> pd.DataFrame:
        return history.front(self.model)

    def column(self, name: str) -> Column:
        return self.model.columns[self.index_of(name)]

    def index_of(self, name: str) -> int:
        names = [column.name for column in self.model.columns]
        if name not in names:
            raise SrtoolError(f"the model has no input {name!r}")
        return names.index(name)
