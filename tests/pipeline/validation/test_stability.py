import numpy as np
import pandas as pd

from srtool import SymbolicRegressor
from srtool.columns import Column
from srtool.formula.expression import ByLevel, Input, Number, Softmax, Sum
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.model.shapes import Shapes


def test_shapes_ignore_constants_and_order_but_tell_cycles_apart():
    columns = (Column("x"), Column("z"))
    shapes = Shapes(columns)

    def of(text):
        return shapes.of(parse_formula(text, columns))

    assert of("2*z*tanh(3*x + 1) + 4") == of("tanh(x - 5)*(z - 1)") == ["tanh(x)·z"]
    assert of("sin(2*pi*x/24)") == of("3*cos(2*pi*x/24.3 + 1)") != of("sin(2*pi*x/12)")
    assert of("exp(x)") != of("exp(z)")


def test_each_class_s_terms_and_tables_of_levels_have_shapes():
    columns = (Column("x"), Column("site", "category", levels=("a", "b")))
    table = ByLevel(1, (Number(1.0), Number(2.0)), Number(1.5))
    formula = Formula(Softmax((Number(0.0), Input(0), Sum((Input(0), table)))))
    assert Shapes(columns).of(formula) == ["x", "[site]"]
    for level in "ab":
        assert Shapes(columns).of(parse_formula(f'2*[site == "{level}"]', columns)) == ["[site]"]


def test_what_matters_always_comes_back_and_noise_does_not():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(80, 2)), columns=["real", "noise"])
    y = 3 * x["real"] + rng.normal(0, 0.3, 80)
    regressor = SymbolicRegressor(effort="quick", max_terms=2, stability=True).fit(x, y)
    stability = regressor.model_.stability
    assert (stability.repeats, stability.inputs) == (20, {"real": 1.0})
    assert stability.constituents["real"] >= 0.9
