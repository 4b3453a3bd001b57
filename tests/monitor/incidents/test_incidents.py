import random
from dataclasses import replace

import pytest

from kmedrift import ConfigurationError, Rule
from kmedrift.monitor import acknowledge, close_incident, list_incidents, record, snooze
from kmedrift.store import Store
from tests.support.outcomes import day, outcome

STATUSES = {".": "ok", "D": "drift", "e": "error", "i": "inconclusive"}


def play(store, story, first=0, **options):
    """Record a batch for each letter, and return the kind of alert that each raised."""
    receipts = [record(outcome(n, STATUSES[letter]), store=store, **options) for n, letter in enumerate(story, first)]
    return {n: receipt.alerts[0].kind for n, receipt in enumerate(receipts, first) if receipt.alerts}


def kinds(store, *arguments, **options):
    return [alert.kind for alert in record(outcome(*arguments, **options), store=store).alerts]


def spans(store):
    rows = store.query("SELECT * FROM kmedrift_incidents WHERE coalesce(resolution, '') <> 'merged'")
    return sorted((row["first_batch_key"], row["last_batch_key"], row["batches"], row["status"]) for row in rows)


@pytest.mark.parametrize(
    ("story", "alerts"),
    [
        (".DDD..D", {1: "opened", 4: "resolved", 6: "opened"}),
        (".e.i.", {}),
        (".eie.", {2: "opened", 4: "resolved"}),
        ("DeD.", {0: "opened", 3: "resolved"}),
        ("Deee", {0: "opened", 2: "updated"}),
        ("eeD", {1: "opened", 2: "updated"}),
    ],
)
@pytest.mark.slow
def test_alerts_of_a_story(store, story, alerts):
    assert play(store, story) == alerts


def test_only_something_new_alerts_again(store):
    assert kinds(store, 0, "drift", ["price"]) == ["opened"]
    assert kinds(store, 1, "drift", ["price", ("price", "weight")]) == []
    (alert,) = record(outcome(2, "drift", ["price", "weight"]), store=store).alerts
    assert alert.kind == "updated"
    assert alert.body.splitlines()[1].startswith("- new: weight")
    assert kinds(store, 3, "drift", ["weight"]) == []
    assert spans(store) == [("d0", "d3", 4, "open")]


def test_an_empty_batch_opens_an_incident_at_once(store):
    assert kinds(store, 0, "inconclusive", rows=0) == ["opened"]
    assert store.query("SELECT kind FROM kmedrift_incidents") == [{"kind": "untested"}]


def test_warming_up_opens_nothing(store):
    for number in range(3):
        warming = outcome(number, "inconclusive")
        record(replace(warming, result=replace(warming.result, rule=Rule.WARMING_UP)), store=store)
    assert spans(store) == []


def test_retries_of_one_failing_batch_are_not_two_runs_in_a_row(store):
    assert kinds(store, 0, "error") + kinds(store, 0, "error") + kinds(store, 0, "inconclusive") == []


def test_a_corrected_rerun_resolves_its_incident(store, webhook, monkeypatch):
    monkeypatch.setenv("HOOK", webhook.url)
    play(store, ".D", channels="${HOOK}")
    record(outcome(1, "ok"), store=store)  # by hand, without the channels
    assert webhook.events == ["opened", "resolved"]
    assert "d1 was corrected" in webhook.messages[1]["message"]
    assert webhook.messages[0]["thread"] == webhook.messages[1]["thread"]
    assert store.query("SELECT resolution FROM kmedrift_incidents") == [{"resolution": "corrected"}]


def test_correcting_an_earlier_batch_leaves_the_incident_open(store):
    play(store, "DDD")
    assert kinds(store, 1, "ok") == []
    assert spans(store) == [("d0", "d0", 1, "resolved"), ("d2", "d2", 1, "open")]
    assert kinds(store, 3, "ok") == ["resolved"]


@pytest.mark.parametrize("status", ["error", "inconclusive"])
def test_a_rerun_without_a_verdict_does_not_end_an_incident(store, status):
    play(store, ".D")
    assert kinds(store, 1, status) == []
    assert spans(store) == [("d1", "d1", 1, "open")]


def test_a_recovery_that_is_taken_back_pages_again(store):
    play(store, "D.")
    assert kinds(store, 1, "drift") == ["opened"]
    assert spans(store) == [("d0", "d1", 2, "open")]


