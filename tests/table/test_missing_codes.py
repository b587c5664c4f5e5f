"""A number is a code only if it lies apart, and the target does not follow it there."""

import numpy as np
import pandas as pd
import pytest

from srtool.columns import encode
from srtool.pipeline.options import Options, Roles
from srtool.pipeline.task import prepare_task
from srtool.table import ReadOptions, load_tables, without_codes

SMOOTH = np.linspace(2, 40, 60)


@pytest.mark.parametrize(
    ("rest", "extra", "codes"),
    [
        (SMOOTH, [-9999], [-9999]),
        (SMOOTH, [-6999], [-6999]),
        (SMOOTH - 10, [-200] * 3, [-200]),
        (SMOOTH * 40, [-200] * 3, [-200]),
        (SMOOTH * 9, [999] * 3, [999]),
        (SMOOTH, [-9.99] * 2, [-9.99]),
        (SMOOTH, [-999, -999, -9999, 9999.9, 9999.9], [-9999, -999, 9999.9]),
        (SMOOTH, [0] * 50, []),
        (SMOOTH + 1000, [0] * 5, []),
        (SMOOTH * 2.4, [99] * 9, []),
        (SMOOTH * 2, [100] * 20, []),
        (SMOOTH, [1048], []),
        (SMOOTH, [1000] * 20, []),
        (SMOOTH, [-196] * 20, []),
        (np.arange(-190, 200, 10), [-200] * 5, []),
        ([0, 1, 10, 100] * 5, [1000] * 5, []),
        ([9.99, 19.99, 29.99] * 5, [99.99] * 5, []),
        (np.arange(-900, 0, 100), [-900] * 2, []),
        ([-900, -500, -100], [-999] * 2, []),
    ],
)
def test_only_far_out_codes_are_missing(rest, extra, codes):
    frame = without_codes(pd.DataFrame({"v": [*rest, *extra]}))[0]
    assert frame.attrs.get("codes", {}).get("v", []) == codes


def test_codes_are_reported_saved_and_can_be_kept(load):
    text = "v\n" + "\n".join(map(str, [*SMOOTH, -200, -200]))
    table = load(text)
    assert table.frame["v"].isna().sum() == 2
    assert "Read -200 as missing in 'v' (2 cells)" in table.notices[1]
    assert load("V\n-200\n5\n", table.conventions).frame["V"].isna().tolist() == [True, False]
    assert load(text, missing=["none"]).frame["v"].min() == -200


def test_a_round_extreme_is_real_if_another_column_shows_it(load):
    def lowest(response):
        rows = [f"{x},{2 * x}\n" for x in SMOOTH] + [f"-200,{response + n}\n" for n in range(5)]
        return load("x,y\n" + "".join(rows)).frame["x"].min()

    assert (lowest(-403), lowest(30)) == (-200, SMOOTH[0])


def table(seed, levels, relation, codes=()):
    """`codes` hide the true x in a tenth of the rows."""
    random = np.random.default_rng(seed)
    x, other = random.choice(levels, 200).astype(float), random.normal(size=200)
    y = relation(x) / relation(x[x < 900]).std() + other + random.normal(0, 0.3, 200)
    x[:20] = random.choice(codes, 20) if codes else x[:20]
    return pd.DataFrame({"x": x, "other": other, "y": y})


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("levels", [[19, 29, 49, 79, 149, 999], [0, 5, 10, 20, 50, 100, 999]])
@pytest.mark.parametrize("relation", [np.negative, np.log1p, np.square, lambda x: x / (x + 20)])
def test_a_value_that_the_target_follows_is_real(levels, relation, target):
    for seed in range(5):
        assert not without_codes(table(seed, levels, relation), target)[0]["x"].hasnans


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("codes", [[98, 99], [999], [-9999], [-99], [-9, -8]])
@pytest.mark.parametrize("relation", [np.negative, np.log1p, np.square])
def test_a_value_that_it_does_not_follow_is_a_code(relation, codes, target):
    for seed in range(5):
        frame = without_codes(table(seed, range(11), relation, codes), target)[0]
        assert frame.attrs["codes"] == {"x": codes}
        assert frame["x"].isna().tolist() == [True] * 20 + [False] * 180


def test_classes_bear_witness_too():
    real, coded = table(0, [1, 2, 5, 9, 20, 99], np.log), table(0, range(11), np.negative, [99])
    for frame, has_codes in ((real, False), (coded, True)):
        frame["y"] = np.where(frame["y"] > frame["y"].median(), "high", "low")
        assert without_codes(frame, "y")[0]["x"].hasnans == has_codes


def test_the_fit_decides_and_the_model_reads_later_rows_alike(tmp_path):
    table(0, range(11), np.negative, [98, 99]).to_csv(path := tmp_path / "t.csv", index=False)
    frame = load_tables([path], ReadOptions()).frame
    assert frame["x"].max() == 99
    task = prepare_task(frame, Roles(), Options())
    assert "Read 99 as missing in 'x'" in " ".join(task.notices)
    x = task.problem.columns[0]
    later = encode(pd.DataFrame({"x": [98, 99, 7, 97]}), [x])[:, 0]
    assert later.tolist() == [x.fill, x.fill, 7, 97]
    for kept in (
        prepare_task(frame, Roles(), Options(categorical=("x",))),
        prepare_task(load_tables([path], ReadOptions(missing=["none"])).frame, Roles(), Options()),
    ):
        assert not kept.problem.columns[0].codes


def test_a_limit_is_no_code(load):
    frame = load("v\n" + "\n".join(map(str, [*SMOOTH, ">9999", ">9999"]))).frame
    assert frame["v"].max() == 9999


def test_a_code_among_unix_times_is_a_gap(load):
    dates = load("date\n1700000000\n1700003600\n-9999\n1700007200\n").frame["date"]
    assert dates.dt.hour.fillna(-1).tolist() == [22, 23, -1, 0]


@pytest.mark.filterwarnings("error")
def test_the_largest_floats_raise_no_warning():
    x = [1e308, -1e308, 3, 1.7e308, -1.7e308, 5, 6]
    frame = without_codes(pd.DataFrame({"x": x, "y": [1, 2, 3, 4, 9999, 3, 2]}))[0]
    assert list(frame["x"]) == x


@pytest.mark.parametrize("code", [1e30, np.float32(1e36), -3.4028235e38, 9.96921e36, 1.70141e38])
def test_a_huge_fill_value_is_a_code_but_the_mass_of_a_star_is_not(code):
    x = np.random.default_rng(0).uniform(1, 5, 24)
    frame = without_codes(pd.DataFrame({"filled": [*x[2:], *[float(code)] * 2], "mass": 1e30 * x}))[
        0
    ]
    assert frame.isna().sum().tolist() == [2, 0]
