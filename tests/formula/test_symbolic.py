import numpy as np
import sympy

from srtool.columns import Column
from srtool.formula.expression import Clamp, Input, Sum
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.formula.symbolic import to_sympy

COLUMNS = (Column("x", low=985, high=1015),)
x = sympy.Symbol("x")


def test_lambdify_equals_predict(cases):
    for case in cases[:8]:
        encoded = case.model.encode(case.rows)
        symbols = [sympy.Symbol(name) for name in encoded]
        # Outside a list, a symbol named exp or pi would hide NumPy's from lambdify.
        function = sympy.lambdify(symbols, [case.model.sympy()], dummify=True)
        case.assert_predicts(function(*encoded.to_numpy().T)[0])


def test_subs_equals_predict(cases):
    for case in cases[:8]:
        row = case.outside.iloc[[3]]
        cells = {sympy.Symbol(k): v for k, v in case.model.encode(row).iloc[0].items()}
        value = float(case.model.sympy().subs(cells))
        np.testing.assert_allclose(value, case.model.predict(row)[0], rtol=1e-8)


def test_simple_values_are_exact():
    formula = parse_formula("3*x**1.5 + 2*pi*sin(x) - 0.25", COLUMNS)
    typed = 3 * x ** sympy.Rational(3, 2) + 2 * sympy.pi * sympy.sin(x) - sympy.Rational(1, 4)
    assert to_sympy(formula, COLUMNS) == typed


def test_other_values_keep_every_digit():
    value = 0.1 + 0.2
    expression = to_sympy(parse_formula("a*x", COLUMNS, {"a": value}), COLUMNS)
    assert sympy.lambdify(x, expression)(1.0) == value


def test_a_shift_is_not_multiplied_out():
    formula = parse_formula("exp(a*(x - 1000))", COLUMNS, {"a": 0.25})
    assert str(to_sympy(formula, COLUMNS)) == "exp(0.25*(x - 1000))"


def test_a_steep_exponential_survives_the_renaming_of_its_symbol():
    expression = to_sympy(parse_formula("3*exp(a*(x - 1000))", COLUMNS, {"a": 2.5}), COLUMNS)
    value = sympy.lambdify(x, expression, dummify=True)(1001.0)
    np.testing.assert_allclose(value, 3 * np.exp(2.5))


def test_only_guards_can_be_left_out():
    formula = Formula(Sum((Clamp(Input(0), 985.0, None), Clamp(Input(0), None, 990.0, False))))
    assert to_sympy(formula, COLUMNS) == sympy.Max(x, 985) + sympy.Min(x, 990)
    assert to_sympy(formula, COLUMNS, guards=False) == x + sympy.Min(x, 990)
