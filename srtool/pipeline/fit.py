"""Join the stages: search on all rows, validate, resample, and record it in a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.printing.rounding import with_digits
from srtool.likelihoods import r_squared
from srtool.model.model import Model
from srtool.pipeline.centiles import weighted_by_spread, with_centiles, with_dispersions
from srtool.pipeline.effect import check_exposure, find_effects
from srtool.pipeline.engine import Engine
from srtool.pipeline.estimates import with_estimates, with_standard_errors
from srtool.pipeline.hazard_ratios import with_ratios
from srtool.pipeline.method import Method, with_own_ranges
from srtool.pipeline.outlier_notices import outlier_notice, stray_notice
from srtool.pipeline.stopping import CutShort
from srtool.pipeline.task import Task
from srtool.search import Map
from srtool.search.settings import Control, Found, stop_notices


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Watcher:
    """`progress` hears of each stage, with the share of it that is done.

    `found` gets the model as soon as its formula is chosen, before it has any held-out score.
    """

    progress: Callable[[str, float], None] = _ignore
    found: Callable[[Model], None] = _ignore
    control: Control = field(default_factory=Control)


def fit_model(task: Task, engine: Engine, watcher: Watcher) -> Model:
    # A threaded BLAS sums in another order, and would make the result depend on the cores.
    # Arithmetic on far-fetched formulas overflows, and whatever is kept is checked to be finite.
    with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        return _fit_model(task, engine, watcher)


@cache
def _thread_pools() -> ThreadpoolController:
    """Those of NumPy and SciPy, which the kernels have loaded. Finding them takes a while."""
    return ThreadpoolController()


def _fit_model(task: Task, engine: Engine, watcher: Watcher) -> Model:
    options, control = task.options, watcher.control
    control.start_clock(options.time_limit)
    control.report = lambda share, r2: watcher.progress(
        "Searching" if np.isnan(r2) else f"Searching (R² {r2:.3f})", share
    )
    method = Method.of(task, engine.backend, control)
    if options.effect is not None:
        check_exposure(options.effect, task.problem)
    watcher.progress("Searching" if options.searches else "Fitting", 0.0)
    unweighted = task.problem
    if options.spread:
        task = replace(task, problem=weighted_by_spread(method, task.problem))
    found = method.run(task.problem)
    # Attempts that found nothing took no part in the choice, so repeats need not make them.
    method = replace(method, law_attempts=found.law_attempts)

    kept = np.delete(np.arange(len(task.problem.y)), found.outliers)
    fitted = with_own_ranges(task.problem.take(kept)) if found.outliers else task.problem
    fitted = replace(fitted, family=found.family)
    model = _first_model(task, found, fitted, task.row_numbers[kept], engine.backend.device)
    model = _with_digits(model, task.problem, range(len(model.front)))
    if options.spread:
        model = with_centiles(model, method, fitted)
    if options.effect is not None:
        # On all rows: the outliers may be the very ones that the exposure harmed.
        model = replace(model, effects=find_effects(method, unweighted, found))
    if not (options.validate and found.chosen):
        watcher.found(model)
    if options.validate:
        model = _validated(model, method, task.problem, found, watcher, engine.learn)
        found = replace(found, chosen=model.chosen)
    printed = model.formula
    model = with_estimates(model, method, task.problem, found)
    if model.estimates is None:
        model = with_standard_errors(model, replace(fitted, family=model.family))
    model = with_dispersions(model, fitted)
    model = with_ratios(model, fitted)
    if options.stability:
        model = _with_stability(model, method, task.problem, found, watcher)
    return _with_digits(model, task.problem, [] if model.formula is printed else [model.chosen])


def _with_digits(model: Model, problem: Problem, positions: Iterable[int]) -> Model:
    """So that the printed formulas at these positions match their predictions on every row."""
    front = list(model.front)
    for position in positions:
        formula = with_digits(front[position].formula, model.columns, problem.x)
        front[position] = replace(front[position], formula=formula)
    return replace(model, front=tuple(front))


def _first_model(
    task: Task, found: Found, fitted: Problem, numbers: np.ndarray, device: str
) -> Model:
    """`fitted` has the rows that were not set aside, and `numbers` their numbers in the table."""
    from srtool.interpret.fingerprint import fingerprint

    target, front = task.selection.target, found.front
    notices = [*task.notices, *stop_notices(found.stop_reason)]
    if outliers := list(found.outliers):
        every = task.problem
        cells = task.frame.loc[task.row_numbers[outliers]]
        notices.append(outlier_notice(fitted, every.take(np.array(outliers)), cells, target))
        front = tuple(
            replace(
                e, train_r2_all_rows=r_squared(every.y, e.formula.evaluate(every.x), every.weights)
            )
            for e in front
        )
    if notice := stray_notice(fitted, numbers):
        notices.append(notice)
    model = Model(
        target=target,
        columns=fitted.columns,
        front=front,
        chosen=found.chosen,
        target_unit=task.units.get(target),
        rows_used=len(numbers),
        rows_skipped=len(task.table) - len(numbers),
        order=found.order,
        history=found.history,
        notices=tuple(notices),
        settings={**task.options.saved(), **task.roles.row_columns},
        device=device,
        family=found.family,
        classes=task.target.classes,
        levels=task.target.levels,
        denominator=task.target.denominator,
        target_columns=task.target.columns,
        events=task.target.events,
    )
    used = np.isin(np.arange(1, len(task.table) + 1), numbers)
    return replace(model, fingerprint=fingerprint(model, task.table, used))


def _validated(
    model: Model,
    method: Method,
    problem: Problem,
    found: Found,
    watcher: Watcher,
    learn: Map | None,
) -> Model:
    from srtool.pipeline.validation.run import validate

    def announce(chosen: int) -> None:
        # With no shorter formula to prefer, it was announced before.
        if model.chosen:
            watcher.found(replace(model, chosen=chosen))

    found = replace(found, front=model.front)
    report = partial(watcher.progress, "Validating")
    found = validate(method, problem, found, learn, report, announce)
    entry = found.front[found.chosen]
    model = replace(model, front=found.front, chosen=found.chosen)
    return replace(model, validation=entry.validation, forecast=entry.forecast)


def _with_stability(
    model: Model, method: Method, problem: Problem, found: Found, watcher: Watcher
) -> Model:
    from srtool.pipeline.validation.stability import measure_stability

    try:
        stability = measure_stability(
            method, problem, found, partial(watcher.progress, "Resampling")
        )
    except (CutShort, SrtoolError) as reason:
        return replace(model, notices=(*model.notices, f"Stability was not measured: {reason}."))
    return replace(model, stability=stability)
