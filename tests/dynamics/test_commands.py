import io
import json

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import solve_ivp

import srtool

PREDATION = "d(hare)/d(year) = a*hare - b*hare*lynx; d(lynx)/d(year) = c*hare*lynx - d*lynx"


@pytest.fixture
def command(command, pelts, fitted):
    """Run `srtool` beside pelts.csv and its model.json, for its status and both outputs."""
    pelts.to_csv("pelts.csv", index=False)
    fitted.save("model.json")
    return command


def test_the_command_finds_what_the_estimator_does_and_explains_it(command, fitted):
    status, out, _ = command("fit", "pelts.csv", "--states", "hare,lynx", "--out", "o", "--json")
    assert not status
    assert json.loads(out)["equations"] == fitted.equations_ == srtool.load("o").equations
    assert fitted.equations_[0].startswith("d(hare)/d(year) = ")
    assert fitted.equations_[1] in command("show", "o")[1]
    with open("o/report.json") as file:
        report = json.load(file)
    origin, centre = report["fixed_points"]
    assert (origin["state"], origin["stability"]) == ([0, 0], "unstable saddle")
    assert centre["stability"] == "neutral centre"
    assert centre["state"] == pytest.approx([6, 2.75], rel=0.02)
    assert centre["period"] == pytest.approx(2 * np.pi / np.sqrt(1.1 * 0.6), rel=0.02)
    # Over whole cycles, births and deaths cancel.
    assert list(report["shares"]["hare"].values()) == pytest.approx([0.5, 0.5], abs=0.03)


def test_a_report_on_another_table_fits_only_its_start(command, cycle):
    times = np.linspace(0, 8, 30)
    table = pd.DataFrame(cycle([4, 4], times), columns=["hare", "lynx"])
    table.assign(year=times).to_csv("other.csv", index=False)
    assert not command("report", "model.json", "other.csv", "--out", "o")[0]
    with open("o/report.json") as file:
        assert json.load(file)["table_r2"] > 0.99


def test_a_simulation_has_the_band_of_the_constants_uncertainty(command, fitted, solve):
    words = "--start", "hare=4", "--start", "lynx=4", "--until", "6", "--step", "2"
    table = pd.read_csv(io.StringIO(command("simulate", "model.json", *words)[1]))
    assert table["year"].tolist() == [0, 2, 4, 6]
    np.testing.assert_allclose(table[["hare", "lynx"]], fitted.simulate([4, 4], [0, 2, 4, 6]), 1e-6)
    entry = fitted.model_.entry
    root, paths = np.array(entry.root)[:4], []
    for shift in root.T:
        rates = [rate.with_values(entry.rates.values + shift) for rate in fitted.model_.rates]
        path = solve(lambda t, y, r=rates: [f.evaluate(y[None])[0] for f in r], [4, 4], [0, 6])
        paths.append(path[-1, 0] - table["hare"].iloc[-1])
    margin = (table["hare_upper"] - table["hare_lower"]) / 2
    assert margin.iloc[[0, -1]].tolist() == pytest.approx([0, 1.96 * np.linalg.norm(paths)], 0.03)


def test_a_blow_up_ends_the_trajectory_with_a_message(command):
    times = np.linspace(0, 0.8, 20)
    srtool.SymbolicDynamics(formula="d(x)/d(t) = a*x^2").fit(1 / (1 - times), times).save("x.json")
    status, out, _ = command("simulate", "x.json", "--start", "x=0.5", "--until", "50")
    assert status == "error: the trajectory blows up at t = 2"
    assert 1.8 < pd.read_csv(io.StringIO(out))["t"].max() <= 2


def test_the_exports_give_the_same_rates(command, fitted):
    module = {}
    exec(command("export", "model.json", "--format", "python")[1], module)
    found = solve_ivp(module["rhs"], (0, 5), [4, 4], rtol=1e-9, atol=1e-9).y[:, -1]
    assert found == pytest.approx(fitted.simulate([4, 4], [0, 5])[-1], rel=1e-6)
    rates = sympy.parse_expr(command("export", "model.json")[1].splitlines()[0])
    values = [float(rate.subs({"hare": 2, "lynx": 3})) for rate in rates.values()]
    assert values == pytest.approx(module["rhs"](0, [2, 3]))
    assert command("export", "model.json", "--format", "latex")[1].count(r"\mathrm{d}") == 4


def test_timestamps_are_the_time(command, pelts):
    stamps = pd.Timestamp("2024-03-01") + pd.to_timedelta(pelts["year"], "h").dt.round("s")
    pelts.assign(year=stamps).to_csv("dated.csv", index=False)
    out = command("fit", "dated.csv", "--formula", PREDATION, "--out", "o", "--json")[1]
    assert json.loads(out)["constants"]["a"]["value"] == pytest.approx(1.1, rel=0.03)
    rows = command("simulate", "o", "--until", "2024-03-03", "--step", "12")[1].splitlines()
    assert [row[:13] for row in rows[1:3]] == ["2024-03-01 00", "2024-03-01 12"]


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (lambda t: t[:4], (), "too few points: 'hare' has 4"),
        (lambda t: pd.concat([t, t]), (), "'year' runs backwards, from 25 to 0"),
        (lambda t: t[::-1].assign(run="a"), ("--by", "run"), "backwards in the run 'a'"),
        (lambda t: t.assign(lynx=3.0), (), "the state 'lynx' is constant"),
        (lambda t: t.assign(lynx="many"), (), "'lynx' must hold numbers"),
        (lambda t: t.drop(columns="year"), (), "no column looks like the time"),
        (lambda t: t, ("--time", "hare"), "must all differ"),
        (lambda t: t, ("--increasing", "hare"), "--increasing does not apply"),
        (lambda t: t, ("--formula", "d(hare)/d(t) = a*hare"), "'lynx' has no equation"),
        (lambda t: t, ("--formula", PREDATION + "; hare"), "write each equation as"),
        (lambda t: t, ("--formula", PREDATION, "--fix", "z=1"), "'z' is no constant"),
    ],
)
def test_bad_input_gets_one_clear_message(command, pelts, change, words, message):
    change(pelts).to_csv("bad.csv", index=False)
    assert message in command("fit", "bad.csv", "--states", "hare,lynx", *words)[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("simulate", "model.json", "--start", "wolf=1"), "'wolf' is no state"),
        (("simulate", "model.json", "--until", "soon"), "'soon' is no time"),
        (("simulate", "model.json", "--step", "1e-9"), "at most 1,000,000 rows"),
        (("predict", "model.json", "pelts.csv"), "`srtool simulate` runs those"),
        (("export", "model.json", "--format", "excel"), "not as excel"),
    ],
)
def test_a_system_refuses_what_it_cannot_do(command, words, message):
    assert message in command(*words)[0]
