from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import srtool
from srtool.errors import SrtoolError
from srtool.inference.rows import GroupRows
from srtool.model.estimate_lines import estimate_lines


def values(curve):
    return {e.name: e.value for e in (*curve.constants, *curve.derived)}


def decays(groups, rows, seed=0, rate_spread=0.3, noise=0.3):
    random = np.random.default_rng(seed)
    size = 10 * random.lognormal(0, 0.2, groups)
    rate = 0.5 * random.lognormal(0, rate_spread, groups)
    group, t = np.repeat(np.arange(groups), rows), np.tile(np.linspace(0, 6, rows), groups)
    y = size[group] * np.exp(-rate[group] * t) + random.normal(0, noise, len(t))
    return pd.DataFrame({"run": group, "t": t, "y": y}), rate


@pytest.mark.parametrize("share", [[], ["K"]])
def test_few_groups_match_a_direct_least_squares_fit(fit_table, dataset, share):
    table = dataset("datasets", "Puromycin")
    model = fit_table(table, "rate", model="michaelis-menten", by="state", share=share)
    other = (table["state"] == "untreated").to_numpy(dtype=int)

    def rate(conc, *constants):
        top, half = np.array(constants[:2]), np.resize(constants[2:], 2)
        return top[other] * conc / (half[other] + conc)

    start = [200, 200, 0.1, 0.1][: 4 - len(share)]
    best, covariance = optimize.curve_fit(rate, table["conc"], table["rate"], start, ftol=1e-14)
    found = [c.constants[k] for k in (0, 1) for c in model.estimates.groups.curves][: len(best)]
    np.testing.assert_allclose([e.value for e in found], best, rtol=1e-5)
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose([e.standard_error for e in found], errors, rtol=1e-4)
    np.testing.assert_allclose(model.predict(table), rate(table["conc"], *best), rtol=1e-5)
    chances = {v.name: v.p_value for v in model.estimates.groups.variation}
    assert chances["Vm"] < 1e-4
    if not share:
        np.testing.assert_allclose(best, [212.7, 160.3, 0.0641, 0.0477], rtol=1e-3)
        # The extra sum of squares of sharing K: 2240.9 against 2055.1.
        assert chances["K"] == pytest.approx(stats.f.sf(185.8 / (2055.1 / 19), 1, 19), rel=0.01)


def test_theophylline_agrees_with_nlme(fit_table, dataset):
    """R's nlme 3.1-162: SSfol, with independent random effects on lKa and lCl."""
    model = fit_table(dataset("datasets", "Theoph"), "conc", model="one-compartment", by="Subject")
    common = values(model.estimates.common)
    nlme = {"ke": (-2.45470, 0.05249), "ka": (0.46573, 0.19857), "CL": (-3.22722, 0.06001)}
    for name, (logarithm, error) in nlme.items():
        assert np.log(common[name]) == pytest.approx(logarithm, abs=error)
    absorption = [
        0.346,
        0.750,
        0.831,
        0.187,
        0.400,
        0.234,
        -0.247,
        0.355,
        1.871,
        -0.434,
        1.319,
        -0.023,
    ]
    own = {int(c.level): np.log(values(c)["ka"]) for c in model.estimates.groups.curves}
    np.testing.assert_allclose([own[k] for k in range(1, 13)], absorption, atol=0.2)
    assert not model.estimates.rivals


@pytest.mark.parametrize("share", [[], ["xmid", "scal"]])
def test_orange_trees_agree_with_nlme(fit_table, dataset, share):
    """R's nlme 3.1-162: SSlogis, with a random effect on Asym."""
    table = dataset("datasets", "Orange")
    model = fit_table(table, "circumference", model="logistic", by="Tree", share=share)
    nlme = [(191.05, 16.15), (722.56, 35.15), (344.17, 27.15)]
    for estimate, (value, error) in zip(model.estimates.common.constants, nlme, strict=True):
        assert estimate.value == pytest.approx(value, abs=error)
        assert not share or estimate.standard_error == pytest.approx(error, rel=0.3)
    if share:
        trees = [values(curve)["Asym"] for curve in model.estimates.groups.curves]
        np.testing.assert_allclose(trees, [161.6, 222.6, 154.0, 231.1, 185.9], rtol=0.01)


