from dataclasses import replace

import numpy as np
import pytest

from srtool.columns import Column
from srtool.formula.parse import parse_formula
from srtool.model.records import Entry
from srtool.search.settings import Found

X = np.linspace(0, 10, 300)


def noisy(values, size):
    return values + size * np.random.default_rng(0).standard_normal(len(values))


def lorentzian(centre, width):
    return 1 / (1 + ((X - centre) / width) ** 2)


@pytest.mark.parametrize(
    ("name", "true", "constants"),
    [
        ("step", 1.37 + 2.18 * (X > 3.3), 3),
        ("decay from an onset", (X > 2) * np.exp(-(X - 2) / 1.5), 3),
        ("two exponential decays", 0.6 * np.exp(-4 * X) + 0.4 * np.exp(-0.4 * X), 4),
        ("2 × Lorentzian peak", lorentzian(4.6, 0.3) + 0.7 * lorentzian(5.3, 0.4), 6),
        ("chirp", np.sin(0.4 + 2 * X + 0.7 * X**2), 4),
    ],
)
def test_a_shape_is_found_and_named(table, stage, name, true, constants):
    problem = table(noisy(true, 0.01), x=X)
    found = stage(problem, effort="quick")
    entry = found.front[found.chosen]
    assert (entry.name, entry.formula.size) == (name, constants)
    assert np.abs(entry.formula.evaluate(problem.x) - true).max() < 0.02


def holding(text, problem, **values):
    return Found((Entry(parse_formula(text, problem.columns, values), 0.9),), 0)


def test_saturation_displaces_a_logarithm_and_may_differ_by_level(table, stage):
    dose, treated = np.tile([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 4), np.repeat([0.0, 1.0], 12)
    problem = table(noisy((160 + 50 * treated) * dose / (0.06 + dose), 5), dose=dose, state=treated)
    state = Column("state", "category", 0, 1, levels=("no", "yes"))
    problem = replace(problem, columns=(problem.columns[0], state))
    before = holding('a + b*log(dose) + c*[state == "yes"]', problem, a=170, b=34, c=33)
    found = stage(problem, lambda *_: before, effort="quick")
    entry = found.front[found.chosen]
    assert entry.name == "Michaelis–Menten"
    values = {constant.name: constant.value for constant in entry.formula.constants}
    assert values == pytest.approx({"Vm[no]": 160, "Vm[yes]": 210, "K": 0.06}, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_parallel_lines_are_no_saturation_by_level(table, stage, seed):
    rng = np.random.default_rng(seed)
    x, other, arm = rng.uniform(1, 5, 60), rng.uniform(0, 2, 60), np.tile([0.0, 1.0], 30)
    y = 1 + 0.8 * x + arm + rng.normal(0, 0.3, 60)
    problem = table(y, x=x, other=other, arm=arm)
    levels = Column("arm", "category", 0, 1, levels=("a", "b"))
    problem = replace(problem, columns=(*problem.columns[:2], levels))
    a, b, c = np.linalg.lstsq(np.column_stack([np.ones(60), x, arm]), y)[0]
    before = holding('a + b*x + c*[arm == "b"]', problem, a=a, b=b, c=c)
    assert stage(problem, lambda *_: before, effort="quick").front == before.front


def test_a_line_stays_a_line_and_a_random_walk_gets_no_name(table, stage):
    line = table(noisy(1 + 2 * X, 1.0), x=X)
    before = holding("a + b*x", line, a=1, b=2)
    assert stage(line, lambda *_: before, effort="quick").front == before.front
    walk = table(np.cumsum(noisy(0 * X, 1.0)), x=X)
    before = replace(holding("a", walk, a=walk.y.mean()), order=0, memory=1.0)
    assert stage(walk, lambda *_: before, effort="quick").front == before.front


def test_a_few_rising_rows_get_a_curve_though_one_lies_far_out(table, stage):
    x = np.array([-500.0, 1, 2, 3, 4, 5, 6, 7])
    problem = table(2 + 0.5 * np.exp(0.6 * x), x=x)
    found = stage(problem)
    assert found.front[found.chosen].train_r2 > 0.98
