"""A monitor of short periods, run over the nights on which New York's clocks change."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from kmedrift import times
from kmedrift.monitor import Fixed, Monitor, run
from kmedrift.monitor.backtest import backtest
from kmedrift.monitor.definition import inputs
from kmedrift.periods import window_end
from kmedrift.sources import Window
from kmedrift.store import Store

ZONE = "America/New_York"
FORWARD, BACK = "2024-03-10T07:00Z", "2024-11-03T06:00Z"


def orders(change, period="1h", zone=None):
    """Ten periods before the change and five after it, with 100 rows in each."""
    step = pd.Timedelta(period)
    at = pd.date_range(pd.Timestamp(change) - 10 * step, periods=1500, freq=step / 100).tz_convert(ZONE)
    price = np.random.default_rng(0).normal(size=len(at))
    return pd.DataFrame({"at": at if zone else at.tz_localize(None), "price": price})


def monitor_of(table, folder, **options):
    table.to_parquet(folder / "orders.parquet")
    return Monitor(name="m", source=folder / "orders.parquet", time_column="at", n_resamples=99, **options)


def live(monitor, table):
    """The receipt of each whole period."""
    first, last = (times.parse_time(table["at"].iloc[end], monitor.timezone) for end in (0, -1))
    with Store("sqlite://") as store:
        starts = list(inputs.calendar(monitor).starts(first, last))[1:-1]
        return [run(monitor, time=start, store=store) for start in starts]


def pages(receipts):
    return [each.result.reason for each in receipts if each.alerts or not each.result.passes]


@pytest.mark.parametrize("change", [FORWARD, BACK])
@pytest.mark.parametrize(
    ("period", "timezone", "column_zone"),
    [("1h", ZONE, None), ("1h", None, None), ("30min", ZONE, None), ("2h", ZONE, ZONE)],
)
@pytest.mark.slow
def test_a_change_of_the_clocks_pages_nobody(tmp_path, change, period, timezone, column_zone):
    table = orders(change, period, column_zone)
    monitor = monitor_of(table, tmp_path, period=period, timezone=timezone)
    receipts = live(monitor, table)
    assert pages(receipts) == []
    assert receipts[-1].result.status == "ok"
    first, last = receipts[0].outcome.batch_time, receipts[-1].outcome.batch_time
    replayed = backtest(monitor, first=first, last=last, faults=False).receipts
    assert pages(replayed) == []
    assert [(each.outcome.batch_key, each.result.batch_rows) for each in replayed] == [
        (each.outcome.batch_key, each.result.batch_rows) for each in receipts
    ]


@pytest.mark.parametrize("change", [FORWARD, BACK])
@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.slow
def test_a_caller_may_name_every_hour_on_the_wall(tmp_path, change, is_given):
    table = orders(change)
    monitor, hours = monitor_of(table, tmp_path, period="1h", timezone=ZONE), table["at"].dt.floor("h")
    with Store("sqlite://") as store:
        receipts = [
            run(monitor, table[hours == hour] if is_given else None, time=hour, store=store)
            for hour in pd.date_range(hours.min(), hours.max(), freq="h")
        ]
    assert pages(receipts) == []


@pytest.mark.parametrize("change", [FORWARD, BACK])
@pytest.mark.slow
def test_a_scheduler_may_give_the_hours_as_windows(tmp_path, change):
    monitor = monitor_of(orders(change), tmp_path, timezone=ZONE)
    hours = pd.date_range(pd.Timestamp(change) - pd.Timedelta("10h"), periods=16, freq="h")
    receipts = []
    with Store("sqlite://") as store:
        for start, end in pairwise(times.parse_time(hour, ZONE) for hour in hours):
            source = replace(monitor.source, window=Window("at", start, window_end(start, end)))
            receipts.append(run(replace(monitor, source=source), time=start, store=store))
    assert pages(receipts) == []


@pytest.mark.slow
def test_the_row_counts_of_a_given_reference_leave_out_the_repeated_hour(tmp_path):
    table = orders(BACK)
    table[:300].to_parquet(tmp_path / "good.parquet")
    reference = Fixed(source=tmp_path / "good.parquet")
    monitor = monitor_of(table, tmp_path, period="1h", timezone=ZONE, reference=reference, max_effect=0.5)
    assert pages(live(monitor, table)) == []


def test_a_skipped_hour_passes_untested(tmp_path):
    test = {"kind": "hsic", "x": ["price"], "y": ["tip"]}
    monitor = monitor_of(orders(FORWARD).assign(tip=1.0), tmp_path, period="1h", test=test)
    result = run(monitor, time="2024-03-10T02:00").result
    assert (result.status, result.rule, result.passes) == ("inconclusive", "clock_change", True)


@pytest.mark.parametrize(("timezone", "column_zone"), [("Europe/Paris", None), (None, "UTC")])
@pytest.mark.slow
def test_an_empty_hour_pages_where_the_clocks_are_known_not_to_change(tmp_path, timezone, column_zone):
    table = orders(FORWARD)
    table["at"] = table["at"].dt.tz_localize(column_zone)
    monitor = monitor_of(table, tmp_path, period="1h", timezone=timezone)
    assert "no rows" in pages(live(monitor, table))[0]


@pytest.mark.slow
def test_a_fault_in_the_repeated_hour_is_still_found(tmp_path):
    table = orders(BACK)
    repeated = table["at"].dt.hour == 1
    doubled = pd.concat([table, table[repeated].assign(price=lambda rows: -rows["price"])]).sort_values("at")
    assert "row count" in pages(live(monitor_of(doubled, tmp_path, period="1h"), doubled))[0]
    table.loc[repeated, "price"] += 3
    assert "Drift in price" in pages(live(monitor_of(table, tmp_path, period="1h"), table))[0]
