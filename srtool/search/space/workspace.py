"""The rows that a search works on, standardised once and shared by all its lines."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from math import inf

import numpy as np

from srtool.fitting.cpu import trace
from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian
from srtool.fitting.response import Response
from srtool.fitting.series import time_input
from srtool.fitting.tape import ADD, COLUMN, FREE, FROZEN, Batch, pack
from srtool.formula.expression import ByLevel, Level
from srtool.formula.formula import Formula
from srtool.likelihoods import Outcome
from srtool.search.settings import Settings
from srtool.search.space.calendar import YEAR
from srtool.search.space.circles import circle_of
from srtool.search.space.defined import Defined, written_out
from srtool.search.space.earlier import earlier_features
from srtool.search.space.features import Feature, is_heavy_tailed, views_of
from srtool.search.space.levels import level_features
from srtool.search.space.records import grammar_of
from srtool.search.space.ridge import is_diffuse
from srtool.search.space.steps import step_features
from srtool.search.space.structure import Term, Terms, code_of, terms_of
from srtool.search.space.ties import has_ties, inflation
from srtool.search.tapes.grammar import NAMES, Grammar
from srtool.search.tapes.siblings import appraised, outlined
from srtool.search.tuning import TUNING
from srtool.spectrum import Periodogram

# A pool from a wider table is mostly its luckiest inputs, and they would pay no price.
_WIDEST_TABLE_TO_POOL = 128
_COPY = 0.9999
_WIDEST_TABLE_FOR_STEPS = 40
_ROWS_FOR_PIECES = 50_000
_MOST_SIZE = 48


class Workspace:
    """`problem` holds the search's rows, sorted by group and along `order`, and `whole` all rows.

    A tape predicts `(y - offset) / unit`, on the link's scale. `mean` is the best constant, and
    `data` the working response there. Where the dispersion is fitted, the weights of the `response`
    make that constant's mean deviance 1.

    If a base formula is being extended, every tape adds it, and fits its slopes in its own
    constants alongside. These *companions* make the search look only for what no change of those
    constants could give.
    """

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        order: int | None = None,
        whole: Problem | None = None,
    ) -> None:
        self.settings, self.order, self.whole = settings, order, whole or problem
        keys = [key for key in (self._along(problem), problem.groups) if key is not None]
        self.problem = problem = problem.take(np.lexsort(keys)) if keys else problem
        self.family, self.rows = problem.family, len(problem.y)
        self._defined = tuple(map(Defined, settings.defined))
        self.functions = (*settings.constraints.functions, *self._defined)
        self._names = (*NAMES, *self._defined)
        self._codes = {name: code for code, name in enumerate(self._names)}

        weights = problem.weights
        origin, self.unit = self.family.standard_units(problem.outcome, weights)
        self.offset = origin if settings.base is None else 0.0
        outcome = self._standardised(problem)
        family, self._level = self.family.with_best_shape(outcome, weights)
        self.mean = 0.0 if settings.base else self._level
        self.needs_bias = bool(self.offset) or self.family.link == "log"
        self.needs_bias |= family.needs_intercept and settings.base is None
        deviances = weights * family.deviance(outcome, (self._level, *family.shape))
        self._null_deviance, self.tails = float(deviances.sum()), 1.0
        if family.has_dispersion:
            total = float(deviances.mean()) or 1.0
            weights = weights / total
            # Heavy tails make lucky gains this many times larger than normal noise would.
            self.tails = float(max(np.mean(deviances**2) / total**2 / 3, 1) ** TUNING.tails)
        self.response = Response(family, outcome, weights)
        self.features = self._features()
        self.earlier = earlier_features(settings.warm, problem)
        self.features += [feature for features in self.earlier for feature in features]
        for row, feature in enumerate(self.features):
            feature.row, feature.orders_rows = row, feature.input == order
        companions = self._companions()
        self.companions = len(companions)
        self._companion_code = b"".join(
            pack(COLUMN, len(self.features) + k, FREE if k else FROZEN, float(not k), 0.0)
            for k in range(self.companions)
        )
        columns = [feature.values(problem.x) for feature in self.features] + companions
        self.columns = np.array(columns or [outcome.y])
        self.data = self.response.working(self.columns, np.full(self.rows, self._level))
        self._periodograms: dict[int, Periodogram] = {}

    @cached_property
    def grammar(self) -> Grammar:
        return grammar_of(
            self.features,
            self.functions,
            [function.record for function in self._defined],
            rows=self.rows,
            tail_weight=self.tails,
            is_sparse=self.is_sparse,
            inputs=len(self.problem.columns),
            poolable=len(self.poolable),
            most_size=min(_MOST_SIZE, max(2, (self.rows - self.companions + 1) // 2)),
            most_terms=self.settings.max_terms or np.iinfo(int).max,
        )

    def code(self, terms: Iterable[Term]) -> bytes:
        return code_of(terms, self._codes)

    def whole_code(self, terms: Terms) -> bytes:
        """The tape of a whole formula."""
        root = pack(ADD, len(terms) + self.companions, FROZEN, 1.0, 0.0)
        return self.code(terms) + self._companion_code + root

    def terms(self, tape: np.ndarray) -> Terms:
        return terms_of(tape, self.features, self._names)

    def appraised(self, terms: Iterable[Term]) -> tuple[np.ndarray, np.ndarray]:
        """The tidy tape of terms that are not summed, and its outline with prices."""
        return appraised(Batch.of([self.code(terms)]).nodes, self.grammar)

    def written_out(self, batch: Batch) -> tuple[Batch, np.ndarray | slice]:
        """The batch as a back end can run it, and where each of its nodes is there."""
        if not self._defined:
            return batch, slice(None)
        return written_out(batch, outlined(batch.nodes, self.grammar)["first"], self._defined)

    @contextmanager
    def fitting(self, batch: Batch) -> Iterator[Batch]:
        """The batch as a back end can fit it. Its values then go back to the batch itself."""
        plain, places = self.written_out(batch)
        yield plain
        if plain is not batch:
            batch.nodes["value"] = plain.nodes["value"][places]

    def error(self, deviance: np.ndarray) -> np.ndarray:
        """The share of what a constant leaves that is left at this deviance of the `response`."""
        if self.family.has_dispersion:
            return deviance / self.rows
        return np.exp((deviance - self._null_deviance) / self.rows)

    def trace(self, tape: np.ndarray) -> np.ndarray:
        """Each node's raw result on the rows."""
        plain, places = self.written_out(Batch.of([tape.tobytes()]))
        return trace(plain.nodes, self.columns)[0][places]

    def values_of(self, terms: Terms) -> np.ndarray:
        """Their sum on the rows."""
        code = self.code(terms) + pack(ADD, len(terms), FROZEN, 1.0, 0.0)
        return self.trace(Batch.of([code]).nodes)[-1]

    def working(self, problem: Problem) -> np.ndarray:
        """A centred stand-in for the target on the link's scale, for first straight lines."""
        outcome = self._standardised(problem)
        if self.family.has_dispersion and self.family.link == "log":
            # One step from a constant would be ruled by the few largest values.
            y = np.log(outcome.y + (outcome.y.min() <= 0) / 4)
        else:
            level = np.full(len(problem.y), self._level)
            y, weights = self.response.family.working(outcome, level)
            y = (y - level) * weights / weights.mean()
        return y - np.average(y, weights=problem.weights)

    def _standardised(self, problem: Problem) -> Outcome:
        y, precision, censored, entry = problem.outcome
        entry = None if entry is None else (entry - self.offset) / self.unit
        return Outcome((y - self.offset) / self.unit, precision, censored, entry)

    def _along(self, problem: Problem) -> np.ndarray | None:
        return problem.position if self.order is None else problem.x[:, self.order]

    def _features(self) -> list[Feature]:
        problem, lows = self.problem, self.whole.x.min(axis=0)
        self.numeric: list[Feature] = []
        self.circles: list[Feature] = []
        for index in self._inputs_by_content():
            column, cells = problem.columns[index], problem.x[:, index]
            views = [*views_of(index, cells, self._hours(index), lows[index], self.functions)]
            if views and "sin" in self.functions:
                given = [p for input, p in self.settings.constraints.periods if input == index]
                views[0].period, views[0].is_circular = circle_of(column, cells, given)
                self.circles += views[:1] * bool(views[0].period)
            self.numeric += [] if views and views[0].is_circular else views
        self._price_waves()
        self.levels: list[Feature] = []
        rows = self.whole.sample(_ROWS_FOR_PIECES)
        target = self.working(rows)

        def values(features: list[Feature]) -> np.ndarray:
            return np.array([f.values(rows.x) for f in features]).reshape(-1, len(rows.y))

        lines = values(self._tamed[:_WIDEST_TABLE_TO_POOL])
        if any(column.kind == "category" for column in problem.columns):
            self.levels = level_features(rows, target, lines, self.rows)
        steps: list[Feature] = []
        if "hinge" in self.functions and len(self.plain) <= _WIDEST_TABLE_FOR_STEPS:
            lines = np.vstack([lines, values(list(filter(self._is_pooled, self.levels)))])
            smooth = [feature.input for feature in self.plain if not feature.coarse]
            steps += step_features(rows, target, lines, smooth)
        pieces = [f for f in (*self.levels, *steps) if np.ptp(f.values(problem.x))]
        return [*self.numeric, *(f for f in self.circles if f.is_circular), *pieces]

    def _inputs_by_content(self) -> list[int]:
        """The numeric ones, in an order that does not depend on that of the table's columns."""
        problem = self.problem
        numeric = (k for k, column in enumerate(problem.columns) if column.kind != "category")
        inputs = [k for k in numeric if k not in self.settings.labels]
        ranks = problem.x[:, inputs].argsort(axis=0, kind="stable")
        trends = np.abs(np.linspace(-1, 1, self.rows) @ self.working(problem)[ranks])
        return [inputs[k] for k in np.argsort(-trends.round(6), kind="stable")]

    def _price_waves(self) -> None:
        x, errors = self.problem.x, self.working(self.problem)
        free = (f for f in self.plain if not (f.lumpy or f.is_time or f.input == self.order))
        tied = [feature for feature in free if has_ties(x[:, feature.input])]
        if tied and len(self.numeric) < min(self.rows / 6, _WIDEST_TABLE_TO_POOL):
            z = np.array([feature.values(x) for feature in self.numeric])
            curves = np.column_stack([np.ones(self.rows), *z, *z**2])
            errors = errors - curves @ np.linalg.lstsq(curves, errors)[0]
        prices = {f.input: TUNING.ties * inflation(x[:, f.input], errors) for f in tied}
        for feature in self.numeric:
            # A wave can pass through any few values, so they are no evidence of one.
            feature.wave_price = inf if feature.lumpy else prices.get(feature.input, 0.0)

    def _hours(self, index: int) -> float:
        if self.whole.columns[index].kind != "number":
            return 1.0
        # Decimal years follow the calendar too.
        return YEAR * (index == self._time and bool(np.any(self.problem.x[:, index] % 1)))

    @cached_property
    def _time(self) -> int | None:
        return time_input(self.whole)

    def _companions(self) -> list[np.ndarray]:
        """The base formula on a tape's scale, and then its slopes."""
        if (base := self.settings.base) is None:
            return []
        x, link = self.problem.x, self.family.link
        body = base if link == "identity" else Formula(base.body, base.constants)
        values = body.evaluate(x) / self.unit if link == "identity" else body.evaluate(x)
        slopes = [slope / (np.abs(slope).mean() or 1.0) for slope in jacobian(body, x).T]
        return [values - (np.log(self.unit) if link == "log" else 0.0), *slopes]

    @cached_property
    def gaps(self) -> np.ndarray | None:
        """From each row to the next, for `estimate_noise`; None if rows are independent."""
        groups, along = self.problem.groups, self._along(self.problem)
        if groups is not None:
            return np.append(np.where(np.diff(groups) == 0, 0.0, np.inf), 0.0)
        return None if along is None else np.append(np.diff(along), 0.0)

    @cached_property
    def plain(self) -> list[Feature]:
        return [feature for feature in self.numeric if feature.kind == "plain"]

    @cached_property
    def logs(self) -> list[Feature]:
        return [feature for feature in self.numeric if feature.kind == "log"]

    @cached_property
    def _tamed(self) -> list[Feature]:
        """One feature for each numeric input: a transformed one if its tail is heavy."""
        chosen = {feature.input: feature for feature in self.plain}
        for feature in self.numeric:
            transformed = feature.kind in ("log", "soft")
            if transformed and is_heavy_tailed(self.problem.x[:, feature.input]):
                chosen[feature.input] = feature
        return list(chosen.values())

    @cached_property
    def poolable(self) -> list[Feature]:
        """The features of a straight line through all the inputs."""
        levels = [f for f in self.features if f in self.levels and self._is_pooled(f)]
        found = [*self._tamed, *levels]
        if not 1 < len(found) <= _WIDEST_TABLE_TO_POOL:
            return found
        # A column in other units would only halve its twin's coefficient.
        likeness = np.abs(np.corrcoef(self.centred(found)))
        is_copy = (np.tril(likeness, -1) > _COPY).any(axis=1)
        return [feature for feature, copy in zip(found, is_copy, strict=True) if not copy]

    def _is_pooled(self, level: Feature) -> bool:
        match level.formula.expression:
            case Level(index, code):
                return len(self.problem.columns[index].levels) < 4 and code > 0
        return isinstance(level.formula.expression, ByLevel)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether most inputs seem to do nothing, so that one more is likely to be useless."""
        return len(self.poolable) > _WIDEST_TABLE_TO_POOL or not is_diffuse(*self.pool_rows)

    @cached_property
    def pool_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The poolable features and the working target, weighted and made about independent.

        Each row loses what its neighbour foretells (Prais and Winsten).
        """
        rows = np.vstack([self.centred(self.poolable), self.working(self.problem)])
        rows *= np.sqrt(self.problem.weights)
        if self.gaps is not None and (linked := np.flatnonzero(self.gaps[:-1] < np.inf)).size:
            before, after = rows[:, linked], rows[:, linked + 1]
            alike = np.clip(before[-1] @ after[-1] / (before[-1] @ before[-1] + 1e-300), 0, 0.999)
            rows[:, linked + 1] = (after - alike * before) / np.sqrt(1 - alike**2)
        return rows[:-1], rows[-1]

    def centred(self, features: list[Feature]) -> np.ndarray:
        return self._centred[[feature.row for feature in features]]

    @cached_property
    def _centred(self) -> np.ndarray:
        return self.columns - self.columns.mean(axis=1, keepdims=True)

    @cached_property
    def continuous(self) -> list[Feature]:
        """The plain features with enough distinct values, evenly enough spread, to show a cycle."""
        columns = self.columns
        return [
            f
            for f in self.plain
            if not f.lumpy and (f.input == self.order or not is_heavy_tailed(columns[f.row]))
        ]

    def periodogram(self, feature: Feature) -> Periodogram:
        if feature.row not in self._periodograms:
            self._periodograms[feature.row] = Periodogram(self.columns[feature.row])
        return self._periodograms[feature.row]
