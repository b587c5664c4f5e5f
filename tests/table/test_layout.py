"""Finding the table among titles, units, footers and damaged rows."""

import numpy as np
import pytest

from srtool import SrtoolError

X = [float(n) for n in range(1, 13)]
Y = [n * n + 0.5 for n in X]


def rows(pattern="{x:g},{y}", part=slice(None)):
    return "".join(pattern.format(x=x, y=y) + "\n" for x, y in zip(X[part], Y[part], strict=True))


FIRST, SECOND = rows(part=slice(2)), rows(part=slice(2, None))
ALIGNED = rows("{x:5g} {y:8}")
LAYOUTS = {
    "title": "Spring test\n\nx,y\n" + rows(),
    "padded title": "Spring test,\n,\nx,y\n" + rows(),
    "station line": '1234,"HILL TOP",NC,-5.0,36.1\nx,y\n' + rows(),
    "settings": "Station,Berlin\nLatitude,52.5\nLongitude,13.4\nHeight,30\n\nx,y\n" + rows(),
    "small table above": "lat,lon,zone\n52.5,13.4,GMT\n\nx,y\n" + rows(),
    "comments": "# made by hand, twice\n# 1,2\nx,y\n" + FIRST + "# 3,4\n" + SECOND,
    "commented header": "# x y\n" + rows("{x:.6e} {y:.6e}"),
    "group row": "Values,\nx,y\n" + rows(),
    "units and statistics": '"LOG","A1","7"\n"x","y"\n"s","m/s"\n"","Avg"\n' + rows(),
    "field widths": "x\ty\n5n\t14n\n" + rows("{x:g}\t{y}"),
    "format codes": "x\ty\n16N\t8N\n" + rows("{x:g}\t{y}"),
    "fortran formats": "x,y\nI5,F8.2\n" + rows(),
    "types": "x,y\nint,float\n" + rows(),
    "questions": "x,y\nHow old are you?,The score that you got last time\n" + rows(),
    "survey": 'x,y\nAge?,Score\n"{""Id"":""Q1""}","{""Id"":""Q2""}"\n' + rows(),
    "blank rows": "x,y\n\n" + FIRST + ",\n  \n" + SECOND + ",\n,\n",
    "repeated header": "Part one\nx,y\n" + FIRST + "\nPart two\nx,y\n" + SECOND,
    "footer": "x,y\n" + rows() + "\nSource: the lab\n(1) provisional,\n12 rows\n",
    "labelled totals": "x,y\n" + rows() + f"Total,{sum(Y)}\nMean,{np.mean(Y)}\n",
    "bare totals": "x,y\n" + rows() + f"{sum(X)},{sum(Y)}\n",
    "second table": "x,y\n" + rows() + "\nu,v\n7,8\n9,9\n",
    "instrument settings": "x,y,Start,Increment,\nVolt,Volt,-1e-03,1e-05\n" + rows("{x:g},{y},"),
    "trailing separators": "x;y;;\n" + rows("{x:g};{y};;"),
    "margin": ",,\n,x,y\n" + rows(",{x:g},{y}"),
    "separator hint": "sep=;\nx;y\n" + rows("{x:g};{y}"),
    "stray spaces": ' x , "y"\n' + rows(' {x:g} , "{y}"'),
    "markdown": "| x | y |\n|---|--:|\n" + rows("| {x:g} | {y} |"),
    "prose": "Fitted with 2 constants, to 12 rows\n  b1 = 1  2.5\n\nData:  x  y\n" + ALIGNED,
    "ruled": "    x        y\n----- --------\n" + ALIGNED,
    "remarks after many rows": "    x        y\n"
    + ALIGNED.replace("0.5\n", "0.5  new\n").replace("4.5\n", "4.5  new\n"),
    "subtotals": "x,y\n" + FIRST + "East Total,6\n" + SECOND,
    "remark after a row": "    x        y\n" + ALIGNED.rstrip() + "  provisional\n",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_the_clean_table(load, text):
    table = load(text)
    assert table.frame.to_dict("list") == {"x": X, "y": Y}
    assert set(table.units.values()) <= {"s", "m/s", "Volt"}


def test_notices_say_what_was_skipped(load):
    assert load(LAYOUTS["repeated header"]).notices == [
        "Read 12 rows of 2 columns, comma-separated.",
        "Skipped 1 line above the header on line 2.",
        "Skipped 2 lines of notes, totals or repeated headers: line 6, 7.",
    ]


@pytest.mark.parametrize(
    ("header", "names", "units"),
    [
        ("", ["column1", "column2"], {}),
        ("Spring test of May\n", ["column1", "column2"], {}),
        ("t,v\n[s],[m/s]\n", ["t", "v"], {"t": "s", "v": "m/s"}),
        ("m,h\nkg,m\n", ["m", "h"], {"m": "kg", "h": "m"}),
        ("year,2020\n", ["year", "2020"], {}),
        (",y\n", ["unnamed1", "y"], {}),
        ("y,y\n", ["y", "y_2"], {}),
        ("Low,High\nT,T\n", ["Low", "High"], {"Low": "T", "High": "T"}),
        ("% fat,# of rooms\n", ["% fat", "# of rooms"], {}),
    ],
)
def test_names_and_units(load, header, names, units):
    table = load(header + rows())
    assert table.frame.to_dict("list") == dict(zip(names, (X, Y), strict=True))
    assert table.units == units


@pytest.mark.parametrize("header", ["E,I,N,lambda,a b,a_b,e,NA", "id,400,410,420,430,440,450,y"])
def test_names_stay_as_typed(load, header):
    frame = load(header + "\n" + rows("{x:g}" + ",{y}" * 7)).frame
    assert list(frame) == header.split(",")
    assert len(frame) == len(X)


def test_names_over_two_rows_are_joined(load):
    grouped = load(",Temp,,Wind,\nday,max,min,max,min\n" + rows("{x:g},{y},1,2,3")).frame
    assert list(grouped) == ["day", "Temp max", "Temp min", "Wind max", "Wind min"]
    aligned = load("        Hi   Low\n Day  Temp  Temp\n" + rows("{x:4g} {y:5} {y:5}")).frame
    assert list(aligned) == ["Day", "Hi Temp", "Low Temp"]


def test_aligned_text_with_gaps_and_blanks_in_cells(load):
    text = (
        "town         rain   wind speed\n"
        "Paris         1.5          2.5\n"
        "Rome          2.5         10.5\n"
        "Oslo                       3.5\n"
        "Port Louis    4.5          4.5\n"
    )
    frame = load(text).frame
    assert list(frame["town"]) == ["Paris", "Rome", "Oslo", "Port Louis"]
    np.testing.assert_array_equal(frame["rain"], [1.5, 2.5, np.nan, 4.5])
    assert list(frame["wind speed"]) == [2.5, 10.5, 3.5, 4.5]


def test_row_names_without_a_name(load):
    frame = load('"y" "z"\n' + rows('"{x:g}" {y} 1')).frame
    assert list(frame["y"]) == Y


@pytest.mark.parametrize("damaged", ["3 9.5,1,", "3,1", "3,9,5,1"])
def test_a_damaged_row_is_blank_and_reported(load, damaged):
    table = load("x,y,z\n" + rows("{x:g},{y},1", slice(2)) + damaged + "\n" + rows("{x:g},{y},1"))
    assert table.frame.iloc[2].isna().all()
    assert list(table.frame["y"][3:]) == Y
    assert table.notices[1].endswith("shifted, missing or extra fields: line 4.")


@pytest.mark.parametrize("flagged", ["1,Calib\n2,Calib\n3,Calib\n", "Calib,Calib\n", "NA,NA\n"])
def test_flags_in_the_first_rows_are_no_header(load, flagged):
    frame = load("x,y\n" + flagged + rows()).frame
    assert frame["y"].dropna().tolist() == Y
    assert len(frame) == len(Y) + flagged.count("\n")


def test_more_fields_than_names_needs_names(load):
    text = "x,y\n" + rows("{x:g},{y},7")
    with pytest.raises(SrtoolError, match=r"2 names, but the rows have 3 fields.*--names"):
        load(text)
    table = load(text, names="a,b,c")
    assert list(table.frame["b"]) == Y
    assert list(load(text, table.conventions).frame) == ["a", "b", "c"]


def test_header_row_picks_a_table(load):
    text = LAYOUTS["second table"]
    assert "--header-row 15" in load(text).notices[1]
    assert load(text, header_row=15).frame.to_dict("list") == {"u": [7, 9], "v": [8, 9]}
    assert load("1,2\n" + rows(), header_row=1).frame.to_dict("list") == {"1": X, "2": Y}
    assert len(load("1,2\n" + rows(), header_row=0).frame) == len(X) + 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n" + rows("{x:g},5,{x:g},25"), "2 names, but the rows have 4 fields"),
        ('x,y,note\n1,2,"open\n' + rows("{x:g},{y},fine"), "line 2 has a quote"),
        ("x,y\n" + rows() + "y,x\n" + FIRST, "columns change on line 14"),
        ('[{"x": 1, "y": 2}]', "JSON"),
    ],
)
def test_refusals_name_the_cause(load, text, cause):
    with pytest.raises(SrtoolError, match=cause):
        load(text)


