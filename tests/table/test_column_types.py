"""Numbers, missing values and levels."""

import numpy as np
import pytest

from srtool import SrtoolError

NAN = np.nan


def column(*cells):
    return "n\tv\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2,250", "-,5"], [1.5, 2.25, -0.5]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1.234,5", "2.000", "1.000.000"], [1234.5, 2000, 1e6]),
        (["1 234,5", "12\u00a0000", "1'234"], [1234.5, 12000, 1234]),
        (["1.234", "2.000"], [1.234, 2]),
        (["−1.5", "(2.5)", "3.5-", "+4.", "１２"], [-1.5, -2.5, -3.5, 4, 12]),
        (["1e-20", "2.5D+20", "1E3"], [1e-20, 2.5e20, 1000]),
        (["$1.50", "-$2", "3"], [1.5, -2, 3]),
        (["$ (1,200.50)", "$ -", "$  2.50"], [-1200.5, 0, 2.5]),
        (['="1.50"', "2"], [1.5, 2]),
        (["1.5*", "2.5 p", "3.5 (1)", "4.5[a]", ":", "5.5r"], [1.5, 2.5, 3.5, 4.5, NAN, 5.5]),
        (["12 kg", "13.5 kg"], [12, 13.5]),
        (["TRUE", "false", "True"], [1, 0, 1]),
        (["1.5", "NA", "---", "?", "", "inf", "2.5"], [1.5, NAN, NAN, NAN, NAN, NAN, 2.5]),
        (["1.5", "Calib", "2.5", "3.5", "10²", "4.5"], [1.5, NAN, 2.5, 3.5, NAN, 4.5]),
        (["1.5", "2.5", "3k", "4.5"], [1.5, 2.5, NAN, 4.5]),
    ],
)
def test_numbers(load, cells, values):
    np.testing.assert_array_equal(load(column(*cells)).frame["v"], values)


def test_flags_are_reported(load):
    table = load(column("1.5", "Calib", "2.5", "Calib", "3.5"))
    assert table.notices[1] == "Read 2 cells in 'v' as missing: 'Calib'."


def test_a_comma_before_three_digits_needs_evidence(load):
    text = column("1,234", "12,500")
    with pytest.raises(SrtoolError, match=r"'1,234' in 'v'.*--decimal"):
        load(text)
    assert list(load(text, decimal=",").frame["v"]) == [1.234, 12.5]
    assert list(load(text, decimal=".").frame["v"]) == [1234, 12500]
    assert list(load("u;v\n0,5;1,234\n").frame["v"]) == [1.234]
    assert list(load("u;v\n0,5;1.234\n").frame["v"]) == [1234]
    assert list(load("u;v\n0.5;1,234\n").frame["v"]) == [1234]


def test_footnote_marks_are_reported(load):
    notices = load(column("1.5", "2.5*", "3.5 p")).notices
    assert notices[1] == "Ignored the mark after 2 numbers in 'v', as in '2.5*'."


def test_a_point_among_whole_hundreds_needs_evidence(load):
    text = column("987", "1.012", "995", "1.100")
    with pytest.raises(SrtoolError, match=r"'1\.012' in 'v'.*--decimal"):
        load(text)
    assert list(load(text, decimal=",").frame["v"]) == [987, 1012, 995, 1100]
    assert list(load(column("2", "1.012", "0")).frame["v"]) == [2, 1.012, 0]


def test_a_later_file_follows_the_saved_mark_unless_it_shows_another(load):
    saved = load("u;v\n1;2,5\n").conventions
    assert list(load("u;v\n1;1,234\n", saved).frame["v"]) == [1.234]
    assert list(load("u;v\n0.5;1,234\n", saved).frame["v"]) == [1234]
    assert list(load("u,v\n1,1.234\n", saved).frame["v"]) == [1.234]


def test_cells_in_several_units_get_the_commonest(load):
    table = load(column("1 kg", "2.5 kg", "1,500 g"))
    assert (list(table.frame["v"]), table.units) == ([1, 2.5, 1.5], {"v": "kg"})


def test_given_marks_are_missing(load):
    frame = load("u,v\n-1.0,red\n2,void\n3,red\n", missing=["-1", "void"]).frame
    assert frame.isna().to_numpy().tolist() == [[True, False], [False, True], [False, False]]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["1", "2", "4+"] * 4, ["1", "2", "4+"]),
        (["Male", "Male", "male ", "Female", "NA"], ["Female", "Male"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"]),
        (["None", "Average", "Good", "Average"], ["Average", "Good", "None"]),
        (["1.2.3", "1.10.12", "10-20"], ["1.10.12", "1.2.3", "10-20"]),
    ],
)
def test_levels(load, cells, levels):
    assert list(load(column(*cells)).frame["v"].cat.categories) == levels


def test_a_text_column_stays_text_in_a_later_file(load):
    saved = load(column(*["01", "02", "x"] * 4)).conventions
    assert list(load(column("01", "02"), saved).frame["v"]) == ["01", "02"]


@pytest.mark.parametrize(
    "saved", [[], {"decimal": 1}, {"codes": {"v": ["x"]}}, {"kinds": {"v": []}}, {"other": 1}]
)
def test_edited_conventions_are_refused(load, saved):
    with pytest.raises(SrtoolError, match="damaged"):
        load(column(1, 2), saved)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["+0151,1", "-0012,1", "+0160,5"], [151, -12, 160]),
        (["10132,1", "09987,1", "10140,1"], [10132, 9987, 10140]),
        (["151,1", "12,A", "160,1"], [151, 12, 160]),
        (["15.1,1", "1.25,4", "16,1"], [15.1, 1.25, 16]),
        (["015,1", "016,2", "017,9"], [15.1, 16.2, 17.9]),
        (["15,5", "16,5", "17,5"], [15.5, 16.5, 17.5]),
        (["1.015,1", "1.016,1", "1.017,1"], [1015.1, 1016.1, 1017.1]),
    ],
)
def test_a_quality_flag_is_no_decimal(load, cells, values):
    table = load(column(*cells))
    assert list(table.frame["v"]) == values
    assert list(load(column(cells[-1]), table.conventions).frame["v"]) == values[-1:]
