from dataclasses import replace

import pytest

from kmedrift import ConfigurationError
from kmedrift.monitor import record
from kmedrift.store.retention import KEPT_BATCHES, Pruned, prune
from kmedrift.verdicts import Metric
from tests.support.outcomes import day, outcome


def days_left(store, monitor="orders"):
    rows = store.query("SELECT batch_key FROM kmedrift_results WHERE monitor = :monitor", monitor=monitor)
    return sorted(int(row["batch_key"][1:]) for row in rows)


def count(store, table):
    return len(store.query(f"SELECT 1 FROM kmedrift_base_{table}"))


@pytest.mark.slow
def test_old_results_go_with_all_that_hangs_on_them(store):
    for number in range(20):
        old = replace(outcome(number, "drift" if number == 1 else "ok"), sample=b"rows", artifacts={"report": b"x"})
        record(replace(old, result=replace(old.result, metrics=(Metric(None, "rows", 1000),))), store=store)
    record(outcome(0, rows=5), store=store)
    record(outcome(0, monitor="other"), store=store)
    assert prune(store, day(4), dry_run=True) == Pruned(results=5, incidents=1)
    assert days_left(store) == list(range(20))
    assert prune(store, day(4)) == Pruned(results=5, incidents=1)
    assert (days_left(store), days_left(store, "other")) == (list(range(4, 20)), [0])
    left = {"results": 17, "kernels": 17, "snapshots": 16, "artifacts": 16, "findings": 0, "incidents": 0, "alerts": 0}
    left["metrics"] = 16
    assert {table: count(store, table) for table in left} == left


@pytest.mark.slow
def test_a_monitor_keeps_its_latest_batches_its_reference_and_its_anchor(store):
    for number in range(30):
        spans = {"reference_from": day(number - 3), "anchor_from": day(1), "anchor_to": day(2)}
        record(replace(outcome(number), sample=b"rows", **spans), store=store)
    prune(store, day(1000))
    assert days_left(store) == [1, 2, *range(30 - KEPT_BATCHES - 3, 30)]


@pytest.mark.slow
def test_open_incidents_and_undelivered_alerts_stay(store):
    for number, status in enumerate(["drift", "ok", *["drift"] * 16]):
        record(outcome(number, status), store=store, channels="${UNSET}")
    assert prune(store, day(1000), monitor="orders") == Pruned(results=2, incidents=0)
    assert count(store, "deliveries") == 3
    with pytest.raises(ConfigurationError, match="no monitor named 'order'"):
        prune(store, day(1000), monitor="order")
