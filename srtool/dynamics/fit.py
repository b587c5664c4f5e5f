"""Join the stages of a system's fit."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from srtool.dynamics import integrator
from srtool.dynamics.criterion import Criterion
from srtool.dynamics.forms import Shooting, Solution, WeakForm
from srtool.dynamics.front import (
    Front,
    find_front,
    held_out,
    on_all_rows,
    weak_candidates,
)
from srtool.dynamics.record import entry_of, system_of
from srtool.dynamics.runs import Runs
from srtool.dynamics.search import Search
from srtool.dynamics.smoothing import Smoothed, noise_by_state
from srtool.dynamics.task import SystemTask
from srtool.dynamics.template import Template, open_template, velocity_name
from srtool.dynamics.typed import best_optimum, likeliest_noise
from srtool.errors import SrtoolError
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_definitions
from srtool.model.system import System
from srtool.search.compiling import warm_up
from srtool.search.settings import Constraints, Control, Settings, stop_notices

Array = np.ndarray

_LOG = logging.getLogger("srtool")
# Of the last fit, whose constants are printed.
_TOLERANCE = 1e-10
_SEARCH_ROWS = 6000
# Only noise under this share of the spread leaves slopes that can show a law with constants inside.
_PRECISE = 3e-3


def fit_system(
    task: SystemTask,
    control: Control | None = None,
    say: Callable[[str], None] = _LOG.warning,
) -> System:
    """`say` hears if kernels must be compiled, which no time limit counts."""
    control = control or Control()
    is_searched = task.template is None or bool(task.template.holes)
    if is_searched:
        warm_up(say, integrator.warm_up)
    else:
        integrator.warm_up()
    control.start_clock(task.options.time_limit)
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        if task.template is not None and not is_searched:
            return _typed(task, task.template.rates, control)
        runs = task.runs.thinned(_SEARCH_ROWS)
        if task.template is None:
            front = _of_best_order(task, runs, control)
        else:
            front = _front(task, runs, task.template, control)
        if runs is not task.runs:
            front = on_all_rows(front, replace(task.runs, columns=front.form.runs.columns))
        return _searched(task, front, control)


def _of_best_order(task: SystemTask, runs: Runs, control: Control) -> Front:
    """Second order is tried where the first leaves clearly more than the noise."""
    drives = runs.drives.shape[1] - 1
    first = _front(task, runs, open_template(runs.states, drives, 1), control)
    residuals = first.candidates[first.chosen].solution.residuals
    left, noise = (np.mean((own / runs.sizes[runs.state]) ** 2) for own in (residuals, first.noise))
    if left < 1.5 * noise + 0.01 or control.stop_reason:
        return first
    names = [column.name for column in runs.columns]
    wider = runs.with_hidden([velocity_name(name, names) for name in names[: runs.states]])
    try:
        second = _front(task, wider, open_template(runs.states, drives, 2), control)
    except SrtoolError:
        return first
    criterion = Criterion(first.form, second.candidates[second.chosen].solution.residuals)

    def score(front: Front) -> float:
        return front.score(criterion, front.chosen) + criterion.per_constant * front.form.known.size

    return min(first, second, key=score)


def _smoothed(task: SystemTask, runs: Runs, rates: Formula) -> tuple[Smoothed, Array]:
    """With a path that has the user's guesses at hidden states."""
    smoothed = Smoothed(runs, rates)
    guesses = np.array([task.guesses.get(state, np.nan) for state in range(runs.states)])
    return smoothed, np.where(np.isnan(path := smoothed.path), guesses, path)


def _front(task: SystemTask, runs: Runs, template: Template, control: Control) -> Front:
    options = task.options
    smoothed, path = _smoothed(task, runs, template.rates)
    is_precise = np.median(smoothed.noise / runs.sizes[runs.state]) < _PRECISE
    settings = Settings(
        effort="normal" if options.effort == "thorough" else "quick",
        max_terms=options.max_terms,
        seed=options.random_state,
        constraints=Constraints(tuple(options.functions)),
        defined=parse_definitions(options.define),
        law_attempts=None if is_precise else 0,
    )
    weak, candidates = WeakForm(smoothed), []
    if len(weak.y):
        path = np.where(np.isnan(path), weak.x[:, : runs.states].mean(axis=0), path)
        search = Search(template, weak.x, settings, control)
        candidates = weak_candidates(search, weak, path)
    if not candidates:
        # With a hidden state, the holes start as linear, and only shooting can fit them.
        fills = tuple(terms[-(options.max_terms or 0) :] for terms in template.linear)
        start = best_optimum(template.filled(fills), task.started, smoothed, path, control)
        search = Search(template, np.hstack([start.path, runs.drives]), settings, control)
        candidates = [search.candidate(fills, start)]
    return find_front(search, smoothed, candidates)


def _searched(task: SystemTask, front: Front, control: Control) -> System:
    form, chosen = front.form, front.chosen
    solutions = [candidate.solution for candidate in front.candidates]
    noise = noise_by_state(form.runs, form.y - solutions[chosen].residuals)
    solutions[chosen] = _polished(form.with_noise(noise), solutions[chosen])
    entries = [entry_of(task, form, *pair) for pair in zip(solutions, front.held_out, strict=True)]
    notices = stop_notices(control.stop_reason)
    return system_of(task, form, solutions[chosen], entries, chosen, notices)


def _polished(form: Shooting, solution: Solution) -> Solution:
    form.tolerance, form.stiff = _TOLERANCE, True
    found = form.fit(solution.rates, solution.path, 100, 1e-9, order=0)
    return found or solution


def _typed(task: SystemTask, rates: Formula, control: Control) -> System:
    """By plain least squares, unless the noise clearly differs between measurements."""
    runs, notices = task.runs, []
    smoothed, path = _smoothed(task, runs, rates)
    solution = best_optimum(rates, task.started, smoothed, path, control)
    solution = _polished(form := Shooting(runs, np.ones(len(runs.y))), solution)
    if (prepared := runs.prepared()) is not None:
        exact = _polished(other := Shooting(prepared, np.ones(len(prepared.y))), solution)
        starts = len(runs.y) - len(prepared.y)
        loss = len(runs.y) * np.log(exact.fit.loss / solution.fit.loss)
        if exact is not solution and loss < starts * np.log(len(runs.y)):
            form, solution = other, exact
            notices.append(
                "The first row has a state at exactly 0, so it is taken as the known start."
            )
    for _ in range(3):
        if (noise := likeliest_noise(form, solution)) is None:
            break
        solution = _polished(form := form.with_noise(noise), solution)
    if np.ptp(form.sigma):
        notices.append("The noise differs between the measurements, so they are weighted by it.")
    notices += stop_notices(control.stop_reason)
    entry = entry_of(task, form, solution, held_out(form, solution))
    return system_of(task, form, solution, [entry], 0, notices)
