from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from srtool.columns import describe_columns, encode
from srtool.formula.contrasts import with_contrasts
from srtool.formula.formula import Constant
from srtool.formula.parse import parse_formula
from srtool.formula.printing.text import formula_text
from srtool.formula.simplify import simplify
from srtool.table.selection import select_columns

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RANDOM.permutation(np.linspace(40, 60, 60)),
        "z": np.linspace(1, 5, 60),
        "on": np.resize([0, 1, 1], 60),
        "sex": np.resize(["m", "m", "f"], 60),
        "dose": np.resize(["High", "High", "Low", "Medium"], 60),
        "site": np.resize(list("abccd"), 60),
    }
)
COLUMNS = describe_columns(TABLE, list(TABLE))
X = encode(TABLE, COLUMNS)


def searched(text):
    formula = parse_formula(text, COLUMNS)
    return replace(formula, constants=tuple(Constant(k + 1.0) for k in range(formula.size)))


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a + b*x + c*z + d*x*z", "-599 + 14*x + 203*z + 4*(x - 50)*(z - 3)"),
        ("a + b*x + c*x*(0.75 - on)", "1 + 4.25*x - 3*x*on"),
        ("a + b*x*z", "1 + 2*x*z"),
        ("a + b*[sex == m]", '3 - 2*[sex == "f"]'),
        ("a + b*[site == c]", '1 + 2*[site == "c"]'),
        (
            "a + b*[dose == Low] + c*[dose == High]",
            '3 - 2*[dose == "Medium"] + [dose == "High"]',
        ),
        (
            "a + b[site] + c*[site == a]",
            '5 + 4*[site == "a"] - [site == "b"] + [site == "d"]',
        ),
    ],
)
def test_terms_are_rewritten_without_changing_a_prediction(text, written):
    formula = searched(text)
    found = with_contrasts(formula, COLUMNS, X)
    assert found.evaluate(X) == pytest.approx(formula.evaluate(X))
    assert found.size <= formula.size
    assert formula_text(found, COLUMNS) == written


@pytest.mark.parametrize(
    ("text", "written"),
    [("(-x)**4", "x**4"), ("(2 - z)**2", "(z - 2)**2"), ("cos(-x - z)", "cos(x + z)")],
)
def test_a_sign_that_is_lost_is_not_written(text, written):
    assert formula_text(simplify(searched(text), X), COLUMNS) == written


def test_ordered_levels_keep_their_order():
    cells = pd.Categorical(["III", "I", "V"], ["V", "IV", "III", "I"], ordered=True)
    (column,) = describe_columns(pd.DataFrame({"stage": cells}), ["stage"])
    assert (column.levels, column.is_ordered) == (("V", "III", "I"), True)


def test_an_identifier_is_known_without_a_separator():
    table = TABLE.assign(pid=np.arange(60) // 2, mouseid=np.arange(60) * 2, lipid=np.arange(60) % 9)
    assert {"pid", "mouseid", "lipid"} & {*select_columns(table, "x").inputs} == {"lipid"}
