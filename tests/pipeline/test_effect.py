"""Adjusted effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import srtool
from srtool import SrtoolError, SymbolicClassifier, SymbolicRegressor
from srtool.model.effect import Interval


def confounded(rows=1500, seed=0):
    """The treatment and the risk both go with the square of `a`, which no straight line sees."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"a": rng.uniform(-2, 2, rows), "b": rng.normal(size=rows)})
    x["treated"] = 1.0 * (rng.random(rows) < expit(x["a"] ** 2 - 1.3))
    return x, (0.5 * x["treated"] + 0.7 * x["a"] ** 2 - 1 + 0.4 * x["b"]).to_numpy(), rng


def effect_of(x, y, **options):
    options = {"effect": "treated", "effort": "quick", **options}
    return SymbolicRegressor(**options).fit(x, y).model_.effect


@pytest.mark.parametrize("measure", ["difference", "odds ratio", "rate ratio"])
def test_curved_confounding_is_removed(measure):
    x, linked, rng = confounded()
    y = {
        "difference": linked + rng.normal(size=len(x)),
        "odds ratio": 1.0 * (rng.random(len(x)) < expit(linked)),
        "rate ratio": rng.poisson(np.exp(linked)),
    }[measure]
    effect, truth = effect_of(x, y), 0.5 if measure == "difference" else np.exp(0.5)
    assert effect.measure == measure
    assert effect.lower < truth < effect.upper < effect.crude.lower


def test_a_confounder_that_only_gives_offsets_is_adjusted_for():
    rng = np.random.default_rng(0)
    site, habit = rng.integers(0, 40, 1200), rng.normal(size=40)
    x = pd.DataFrame({"site": site, "treated": habit[site] + rng.normal(size=1200)})
    effect = effect_of(x, 0.5 * x["treated"] + 2 * habit[site] + rng.normal(size=1200))
    assert effect.lower < 0.5 < effect.upper < 0.7 < effect.crude.lower


def test_a_rare_harm_counts_although_the_search_sets_it_aside():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=600), "treated": np.arange(600) % 2})
    y = x["a"] + rng.normal(size=600)
    y += rng.uniform(30, 90, 600) * x["treated"] * (rng.random(600) < 0.03)
    model = SymbolicRegressor(effect="treated", effort="quick").fit(x, y).model_
    assert model.rows_skipped > 5
    assert model.effect.crude.value == pytest.approx(y[1::2].mean() - y[::2].mean())
    assert 0 < model.effect.lower < 60 * 0.03 < model.effect.upper


def test_weights_count_rows():
    x, linked, rng = confounded(150)
    y, counts = linked + rng.normal(size=150), rng.integers(1, 4, 150)
    regressor = SymbolicRegressor(effect="treated", formula="c + d*treated + f*a^2")
    weighted = regressor.fit(x, y, sample_weight=counts).model_.effect
    rows = rng.permutation(np.arange(150).repeat(counts))
    repeated = regressor.fit(x.iloc[rows], y[rows]).model_.effect
    assert (weighted.value, weighted.upper) == pytest.approx((repeated.value, repeated.upper))


def test_a_typed_formula_is_the_whole_adjustment():
    sm = pytest.importorskip("statsmodels.api")
    x, linked, rng = confounded(300)
    y = 1.0 * (rng.random(len(x)) < expit(linked))
    effect = effect_of(x, y, formula="c + d*treated + f*b", family="binary")
    for ours, inputs in ((effect, ["treated", "b"]), (effect.crude, ["treated"])):
        peer = sm.Logit(y, sm.add_constant(x[inputs])).fit(disp=0)
        expected = np.exp([peer.params["treated"], *peer.conf_int().loc["treated"]])
        assert [ours.value, ours.lower, ours.upper] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("family", ["auto", "lognormal"])
def test_a_time_to_an_event_has_a_hazard_ratio(family):
    x, linked, rng = confounded(600)
    times = rng.exponential(np.exp(-linked))
    y = np.rec.fromarrays([times < 2, times.clip(max=2)], names="event,time")
    model = srtool.SymbolicSurvival(effect="treated", family=family, effort="quick").fit(x, y)
    effect = model.model_.effect
    assert effect.measure == "hazard ratio"
    assert effect.lower < np.exp(0.5) < min(effect.upper, effect.crude.lower)


def test_the_interval_allows_for_uneven_noise():
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"treated": 1.0 * (np.arange(400) < 60), "b": rng.normal(size=400)})
    y = x["b"] + rng.normal(size=400) * (1 + 4 * x["treated"])
    effect = effect_of(x, y, formula="c + d*treated + f*b")
    peer = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC2")
    assert effect.standard_error == pytest.approx(peer.bse["treated"], rel=1e-6)


