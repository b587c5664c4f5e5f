"""Files that released versions saved give the predictions and intervals that they gave then."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srtool import load
from srtool.model.document import checksum

SHARED = Path(os.environ.get("SRTOOL_SHARED", Path(__file__).parents[3] / "shared")) / "models"
FILES = [*sorted((Path(__file__).parent / "data").glob("*.json")), *sorted(SHARED.glob("*/*.json"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_predicts_as_it_did(path, tmp_path):
    model, saved = load(path), pd.read_csv(path.with_suffix(".csv"))
    found = model.outputs(saved)
    if "lower" in saved:
        found["lower"], found["upper"] = model.predict_interval(saved, 0.9)
    for name, values in found.items():
        if values.dtype == object:
            assert list(values) == list(saved[name])
        else:
            np.testing.assert_allclose(values, saved[name], rtol=1e-9, atol=1e-12, err_msg=name)
    model.save(tmp_path / "model.json")
    assert load(tmp_path).to_json() == model.to_json()


def test_degrees_of_freedom_are_read_under_their_name_in_version_2(tmp_path):
    document = json.loads((Path(__file__).parent / "data/version-2-grouped.json").read_bytes())
    test = {"value": 80.0, "freedom": 77.0, "p_value": 0.4, "absolute": False}
    document["estimates"]["chi_squared"] = test
    (tmp_path / "model.json").write_text(json.dumps(document | {"checksum": checksum(document)}))
    estimates = load(tmp_path).estimates
    assert (estimates.degrees_of_freedom, estimates.chi_squared.degrees_of_freedom) == (78, 77)
