"""Likelihoods with a shape and exact derivatives, so that Newton's method finds the shape."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf
from typing import Any, Self, cast

import numpy as np

from srtool.likelihoods.base import Array, Likelihood, Outcome, Predictors

# Newton's method stops when a step promises less than this, in mean deviance.
_TOLERANCE, _MOST_STEPS, _HALVINGS = 1e-6, 40, 12


@dataclass(frozen=True)
class Shaped(Likelihood):
    """The information leaves out the terms that sum to a score, so it is positive everywhere, and
    is the observed information at the optimum.
    """

    estimates_target = False

    @abstractmethod
    def _derivatives(self, outcome: Outcome, eta: Predictors) -> tuple[Array, list[Any]]:
        """The score, and the slopes and weights whose outer products sum to the information."""

    def score(self, outcome: Outcome, eta: Predictors) -> Array:
        return self._derivatives(outcome, eta)[0]

    def information(self, outcome: Outcome, eta: Predictors) -> Array:
        score, factors = self._derivatives(outcome, eta)
        total = sum(weight * slopes * slopes[:, None] for slopes, weight in factors)
        return total + np.eye(len(eta))[:, :, None] * _at_a_floor(score)

    def null_deviance(self, outcome: Outcome, weights: Array) -> float:
        """Every formula of a front asks for the same one."""
        parts = outcome.y, outcome.censored, outcome.entry, weights
        cells = (None if part is None else np.asarray(part, float).tobytes() for part in parts)
        return _null_deviance(replace(self, shape=()), *cells)

    def with_best_shape(
        self, outcome: Outcome, weights: Array, linked: Any = None
    ) -> tuple[Self, float]:
        """The shape suits the likeliest multiple of `linked`. Where a formula explains much, its
        size and the shape would otherwise take many turns to agree.
        """
        ones = np.ones((1, len(outcome.y)))
        if linked is None or not self.shape:
            family = self._laid_out(outcome, weights)
            level, *shape = family.start(outcome, weights)
            family, (level,) = replace(family, shape=tuple(shape)).regress(
                outcome, weights, ones, [level]
            )
            if linked is None:
                return family, float(level)
            return family.with_best_shape(outcome, weights, linked)
        centre = float(np.average(linked, weights=weights))
        design = np.vstack([ones, (linked - centre) * (np.ptp(linked) > 0)])
        family, start = self, [centre, 1.0]
        level, *shape = self.start(outcome, weights)
        afresh = self.deviance(outcome, (level, *shape)) @ weights
        if afresh < self.deviance(outcome, (linked, *self.shape)) @ weights:
            family, start = replace(self, shape=tuple(shape)), [level, 0.0]
        family, (level, _) = family.regress(outcome, weights, design, start)
        return family, float(level - centre)

    @np.errstate(all="ignore")
    def regress(
        self, outcome: Outcome, weights: Array, design: Array, start: Any, offset: Any = 0.0
    ) -> tuple[Self, Array]:
        """The likeliest shape, and coefficients of the `design`'s rows, by Newton's method."""
        size, shares = len(design), weights / weights.sum()

        def eta_of(values: Array) -> Predictors:
            return offset + values[:size] @ design, *values[size:]

        def widened(slopes: Array) -> Array:
            return np.vstack([design * slopes[0], slopes[1:]])

        values = np.array([*start, *self.shape], dtype=float)
        loss = self.deviance(outcome, eta_of(values)) @ shares
        for _ in range(_MOST_STEPS if loss < inf else 0):
            score, factors = self._derivatives(outcome, eta_of(values))
            gram = np.diag(np.append(np.zeros(size), _at_a_floor(score * shares)[1:].sum(axis=1)))
            for slopes, weight in factors:
                gram += ((wide := widened(slopes)) * (weight * shares)) @ wide.T
            pull = widened(score) @ shares
            if not np.isfinite(gram.sum() + pull.sum()):
                break
            sizes = np.sqrt(np.abs(np.diag(gram))) + 1e-100
            step = np.linalg.pinv(gram / np.outer(sizes, sizes), 1e-12) @ (pull / sizes) / sizes
            step *= np.sign(step @ pull)
            if not step @ pull > _TOLERANCE:
                break
            # The shape is on a log scale, where a long step is far from linear.
            step /= max(np.abs(step[size:]).max() / 2, 1.0)
            trials = (values + step / 2**halving for halving in range(_HALVINGS))
            losses = ((self.deviance(outcome, eta_of(trial)) @ shares, trial) for trial in trials)
            if (better := next((pair for pair in losses if pair[0] < loss), None)) is None:
                break
            loss, values = better
        return replace(self, shape=tuple(values[size:].tolist())), values[:size]

    def _laid_out(self, outcome: Outcome, weights: Array) -> Self:
        """With whatever the rows decide that is no parameter."""
        return self


@lru_cache(maxsize=2)
def _null_deviance(family: Shaped, *cells: bytes | None) -> float:
    y, censored, entry, weights = cast(Any, (part and np.frombuffer(part) for part in cells))
    return Likelihood.null_deviance(family, Outcome(y, 1.0, censored, entry), weights)


def _at_a_floor(score: Array) -> Array:
    """The information that a parameter on a log scale gets from a score that sends it to minus
    infinity. Without it, the steps there would be endless.
    """
    is_falling = score.sum(axis=-1, keepdims=True) < 0
    is_falling[0] = False
    return -score * is_falling
