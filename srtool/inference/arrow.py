"""Fisher scoring with Levenberg and Marquardt's damping, by group and within linear bounds.

A constant that *varies* has a value in each group, and the others are *shared*. Groups meet only
through the shared constants and through the centre of their population, so the normal equations
are shaped like an arrow: `[[A, C], [Cᵀ, M]]`, with one small block of A for each group. Eliminating
those leaves `S = M - Σ CᵀA⁻¹C`, and the cost is linear in the groups. All blocks span every
constant, and are zero where a constant takes no part.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srtool.formula.expression import Node
from srtool.inference.bounds import Bounds
from srtool.inference.predictors import at_constants
from srtool.inference.rows import GroupRows, finite
from srtool.inference.spec import Prior

RIDGE = 1e-13
# Of central differences, as a share of a standard error.
_NUDGE = 1e-4
# A bound that a step would cross acts as an observation this many times as precise as the rows.
_STIFFNESS = 1e8
# The damping to start with, and that at which no step is left to take.
_DAMPING, _MOST_DAMPING = 1e-4, 1e7
# Settled groups are set aside once their rows cost more than that does.
_IDLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Population:
    """Adds `dᵀ·precision·d` to each group's loss, where d is its distance from the centre: a
    difference, or for the constants in `logs` the logarithm of a ratio.
    """

    centre: np.ndarray
    precision: np.ndarray
    logs: np.ndarray

    def distances(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(self.logs, np.log(values / self.centre), values - self.centre)

    def rates(self, values: np.ndarray) -> np.ndarray:
        """The slope of the distance in each value."""
        return 1 / np.where(self.logs & (values != 0), values, 1.0)


@dataclass(frozen=True, eq=False)
class Spring:
    """Adds `stiffness·(quantity - target)²` to each group's loss, to trace a profile. A group's
    quantity is the one of the `quantities` at its position in `pulled`.
    """

    quantities: Sequence[Node]
    pulled: np.ndarray
    target: np.ndarray
    stiffness: np.ndarray

    def at(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's quantity, and its slopes."""
        value, slopes = np.empty(len(values)), np.empty(values.shape)
        for position, quantity in enumerate(self.quantities):
            own = self.pulled == position
            value[own], slopes[own] = at_constants(quantity, values[own])
        return value, slopes

    def only(self, kept: np.ndarray) -> "Spring":
        return Spring(self.quantities, self.pulled[kept], self.target[kept], self.stiffness[kept])


