import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import Input, Number
from srtool.given.fit import fit_named
from srtool.given.models import ASSAY_MODELS, MODELS
from srtool.model.summary import model_lines

X = np.linspace(0, 10, 21)
NOISE = np.random.default_rng(0).normal(size=len(X))


def by_name(model):
    common = model.estimates.common
    return {e.name: e for e in (*common.constants, *common.derived)}


def table_of(y, x=X):
    return pd.DataFrame({"x": x, "y": y})


TRUTH = {
    "bottom": 0.2,
    "top": 3,
    "hill": -1.5,
    "ke": 0.2,
    "k2": 0.1,
    "k": 0.4,
    "Ea": 30,
    "gamma": 0.3,
}
TRUTH |= {"xmid": 5, "mu": 4, "x0": 6, "ti": 3, "t0": -0.5, "Ki": 6, "A1": 5, "phi": 1, "y0": 4}
TRUTH |= {"control": 0.2, "ld50": 3, "a": -1, "b": 0.3, "log_c": 5, "log_K": 4, "log_ec50": 6}


@pytest.mark.parametrize("model", MODELS + ASSAY_MODELS, ids=lambda model: model.name)
def test_each_named_model_recovers_its_own_constants(model):
    arguments, x = [Input(0), Number(1.0)], np.linspace(0.2, 12, 40)[:, None]
    form = model.formula(arguments)
    truth = form.with_values(TRUTH.get(c.name, 1.6) for c in form.constants)
    found = fit_named(model, arguments, Problem((Column("x"),), x, truth.evaluate(x)))
    np.testing.assert_allclose(found.values, truth.values, rtol=1e-5)


def test_a_mirror_solution_is_reported_unless_a_bound_decides(fit_table):
    text = "p/(V*(p - q))*(exp(-q*x) - exp(-p*x))"
    table = table_of(2.2 * (np.exp(-0.15 * X) - np.exp(-1.5 * X)) + 0.02 * NOISE)
    free = fit_table(table, formula=text)
    (rival,) = free.estimates.rivals
    assert (rival["p"], rival["q"]) == pytest.approx([by_name(free)[n].value for n in "qp"])
    assert any("equally well" in notice for notice in free.notices)
    for bound, volume in (("p > q", 0.505), ("p < q", 0.0505)):
        bounded = fit_table(table, formula=text, bounds=bound)
        assert by_name(bounded)["V"].value == pytest.approx(volume, rel=0.05)
        assert not bounded.estimates.rivals


def test_an_active_bound_gives_the_constrained_optimum(fit_table):
    y = 3 * np.exp(-0.4 * X) - 0.2 + 0.05 * NOISE
    table, text = table_of(y), "c + a*exp(-k*x)"
    bounded = by_name(fit_table(table, formula=text, bounds="0 < c < 1"))
    fixed = by_name(fit_table(table, formula=text, fix={"c": 0}))
    direct = optimize.curve_fit(lambda x, a, k: a * np.exp(-k * x), X, y, ftol=1e-14)[0]
    for found in (bounded, fixed):
        np.testing.assert_allclose([found[n].value for n in "cak"], [0, *direct], atol=1e-5)
    assert (bounded["c"].status, bounded["c"].low, fixed["c"].status) == ("at a bound", 0, "fixed")


def test_a_bound_between_constants_can_be_active(fit_table):
    y = 1 + 2 * X + 0.1 * NOISE
    found = by_name(fit_table(table_of(y), formula="a + b*x", bounds="a >= b"))
    same = (1 + X) @ y / ((1 + X) @ (1 + X))
    assert (found["a"].value, found["b"].value) == pytest.approx((same, same), rel=1e-5)


def test_profile_intervals_are_exact_and_carry_over_to_derived_values(fit_table):
    y = 5 * X / (6 + X) + 0.25 * NOISE
    found = by_name(fit_table(table_of(y), model="michaelis-menten", derive="affinity = 1/K"))

    def loss(half):
        return np.linalg.lstsq((X / (half + X))[:, None], y)[1][0]

    half, rise = found["K"], 1 + stats.f.ppf(0.95, 1, 19) / 19
    ends = [
        optimize.brentq(lambda k: loss(k) - rise * loss(half.value), half.value, far)
        for far in (0.1, 100)
    ]
    assert half.status == "lopsided"
    assert [half.low, half.high] == pytest.approx(ends, rel=2e-3)
    affinity = found["affinity"]
    assert [1 / affinity.high, 1 / affinity.low] == pytest.approx(ends, rel=2e-3)
    assert affinity.standard_error == pytest.approx(half.standard_error / half.value**2)


