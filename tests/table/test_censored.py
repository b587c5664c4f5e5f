"""Detection limits and ordered categories, from files and from Python."""

import io

import numpy as np
import pandas as pd
import pytest

from srtool.columns import describe_columns, encode
from srtool.pipeline.arrays import table_of_arrays, typed_inputs
from srtool.table import ReadOptions, censoring, load_tables

CELLS = ["<0.05", "0.31", "< 0.05", "≤0.1", "12.5", ">1000", "0.1", ">=9999", "0.7"]
VALUES = [0.05, 0.31, 0.05, 0.1, 12.5, 1000, 0.1, 9999, 0.7]
SIDES = [-1, 0, -1, -1, 0, 1, 0, 1, 0]


def check(cells, repeats=1):
    np.testing.assert_allclose(cells, VALUES * repeats, rtol=1e-15)
    assert censoring(cells).tolist() == SIDES * repeats


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "   "])
def test_a_limit_is_the_value_and_the_row_is_marked(load, small_blocks, delimiter):
    cells = [cell.replace(".", ",") for cell in CELLS] if delimiter == ";" else CELLS
    rows = [f"{cell}{delimiter}{n % 7}\n" for n, cell in enumerate(cells * 20)]
    table = load(f"lead{delimiter}x\n" + "".join(rows))
    check(table.frame["lead"], 20)
    assert table.frame["lead"][0] == 0.05
    assert "100 cells with < or > in 'lead' as censored" in table.notices[1]
    assert not censoring(table.frame["x"]).any()


def test_the_mark_follows_its_row(load):
    frame = load("lead\n" + "\n".join(CELLS)).frame
    rows = [6, 3, 3, 5, 1]
    chosen = frame.iloc[rows].reset_index(drop=True)
    assert censoring(chosen["lead"]).tolist() == [SIDES[row] for row in rows]


def test_several_files_with_units_of_their_own(tmp_path):
    (tmp_path / "a.csv").write_text("x,lead\ns,g\n1,0.5\n2,2\n")
    (tmp_path / "b.csv").write_text("x,LEAD\ns,mg\n1,<500\n2,700\n3,>4000\n")
    lead = load_tables(sorted(tmp_path.iterdir()), ReadOptions()).frame["lead"]
    np.testing.assert_allclose(lead, [0.5, 2, 0.5, 0.7, 4])
    assert censoring(lead).tolist() == [0, 0, -1, 0, 1]


@pytest.mark.parametrize("bands", [["<5", "5-10", ">10"], ["<=50K", ">50K"], [">30", "<30", "NO"]])
def test_bands_are_levels(load, bands):
    frame = load("n,band\n" + "".join(f"{n},{b}\n" for n, b in enumerate(bands * 5))).frame
    assert set(frame["band"]) == set(bands)
    assert set(typed_inputs(pd.DataFrame({"band": bands}))["band"]) == set(bands)


def test_bands_may_be_names(load):
    assert list(load("town,<5,>65\nA,1,2\nB,3,4\nC,5,7\n").frame) == ["town", "<5", ">65"]


@pytest.mark.parametrize("given", [list, np.array, pd.Series, lambda c: pd.Series(c, dtype=object)])
def test_text_from_python(given):
    inputs = pd.DataFrame({"x": given(CELLS)})
    table, roles = table_of_arrays(typed_inputs(inputs), given(CELLS), None, None, None)
    check(table["x"])
    check(table[roles.target])
    assert encode(inputs[:1], describe_columns(table, ["x"])).item() == 0.05


def test_a_column_of_a_read_table_as_the_target(load):
    frame = load("x,lead\n" + "".join(f"{n},{c}\n" for n, c in enumerate(CELLS))).frame
    table, _ = table_of_arrays(pd.DataFrame({"x": range(9)}), frame["lead"], None, None, None)
    check(table["lead"])


def test_a_limit_is_a_level_of_its_own(load):
    frame = load("rooms\n1\n2\n>2\n").frame
    assert describe_columns(frame, ["rooms"], categorical=["rooms"])[0].levels == ("1", "2", ">2")


@pytest.mark.parametrize("levels", [["none", "mild", "unused", "severe"], ["3", "2", "10"]])
def test_an_ordered_category_keeps_its_order(load, tmp_path, levels):
    grade = pd.Categorical([levels[-1], levels[0], None, levels[1]], levels, ordered=True)
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4], "grade": grade})
    frame.to_parquet(buffer := io.BytesIO(), row_group_size=2)
    pd.testing.assert_frame_equal(load(buffer.getvalue()).frame, frame)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.dropna().to_csv(tmp_path / "b.csv", index=False)
    both = load_tables([tmp_path / "a.parquet", tmp_path / "b.csv"], ReadOptions()).frame
    assert both["grade"].dtype == grade.dtype
    table, _ = table_of_arrays(frame[["x"]], frame["grade"], None, None, None, labels=True)
    assert table["grade"].dtype == grade.dtype


def test_ordered_numbers_in_parquet(load):
    frame = pd.DataFrame({"grade": pd.Categorical([10, 2, 1], ordered=True)})
    grade = load(frame.to_parquet()).frame["grade"]
    assert (grade.cat.ordered, list(grade.cat.categories)) == (True, ["1", "2", "10"])
