"""One calendar: every way of cutting periods gives the same ones, in every zone and across its clock changes."""

import itertools
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from kmedrift import times
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor
from kmedrift.monitor.backtest import cutting
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.identity import identify
from kmedrift.periods import Calendar
from kmedrift.reference.history import history_by_clock
from kmedrift.settings import Settings
from kmedrift.tables.calendar import Clock
from kmedrift.tables.dates import read_times

PERIODS = ["7min", "15min", "45min", "1h", "90min", "2h", "5h", "12h", "1D", "36h", "2D", "1W", "2W", "1M", "5M", "24M"]
CHANGES = [
    ("UTC", "2024-02-29T00:00Z"),
    ("Asia/Kathmandu", "2024-01-01T00:00Z"),
    ("America/New_York", "2024-03-10T07:00Z"),
    ("America/New_York", "2024-11-03T06:00Z"),
    ("Europe/Paris", "2024-10-27T01:00Z"),
    ("America/Havana", "2024-03-10T05:00Z"),  # midnight is skipped
    ("America/Havana", "2024-11-03T05:00Z"),  # and repeated
    ("America/Santiago", "2024-04-07T03:00Z"),  # back from midnight into the day before
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),  # by half an hour
    ("Pacific/Chatham", "2024-09-28T14:00Z"),  # at 02:45
    ("Antarctica/Troll", "2024-10-27T01:00Z"),  # by two hours
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # a whole day is skipped
]


def stamps_around(change, period, zone):
    """Random times over some periods on both sides of a change of the clocks, and more of them close to it."""
    rng = np.random.default_rng(random.Random(f"{change}{period}").getrandbits(32))
    reach = max(3 * Calendar.of(period).length, 2 * 3600)
    seconds = np.concatenate([rng.integers(-reach, reach, 600), rng.integers(-7200, 7200, 60), [-1, 0]])
    return pd.Series(pd.Timestamp(change) + pd.to_timedelta(seconds, "s")).dt.tz_convert(ZoneInfo(zone))


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.slow
def test_a_backtest_a_backfill_a_live_run_and_a_table_have_the_same_periods(zone, change):
    for period in PERIODS:
        stamps = stamps_around(change, period, zone)
        monitor = Monitor(name="m", source="all.parquet", time_column="at", period=period, timezone=zone)
        first, last = (times.parse_time(each, zone) for each in (stamps.min(), stamps.max()))
        backfill = [identify(None, start, zone) for start in inputs.calendar(monitor).starts(first, last)]
        starts = [start.timestamp() for _, start in backfill]
        assert len({key for key, _ in backfill}) == len(backfill), period

        # The windows that the runs read leave no gap, and do not overlap.
        windows = [inputs.batch_source(monitor, *batch).window for batch in backfill]
        ends = [window.end.timestamp() for window in windows]
        assert ends[:-1] == starts[1:], period
        seconds = stamps.map(pd.Timestamp.timestamp).to_numpy()
        rows = {a: np.flatnonzero((a <= seconds) & (seconds < b)).tolist() for a, b in zip(starts, ends, strict=True)}
        assert sum(map(len, rows.values())) == len(stamps), period

        for (key, _), (begins, ended) in zip(backfill, itertools.pairwise(ends), strict=False):
            for now in (begins, (begins + ended) / 2, ended - 0.5):
                assert identify(None, inputs.last_period(monitor, datetime.fromtimestamp(now, UTC)), zone)[0] == key

        replayed = cutting.cut(monitor, pd.DataFrame({"at": stamps.dt.tz_convert("UTC")}), first, last)
        assert {at.timestamp(): replayed.batch(n).index.tolist() for n, at in enumerate(replayed.starts)} == rows, (
            period
        )

        held = {start: each for start, each in rows.items() if each}
        cut = Clock.of(read_times("at", stamps)).periods(Calendar.of(period))
        assert {start.timestamp(): each.tolist() for start, each in cut} == held, period
        sizes = history_by_clock({"at": stamps}, {}, Settings(time_column="at", period=period)).sizes
        assert {start.timestamp(): count for start, count in sizes} == {start: len(held[start]) for start in held}


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.slow
def test_no_row_of_a_column_without_a_zone_falls_between_two_batches(zone, change):
    for period in PERIODS:
        zoned = stamps_around(change, period, zone)
        monitor = Monitor(name="m", time_column="at", period=period, timezone=zone)
        replayed = cutting.cut(monitor, pd.DataFrame({"at": zoned.dt.tz_localize(None)}), zoned.min(), zoned.max())
        rows = np.concatenate([replayed.batch(number).index for number in range(len(replayed.starts))])
        assert set(rows) == set(range(len(zoned))), period


@pytest.mark.parametrize(
    ("period", "key"),
    [
        ("2D", "2024-03-03"),
        ("2W", "2024-02-12"),
        ("5h", "2024-03-06T15:00:00+00:00"),
        ("3M", "2023-10-01"),
        ("5M", "2023-07-01"),
    ],
)
def test_periods_are_counted_from_the_first_day_of_2001(period, key):
    start = inputs.last_period(Monitor(name="m", period=period), "2024-03-06T23:30Z")
    assert identify(None, start, None)[0] == key


def test_a_period_of_hours_keeps_its_time_of_day_when_the_clocks_change():
    first = datetime(2024, 3, 9, 18, tzinfo=ZoneInfo("America/New_York"))
    assert [each.hour for each in Calendar.of("6h").starts(first, first + timedelta(hours=24))] == [18, 0, 6, 12, 18]


def test_a_batch_that_starts_within_a_period_is_a_period_long():
    start = datetime(2024, 3, 9, 6, tzinfo=ZoneInfo("America/New_York"))
    assert Calendar.of("1D").end(start).isoformat() == "2024-03-10T06:00:00-04:00"
    assert Calendar.of("1M").before(start).isoformat() == "2024-02-09T06:00:00-05:00"


@pytest.mark.parametrize("period", ["1D", "1M"])
def test_a_time_that_stands_for_never_has_a_period(period):
    stamps = pd.Series(np.array(["2024-03-01", "9999-12-31", "NaT"], "datetime64[s]")).dt.tz_localize("UTC")
    cut = Clock.of(read_times("at", stamps)).periods(Calendar.of(period))
    assert [(start and start.year, rows.tolist()) for start, rows in cut] == [(None, [2]), (2024, [0]), (9999, [1])]


def test_periods_and_durations_are_written_alike():
    for text in ("90min", "36 h", "2D", "1w", "D"):
        assert times.parse_period(text) == (0, times.parse_duration(text))
    assert times.parse_period("3MS") == (3, timedelta())
    assert times.parse_duration("1.5h") == timedelta(minutes=90)
    refused = {times.parse_period: ("0D", "1.5h", "1m", "", 5), times.parse_duration: ("0h", "1M", 5)}
    for parse, texts in refused.items():
        for text in texts:
            with pytest.raises(ConfigurationError, match="such as"):
                parse(text)