def test_a_limit_that_the_rows_do_not_set_is_open(fit_table):
    found = by_name(fit_table(table_of(50 * X / (90 + X) + 0.3 * NOISE), model="michaelis-menten"))
    assert found["K"].high == np.inf and 0 < found["K"].low < found["K"].value


def test_a_product_is_known_where_its_factors_are_not(fit_table):
    table = table_of(2 * X + 0.1 * NOISE)
    found = by_name(fit_table(table, formula="a*b*x", derive=["both = a*b", "ratio = a/b"]))
    assert [found[n].status for n in ("a", "b", "ratio")] == ["undetermined"] * 3
    alone = by_name(fit_table(table, formula="a*x"))["a"]
    assert found["both"].standard_error == pytest.approx(alone.standard_error)


@pytest.mark.parametrize("options", [{"formula": "2*x"}, {"formula": "a*x", "fix": {"a": 2}}])
def test_a_formula_with_nothing_to_fit_still_has_intervals(fit_table, options):
    model = fit_table(table_of(2 * X + NOISE), **options)
    lower, upper = model.predict_interval(table_of(0), 0.9)
    reach = stats.t.ppf(0.95, len(X)) * np.sqrt(np.mean(NOISE**2))
    np.testing.assert_allclose([2 * X - lower, upper - 2 * X], reach)
    assert model.to_json() and model_lines(model)


def test_chi_squared_and_absolute_errors(fit_table):
    sigma = 0.1 + 0.02 * X
    y = 1 + 2 * X + 2 * sigma * NOISE
    for absolute in (False, True):
        model = fit_table(
            table_of(y), "y", {"sigma": sigma}, model="linear", absolute_sigma=absolute
        )
        best, covariance = optimize.curve_fit(
            lambda x, a, b: a + b * x, X, y, None, sigma, absolute
        )
        errors = [e.standard_error for e in model.estimates.common.constants]
        np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=1e-5)
        chi = model.estimates.chi_squared
        assert chi.value == pytest.approx(np.sum(((y - best[0] - best[1] * X) / sigma) ** 2))
        assert chi.degrees_of_freedom == 19


def test_several_formulas_are_ranked_and_the_best_is_kept(fit_table):
    y = 5 * X / (2 + X) + 0.05 * NOISE
    options = {"model": ["linear", "michaelis-menten"], "formula": "a*log(x)", "validate": True}
    model = fit_table(table_of(y), **options)
    best, line, failed = model.estimates.comparison
    assert (best.name, model.estimates.name) == ("michaelis-menten", "Michaelis–Menten")
    assert best.validation_r2 > 0.98 > 0.8 > line.validation_r2
    variance = np.mean((y - np.polyval(np.polyfit(X, y, 1), X)) ** 2)
    assert line.aic == pytest.approx(21 * (np.log(2 * np.pi * variance) + 1) + 6)
    assert "no finite value" in failed.reason


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("binary", "a + b*x"),
        ("binary", "1/(1 + exp(-a - b*x))"),
        ("count", "a + b*x"),
        ("count", "exp(a + b*x)"),
    ],
)
def test_families_agree_with_statsmodels(fit_table, family, text):
    api = pytest.importorskip("statsmodels.api")
    random = np.random.default_rng(1)
    x = random.uniform(-2, 2, 150)
    y = random.poisson(np.exp(0.5 + x)) if family == "count" else random.logistic(x) > 0
    kind = api.families.Poisson() if family == "count" else api.families.Binomial()
    expected = api.GLM(y * 1.0, api.add_constant(x), kind).fit()
    model = fit_table(table_of(y * 1.0, x), formula=text, family=family)
    found = model.estimates.common.constants
    np.testing.assert_allclose([e.value for e in found], expected.params, rtol=1e-5)
    np.testing.assert_allclose([e.standard_error for e in found], expected.bse, rtol=1e-4)
    assert model.estimates.aic == pytest.approx(expected.aic)
    band = np.transpose(model.confidence_interval(table_of(0, x), 0.95))
    np.testing.assert_allclose(band, expected.get_prediction().conf_int(), rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{"formula": "a + b*Age", "derive": "xmid = -a/b"}, {"model": "logistic"}]
)
def test_the_median_age_at_menarche(fit_table, dataset, options):
    model = fit_table(dataset("MASS", "menarche"), "Menarche", trials="Total", **options)
    median = by_name(model)["xmid"]
    assert (median.value, median.standard_error) == pytest.approx((13.0066, 0.0387), abs=1e-4)


