import numpy as np
import pandas as pd
import pytest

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
