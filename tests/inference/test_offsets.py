"""When the values of an input are evidence of groups."""

import numpy as np
import pytest

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.fitting.response import Response
from srtool.inference.offsets import fit_offsets, groupings, has_trend, price_of_offsets

ROWS = 200


def test_a_trend_is_any_smooth_curve_and_seldom_chance():
    rng, places = np.random.default_rng(0), np.linspace(0, 1, 30)
    for curve in (places, (places - 0.5) ** 2, np.sin(9 * places)):
        assert has_trend(rng.normal(curve, curve.std() / 2))
    assert not has_trend(np.full(30, 0.1))
    assert np.mean([has_trend(rng.normal(size=30)) for _ in range(300)]) < 0.15


@pytest.mark.parametrize(("step", "offsets"), [(1.0, 1), (0.5, 0)])
def test_one_odd_value_gives_offsets_to_labels_but_not_to_a_measurement(step, offsets):
    codes = np.arange(ROWS) % 20
    y = np.random.default_rng(0).normal(3 * (codes == 7), 1)
    problem = Problem((Column("x"),), step * codes[:, None], y)
    response = Response(problem.family, problem.outcome, problem.weights)
    offered, price = list(groupings(problem, [0])), price_of_offsets(1, ROWS)
    assert len(fit_offsets(response, np.full(ROWS, y.mean()), offered, price)) == offsets