def test_a_function_of_the_target_is_fitted_on_its_own_scale(fit_table):
    x, y = np.exp(X), 3 * np.exp(0.75 * X + 0.3 * NOISE)
    model = fit_table(table_of(y, x), formula="log(y) = a + b*log(x)")
    line = stats.linregress(X, np.log(y))
    slope = by_name(model)["b"]
    assert (slope.value, slope.standard_error) == pytest.approx((line.slope, line.stderr))
    rows = table_of(0, x)
    np.testing.assert_allclose(model.predict(rows), np.exp(line.intercept) * x**line.slope)
    lower, upper = model.confidence_interval(rows)
    np.testing.assert_allclose(np.sqrt(lower * upper), model.predict(rows))


def test_a_step_is_placed_between_the_right_rows(fit_table):
    x = np.arange(3000.0)
    y = 2 + 5 * (x > 1234) + np.random.default_rng(0).normal(0, 0.3, len(x))
    found = by_name(fit_table(table_of(y, x), formula="a + b*[x > x0]"))
    assert (found["x0"].low, found["x0"].value, found["x0"].high) == pytest.approx(
        (1234, 1234.5, 1235)
    )
    assert found["b"].standard_error == pytest.approx(0.3 * np.sqrt(1 / 1235 + 1 / 1765), rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": "a"}, "a bound is written like"),
        ({"bounds": "a*b > 1"}, "must be linear"),
        ({"bounds": "q > 1"}, "'q' is no constant"),
        ({"bounds": ["a > 1", "a < 0"]}, "leaves no room"),
        ({"bounds": "a > 1", "fix": {"a": 0}}, "leaves no room"),
        ({"fix": {"q": 0}}, "'q' is no constant"),
        ({"derive": "a = 2*b"}, "needs a new name"),
        ({"derive": "c = x*b"}, "'x' is no constant"),
        ({"absolute_sigma": True}, "needs error bars"),
    ],
)
def test_bad_knowledge(fit_table, options, message):
    with pytest.raises((SrtoolError, ValueError), match=message):
        fit_table(table_of(X + NOISE), formula="a + b*x", **options)


def firth(design, y):
    """Newton's method on the modified score of Firth (1993)."""
    values = np.zeros(design.shape[1])
    for _ in range(200):
        risk = special.expit(design @ values)
        covariance = np.linalg.inv(design.T * risk * (1 - risk) @ design)
        leverage = risk * (1 - risk) * np.sum(design @ covariance * design, axis=1)
        values += covariance @ design.T @ (y - risk + leverage * (0.5 - risk))
    return values, np.sqrt(np.diag(covariance))


@pytest.mark.parametrize("y", [X > 4.2, (X > 4.2) & (NOISE > -0.5)], ids=["complete", "quasi"])
def test_separated_classes_get_firths_estimates(fit_table, y):
    x = X if y[-12:].all() else 1.0 * (X > 4.2)
    model = fit_table(table_of(1.0 * y, x), formula="a + b*x", family="binary")
    values, errors = firth(np.column_stack([np.ones(len(x)), x]), y)
    found = model.estimates.common.constants
    np.testing.assert_allclose([e.value for e in found], values, rtol=1e-4)
    np.testing.assert_allclose([e.standard_error for e in found], errors, rtol=1e-4)
    assert 0 < found[1].low < values[1] < found[1].high < 30
    assert any("Firth" in notice for notice in model.notices)


