from operator import attrgetter

import numpy as np
import pytest

from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.monitor.backtest import backtest
from kmedrift.store import Store
from tests.support.histories import readings, troubled_readings
from tests.support.warehouses import revenue, stock

pytestmark = pytest.mark.slow

MONITOR = Monitor(name="readings", time_column="ts", period="1D", n_resamples=199)


def test_it_gives_the_verdicts_and_alerts_of_the_live_monitor(tmp_path, webhook):
    def told(receipts):
        verdicts = [attrgetter("status", "rule", "reason", "unusualness", "findings")(each.result) for each in receipts]
        return verdicts, [(each.incident_id, [(one.title, one.body) for one in each.alerts]) for each in receipts]

    troubled_readings().to_parquet(tmp_path / "readings.parquet", index=False)
    monitor = Monitor(**vars(MONITOR) | {"source": tmp_path / "readings.parquet", "channels": webhook.url})
    replayed = backtest(monitor, faults=False).receipts
    assert webhook.events == []
    with Store("sqlite://") as store:
        assert told(replayed) == told([run(monitor, time=f"2024-01-{day:02}", store=store) for day in range(1, 21)])
    opened = [each.outcome.batch_key for each in replayed if any(alert.kind == "opened" for alert in each.alerts)]
    assert opened == ["2024-01-11", "2024-01-14", "2024-01-17"]


@pytest.fixture(scope="module")
def table():
    table, rng = readings(days=10), np.random.default_rng(1)
    words = rng.choice(
        ["the", "parcel", "came", "late", "early", "broken", "fine", "box", "was", "very", "good", "poor"],
        (len(table), 8),
    )
    return table.assign(
        remark=[" ".join(each) for each in words],
        paid_at=table["ts"] + rng.integers(60, 600, len(table)).astype("timedelta64[s]"),
        vector=list(rng.normal(size=(len(table), 8))),
    )


@pytest.fixture(scope="module")
def smallest(table):
    return backtest(MONITOR, table).to_dict()["smallest_faults"]


def test_faults_are_planted_in_every_role(table, smallest):
    assert list(smallest) == list(table)
    assert all(each["nulls"] <= 0.1 for each in smallest.values())
    assert all(smallest[name]["one value"] <= 0.25 for name in ("reading_id", "site", "remark", "paid_at", "load"))
    assert all(smallest[name]["times 10"] <= 0.1 for name in ("load", "vector"))
    assert all(smallest[name]["bad join"] <= 0.5 for name in ("load", "cost", "paid_at"))
    assert smallest["site"]["bad join"] is None  # nothing depends on it


def test_the_live_monitor_catches_the_smallest_fault_and_misses_a_far_smaller_one(table, smallest):
    days = [rows for _, rows in table.groupby(table["ts"].dt.day)]
    with Store("sqlite://") as store:
        for number, rows in enumerate(days[:-1], 1):
            run(MONITOR, rows, time=f"2024-01-{number:02}", store=store)

        def status(share):
            hit = np.random.default_rng(0).permutation(240) < round(share * 240)
            batch = days[-1].assign(load=days[-1]["load"].mask(hit))
            return evaluate(MONITOR, batch, time="2024-01-10", store=store).result.status

        assert [status(smallest["load"]["nulls"] * factor) for factor in (1, 0.2)] == ["drift", "ok"]


def test_faults_are_judged_by_the_shape_of_the_table():
    def smallest(table, clock):
        return backtest(Monitor(name="m", time_column=clock), table).to_dict()["smallest_faults"]

    assert smallest(revenue(20), "day")["revenue"]["nulls"] == 1  # its one row
    snapshots = stock(12).drop(columns="created_at")
    snapshots["on_hand"] = np.tile(snapshots["on_hand"][:80], 12)
    assert smallest(snapshots, "taken_on")["on_hand"]["bad join"] is not None  # only its key can show that
