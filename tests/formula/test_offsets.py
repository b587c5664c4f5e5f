import numpy as np
import pandas as pd
import pytest

from srtool.columns import describe_columns, encode
from srtool.fitting.tape import FormulaTape
from srtool.formula.bounds import value_range
from srtool.formula.dimensions import check_units
from srtool.formula.expression import Input, Offset, Product, Ref, Sum
from srtool.formula.formula import Constant, Formula
from srtool.formula.printing.text import formula_lines, offset_lines
from srtool.formula.simplify import simplify
from srtool.formula.slopes import slope
from srtool.model.file import load
from srtool.model.model import Model
from srtool.model.records import Entry
from srtool.pipeline.warm_start import warm_formulas

TRAINING = pd.DataFrame(
    {"x": [1.0, 2, 3, 4], "store": ["a", "b", "c", None], "site": [10.5, 20, 20, 30]}
)
COLUMNS = describe_columns(TRAINING, list(TRAINING), groups=["store"], units={"x": "m"})
STORE, SITE = Offset(1, (0.0, 2.0), (3.0, -4.0)), Offset(2, (10.5, 30.0), (0.5, 0.25))
FORMULA = Formula(Sum((Product((Ref(0), Input(0))), STORE, SITE)), (Constant(2.0),))
MODEL = Model("y", COLUMNS, (Entry(FORMULA, 0.9),), 0)
X = encode(TRAINING, COLUMNS)


def test_only_a_known_group_gets_its_offset():
    rows = pd.DataFrame(
        {"x": 0.0, "store": ["a", "b", "c", "new", None], "site": [10.5, 30, 11, 99, np.nan]}
    )
    assert MODEL.predict(rows).tolist() == [3.5, 0.25, -4, 0, 0]


def test_a_table_without_the_groups_is_predicted():
    assert MODEL.predict(pd.DataFrame({"x": [5.0]})).tolist() == [10]
    assert (MODEL.required_inputs, MODEL.n_constants) == (["x"], 1)


def test_offsets_are_a_fixed_column_with_no_slope():
    assert FormulaTape(FORMULA).columns(X)[1].tolist() == [3, 0, -4, 0]
    assert slope(FORMULA, X, Input(0)).tolist() == [2] * 4
    assert not slope(FORMULA, X, Input(2)).any()
    assert value_range(FORMULA, SITE) == (0, 0.5)
    assert simplify(FORMULA, X).evaluate(X) == pytest.approx(FORMULA.evaluate(X))
    check_units(FORMULA, COLUMNS, "kg")


def test_offsets_are_saved(tmp_path):
    MODEL.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == MODEL


def test_a_warm_start_leaves_the_offsets_behind():
    assert warm_formulas(MODEL, COLUMNS[:1])[0].inputs == [0]


def test_offsets_print_as_one_term_and_one_line():
    assert formula_lines(FORMULA, COLUMNS, "y")[:5] == [
        "y = 2*x",
        "  + offset[store]",
        "  + offset[site]",
        "",
        "offset[store] is typically ±3.5 for 2 known groups, and 0 for others",
    ]
    assert offset_lines(FORMULA, COLUMNS)[3].split() == (
        '"10.5": 0.5 "30": 0.25 any other: 0'.split()  # noqa: SIM905
    )


def test_every_row_is_predicted_and_says_what_was_assumed():
    rows = pd.DataFrame({"x": [1, np.nan, 9], "store": ["a", "new", None], "site": 30})
    assert MODEL.predict(rows).tolist() == [5.25, 4.25, 18.25]
    assert MODEL.notes(rows).tolist() == [
        "",
        "missing: x; new group: store",
        "out of range: x; missing: store",
    ]


def test_offsets_have_their_name_in_latex():
    assert MODEL.latex().count("offset") == 2
