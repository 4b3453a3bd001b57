"""Replays through a real monitor: the statistics, the store and the incidents together."""

import random
import shutil

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError
from kmedrift.monitor import Monitor, evaluate, list_references, promote, roll_back, run
from kmedrift.store import Store
from kmedrift.store.retention import prune
from tests.support.outcomes import day

pytestmark = pytest.mark.slow


def monitor_with(**reference):
    return Monitor(name="orders", n_resamples=199, reference={"kind": "rolling", "batches": 14, **reference})


MONITOR = monitor_with()


def orders(number, price=0.0, weight=0.0):
    """A day's rows, whose mean price wanders a little from day to day."""
    rng = np.random.default_rng(number)
    return pd.DataFrame({"price": rng.normal(price + rng.normal(0, 0.1), 1, 200), "weight": rng.normal(weight, 1, 200)})


def replay(store, days, make=orders, monitor=MONITOR):
    receipts = {number: run(monitor, make(number), time=day(number), store=store) for number in days}
    assert [receipt.error for receipt in receipts.values() if receipt.error] == []
    return receipts


def stepped(number):
    return orders(number, price=3)


def drifted(receipts):
    return [number for number, receipt in receipts.items() if receipt.result.status == "drift"]


def alerts(receipts):
    return {number: receipt.alerts[0].kind for number, receipt in receipts.items() if receipt.alerts}


@pytest.fixture(scope="module")
def quiet_days(tmp_path_factory):
    path = tmp_path_factory.mktemp("rolling") / "store.db"
    with Store(path) as store:
        return path, replay(store, range(20))


@pytest.fixture
def seasoned(quiet_days, tmp_path):
    """A store with twenty quiet days."""
    with Store(shutil.copy(quiet_days[0], tmp_path)) as store:
        yield store


def test_a_new_monitor_warms_up_and_is_then_quiet(quiet_days):
    receipts = quiet_days[1]
    assert [receipt.result.rule for receipt in receipts.values()] == ["warming_up"] * 7 + ["usual"] * 13
    assert all(receipt.result.passes for receipt in receipts.values())
    assert alerts(receipts) == {}
    assert (receipts[19].outcome.reference_from, receipts[19].outcome.reference_to) == (day(5), day(18))


def test_a_lasting_step_is_one_incident_and_then_the_new_normal(store):
    receipts = replay(store, range(10)) | replay(store, range(10, 20), stepped)
    assert drifted(receipts) == list(range(10, 17))
    assert alerts(receipts) == {10: "opened", 17: "resolved"}
    assert "Adopted a new normal" in receipts[17].alerts[0].body
    assert (receipts[19].outcome.reference_version, receipts[19].outcome.reference_from) == (1, day(10))
    assert replay(store, [17], stepped)[17].result_id == receipts[17].result_id
    assert [(each.action, each.since) for each in list_references(store)] == [("adopt", day(10))]
    assert drifted(replay(store, [20])) == [20]  # the old normal is now a change


def test_faults_that_have_nothing_in_common_are_not_adopted(seasoned):
    receipts = replay(seasoned, range(20, 30), lambda n: orders(n, **{["price", "weight"][n % 2]: 3}))
    assert drifted(receipts) == list(range(20, 30))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_changed_schema_is_adopted_too(seasoned):
    receipts = replay(seasoned, range(20, 30), lambda n: orders(n).rename(columns={"weight": "mass"}))
    assert drifted(receipts) == list(range(20, 27))
    assert drifted(replay(seasoned, [30], lambda n: orders(n, weight=3).rename(columns={"weight": "mass"}))) == [30]


def test_the_same_file_day_after_day_never_becomes_normal(seasoned):
    receipts = replay(seasoned, range(20, 30), lambda n: orders(19))
    assert drifted(receipts) == list(range(20, 30))
    assert "2024-01-20" in receipts[29].result.reason
    assert replay(seasoned, [19])[19].result.status == "ok"