def test_pooling_brings_small_groups_nearer_the_truth(fit_table):
    table, rate = decays(40, 3, rate_spread=0.1, noise=0.6)

    def miss(pooling):
        model = fit_table(table, model="exponential", by="run", pooling=pooling)
        curves = model.estimates.groups.curves
        return np.std([np.log(values(c)["k"] / rate[int(c.level)]) for c in curves])

    assert miss("auto") < 0.5 * miss("none")


def test_a_constant_that_does_not_vary_is_told_from_one_that_does(fit_table):
    model = fit_table(decays(20, 6, rate_spread=0)[0], model="exponential", by="run")
    size, rate = model.estimates.groups.variation
    assert size.p_value < 1e-6 and rate.p_value > 0.05
    assert any("--share k" in line for line in estimate_lines(model))


def test_a_new_group_gets_the_common_curve_and_a_wider_interval(fit_table, tmp_path):
    fitted = fit_table(decays(15, 6)[0], model="exponential", by="run")
    fitted.save(tmp_path / "model.json")
    model = srtool.load(tmp_path / "model.json")
    assert model.estimates == fitted.estimates
    rows = pd.DataFrame({"run": [3, 99], "t": 1.0})
    common = values(model.estimates.common)
    assert model.predict(rows)[1] == pytest.approx(common["A"] * np.exp(-common["k"]))
    seen, new = np.diff(model.predict_interval(rows, 0.9), axis=0)[0]
    assert new > 3 * seen and model.notes(rows).tolist() == ["", "new group: run"]
    assert len(model.constant_table()) == 3 * 16 and not model.outside_range(rows).any()
    short = replace(model.estimates.groups, curves=model.estimates.groups.curves[1:])
    with pytest.raises(SrtoolError, match="do not match their column"):
        replace(model, estimates=replace(model.estimates, groups=short)).to_json()


def test_groups_with_peaks_in_different_places(fit_table):
    random, x = np.random.default_rng(0), np.linspace(0, 100, 120)
    places = [15.0, 48.0, 83.0]
    parts = (
        pd.DataFrame({"run": k, "x": x, "y": random.normal(4 / (1 + (x - m) ** 2 / 4), 0.05)})
        for k, m in enumerate(places)
    )
    model = fit_table(pd.concat(parts), model="lorentzian", by="run", share="gamma")
    found = [values(curve) for curve in model.estimates.groups.curves]
    np.testing.assert_allclose([v["x0"] for v in found], places, atol=0.1)
    assert found[0]["gamma"] == pytest.approx(2, abs=0.1)


def test_the_work_grows_linearly_with_the_groups(fit_table, monkeypatch):
    swept, losses = [], GroupRows.losses

    def counting(rows, values):
        swept[-1] += rows.sizes.sum()
        return losses(rows, values)

    monkeypatch.setattr(GroupRows, "losses", counting)
    for groups in (40, 400):
        swept.append(0)
        fit_table(decays(groups, 6)[0], model="exponential", by="run")
    assert swept[1] < 15 * swept[0]


def test_the_search_finds_the_shared_form_and_what_varies(fit_table):
    random = np.random.default_rng(0)
    run, x = np.repeat(np.arange(5), 25), random.uniform(1, 9, 125)
    y = random.normal(np.array([1.0, 2, 3, 5, 8])[run] * x**1.7, 0.1)
    table = pd.DataFrame({"run": run, "x": x, "y": y})
    estimates = fit_table(table, by="run", effort="quick", family="normal").estimates
    assert (estimates.form.size, len(estimates.groups.variation)) == (2, 1)
    assert sorted(values(estimates.groups.curves[3]).values()) == pytest.approx([1.7, 5], rel=0.01)


def test_the_search_does_not_take_the_groups_own_levels_for_noise(fit_table):
    random = np.random.default_rng(0)
    run, x = np.repeat(np.arange(25), 4), np.tile([8.0, 10, 12, 14], 25)
    y = random.normal(random.normal(16, 2, 25)[run] + 0.7 * x, 1)
    table = pd.DataFrame({"run": run, "x": x, "y": y})
    assert fit_table(table, by="run", effort="quick", family="normal").entry.train_r2 > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "exponential", "share": "k"}, "needs a column of groups"),
        ({"model": "exponential", "by": "run", "share": "q"}, "'q' is no constant"),
        ({"by": "run", "share": "k"}, "needs a formula"),
        ({"model": "exponentail"}, "did you mean exponential"),
        ({"model": "power(s)"}, "no input"),
    ],
)
def test_bad_requests(fit_table, options, message):
    with pytest.raises((SrtoolError, ValueError), match=message):
        fit_table(decays(3, 5)[0], **options)
