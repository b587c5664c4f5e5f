"""A mixed model: each group's constants are drawn from one normal, or log-normal, distribution.

Given that distribution's covariance D and the dispersion φ, the constants minimise the deviance
plus `φ·dᵀD⁻¹d` for each group's distance d from the centre. Given the constants, the form is
linearised about them and D moves towards its restricted maximum likelihood, which satisfies
`D·A·D = B`, with `A = Σ (D⁻¹ - D⁻¹·cov(d)·D⁻¹)` and `B = Σ d·dᵀ`. The two steps alternate, as in
Lindstrom and Bates's method. B also gets up to two groups more, of covariance D: an estimate of no
spread at all would make every group's interval too narrow.
"""

from dataclasses import dataclass, replace

import numpy as np

from srtool.inference.arrow import Arrow, Objective, Population, descend, diagonals, inverse, outer

_MOST_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Mixed:
    """`root @ root.T` is D, over the varying constants."""

    objective: Objective
    values: np.ndarray
    root: np.ndarray
    dispersion: float

    @property
    def population(self) -> Population:
        assert self.objective.population is not None
        return self.objective.population

    @property
    def log_volume(self) -> float:
        """What integrating out the groups' values adds to -2·log(likelihood), after Laplace."""
        varies, rates = self.objective.varies, self.population.rates(self.values)
        gram = (self.objective.rows.linearise(self.values)[0] / outer(rates, rates))[:, varies]
        told = self.root.T @ gram[:, :, varies] @ self.root / self.dispersion
        return float(np.linalg.slogdet(told + np.eye(len(self.root)))[1].sum())

    def added_covariance(self, arrow: Arrow) -> np.ndarray:
        """What each group's covariance gains because D is only estimated.

        D's relative error has a variance of about `2/(groups - 1)`. A group's values move with it
        by `own·precision·ΔD·D⁻¹·d`, whose covariance follows from the Wishart distribution.
        """
        population, varies = self.population, self.objective.varies
        distances, rates = population.distances(self.values), population.rates(self.values)
        lever = (arrow.own * rates[:, None, :] @ population.precision)[:, :, varies] @ self.root
        scores = np.linalg.solve(self.root, distances[:, varies].T).T
        shift = np.einsum("gij,gj->gi", lever, scores)
        sizes = (scores**2).sum(axis=1)[:, None, None]
        return (outer(shift, shift) + sizes * lever @ lever.mT) / (len(scores) - 1)

    @property
    def misfit(self) -> float:
        """-2·log(likelihood), but for a constant."""
        loss, rows = self.objective.losses(self.values).sum(), self.objective.rows.counts.sum()
        return float(loss / self.dispersion + rows * np.log(self.dispersion) + self.log_volume)


def fit_mixed(objective: Objective, values: np.ndarray, dispersion: float | None) -> Mixed:
    """Start from each group's `values`. The dispersion is estimated unless it is given."""
    guess, free = _first_guess(objective, values, dispersion), objective.rows.free
    ends = [objective.bounds.ends(values, index, free) for index in range(len(free))]
    is_positive = objective.varies & [low == 0 for low, _ in ends]
    plain = _alternate(_with_logs(guess, is_positive), dispersion)
    centre, spread = plain.population.centre, np.zeros(len(free))
    spread[objective.varies] = np.linalg.norm(plain.root, axis=1)
    # A rate or a volume that varies widely, yet keeps its sign, may well be log-normal too.
    logs = (spread > 0.05 * np.abs(centre)) & (np.mean(plain.values * centre > 0, axis=0) > 0.9)
    if not (logs & ~plain.population.logs).any():
        return plain
    logged = _alternate(_with_logs(plain, logs), dispersion)
    return logged if logged.misfit < plain.misfit else plain


def _with_logs(mixed: Mixed, logs: np.ndarray) -> Mixed:
    """The same start, with further constants log-normal."""
    old, varies = mixed.population, mixed.objective.varies
    new = replace(old, logs=old.logs | (logs & (old.centre != 0)))
    values = np.where(
        new.logs & (mixed.values * old.centre < 1e-4 * old.centre**2), old.centre / 4, mixed.values
    )
    values = np.where(mixed.objective.bounds.hold(values)[:, None], values, old.centre)
    root = mixed.root * (new.rates(old.centre) / old.rates(old.centre))[varies, None]
    # A first guess at the spread can be far too wide for a logarithm.
    root /= np.where(new.logs[varies], np.linalg.norm(root, axis=1).clip(1), 1)[:, None]
    return Mixed(replace(mixed.objective, population=new), values, root, mixed.dispersion)


