import numpy as np
import pytest
from scipy import integrate, stats

from srtool.likelihoods import FAMILIES, Likelihood, Outcome, family_named

MEAN, DISPERSION = np.array([0.2, 0.5, 0.7]), 0.3
REFERENCES = {
    "normal": ([0.1, -1, 2], DISPERSION, stats.norm(MEAN, DISPERSION**0.5)),
    "relative": ([0.1, 1, 2], DISPERSION, stats.gamma(1 / DISPERSION, scale=MEAN * DISPERSION)),
    "count": ([0, 1, 3], 1.0, stats.poisson(MEAN)),
    "binary": ([0, 1, 1], 1.0, stats.bernoulli(MEAN)),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_densities_and_quantiles_are_scipys(name):
    family, (y, dispersion, reference) = family_named(name), REFERENCES[name]
    y, eta = np.array(y, dtype=float), family.predictors(MEAN)
    expected = (getattr(reference, "logpdf", None) or reference.logpmf)(y)
    assert family.log_density(Outcome(y), eta, dispersion) == pytest.approx(expected)
    assert family.cdf(y, eta, dispersion) == pytest.approx(reference.cdf(y))
    for level in (0.03, 0.6, 0.97):
        assert family.quantile(level, eta, dispersion) == pytest.approx(reference.ppf(level))


def test_a_share_of_trials_is_binomial():
    family, trials, yes = family_named("proportion"), np.array([4, 10, 7]), np.array([0, 3, 7])
    found = family.log_density(Outcome(yes / trials, trials), family.predictors(MEAN))
    assert found == pytest.approx(stats.binom.logpmf(yes, trials, MEAN))


def test_an_amounts_density_adds_up_to_its_distribution():
    family = family_named("amount")
    eta = family.predictors(2.0)

    def density(y):
        return np.exp(family.log_density(Outcome(np.array(y)), eta, 1.3))

    below = density(0.0) + integrate.quad(density, 0, 3)[0]
    assert family.cdf(3.0, eta, 1.3) == pytest.approx(below)
    assert family.quantile(below, eta, 1.3) == pytest.approx(3.0)


@pytest.mark.parametrize("name", FAMILIES)
def test_exact_derivatives_match_the_deviance(name):
    family = family_named(name)
    y = np.tile([0.0, 1.0, 2.0, 0.5, 1.0, 3.0], 3)
    y = y[family.admits(y) & ((y % 1 == 0) | (not family.has_classes))]
    outcome = Outcome(y)
    eta = [value + np.linspace(0.1, 0.3, len(y)) for value in family.start(outcome, 1 + 0 * y)]
    numerical = Likelihood.score(family, outcome, eta)
    assert family.score(outcome, eta) == pytest.approx(numerical, abs=1e-5)
    information = family.information(outcome, eta)
    assert information.shape == (len(eta), len(eta), len(y))
    assert information == pytest.approx(information.swapaxes(0, 1), abs=1e-3)
