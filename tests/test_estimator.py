import doctest
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import srtool
from srtool import SrtoolError, SrtoolWarning, SymbolicClassifier, SymbolicRegressor
from srtool.pipeline.declaration import declared
from srtool.pipeline.options import Options

pytestmark = pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")

WEIGHT_EQUIVALENCE = {
    "check_sample_weight_equivalence_on_dense_data": (
        "the search leaves out one row at a time, with all of its weight, to judge a formula; "
        "a repeated row has copies that stay in"
    )
}


def quick(**options):
    return SymbolicRegressor(effort="quick", **options)


def sample(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(1, 5, (rows, 3)), columns=["a", "b", "c"])
    return x, 2.13 * x["a"] - 3.27 * x["b"] + 1.42 + rng.normal(0, 0.05, rows)


@pytest.fixture(scope="module")
def fitted():
    x, y = sample()
    return quick(validate=True).fit(x, y.rename("height"))


@parametrize_with_checks(
    [quick(max_terms=2), SymbolicClassifier(effort="quick", max_terms=2, functions=[])],
    expected_failed_checks=lambda _: WEIGHT_EQUIVALENCE,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SymbolicRegressor, SymbolicClassifier, srtool.Model])
def test_the_docstring_example_holds(kind):
    result = doctest.testmod(inspect.getmodule(kind))
    assert result.attempted and not result.failed


def test_the_keywords_are_the_declared_options():
    """A new option needs a line in `SymbolicEstimator`, or in the estimator that it is for."""
    defaults = {name: option.default for name, option in declared(Options).items()}
    kinds = [getattr(srtool, name) for name in srtool.__all__ if name.startswith("Symbolic")]
    keywords = {name for kind in kinds for name in inspect.signature(kind).parameters}
    assert keywords >= set(defaults)
    for kind in (SymbolicRegressor, SymbolicClassifier):
        given = kind().get_params()
        assert given.items() <= (defaults | {"warm_start": False}).items()
        assert all(f"\n{name} : default=" in kind.__doc__ for name in given)


def test_works_in_a_pipeline_under_cross_validation():
    x, y = sample()
    scores = cross_val_score(make_pipeline(StandardScaler(), quick()), x, y, cv=2)
    assert scores.min() > 0.99


def test_sympy_evaluates_to_the_prediction(fitted):
    x, _ = sample(seed=1)
    expression = fitted.sympy()
    symbols = sorted(expression.free_symbols, key=str)
    assert [str(symbol) for symbol in symbols] == ["a", "b"]
    values = sympy.lambdify(symbols, expression)(x["a"].to_numpy(), x["b"].to_numpy())
    np.testing.assert_allclose(values, fitted.predict(x), atol=1e-9)


def test_columns_are_matched_by_name(fitted):
    x, _ = sample(seed=1)
    np.testing.assert_array_equal(fitted.predict(x[["c", "b", "a"]]), fitted.predict(x))
    with pytest.raises(ValueError, match="'b'"):
        fitted.predict(x[["a", "c"]])


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    x, _ = sample(seed=1)
    fitted.save(tmp_path / "model.json")
    loaded = srtool.load(tmp_path / "model.json")
    assert loaded.target == "height"
    np.testing.assert_array_equal(loaded.predict(x), fitted.predict(x))
    np.testing.assert_array_equal(loaded.predict_interval(x), fitted.predict_interval(x))


def test_another_size_can_be_chosen(fitted):
    x, _ = sample(seed=1)
    front = fitted.front()
    assert front.index[front["chosen"]].tolist() == [fitted.model_.n_constants]
    smallest = pickle.loads(pickle.dumps(fitted)).choose_size(front.index[0])
    model, own = smallest.model_, front["validation_r2"].iloc[0]
    assert model.n_constants == front.index[0] and model.validation.r2 == own < 0.99
    np.testing.assert_array_equal(smallest.predict(x), model.front[0].formula.evaluate(x.values))


def test_exports_and_the_notebook_show_the_formula(fitted):
    x, _ = sample(seed=1)
    module = {}
    exec(fitted.export("python"), module)
    np.testing.assert_allclose(module["predict"](x), fitted.predict(x), atol=1e-9)
    assert fitted.latex() in fitted._repr_mimebundle_()["text/latex"]
    assert not hasattr(fitted, "_repr_html_")
    assert "SymbolicRegressor" in quick()._repr_html_()


def test_validation_changes_no_prediction_and_is_off_by_default(fitted):
    x, y = sample()
    plain = quick().fit(x, y)
    np.testing.assert_array_equal(plain.predict(x), fitted.predict(x))
    assert plain.model_.validation is None
    with pytest.raises(SrtoolError, match="validat"):
        plain.predict_interval(x)


def test_timestamps_categories_and_missing_cells():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "when": pd.date_range("2020-01-01", periods=240, freq="h"),
            "site": rng.choice(["north", "south"], 240),
            "wind": pd.array(rng.uniform(0, 5, 240), dtype="Float64"),
        }
    )
    y = 3 * np.sin(np.arange(240) * np.pi / 12) + 2 * (x["site"] == "north") + x["wind"]
    y = y.to_numpy(dtype=float) + rng.normal(0, 0.05, 240)
    x.loc[[3, 4], "wind"], y[7] = pd.NA, np.nan
    regressor = quick().fit(x, y)
    assert regressor.model_.periods == pytest.approx([24], abs=0.05)
    predicted = regressor.predict(x)
    assert np.isfinite(predicted).all()
    assert np.nanmax(np.delete(np.abs(predicted - y), [3, 4])) < 0.3