def _first_guess(objective: Objective, values: np.ndarray, dispersion: float | None) -> Mixed:
    rows, varies = objective.rows, objective.varies
    centre = np.median(values, axis=0)
    noise = dispersion or max(rows.pearson(values) / rows.counts.sum(), rows.rounding)
    gram = np.median(rows.linearise(values)[0], axis=0)
    spread = 1.5 * np.median(np.abs(values - centre), axis=0)
    root = np.diag(np.sqrt(spread**2 + 4 * noise * diagonals(inverse(gram, 0.1)))[varies] + 1e-150)
    population = Population(centre, np.zeros_like(gram), np.zeros(len(centre), dtype=bool))
    guess = _with_precision(Mixed(replace(objective, population=population), values, root, noise))
    # A group of few rows may have fitted itself somewhere absurd.
    central = np.where(varies, centre, values)
    astray = guess.objective.losses(central) < guess.objective.losses(values)
    return replace(guess, values=np.where(astray[:, None], central, values))


def _with_precision(mixed: Mixed) -> Mixed:
    varies, whitening = mixed.objective.varies, np.linalg.inv(mixed.root)
    precision = np.zeros((len(varies), len(varies)))
    precision[np.ix_(varies, varies)] = mixed.dispersion * whitening.T @ whitening
    population = replace(mixed.population, precision=precision)
    objective = replace(mixed.objective, population=population, dispersion=mixed.dispersion)
    return replace(mixed, objective=objective)


def _alternate(mixed: Mixed, dispersion: float | None) -> Mixed:
    rows, varies = mixed.objective.rows, mixed.objective.varies
    settled = False
    for _ in range(_MOST_ROUNDS):
        mixed = _with_precision(mixed)
        objective, values, _ = descend(mixed.objective, mixed.values, 8, 1e-5)
        mixed = replace(mixed, objective=objective, values=values)
        if settled:
            break
        population, (gram, pull) = mixed.population, objective.linearise(values)
        arrow, rates = Arrow(objective, values, gram, pull), population.rates(values)
        loadings = rates[:, :, None] * arrow.loadings - np.diag(population.rates(population.centre))
        posterior = arrow.own * outer(rates, rates) + loadings @ arrow.hub @ loadings.mT
        whitening = np.linalg.inv(mixed.root)
        distances = population.distances(values)[:, varies] @ whitening.T
        posterior = (
            mixed.dispersion
            * whitening
            @ posterior.sum(axis=0)[np.ix_(varies, varies)]
            @ whitening.T
        )
        change = _change(len(values) * np.eye(len(posterior)) - posterior, distances.T @ distances)
        spare = max(rows.counts.sum() - np.sum(gram * arrow.covariance), 0.5)
        noise = dispersion or max(rows.pearson(values) / spare, rows.rounding)
        drift = max(np.abs(change - np.eye(len(change))).max(), abs(noise / mixed.dispersion - 1))
        settled = drift < 3e-3
        mixed = replace(mixed, root=mixed.root @ change, dispersion=noise)
    objective, values, _ = descend(_with_precision(mixed).objective, mixed.values, 40, 1e-9)
    return replace(mixed, objective=objective, values=values)


def _change(told: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The root of the D that solves `D·told·D = seen + extra`, in units where D is now I."""
    half = _power(told, 0.5, 1e-6, np.inf)
    extra = 2 * half @ half @ np.linalg.inv(half @ half + 2 * np.eye(len(told)))
    back = np.linalg.inv(half)
    solution = back @ _power(half @ (seen + extra) @ half, 0.5, 0, np.inf) @ back
    # The plain step is safe but slow; half as long again still converges.
    return _power(solution, 0.75, 0.02, 50)


def _power(matrix: np.ndarray, exponent: float, least: float, most: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix))
    return vectors * np.clip(values, least, most) ** exponent @ vectors.T
