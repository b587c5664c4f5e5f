"""Ordered outcomes."""

import numpy as np
import pandas as pd
import pytest

import srtool
from srtool import SrtoolError, SymbolicClassifier, SymbolicRegressor
from srtool.likelihoods import Likelihood, Outcome
from srtool.likelihoods.ordinal import Ordinal

WORDS = ["none", "slight", "bad", "awful"]


def graded(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"dose": rng.uniform(0, 4, rows), "age": rng.normal(0, 1, rows)})
    x["site"] = rng.choice(list("abcd"), rows)
    score = 0.8 * x["dose"] - x["age"] + rng.logistic(size=rows)
    codes = np.searchsorted([0.0, 1.5, 3.5], score)
    return x, pd.Series(pd.Categorical.from_codes(codes, WORDS, ordered=True), name="pain")


@pytest.fixture(scope="module")
def searched():
    x, y = graded()
    return x, SymbolicClassifier(effort="quick").fit(x, y)


def test_exact_derivatives_agree_with_numerical_ones():
    family, y = Ordinal(shape=(0.2, -0.5), levels=4), np.tile(np.arange(4.0), 3)
    eta = family.predictors(np.linspace(-3, 5, 12))
    outcome = Outcome(y)
    score = Likelihood.score(family, outcome, eta)
    assert family.score(outcome, eta) == pytest.approx(score, abs=1e-6)
    response, weights = family.working(outcome, eta[0])
    assert (response - eta[0]) * weights == pytest.approx(score[0], abs=1e-6)
    assert family.chances(np.array([-1e9, -3, 0, 40, 1e9])).sum(axis=1) == pytest.approx(1)


def test_a_typed_model_agrees_with_statsmodels():
    ordinal = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    x, y = graded()
    peer = ordinal.OrderedModel(y, x[["dose", "age"]], distr="logit").fit(method="newton", disp=0)
    model = SymbolicClassifier(formula="b*dose + c*age").fit(x, y).model_
    table = model.constant_table().set_index("name").loc[["b", "c", "intercept"]]
    assert (table["value"] * [1, 1, -1]).tolist() == pytest.approx([*peer.params[:3]], rel=1e-4)
    assert table["standard_error"].tolist() == pytest.approx([*peer.bse[:3]], rel=1e-3)
    assert model.family.shape == pytest.approx(tuple(peer.params[3:]), rel=1e-4)
    assert model.predict_proba(x) == pytest.approx(np.asarray(peer.predict()), abs=1e-5)


def test_an_ordered_category_needs_no_option(searched):
    x, classifier = searched
    model = classifier.model_
    assert (model.family.name, model.levels) == ("ordinal", tuple(WORDS))
    assert model.used_inputs == ["dose", "age"]
    assert model.family.cuts == pytest.approx([0, 1.5, 3.5], abs=0.45)
    by_name = dict(zip(classifier.classes_, classifier.predict_proba(x).T, strict=True))
    assert by_name["awful"] == pytest.approx(model.outputs(x)["probability_awful"])
    assert classifier.predict(x).tolist() == model.predict(x).tolist()


def test_the_file_and_the_exports_give_the_same_chances(searched, tmp_path):
    x, classifier = searched
    classifier.save(tmp_path / "model.json")
    for size in classifier.front().index:
        chances = classifier.model_.with_size(size).predict_proba(x)
        loaded = srtool.load(tmp_path / "model.json").with_size(size)
        assert np.array_equal(loaded.predict_proba(x), chances)
    exec(classifier.export("python"), module := {})
    assert module["predict"](x) == pytest.approx(classifier.model_.predict_proba(x), abs=1e-12)
    assert r"\geq" in classifier.export("latex")


def test_quantiles_are_levels_in_their_order(searched):
    x, classifier = searched
    found = classifier.predict_quantiles(x, [0.1, 0.5, 0.9])
    cumulative = classifier.model_.predict_proba(x).cumsum(axis=1)
    expected = (cumulative[:, :, None] < [0.1, 0.5, 0.9]).sum(axis=1)
    assert np.array_equal(found, np.array(WORDS)[expected])


def test_reversing_the_order_reverses_the_odds():
    x, y = graded()
    up, down = (
        SymbolicRegressor(order=order, formula="b*dose", effect="dose").fit(x, y.astype(str))
        for order in (",".join(WORDS), WORDS[::-1])
    )
    assert up.predict_proba(x) == pytest.approx(down.predict_proba(x)[:, ::-1], abs=1e-6)
    assert up.model_.effect.value * down.model_.effect.value == pytest.approx(1, abs=1e-5)
    assert up.model_.effect.measure == "odds ratio"


@pytest.mark.parametrize(
    "options",
    [{"formula": "b*dose", "extend": True}, {"formula": "a + b*dose + c*age", "by": "site"}],
)
def test_it_works_extended_and_by_group(options):
    (x, y), (new, truth) = graded(), graded(seed=1)
    plain = SymbolicClassifier(formula="b*dose + c*age").fit(x, y).model_
    model = SymbolicClassifier(effort="quick", **options).fit(x, y).model_
    ours, best = (m.predict_proba(new)[np.arange(400), truth.cat.codes] for m in (model, plain))
    assert np.log(best / ours).mean() < 0.04


def test_two_levels_are_a_yes_or_no_in_the_given_order():
    x, y = graded()
    y = np.where(y > "slight", "bad", "fine")
    model = SymbolicClassifier(order="fine,bad", formula="a + b*dose").fit(x, y).model_
    assert (model.family.name, model.classes) == ("binary", ("fine", "bad"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "none,slight,awful"}, "the order lacks 'bad'"),
        ({"order": "none,slight,bad,None,awful"}, "names a level twice"),
        ({"family": "ordinal"}, "give their order"),
        ({"family": "count", "order": WORDS}, "is for the family ordinal"),
    ],
)
def test_bad_orders(options, message):
    x, y = graded(60)
    with pytest.raises(SrtoolError, match=message):
        SymbolicRegressor(**options).fit(x, y.astype(str))


def test_two_spellings_do_not_become_two_levels():
    x, y = np.arange(40.0)[:, None], ["none", "mild", "Mild", "severe"] * 10
    with pytest.raises(SrtoolError, match="spells a level in two ways"):
        SymbolicClassifier(order=["none", "mild", "severe"]).fit(x, y)
