"""Tables as laboratories keep them: flags, doses with units, and means below replicates."""

import io

import numpy as np
import openpyxl
import pytest

READINGS = [1.4, 2.5, 3.6, 4.7, 5.8, 6.9]


def lines(labels, readings=READINGS):
    return "".join(f"{label},{value}\n" for label, value in zip(labels, readings, strict=True))


def column(load, cells, name="x"):
    return load(f"{name},y\n" + lines(cells, np.arange(len(cells)) + 0.5)).frame[name]


@pytest.mark.parametrize("header_row", [None, 1])
@pytest.mark.parametrize(
    ("first", "labels"),
    [
        ("predose,BLQ\n", range(1, 7)),
        ("predose,NA\n", range(1, 7)),
        ("NTC,Undetermined\n" * 6, "abcdef"),
        ("A1,SATURATED\n", [f"A{n}" for n in range(2, 8)]),
        ("wild,failed\n", ["wild", "mutant"] * 3),
    ],
)
def test_first_rows_without_a_reading_are_no_header(load, first, labels, header_row):
    table = load("x,y\n" + first + lines(labels), header_row=header_row)
    assert (list(table.frame), table.units) == (["x", "y"], {})
    np.testing.assert_array_equal(table.frame["y"], [np.nan] * first.count("\n") + READINGS)


@pytest.mark.parametrize("names", ["TIME,DV,BLQ", "MN,ND,SD", "U,V,T"])
def test_a_name_may_look_like_a_flag_or_a_unit(load, names):
    table = load(f"study,north,site\n{names}\n" + lines([f"{n},1" for n in range(6)]))
    assert (list(table.frame), len(table.frame)) == (names.split(","), 6)


def test_a_row_without_readings_starts_no_other_table(load):
    subject = "predose,BLQ\n" + lines(range(1, 7))
    assert load(f"time,conc\n{subject}\n{subject}").frame["conc"].dropna().tolist() == READINGS * 2


@pytest.mark.parametrize("units", ["NA,mg", "nM,mV", "min,RFU", "cm-1,a.u."])
def test_a_row_of_units_is_no_header(load, units):
    assert load(f"x,y\n{units}\n" + lines(range(6))).units["y"] == units.split(",")[1]


@pytest.mark.parametrize("labels", ["abcdef", range(1, 7)])
@pytest.mark.parametrize(
    "footer", ["Mean,4.15\nSD,2.06\n", "\nAverage,4.2\nStDev,2.1\nCV%,50\nn,6\n"]
)
def test_a_mean_goes_with_its_spreads(load, labels, footer):
    assert load("x,y\n" + lines(labels) + footer).frame["y"].tolist() == READINGS


def test_each_groups_mean_is_skipped(load):
    first, second = lines(["u,a"] * 3, READINGS[:3]), lines(["v,b"] * 3, READINGS[3:])
    text = f"g,x,y\n{first}u,Mean,2.5\n,SEM,0.64\n{second}v,Mean,5.8\n,SEM,0.64\n"
    assert load(text).frame["y"].tolist() == READINGS


@pytest.mark.parametrize(
    "labels",
    [["mean", "sd"] * 3, ["poor", "good", "average"] * 2, ["N", "S", "E", "W", "SD", "SE"]],
)
def test_levels_that_are_named_as_statistics_stay(load, labels):
    readings = [1.0, 3.0, 2.0, 4.7, 5.8, 9.9]
    assert load("x,y\n" + lines(labels, readings)).frame["y"].tolist() == readings


def test_a_lone_level_may_average_the_rows_above_it(load):
    labels, readings = ["a", "b", "Media", "N", *"cdefghijkl"], [1, 3, 2, *range(11)]
    assert load("well,y\n" + lines(labels, readings)).frame["y"].tolist() == readings


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0", "1 nM", "10 nM", "100 nM", "1 µM"], [0, 1, 10, 100, 1000]),
        (["0", "30 min", "1 h", "2 h", "4 h"], [0, 0.5, 1, 2, 4]),
        (["1.2x10^3", "1.4 × 10⁻²", "5*10^-1", "7"], [1200, 0.014, 0.5, 7]),
        (["1:21", "1:24", "1:30", "1:45"], [1.35, 1.4, 1.5, 1.75]),
    ],
)
def test_doses_and_counts(load, cells, numbers):
    np.testing.assert_allclose(column(load, cells), numbers)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("titre", ["1:10", "1:20", "1:40", "1:80"]),
        ("genotype", ["AABB", "Aabb", "aabb", "aabb"]),
        ("Subject", [*map(str, range(1, 20)), "7b"]),
        ("station", [*map(str, range(100, 120)), "c168"]),
        ("rank", ["0", "0", "0", "1st"]),
    ],
)
def test_labels_stay_as_written(load, name, cells):
    assert column(load, cells, name).tolist() == cells


def test_one_label_in_a_long_column_is_seen(load):
    assert column(load, [1, "7b", *range(5000)], "Subject")[1] == "7b"


def test_an_error_code_among_measurements_is_a_gap(load):
    np.testing.assert_array_equal(column(load, [*range(20), "E1"]), [*range(20), np.nan])


def test_a_time_course_is_no_time_of_day(load):
    rows = "".join(f"2024-03-{day},{t},{t / 7}\n" for day in (14, 21) for t in (0, 1, 4, 8, 24))
    assert load("date,time,y\n" + rows).frame["date"].dt.day.tolist() == [14] * 5 + [21] * 5


def test_a_merged_cell_belongs_to_each_of_its_rows(load):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    labels = ["drug", None, None, "vehicle", None, None]
    for row in [(), ("treatment", "y"), *zip(labels, READINGS, strict=True)]:
        book.active.append([None, *row])
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("B6:B7")
    book.save(saved)
    treatments = load(saved.getvalue()).frame["treatment"]
    assert treatments[:5].tolist() == ["drug"] * 3 + ["vehicle"] * 2
    assert treatments[5:].isna().all()
