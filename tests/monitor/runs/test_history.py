"""Reruns, runs by hand, pruning and rollbacks cost a monitor neither its memory nor a page."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, times
from kmedrift.monitor import Monitor, list_references, promote, record, roll_back, run
from kmedrift.store import Store, schema
from kmedrift.store.retention import prune
from tests.support.outcomes import day, outcome

MONITOR = Monitor(name="orders", n_resamples=199)


def sales(seed, rows=200, factor=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"price": factor * rng.lognormal(3, 0.5, rows).round(2), "kind": rng.choice(list("abc"), rows)})


def gone():
    raise FileNotFoundError


def live(store, days, **options):
    return [run(MONITOR, sales(number, **options), time=day(number), store=store).result for number in days]


def statuses(store):
    return [row["status"] for row in store.query("SELECT status FROM kmedrift_results ORDER BY batch_time")]


def health(store):
    (row,) = store.query("SELECT last_status, open_incidents FROM kmedrift_monitor_health")
    return tuple(row.values())


@pytest.fixture
def warmed():
    with Store("sqlite://") as store:
        live(store, range(8))
        yield store


@pytest.mark.parametrize("purged", [sales(0, rows=0), gone], ids=["empty", "error"])
@pytest.mark.slow
def test_rerunning_days_that_the_source_has_purged_keeps_their_verdicts_and_their_memory(warmed, purged):
    before = statuses(warmed)
    receipts = [run(MONITOR, purged, time=day(number), store=warmed) for number in range(8)]
    assert not any(each.result.passes for each in receipts)
    assert statuses(warmed)[:7] == before[:7]
    (result,) = live(warmed, [8], factor=100)
    assert (result.status, result.periods) == ("drift", 8)


@pytest.mark.slow
def test_a_rerun_against_a_given_reference_keeps_the_memory(warmed):
    for number in range(3):
        run(MONITOR, sales(number), time=day(number), reference=sales(99), store=warmed)
    assert live(warmed, [8])[0].periods == 8


@pytest.mark.slow
def test_a_rerun_that_succeeds_after_an_error_is_remembered_once(warmed):
    for batch in (gone, sales(70)):
        run(MONITOR, batch, time=day(7), store=warmed)
    assert len(warmed.query("SELECT id FROM kmedrift_base_snapshots")) == 8
    assert live(warmed, [8])[0].periods == 8


def test_a_gate_that_once_passed_shows_its_error_and_pages_on_the_third(store):
    record(outcome(0), store=store)
    seen = []
    for status in ("error", "error", "error", "error", "ok"):
        alerts = record(outcome(0, status), store=store).alerts
        seen.append((*health(store), [each.kind for each in alerts]))
    assert seen == [
        ("error", 0, []),
        ("error", 0, []),
        ("error", 1, ["opened"]),
        ("error", 1, []),
        ("ok", 0, ["resolved"]),
    ]


@pytest.mark.slow
def test_the_retries_of_one_airflow_run_fail_once(store):
    record(outcome(0), store=store)
    runs = "aaaabbc"
    paged = [bool(record(outcome(0, "error"), store=store, origin={"run_id": each}).alerts) for each in runs]
    assert paged == [False] * 6 + [True]


def test_an_error_leaves_a_drift_and_its_incident_standing(store):
    for status in ("drift", "error"):
        record(outcome(0, status), store=store)
    assert store.query("SELECT kind, status FROM kmedrift_incidents") == [{"kind": "drift", "status": "open"}]


@pytest.mark.parametrize("scheduled_before", [0, 1])
@pytest.mark.slow
def test_the_scheduled_batches_after_a_run_by_hand_page(store, scheduled_before):
    yesterday, given = times.now() - timedelta(days=1), {"reference": sales(99), "store": store}
    for number in range(scheduled_before):
        run(MONITOR, sales(number), time=yesterday - timedelta(days=1), **given)
    run(MONITOR, sales(5), **given)
    receipt = run(MONITOR, sales(6, factor=100), time=yesterday, **given)
    assert (receipt.backfill, [each.kind for each in receipt.alerts], health(store)) == (
        False,
        ["opened"],
        ("drift", 1),
    )


@pytest.mark.parametrize(("status", "events"), [("drift", []), ("ok", ["resolved"])])
def test_the_incident_of_a_run_by_hand_goes_on_or_ends_with_the_scheduled_batch(store, status, events):
    record(outcome(0), store=store)
    assert record(outcome(3, "drift", key="manual"), store=store, origin={"run_id": "manual"}).alerts
    assert [each.kind for each in record(outcome(1, status), store=store).alerts] == events
    assert health(store) == (status, status == "drift")


@pytest.mark.parametrize(("undated_runs", "backfill"), [(7, False), (1, True)])
def test_filling_in_the_past_replaces_no_undated_run(store, undated_runs, backfill):
    record(outcome(0), store=store)
    for number in range(undated_runs):
        record(replace(outcome(10 + number), undated=True), store=store)
    assert record(outcome(1), store=store, backfill=backfill).backfill
    assert len(statuses(store)) == undated_runs + 2


def promoted(store):
    live(store, [8], factor=100)
    promote(MONITOR, reason="thought to be intended", store=store)
    live(store, range(9, 25), factor=100)


@pytest.mark.slow
def test_a_rollback_after_a_prune_still_refuses_the_fault(warmed):
    promoted(warmed)
    prune(warmed, day(100))
    roll_back(MONITOR, store=warmed)
    assert live(warmed, [25], factor=100)[0].status == "drift"


@pytest.mark.parametrize("lost", [4, 8])
@pytest.mark.slow
def test_a_rollback_to_batches_that_are_gone_is_refused(warmed, lost):
    live(warmed, [8], factor=100)
    promote(MONITOR, reason="thought to be intended", store=warmed)
    with warmed.write("orders") as connection:
        connection.execute(schema.results.delete().where(schema.results.c.batch_time < day(lost)))
    with pytest.raises(ConfigurationError, match="no longer in the store"):
        roll_back(MONITOR, store=warmed)
    assert len(list_references(warmed)) == 1


@pytest.mark.slow
def test_pruning_a_monitor_that_has_failed_for_weeks_keeps_its_memory(warmed):
    for number in range(8, 24):
        run(MONITOR, gone, time=day(number), store=warmed)
    prune(warmed, day(100))
    assert live(warmed, [24], factor=100)[0].status == "drift"
