import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import srtool

FIT = ("fit", "sales.csv", "--target", "sales", "--horizon", "1w", "--out", "out")
STORES = ("--by", "store", "--known", "offer")


@pytest.fixture
def sales(command):
    """Two stores, of which sales.csv has all but the last three weeks."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=210)
    parts = []
    for store, size in (("<b>north", 1), ("south", 40)):
        offer = rng.random(len(days)) < 0.2
        values = 20 + 6 * (days.day_of_week == 5) + 9 * offer + rng.normal(size=len(days))
        offer = np.where(offer, "yes", "no")
        parts.append(
            pd.DataFrame({"day": days, "store": store, "offer": offer, "sales": size * values})
        )
    table = pd.concat(parts, ignore_index=True)
    table[table["day"] < days[-21]].to_csv("sales.csv", index=False)
    return table


def test_newer_rows_give_the_next_steps_without_a_refit(command, sales):
    assert command(*FIT, *STORES, "--no-report")[0] == 0
    assert "'offer' is known ahead" in command("forecast", "out")[0]
    is_ahead = sales["day"] > sales["day"].max() - pd.Timedelta(days=7)
    rows = sales.assign(sales=sales["sales"].mask(is_ahead))
    outputs = []
    for recent in (rows, rows[rows["day"] >= "2024-07-08"]):
        recent.to_csv("recent.csv", index=False)
        outputs.append(command("forecast", "out", "recent.csv")[1])
    assert outputs[0] == outputs[1]
    found, wanted = pd.read_csv(io.StringIO(outputs[0]), parse_dates=["day"]), sales[is_ahead]
    assert list(found) == ["store", "day", "prediction", "lower", "upper"]
    assert list(found["day"]) == list(wanted["day"])
    np.testing.assert_allclose(found["prediction"], wanted["sales"], rtol=0.2)

    module = {}
    exec(command("export", "out", "--format", "python")[1], module)
    south = rows[rows["store"] == "south"]
    history = {"sales": south["sales"][:-7], "offer": south["offer"], "day": south["day"]}
    exported = module["forecast"](history, series="south")
    np.testing.assert_allclose(exported, found["prediction"][7:], rtol=1e-4)


def test_every_command_takes_the_model(command, sales):
    status, output, _ = command(*FIT, *STORES, "--json")
    result = json.loads(output)
    assert status == 0 and result["horizon"] == 7 and result["season"] == 7
    assert set(result["scores"]["by_step"]) == {"formula", "last value", "seasonal naive"}
    assert srtool.load("out").to_json() == Path("out/model.json").read_text(encoding="utf-8")
    assert "lag(x, k) is" in command("show", "out")[1]
    for format in ("sympy", "latex", "excel", "c", "javascript"):
        status, output, _ = command("export", "out", "--format", format)
        assert status == 0 and "lag" in output
    assert command("report", "out", "sales.csv", "--out", "again")[0] == 0
    page = Path("again/report.html").read_text(encoding="utf-8")
    assert "Error against horizon" in page and "<b>north" not in page
    assert "use `srtool forecast`" in command("predict", "out", "sales.csv")[0]


def test_rows_with_no_times_follow_on_or_overlap(command):
    y = pd.Series(np.resize([3.0, 9, 1, 4, 7], 103) + np.random.default_rng(0).normal(0, 0.1, 103))
    for name, rows in (("old", y[:100]), ("new", y[100:]), ("all", y)):
        rows.rename("y").to_csv(f"{name}.csv", index=False)
    command("fit", "old.csv", "--horizon", "2", "--out", "out", "--no-report")
    new, whole = (command("forecast", "out", f"{name}.csv")[1] for name in ("new", "all"))
    assert new == whole
    found = pd.read_csv(io.StringIO(new))
    assert list(found["step"]) == [103, 104]
    np.testing.assert_allclose(found["prediction"], [4, 7], atol=0.3)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (FIT, "name the column of the series with --by"),
        ((*FIT, *STORES, "--stability"), "--stability cannot be used in a forecast"),
        (("fit", "sales.csv", *STORES), "needs --horizon"),
        ((*FIT[:4], "--formula", "a*lag(sales, 1)"), "--horizon"),
    ],
)
def test_a_refusal_names_its_cause(command, sales, words, cause):
    assert cause in command(*words)[0]


def test_a_count_of_the_time_is_the_clock_wherever_it_stands(command):
    table = pd.DataFrame({"y": np.resize([3.0, 9, 1, 4], 40), "t": 1980 + np.arange(40)})
    table.to_csv("one.csv", index=False)
    pd.concat([table, table]).to_csv("two.csv", index=False)
    command("fit", "one.csv", "--horizon", "1", "--out", "out", "--no-report")
    assert command("forecast", "out")[1].splitlines()[1] == "2020,3,3,3"
    assert (
        "duplicate times: 1980 " in command("fit", "two.csv", "--target", "y", "--horizon", "1")[0]
    )


def test_a_small_forecast_is_the_same_without_numba(command, sales):
    command(*FIT, "--by", "store", "--no-report")
    program = "import sys; sys.modules['numba'] = None; from srtool.cli import main; main()"
    words = [sys.executable, "-c", program, "forecast", "out"]
    output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert output == command("forecast", "out")[1]