def test_tabs_win_over_the_blanks_and_commas_in_cells(load):
    text = "unit,geo\twhen\t2019_q\n" + rows("PC,AT\t2024-01-{x:02g} 10:00\t{y} p")
    frame = load(text).frame
    assert (list(frame), list(frame["2019_q"])) == (["unit,geo", "when", "2019_q"], Y)


def test_a_minus_sign_may_take_the_only_blank(load):
    values = [y * (-1 if n % 3 == 2 else 1) for n, y in enumerate(Y)]
    text = "".join(f"{x:4g}{y:11.4E}\n" for x, y in zip(X, values, strict=True))
    assert load("   x          y\n" + text).frame.to_dict("list") == {"x": X, "y": values}


def test_a_second_table_with_unused_columns_is_not_joined(load):
    text = "\n".join(
        f"{name}\n\nx,{name},A2,A3\n" + rows("{x:g},{y},,") for name in ("OD", "Fluor")
    )
    assert list(load(text).frame["OD"]) == Y


def test_a_label_with_total_in_it_is_a_total_only_if_it_adds_up(load):
    def assays(last):
        text = "assay,x,y\n" + rows("A{x:g},{x:g},{y}", slice(3)) + last + "\n"
        return list(load(text + rows("A{x:g},{x:g},{y}", slice(3, None))).frame["assay"])

    assert "Protein, total" in assays('"Protein, total",40,41.9')
    assert "East total" not in assays(f"East total,{sum(X[:3])},{sum(Y[:3])}")


