import numpy as np
import pandas as pd
import pytest

from srtool import SrtoolError, SymbolicRegressor
from srtool.columns import Column
from srtool.formula.expression import Call, walk
from srtool.pipeline.constraints import build_constraints
from srtool.pipeline.options import checked_options

COLUMNS = (Column("a=b"), Column("t", "time"), Column("site", "category", levels=("n", "s")))


def periods_of(period, columns=COLUMNS):
    return build_constraints(checked_options(periods=period), columns).periods


def fit(x, y, **options):
    return SymbolicRegressor(effort="quick", **options).fit(x, y)


@pytest.fixture
def wavy():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.uniform(0, 10, 150), "z": rng.uniform(0, 1, 150)})
    return x, x["x"] + 2 * np.sin(2 * x["x"]) + rng.normal(0, 0.1, 150)


@pytest.mark.parametrize(
    ("text", "period"),
    [("24h", (1, 24)), ("365.25d", (1, 8766)), ("30 min", (1, 0.5)), ("a=b=1e1", (0, 10))],
)
def test_periods_are_read_in_the_input_s_unit(text, period):
    assert periods_of(text) == (period,)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("daily", COLUMNS, "cannot read the period"),
        ("0h", COLUMNS, "positive"),
        ("a=b=24h", COLUMNS, "plain numbers"),
        ("site=2", COLUMNS, "categories"),
        ("12", (Column("a"), Column("b")), "NAME=12"),
        ("24h", (Column("a"), Column("b")), "needs a timestamp"),
    ],
)
def test_an_unclear_period_is_refused(text, columns, message):
    with pytest.raises(SrtoolError, match=message):
        periods_of(text, columns)


def test_a_given_period_is_kept_exactly(wavy):
    assert 3.1 in fit(*wavy, periods={"x": 3.1}).model_.periods


def test_only_the_allowed_functions_appear(wavy):
    formula = fit(*wavy, functions="tanh").model_.formula
    assert {n.function for n in walk(formula.expression) if isinstance(n, Call)} <= {"tanh"}


def test_an_increasing_formula_never_falls_between_the_rows(wavy):
    x, y = wavy
    regressor = fit(x, y, increasing="X")
    grid = pd.DataFrame({"x": np.linspace(x["x"].min(), x["x"].max(), 2000), "z": 0.5})
    assert np.diff(regressor.predict(grid)).min() >= -1e-9
    assert regressor.score(x, y) > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "a*x", "decreasing": "x"}, "does not increase or decrease as asked"),
        ({"formula": "a*x", "require": "z"}, "does not use the required input 'z'"),
        ({"increasing": "x", "decreasing": "x"}, "both"),
        ({"periods": "x=3", "functions": ["exp"]}, "needs sin"),
    ],
)
def test_constraints_that_cannot_be_met_are_an_error(wavy, options, message):
    with pytest.raises(SrtoolError, match=message):
        fit(*wavy, **options)


def test_extending_a_formula_adds_what_it_misses(wavy):
    model = fit(*wavy, formula="slope*x", extend=True).model_
    (slope,) = (c for c in model.formula.constants if c.name == "slope")
    assert slope.value == pytest.approx(1, abs=0.02) and 0 < slope.standard_error < 0.02
    assert model.periods == pytest.approx([np.pi], abs=0.02)


def test_offsets_do_not_undo_a_rise():
    rng = np.random.default_rng(0)
    dose = rng.integers(1, 21, 200)
    y = 0.3 * dose + rng.normal(size=21)[dose] + rng.normal(0, 0.3, 200)
    regressor = fit(pd.DataFrame({"dose": dose}), y, increasing="dose", max_terms=1)
    steps = np.diff(regressor.predict(pd.DataFrame({"dose": np.arange(1, 21)})))
    assert steps.min() >= 0 and steps.mean() == pytest.approx(0.3, abs=0.1)


def test_subjects_keep_their_offsets_beside_a_rise():
    rng = np.random.default_rng(0)
    dose, subject = rng.integers(1, 21, (2, 400))
    y = 0.3 * dose + rng.normal(size=21)[dose] + 2 * rng.normal(size=21)[subject]
    x = pd.DataFrame({"dose": dose, "subject": [f"s{number}" for number in subject]})
    text = fit(x, y + rng.normal(0, 0.3, 400), increasing="dose", max_terms=1).model_.formula_text
    assert "offset[subject]" in text and "offset[dose]" not in text


def test_named_models_for_groups_keep_to_the_allowed_functions():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"t": np.tile(np.linspace(0, 4, 15), 3), "run": np.repeat([*"abc"], 15)})
    y = np.repeat([2, 3, 5], 15) * np.exp(-x["t"]) + rng.normal(0, 0.01, 45)
    assert "exp" not in fit(x, y, by="run", functions="tanh").model_.formula_text


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_weekdays_do_not_undo_a_trend(direction, sign):
    days = pd.date_range("2020-01-01", periods=200, freq="D")
    y = (
        0.02 * np.arange(200)
        + 2 * (days.day_of_week >= 5)
        + np.random.default_rng(0).normal(size=200)
    )
    x = pd.DataFrame({"t": days})
    steps = sign * np.diff(fit(x, sign * y, **{direction: "t"}).predict(x))
    assert steps.min() >= 0 and steps.mean() == pytest.approx(0.02, abs=0.005)


@pytest.mark.parametrize("formula", ["a*z", "a*z + b*missing(x)"])
def test_gaps_do_not_bend_what_extends_a_formula(formula):
    rng = np.random.default_rng(2)
    x = pd.DataFrame({"x": rng.uniform(0, 5, 200), "z": rng.uniform(1, 3, 200)})
    y = 2 * x["x"] + x["z"] + rng.normal(0, 0.01, 200)
    regressor = fit(x.assign(x=x["x"].mask(x.index < 30)), y, formula=formula, extend=True)
    np.testing.assert_allclose(regressor.predict(x[30:]), (2 * x["x"] + x["z"])[30:], atol=0.01)
