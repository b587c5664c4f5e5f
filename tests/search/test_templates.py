import numpy as np
import pandas as pd
import pytest

import srtool
from srtool import SrtoolError, SymbolicRegressor

pytestmark = pytest.mark.filterwarnings("ignore::srtool.SrtoolWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 4, (400, 3)), columns=[*"txz"])
NOISE = RNG.normal(0, 0.02, 400)


def fit(text, y, x=X, **options):
    model = SymbolicRegressor(formula=text, **options).fit(x, y).model_
    return model, model.constant_table().set_index("name")


def test_the_users_constant_takes_the_holes_scale_and_has_an_error(tmp_path):
    model, table = fit("a*exp(-b*t) * ?f(x)", 3 * np.exp(-0.4 * X.t) * X.x**1.5 + NOISE)
    assert model.used_inputs == ["t", "x"] and list(table.index) == ["a", "b"]
    assert (np.abs(table.value - [3, 0.4]) < 3 * table.standard_error).all()
    model.save(tmp_path / "model.json")
    assert srtool.load(tmp_path / "model.json").predict(X) == pytest.approx(model.predict(X))


def test_two_holes_take_turns():
    truth = np.log(X.x) * 2.5 + 1.3 * X.t / X.z**2
    model, _ = fit("?f(x) + t*?g(z)", truth + NOISE)
    assert model.n_constants <= 4 and np.std(model.predict(X) - truth) < 0.005


def test_a_hole_does_not_repeat_the_users_term():
    _, table = fit("a + b*x + ?f(...)", 1 + 2 * X.x + 0.7 * np.sin(3 * X.z) + NOISE)
    assert table.value[["a", "b"]].tolist() == pytest.approx([1, 2], abs=0.02)
    assert table.standard_error.notna().all()


def test_a_hole_works_under_a_link():
    mean = np.exp(1 + 0.5 * X.t + np.sin(2 * X.x))
    model, table = fit("b*t + ?f(x)", np.random.default_rng(1).poisson(mean), family="count")
    assert table.value["b"] == pytest.approx(0.5, abs=0.05)
    assert np.std(np.log(model.predict(X) / mean)) < 0.05


def test_groups_share_the_hole():
    site, rates = np.arange(400) % 4, np.array([0.2, 0.4, 0.6, 0.8])
    truth = np.exp(-rates[site] * X.t) * (1 + 2 * np.log(X.x))
    rows = X.assign(site=site.astype(str))
    model, table = fit("exp(-k*t) * ?f(x)", truth + NOISE, rows, by="site")
    assert table.dropna(subset="group").value["k"].tolist() == pytest.approx(rates, abs=0.02)
    assert np.std(model.predict(rows) - truth) < 0.005


@pytest.mark.parametrize(
    ("text", "message"),
    [("?f", "write a hole"), ("?f(w)", "no input 'w'"), ("?f(x) + ?f(z)", "the same inputs")],
)
def test_a_malformed_hole_is_refused(text, message):
    with pytest.raises(SrtoolError, match=message):
        fit(text, X.x)


@pytest.mark.parametrize("noise", [1, 100])
def test_an_extension_does_not_repeat_the_users_term(noise):
    y = 5 + 2 * X.x + 1.5 * np.sin(3 * X.z) + noise * NOISE
    _, table = fit("a + b*x", y, extend=True)
    assert (np.abs(table.value[["a", "b"]] - [5, 2]) < 3 * table.standard_error[["a", "b"]]).all()
