"""Formats, limits, streaming, and properties of the whole reader."""

import csv
import gzip
import io
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from srtool import SrtoolError, read_table
from srtool.table import ReadOptions, TableStream, limits, load_table, load_tables, select_columns

EXAMPLE = Path(__file__).parents[2] / "examples" / "weather.csv"
CLEAN = pd.read_csv(EXAMPLE, nrows=400, skiprows=[1], parse_dates=["time"]).astype(
    {"time": "datetime64[us]"}
)
CLEAN = CLEAN.rename(columns={"temperature": "température °C"})


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def text(**style):
    return CLEAN.to_csv(index=False, **style)


def workbook(buffer):
    with pd.ExcelWriter(buffer, engine="openpyxl") as book:
        pd.DataFrame({"note": ["made in 2013", "by hand"]}).to_excel(
            book, sheet_name="About", index=False
        )
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


SAVED = {
    "plain": text,
    "tabs": lambda: text(sep="\t"),
    "decimal commas": lambda: text(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
    "quoted decimal commas": lambda: text(decimal=","),
    "american": lambda: text(date_format="%m/%d/%Y %I:%M %p", quoting=csv.QUOTE_ALL),
    "windows": lambda: text(lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda: text(lineterminator="\r"),
    "byte-order mark": lambda: text().encode("utf-8-sig"),
    "utf-16 without a mark": lambda: text(lineterminator="\r\n").encode("utf-16-le"),
    "utf-16": lambda: text(sep="\t").encode("utf-16"),
    "title and empty rows": lambda: "Newark, 2013\n\n" + text(lineterminator="\n,,\n"),
    "gzip": lambda: gzip.compress(text().encode()),
    "workbook": lambda: binary(workbook),
    "parquet": lambda: binary(CLEAN.to_parquet),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_example_reads_the_same_however_it_is_saved(load, way):
    pd.testing.assert_frame_equal(load(SAVED[way]()).frame, CLEAN, check_exact=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("header", ["é,°", "W/m²,µg", "€,£", "Ø,Å", "x ± s,½", "Größe,coût"])
def test_unicode_and_western_text_need_no_option(load, header, encoding):
    assert list(load(f"{header}\n1,2\n".encode(encoding)).frame) == header.split(",")


def test_a_first_accent_may_come_late(load):
    assert (
        load(("k,y\n" + "cafe,1\n" * 20_000 + "café,1\n").encode("cp1252")).frame["k"].nunique()
        == 2
    )


def test_a_given_encoding(load):
    content = "Vlhkost č,y\n1,2\n".encode("cp1250")
    assert list(load(content, encoding="cp1250").frame) == ["Vlhkost č", "y"]
    with pytest.raises(SrtoolError, match="--encoding"):
        load(content, encoding="utf-8")


def test_sheets_by_name_or_number(load):
    content = binary(workbook)
    assert list(load(content, sheet="about").frame) == ["note"]
    assert len(load(content, sheet="2", header_row=3).frame) == len(CLEAN)
    with pytest.raises(SrtoolError, match="the sheets are 'About', 'Data'"):
        load(content, sheet="Results")


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"]())))
    pd.testing.assert_frame_equal(read_table("-"), CLEAN)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SrtoolError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


def test_block_ends_change_nothing(load, tmp_path, small_blocks):
    frame = CLEAN[:90].assign(
        late=[np.nan] * 60 + [0.5] * 30,
        note=["plain"] * 45 + ['two\nlines, "quoted"', "a"] * 22 + ["b"],
    )
    table = load(frame.to_csv(index=False))
    batches = list(TableStream(tmp_path / "table.txt"))
    assert len(batches) > 8
    assert [cell.as_py() for batch in batches for cell in batch.cells["note"]] == list(
        frame["note"]
    )
    for read in (table.frame, pd.concat([batch.frame for batch in batches], ignore_index=True)):
        pd.testing.assert_frame_equal(read.drop(columns="note"), frame.drop(columns="note"))


def test_a_late_date_settles_the_order(load, small_blocks):
    assert list(load(text(date_format="%d/%m/%Y %H:%M")).frame["time"]) == list(CLEAN["time"])


@pytest.mark.parametrize(
    ("limit", "way", "what"),
    [
        ("MAX_BYTES", "plain", "bytes"),
        ("MAX_LINE_BYTES", None, "bytes in a line"),
        ("MAX_ROWS", "gzip", "rows"),
        ("MAX_ROWS", "parquet", "rows"),
        ("MAX_COLUMNS", "plain", "columns"),
        ("MAX_CELLS", "plain", "cells"),
        ("MAX_WORKBOOK_BYTES", "workbook", "bytes"),
    ],
)
def test_limits(load, monkeypatch, limit, way, what):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(SrtoolError, match=f"over the limit of 2 {what}"):
        load(SAVED[way]() if way else "1,2,3")


def test_bytes_count_after_decompression(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(SrtoolError, match="bytes, unpacked"):
        load(gzip.compress(b"1,2\n" * 100_000))


def test_a_far_off_cell_is_refused_before_the_sheet_is_built(load):
    original = zipfile.ZipFile(io.BytesIO(binary(workbook)))

    def edited(buffer):
        with zipfile.ZipFile(buffer, "w") as book:
            for name in original.namelist():
                book.writestr(name, original.read(name).replace(b'r="D403"', b'r="XFD1048576"'))

    with pytest.raises(SrtoolError, match="cells in a sheet"):
        load(binary(edited))


@settings(derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(
        st.tuples(
            st.floats(-1e20, 1e20),
            st.integers(-98, 98),
            st.sampled_from(["red", "dark blue", 'a "b"', "c,d", "e;f", "=1+1", "größer"]),
            st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2100")),
        ),
        min_size=1,
        max_size=12,
    ),
    order=st.permutations(["x", "n", "level", "when"]),
    style=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_written_table_reads_back_equal(load, rows, order, style, line_end):
    frame = pd.DataFrame(rows, columns=["x", "n", "level", "when"])[list(order)]
    delimiter, decimal = style
    content = frame.to_csv(
        index=False, sep=delimiter, decimal=decimal, lineterminator=line_end, float_format="%.17e"
    )
    read = load(content, missing=["none"]).frame
    assert read.to_dict("list") == frame.to_dict("list")


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(content) + 1)
        junk = rng.choice([b"", b'"', b",", b";", b"\n", b" ", b"#", b"-", b":", rng.randbytes(2)])
        content[at : at + rng.choice([0, 1, 1, 9, 60])] = junk
    return bytes(content[: rng.choice([len(content), len(content), rng.randrange(200)])])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("way", SAVED)
def test_a_damaged_table_never_gives_a_traceback(load, way):
    rng = random.Random(way)
    content = SAVED[way]()
    content = content[:600].encode() if isinstance(content, str) else content
    for _ in range(12):
        try:
            frame = load(damaged(content, rng)).frame
            assert select_columns(frame).rows.sum() <= len(CLEAN) + 10
        except SrtoolError as error:
            assert "\n" not in str(error)


def two_sheets(buffer):
    with pd.ExcelWriter(buffer, engine="openpyxl") as book:
        CLEAN[:20].to_excel(book, sheet_name="A", index=False)
        CLEAN[20:30].to_excel(book, sheet_name="B", index=False)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Vlhkost č,y\n1,2\n".encode("cp1250"), {"encoding": "cp1250"}),
        ("x:y\n1:2\n3:4\n", {"delimiter": ":"}),
        ("400,500\n1.5,2.5\n3.5,4.5\n", {"header_row": 1}),
        (binary(two_sheets), {"sheet": 2}),
    ],
    ids=["encoding", "delimiter", "header row", "sheet"],
)
def test_an_option_of_the_fit_holds_for_a_later_file_that_is_like_it(load, content, options):
    first = load(content, **options)
    assert not load(content).frame.equals(first.frame)
    pd.testing.assert_frame_equal(load(content, first.conventions).frame, first.frame)
    pd.testing.assert_frame_equal(load(text(), first.conventions).frame, CLEAN)


def test_a_pandas_index_is_not_the_target(load):
    shuffled = CLEAN.sample(frac=1, random_state=0)
    assert list(load(binary(shuffled.to_parquet)).frame) == list(CLEAN)
    named = load(binary(shuffled.set_index("humidity").to_parquet)).frame
    assert select_columns(named).target == "température °C"


def with_shared_text(text):
    """A workbook in which all the texts of the data sheet are one."""
    original = zipfile.ZipFile(io.BytesIO(binary(CLEAN[:50].assign(note="?").to_excel)))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as book:
        for name in set(original.namelist()) - {"xl/sharedStrings.xml"}:
            cell = rb't="(inlineStr"><is><t>\?</t></is>|s"><v>\d+</v>)'
            book.writestr(name, re.sub(cell, b't="s"><v>0</v>', original.read(name)))
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{text}</t></si></sst>")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "saved", [with_shared_text, lambda text: binary(CLEAN[:50].assign(note=text).to_parquet)]
)
def test_a_long_text_may_be_repeated_only_so_often(load, monkeypatch, saved):
    monkeypatch.setattr(limits, "MAX_REPEATED_BYTES", 10_000)
    assert load(saved("x" * 200)).frame.iloc[-1, -1] == "x" * 200
    with pytest.raises(SrtoolError, match="repeats of long texts"):
        load(saved("x" * 1000))


def test_a_weather_file_comes_with_names_times_and_codes(load):
    steps = [(1, 30), (1, 60), (2, 0), (24, 60)]
    row = "1995,1,1,{},{},?9?9,{},-4.4,61,99100" + ",5" * 25
    rows = [row.format(hour, minute, 99.9 if hour == 2 else hour) for hour, minute in steps]
    table = load("\n".join(["LOCATION,Town,40.0", *["COMMENTS,"] * 6, "DATA PERIODS,1,2", *rows]))
    assert list(table.frame["timestamp"].dt.strftime("%d %H:%M")) == [
        "01 00:30",
        "01 01:00",
        "01 02:00",
        "02 00:00",
    ]
    np.testing.assert_array_equal(table.frame["dry_bulb_temperature"], [1, 1, np.nan, 24])
    assert table.units["station_pressure"] == "Pa"


def test_a_weather_file_has_the_codes_of_its_specification(load):
    row = "1995,1,1,{},60,?,1,1,61,99100,0,0,0,0,0,0,{},0,0,{},0,0,0,0,9,{},{},0,0,0,0,0,0,0,0"
    cells = [(1, 99999, 9998, 999, 0), (2, 999900, 10500, 77777, 9), (3, 999999, 9999, 88888, 9)]
    lines = ["LOCATION,Town", *["COMMENTS,"] * 6, "DATA PERIODS,1"]
    frame = load("\n".join(lines + [row.format(*values) for values in cells])).frame
    gaps = frame.drop(columns="data_source").isna()
    assert not gaps.iloc[0].any()
    assert gaps.columns[gaps.iloc[1:].all()].tolist() == [
        "global_horizontal_illuminance",
        "zenith_luminance",
        "ceiling_height",
        "present_weather_observation",
    ]


def test_several_files_become_one_table(tmp_path):
    texts = {"a.csv": "x,y\nm,s\n1,2\n3,4\n", "b.csv": "Y;x\ns;cm\n6;50,5\n", "c.csv": "x,z\n1,2\n"}
    for name, content in texts.items():
        (tmp_path / name).write_text(content)
    a, b, c = (tmp_path / name for name in texts)
    table = load_tables([a, b], ReadOptions())
    expected = {"x": [1, 3, pytest.approx(0.505)], "y": [2, 4, 6], table.group: ["a", "a", "b"]}
    assert table.frame.to_dict("list") == expected
    assert list(load_table(b, conventions=table.conventions).frame[table.group]) == ["b"]
    with pytest.raises(SrtoolError, match=r"c\.csv: its columns differ.* 'y', 'z'"):
        load_tables([a, c], ReadOptions())
