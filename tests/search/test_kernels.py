"""The scoring kernels and the noise filter, each against brute force."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from srtool import SymbolicRegressor
from srtool.fitting.backend import Schedule
from srtool.fitting.cpu import CpuBackend, outputs_of, rows_of
from srtool.fitting.response import Response
from srtool.fitting.tape import ADD, COLUMN, FREE, FROZEN, Batch, pack
from srtool.inference.dependence import (
    NO_FILTER,
    estimate_noise,
    filter_for,
    noise_misfits,
    whitened,
)
from srtool.likelihoods import Outcome, family_named
from srtool.search.compiling import calls, warm_up
from srtool.search.guided.screening import screen
from srtool.search.scoring.kernels import examine

ROWS = 120
GLMS = {
    "normal": sm.families.Gaussian(),
    "count": sm.families.Poisson(),
    "relative": sm.families.Gamma(sm.families.links.Log()),
    "amount": sm.families.Tweedie(var_power=1.5),
    "binary": sm.families.Binomial(),
}


def table(name):
    rng = np.random.default_rng(0)
    columns = np.vstack([np.ones(ROWS), rng.normal(size=(4, ROWS))])
    family = family_named(name)
    mean = family.unlinked(np.array([0.5, 0.6, -0.4, 0.3, 0]) @ columns)
    y = {
        "normal": lambda: rng.normal(mean),
        "count": lambda: rng.poisson(mean),
        "relative": lambda: rng.gamma(5, mean / 5),
        "amount": lambda: rng.gamma(2, mean) * rng.integers(0, 2, ROWS),
        "binary": lambda: rng.binomial(1, mean),
    }[name]()
    return columns, Response(family, Outcome(y.astype(float)), rng.uniform(0.5, 2, ROWS))


def fitted(data, used, filter_=NO_FILTER):
    terms = b"".join(pack(COLUMN, column, FREE, 0.0, 0.0) for column in used)
    batch = Batch.of([terms + pack(ADD, len(used), FROZEN, 1.0, 0.0)])
    (loss,) = data[1].fit(batch, data[0], Schedule(200, tolerance=1e-15), CpuBackend(), filter_)
    return batch[0], loss


def examined(data, nodes, filter_=NO_FILTER, foretells=False):
    columns, response = data
    batch = Batch.of([nodes.tobytes()])
    working = response.working(columns, outputs_of(batch, columns), filter_)
    measures, left_out, seen = examine(nodes, batch.starts, rows_of(working), foretells)
    return *seen[2:], measures[0], left_out[0]


@pytest.mark.parametrize("name", GLMS)
def test_a_fit_under_a_family_is_the_generalised_linear_model(name):
    data = table(name)
    nodes, loss = fitted(data, range(5))
    columns, response = data
    glm = sm.GLM(response.outcome.y, columns.T, GLMS[name], var_weights=response.weights)
    glm = glm.fit(tol=1e-12)
    assert nodes["value"][:-1] == pytest.approx(glm.params, abs=1e-5)
    assert loss == pytest.approx(glm.deviance)


@pytest.mark.parametrize("name", GLMS)
def test_the_left_out_loss_is_that_of_refitting_without_each_row(name):
    (columns, response), outputs = table(name), np.empty(ROWS)
    for row in range(ROWS):
        others = replace(response, weights=response.weights * (np.arange(ROWS) != row))
        outputs[row] = fitted((columns, others), range(3))[0]["value"][:-1] @ columns[:3, row]
    nodes, loss = fitted((columns, response), range(3))
    *_, measures, left_out = examined((columns, response), nodes)
    optimism, tolerance = response.deviance(outputs) - loss, 1e-6 if name == "normal" else 0.1
    assert response.deviance(left_out) - loss == pytest.approx(optimism, rel=tolerance)
    assert measures["leverage"] == pytest.approx(3)


def test_a_constants_worth_is_the_loss_that_deleting_it_adds():
    data = table("normal")
    nodes, loss = fitted(data, range(4))
    added = [fitted(data, [k for k in range(4) if k != gone])[1] - loss for gone in range(4)]
    assert examined(data, nodes)[1][:4] == pytest.approx(added)


def covariance(gaps, lasting, fleeting):
    places = np.concatenate([[0], np.cumsum(gaps[:-1])])
    return lasting * np.exp(-np.abs(places - places[:, None])) + fleeting * np.eye(len(gaps))


def test_the_filter_whitens_by_the_cholesky_factor_of_the_noise():
    gaps, vector = np.random.default_rng(0).exponential(0.3, (2, 50))
    expected = np.linalg.solve(np.linalg.cholesky(covariance(gaps, 0.7, 0.3)), vector)
    assert whitened(vector, filter_for(np.exp(-gaps), 0.7, 0.3)) == pytest.approx(expected)


@pytest.mark.parametrize("lasting", [0.0, 0.8])
def test_screening_gives_the_gain_and_coefficient_of_refitting_with_each_atom(lasting):
    data, gaps = table("normal"), np.full(ROWS, 0.2)
    roots = np.sqrt(data[1].weights)
    filter_ = filter_for(np.exp(-gaps), lasting, 1.0) if lasting else NO_FILTER
    whiten = np.linalg.inv(np.linalg.cholesky(covariance(gaps, lasting, 1.0))) * roots

    def refitted(used):
        return np.linalg.lstsq(whiten @ data[0][used].T, whiten @ data[1].outcome.y)[:2]

    assert fitted(data, [0, 1], filter_)[0]["value"][:-1] == pytest.approx(refitted([0, 1])[0])
    basis = examined(data, fitted(data, [0, 1])[0], filter_)[0]
    atoms = np.arange(2, 5)
    values = np.ascontiguousarray(data[0][atoms].T, np.float32)
    shares, coefficients = screen(roots[None], values, basis, filter_)
    for atom, share, coefficient in zip(atoms, shares[0], coefficients[0], strict=True):
        values, loss = refitted([0, 1, atom])
        assert share == pytest.approx(1 - loss[0] / refitted([0, 1])[1][0], rel=1e-3)
        assert coefficient == pytest.approx(values[-1], rel=1e-3)

    unfitted = fitted(data, range(4))[0]
    unfitted["value"][:-1] = 1.0
    promise = examined(data, unfitted, filter_, foretells=True)[2]["left_out"]
    assert promise == pytest.approx(refitted([0, 1, 2, 3])[1][0] / ROWS)


def test_a_noise_models_misfit_is_its_gaussian_likelihood():
    gaps, residual = np.random.default_rng(0).exponential(0.3, (2, 150))
    shares = np.array([0.3, 0.999])
    for share, misfit in zip(shares, noise_misfits(residual, np.exp(-gaps), shares), strict=True):
        matrix = covariance(gaps, share, 1 - share)
        scale = residual @ np.linalg.solve(matrix, residual) / 150
        assert misfit == pytest.approx(np.linalg.slogdet(scale * matrix)[1])


def test_the_noise_model_finds_a_memory_only_where_there_is_one():
    rng, gaps = np.random.default_rng(0), np.ones(1000)
    shared = np.linalg.cholesky(covariance(gaps / 20, 0.85, 0.15)) @ rng.normal(size=1000)
    assert 10 < estimate_noise(shared, gaps).memory < 40
    assert estimate_noise(rng.normal(size=1000), gaps).filter is NO_FILTER


def test_fits_need_no_kernel_beyond_those_that_are_compiled_first():
    warm_up()
    x = np.random.default_rng(0).uniform(1, 2, (60, 2))
    SymbolicRegressor(effort="quick").fit(x, x[:, 0] > x[:, 1] + np.sin(30 * x[:, 0]))
    for kernel, signature in calls().values():
        assert kernel.signatures == [signature]
