"""Groups, outliers, circles and weights are parts of the model, and cost no table its signal."""

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.formula.expression import Offset, walk
from srtool.search.outliers import gross_errors

pytestmark = pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")


def fit(x, y, **given):
    return SymbolicRegressor().fit(pd.DataFrame(x), y, **given).model_


def offsets_of(model):
    nodes = walk(model.formula.expression)
    return [model.columns[node.index].name for node in nodes if isinstance(node, Offset)]


@pytest.mark.parametrize("labelled", [str, float])
def test_known_groups_get_their_offsets_and_new_ones_none(labelled):
    rng = np.random.default_rng(0)
    store, promo = np.arange(900) % 150, rng.random(900)
    labels, shifts = pd.Series(rng.permutation(150) + 0.5).map(labelled), rng.normal(0, 20, 150)
    x = pd.DataFrame({"store": labels[store].to_numpy(), "promo": promo})
    model = fit(x, 100 + 20 * promo + shifts[store] + rng.normal(0, 1, 900))
    assert offsets_of(model) == ["store"] and model.n_constants == 2
    known = model.predict(pd.DataFrame({"store": labels, "promo": 0.5}))
    assert np.std(known - 110 - shifts) < 0.6
    new = model.predict(pd.DataFrame({"store": [labelled(-1), None], "promo": [0.0, 1.0]}))
    assert new == pytest.approx(shifts.mean() + np.array([100, 120]), abs=0.5)


def test_a_groups_risk_is_learnt_from_its_other_rows():
    rng = np.random.default_rng(0)
    subject, is_case = np.arange(400) % 50, rng.random(50) < 0.5
    ages = rng.uniform(20, 70, 50).round(2)
    model = fit({"age": ages[subject], "z": rng.random(400)}, 1.0 * is_case[subject])
    risks = model.predict(pd.DataFrame({"age": ages, "z": 0.5}))
    assert np.abs(risks - is_case).max() < 0.2


def test_repeated_settings_without_shared_noise_get_no_offsets():
    rng, found = np.random.default_rng(0), []
    for _ in range(8):
        dose = np.tile(np.geomspace(0.1, 10, 15), 8)
        found += offsets_of(fit({"dose": dose}, dose / (1 + dose) + rng.normal(0, 0.05, 120)))
    assert not found


def test_rows_that_a_formula_explains_are_no_outliers():
    rng = np.random.default_rng(0)
    kind, area = np.where(np.arange(400) < 10, "manor", "flat"), rng.uniform(50, 200, 400)
    price = 0.4 * area + 1500 * (kind == "manor") + rng.normal(0, 10, 400)
    assert fit({"kind": kind, "area": area}, price).rows_used == 400

    energy = np.linspace(0, 100, 1000)
    signal = 100 + 200 * np.exp(-(((energy - 61.7) / 0.2) ** 2))
    model = fit({"energy": energy}, signal + rng.normal(size=1000))
    assert model.predict(pd.DataFrame({"energy": energy})) == pytest.approx(signal, abs=3)


@pytest.mark.parametrize("slip", ["target", "input"])
def test_a_slip_that_no_formula_explains_is_left_out(slip):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 200)
    y = 3 * x + rng.normal(size=200)
    (y if slip == "target" else x)[[7, 90]] = 4000, 9000
    model = fit({"x": x}, y)
    assert model.rows_used == 198
    assert model.predict(pd.DataFrame({"x": [1.0, 9.0]})) == pytest.approx([3, 27], abs=0.4)


def test_a_long_tail_holds_hardly_any_gross_errors():
    rng = np.random.default_rng(0)
    tails = [*rng.standard_t(3, (30, 300)), *(rng.lognormal(0, 1, (30, 300)) - 1.6)]
    assert np.mean([gross_errors(errors).any() for errors in tails]) < 0.1


@pytest.mark.parametrize(("name", "period"), [("direction (deg)", 360), ("hour", 24)])
def test_the_ends_of_a_circle_meet(name, period):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, period, 600)
    y = np.exp(1.5 * np.cos(2 * np.pi * angle / period - 0.7)) + rng.normal(0, 0.3, 600)
    model = fit({name: angle, "z": rng.random(600)}, y)
    ends = model.predict(pd.DataFrame({name: [0.001, period - 0.001], "z": 0.5}))
    assert model.periods == [period] and ends[0] == pytest.approx(ends[1], abs=0.01)


def test_a_year_of_days_gets_a_season_and_no_calendar_effect_from_its_weather():
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", periods=365)
    for _ in range(4):
        weather = np.convolve(rng.normal(0, 2, 400), 0.75 ** np.arange(36), "valid")
        model = fit({"day": days}, 9 * np.cos(2 * np.pi * (np.arange(365) - 200) / 365) + weather)
        assert 8766 in model.periods
        assert [model.columns[index].name for index in model.formula.inputs] == ["day"]


def test_a_frequency_table_gives_the_formula_of_its_cases():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"dose": rng.integers(0, 4, 600), "sex": rng.choice(["f", "m"], 600)})
    cases["dead"] = 1.0 * (rng.logistic(size=600) < cases.dose - 2 + (cases.sex == "m"))
    tally = cases.value_counts().reset_index()
    weighted = fit(tally[["dose", "sex"]], tally.dead, sample_weight=tally["count"])
    expanded = fit(cases[["dose", "sex"]], cases.dead)
    assert weighted.used_inputs == ["dose", "sex"]
    assert weighted.predict(tally) == pytest.approx(expanded.predict(tally))


def test_the_order_of_the_columns_does_not_matter():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(200, 6)), columns=list("abcdef"))
    y = np.tanh(x.a + x.b) + 0.3 * x.c * x.d + rng.normal(0, 0.5, 200)
    assert fit(x, y).predict(x) == pytest.approx(fit(x.iloc[:, ::-1], y).predict(x), abs=1e-3)


@pytest.mark.parametrize("has_time", [False, True])
def test_unrelated_random_walks_get_no_formula(has_time):
    sizes = []
    for rng in map(np.random.default_rng, range(10, 16)):
        *x, y = rng.normal(size=(4, 400)).cumsum(axis=1)
        sizes.append(len(fit(np.transpose(x + [np.arange(400.0)] * has_time), y).used_inputs))
    assert np.count_nonzero(sizes) <= 1


def growth_curves(seed, trend):
    rng = np.random.default_rng(seed)
    subject, week = (each.ravel() for each in np.mgrid[1:31, 0:10])
    level, rate = rng.normal(trend * np.arange(31), 6), rng.normal(5, 1, 31)
    weight = rng.normal(50 + level[subject] + rate[subject] * week, 1)
    return (
        pd.DataFrame({"subject": subject, "week": week})
        .assign(weight=weight)
        .sample(frac=1, random_state=0)
    )


@pytest.mark.parametrize("trend", [0, 2])
def test_a_subject_s_number_enters_a_term_only_if_the_subjects_levels_follow_it(trend):
    tables = [growth_curves(seed, trend) for seed in range(5)]
    fits = [SymbolicRegressor(effort="quick").fit(t[["subject", "week"]], t.weight) for t in tables]
    formulas = [each.model_.formula for each in fits]
    assert all([offset.index for offset in formula.offsets] == [0] for formula in formulas)
    assert sum(0 in formula.term_inputs for formula in formulas) == (5 if trend else 0)
