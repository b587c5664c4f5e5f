"""Every real table in ../shared gives its listed row count and target mean."""

import csv
import re
from pathlib import Path

import pytest

from srtool import SrtoolError, read_table
from srtool.table import select_columns

DATA = Path(__file__).parents[3] / "shared" / "data"
if not (DATA / "SOURCES.tsv").exists():
    pytest.skip("needs ../shared", allow_module_level=True)
SOURCES = list(
    csv.DictReader((DATA / "SOURCES.tsv").read_text("utf-8").splitlines(), delimiter="\t")
)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source["file"])
def test_rows_and_target_mean(source):
    path, names = DATA / source["file"], None
    if path.name == "co2-mm-mlo.csv":
        with pytest.raises(SrtoolError, match="--names"):
            read_table(path)
        names = "date,year,average,adjusted,days,spread,error"
    frame = read_table(path, names=names)
    assert len(frame) == int(source["data_rows"])
    if source["target"] == "n/a":
        return
    numbered = re.search(r"(\d)[nr]d (column|field)", source["target"])
    target = frame[select_columns(frame, numbered[1] if numbered else source["target"]).target]
    count, mean = int(source["target_non_missing"]), float(source["target_mean"])
    if path.name == "Algerian_forest_fires.csv":  # the list counts the shifted row, as a 1
        count, mean = count - 1, (mean * count - 1) / (count - 1)
    assert (target.count(), target.mean()) == (count, pytest.approx(mean, rel=1e-6))