def test_a_rerun_joins_two_incidents_quietly(store):
    play(store, "D.D")
    assert kinds(store, 1, "drift") == []
    assert spans(store) == [("d0", "d2", 3, "open")]


@pytest.mark.slow
def test_a_backfill_in_any_order_pages_nobody_and_gives_the_same_incidents(store, webhook):
    story = ".DD.De..D.DDD"
    with Store("sqlite://") as in_order:
        play(in_order, story)
        expected = spans(in_order)
    for number in random.Random(1).sample(range(len(story)), len(story)):
        record(outcome(number, STATUSES[story[number]]), store=store, channels=webhook.url, backfill=True)
    assert spans(store) == expected
    assert webhook.messages == []
    assert play(store, "D.", first=len(story)) == {13: "opened", 14: "resolved"}


def test_a_batch_older_than_the_newest_is_a_backfill(store):
    play(store, ".", first=5)
    receipt = record(outcome(2, "drift"), store=store)
    assert (receipt.backfill, receipt.alerts) == (True, ())


def test_a_wrong_batch_time_can_be_corrected(store):
    record(replace(outcome(0), batch_time=day(300)), store=store)
    record(outcome(0), store=store)
    assert kinds(store, 1, "drift") == ["opened"]


def test_batches_of_one_time_count_as_they_arrive(store):
    assert kinds(store, 0, "ok", key="b") + kinds(store, 0, "drift", key="a") == ["opened"]
    assert kinds(store, 0, "ok", key="b", rows=7) == []
    assert spans(store) == [("a", "a", 1, "open")]


@pytest.mark.slow
def test_random_reruns_keep_incidents_true_and_alerts_paired():
    rng = random.Random(0)
    with Store("sqlite://") as store:
        story, paged = {}, set()
        for _ in range(250):
            number = max(0, len(story) - rng.choice([0, 0, 1, 1, 2, 5]))
            story[number] = rng.choice(["ok", "drift", "drift", "inconclusive"])
            for alert in record(outcome(number, story[number]), store=store).alerts:
                assert (alert.incident_id in paged) == (alert.kind != "opened")
                (paged.discard if alert.kind == "resolved" else paged.add)(alert.incident_id)
            open_ones = list_incidents(store)
            assert paged <= {incident.id for incident in open_ones}
            assert len(open_ones) in {"ok": [0], "drift": [1], "inconclusive": [0, 1]}[story[max(story)]]
        assert not store.query("SELECT 1 FROM kmedrift_results WHERE status = 'drift' AND incident_id IS NULL")


def test_acknowledging_lasts_until_something_new_drifts(store):
    play(store, "D")
    acknowledge(1, store=store, by="on-call", note="looking")
    assert kinds(store, 1, "drift") == []
    assert list_incidents(store)[0].acknowledged_by == "on-call"
    assert kinds(store, 2, "drift", ["weight"]) == ["updated"]
    assert list_incidents(store)[0].acknowledged_by is None


@pytest.mark.parametrize(
    ("columns", "acknowledged", "after"),
    [(["weight"], False, ["updated"]), (["price"], False, ["reminder"]), (["price"], True, [])],
)
def test_a_snooze_holds_alerts_until_it_ends(store, wait, columns, acknowledged, after):
    play(store, "D")
    snooze(1, "2h", store=store)
    if acknowledged:
        acknowledge(1, store=store)
    assert kinds(store, 1, "drift", columns) == []
    wait(hours=3)
    assert kinds(store, 2, "drift", columns) == after
    assert kinds(store, 3, "drift", columns) == []


def test_a_snooze_does_not_hold_the_recovery(store):
    play(store, "D")
    snooze(1, "1d", store=store)
    assert kinds(store, 1, "ok") == ["resolved"]


def test_after_closing_by_hand_the_next_drift_opens_another(store):
    play(store, "DD")
    close_incident(1, store=store, by="on-call")
    assert kinds(store, 1, "drift") == []
    assert kinds(store, 2, "drift") == ["opened"]
    assert spans(store) == [("d0", "d1", 2, "resolved"), ("d2", "d2", 1, "open")]
    with pytest.raises(ConfigurationError, match="already ended"):
        acknowledge(1, store=store)
    with pytest.raises(ConfigurationError, match="no incident 7"):
        acknowledge(7, store=store)


def test_monitors_do_not_share_incidents(store):
    assert kinds(store, 0, "drift", monitor="a") + kinds(store, 1, "ok", monitor="b") == ["opened"]
