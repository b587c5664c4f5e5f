import numpy as np
import pandas as pd
import pytest

from srtool.errors import SrtoolError
from srtool.study.forecasts import fit_set, score_table


@pytest.mark.parametrize("contestant", [{}, {"pooled": True}], ids=["each", "pooled"])
def test_the_score_is_the_scaled_error_on_the_held_back_end(tmp_path, contestant):
    """A line is forecast exactly, so the error is the jump that only the test has."""
    line = np.arange(40.0)
    values = [line + jump * (line >= 36) for jump in (0, 6, 0, 12)]
    table = pd.DataFrame({"series": np.repeat(list("dcba"), 40), "value": np.concatenate(values)})
    table.to_csv(file := tmp_path / "lines.csv", index=False)
    fit_set(file, output := tmp_path / "own.csv", {"horizon": 4, "season": 3}, contestant)
    np.testing.assert_allclose(pd.read_csv(output)["mase"], [0, 2, 0, 4], atol=0.01)
    assert "| own | 4 | 1.500 | 3.000 |" in score_table([output])


def test_a_sparse_sample_of_a_small_set_takes_its_last_series(tmp_path):
    table = pd.DataFrame({"series": np.repeat(list("ab"), 20), "value": range(40)})
    table.to_csv(file := tmp_path / "lines.csv", index=False)
    fit_set(file, output := tmp_path / "own.csv", {"horizon": 2, "season": 1}, {"every": 200})
    assert list(pd.read_csv(output)["number"]) == [2]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": range(20)}, "one named value"),
        ({"value": ["x"] * 20}, "one named value"),
        ({"value": range(6)}, "'a' of .* has no MASE"),
        ({"value": [1, 2, 3] * 7}, "has no MASE"),
        ({"value": [*range(20), None]}, "has no MASE"),
    ],
)
def test_a_set_that_cannot_be_scored_is_refused(tmp_path, columns, message):
    pd.DataFrame(columns).assign(series="a").to_csv(file := tmp_path / "set.csv", index=False)
    with pytest.raises(SrtoolError, match=message):
        fit_set(file, tmp_path / "own.csv", {"horizon": 4, "season": 3}, {})
