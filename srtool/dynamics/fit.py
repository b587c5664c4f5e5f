"""Join the stages of a system's fit, and record it."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from srtool.dynamics import integrator
from srtool.dynamics.forms import Shooting, Solution, WeakForm
from srtool.dynamics.front import Front, find_front, held_out, stretches, weak_candidates
from srtool.dynamics.runs import Runs
from srtool.dynamics.search import Criterion, Search
from srtool.dynamics.smoothing import Smoothed, noise_by_state
from srtool.dynamics.task import SystemTask
from srtool.dynamics.template import Template, open_template, velocity_name
from srtool.dynamics.typed import best_optimum, likeliest_noise
from srtool.errors import SrtoolError
from srtool.formula.expression import Ref
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_definitions
from srtool.inference.intervals import estimates
from srtool.model.system import Run, System, SystemEntry
from srtool.pipeline.fit import COMPILING
from srtool.search import warm_up
from srtool.search.settings import Constraints, Control, Settings

Array = np.ndarray

_LOG = logging.getLogger("srtool")
# Of the last fit, whose constants are printed.
_TOLERANCE = 1e-10
_PRECISE = 3e-3


def fit_system(
    task: SystemTask,
    control: Control | None = None,
    say: Callable[[str], None] = _LOG.warning,
) -> System:
    """`say` hears if kernels must be compiled, which no time limit counts."""
    control = control or Control()
    warm_up(lambda: say(COMPILING), integrator.warm_up)
    if task.options.time_limit is not None:
        control.deadline = time.monotonic() + task.options.time_limit
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        if task.template is None:
            return _searched(task, _of_best_order(task, control), control)
        if task.template.holes:
            return _searched(task, _front(task, task.runs, task.template, control), control)
        return _typed(task, task.template.rates, control)


def _of_best_order(task: SystemTask, control: Control) -> Front:
    """Second order is tried where the first leaves clearly more than the noise."""
    runs, drives = task.runs, task.runs.drives.shape[1] - 1
    first = _front(task, runs, open_template(runs.states, drives, 1), control)
    residuals = first.candidates[first.chosen].solution.residuals
    allowed = 1.5 * first.noise**2 + 0.01 * runs.sizes[runs.state] ** 2
    if (
        np.sum(residuals**2 / runs.sizes[runs.state] ** 2)
        < np.sum(allowed / runs.sizes[runs.state] ** 2)
        or control.stop_reason
    ):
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
    # Only precise slopes can show a law with constants inside.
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
        fills = template.linear
        start = best_optimum(
            template.filled(fills), task.started, smoothed, path, task.bounds, control
        )
        search = Search(template, np.hstack([start.path, runs.drives]), settings, control)
        candidates = [search.candidate(fills, start)]
    return find_front(search, smoothed, candidates)


def _searched(task: SystemTask, front: Front, control: Control) -> System:
    form, chosen = front.form, front.chosen
    solutions = [candidate.solution for candidate in front.candidates]
    noise = noise_by_state(form.runs, form.y - solutions[chosen].residuals)
    solutions[chosen] = _polished(task, form.with_noise(noise), solutions[chosen])
    entries = [_entry(task, form, *pair) for pair in zip(solutions, front.held_out, strict=True)]
    notices = [f"The search ended early: {control.stop_reason}."] * bool(control.stop_reason)
    return _system(task, form, solutions[chosen], entries, chosen, notices)


def _polished(task: SystemTask, form: Shooting, solution: Solution) -> Solution:
    form.tolerance, form.stiff = _TOLERANCE, True
    found = form.fit(solution.rates, solution.path, 100, 1e-9, bounds=task.bounds, order=0)
    return found or solution


def _typed(task: SystemTask, rates: Formula, control: Control) -> System:
    """By plain least squares, unless the noise clearly differs between measurements."""
    runs, notices = task.runs, []
    smoothed, path = _smoothed(task, runs, rates)
    solution = best_optimum(rates, task.started, smoothed, path, task.bounds, control)
    solution = _polished(task, form := Shooting(runs, np.ones(len(runs.y))), solution)
    if (prepared := runs.prepared()) is not None:
        exact = _polished(task, other := Shooting(prepared, np.ones(len(prepared.y))), solution)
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
        solution = _polished(task, form := form.with_noise(noise), solution)
    if np.ptp(form.sigma):
        notices.append("The noise differs between the measurements, so they are weighted by it.")
    entry = _entry(task, form, solution, held_out(form, solution))
    return _system(task, form, solution, [entry], 0, notices)


def _entry(task: SystemTask, form: Shooting, solution: Solution, missed: Array) -> SystemEntry:
    runs, fit, size = form.runs, solution.fit, solution.rates.size
    firsts = size + runs.states * np.searchsorted(form.ends, runs.ends[:-1])
    named = {c.name: Ref(k) for k, c in enumerate(solution.rates.constants) if c.name}
    quantities = [*named.items(), *task.derived.items()]
    for label, first in zip(runs.labels, firsts.tolist(), strict=True):
        where = f" of {label}" if label else ""
        names = (f"{column.name} at the start{where}" for column in runs.columns[: runs.states])
        quantities += [(name, Ref(first + k)) for k, name in enumerate(names)]
    errors = [float(e) if e > 0 else None for e in fit.standard_errors[:size]]
    constants = (
        replace(c, standard_error=e) for c, e in zip(solution.rates.constants, errors, strict=True)
    )
    # What the data leaves open does not move the measured states, and is left out of their band.
    root = fit.root if fit.errors.determined.all() else fit.errors.firm[0] * np.sqrt(fit.dispersion)
    root = np.linalg.qr(np.nan_to_num(root[: size + runs.states]).T).R.T
    held = stretches(form) >= 0
    return SystemEntry(
        replace(solution.rates, constants=tuple(constants)),
        tuple(map(tuple, solution.path[runs.ends[:-1]].tolist())),
        tuple(map(tuple, root.tolist())),
        float(np.sum(solution.residuals**2)),
        runs.explained(runs.y - solution.residuals),
        runs.explained(runs.y - missed, held) if held.any() else None,
        tuple(estimates(fit, name, node, profiled=name in named)[0] for name, node in quantities),
    )


def _system(
    task: SystemTask,
    form: Shooting,
    solution: Solution,
    front: list[SystemEntry],
    chosen: int,
    notices: list[str],
) -> System:
    runs, segments = form.runs, len(form.ends) - 1
    hidden = [state for state in range(runs.states) if state not in runs.measured]
    columns = list(runs.columns)
    for state in hidden:
        own = solution.path[:, state]
        columns[state] = replace(columns[state], low=float(own.min()), high=float(own.max()))
    if segments > len(runs.labels):
        notices.append(
            f"No system follows a whole run, as none can in chaos, so the fit and its scores are of"
            f" {segments} segments, each from a start of its own."
        )
    ends = ((runs.times[span][0], runs.times[span][-1]) for span in runs.spans)
    return System(
        tuple(columns),
        tuple(columns[state].name for state in hidden),
        tuple(front),
        chosen,
        tuple(Run(label, *map(float, own)) for label, own in zip(runs.labels, ends, strict=True)),
        segments,
        len(task.runs.y),
        task.by,
        (*task.notices, *notices, *_confounded(solution, runs)),
        task.options.saved(),
    )


def _confounded(solution: Solution, runs: Runs) -> Iterator[str]:
    """Name the constants that the data cannot tell apart: exactly, or within its noise."""
    fit = solution.fit
    names = [constant.name for constant in solution.rates.constants]
    names += [f"the start of {column.name}" for column in runs.columns[: runs.states]]
    loose, firm = fit.errors.loose[0, : len(names)], np.nan_to_num(fit.root[: len(names)])
    is_open = ~fit.errors.determined[0, : len(names)]
    is_vague = ~is_open & (2 * np.linalg.norm(firm, axis=1) > np.abs(fit.constants[: len(names)]))
    for among, root, least in ((is_open, loose, 0.01), (is_vague, firm, 0.99)):
        places = [k for k in np.flatnonzero(among) if names[k] and fit.rows.free[k]]
        units = root[places] / np.linalg.norm(root[places], axis=1, keepdims=True)
        count, labels = connected_components(np.abs(units @ units.T) > least)
        for label in range(count):
            group = [str(names[k]) for k in np.array(places)[labels == label]]
            if len(group) > 1:
                together = f"{', '.join(group[:-1])} and {group[-1]}"
                yield f"The data cannot tell {together} apart. --fix one of them."
