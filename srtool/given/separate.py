"""Each group's own best constants, with all groups on the same branch of the form."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.given.fit import MOST_ROUNDS, find_optima, linear_constants
from srtool.given.optima import phases, wrapped
from srtool.given.steps import thresholds
from srtool.inference.arrow import Objective, descend
from srtool.likelihoods import Outcome

# Exploring stops after this many groups in a row have gained nothing from it.
PATIENCE = 4
# What one group finds is tried on all the others, this many times at most.
_MOST_SEEDS = 6


def fit_separately(
    objective: Objective,
    seeds: Sequence[np.ndarray],
    started: Sequence[str] = (),
    quick: bool = False,
) -> np.ndarray:
    """All groups descend from the `seeds`. The worst fitted then get a search of their own."""
    rows, (patience, rounds) = objective.rows, (1, 1) if quick else (PATIENCE, MOST_ROUNDS)
    objective = replace(objective, varies=rows.free)
    values, losses = seeds[0] + np.zeros((len(rows), 1)), np.full(len(rows), np.inf)
    spare = rows.sizes - rows.free.sum()

    def adopt(starts: np.ndarray) -> np.ndarray:
        """Keep what is clearly better: a few rows always have some odd optimum a little lower."""
        _, reached, reached_losses = descend(objective, starts + np.zeros_like(values), 40, 1e-7)
        variance = np.median(reached_losses / np.maximum(spare, 1))
        better = reached_losses < 0.98 * losses - min(2 * variance, 1e300)
        values[better], losses[better] = reached[better], reached_losses[better]
        return better

    for seed in seeds:
        adopt(seed)
    if len(linear_constants(rows.form, rows.form.expression)) == rows.free.sum():
        return values
    y, weights = rows.problem.y, rows.weights
    levels = np.repeat(rows.sums(weights * y) / rows.sums(weights), rows.sizes)
    totals = rows.sums(weights * rows.problem.family.losses(Outcome(y), levels)) + 1e-300
    unexplored, idle, shared = spare > 0, 0, 0
    while unexplored.any() and (idle < patience or thresholds(rows.form)):
        badness = losses / (rows.sums(weights) if idle % 2 else totals)
        group = int(np.argmax(np.where(unexplored, badness, -1)))
        unexplored[group], idle = False, idle + 1
        if losses[group] < 1e-20 * totals[group]:
            continue
        try:
            found = find_optima(rows.form, rows.of_group(group), started, objective.bounds, rounds)
        except SrtoolError:
            continue
        trial = np.where(np.arange(len(rows))[:, None] == group, found[0][0].values, values)
        loss = objective.losses(trial)[group]
        if loss < losses[group] * (0.98 - 2 / (spare[group] + 3)):
            values[group], losses[group], idle, shared = trial[group], loss, 0, shared + 1
            if shared <= _MOST_SEEDS:
                adopt(trial[group])
    return _on_one_branch(objective, values)


def _on_one_branch(objective: Objective, values: np.ndarray) -> np.ndarray:
    """Where a group has an equally good optimum more like the others', move it there."""
    _, values, losses = descend(objective, values, 40)
    rows = objective.rows
    ties = losses * (1 + 1e-6) + 1e-22 * rows.sums(rows.weights * rows.problem.y**2)
    angles = phases(rows.form.with_values(values[0]), rows.of_group(0).x)
    for index in set(rows.form.free) - set(angles):
        usual = 1.0 if np.mean(values[:, index] < 0) <= 0.5 else -1.0
        for sign, turn in ((1, 0), (-1, 0), (1, math.pi), (-1, math.pi))[: 4 if angles else 1]:
            if (odd := values[:, index] * usual < 0).any():
                trial = values.copy()
                trial[:, index] *= -1
                trial[:, angles] = sign * trial[:, angles] + turn
                values = np.where((odd & (objective.losses(trial) <= ties))[:, None], trial, values)
    trial = values.copy()
    trial[:, angles] = wrapped(values[:, angles], np.angle(np.exp(1j * values[:, angles]).sum(0)))
    values = np.where(objective.bounds.hold(trial)[:, None], trial, values)
    middle = np.tile(np.median(values, axis=0), (len(values), 1))
    _, trial, trial_losses = descend(objective, middle, 40)
    scale = np.abs(middle) + np.abs(values - middle).mean(axis=0) + 1e-300
    nearer = (np.abs(trial - middle) / scale).sum(1) < (np.abs(values - middle) / scale).sum(1)
    return np.where((nearer & (trial_losses <= ties))[:, None], trial, values)