def test_an_input_without_effect_stays_in_the_formula_and_the_file(tmp_path):
    x, linked, rng = confounded(300)
    x["arm"] = rng.choice(["placebo", "treated", None], len(x), p=[0.45, 0.45, 0.1])
    regressor = SymbolicRegressor(effect="arm", effort="quick")
    with pytest.warns(srtool.SrtoolWarning, match="Skipped"):
        model = regressor.fit(x, linked + rng.normal(size=len(x))).model_
    assert "arm" in model.used_inputs and model.rows_used == x["arm"].count()
    assert model.effect.contrast == "treated against placebo"
    assert model.effect.lower < 0 < model.effect.upper
    model.save(tmp_path / "model.json")
    assert srtool.load(tmp_path / "model.json").effect == model.effect


def test_each_level_is_compared_with_the_first():
    x, linked, rng = confounded(600)
    x["dose"] = rng.choice(["none", "low", "high"], len(x))
    y = linked + x["dose"].map({"none": 0, "low": 1, "high": 3}) + rng.normal(0, 0.3, len(x))
    effects = SymbolicRegressor(effect="dose", effort="quick").fit(x, y).model_.effects
    assert [e.contrast for e in effects] == ["low against none", "high against none"]
    assert [e.value for e in effects] == pytest.approx([1, 3], abs=0.1)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_effect_follows_the_units(unit):
    x, linked, rng = confounded(200)
    y, options = linked + rng.normal(size=len(x)), {"effect": "b", "formula": "c + d*b + f*a^2"}
    plain, scaled = effect_of(x, y, **options), effect_of(x * [1, unit, 1], y / unit, **options)
    assert np.array([scaled.value, scaled.upper]) * unit**2 == pytest.approx(
        [plain.value, plain.upper]
    )


def test_an_input_that_others_give_away_has_no_effect_to_show():
    x, linked, rng = confounded(200)
    effect = effect_of(x.assign(twin=1 - x["treated"]), linked + rng.normal(size=len(x)))
    assert np.isnan(effect.value) and np.isfinite(effect.crude.value)


@pytest.mark.parametrize(("truth", "options"), [(0, {}), (2, {}), (2, {"require": "arm"})])
def test_the_exposure_may_be_the_column_of_groups(truth, options):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=200), "b": rng.normal(size=200), "arm": [0, 1] * 100})
    y = rng.normal(2 * x["a"] + x["b"] + truth * x["arm"])
    model = SymbolicRegressor(effect="arm", by="arm", effort="quick", **options).fit(x, y).model_
    assert model.effect.lower < truth < model.effect.upper < truth + 0.6
    assert ("arm" in model.used_inputs) == bool(truth)


def test_bad_input():
    x, linked, _ = confounded(60)
    with pytest.raises(SrtoolError, match="two classes at most"):
        SymbolicClassifier(effect="treated").fit(x, np.arange(60) % 3)
    with pytest.raises(SrtoolError, match="same value in every row"):
        effect_of(x.assign(treated=1.0), linked)
    with pytest.raises(SrtoolError, match="does not use the required input 'treated'"):
        effect_of(x, linked, formula="c + d*b")


def test_a_ratio_near_1_is_printed_with_the_digits_that_show_it():
    text = Interval(1.000123, 1.0000456, 1.000201).text
    assert text == "1.00012  (95% interval 1.00005 to 1.0002)"
    assert Interval(0.7004, 0.4812, 1.0196).text == "0.7  (95% interval 0.481 to 1.02)"
    assert Interval(0.5 + 1e-16, 0.5 - 1e-15, 0.5 + 1e-15).cells == ("0.5", "0.5 to 0.5")


def test_a_level_without_events_has_no_hazard_ratio():
    x, linked, rng = confounded(200)
    y = np.rec.fromarrays([x["treated"] == 0, rng.exponential(np.exp(-linked))], names="event,time")
    model = srtool.SymbolicSurvival(effect="treated", formula="d*treated + f*b").fit(x, y).model_
    assert np.isnan([model.effect.value, model.effect.crude.value]).all()


def test_detection_limits_keep_the_errors_that_suit_them():
    x, linked, rng = confounded(600)
    y = np.exp(linked + rng.normal(0, 0.5, 600))
    effect = effect_of(x, np.where(y < 0.8, "<0.8", y.astype(str)).astype(object))
    assert effect.measure == "ratio of means" and effect.lower < np.exp(0.5) < effect.upper
