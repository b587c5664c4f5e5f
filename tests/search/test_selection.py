"""Which terms a noisy table gets, and how far their constants are shrunk."""

import numpy as np
import pytest

from srtool import SymbolicRegressor
from srtool.columns import Column
from srtool.fitting.backend import Schedule
from srtool.fitting.opening import open_backend
from srtool.fitting.problem import Problem
from srtool.formula.expression import Input, Power, Product, Ref
from srtool.formula.formula import Constant, Formula
from srtool.search.finish.shrinkage import shrunk
from srtool.search.finish.snapping import snapped
from srtool.search.scoring.candidate import Proposal
from srtool.search.scoring.judge import Judge
from srtool.search.settings import Settings
from srtool.search.space.ridge import is_diffuse, likeliest_ridge
from srtool.search.space.structure import Apply, Term
from srtool.search.space.workspace import Workspace


def fitted(x, y, terms_of):
    columns = tuple(Column(f"x{k}") for k in range(x.shape[1]))
    workspace = Workspace(Problem(columns, x, y), Settings())
    judge, schedule = Judge(workspace, open_backend("cpu")), Schedule(steps=30)
    proposal = Proposal(terms_of(workspace.plain), "start")
    return judge, judge.polish(judge.fit([proposal], schedule), schedule)[0]


def test_a_doubtful_term_is_shrunk_and_a_certain_one_is_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(250, 2))
    y = 2 * x[:, 0] + 0.2 * x[:, 1] + rng.normal(size=250)
    judge, before = fitted(x, y, lambda plain: tuple(Term(0.0, (f,)) for f in plain))
    pairs = zip(shrunk(before, judge).terms, before.terms, strict=True)
    certain, doubtful = (new.coefficient / old.coefficient for new, old in pairs)
    assert certain == pytest.approx(1, abs=0.005)
    assert 0.3 < doubtful < 0.9


@pytest.mark.parametrize(("rows", "least", "most"), [(2, 0.1, 0.5), (60, 0.97, 1.0)])
def test_a_bend_that_rests_on_a_few_rows_is_shrunk_however_much_it_gains(rows, least, most):
    x = np.linspace(-1, 1, 250)[:, None]
    knee = x[-rows - 1, 0]
    bend = np.maximum(x[:, 0] - knee, 0)
    y = bend / bend.std() + np.random.default_rng(0).normal(size=250)

    def terms_of(plain):
        inside = (Term(plain[0].scale, (plain[0],), frozen=True), Term(-knee, frozen=True))
        return (Term(0.0), Term(1.0, (Apply("hinge", inside),)))

    judge, before = fitted(x, y, terms_of)
    assert before.error < 0.6
    assert least < shrunk(before, judge).terms[1].coefficient / before.terms[1].coefficient < most


def test_a_function_of_a_large_pool_keeps_its_fit_when_shrunk():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(250, 16))
    y = np.exp(0.1 * x.sum(axis=1)) + rng.normal(0, 0.5, 250)

    def terms_of(plain):
        pool = tuple(Term(0.1, (f,), 50.0, pooled=True) for f in plain)
        return (Term(1.0, (Apply("exp", pool),)),)

    judge, before = fitted(x, y, terms_of)
    assert judge.workspace.appraised(before.terms)[1]["price"][-1] < -2
    assert shrunk(before, judge).error == pytest.approx(before.error, rel=0.01)


def test_many_weak_inputs_are_told_from_a_few_strong_ones():
    rng = np.random.default_rng(0)
    tables = [(rng.normal(size=(20, 250)), rng.normal(size=250)) for _ in range(40)]
    weak = [is_diffuse(z, 2 * z[0] + 0.15 * z.sum(axis=0) + noise) for z, noise in tables]
    strong = [is_diffuse(z, 2 * z[0] - z[1] + z[2] + noise) for z, noise in tables]
    assert np.mean(weak) > 0.9 and np.mean(strong) < 0.3


def test_noise_is_no_evidence_even_with_more_inputs_than_rows():
    rng = np.random.default_rng(0)
    evidence = []
    for _ in range(40):
        table = rng.normal(size=(41, 20))
        table -= table.mean(axis=1, keepdims=True)
        evidence.append(likeliest_ridge(table[1:], table[0]).evidence)
    assert np.mean(np.array(evidence) > 3) <= 0.1


def test_a_product_is_found_among_many_inputs_though_neither_factor_shows_alone():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (250, 60))
    y = x[:, 17] * x[:, 43] + rng.normal(0, 0.3, 250)
    model = SymbolicRegressor().fit(x, y).model_
    assert sorted(model.entry.formula.inputs) == [17, 43]
    assert model.entry.train_r2 > 0.9


@pytest.mark.parametrize(("error", "is_snapped"), [(0.002, True), (0.08, False)])
def test_a_vague_exponent_must_lie_nearer_to_a_simple_value(error, is_snapped):
    """Either way, the exponent is two standard errors from 2."""
    x, exponent = np.linspace(1, 3, 200), 2 + 2 * error
    slopes = np.column_stack([x**exponent, x**exponent * np.log(x)])
    noise = np.random.default_rng(0).normal(size=200)
    noise -= slopes @ np.linalg.lstsq(slopes, noise)[0]
    noise *= error / np.sqrt(np.linalg.inv(slopes.T @ slopes)[1, 1]) / noise.std()
    problem = Problem((Column("x"),), x[:, None], x**exponent + noise)
    law = Formula(Product((Ref(0), Power(Input(0), Ref(1)))), (Constant(1.0), Constant(exponent)))
    assert (2 in snapped(law, problem, 200, protected=1).values) == is_snapped


def test_inputs_that_are_fixed_within_groups_are_not_pooled_for_the_groups_noise():
    rng, sizes = np.random.default_rng(0), []
    for _ in range(8):
        x, y = rng.normal(size=(30, 5)).repeat(8, axis=0), rng.normal(size=30).repeat(8)
        regressor = SymbolicRegressor(effort="quick").fit(x, y + rng.normal(0, 0.05, 240))
        sizes.append(regressor.model_.n_constants)
    assert sizes.count(1) >= 6
