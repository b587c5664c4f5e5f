"""Units as tables spell them."""

import numpy as np
import pytest

from srtool import SrtoolError
from srtool.units import convert, parse_unit, registry


@pytest.mark.parametrize(
    ("value", "source", "wanted", "converted"),
    [
        (212, "°F", "°C", 100),
        (300, "K", "Deg C", 26.85),
        (22, "lb", "Kg", 9.97903214),
        (1, "kW/m2", "W m-2", 1000),
        (2, "µmol/m²/s", "mmol/(m^2 s)", 0.002),
        (36, "km/h", "m/s", 10),
        (1, "hPa", "mbar", 1),
        (5, "C", "°C", 5),
        (5, "KG", "kg", 5),
        (5, "MW", "mW", 5e9),
        (5, "widgets", "widgets", 5),
        (5, None, "kg", 5),
        (5, "kg", None, 5),
    ],
)
def test_conversions(value, source, wanted, converted):
    assert convert(np.array([float(value)]), source, wanted, "x") == pytest.approx([converted])


@pytest.mark.parametrize(
    ("source", "wanted"),
    [("F", "C"), ("C", "K"), ("kg", "m"), ("$", "€"), ("mb", "Pa"), ("MM", "m"), ("rpm", "Hz")],
)
def test_doubtful_units_are_refused_by_name(source, wanted):
    with pytest.raises(SrtoolError) as refusal:
        convert(np.ones(1), source, wanted, "x")
    assert all(repr(name) in str(refusal.value) for name in ("x", source, wanted))


@pytest.mark.parametrize(
    "text",
    [
        "mt",
        "gr",
        "ms-1",
        "ms⁻²",
        "Nm",
        "pa",
        "pcs",
        "pH",
        "M",
        "AU",
        "ct",
        "mph/pc",
        "points",
        "fu",
    ],
)
def test_a_spelling_that_pint_would_misread_is_no_unit(text):
    assert parse_unit(text) is None


@pytest.mark.parametrize(
    "text",
    [
        *("m s-1", "ms", "N m", "mg/dL", "µM", "kWh", "µS/cm", "mmol/l", "km/hr", "MJ/m2", "%"),
        *("metres", "feet", "inches", "days", "years", "kilogram", "tonnes", "litres", "lux", "°"),
        *("coulomb / meter ** 2", "degree_Celsius", "degrees", "knots", "percent", "kΩ", "t/ha"),
    ],
)
def test_plain_spellings_are_units(text):
    assert parse_unit(text) == parse_unit(text, literally=True) is not None


def test_a_unit_that_the_user_gives_is_taken_literally():
    assert parse_unit("C") is None
    assert parse_unit("C/m**2", literally=True) == registry().Unit("coulomb/meter**2")


@pytest.mark.parametrize("text", ["m**9**9**9", "9**9**9", "m/(s", "", "__class__", "m^"])
def test_other_text_is_no_unit(text):
    assert parse_unit(text, literally=True) is None
