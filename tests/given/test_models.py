"""What a named model makes of a table's columns, and of what the user says of its constants."""

import numpy as np
import pandas as pd
import pytest

from srtool import SrtoolError

DOSE = np.repeat([0.1, 0.3, 1, 3, 10, 30, 100], 2)
RISE = 0.1 + 2 * DOSE / (3 + DOSE)
DAY = np.tile([1.0, 2.0], 7)
CELSIUS = np.linspace(10, 60, 8)


def values(model):
    return dict(model.constant_table()[["name", "value"]].to_numpy())


@pytest.mark.parametrize(
    ("name", "column", "options"),
    [
        ("T", CELSIUS + 273.15, {}),
        ("T (°C)", CELSIUS, {}),
        ("temp_C", CELSIUS, {}),
        ("T", CELSIUS, {"model": "arrhenius(T)", "units": {"T": "degC"}}),
        ("T", CELSIUS * 1.8 + 32, {"units": {"T": "degF"}}),
        ("celsius", CELSIUS, {"model": "arrhenius(celsius + 273.15)"}),
    ],
)
def test_the_activation_energy_is_the_same_on_every_scale(fit_table, name, column, options):
    rate = 1e7 * np.exp(-5e4 / (8.314462618 * (CELSIUS + 273.15)))
    model = fit_table(pd.DataFrame({name: column, "y": rate}), **{"model": "arrhenius", **options})
    assert values(model)["Ea"] == pytest.approx(5e4)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Dose (mg/day)", DOSE),
        ("drug_conc", DOSE),
        ("conc_ln", np.log(DOSE)),
        ("log_e_dose", np.log(DOSE)),
        ("Log 2 conc", np.log2(DOSE)),
    ],
)
def test_the_ec50_is_the_same_under_every_name(fit_table, name, column):
    model = fit_table(pd.DataFrame({name: column, "day": DAY, "y": RISE}), model="4pl")
    assert (values(model)["ec50"], values(model)["hill"]) == pytest.approx((3, 1))


def test_only_some_models_take_a_time_unasked(fit_table):
    table = pd.DataFrame({"S": DOSE, "day": DAY, "y": RISE})
    assert fit_table(table, model="linear").used_inputs == ["day"]
    with pytest.raises(SrtoolError, match="name it"):
        fit_table(table, model="michaelis-menten")


@pytest.mark.parametrize("said", [{"fix": {"hill": 1}}, {"bounds": "hill > 0"}])
@pytest.mark.parametrize(("y", "plateaus"), [(RISE, (0.1, 2.1)), (2.2 - RISE, (2.1, 0.1))])
def test_the_order_of_the_plateaus_gives_way_to_the_slope(fit_table, said, y, plateaus):
    found = values(fit_table(pd.DataFrame({"x": DOSE, "y": y}), model="4pl", **said))
    assert (found["bottom"], found["top"], found["ec50"]) == pytest.approx((*plateaus, 3))


def test_absorption_may_be_slower_than_a_known_elimination(fit_table):
    t = np.array([0.5, 1, 2, 4, 8, 12, 24])
    table = pd.DataFrame({"t": t, "y": 0.1 / (2 * -0.4) * (np.exp(-0.5 * t) - np.exp(-0.1 * t))})
    found = values(fit_table(table, model="one-compartment", fix={"ke": 0.5}))
    assert (found["ka"], found["V"]) == pytest.approx((0.1, 2))


def test_growth_since_the_year_zero_is_right_or_refused(fit_table):
    years = np.arange(1990.0, 2020)
    slow, fast = (
        pd.DataFrame({"year": years, "y": np.exp(k * (years - 1990))}) for k in (0.1, 0.3)
    )
    assert values(fit_table(slow, model="exponential-growth"))["k"] == pytest.approx(0.1)
    with pytest.raises(SrtoolError, match="count the input from"):
        fit_table(fast, model="exponential-growth")
    model = fit_table(fast, model="exponential-growth(year - 2000)")
    assert values(model)["k"] == pytest.approx(0.3)


def test_a_levels_constant_has_its_printed_name(fit_table):
    table = pd.DataFrame({"x": DOSE, "g": ["a", "b c"] * 7, "y": DOSE / (3 * DAY + DOSE)})
    said = {"derive": "potency = K[b c]/K[a]", "bounds": "K[a] > 0"}
    assert values(fit_table(table, formula="x/(K[g] + x)", **said))["potency"] == pytest.approx(2)
