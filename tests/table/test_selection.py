import numpy as np
import pandas as pd
import pytest

from srtool import SrtoolError
from srtool.table import find_column, select_columns

RNG = np.random.default_rng(0)
N = 40
X, Y = RNG.normal(size=(2, N))
COUNT = np.arange(1.0, N + 1)
TIMES = pd.date_range("2024", periods=N, freq="D")


def frame(**columns):
    return pd.DataFrame({"x": X, **columns, "y": Y})


def with_gaps(start, stop):
    values = RNG.normal(size=N)
    values[start:stop] = np.nan
    return values


@pytest.mark.parametrize(
    ("asked", "found"),
    [("e", "e"), ("E", "E"), (" TEMP (c) ", "Temp (C)"), ("1", "1"), (1, "E"), ("3", "Temp (C)")],
)
def test_find_column(asked, found):
    assert find_column(["E", "e", "Temp (C)", "1"], asked) == found


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("humidty", "mean 'humidity'"),
        ("temp", "'temperature"),
        ("9", "1 to 2"),
        ("zzz", "columns are"),
    ],
)
def test_a_miss_gets_help(asked, message):
    with pytest.raises(SrtoolError, match=message):
        find_column(["humidity", "temperature at 2 m"], asked)


def test_the_default_target():
    guessed = select_columns(frame().assign(label=["a", "b"] * 20, empty=np.nan))
    assert (guessed.target, guessed.target_guessed) == ("y", True)
    named = select_columns(frame(Target=COUNT))
    assert (named.target, named.target_guessed) == ("Target", False)
    assert select_columns(frame(w=COUNT), reserved=["y"]).target == "w"


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Sample Number", COUNT, "identifier"),
        ("unnamed1", COUNT - 1, "identifier"),
        ("patientID", RNG.permutation(N) * 7.0, "identifier"),
        ("remark", [f"note {n}" for n in range(N)], "free text"),
        ("site", ["A"] * N, "constant"),
        ("again", X, "copy"),
        ("gust", with_gaps(0, 9), "too often missing"),
    ],
)
def test_useless_columns_are_left_out_unless_asked_for(name, values, reason):
    table = frame(**{name: values})
    selection = select_columns(table)
    assert selection.inputs == ["x"]
    assert selection.rows.all()
    assert name in selection.notices[0] and reason in selection.notices[0]
    assert select_columns(table, inputs=["x", name]).inputs == ["x", name]


@pytest.mark.parametrize("name", ["month", "atomic number", "column1"])
def test_a_running_integer_is_an_input_unless_a_timestamp_is_beside_it(name):
    assert select_columns(frame(**{name: COUNT})).inputs == ["x", name]
    assert select_columns(frame(**{name: COUNT}, t=TIMES)).inputs == ["x", "t"]


@pytest.mark.parametrize("name", ["Subject", "patient_no", "Animal #", "subjectID"])
def test_numbered_subjects_are_groups(name):
    selection = select_columns(frame(**{name: COUNT // 4}), offsets=True)
    assert (selection.inputs, selection.groups) == (["x"], [name])


@pytest.mark.parametrize(("name", "values"), [("patient", COUNT % 2), ("patients", COUNT // 4)])
def test_a_kind_or_a_count_of_subjects_is_an_input(name, values):
    assert select_columns(frame(**{name: values}), offsets=True).inputs == ["x", name]


def test_gaps_together_cost_at_most_a_fifth():
    selection = select_columns(frame(a=with_gaps(0, 5), b=with_gaps(10, 16), c=with_gaps(0, 7)))
    assert selection.inputs == ["x", "a", "c"]
    assert selection.rows.sum() == N - 7
    assert select_columns(frame(a=with_gaps(0, 20)), exclude=["x"]).inputs == ["a"]


def test_only_independent_timestamps_stay():
    table = frame(t=TIMES, sunrise=TIMES + pd.Timedelta(hours=6), built=RNG.permutation(TIMES))
    assert select_columns(table).inputs == ["x", "t", "built"]


def test_parts_of_a_timestamp_are_not_inputs_of_their_own():
    table = frame(Date=TIMES, Time=COUNT % 24)
    table.attrs["joined"] = {"Time": "Date"}
    assert select_columns(table).inputs == ["x", "Date"]
    assert select_columns(table, inputs=["Date", "Time"]).inputs == ["Date"]
    assert select_columns(table, inputs=["Time"]).inputs == ["Time"]


def test_a_constant_target_needs_no_input():
    assert select_columns(pd.DataFrame({"x": [1.0] * 6, "y": 2.0}), "y").inputs == []


def test_a_constant_column_is_never_the_default_target():
    assert select_columns(frame().assign(volume=5.0)).target == "y"


def test_text_is_the_target_when_it_is_named():
    assert select_columns(frame(kind=["a", "b"] * 20), "kind").inputs == ["x", "y"]


def test_gaps_cost_rows_only_in_required_inputs_and_timestamps():
    times = TIMES.where(COUNT > 1)
    table = frame(a=with_gaps(5, 25), b=with_gaps(30, 33), ticked=["x", None] * 20, t=times)
    selection = select_columns(table, required=())
    assert (selection.inputs, selection.rows.sum()) == (["x", "a", "b", "ticked", "t"], N - 1)
    assert select_columns(table, keep=["b"], required=["b"]).rows.sum() == N - 4


@pytest.mark.parametrize(
    ("table", "choices", "cause"),
    [
        (frame()[:4], {}, "too few rows: 4"),
        (frame(), {"exclude": ["x"]}, "no input"),
        (frame(), {"target": "y", "inputs": ["y"]}, "both"),
        (frame(), {"inputs": ["x"], "exclude": ["x"]}, "excluded"),
        (frame(note=[f"n{n}" for n in range(N)]), {"target": "note"}, "classes, but has 'n0'"),
        (frame(t=TIMES), {"target": "t"}, "numbers or classes"),
        (pd.DataFrame({"x": [1.0] * 6, "y": 2.0}), {}, "every column of numbers is constant"),
    ],
)
def test_refusals(table, choices, cause):
    with pytest.raises(SrtoolError, match=cause):
        select_columns(table, **choices)


@pytest.mark.parametrize(
    ("name", "values", "target"),
    [
        ("rownames", COUNT, "y"),
        ("sample_id", COUNT % 7, "y"),
        ("Subject", COUNT % 7, "y"),
        ("number", COUNT**2, "number"),
        ("uric_acid", RNG.permutation(COUNT), "uric_acid"),
    ],
)
def test_an_identifier_is_not_the_default_target(name, values, target):
    assert select_columns(frame().assign(**{name: values})).target == target
