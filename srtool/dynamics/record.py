"""What a fit leaves in a `System`: estimates, scores and notices."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from srtool.dynamics.forms import Shooting, Solution
from srtool.dynamics.front import stretches
from srtool.dynamics.runs import Runs
from srtool.dynamics.task import SystemTask
from srtool.formula.expression import Ref
from srtool.inference.intervals import estimates
from srtool.model.system import Run, System, SystemEntry

Array = np.ndarray


def entry_of(task: SystemTask, form: Shooting, solution: Solution, missed: Array) -> SystemEntry:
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
        tuple(found for (found,) in estimates(fit, quantities, profiled=named)),
    )


def system_of(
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
