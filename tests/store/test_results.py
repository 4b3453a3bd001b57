from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from kmedrift import Finding, StoreError
from kmedrift.monitor import Monitor, Outcome, record
from kmedrift.results import Result
from kmedrift.store import results
from kmedrift.store.timeline import Timeline
from tests.support.outcomes import outcome


@pytest.mark.parametrize("status", ["ok", "drift", "inconclusive", "error"])
def test_a_result_comes_back_as_it_was_stored(store, status):
    stored = outcome(0, status, columns=["price", ("price", "weight")])
    receipt = record(stored, store=store)
    with store.read() as connection:
        assert Result.of(results.load(connection, receipt.result_id)) == stored.result


def test_views_show_a_result_in_typed_columns(store):
    record(outcome(0, "drift"), store=store, origin={"dag_id": "shop", "task_id": "check", "run_id": "manual"})
    (row,) = store.query("SELECT * FROM kmedrift_results")
    expected = {"monitor": "orders", "batch_key": "d0", "status": "drift", "pvalue": 0.001, "alpha": 0.01}
    expected |= {"statistic": 2.5, "effect_size": 0.31, "batch_rows": 1000, "seed": 2**62 + 1, "dag_id": "shop"}
    assert {name: row[name] for name in expected} == expected
    assert store.query("SELECT family, columns, bandwidth, chosen_by FROM kmedrift_kernels") == [
        {"family": "gaussian", "columns": '["price", "weight"]', "bandwidth": 1.5, "chosen_by": "median distance"}
    ]
    assert store.query("SELECT column_name, kind, pvalue FROM kmedrift_findings") == [
        {"column_name": "price", "kind": "shift", "pvalue": 0.001}
    ]


def test_a_retry_adds_nothing(store, webhook):
    first, again = (record(outcome(0, "drift"), store=store, channels=webhook.url) for _ in range(2))
    assert again.result_id == first.result_id
    assert not store.query("SELECT * FROM kmedrift_superseded_results")
    assert webhook.events == ["opened"]


def test_a_different_rerun_supersedes_and_the_first_stays_on_record(store, webhook):
    for rows in (1000, 900):
        record(outcome(0, "drift", rows=rows), store=store, channels=webhook.url)
    assert store.query("SELECT batch_rows FROM kmedrift_results") == [{"batch_rows": 900}]
    assert store.query("SELECT batch_rows FROM kmedrift_superseded_results") == [{"batch_rows": 1000}]
    assert len(store.query("SELECT * FROM kmedrift_findings")) == 1
    assert webhook.events == ["opened"]


def test_a_backfill_that_fails_is_on_record_but_costs_neither_verdict_nor_sample(store):
    record(replace(outcome(0), sample=b"rows"), store=store)
    assert [record(outcome(0, "error"), store=store, backfill=True).result.status for _ in range(2)] == ["error"] * 2
    assert store.query("SELECT status FROM kmedrift_results") == [{"status": "ok"}]
    assert store.query("SELECT status FROM kmedrift_superseded_results") == [{"status": "error"}]
    assert len(store.query("SELECT * FROM kmedrift_base_snapshots")) == 1


def test_a_rerun_in_the_hour_that_the_clocks_repeat_is_the_same_batch(store):
    monitor = Monitor(name="orders", timezone="America/New_York")
    reruns = [Outcome.of(monitor, outcome(0, "drift", rows=rows).result, None, "2024-11-03T06:00Z") for rows in (8, 9)]
    assert [len(record(each, store=store).alerts) for each in reruns] == [1, 0]


def test_any_text_stays_text(store):
    name = "o'; DROP TABLE kmedrift_base_results; -- %s :x é😀"
    odd = outcome(0, "drift", monitor=name, key=name)
    finding = Finding(("a\0b",), "new_level", None, None, "level \0 and \udc80")
    record(replace(odd, result=replace(odd.result, findings=(finding,))), store=store)
    assert store.query("SELECT monitor, batch_key, description FROM kmedrift_findings") == [
        {"monitor": name, "batch_key": name, "description": "level \\0 and \\udc80"}
    ]


def test_batches_are_ordered_by_the_moment_whatever_the_zone(store):
    east = datetime(2024, 1, 2, 1, tzinfo=timezone(timedelta(hours=9)))
    west = datetime(2024, 1, 1, 20, tzinfo=timezone(timedelta(hours=-5)))
    for key, time in {"west": west, "east": east}.items():
        record(replace(outcome(0, key=key), batch_time=time), store=store)
    with store.read() as connection:
        assert [entry.batch_time for entry in Timeline(connection, "orders").latest(5)] == [east, west]


def test_artifacts_are_kept_with_their_result(store):
    receipt = record(replace(outcome(0), artifacts={"report": b"\0\xff"}), store=store)
    with store.read() as connection:
        assert results.artifact(connection, receipt.result_id, "report") == b"\0\xff"
        assert results.artifact(connection, receipt.result_id, "other") is None
        with pytest.raises(StoreError, match="no result 99"):
            results.load(connection, 99)