@dataclass(frozen=True, eq=False)
class Objective:
    """The deviance, plus what priors add to it at this `dispersion`.

    If it `is_penalised`, it loses the log determinant of the information, after Firth.
    """

    rows: GroupRows
    varies: np.ndarray
    bounds: Bounds
    prior: Prior | None = None
    dispersion: float = 1.0
    population: Population | None = None
    spring: Spring | None = None
    is_penalised: bool = False

    @cached_property
    def shared(self) -> np.ndarray:
        return self.rows.free & ~self.varies

    @cached_property
    def is_coupled(self) -> bool:
        return self.population is not None or bool(self.shared.any())

    @cached_property
    def prior_precision(self) -> np.ndarray:
        return self.rows.free * (self.dispersion / self.prior.sd**2 if self.prior else 0.0)

    @cached_property
    def _prior_share(self) -> np.ndarray:
        """The groups divide a shared constant's prior among them."""
        return self.prior_precision / np.where(self.varies, 1, len(self.rows))

    @np.errstate(all="ignore")
    def losses(self, values: np.ndarray) -> np.ndarray:
        losses = self.rows.losses(values)
        if self.prior is not None:
            losses += (values - self.prior.mean) ** 2 @ self._prior_share
        if self.is_penalised:
            losses -= self._log_information(values)
        if self.population is not None:
            distances = self.population.distances(values)
            losses += (distances @ self.population.precision * distances).sum(axis=1)
        if self.spring is not None:
            stretch = self.spring.at(values)[0] - self.spring.target
            losses += self.spring.stiffness * stretch**2
        losses[np.isnan(losses) | ~self.bounds.hold(values)] = np.inf
        return losses

    def linearise(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gram, pull = self.rows.linearise(values)
        if self.prior is not None:
            gram += np.diag(self._prior_share)
            pull += (self.prior.mean - values) * self._prior_share
        if self.is_penalised:
            pull += self._penalty_slopes(values, gram)
        if self.spring is not None:
            value, slopes = self.spring.at(values)
            stiffness, slopes = self.spring.stiffness, finite(slopes * self.rows.free)
            gram += stiffness[:, None, None] * outer(slopes, slopes)
            pull += finite(stiffness * (self.spring.target - value))[:, None] * slopes
        return gram, pull

    def _arrow(self, values: np.ndarray, gram: np.ndarray) -> "Arrow":
        # The ridge keeps a constant that others can make up for from deciding the determinant.
        return Arrow(self, values, gram, np.zeros(values.shape), 1e-9, 1e-9)

    def _log_information(self, values: np.ndarray) -> np.ndarray:
        """Each group's share of the log determinant. Pooled values are held by their population."""
        arrow = self._arrow(values, self.rows.linearise(values)[0])
        is_own = self.varies & (self.population is None)
        own, hub = (
            np.linalg.slogdet(covariance[..., part, :][..., part])[1]
            for covariance, part in ((arrow.own, is_own), (arrow.hub, self.rows.free & ~is_own))
        )
        # Where nothing is known of a constant, its variance is left at 0.
        return np.nan_to_num(-own - hub / len(values), nan=-np.inf, posinf=-np.inf)

    @np.errstate(all="ignore")
    def _penalty_slopes(self, values: np.ndarray, gram: np.ndarray) -> np.ndarray:
        """Half those of the log determinant: the trace of the covariance times `gram`'s slope."""
        arrow, slopes = self._arrow(values, gram), np.zeros(values.shape)
        covariance = arrow.covariance - (0 if self.population is None else arrow.own)
        nudges = _NUDGE * finite(diagonals(gram).max(axis=0) ** -0.5)
        for index in np.flatnonzero(nudges):
            nudge = nudges * (np.arange(len(nudges)) == index)
            rise = self.rows.linearise(values + nudge)[0] - self.rows.linearise(values - nudge)[0]
            slopes[:, index] = (covariance * rise).sum(axis=(1, 2)) / (4 * nudges[index])
        return finite(slopes)


class Arrow:
    """The normal equations, with each group's own constants eliminated.

    The *hub* is the shared constants and the population's centre. In units of the dispersion, its
    covariance is `hub`. A group's constants are `loadings @ hub`, plus noise of covariance `own`.
    """

    def __init__(
        self,
        objective: Objective,
        values: np.ndarray,
        gram: np.ndarray,
        pull: np.ndarray,
        damping: np.ndarray | float = 0.0,
        hub_damping: float = 0.0,
    ) -> None:
        varies, shared, population = objective.varies, objective.shared, objective.population
        if not objective.is_coupled:
            self.own, self._own_pull = inverse(gram, damping), pull
            self.hub, self.hub_step = np.zeros(gram.shape[1:]), np.zeros(len(varies))
            self.loadings = np.zeros((1, *self.hub.shape))
            return
        own, cross = gram * np.outer(varies, varies), gram * np.outer(varies, shared)
        hub = gram.sum(axis=0) * np.outer(shared, shared)
        self._own_pull, hub_pull = pull * varies, pull.sum(axis=0) * shared
        if population is not None:
            rates, centre_rates = population.rates(values), population.rates(population.centre)
            force = np.nan_to_num(population.distances(values)) @ population.precision
            own = own + population.precision * outer(rates, rates)
            cross = cross - population.precision * outer(rates, centre_rates)
            hub = hub + len(values) * population.precision * outer(centre_rates, centre_rates)
            self._own_pull = self._own_pull - rates * force
            hub_pull = hub_pull + centre_rates * force.sum(axis=0)
        self.own = inverse(own, damping)
        lever = self.own @ cross
        self.hub = inverse(hub - np.einsum("gij,gik->jk", cross, lever), hub_damping)
        self.loadings = np.diag(shared) - lever
        self.hub_step = self.hub @ (hub_pull - np.einsum("gij,gi->j", lever, self._own_pull))

    @cached_property
    def step(self) -> np.ndarray:
        return (self.own @ self._own_pull[:, :, None])[:, :, 0] + self.loadings @ self.hub_step

    @property
    def covariance(self) -> np.ndarray:
        """Of each group's constants."""
        if not self.hub.any():
            return self.own
        return self.own + self.loadings @ self.hub @ self.loadings.mT


def outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., :, None] * second[..., None, :]


