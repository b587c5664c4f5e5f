"""What a model predicts for classes, rates and proportions, and that its file keeps it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from srtool import Model, SrtoolError, load
from srtool.columns import Column
from srtool.formula.expression import ByLevel, Call, Input, Level, Number, Ref, Softmax, Sum
from srtool.formula.expression import multiply as times
from srtool.formula.formula import Constant, Formula
from srtool.likelihoods import family_named
from srtool.model.records import Entry

COLUMNS = (Column("x", low=-2, high=2), Column("kind", "category", 0, 1, ("a", "b")))
ROWS = pd.DataFrame({"x": [-1, 0.5, np.nan], "kind": ["a", "new", "b"], "n": [10, 20, 30]})
LINE = times(Ref(0), Input(0))


def model_of(expression, **fields):
    formula = Formula(expression, (Constant(2.0), Constant(-1.0), Constant(0.25)))
    return Model("y", COLUMNS, (Entry(formula, 0.5),), 0, **fields)


TEXT = model_of(Call("logistic", LINE), family=family_named("binary"), classes=("no", "yes"))
NUMERIC = replace(TEXT, classes=(2.0, 4.0))
RATE = model_of(Call("exp", LINE), family=family_named("count"), denominator="n")
SCORES = (Number(0.0), LINE, Sum((ByLevel(1, (Ref(1), Ref(2)), Number(3.0)), Level(1, 0, 0.5))))
SEVERAL = model_of(Softmax(SCORES), classes=("1", "nan", "z"))


def test_text_classes_predict_the_likeliest():
    outputs = TEXT.outputs(ROWS)
    assert list(outputs) == ["prediction", "probability_no", "probability_yes"]
    assert list(outputs["prediction"]) == ["no", "yes", None]
    np.testing.assert_allclose(outputs["probability_yes"], expit(2 * ROWS.x))


def test_two_numbers_predict_their_mean_and_add_the_class():
    outputs = NUMERIC.outputs(ROWS)
    np.testing.assert_allclose(outputs["prediction"], 2 + 2 * expit(2 * ROWS.x))
    np.testing.assert_array_equal(outputs["class"], [2, 4, np.nan])
    observed = NUMERIC.observed(pd.DataFrame({"y": [4, 2, 3]}))
    np.testing.assert_array_equal(observed, [1, 0, np.nan])


def test_no_class_is_ever_certain():
    chances = TEXT.predict_proba(pd.DataFrame({"x": [-1e9, 1e9]}))[:, 1]
    assert ((chances > 0) & (chances < 1)).all()


def test_a_rate_is_multiplied_by_the_exposure_if_the_rows_have_one():
    np.testing.assert_allclose(RATE.predict(ROWS), ROWS.n * np.exp(2 * ROWS.x))
    np.testing.assert_allclose(RATE.predict(ROWS[["x"]]), np.exp(2 * ROWS.x))
    np.testing.assert_allclose(RATE.observed(ROWS.assign(y=60)), [6, 3, 2])


def test_several_classes_share_out_their_scores():
    expected = softmax([[0, -2, 0], [0, 1, 3.5]], axis=1)
    np.testing.assert_allclose(SEVERAL.predict_proba(ROWS)[:2], expected)
    assert list(SEVERAL.predict(ROWS)[1:]) == ["z", None]
    for position in range(3):
        alone = SEVERAL.for_class(position).expected(ROWS)
        np.testing.assert_allclose(alone[:2], expected[:, position])


@pytest.mark.parametrize("model", [NUMERIC, RATE])
def test_the_formula_spelled_out_gives_the_prediction(model):
    numbers = model.encode(ROWS).to_numpy()
    np.testing.assert_allclose(model.spelled_out().formula.evaluate(numbers), model.predict(ROWS))


@pytest.mark.parametrize("model", [TEXT, NUMERIC, RATE, SEVERAL])
def test_the_file_keeps_it_all(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert load(tmp_path) == model


def test_scores_must_match_the_classes():
    with pytest.raises(SrtoolError, match="do not match the classes"):
        replace(SEVERAL, classes=("a", "b", "c", "d")).to_json()
