import numpy as np
import pandas as pd
import pytest

from srtool import SrtoolError, SymbolicForecaster


def forecast_of(times, horizon, values=None, formula="lag(y, 1)"):
    values = np.arange(len(times), dtype=float) if values is None else values
    return SymbolicForecaster(horizon, formula=formula).fit(pd.Series(values, times)).predict()


@pytest.mark.parametrize(
    ("frequency", "zone", "span", "steps"),
    [
        ("10min", None, "2h", 12),
        ("h", "Europe/Berlin", "24h", 24),
        ("D", "Europe/Berlin", "2w", 14),
        ("B", None, "2w", 10),
        ("W-MON", None, "4w", 4),
        ("28D", None, 3, 3),
        ("MS", "America/New_York", "1y", 12),
        ("ME", None, "6 months", 6),
        ("QS", None, "2y", 8),
        ("YE", None, "3y", 3),
    ],
)
def test_the_next_times_are_the_calendars(frequency, zone, span, steps):
    start = (
        "2024-03-28" if frequency == "h" else "1924-01-22" if frequency == "YE" else "2024-01-22"
    )
    times = pd.date_range(start, periods=62 + steps, freq=frequency, tz=zone)
    kept = times[:62].delete([7, 30, 31])
    assert list(forecast_of(kept, span).index) == list(times[62:])


def test_a_lag_is_a_span_of_time_whatever_the_gaps_and_the_order(hourly):
    rng = np.random.default_rng(0)
    pattern = pd.Series(rng.normal(size=24)[hourly.index.hour], hourly.index)
    kept = pd.concat([pattern[:24], pattern[24:-1].sample(frac=0.7, random_state=0), pattern[-1:]])
    found = forecast_of(kept.index, "24h", kept.to_numpy(), "lag(y, 24h)")
    np.testing.assert_allclose(found, pattern[:24])


def test_shuffled_rows_give_the_same_model(hourly):
    orders = hourly, hourly.sample(frac=1, random_state=0)
    first, second = (SymbolicForecaster(6).fit(y).model_.to_json() for y in orders)
    assert first == second


@pytest.mark.parametrize("start", ["2023-03-20", "2023-10-23"])
def test_local_times_may_skip_and_repeat_an_hour(start):
    times = pd.date_range(start, periods=303, freq="h", tz="Europe/Berlin").tz_localize(None)
    found = forecast_of(times[:300], 3, formula="lag(y, 200) + 200")
    assert list(found.index) == list(times[300:])
    np.testing.assert_allclose(found, [300, 301, 302])


def test_stamps_that_are_a_little_off_keep_their_steps(hourly):
    late = pd.to_timedelta(np.random.default_rng(0).integers(-40, 40, len(hourly)), "s")
    found = forecast_of(hourly.index + late, 2).index
    assert list(found.round("min")) == list(pd.date_range("2024-01-31", periods=2, freq="h"))


def test_years_as_numbers_go_on():
    assert list(forecast_of(np.arange(1900, 2000, 2), 2).index) == [2000, 2002]


@pytest.mark.parametrize(
    ("change", "horizon", "cause"),
    [
        (lambda y: pd.concat([y, y[5:6]]), 3, "duplicate times: 2024-01-01 05:00"),
        (lambda y: y[:30], "24h", "too short for a horizon of 24 steps"),
        (lambda y: y.rename({y.index[0]: pd.Timestamp(0)}), 3, "jumps from 1970"),
        (lambda y: y, "soon", "must be a number of steps"),
        (lambda y: y, 0, "must be a number of steps"),
        (lambda y: y, "5min", "no whole number of steps of 1 hour"),
        (lambda y: y.to_numpy(), "24h", "needs a column of timestamps"),
        (lambda y: y.gt(3).map({True: "warm", False: "cold"}), 3, "holds text"),
    ],
)
def test_a_refusal_names_its_cause(hourly, change, horizon, cause):
    with pytest.raises(SrtoolError, match=cause):
        SymbolicForecaster(horizon).fit(change(hourly))


def test_three_days_a_week_go_on():
    days = pd.bdate_range("2024-01-01", periods=44, freq="C", weekmask="Mon Wed Fri")
    assert list(forecast_of(days[:40], 4).index) == list(days[40:])


def test_one_odd_time_leaves_the_step_alone():
    assert list(forecast_of([*range(0, 41, 2), 40.6], 2).index) == [42, 44]


@pytest.mark.parametrize("name", ["wait_time", "T"])
def test_a_measurement_is_no_clock(name):
    X = pd.DataFrame({name: np.random.default_rng(0).integers(1, 30, 60)})
    assert SymbolicForecaster(2).fit(np.arange(60.0), X).model_.clock.unit == "rows"


def test_newest_first_is_refused_where_no_column_gives_the_order():
    X = pd.DataFrame({"year": np.repeat(range(2020, 2010, -1), 4), "quarter": [4, 3, 2, 1] * 10})
    with pytest.raises(SrtoolError, match="'year' falls down the table"):
        SymbolicForecaster(2).fit(np.arange(40.0), X)


DAYS = pd.date_range("2024-01-01", periods=30)


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (pd.Index(range(1990, 2020), name="year"), 2020),
        (DAYS.astype(str), pd.Timestamp("2024-01-31")),
        (pd.Index(DAYS.date), pd.Timestamp("2024-01-31")),
    ],
)
def test_the_index_tells_the_time_beside_inputs(index, following):
    y = pd.Series(np.arange(30.0), index, name="y")
    X = pd.DataFrame({"x": np.cos(y)})
    for inputs in (X, X[::-1]):
        found = SymbolicForecaster(formula="lag(y, 1) + 1").fit(y[::-1], inputs).predict()
        assert found.to_dict() == {following: 30}


def test_a_level_of_the_index_may_name_the_series():
    index = pd.MultiIndex.from_product([DAYS, ["a", "b"]], names=["day", "store"])
    y = pd.Series([1.0, 50] * 30, index)
    assert SymbolicForecaster(by="store").fit(y).predict().tolist() == [1, 50]
    with pytest.raises(SrtoolError, match="duplicate times"):
        SymbolicForecaster().fit(y)


def test_values_with_no_times_follow_on_or_overlap(hourly):
    fitted = SymbolicForecaster(3, formula="a*lag(y, 24)").fit(hourly[:-5])
    for y in (hourly, hourly[-5:]):
        pd.testing.assert_frame_equal(fitted.forecast(y.to_numpy()), fitted.forecast(hourly))
