"""Stata, SPSS and SAS files, and Arrow's types in Parquet and from Python."""

import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from srtool import SrtoolError
from srtool.frames import as_pandas

DAYS = [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1), datetime.date(2024, 3, 1)]
SURVEY = pd.DataFrame(
    {"pain": [3.0, 1, 2], "trust": [0.0, 4, 7], "town": ["Bø", "Ås", "Bø"], "day": DAYS}
)
LABELS = {"pain": {1: "none", 2: "mild", 3: "severe"}, "trust": {0: "not at all"}}


@pytest.fixture
def written(tmp_path):
    def write(kind, frame=SURVEY, **facts):
        getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "file", **facts)
        return (tmp_path / "file").read_bytes()

    return write


@pytest.mark.parametrize("kind", ["dta", "sav", "xport"])
def test_numbers_text_and_dates(load, written, kind):
    expected = SURVEY.assign(day=pd.to_datetime(DAYS)).to_dict("list")
    assert load(written(kind)).frame.to_dict("list") == expected
    with pytest.raises(SrtoolError, match="file cannot be read"):
        load(written(kind)[:150])


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_labels_make_levels_if_every_value_has_one(load, written, kind):
    table = load(written(kind, variable_value_labels=LABELS))
    assert list(table.frame["pain"]) == ["severe", "none", "mild"]
    assert list(table.frame["trust"]) == [0, 4, 7]
    later = written(kind, SURVEY[:1].assign(pain=4.0), variable_value_labels=LABELS)
    assert load(later, table.conventions).frame.iloc[0, :2].tolist() == ["4", 0]


def test_declared_missing_values_and_ordinal_scales(load, written):
    facts = {"variable_measure": {"pain": "ordinal"}, "missing_ranges": {"trust": [7]}}
    frame = load(written("sav", variable_value_labels=LABELS, **facts)).frame
    assert frame["pain"].dtype == pd.CategoricalDtype(["none", "mild", "severe"], ordered=True)
    np.testing.assert_array_equal(frame["trust"], [0, 4, np.nan])
    tagged = pd.DataFrame({"x": [1.5, "a", 2.5]})
    stata = written("dta", tagged, missing_user_values={"x": ["a"]})
    np.testing.assert_array_equal(load(stata).frame["x"], [1.5, np.nan, 2.5])


def test_an_old_stata_file(load):
    SURVEY[["pain", "trust"]].to_stata(buffer := io.BytesIO(), version=114, write_index=False)
    assert list(load(buffer.getvalue()).frame["trust"]) == [0, 4, 7]


TIMES = pd.DataFrame(
    {
        "day": pd.array([*DAYS, None], pd.ArrowDtype(pa.date32())),
        "stamp": pd.array([*pd.to_datetime(DAYS), None], pd.ArrowDtype(pa.timestamp("ms"))),
        "month": pd.PeriodIndex([*DAYS, None], freq="M"),
        "lap": pd.to_timedelta([1, 2, 90, None], unit="min"),
        "wait": pd.array([60_000, 120_000, 5_400_000, None], pd.ArrowDtype(pa.duration("ms"))),
    }
)


@pytest.mark.parametrize("way", ["parquet", "pandas", "arrow"])
def test_dates_periods_and_durations(load, way):
    given = pa.Table.from_pandas(TIMES) if way == "arrow" else TIMES
    frame = load(TIMES.to_parquet()).frame if way == "parquet" else as_pandas(given)
    for name in ("day", "stamp", "month"):
        assert list(frame[name].dt.date[:3]) == DAYS
    for name in ("lap", "wait"):
        np.testing.assert_array_equal(frame[name], [60, 120, 5400, np.nan])
    assert frame.iloc[3].isna().all()
    assert frame.attrs["units"] == {"lap": "s", "wait": "s"}


def test_an_ordered_arrow_dictionary_from_python():
    grades = pa.DictionaryArray.from_arrays([1, 0], ["none", "mild"], ordered=True)
    for given in (
        pa.table({"g": grades}),
        pd.DataFrame({"g": pd.arrays.ArrowExtensionArray(grades)}),
    ):
        assert as_pandas(given)["g"].dtype == pd.CategoricalDtype(["none", "mild"], ordered=True)


def test_an_unknown_time_zone_is_an_error(load):
    table = pa.table({"t": pa.array([0, 1], pa.timestamp("s", "Mars/Olympus")), "y": [1, 2]})
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    with pytest.raises(SrtoolError, match="unknown time zone 'Mars/Olympus'"):
        load(buffer.getvalue())
