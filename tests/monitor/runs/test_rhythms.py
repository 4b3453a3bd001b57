"""What comes back with the calendar is expected once seen, and the same thing on another day is not."""

import numpy as np
import pandas as pd
import pytest

from kmedrift.monitor import label_incident
from kmedrift.store import Store
from tests.support.living import DAYS, Life, about, sales

pytestmark = pytest.mark.slow


@pytest.fixture
def life():
    with Store.scratch() as store:
        yield lambda **options: Life(store, **options)


def test_a_closing_day_pages_once_and_an_empty_wednesday_does_too(life):
    shop = life()
    shop.run(DAYS[:23], lambda day: sales(about(200, day) * (day.weekday() != 5), day))
    assert shop.pages == shop.stopped == [DAYS[5]]
    empty = shop.judge(sales(0, DAYS[23]), DAYS[23])
    assert not empty.passes
    assert "stopped getting any: none since the batch of 2024-01-23" in empty.reason
    assert shop.judge(sales(90, DAYS[23]), DAYS[23]).status == "drift"


def test_a_new_closing_day_is_usual_the_third_time(life):
    shop = life()
    shop.run(DAYS[:34], lambda day: sales(about(200, day) * (day.weekday() != 5 or day < DAYS[7]), day))
    assert shop.stopped == [DAYS[12], DAYS[19]]


def test_a_long_outage_does_not_become_usual(life):
    shop = life()
    shop.run(DAYS[:90], lambda day: sales(about(200, day) * (not DAYS[10] <= day < DAYS[86]), day))
    assert (shop.pages, shop.stopped) == ([DAYS[10]], list(DAYS[10:86]))
    assert not shop.judge(sales(0, DAYS[90]), DAYS[90]).passes


def test_a_short_saturday_with_other_customers_is_usual(life):
    def day_of(day):
        return sales(200, day, 50_000, (0.8, 0.1, 0.1)) if day.weekday() == 5 else sales(600, day)

    shop = life()
    shop.run(DAYS[:21], day_of)
    assert shop.stopped == []


@pytest.mark.slow
def test_quiet_nights_pass_from_the_second_day_and_an_empty_noon_does_not(life):
    hours, shop = pd.date_range(DAYS[0], periods=43, freq="2h"), life(period="2h")
    shop.run(hours[:-1], lambda time: sales(about(100 if 6 <= time.hour < 22 else 1, time), time, 7200))
    assert [time for time in shop.stopped if time >= DAYS[1] + pd.Timedelta("6h")] == []
    assert hours[-1].hour == 12
    assert not shop.judge(sales(0, hours[-1]), hours[-1]).passes
    assert shop.judge(sales(25, hours[-1], 7200), hours[-1]).status == "drift"


def test_a_thin_table_passes_and_still_shows_a_gross_fault_or_that_it_has_stopped(life):
    shop = life()
    shop.run(DAYS[:30], lambda day: sales(about(4, day) * (day not in DAYS[[3, 20]]), day))
    assert shop.stopped == []
    batch = sales(4, DAYS[30])
    for price in batch["price"] * 100, np.nan:
        assert shop.judge(batch.assign(price=price), DAYS[30]).findings[0].columns == ("price",)
    receipt = shop.run(DAYS[30:36], lambda day: sales(0, day))
    assert len(shop.pages) == 1
    assert DAYS[30] < shop.pages[0] <= DAYS[34]
    assert "stopped getting any" in receipt.result.reason


@pytest.mark.slow
def test_a_month_end_is_expected_once_seen(life):
    def day_of(day, is_end=None):
        if day.is_month_end if is_end is None else is_end:
            return sales(600, day).assign(kind=lambda rows: rows["kind"].mask(rows.index % 2 == 0, "invoice"))
        return sales(about(200, day), day)

    books = life()
    books.run(DAYS[20:62], day_of)
    assert books.stopped == [pd.Timestamp("2024-01-31")]
    assert books.judge(day_of(DAYS[62], True), DAYS[62]).status == "drift"


def test_growth_is_expected_and_a_loss_of_15_percent_is_not(life):
    table, whole = life(time_column=None, period=None), sales(1200, DAYS[0]).drop(columns="ts")
    table.run(DAYS[:20], lambda day: whole[: 1000 + 5 * day.day])
    assert table.stopped == []
    assert [each.kind for each in table.judge(whole[:935], DAYS[20]).findings] == ["row count"]


@pytest.mark.slow
def test_fast_growth_under_a_weekly_cycle_hides_no_loss(life):
    def day_of(day, kept=1.0):
        return sales(round(kept * 400 * 1.03 ** (day - DAYS[0]).days * (0.5 if day.weekday() > 4 else 1)), day)

    table = life()
    table.run(DAYS[:30], day_of)
    assert table.stopped == []
    assert [each.kind for each in table.judge(day_of(DAYS[30], 0.7), DAYS[30]).findings] == ["row count"]


@pytest.mark.parametrize(
    ("names", "last_stop"), [([f"2.{minor}.0" for minor in range(9, 14)], 7), (["red", "owl", "sun", "fig", "sea"], 17)]
)
def test_levels_that_turn_over_are_expected_once_seen(life, names, last_stop):
    def day_of(day):
        lags = np.random.default_rng(day.day).exponential(1.5, 300).astype(int)
        return sales(300, day).assign(app=np.array(names)[np.maximum(day.day - 1 - lags, 0) // 7])

    events = life()
    events.run(DAYS[:30], day_of)
    assert events.pages == [DAYS[7]]
    assert events.stopped[-1] <= DAYS[last_stop]
    for value in names[0], "unknown":
        assert events.judge(day_of(DAYS[30]).assign(app=value), DAYS[30]).findings[0].columns == ("app",)


@pytest.mark.parametrize(
    "event",
    [
        lambda day: sales(600, day, kinds=(0.9, 0.05, 0.05)),
        lambda day: sales(200, day).assign(price=lambda rows: rows["price"].mask(rows.index % 5 == 0)),
    ],
    ids=["campaign", "nulls"],
)
def test_an_incident_that_is_labelled_expected_counts_as_usual(life, event):
    shop = life(reference={"kind": "rolling", "batches": 10, "anchor": False})
    shop.run(DAYS[:12])
    incident = shop.run(DAYS[12:13], event).incident_id
    shop.run(DAYS[13:25])
    assert shop.judge(event(DAYS[25]), DAYS[25]).status == "drift"
    label_incident(incident, "expected", store=shop.store)
    assert shop.judge(event(DAYS[25]), DAYS[25]).status == "ok"
    assert shop.judge(sales(200, DAYS[25]), DAYS[25]).status == "ok"
    assert shop.judge(event(DAYS[25]).assign(price=np.nan), DAYS[25]).status == "drift"
