import json

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicDynamics

TIMES = np.linspace(0, 5, 30)
X = 5 * np.exp(-0.6 * TIMES) + np.random.default_rng(0).normal(0, 0.02, 30)
DECAY = "d(x)/d(t) = -k*x"


def fit(command, table, *words, formula=DECAY):
    pd.DataFrame(table).to_csv("t.csv", index=False)
    status, out, _ = command("fit", "t.csv", "--formula", formula, "--no-report", "--json", *words)
    return status or json.loads(out)


@pytest.mark.parametrize(
    ("other", "time"),
    [
        ({"T": 20 + TIMES**2}, "time"),
        ({"id": 1000 + np.arange(30)}, "elapsed_time"),
        ({"n": np.arange(30)}, "Zeit"),
        ({"age": 31}, "time"),
        ({"year": 2020 + (TIMES > 3)}, "day"),
        ({"started": pd.Timestamp("2024-01-01")}, "time"),
    ],
)
def test_the_time_is_found_after_a_column_that_resembles_it(command, other, time):
    assert fit(command, {**other, time: TIMES, "x": X})["time"] == time


def test_a_code_for_no_value_is_a_gap(command):
    is_gap = np.isin(range(30), [7, 20])
    coded, blank = ({"t": TIMES, "x": np.where(is_gap, cell, X)} for cell in (-999, np.nan))
    assert fit(command, coded)["constants"] == fit(command, blank)["constants"]


def test_held_out_stretches_keep_the_bounds(command):
    assert fit(command, {"t": TIMES, "x": X}, "--bound", "k < 0.3")["validation_r2"] < 0.9


@pytest.mark.parametrize(
    ("formula", "words", "message"),
    [
        ("d(x)/d(t) = -k*x*temp", (), "did you mean Temp"),
        ("d(x)/d(t) = -k*x; d(temp)/d(t) = k*x", (), "did you mean 'Temp'"),
        ("d(x)/d(t) = -k*x*Temp", ("--exclude", "Temp"), "left out"),
    ],
)
def test_a_column_is_not_taken_for_a_constant_or_a_hidden_state(command, formula, words, message):
    assert message in fit(command, {"t": TIMES, "Temp": 9 - X, "x": X}, *words, formula=formula)


@pytest.fixture(scope="module")
def driven():
    """Its input steps from 0 to 1 between two rows of the time 5."""
    times = np.r_[0:6.0, 5:13.0]
    x = np.exp(-0.5 * times) + 2 * (1 - np.exp(-0.5 * np.maximum(times - 5, 0)))
    table = pd.DataFrame({"x": x, "u": [0] * 6 + [1] * 8})
    return SymbolicDynamics(formula="d(x)/d(t) = b*u - k*x").fit(table, times)


def test_two_rows_with_one_time_make_a_step(driven):
    assert driven.model_.entry.rates.values == pytest.approx([1, 0.5], rel=1e-4)


def test_a_short_pulse_is_not_stepped_over(driven):
    times = [0, 100, 200, 300, 400, 500, 500.01, 500.02, 502.01]
    found = driven.simulate([0], times, {"u": [0, 0, 0, 0, 0, 0, 100, 0, 0]})
    assert found[-1, 0] == pytest.approx(np.exp(-1), rel=1e-3)


def test_a_simulation_skips_a_row_with_no_time(command, driven):
    driven.save("model.json")
    pd.DataFrame({"t": [0, None, 2], "u": 1}).to_csv("u.csv", index=False, sep=";")
    rows = command("simulate", "model.json", "u.csv", "--delimiter", ";")[1].splitlines()
    assert [row.split(",")[0] for row in rows] == ["t", "0", "2"]


def test_any_kind_of_start_gives_the_columns_in_their_order():
    table = pd.DataFrame({"b": 6 - X, "a": X})
    fitted = SymbolicDynamics(formula="d(a)/d(t) = -k*a; d(b)/d(t) = k*a").fit(table, TIMES)
    first = table.iloc[0]
    for start in (first, first.to_numpy(), first.to_dict(), table[["a", "b"]][:1]):
        np.testing.assert_array_equal(fitted.simulate(start, [0, 1])[0], first)


def test_the_python_export_has_what_its_rates_call():
    fitted = SymbolicDynamics(formula="d(x)/d(t) = -0.6*x*erf(9*x)").fit(X, TIMES)
    exec(fitted.export("python"), module := {})
    assert module["rhs"](0, [2.0]) == pytest.approx([-1.2])
