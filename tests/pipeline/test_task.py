"""What a table and its options are taken to ask for. Nothing here searches."""

import numpy as np
import pandas as pd
import pytest

from srtool import Model, SrtoolError
from srtool.columns import describe_columns
from srtool.formula.expression import Clamp, Input, Level, Ref, add, multiply
from srtool.formula.formula import Constant, Formula
from srtool.model.records import Entry
from srtool.pipeline.options import Roles, checked_options
from srtool.pipeline.task import prepare_task

TABLE = pd.DataFrame(
    {
        "x": np.arange(12) ** 1.5,
        "n": [0, *range(10, 21)],
        "count": [0, 3, 0, 1, 7, 2, 2, 5, 0, 9, 4, 1],
        "share": np.linspace(0, 1, 12),
        "pair": [2, 4] * 6,
        "answer": ["yes", "no", "no"] * 4,
        "kind": ["a", "b", "c"] * 4,
        "code": [10, 2, 1] * 4,
        "same": "one",
    }
)


def task_of(target, **options):
    return prepare_task(TABLE, Roles(target, inputs=("x",)), checked_options(**options))


@pytest.mark.parametrize(
    ("target", "options", "family", "classes"),
    [
        ("answer", {}, "binary", ("no", "yes")),
        ("answer", {"formula": "a + b*x"}, "binary", ("no", "yes")),
        ("pair", {}, "binary", (2, 4)),
        ("pair", {"formula": "a + b*x"}, "normal", ()),
        ("pair", {"family": "normal"}, "normal", ()),
        ("kind", {}, "classes", ("a", "b", "c")),
        ("code", {"family": "classes"}, "classes", (1, 2, 10)),
        ("code", {"categorical": "code"}, "classes", (1, 2, 10)),
        ("count", {"family": "Poisson"}, "count", ()),
        ("count", {"exposure": "n"}, "count", ()),
        ("count", {"trials": "n"}, "proportion", ()),
    ],
)
def test_the_target_and_the_options_settle_the_family(target, options, family, classes):
    task = task_of(target, **options)
    assert (task.problem.family.name, task.target.classes) == (family, classes)
    assert not task.target.is_open
    if classes:
        assert [classes[int(code)] for code in task.problem.y] == list(TABLE[target])


def test_only_a_search_chooses_a_family_for_numbers():
    assert task_of("count").target.is_open
    assert not task_of("count", formula="a*x").target.is_open


def test_a_denominator_divides_the_target_weighs_the_rows_and_is_no_input():
    roles, rows = Roles("count", keep=["x", "n"]), TABLE[["x", "n", "count"]]
    task = prepare_task(rows, roles, checked_options(exposure="N"))
    assert task.selection.inputs == ["x"] and "Skipped 1 row with zero in 'n'." in task.notices
    np.testing.assert_allclose(task.problem.y, (rows["count"] / rows["n"])[1:])
    np.testing.assert_allclose(task.problem.weights, rows["n"][1:] / 15)


def test_shares_are_not_divided_by_their_trials_again():
    task = task_of("share", trials="n")
    assert task.target.denominator is None and task.problem.y.max() == 1


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("same", {}, "only one class"),
        ("kind", {"family": "binary"}, "holds the classes"),
        ("answer", {"family": "count"}, "holds the classes"),
        ("count", {"family": "relative"}, "must be above 0"),
        ("n", {"trials": "count"}, "must be from 0 to 1"),
        ("count", {"trials": "n", "family": "count"}, "does not go with trials"),
        ("answer", {"exposure": "n"}, "takes no exposure"),
        ("count", {"exposure": "count"}, "both the target and the exposure"),
        ("count", {"units": {"x": "blorps"}}, "unknown unit 'blorps'"),
    ],
)
def test_an_impossible_request_is_named(target, options, message):
    with pytest.raises(SrtoolError, match=message):
        task_of(target, **options)


def test_an_earlier_formula_keeps_its_values_on_other_columns_levels_and_origins():
    days = pd.date_range("2020-01-01", periods=12, freq="D")
    old = TABLE[["x", "kind"]].assign(when=days)
    new = old.assign(when=days + pd.Timedelta(days=9), kind=["b", "d"] * 6, y=TABLE["count"])
    terms = Clamp(Input(0), 0, 99), multiply(Ref(0), Level(1, 1)), Level(1, 0), Input(2)
    entry = Entry(Formula(add(*terms), (Constant(7.0),)), 1.0)
    earlier = Model("y", describe_columns(old, list(old)), (entry,), 0)
    task = prepare_task(new[["when", "y", "kind", "x"]], Roles("y"), checked_options(), earlier)
    np.testing.assert_allclose(task.warm[0].evaluate(task.problem.x), earlier.predict(new))
    with pytest.raises(SrtoolError, match="which these inputs lack"):
        prepare_task(new[["y", "x"]], Roles("y"), checked_options(), earlier)


def test_options_take_the_spellings_of_python_and_of_the_command():
    given = {"formula": "a*x + b", "periods": {"t": [24, "1y"]}, "max_terms": np.int64(2)}
    python = checked_options(start={"a": np.float32(1), "b": 2}, functions=["COS", "exp"], **given)
    command = checked_options(start=["a=1, b=2"], functions=["sin,exp"], **given)
    assert python == command and python.periods == ("t=24", "t=1y")


def test_a_given_unit_is_taken_literally_and_binds_your_own_formula():
    units = {"X": "s", "count": "C"}
    task = task_of("count", units=units, formula="a*x")
    assert (task.problem.columns[0].unit, task.problem.unit) == ("s", "coulomb")
    with pytest.raises(SrtoolError, match="units do not agree"):
        task_of("count", units=units, formula="a*(x + x**2)")


@pytest.mark.parametrize(("y", "family"), [(["no", "yes"], "auto"), ([0, 1], "binary")])
def test_classes_take_no_error_bars(y, family):
    table = TABLE[["x"]].assign(y=y * 6, error=0.1)
    with pytest.raises(SrtoolError, match="classes takes no error bars"):
        prepare_task(table, Roles("y", sigma="error"), checked_options(family=family))
