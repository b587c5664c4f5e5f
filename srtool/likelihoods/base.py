"""What every likelihood offers, and what follows from its log density alone.

A likelihood has one or more *parameters*, each with a link. Its methods take `eta`, the sequence of
their *predictors*: each parameter's value on its link's scale, as one number or one for each row.
Leading axes broadcast, so one call can weigh many formulas. A model's formula gives the first
parameter, with the inverse link as its outermost function. The others are the likelihood's
`shape`, unless a fit gives them formulas too.

The *dispersion* scales the variance of a row. It is no parameter here, as it does not move the
others' estimates: a fit finds it from the residuals, unless the family fixes it at 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from srtool.likelihoods import learners
from srtool.likelihoods.links import LINKS

Array = np.ndarray
Predictors = Sequence[Any]

FAMILIES: dict[str, type["Likelihood"]] = {}
# Of central differences on a link's scale, whose unit is about one standard deviation or less.
_STEP = 1e-4
# A row that tells next to nothing would otherwise get an endless working response.
_LEAST_INFORMATION = 1e-12


class Outcome(NamedTuple):
    """What was observed of the target, for each row.

    `precision` divides a row's dispersion: its exposure, its trials, or one over its squared error
    bar. `censored` is 1 where the true value lies above `y`, and -1 where it lies below. A row
    could only be observed because its value exceeds its `entry`.
    """

    y: Array
    precision: Any = 1.0
    censored: Array | None = None
    entry: Array | None = None


class Working(NamedTuple):
    """Least squares of the `response` with these `weights` is one step of Fisher scoring."""

    response: Array
    weights: Array


class Prediction(NamedTuple):
    """What a formula or a baseline gives for some rows, and the family with the shape it fitted."""

    family: "Likelihood"
    values: Array


@dataclass(frozen=True)
class Likelihood(ABC):
    """A family of distributions for the target, with the link of its first parameter.

    A subclass needs a `name`, `log_density`, `cdf`, `quantile`, `mean` and `start`. It may replace
    the numerical `score` and `information` by exact ones.

    Attributes
    ----------
    link : str
        One of `LINKS`. It is apart from the family: a rate may have relative errors, and no
        exponential around it.
    shape : tuple of float
        The parameters after the first, on their links' scales.
    """

    link: str = "identity"
    shape: tuple[float, ...] = ()

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    meaning: ClassVar[str]
    # The least and greatest value of a target, and the same in words.
    support: ClassVar[tuple[float, float]] = (-inf, inf)
    demand: ClassVar[str] = "numbers"
    has_dispersion: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    # Whether the target is the time to an event, and the formula a risk.
    has_events: ClassVar[bool] = False
    # Whether the formula's intercept stands in for one of the shape's parameters.
    needs_intercept: ClassVar[bool] = False
    # Whether the deviance is a squared error, so that one least-squares fit is the whole fit.
    is_quadratic: ClassVar[bool] = False
    # Whether a formula's value estimates the target. If not, it has no prediction interval from
    # held-out errors, and the share that it has `explained` stands in for its R².
    estimates_target: ClassVar[bool] = True
    # If not, and it has a `ratio`, that is the exponential of this times a change in the value.
    ratio_sign: ClassVar[int] = 1
    # The scale of `model.intervals` on which errors are of even size, and whether they are whole.
    even_scale: ClassVar[str] = "identity"
    is_whole: ClassVar[bool] = False
    # Whether a typed sum is as likely to mean the mean itself as the predictor.
    has_open_link: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @abstractmethod
    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        """Of each row, with all its constants, so that families can be compared."""

    @abstractmethod
    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        """The chance of a value up to `y`. The dispersion is already over the row's precision."""

    @abstractmethod
    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        """The inverse of `cdf`."""

    @abstractmethod
    def mean(self, eta: Predictors) -> Array:
        """Of the target."""

    @abstractmethod
    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        """A number for each parameter, near the best for a model with no inputs."""

    @property
    def parameters(self) -> tuple[str, ...]:
        """Their names, in the order of `eta`."""
        return ("mean",)

    @property
    def ratio(self) -> str | None:
        """What the exponential of a coefficient is called, if effects are ratios."""
        logged = "rate ratio" if self.is_whole else "ratio of means"
        return {"logit": "odds ratio", "log": logged}.get(self.link)

    def for_effects(self) -> "Likelihood":
        """The likelihood under which an input's effect is given."""
        return self.with_link(self.usual_link)

    def deviance(self, outcome: Outcome, eta: Predictors) -> Array:
        """Minus twice the log density of each row, up to a constant, at a dispersion and precision
        of 1. It is infinite where the predictors are impossible.
        """
        with np.errstate(all="ignore"):
            deviance = -2 * self.log_density(outcome._replace(precision=1.0), eta)
        return np.where(np.isnan(deviance), inf, deviance)

    def score(self, outcome: Outcome, eta: Predictors) -> Array:
        """The slope of minus half the deviance in each predictor: parameters by rows."""

        def slope(k: int) -> Array:
            below, above = (self.deviance(outcome, _moved(eta, k, s)) for s in (-_STEP, _STEP))
            return (below - above) / (4 * _STEP)

        return np.array([slope(k) for k in range(len(eta))])

    def information(self, outcome: Outcome, eta: Predictors) -> Array:
        """Minus the slope of the score, observed or expected: parameters by parameters by rows."""

        def slope(k: int) -> Array:
            below, above = (self.score(outcome, _moved(eta, k, s)) for s in (-_STEP, _STEP))
            return (below - above) / (2 * _STEP)

        return np.array([slope(k) for k in range(len(eta))])

    def factored_information(self, eta: Predictors) -> tuple[Array, Array] | None:
        """d and v, as parameters by rows, if each row's information is `diag(d) - v·vᵀ`. With many
        parameters that saves most of a fit's work.
        """
        return None

    def working(self, outcome: Outcome, linked: Array) -> Working:
        """For the first predictor, with the others held at the `shape`.

        A family whose log density is not concave in it must give positive weights of its own.
        """
        below, at, above = (
            self.deviance(outcome, (linked + step, *self.shape)) for step in (-_STEP, 0, _STEP)
        )
        with np.errstate(all="ignore"):
            weights = np.fmax((below - 2 * at + above) / (2 * _STEP**2), _LEAST_INFORMATION)
            return Working(linked + (below - above) / (4 * _STEP) / weights, weights)

    def variance(self, mean: Any) -> Array:
        """How the target's variance goes with a formula's value, up to a factor."""
        return np.ones_like(mean, dtype=float)

    def standard_units(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        """An origin and a unit in which the target is of about unit size. The family must look the
        same in them, but for its `shape`.
        """
        return 0.0, 1.0

    def rescaled(self, factor: float) -> Self:
        """With the `shape` that suits the target times this factor."""
        return self

    def restated(self, other: Self, linked: Array) -> Array | None:
        """The predictor that means, under this shape, what `linked` means under the other's. None
        if that is near enough to itself.
        """
        return None

    def rivals(self, outcome: Outcome, weights: Array, linked: Array) -> list["Likelihood"]:
        """Other families that deserve a search of their own, given what one under this found."""
        return []

    def least_deviance(self, outcome: Outcome) -> Any:
        """A floor under each row's deviance, while the `shape` is held."""
        return 0.0

    def objection(self, y: Array) -> str | None:
        """What every value must be, if some are not."""
        return None if self.admits(y).all() else self.demand

    def admits(self, y: Array) -> Array:
        return (self.support[0] <= y) & (y <= self.support[1])

    def is_tallied(self, outcome: Outcome) -> bool:
        """Whether the target counts events, for which theory gives a dispersion of 1."""
        return False

    def with_link(self, link: str) -> Self:
        return replace(self, link=link)

    @property
    def usual_link(self) -> str:
        return type(self).link

    def linked(self, prediction: Any) -> Any:
        """A formula's value on the link's scale."""
        with np.errstate(all="ignore"):
            return LINKS[self.link].of(prediction)

    def unlinked(self, linked: Any) -> Any:
        with np.errstate(all="ignore"):
            return LINKS[self.link].inverse(linked)

    def predictors(self, prediction: Any) -> Predictors:
        """The `eta` that a formula's value stands for."""
        return self.linked(prediction), *self.shape

    def losses(self, outcome: Outcome, prediction: Any) -> Array:
        """Each row's deviance, given a formula's value."""
        return self.deviance(outcome, self.predictors(prediction))

    def with_best_shape(
        self, outcome: Outcome, weights: Array, linked: Any = None
    ) -> tuple[Self, float]:
        """The likeliest `shape` beside a first predictor, and the shift that this should get.

        Without one, the shift is the first predictor of the model with no inputs.
        """
        from scipy.optimize import minimize

        def loss(values: Array) -> tuple[float, Array]:
            eta = (values[0] + (0.0 if linked is None else linked), *values[1:])
            with np.errstate(all="ignore"):
                slopes = -2 * np.nan_to_num(self.score(outcome, eta)) @ shares
            return min(float(self.deviance(outcome, eta) @ shares), 1e10), slopes

        shares = weights / weights.sum()
        first = self.start(outcome, weights) if linked is None else (0.0, *self.shape)
        shift, *shape = minimize(loss, np.array(first), jac=True, method="BFGS").x.tolist()
        return replace(self, shape=tuple(shape)), shift

    def explained(self, outcome: Outcome, prediction: Array, weights: Array) -> float:
        """The share of what a constant leaves that a formula removes. Here it is Cox and Snell's
        R², which is the usual one for normal errors.
        """
        deviance = np.average(self.losses(outcome, prediction), weights=weights)
        return float(self.share_removed(deviance, self.null_deviance(outcome, weights)))

    def null_deviance(self, outcome: Outcome, weights: Array) -> float:
        """The mean deviance of the model with no inputs."""
        null, level = self.with_best_shape(outcome, weights)
        return float(np.average(null.deviance(outcome, (level, *null.shape)), weights=weights))

    def share_removed(self, deviance: Any, null: float) -> Any:
        """What is `explained`, from the mean deviance of a formula and of a constant."""
        with np.errstate(over="ignore"):
            return -np.expm1(deviance - null)

    def measures(self, outcome: Outcome, prediction: Array, weights: Array) -> dict[str, float]:
        """The further scores that this family is known by. Validation takes them in each fold and
        averages them, leaving out any NaN.
        """
        return {}

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        """The usual models by name, fitted to some rows, with their predictions for `new` ones.

        The inputs are standardised, and the weights count rows.
        """
        rows = x, outcome.y, weights, new
        return {
            "linear regression": Prediction(self, learners.least_squares(*rows)),
            learners.BOOSTING: Prediction(self, learners.boosted("squared_error", *rows)),
        }


def _moved(eta: Predictors, position: int, step: float) -> Predictors:
    return [value + step if k == position else value for k, value in enumerate(eta)]
