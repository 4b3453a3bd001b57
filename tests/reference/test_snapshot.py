"""Stored references, and the faults that need no test."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.reference.census import Census
from kmedrift.reference.snapshot import PERIOD_ROWS, Reference
from kmedrift.settings import Settings
from tests.support.deciding import judge
from tests.support.histories import readings, split_last_day
from tests.support.stored import readable

SETTINGS = Settings(n_resamples=199)
MONDAY = datetime(2024, 1, 1)


def stored(frame, settings=SETTINGS, **options):
    return Reference.from_bytes(Reference.of(frame, settings, **options).to_bytes())


def of_batches(batches, settings=SETTINGS, step=timedelta(days=1)):
    parts = []
    for position, batch in enumerate(batches):
        earlier = parts[-1].schema if parts else None
        parts.append(stored(batch, settings, start=MONDAY + position * step, earlier=earlier))
    return Reference.join(parts)


def by_day(table):
    return [day for _, day in table.groupby(table["ts"].dt.date)]


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.fixture(scope="module")
def days():
    return split_last_day(readings(days=15))


@pytest.fixture(scope="module", params=["table", "stored table", "stored batches"])
def reference(request, days):
    if request.param == "table":
        return days[0]
    return stored(days[0]) if request.param == "stored table" else of_batches(by_day(days[0]))


@pytest.mark.slow
def test_every_kind_of_reference_passes_a_usual_day_and_finds_a_fault(reference, days):
    result = judge(reference, days[1], SETTINGS)
    assert (result.status, result.rule, result.periods, result.reference_rows) == ("ok", "usual", 14, 14 * 240)
    assert judge(reference, days[1].assign(cost=days[1]["cost"] * 2), SETTINGS).findings[0].columns[0] == "cost"


@pytest.mark.slow
def test_half_a_load_a_doubled_load_and_yesterday_again(reference, days):
    before, batch = days
    assert kinds(judge(reference, batch[:120], SETTINGS))[0] == "row count"
    assert {"row count", "repeated keys"} <= set(kinds(judge(reference, pd.concat([batch, batch]), SETTINGS)))
    restamped = before[-240:].assign(ts=batch["ts"].to_numpy(), reading_id=batch["reading_id"].to_numpy())
    assert "repeats an earlier one, 2024-01-14" in judge(reference, restamped[::-1], SETTINGS).reason


@pytest.mark.slow
def test_a_column_that_changes_its_role_is_a_finding(reference, days):
    for change in {"reading_id": "r-0"}, {"ts": "soon"}:
        assert judge(reference, days[1].assign(**change), SETTINGS).findings[0].columns == tuple(change)
    unique = judge(reference, days[1].assign(site=days[1]["reading_id"]), SETTINGS)
    assert (unique.findings[0].columns[0], "site" in unique.left_out) == ("site", False)


@pytest.mark.slow
def test_compare_checks_the_volume_only_when_asked(days):
    assert kmedrift.compare(days[0], days[1][::2]).status == "ok"
    assert kmedrift.compare(days[0], days[1][::2], volume=True).status == "drift"


def test_a_repeated_key_needs_no_history():
    batch = pd.DataFrame({"order": 2**60 + np.arange(30) // 2, "line": np.arange(30) % 2, "x": 1.0})
    assert judge(None, batch, Settings(unique_key=("order", "line"))).passes
    assert "15 of the rows (50%) repeat" in judge(None, batch, Settings(unique_key=("order",))).reason


@pytest.mark.slow
def test_a_snapshot_holds_no_excluded_value_or_group(days):
    frame = days[0].assign(email="secret@example.org", customer="secret-" + (days[0].index // 3).astype(str))
    frame.loc[:9, "reading_id"] = None
    settings = Settings(exclude=("email",), group="customer", n_resamples=199)
    for start in None, MONDAY:
        data = Reference.of(frame, settings, start=start).to_bytes()
        text = readable(data)
        assert "secret" not in text
        assert ("'r-" in text) == (start is None)  # a table that is stored on request keeps its rows
        assert Reference.from_bytes(data).frame["reading_id"].isna().sum() == 10
    batch = days[1].assign(email="other", customer=days[1].index // 3)
    assert judge(stored(frame, settings), batch, settings).status == "ok"


def test_a_sample_is_bounded_and_keeps_groups_whole():
    frame = pd.DataFrame({"order": np.arange(40_000) % 10_000, "x": np.random.default_rng(0).normal(size=40_000)})
    reference = stored(frame, Settings(group="order"), start=MONDAY)
    assert (reference.rows, len(reference.frame)) == (40_000, PERIOD_ROWS)
    assert set(reference.frame["order"].value_counts()) == {4}


@pytest.mark.slow
def test_columns_of_every_kind_survive_storage():
    rng = np.random.default_rng(0)

    def day(number):
        vectors = [None if row % 9 == 0 else rng.normal(size=4) for row in range(90)]
        count = pd.array(rng.integers(9, size=90), "Int64" if number % 2 else "float32")
        note = rng.choice(["01", "02", None], 90) if number > 1 else None
        return pd.DataFrame({"vector": vectors, "flag": rng.random(90) < 0.5, "count": count, "note": note})

    reference = Reference.from_bytes(of_batches(map(day, range(15))).to_bytes())
    assert reference.roles == {"vector": "vector", "flag": "number", "count": "number", "note": "level"}
    assert judge(reference, day(15), SETTINGS).status == "ok"


@pytest.mark.slow
def test_a_column_waits_until_enough_periods_hold_it(days):
    batches = [day.drop(columns="cost") if position < 10 else day for position, day in enumerate(by_day(days[0]))]
    result = judge(of_batches(batches), days[1], SETTINGS)
    assert (result.status, result.periods, "cost" in result.left_out) == ("ok", 14, True)
    result = judge(of_batches([batches[0], *by_day(days[0])[1:]]), days[1], SETTINGS)
    assert (result.status, result.periods, "cost" in result.left_out) == ("ok", 13, False)


@pytest.mark.slow
def test_the_hour_of_hourly_batches_is_no_alarm():
    *before, batch = (rows for _, rows in readings(days=1, rows=2400).groupby("hour"))
    reference = of_batches(before, step=timedelta(hours=1))
    result = judge(reference, batch, SETTINGS, start=MONDAY + timedelta(hours=23))
    assert (result.status, reference.roles["hour"]) == ("ok", "calendar")


def test_damaged_bytes_are_an_error(days):
    with pytest.raises(kmedrift.InputError, match="damaged"):
        Reference.from_bytes(Reference.of(days[1], SETTINGS).to_bytes()[:-20])


def test_honest_batches_of_few_values_do_not_repeat_each_other():
    flags = pd.DataFrame({"flag": np.arange(100) % 2})
    own, retyped, reordered = (
        Census(each, SETTINGS).fingerprint() for each in (flags, flags.astype("f4"), flags[::-1])
    )
    assert own == retyped != reordered
