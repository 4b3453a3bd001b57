"""`wait` and `recheck`, on a table whose rows arrive late or are rewritten."""

from dataclasses import replace

import pandas as pd
import pytest

from kmedrift import times
from kmedrift.cli import main
from kmedrift.monitor import Monitor, list_incidents, run
from tests.support.living import DAYS, sales

pytestmark = pytest.mark.slow

WHOLE = pd.concat([sales(300, day) for day in DAYS[:16]], ignore_index=True)


class Warehouse:
    def __init__(self, folder, monkeypatch):
        self.path, self.monkeypatch = folder / "sales.parquet", monkeypatch
        self.file = folder / "sales.yaml"
        self.file.write_text(
            "{name: sales, source: sales.parquet, store: s.db, time_column: ts, period: 1D, n_resamples: 99, "
            "wait: 6h, recheck: 3}"
        )
        self.monitor = Monitor.load(self.file)

    def at(self, day, rows=WHOLE, hour=7):
        rows.to_parquet(self.path)
        self.monkeypatch.setattr(times, "now", lambda: times.parse_time(DAYS[day].replace(hour=hour)))
        return self.monitor


@pytest.fixture
def warehouse(tmp_path, monkeypatch):
    return Warehouse(tmp_path, monkeypatch)


@pytest.fixture
def seasoned(warehouse):
    for day in range(1, 10):
        assert run(warehouse.at(day)).rechecked == ()
    return warehouse


def on(day):
    return WHOLE["ts"].dt.floor("D") == DAYS[day]


def test_a_period_is_held_until_its_wait_is_over(warehouse, capsys):
    early = warehouse.at(3, hour=5)
    assert run(early).outcome.batch_key == "2024-01-02"
    held = run(early, time=DAYS[2])
    assert (held.result.passes, held.result_id, held.alerts) == (False, None, ())
    assert held.held_until == times.parse_time("2024-01-04T06:00")
    assert main(["run", str(warehouse.file), "--batch-time", "2024-01-03"]) == 3
    assert "2024-01-04 06:00" in capsys.readouterr().out
    assert run(replace(early, wait=None)).outcome.batch_key == "2024-01-03"
    assert run(warehouse.at(3, hour=6), time=DAYS[2]).result.passes


@pytest.mark.parametrize("hours", [0, 8])
def test_late_rows_cure_an_incident(seasoned, hours):
    assert run(seasoned.at(10, WHOLE[~on(9) | (WHOLE["ts"].dt.hour < hours)])).alerts[0].kind == "opened"
    receipt = run(seasoned.at(11))
    assert [(each.outcome.batch_key, each.result.status) for each in receipt.rechecked] == [("2024-01-10", "ok")]
    [alert] = receipt.alerts
    assert (alert.kind, "came late" in alert.body) == ("resolved", True)
    assert [each.resolution for each in list_incidents(seasoned.monitor.store, resolved_too=True)] == ["corrected"]


def test_an_added_column_is_no_rewritten_history(seasoned):
    receipt = run(seasoned.at(10, WHOLE.assign(fee=WHOLE["price"] / 10)))
    assert receipt.rechecked == ()
    assert ["fee" in each.body for each in receipt.alerts] == [True]


def test_rewritten_history_alerts_once_and_stops_no_new_batch(seasoned, capsys, webhook):
    rewritten = WHOLE[~on(8)].assign(price=WHOLE["price"].mask(on(7), WHOLE["price"] + 0.01))
    receipt = run(replace(seasoned.at(10, rewritten), channels=[webhook.url]))
    [alert] = receipt.alerts
    assert receipt.result.passes
    assert len(webhook.messages) == 1
    assert "2024-01-08: History was rewritten: values changed in its 300 rows" in alert.body
    assert "2024-01-09: History was rewritten: its 300 rows became 0" in alert.body
    assert run(seasoned.at(10, rewritten)).alerts == run(seasoned.at(11, rewritten)).alerts == ()
    seasoned.at(12, rewritten.assign(price=rewritten["price"].mask(on(10))))
    assert main(["run", str(seasoned.file)]) == 0
    assert "Rechecked    2024-01-11, drift: History was rewritten" in capsys.readouterr().out


def test_rows_that_always_come_late_are_no_drift(warehouse):
    def so_far(day):
        return WHOLE[~on(day - 1) | (WHOLE["ts"].dt.hour < 13)]

    receipts = [run(warehouse.at(day, so_far(day))) for day in range(1, 14)]
    assert [len(each.rechecked) for each in receipts] == [0] + [1] * 12
    assert all(each.result.passes and not each.alerts for own in receipts for each in (own, *own.rechecked))


def test_a_table_that_updates_its_recent_rows_stops_alerting(warehouse):
    def settled(day):
        return WHOLE.assign(price=WHOLE["price"] + 0.01 * (WHOLE["ts"] < DAYS[day - 1]))

    assert [len(run(warehouse.at(day, settled(day))).alerts) for day in range(1, 7)] == [0, 1, 1, 0, 0, 0]