def test_a_level_without_events_gets_half_an_event(fit_table):
    table = table_of([0, 0, 0, 0, 3, 5, 2, 4], np.repeat([0.0, 1.0], 4))
    model = fit_table(table, formula="a + b*x", family="count")
    np.testing.assert_allclose(model.predict(table)[[0, -1]], [0.5 / 4, 14.5 / 4], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "shift", "unit"), [("c", 0, 1), ("log_nM", 9, 1), ("ln_c", 0, np.log(10))]
)
def test_a_dose_response_curve_of_log_concentrations(fit_table, name, shift, unit):
    logs = X / 2 - 10
    y = 2 + 96 / (1 + 10 ** (1.3 * (-7.2 - logs)))
    found = by_name(fit_table(pd.DataFrame({name: (logs + shift) * unit, "y": y}), model="4pl"))
    values = [found[key].value for key in ("bottom", "top", "log_ec50", "hill", "ec50")]
    assert values == pytest.approx([2, 98, (shift - 7.2) * unit, 1.3, 10 ** (shift - 7.2)])


def test_probit_agrees_with_statsmodels(fit_table):
    api = pytest.importorskip("statsmodels.api")
    dead = np.random.default_rng(0).binomial(20, stats.norm.cdf(0.5 * X - 2))
    kind = api.families.Binomial(api.families.links.Probit())
    expected = api.GLM(np.column_stack([dead, 20 - dead]), api.add_constant(X), kind).fit()
    found = by_name(fit_table(table_of(dead).assign(n=20), model="probit", trials="n"))
    np.testing.assert_allclose([found[k].value for k in "ab"], expected.params, rtol=1e-5)
    np.testing.assert_allclose([found[k].standard_error for k in "ab"], expected.bse, rtol=1e-4)


@pytest.mark.parametrize("control", [0, 0.15])
@pytest.mark.parametrize("model", ["abbott", "abbott-probit", "4pl"])
def test_deaths_among_the_controls(fit_table, model, control):
    dose = np.array([0, 0.5, 1, 2, 4, 8, 16, 32, 64])
    risk = control + (1 - control) * dose**2 / (9 + dose**2)
    table = table_of(np.rint(200 * risk), dose).assign(n=200)
    fitted = fit_table(table, model=model, trials="n")
    found = by_name(fitted)
    median, floor = (
        found[key] for key in (("ld50", "control"), ("ec50", "bottom"))[model == "4pl"]
    )
    assert median.low < 3 < median.high < 3.8 and floor.value == pytest.approx(control, abs=0.04)
    assert not any("Firth" in notice for notice in fitted.notices)


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_a_line_through_few_standards(fit_table, rows):
    x, y = X[:rows], (2 * X + 0.01 * NOISE)[:rows]
    slope = by_name(fit_table(table_of(y, x), model="linear", validate=True))["slope"]
    line = stats.linregress(x, y)
    assert slope.value == pytest.approx(line.slope)
    assert slope.standard_error == (pytest.approx(line.stderr) if rows > 2 else None)


def test_a_higher_level_never_gives_a_narrower_interval(fit_table):
    table = table_of(np.exp(0.3 * X) + 0.3 * NOISE)[:12]
    model = fit_table(table, model="quadratic", validate=True)
    limits = np.array(
        [model.predict_interval(table, level) for level in np.linspace(0.8, 0.99, 20)]
    )
    assert (np.diff(limits[:, 0], axis=0) <= 0).all() and (np.diff(limits[:, 1], axis=0) >= 0).all()


@pytest.mark.parametrize(
    "options",
    [
        {"model": "logistic"},
        {"formula": "probit(a + b*x)"},
        {"formula": "a + b*x", "by": "run", "share": "b", "pooling": "none"},
        {"formula": "a + b*x", "by": "run", "pooling": "partial"},
    ],
)
def test_separation_leaves_any_model_finite(fit_table, options):
    x = np.random.default_rng(0).uniform(1, 10, 60)
    table = table_of(1.0 * (x > 5), x)
    table = table.assign(run=np.arange(60) % 6) if "by" in options else table
    model = fit_table(table, family="binary", **options)
    assert model.constant_table()["standard_error"].max() < 50
    assert ((model.predict(table) > 0.5) == (x > 5)).mean() > 0.9


def test_a_curve_through_zero_cannot_have_deaths_among_the_controls(fit_table):
    table = table_of([3, 5, 9, 17, 26, 30], [0, 1, 2, 4, 8, 16]).assign(n=30)
    with pytest.raises(SrtoolError, match="rules out the target of 1 of 6 rows"):
        fit_table(table, model="log-probit", trials="n")