def test_a_year_is_a_name_only_over_other_kinds_of_number(load):
    assert list(load("region,2015\n" + rows("R{x:g},{y}")).frame) == ["region", "2015"]
    assert len(load("R0,2015\n" + rows("R{x:g},19{x:02g}")).frame) == len(X) + 1


def test_words_among_the_numbers_of_a_first_column_are_data(load):
    ranks = [*map(str, range(2, 11)), "Jack", "Queen", "King", "Ace"]
    suits = {"Club": "black", "Heart": "red", "Spade": "black", "Diamond": "red"}
    cards = [(rank, suit, colour) for rank in ranks for suit, colour in suits.items()]
    frame = load("rank,suit,colour\n" + "".join(",".join(card) + "\n" for card in cards)).frame
    assert (list(frame), len(frame)) == (["rank", "suit", "colour"], 52)


@pytest.mark.parametrize("header", ["height", "tree height"])
@pytest.mark.parametrize("unit", ["ft", "fathoms", "°C"])
def test_one_column_with_a_unit_in_its_cells(load, header, unit):
    table = load(f"{header}\n" + rows("{y} " + unit))
    assert (table.frame.to_dict("list"), table.units) == ({header: Y}, {header: unit})


def test_a_level_that_looks_like_a_unit_is_a_column(load):
    text = "age sex\n" + rows("{y} f", slice(3)) + rows("{y} m", slice(3, None))
    assert list(load(text).frame["age"]) == Y
    assert load("h\n" + rows("{y} ft") + "NA\n3 ft\n").frame["h"].count() == len(Y) + 1


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("later", ["channel", "summary"])
@pytest.mark.parametrize("readings", [4, 30])
def test_a_plate_export_is_read_from_its_first_table(load, readings, later, is_padded, delimiter):
    wells = [f"{row}{n}" for row in "ABCD" for n in range(1, 13)]

    def channel(name, count, value):
        data = [[f"0:{n:02}:00", "37.0", *[f"{value + n}"] * 48] for n in range(count)]
        unread = [["0:00:00"]] * (40 - count)
        return [[name], [], ["Time", f"T° {name}", *wells], *data, *unread, []]

    summary = [[row, *["9.5"] * 12, "Max V [600]"] for row in "ABCDEFGH"]
    lines = [["Software Version", "3.02"], ["Plate Type", "96 WELL"], []]
    lines += channel("OD", readings, 0.25)
    lines += channel("GFP", 30, 500) if later == "channel" else []
    lines += [["Results"], ["", *map(str, range(1, 13))], *summary]
    padded = (cells + [""] * (50 - len(cells)) * is_padded for cells in lines)
    table = load("\n".join(map(delimiter.join, padded)))
    assert list(table.frame["D12"].dropna()) == [0.25 + n for n in range(readings)]
    assert any("Stopped at another table" in notice for notice in table.notices)
