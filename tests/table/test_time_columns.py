"""Time as loggers write it."""

import pandas as pd
import pytest

from srtool import SrtoolError

TIMES = pd.date_range("2024-01-12 22:30", periods=30, freq="h")


def table(header, pattern, times=TIMES):
    return header + ";y\n" + "".join(f"{time:{pattern}};1.5\n" for time in times)


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("t", "%Y-%m-%dT%H:%M"),
        ("t", "%Y/%m/%d %H:%M:%S.%f"),
        ("t", "%d/%m/%Y %H:%M"),
        ("t", "%m/%d/%y %I:%M %p"),
        ("t", "%d.%m.%Y, %H:%M"),
        ("t", "%y-%m-%d %H:%M"),
        ("t", "%d-%b-%y %H:%M"),
        ("t", "%A, %B %d, %Y %I:%M%p"),
        ("t", "%a %b %d %H:%M:%S %Y"),
        ("t", "%H:%M %d/%m/%Y"),
        ("t", "%Y%m%dT%H%M%S"),
        ("t", "%Y年%m月%d日 %H:%M"),
        ("time", "%Y%m%d%H%M"),
        ("AAAAMMJJHHMN", "%Y%m%d%H%M"),
        ("t", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59"),
        ("UTC_DATE;UTC_TIME", "%Y%m%d;%H%M"),
        ("date;time", "%d/%m/%Y;%H.%M.%S"),
        ("date;time", "%Y%m%d;%H%M"),
        ("clock;day", "%I:%M %p;%Y-%m-%d"),
        ("YY;MM;DD;hh;mm", "%Y;%m;%d;%H;%M"),
        ("Year;DOY;Hour;Minute", "%Y;%j;%H;%M"),
    ],
)
def test_spellings(load, header, pattern):
    text = table(header, pattern)
    first = load(text)
    for frame in (first.frame, load(text, first.conventions).frame):
        (name,) = frame.select_dtypes("datetime")
        assert list(frame[name]) == list(TIMES)


def test_counted_times(load):
    unix = "timestamp,y\n" + "".join(f"{time.timestamp():.0f},1\n" for time in TIMES)
    assert list(load(unix).frame["timestamp"]) == list(TIMES.tz_localize("UTC"))
    days = (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    serial = "time,y\n" + "".join(f"{day:.10f},1\n" for day in days)
    assert list(load(serial, load(serial).conventions).frame["time"]) == list(TIMES)
    assert list(load("time,y\n30000,1\n30000.5,2\n").frame["time"]) == [30000, 30000.5]


def test_hour_24_is_the_next_midnight_and_columns_keep_their_numbers(load):
    frame = load("Date,Time,y\n12/31/2023,23:00,1\n12/31/2023,24:00,2\n").frame
    assert list(frame["Date"]) == [pd.Timestamp("2023-12-31 23:00"), pd.Timestamp("2024-01-01")]
    assert list(frame) == ["Date", "Time", "y"]
    assert frame.attrs["joined"] == {"Time": "Date"}


@pytest.mark.parametrize("zones", [("+01:00", "+02:00"), (" CET", " CEST"), ("+0100", " +02")])
def test_daylight_saving_gives_standard_time(load, zones):
    times = load("t,y\n2021-03-28 01:00{},1\n2021-03-28 03:00{},2\n".format(*zones)).frame["t"]
    assert [time.isoformat() for time in times] == [
        "2021-03-28T01:00:00+01:00",
        "2021-03-28T02:00:00+01:00",
    ]


def test_unsorted_and_repeated_stamps_are_kept(load):
    times = TIMES[[3, 1, 1, 20]]
    read = load(table("t", "%Y-%m-%d %H:%M", times))
    assert list(read.frame["t"]) == list(times)
    assert "is not in order and repeats an earlier time in 1 row" in read.notices[1]


def test_day_or_month_first_is_never_guessed(load):
    text = "d,y\n01/02/2024,1\n03/02/2024,2\n"
    with pytest.raises(SrtoolError, match=r"'01/02/2024'.*--date-format dmy or mdy"):
        load(text)
    day_first = load("d,y\n13/02/2024,1\n").conventions
    for read in (
        load(text, date_format="dmy"),
        load(text, date_format="%d/%m/%Y"),
        load(text, day_first),
        load(text.replace("d,", "d (DD/MM/YYYY),")),
    ):
        assert list(read.frame.iloc[:, 0].dt.day) == [1, 3]
    assert list(load("d,y\n02/13/2024,1\n02/01/2024,1\n", day_first).frame["d"].dt.day) == [13, 1]
    with pytest.raises(SrtoolError, match="day first in '13/02/2024' and the month first"):
        load("d,y\n13/02/2024,1\n02/13/2024,2\n")


def test_a_pattern_reads_any_spelling(load):
    text = table("t", "%Hh%M on day %j of %Y")
    assert list(load(text, date_format="%Hh%M on day %j of %Y").frame["t"]) == list(TIMES)


def test_a_later_file_must_have_the_time_of_day(load):
    saved = load(table("date;time", "%Y-%m-%d;%H:%M")).conventions
    with pytest.raises(SrtoolError, match="'time', with the time of day, is missing"):
        load(table("date", "%Y-%m-%d"), saved)
    assert list(load(table("date", "%Y-%m-%d %H:%M"), saved).frame["date"]) == list(TIMES)


def test_a_typical_year_becomes_one_year(load):
    days = pd.date_range("2001-01-01", "2001-12-31")
    years = [1988, 1996, 1990, 1980, 1986, 1989, 1981, 2001, 2003, 1980, 1994, 1980]
    read = load(table("t", "%Y-%m-%d", [day.replace(year=years[day.month - 1]) for day in days]))
    assert list(read.frame["t"]) == list(days)
    assert load("t\n2024-07-04\n", read.conventions).frame["t"][0] == pd.Timestamp("2001-07-04")


def test_a_real_record_in_calendar_order_keeps_its_years(load):
    days = sorted(pd.date_range("2020-07-01", "2021-06-30"), key=lambda day: day.month)
    assert list(load(table("t", "%Y-%m-%d", days)).frame["t"]) == days


@pytest.mark.parametrize(
    ("header", "pattern", "step"),
    [
        ("t", "%b-%y", "MS"),
        ("Date", "%Y%m", "MS"),
        ("Year;Month", "%Y;%m", "MS"),
        ("t", "%G-W%V", "W-MON"),
        ("t", "%Y%m%d", "D"),
    ],
)
def test_months_weeks_and_days(load, header, pattern, step):
    times = pd.date_range("2019-01-01", periods=30, freq=step)
    first = load(table(header, pattern, times))
    later = load(table(header, pattern, times[-1:]), first.conventions)
    for read, expected in ((first, times), (later, times[-1:])):
        (name,) = read.frame.select_dtypes("datetime")
        assert list(read.frame[name]) == list(expected)


@pytest.mark.parametrize(("header", "pattern"), [("t", "%b-%d"), ("Year;Month", "%Y;%m")])
def test_days_without_a_year_and_repeated_months_make_no_timestamp(load, header, pattern):
    days = pd.date_range("2019-01-01", periods=90)
    assert load(table(header, pattern, days)).frame.select_dtypes("datetime").empty


def test_years_of_two_digits_do_not_jump_a_century(load):
    times = [pd.Timestamp(year, 6, 15) for year in range(1940, 2010)]
    assert list(load(table("t", "%d/%m/%y", times)).frame["t"]) == times
