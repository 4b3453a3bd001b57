"""Real processes that race each other, and that are killed."""

import itertools
import multiprocessing
import os
import signal
import threading

import pytest
import sqlalchemy as sa

from kmedrift.monitor import flush, record
from kmedrift.store import Store
from tests.support.outcomes import outcome
from tests.support.writers import record_and_die, record_together

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.support.writers"])


def finished(process):
    process.start()
    process.join(60)
    return process.exitcode


@pytest.mark.slow
def test_eight_processes_on_a_new_store_lose_and_duplicate_nothing(store_url, webhook):
    barrier = PROCESSES.Barrier(8)
    writers = [PROCESSES.Process(target=record_together, args=(store_url, webhook.url, n, barrier)) for n in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join(120)
    assert [writer.exitcode for writer in writers] == [0] * 8
    with Store(store_url) as store:
        counts = store.query("SELECT monitor, count(*) AS n FROM kmedrift_results GROUP BY monitor ORDER BY monitor")
        assert [(row["monitor"], row["n"]) for row in counts] == [("different", 40), ("same", 5)]
        assert store.query("SELECT * FROM kmedrift_superseded_results") == []
        incidents = store.query("SELECT batches FROM kmedrift_incidents ORDER BY monitor")
        assert incidents == [{"batches": 40}, {"batches": 5}]
    assert sorted(message["monitor"] for message in webhook.messages) == ["different", "same"]


@pytest.mark.slow
def test_a_process_killed_at_any_statement_loses_and_duplicates_nothing(store_url, webhook, wait):
    """Each process is killed one statement later than the last, on a monitor of its own, until one survives."""
    with Store(store_url) as store:
        for statement in itertools.count():
            name = f"killed at {statement}"
            record(outcome(0, monitor=name), store=store)
            exit_code = finished(
                PROCESSES.Process(target=record_and_die, args=(store_url, webhook.url, name, statement))
            )
            counts = [
                len(store.query(f"SELECT 1 FROM kmedrift_{view} WHERE monitor = :name", name=name))
                for view in ("results", "findings", "incidents", "alerts")
            ]
            assert counts in ([1, 0, 0, 0], [2, 1, 1, 1])
            wait(minutes=1)
            record(outcome(1, "drift", monitor=name), store=store, channels=webhook.url)
            assert len(store.query("SELECT 1 FROM kmedrift_results WHERE monitor = :name", name=name)) == 2
            assert sum(message["monitor"] == name for message in webhook.messages) in (1, 2)
            if exit_code == 0:
                break
            assert exit_code == -signal.SIGKILL
        assert statement > 20
        assert store.query("SELECT * FROM kmedrift_superseded_results") == []
        assert len(store.query("SELECT * FROM kmedrift_alerts")) == statement + 1


@pytest.mark.slow
def test_a_process_killed_while_it_creates_the_store_leaves_no_part_of_it(store_url, webhook):
    engine = sa.create_engine(store_url)
    for statement in itertools.count(0, 5):
        finished(PROCESSES.Process(target=record_and_die, args=(store_url, webhook.url, "orders", statement)))
        if sa.inspect(engine).get_table_names():
            break
    assert statement > 20
    record(outcome(1, "drift"), store=engine)
    assert len(Store(engine).query("SELECT * FROM kmedrift_monitor_health")) == 1
    engine.dispose()


@pytest.mark.slow
def test_an_alert_whose_sender_was_killed_is_sent_by_flush(store_url, webhook, wait):
    sender = PROCESSES.Process(target=record_and_die, args=(store_url, webhook.url, "orders", -1))
    webhook.status, webhook.on_request = 500, lambda: os.kill(sender.pid, signal.SIGKILL)
    assert finished(sender) == -signal.SIGKILL
    webhook.on_request = lambda: setattr(webhook, "status", 200)
    threading.Timer(0.3, wait, kwargs={"minutes": 1}).start()  # flush is by then waiting out the dead sender's claim
    assert flush(store_url, channels=webhook.url).delivered == 1
    assert webhook.events == ["opened"]