def test_only_the_anchor_sees_a_slow_ramp(seasoned, tmp_path):
    def ramp(number):
        return orders(number, price=0.1 * (number - 20))

    with Store(shutil.copy(tmp_path / "store.db", tmp_path / "copy.db")) as copy:
        assert drifted(replay(copy, range(20, 54), ramp, monitor_with(anchor=False))) == []
    receipts = replay(seasoned, range(20, 54), ramp)
    first = receipts[drifted(receipts)[0]]
    assert first.result.reason.startswith("A slow drift, seen against the anchor (2024-01-01 to 2024-01-14)")
    assert "price" in first.result.findings[0].columns
    assert first.alerts[0].kind == "opened"


def test_a_slow_drift_that_has_ended_moves_the_anchor_and_does_not_page_again(seasoned):
    def level(number):
        return orders(number, price=0.1 * min(number - 20, 28))

    receipts = replay(seasoned, range(20, 85), level)
    assert list(alerts(receipts).values()) == ["opened", "resolved"]
    assert receipts[84].outcome.anchor_from > day(0)


def test_a_backfill_in_any_order_sees_the_reference_of_its_date_and_pages_nobody(seasoned):
    def history(number):
        return orders(number, price=3 * (number >= 20))

    live = replay(seasoned, range(20, 31), history)
    again = replay(seasoned, random.Random(0).sample(range(20, 31), 11), history)
    assert {n: each.result_id for n, each in again.items()} == {n: each.result_id for n, each in live.items()}
    changed = replay(seasoned, [29, 15], lambda n: orders(n, price=3 * (n < 20)))
    assert (drifted(changed), alerts(changed)) == ([29, 15], {})
    assert (changed[15].outcome.reference_version, changed[15].outcome.reference_to) == (None, day(14))
    assert (changed[29].outcome.reference_version, changed[29].outcome.reference_from) == (1, day(20))


def test_a_corrected_rerun_resolves_its_incident_and_joins_the_reference(seasoned):
    assert alerts(replay(seasoned, [20], stepped)) == {20: "opened"}
    assert evaluate(MONITOR, orders(21), time=day(21), store=seasoned).reference_to == day(19)
    assert alerts(replay(seasoned, [20])) == {20: "resolved"}
    assert evaluate(MONITOR, orders(21), time=day(21), store=seasoned).reference_to == day(20)


def test_promotion_and_rollback(seasoned):
    with pytest.raises(ConfigurationError, match="not drifting"):
        promote(MONITOR, store=seasoned, reason="why not")
    replay(seasoned, range(20, 23), stepped)
    version = promote(MONITOR, store=seasoned, by="pricing team", reason="shipping is included")
    assert (version.version, version.since, version.created_by) == (1, day(20), "pricing team")
    assert seasoned.query("SELECT resolution FROM kmedrift_incidents") == [{"resolution": "promoted"}]
    assert drifted(replay(seasoned, range(22, 28), stepped)) == [22]

    assert roll_back(MONITOR, store=seasoned).origin == 0
    refused = replay(seasoned, range(28, 38), stepped)
    assert (drifted(refused), alerts(refused)) == (list(range(28, 38)), {28: "opened"})
    assert refused[37].outcome.reference_to == day(19)
    assert alerts(replay(seasoned, [38])) == {38: "resolved"}
    with pytest.raises(ConfigurationError, match="no earlier version"):
        roll_back(MONITOR, store=seasoned)


def test_same_weekday_finds_a_weekend_that_looks_like_a_weekday():
    def weekly(number):
        return orders(number, price=2 * (day(number).weekday() == 5))

    monitor = monitor_with(kind="same_weekday", batches=8)
    with Store("sqlite://") as store:
        receipts = replay(store, [n for n in range(56) if n % 7 >= 4 and n % 7 < 6], weekly, monitor)
        assert drifted(receipts) == []
        assert receipts[25].outcome.reference_from == day(4)  # too few Fridays yet, so Saturdays count
        saturday = evaluate(monitor, orders(61), time=day(61), store=store)
    assert (saturday.result.status, saturday.reference_from, saturday.reference_to) == ("drift", day(5), day(54))


def test_pruning_changes_no_verdict(seasoned):
    replay(seasoned, range(20, 48))
    before = evaluate(MONITOR, orders(48), time=day(48), store=seasoned)
    assert prune(seasoned, day(1000)).results > 0
    assert evaluate(MONITOR, orders(48), time=day(48), store=seasoned) == before
