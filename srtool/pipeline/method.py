"""The whole way from rows to formulas, as one step that validation can repeat on other rows."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import nan
from typing import Any, TypeVar

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.backend import Backend
from srtool.fitting.cases import as_cases, row_codes
from srtool.fitting.problem import Problem
from srtool.formula.definitions import Definition
from srtool.formula.expression import Ref
from srtool.formula.formula import Constant, Formula
from srtool.given.plan import Plan
from srtool.likelihoods import r_squared
from srtool.model.records import Entry, Step
from srtool.pipeline.classes import find_classes, with_weak_inputs
from srtool.pipeline.gaps import around_gaps
from srtool.pipeline.given import FoundGiven, find_given
from srtool.pipeline.options import Options
from srtool.pipeline.shapes import with_own_shapes
from srtool.pipeline.stopping import CutShort, stop_if_asked
from srtool.pipeline.task import Task
from srtool.pipeline.weak_effects import with_weak_effects
from srtool.search import in_parallel, in_processes, unmet
from srtool.search.settings import Constraints, Control, Evolution, Found, Settings

Item = TypeVar("Item")
Result = TypeVar("Result")

# A miss of a tenth of the spread costs no R² to speak of, but moves a 3rd centile to the 4th.
CENTILE_ROWS = 8000


@dataclass(frozen=True)
class Method:
    """`given` holds the user's own formulas and groups, unfitted. The rest is as in a `Task`."""

    options: Options
    constraints: Constraints
    given: Plan | None
    backend: Backend
    control: Control
    chooses_family: bool = False
    classes: int = 0
    warm: tuple[Formula, ...] = ()
    defined: tuple[Definition, ...] = ()
    has_denominator: bool = False
    law_attempts: int | None = None

    @classmethod
    def of(cls, task: Task, backend: Backend, control: Control) -> "Method":
        parts = task.options, task.constraints, task.given, backend, control
        target, has_denominator = task.target, task.target.denominator is not None
        kind = target.is_open, len(target.classes)
        return cls(*parts, *kind, task.warm, task.defined, has_denominator)

    @property
    def plain(self) -> "Method":
        """A free search for some other target, under the family of its own problem."""
        options = replace(self.options, formula=(), model=(), extend=False, max_terms=None)
        constraints = Constraints(self.constraints.functions)
        return Method(options, constraints, None, self.backend, self.control)

    def run(self, problem: Problem) -> Found:
        found = self._find(problem, self.options.random_state, self.options.jobs, self.control)
        if not self.options.searches or _is_constant(problem):
            formula = found.front[found.chosen].formula
            if lack := unmet(formula, self.constraints, problem.columns):
                raise SrtoolError(f"the fitted formula {lack}")
        return found

    def rerun(self, problem: Problem, seed: int | None = None) -> Found:
        """Run on a part of the rows, on one core, knowing only their ranges.

        It starts cold, since an earlier model may have seen the rows that are now held out.
        """
        seed = self.options.random_state if seed is None else seed
        quiet = replace(self.control, report=None)
        found = replace(self, warm=())._find(with_own_ranges(problem), seed, 1, quiet)
        if found.stop_reason:
            raise CutShort(found.stop_reason)
        return found

    def repeat(
        self, works: Sequence[Callable[[], Any]], report: Callable[[float], None]
    ) -> Generator[Any, None, None]:
        """Their results in order, made side by side. `report` hears the share that is done."""

        def attempt(work: Callable[[], Any]) -> Any:
            stop_if_asked(self.control)
            return work()

        return self._side_by_side(attempt, works, self.options.jobs, self.control, report)

    def _side_by_side(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        jobs: int,
        control: Control,
        report: Callable[[float], None],
    ) -> Generator[Result, None, None]:
        # TensorFlow's own threads and devices do not survive a fork.
        run = in_processes if self.options.backend == "cpu" else in_parallel
        report(0.0)
        for done, result in enumerate(run(work, items, jobs, control), 1):
            report(done / len(items))
            yield result

    def _find(self, problem: Problem, seed: int, jobs: int, control: Control) -> Found:
        cases, origins = as_cases(problem) if self.given is None else (problem, None)
        found = self._find_formulas(cases, seed, jobs, control)
        found = found if isinstance(found, FoundGiven) else with_own_shapes(found, cases)
        if origins is None or not found.outliers:
            return found
        codes = row_codes(*problem.x.T, problem.y)
        with_copies = np.flatnonzero(np.isin(codes, codes[origins[[*found.outliers]]]))
        return replace(found, outliers=tuple(with_copies.tolist()))

    def _find_formulas(self, problem: Problem, seed: int, jobs: int, control: Control) -> Found:
        options = self.options
        if not options.is_typed and _is_constant(problem) and self.classes <= 2:
            constant = Formula(Ref(0), (Constant(float(problem.y[0])),))
            return _alone(constant, problem, "start", "constant")
        evolution = Evolution(
            options.population,
            options.generations,
            options.share_kept,
            options.optimiser,
            options.learning_rate,
        )
        settings = Settings(
            search=options.search,
            effort=options.effort,
            max_terms=options.max_terms,
            seed=seed,
            jobs=jobs,
            constraints=self.constraints,
            evolution=evolution,
            chooses_family=self.chooses_family,
            defined=self.defined,
            warm=self.warm,
            law_attempts=self.law_attempts,
            rows=CENTILE_ROWS if options.spread and options.effort != "quick" else None,
        )
        search_classes = None
        if self.classes > 2:
            each = partial(self._search_each, settings=settings, control=control)
            search_classes = partial(
                find_classes,
                classes=self.classes,
                search=each,
                most_terms=options.max_terms,
                seed=seed,
            )
        if self.given is not None:
            means = settings, self.backend, control
            return find_given(self.given, problem, *means, options.extend, search_classes)
        if search_classes:
            return search_classes(problem)

        from srtool.search.offsets import with_offsets
        from srtool.search.run import find_formulas

        def search_rows(rows: Problem) -> Found:
            return find_formulas(with_own_ranges(rows), settings, self.backend, control)

        def if_allowed(amended: Found, before: Found) -> Found:
            """The steps after the search know nothing of the constraints."""
            formula = amended.front[amended.chosen].formula
            return before if unmet(formula, self.constraints, problem.columns) else amended

        found = around_gaps(search_rows, problem, options.max_terms)
        shared = with_offsets(found, problem, (*options.increasing, *options.decreasing))
        if found.family.has_events:
            return if_allowed(with_weak_effects(shared, problem, options.max_terms), shared)
        if found.family.has_classes and len(found.family.parameters) == 1 and shared is found:
            return if_allowed(with_weak_inputs(found, problem, options.max_terms), found)
        return shared

    def _search_each(
        self, problems: Sequence[Problem], settings: Settings, control: Control
    ) -> list[Found]:
        from srtool.search.run import find_formulas

        alone, quiet = replace(settings, jobs=1), replace(control, report=None)
        search = partial(find_formulas, settings=alone, backend=self.backend, control=quiet)
        report = control.report or (lambda share, r2: None)
        jobs = settings.jobs
        return list(self._side_by_side(search, problems, jobs, control, lambda s: report(s, nan)))


def with_own_ranges(problem: Problem) -> Problem:
    ranges = zip(problem.columns, problem.x.min(axis=0), problem.x.max(axis=0), strict=True)
    columns = tuple(replace(c, low=float(low), high=float(high)) for c, low, high in ranges)
    return replace(problem, columns=columns)


def _is_constant(problem: Problem) -> bool:
    return bool(problem.y.min() == problem.y.max())


def _alone(formula: Formula, problem: Problem, move: str, change: str) -> Found:
    r2 = r_squared(problem.y, formula.evaluate(problem.x), problem.weights)
    step = Step(move, change, (), formula.size, r2, r2)
    return Found((Entry(formula, r2, (step,)),), 0, family=problem.family)
