"""A fitted model: its constants, their covariance, and how well it accounts for the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, stdtrit

from srtool.formula.formula import Formula
from srtool.inference.arrow import Arrow, Objective
from srtool.inference.covariance import Covariance, covariance_of, root_of
from srtool.inference.evidence import occam
from srtool.inference.mixed import Mixed
from srtool.inference.rows import GroupRows
from srtool.inference.wald import Wald, delta_errors
from srtool.likelihoods import Likelihood

Array = np.ndarray

# Counts keep the dispersion of 1 that theory gives them, unless theirs would be this unlikely.
_OVERDISPERSED = 0.001


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit` returns. Each figure is worked out when it is first asked for.

    The constants are in the order of the `Spec`. Errors take the predictors' form as given.

    Attributes
    ----------
    values : ndarray
        Groups by constants, with the groups in the order of their codes. Without groups, one row.
    mixed : Mixed or None
        The distribution of the groups' values, if they are pooled.

    Examples
    --------
    >>> found = fit(Spec(formula), problem)  # doctest: +SKIP
    >>> ratio, error = found.delta(lambda constants: constants[0] / constants[1])  # doctest: +SKIP
    """

    objective: Objective
    values: Array
    given_dispersion: float | None = None
    order: int | None = None
    mixed: Mixed | None = None

    @property
    def rows(self) -> GroupRows:
        return self.objective.rows

    @property
    def varies(self) -> Array:
        """Which constants have a value for each group."""
        return self.objective.varies & (len(self.rows) > 1)

    @cached_property
    def constants(self) -> Array:
        """Of those that vary by group, the centre."""
        centre = self.values.mean(axis=0) if self.mixed is None else self.mixed.population.centre
        return np.where(self.varies, centre, self.values[0])

    @property
    def formulas(self) -> list[Formula]:
        """Each predictor that is a formula, with its `constants`. Those of the shape come last."""
        predictors = self.rows.predictors
        ends = np.cumsum([len(predictor.constants) for predictor in predictors])
        pairs = zip(predictors, np.split(self.constants, ends[:-1]), strict=True)
        return [each.with_values(own) for each, own in pairs if isinstance(each, Formula)]

    @cached_property
    def likelihood(self) -> Likelihood:
        """With its fitted shape. A parameter that differs between rows is at its average."""
        family = self.rows.problem.family
        if len(family.parameters) == 1:
            return family
        return replace(family, shape=tuple(float(np.mean(e)) for e in self.eta[1:]))

    @cached_property
    def eta(self) -> list[Array]:
        """Each parameter on its link's scale, for the rows as they are sorted by group."""
        return self.rows.eta(self.values)

    @cached_property
    def loss(self) -> float:
        """The deviance, plus what priors add to it."""
        return float(self.objective.losses(self.values).sum())

    @cached_property
    def arrow(self) -> Arrow:
        return Arrow(self.objective, self.values, *self.objective.linearise(self.values))

    @cached_property
    def information(self) -> Array:
        """Each group's, from its rows alone, at a dispersion of 1."""
        return self.rows.linearise(self.values)[0]

    @cached_property
    def effective_df(self) -> float:
        """How many constants the rows pay for. One that a prior holds counts for less."""
        objective = self.objective
        if objective.population is None and objective.prior is None:
            return float(objective.shared.sum() + objective.varies.sum() * len(self.rows))
        return float(np.sum(self.information * self.arrow.covariance))

    @property
    def residual_df(self) -> float:
        return float(self.rows.counts.sum()) - self.effective_df

    @cached_property
    def residuals(self) -> Array:
        """Pearson's, for the rows as they are sorted by group."""
        return self.rows.residuals(self.values)

    @property
    def pearson(self) -> float:
        return float(self.residuals @ self.residuals)

    @cached_property
    def known_dispersion(self) -> float | None:
        """None if it is estimated."""
        family = self.rows.problem.family
        if self.given_dispersion is not None or not family.has_dispersion:
            return self.given_dispersion or 1.0
        if self.mixed is not None or not family.is_tallied(self.rows.outcome):
            return None
        spare = self.residual_df
        return 1.0 if spare <= 0 or chdtrc(spare, self.pearson) > _OVERDISPERSED else None

    @property
    def dispersion(self) -> float:
        """NaN if no rows are left over to show it."""
        if self.mixed is not None:
            return self.mixed.dispersion
        if self.known_dispersion:
            return self.known_dispersion
        return self.pearson / self.residual_df if self.residual_df > 0 else np.nan

    @cached_property
    def errors(self) -> Covariance:
        """Of each group's constants."""
        return covariance_of(self)

    @cached_property
    def root(self) -> Array:
        """Its product with its transpose is the `covariance`."""
        roots, varies = self.errors.roots, self.varies
        if not varies.any():
            return roots[0]
        if self.mixed is not None:
            return root_of(self.arrow.hub * self.dispersion)
        shared = roots[0] @ roots[0].T * np.outer(~varies, ~varies)
        return root_of(self.between_groups / len(self.rows) + shared)

    @property
    def covariance(self) -> Array:
        """Of the `constants`."""
        return self.root @ self.root.T

    @cached_property
    def between_groups(self) -> Array:
        """The covariance of the groups' own constants."""
        centre, varies = self.constants, self.varies
        if self.mixed is None:
            return (self.values - centre).T @ (self.values - centre) / max(len(self.rows) - 1, 1)
        between = np.zeros((len(centre), len(centre)))
        between[np.ix_(varies, varies)] = self.mixed.root @ self.mixed.root.T
        scales = np.where(self.mixed.population.logs, centre, 1.0)
        return between * np.outer(scales, scales)

    @cached_property
    def standard_errors(self) -> Array:
        """0 for a frozen constant, and NaN for one that others can make up for."""
        known = self.errors.determined.all(axis=0)
        return np.where(known, np.linalg.norm(self.root, axis=1), np.nan)

    @property
    def df(self) -> float:
        """The degrees of freedom of the `standard_errors`."""
        return float(max(len(self.rows) - 1, 1) if self.varies.any() else self.errors.df)

    def critical_value(self, level: float = 0.95) -> float:
        """How many standard errors an interval at `level` reaches to each side."""
        return float(stdtrit(self.df, (1 + level) / 2))

    def intervals(self, level: float = 0.95) -> tuple[Array, Array]:
        """Wald's, of the `constants`. `intervals.estimates` refines them by their profiles."""
        margin = self.critical_value(level) * self.standard_errors
        return self.constants - margin, self.constants + margin

    def delta(self, statistic: Callable[[Array], Array]) -> tuple[Array, Array]:
        """A smooth function of the `constants`, and its standard errors by the delta method."""
        value = np.asarray(statistic(self.constants), dtype=float)
        return value, delta_errors(statistic, self.constants, self.root)

    def wald(self, formula: Formula) -> Wald:
        """For the formula whose constants come first."""
        size = formula.size
        return Wald(formula.with_values(self.constants[:size]), self.root[:size], self.df)

    @cached_property
    def log_likelihood(self) -> float:
        """Of independent rows, at the likeliest dispersion. Pooled values are integrated out."""
        rows, objective = self.rows, replace(self.objective, prior=None, is_penalised=False)
        loss, count = float(objective.losses(self.values).sum()), float(rows.counts.sum())
        if not loss < np.inf:
            return -np.inf
        # An exact fit gains nothing from its last digits.
        dispersion = self.known_dispersion or max(loss / count, rows.rounding)
        misfit = loss / dispersion if self.known_dispersion else count
        misfit += (self.mixed.log_volume if self.mixed else 0) - self._deviance / dispersion
        density = rows.problem.family.log_density(rows.outcome, self.eta, dispersion)
        return float(rows.counts @ density - misfit / 2)

    @property
    def _deviance(self) -> float:
        return float(self.rows.losses(self.values).sum())

    @property
    def n_parameters(self) -> float:
        """Of the likelihood: pooled groups have their covariance in place of their values."""
        varying, counted = int(self.varies.sum()), self.effective_df
        if self.mixed is not None:
            counted = self.rows.free.sum() + varying * (varying + 1) / 2
        return float(counted) + (self.known_dispersion is None)

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's approximation, at the unbiased dispersion. A varying constant's centre is
        priced as a shared constant is, and each group's value by the spread about that centre.
        """
        rows, prior, free, varies = self.rows, self.objective.prior, self.rows.free, self.varies
        count, evidence = float(rows.counts.sum()), self.log_likelihood
        if self.known_dispersion is None:
            if self.residual_df <= 0:
                return -np.inf
            evidence -= (count * np.log(count / self.residual_df) - self.effective_df) / 2
        information = self.information / max(self.dispersion, rows.rounding)
        widths, told = self.constants, np.full(len(free), count)
        if prior is not None:
            evidence -= np.sum(((widths - prior.mean) / prior.sd)[free] ** 2) / 2
            widths, told = np.where(np.isinf(prior.sd), [widths, told], [prior.sd, 0 * told])
        price = occam(widths[free], root_of(information.sum(axis=0))[free].T, told[free])
        if varies.any() and self.mixed is None:  # pooled values are integrated out already
            spread = np.sqrt(np.diag(self.between_groups))[varies]
            own = root_of(information[:, varies][:, :, varies]).mT
            price += occam(spread, own, rows.sums(rows.counts)[:, None, None]) * (1 - 1 / len(rows))
        return float(evidence - price) if np.isfinite(evidence) else -np.inf