def test_an_empty_column_of_an_array_costs_no_rows_and_keeps_its_place():
    x, y = sample()
    array = x[["c", "a", "b"]].to_numpy(copy=True)
    array[:, 0] = np.nan
    with pytest.warns(UserWarning, match="'x0'"):
        model = quick().fit(array, y).model_
    assert (model.rows_used, model.used_inputs) == (120, ["x1", "x2"])
    assert np.abs(model.predict(array) - y).max() < 0.3


def test_an_input_may_equal_the_target_or_share_its_name():
    x, _ = sample()
    regressor = quick().fit(x, x["a"])
    np.testing.assert_allclose(regressor.predict(x), x["a"])


def test_options_name_an_array_s_inputs_by_position_from_zero():
    x, y = sample()
    model = quick(require=[2]).fit(x.to_numpy(), y).model_
    assert model.used_inputs == ["x0", "x1", "x2"]
    assert model.settings["require"] == ["x2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": "hard"}, "effort must be quick or normal or thorough"),
        ({"max_terms": 0}, "max_terms must be a whole number from 1"),
        ({"time_limit": float("nan")}, "time_limit must be a number above 0"),
        ({"extend": True}, "extend needs a formula"),
        ({"functions": "sin,zeta"}, "but not 'zeta'"),
        ({"require": "aa"}, "did you mean 'a'"),
        ({"require": 3}, "no input at position 3"),
        ({"device": "gpu"}, "tensorflow"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        SymbolicRegressor(**options).fit(*sample())


def test_any_data_frame_is_matched_by_name_and_a_mask_is_a_gap():
    x, y = sample()
    regressor = SymbolicRegressor(formula="k*a + m*b").fit(pl.DataFrame(x.to_dict("list")), y)
    shuffled = pl.DataFrame(x[["c", "b", "a"]].to_dict("list"))
    np.testing.assert_array_equal(regressor.predict(shuffled), regressor.predict(x))
    masked = np.ma.masked_array(x.to_numpy(), mask=x > 4.9)
    regressor = SymbolicRegressor(formula="k*x0").fit(masked, y)
    assert np.array_equal(regressor.model_.notes(masked) == "missing: x0", x["a"] > 4.9)


def test_cross_validation_survives_a_gap_that_training_lacks():
    x, y = sample()
    x.loc[0, "a"] = np.nan
    assert cross_val_score(quick(), x, y, cv=2).min() > 0.9


def test_the_estimator_warns_where_the_command_gives_a_notice():
    x, y = sample()
    x["site"], y[3] = ["hill", "dale"] * 60, np.nan
    regressor = SymbolicRegressor(formula='k*c + m*[site == "hill"]', validate=True)
    with pytest.warns(SrtoolWarning) as caught:
        regressor.fit(x, y).predict(pd.DataFrame({"c": [99, np.nan], "site": "moor"}))
    said = " ".join(str(warning.message) for warning in caught)
    for part in ("Skipped 1 row", "clearly better", "is missing in 1", "Outside", "'moor'"):
        assert part in said


def test_a_classifier_keeps_its_labels_and_its_file_names_them(tmp_path):
    x, _ = sample()
    y = pd.Series(np.select([x["a"] > 4, x["b"] > 3], ["10", "9"], "8"), dtype="category")
    classifier = SymbolicClassifier(effort="quick", max_terms=2).fit(x, y.mask(y.index == 0))
    assert list(classifier.classes_) == ["10", "8", "9"] and classifier.score(x, y) > 0.9
    classifier.save(tmp_path / "model.json")
    assert list(srtool.load(tmp_path).predict(x)) == list(classifier.predict(x))


def test_a_plain_fit_imports_nothing_heavy():
    program = """
import sys, numpy, srtool
x = numpy.linspace(0, 1, 30)[:, None]
srtool.SymbolicRegressor(effort="quick").fit(x, 2 * x[:, 0]).predict(x)
heavy = "sympy matplotlib tensorflow sklearn.ensemble srtool.report pint".split()
print([name for name in heavy if name in sys.modules])
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr


def test_a_searched_formula_has_a_table_of_constants():
    table = quick().fit(*sample()).model_.constant_table().set_index("name")
    assert sorted(table.index) == ["a", "b", "intercept"]
    assert table.low["a"] < 2.13 < table.high["a"] < table.low["a"] + 0.03


def test_a_line_goes_on_with_a_widening_interval(fitted):
    rows = pd.DataFrame({"a": [3, 9, 30], "b": 3, "c": 3})
    lower, upper = fitted.predict_interval(rows)
    assert (np.diff(upper - lower) > 0).all()
    truth = 2.13 * rows["a"] - 3.27 * 3 + 1.42
    assert ((lower < truth) & (truth < upper)).all() and (upper - lower < truth.max() / 3).all()


def test_intervals_hold_for_known_and_for_new_groups():
    rng = np.random.default_rng(0)
    store, x = np.arange(3000) // 5 % 300, rng.uniform(0, 5, 3000)
    y = 2 * x + rng.normal(0, 3, 300)[store] + rng.normal(0, 0.5, 3000)
    rows = pd.DataFrame({"x": x, "store": [f"s{number}" for number in store]})
    regressor = quick(validate=True).fit(rows[:750], y[:750])
    lower, upper = regressor.predict_interval(rows[1500:])
    inside, is_known = (lower < y[1500:]) & (y[1500:] < upper), store[1500:] < 150
    assert 0.85 < inside[is_known].mean() < 0.96 and 0.82 < inside[~is_known].mean() < 0.96
    assert np.mean((upper - lower)[is_known]) < 0.3 * np.mean((upper - lower)[~is_known])