def diagonals(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def inverse(matrices: np.ndarray, damping: np.ndarray | float = 0.0) -> np.ndarray:
    """Of each matrix with its diagonal raised by the share `damping`. Empty rows stay empty."""
    with np.errstate(all="ignore"):
        scales = finite(np.abs(diagonals(matrices)) ** -0.5)
        scaling = outer(scales, scales)
        ridge = (np.asarray(damping) + RIDGE)[..., None, None] * np.eye(scales.shape[-1])
        scaled = finite(matrices * scaling).clip(-1, 1) + ridge
        try:
            return finite(np.linalg.inv(scaled) * scaling)
        except np.linalg.LinAlgError:  # an observed information need not be positive
            return finite(np.linalg.pinv(scaled) * scaling)


@np.errstate(all="ignore")
def descend(
    objective: Objective, values: np.ndarray, steps: int = 200, tolerance: float = 1e-10
) -> tuple[Objective, np.ndarray, np.ndarray]:
    """The objective with its population's centre fitted, the values, and each group's loss.

    Each group has its own damping and may refuse its own step, so a hard one holds up no other.
    """
    if objective.is_coupled:
        return _together(objective, values, steps, tolerance)
    return objective, *_apart(objective, values, np.full(len(values), _DAMPING), steps, tolerance)


def _apart(
    objective: Objective, values: np.ndarray, damping: np.ndarray, steps: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    rows, losses = objective.rows, objective.losses(values)
    settled, helps = np.zeros(len(values), dtype=bool), np.ones(len(values), dtype=bool)
    exact = 1e-3 * rows.rounding * rows.sizes
    for done in range(1, steps + 1):
        if helps.any():
            gram, pull = objective.linearise(values)
        step = _bounded_step(objective, values, gram, pull, damping, 0.0)[1]
        reached = objective.losses(values + step)
        gain = np.fmin(np.abs(losses - reached), np.abs((step * pull).sum(axis=1)))
        is_small = (gain <= tolerance * np.abs(losses)) & (losses < np.inf) & (damping <= 1e-3)
        helps = reached < losses
        values, losses = np.where(helps[:, None], values + step, values), np.fmin(losses, reached)
        settled |= is_small | (damping > _MOST_DAMPING) | (np.abs(losses) <= exact)
        if settled.all():
            break
        damping = np.maximum(np.where(helps, damping / 6, damping * 12), 1e-12).clip(max=1e8)
        if settled.mean() >= 0.5 and settled @ rows.sizes > _IDLE_ROWS:
            going, spring = ~settled, objective.spring
            rest = replace(objective, rows=rows.only(going), spring=spring and spring.only(going))
            ends = _apart(rest, values[going], damping[going], steps - done, tolerance)
            values[going], losses[going] = ends
            break
    return values, losses


def _together(
    objective: Objective, values: np.ndarray, steps: int, tolerance: float
) -> tuple[Objective, np.ndarray, np.ndarray]:
    losses, moved = objective.losses(values), True
    damping, hub_damping = np.full(len(values), _DAMPING), _DAMPING
    exact = 1e-3 * objective.rows.rounding * objective.rows.sizes.sum()
    for _ in range(steps):
        if moved:
            gram, pull = objective.linearise(values)
        arrow, step = _bounded_step(objective, values, gram, pull, damping, hub_damping)
        trial, stayed = (
            _with_centre_moved(objective, arrow.hub_step),
            values + step * objective.shared,
        )
        stayed_losses, stepped_losses = trial.losses(stayed), trial.losses(values + step)
        helps, reached = stepped_losses < stayed_losses, np.minimum(stepped_losses, stayed_losses)
        if objective.is_penalised:  # a group's share of the penalty moves with the others
            helps, reached = np.full(len(values), True), stepped_losses
        lost, was_lost = np.isinf(reached), np.isinf(losses)
        gain, least = np.sum((losses - reached)[~was_lost]), tolerance * abs(losses.sum())
        moved = bool(gain > 0 or (gain > -np.inf and lost.sum() < was_lost.sum()))
        is_small = abs(losses.sum() - stepped_losses.sum()) <= least or (moved and gain <= least)
        if moved:
            objective, losses = trial, reached
            values = np.where(helps[:, None], values + step, stayed)
        is_settled = is_small and least < np.inf and hub_damping <= 1e-3
        if is_settled or hub_damping > _MOST_DAMPING or abs(losses.sum()) <= exact:
            break
        damping = np.clip(np.where(helps & moved, damping / 6, damping * 12), 1e-12, 1e8)
        hub_damping = max(hub_damping / 6, 1e-12) if moved else max(hub_damping * 12, 1e-6)
        # A group that is at its optimum refuses steps too, and must still follow the hub.
        damping[np.abs(stepped_losses - stayed_losses) < 1e-6 * np.abs(reached)] = 1e-6
    return objective, values, losses


def _with_centre_moved(objective: Objective, step: np.ndarray) -> Objective:
    if (population := objective.population) is None:
        return objective
    return replace(objective, population=replace(population, centre=population.centre + step))


def _bounded_step(
    objective: Objective,
    values: np.ndarray,
    gram: np.ndarray,
    pull: np.ndarray,
    damping: np.ndarray,
    hub_damping: float,
) -> tuple[Arrow, np.ndarray]:
    """A step that would cross a bound is solved again, to stop just short of it: a form often has
    no value on the bound itself. From outside, the step leads just inside.
    """
    arrow = Arrow(objective, values, gram, pull, damping, hub_damping)
    if not len(objective.bounds.limits) or objective.bounds.hold(values + arrow.step).all():
        return arrow, arrow.step
    normals = objective.bounds.matrix * objective.rows.free
    slack, held = objective.bounds.slack(values), np.zeros((len(values), len(normals)), dtype=bool)
    # Damping goes in first, or the stiff terms would multiply it.
    dampings = np.where(objective.varies, damping[:, None], hub_damping)
    gram = gram + np.eye(len(dampings.T)) * (dampings * diagonals(gram))[:, None]
    while True:
        step = arrow.step
        overshoot = -(slack + step @ normals.T)
        crossing = (overshoot > 0) & ~held
        if not crossing.any():
            return arrow, step
        # One bound at a time, the first that the step meets: it may spare the others.
        reached_at = np.where(crossing, slack / (slack + overshoot), np.inf)
        crossing &= np.arange(len(normals)) == reached_at.argmin(axis=1)[:, None]
        curvature = np.where(objective.varies, diagonals(gram), diagonals(gram).sum(axis=0))
        stiffness = crossing * _STIFFNESS / ((1 / np.maximum(curvature, 1e-200)) @ normals.T**2)
        stiffness = np.nan_to_num(stiffness)
        wanted = np.maximum(0.01 * np.abs(slack), np.minimum(slack, 1e-6 * overshoot)) - slack
        gram = gram + np.einsum("gb,bi,bj->gij", stiffness, normals, normals)
        pull = pull + np.nan_to_num(stiffness * wanted) @ normals
        held |= crossing
        arrow = Arrow(objective, values, gram, pull)
