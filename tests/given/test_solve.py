import numpy as np
import pandas as pd
import pytest
from scipy import stats

from srtool.errors import SrtoolError
from srtool.model.solve import NEW_GROUP, OUTSIDE

X = np.linspace(0, 10, 12)
NOISE = np.random.default_rng(0).normal(size=len(X))


def test_a_line_gives_fiellers_interval(fit_table):
    y = 1 + 2 * X + 0.5 * NOISE
    model = fit_table(pd.DataFrame({"x": X, "y": y}), model="linear")
    solved = model.solve(pd.DataFrame({"y": [9.0, 40.0, np.nan]}), "x", 0.95)
    slope, intercept = np.polyfit(X, y, 1)
    scatter = stats.t.ppf(0.975, 10) ** 2 * np.sum((y - intercept - slope * X) ** 2) / 10
    for row, read in enumerate([9, 40]):
        gap, centred = np.poly1d([slope, intercept - read]), np.poly1d([1, -5])
        limits = (gap**2 - (centred**2 / np.sum((X - 5) ** 2) + 1 + 1 / 12) * scatter).roots
        expected = [(read - intercept) / slope, *sorted(limits)]
        np.testing.assert_allclose(solved.iloc[row, :3].astype(float), expected, rtol=1e-6)
    assert list(solved["note"]) == ["", OUTSIDE, "a cell is missing"]


def test_a_saturating_curve_has_open_limits_and_no_solution_above_it(fit_table):
    conc = np.repeat([0, 1, 3, 10, 30, 100, 300, 1000.0], 2)
    signal = 2 * conc / (30 + conc) + 0.1 + np.random.default_rng(1).normal(0, 0.02, 16)
    model = fit_table(pd.DataFrame({"conc": conc, "y": signal}), model="4pl")
    top, bottom = (model.estimates.common.constants[k].value for k in (1, 0))
    reads = [1.1, top - 0.01, top + 0.01, 5.0, bottom + 0.005]
    middle, high, over, far, low = model.solve(
        pd.DataFrame({"y": reads}), "conc", 0.95
    ).itertuples()
    assert middle.lower < 30 < middle.upper < 1.3 * middle.lower
    assert high.upper == over.upper == np.inf and high.lower < over.lower
    assert over.note == far.note == "no solution: above the curve"
    assert np.isnan([over.conc, far.conc, far.lower]).all()
    assert low.lower == 0 < low.conc < low.upper


def test_several_solutions_are_listed_and_none_is_picked(fit_table):
    model = fit_table(pd.DataFrame({"x": X, "y": (X - 5) ** 2}), model="quadratic")
    (row,) = model.solve(pd.DataFrame({"y": [4.0]}), "x").itertuples()
    assert np.isnan(row.x) and row.note == "several solutions: 3 or 7"


def test_each_row_is_read_off_its_own_groups_curve(fit_table):
    table = pd.DataFrame({"plate": ["a"] * 12 + ["b"] * 12, "x": [*X, *X], "y": [*X, *(4 * X)]})
    model = fit_table(table, formula="k*x", by="plate")
    rows = pd.DataFrame({"plate": ["b", "a"], "y": 6.0})
    np.testing.assert_allclose(model.solve(rows, "x")["x"], [1.5, 6])
    with pytest.raises(SrtoolError, match="no numeric input"):
        model.solve(rows, "plate")


def test_an_asymptote_is_never_reached(fit_table):
    model = fit_table(pd.DataFrame({"x": X, "y": 5 * np.exp(-0.3 * X)}), model="exponential")
    solved = model.solve(pd.DataFrame({"y": [0.0, 5 * np.exp(-6)]}), "x")
    np.testing.assert_allclose(solved["x"], [np.nan, 20])
    assert list(solved["note"]) == ["no solution: on a plateau of the curve", OUTSIDE]


def test_no_deaths_and_no_survivors_give_one_limit_each(fit_table):
    table = pd.DataFrame({"dose": [0, 1, 2, 4, 8, 16], "n": 20, "y": [0, 2, 6, 11, 17, 20]})
    model = fit_table(table, model="log-probit", trials="n")
    none, every = model.solve(pd.DataFrame({"y": [0, 20], "n": 20}), "dose", 0.95).itertuples()
    assert np.isnan([none.dose, every.dose]).all()
    assert (none.lower, every.upper) == (0, np.inf)
    # At each limit the count is unlikely, though less so once the curve's own error is allowed for.
    chances = model.predict(pd.DataFrame({"dose": [none.upper, every.lower], "n": 1}))
    assert all(1e-3 < chance < 0.05 for chance in stats.binom.pmf([0, 20], 20, chances))


def test_a_group_without_a_curve_of_its_own_is_noted(fit_table):
    table = pd.DataFrame({"note": X, "plate": ["a", "b"] * 6, "y": X * np.tile([1, 3], 6)})
    model = fit_table(table, formula="k*note", by="plate")
    solved = model.solve(pd.DataFrame({"y": 6.0, "plate": ["a", "c"]}), "note")
    np.testing.assert_allclose(solved["note_"], [6, 3])
    assert list(solved["note"]) == ["", NEW_GROUP]
