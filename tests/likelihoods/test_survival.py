"""The likelihoods of censored rows, and the estimates from risk sets."""

import numpy as np
import pytest
from scipy import integrate, stats

from srtool.likelihoods import Likelihood, Outcome, family_named
from srtool.likelihoods.concordance import concordance
from srtool.likelihoods.risk_sets import integrated_brier_score, kaplan_meier
from srtool.likelihoods.survival import Hazards

BENT = Hazards(shape=(0.5, -1.0, 0.2), knots=(-0.5, 0.3, 1.0), reference=1.5)


def outcome_of(rows, seed=0, sides=(0, 1), late=False):
    random = np.random.default_rng(seed)
    y = np.ceil(random.exponential(2, rows) * 2) / 2
    entry = np.floor(y * random.uniform(0, 1, rows) * 2) / 2 if late else None
    return Outcome(y, 1.0, random.choice(sides, rows), entry), random


@pytest.mark.parametrize("name", ["hazards", "lognormal", "loglogistic", "censored"])
def test_the_score_is_the_slope_of_the_deviance(name):
    is_limit = name == "censored"
    outcome, random = outcome_of(200, sides=(-1, 0, 1)[not is_limit :], late=not is_limit)
    family, level = family_named(name).with_best_shape(outcome, np.ones(200))
    eta = level + random.normal(0, 0.3, 200), *family.shape
    score = family.score(outcome, eta)
    assert score == pytest.approx(Likelihood.score(family, outcome, eta), abs=1e-5)
    response, weights = family.working(outcome, eta[0])
    assert (response - eta[0]) * weights == pytest.approx(score[0])
    assert family.score(outcome, (level, *family.shape)).mean(axis=1) == pytest.approx(0, abs=1e-3)


def test_a_bent_baseline_is_a_distribution():
    def density(time):
        return np.exp(BENT.log_density(Outcome(np.array([time])), (0.3, *BENT.shape)))[0]

    levels = np.array([0.01, 0.3, 0.6, 0.9, 0.999])
    times = BENT.quantile(levels, (0.3, *BENT.shape))
    assert [integrate.quad(density, 0, t)[0] for t in times] == pytest.approx(levels, abs=1e-6)
    assert BENT.survival(times, 0.3) == pytest.approx(1 - levels)


def test_a_limit_has_the_chance_of_its_tail():
    outcome, truth = Outcome(np.array([1.0, 2, 4]), 1.0, np.array([-1, 0, 1])), stats.norm(2.5, 2)
    found = family_named("censored").log_density(outcome, (2.5, -np.log(2)))
    assert found == pytest.approx([truth.logcdf(1), truth.logpdf(2), truth.logsf(4)])


@pytest.mark.parametrize("late", [False, True])
def test_concordance_counts_the_pairs_at_risk(late):
    (y, _, censored, entry), random = outcome_of(80, late=late)
    risk, counts = random.integers(0, 9, 80), random.integers(1, 4, 80) * 1.0
    outlasts = (y > y[:, None]) | ((y == y[:, None]) & (censored == 1))
    pairs = (censored == 0)[:, None] * outlasts * (entry < y[:, None] if late else 1)
    wins = (1 + np.sign(risk[:, None] - risk)) / 2

    def by_pairs(counts):
        return counts @ (pairs * wins) @ counts / (counts @ pairs @ counts)

    slopes = np.array([by_pairs(counts + 1e-6 * row) - by_pairs(counts) for row in np.eye(80)])
    expected = by_pairs(counts), np.sqrt(counts @ (slopes / 1e-6) ** 2)
    assert concordance(Outcome(y, 1.0, censored, entry), risk, counts) == pytest.approx(expected)


def test_without_censoring_the_estimates_are_plain_shares():
    (y, *_), _ = outcome_of(100)
    share = np.mean(y > 2)
    found = kaplan_meier(Outcome(y), np.ones(100), np.array(2.0))
    assert found == pytest.approx((share, np.sqrt(share * (1 - share) / 100)))
    even = integrated_brier_score(Outcome(y), lambda times: 0.5 + 0 * times, np.ones(100))
    assert even == pytest.approx(0.25)
