import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from email.utils import format_datetime

import pytest

from kmedrift import times
from kmedrift.monitor import Monitor, close_incident, flush, record, snooze
from kmedrift.monitor.incidents.delivery import discard
from kmedrift.monitor.incidents.silence import usual_wait
from kmedrift.store import Store, outbox, schema
from tests.support.outcomes import day, outcome
from tests.support.webhook import SECRET, Webhook


def everything_in(store):
    return repr([store.query(f"SELECT * FROM {table}") for table in schema.metadata.tables])


def test_an_outage_loses_nothing_and_keeps_the_order(store, webhook):
    webhook.status = 500
    receipts = [
        record(outcome(n, status), store=store, channels=webhook.url) for n, status in enumerate(["drift", "ok"])
    ]
    assert all("HTTP 500" in receipt.failures[0] for receipt in receipts)
    assert len(store.query("SELECT * FROM kmedrift_results")) == 2
    assert store.query("SELECT undelivered_alerts FROM kmedrift_monitor_health") == [{"undelivered_alerts": 2}]
    webhook.status = 200
    assert record(outcome(2), store=store, channels=webhook.url).failures == ()
    assert webhook.events == ["opened", "resolved"]
    assert SECRET not in everything_in(store)


def test_flush_finds_a_url_in_the_variable_that_the_monitor_named(store, webhook, monkeypatch):
    assert "HOOK is not set" in record(outcome(0, "drift"), store=store, channels="${HOOK}").failures[0]
    monkeypatch.setenv("HOOK", webhook.url)
    assert [flush(store).delivered, flush(store).delivered] == [1, 0]
    assert webhook.events == ["opened"]
    assert SECRET not in everything_in(store)


@pytest.mark.parametrize("through", ["monitors", "channels"])
def test_flush_must_be_given_a_literal_url_again(store, webhook, through):
    webhook.status = 500
    record(outcome(0, "drift"), store=store, channels=webhook.url)
    webhook.status = 200
    assert "its URL is not stored" in flush(store).failures[0]
    assert flush(store, monitors=[Monitor(name="other", channels=webhook.url)]).delivered == 0
    given = {"monitors": [Monitor(name="orders", channels=webhook.url)], "channels": webhook.url}
    assert flush(store, **{through: given[through]}).delivered == 1


def waiting(store, webhook, statuses):
    """Alerts that an outage has held up, from each monitor's statuses. Each has its own name for the channel."""
    monitors = [Monitor(name=name, channels={name: webhook.url}) for name in statuses]
    webhook.status = 503
    for monitor in monitors:
        for number, status in enumerate(statuses[monitor.name]):
            record(outcome(number, status, monitor=monitor.name), store=store, channels=monitor.channels)
    webhook.status = 200
    webhook.requests.clear()
    return monitors


def test_digests_keep_each_monitors_order(store, webhook):
    monitors = waiting(store, webhook, {"a": ["drift", "ok", "drift"], "b": ["drift", "ok"], "c": ["drift"]})
    assert flush(store, monitors=monitors).delivered == 6
    sent = [(each["event"], each["monitor"]) for each in webhook.messages]
    assert sent == [("opened", "a, b, c"), ("resolved", "a, b"), ("opened", "a")]


@pytest.mark.slow
def test_the_digest_of_a_killed_sender_goes_again_once_its_claims_run_out(store, webhook):
    monitors = waiting(store, webhook, {"a": ["drift"], "b": ["drift"]})
    with store.write("a") as connection:
        for delivery in outbox.pending(connection):
            outbox.claim(connection, delivery, times.now() + timedelta(seconds=0.5))
    flush(store, monitors=monitors)
    assert [each["monitor"] for each in webhook.messages] == ["a, b"]


def test_a_digest_waits_out_an_outage_and_one_that_is_refused_goes_in_parts(store, webhook):
    monitors = waiting(store, webhook, {"a": ["drift"], "b": ["drift"]})
    webhook.status = 503
    assert (len(flush(store, monitors=monitors).failures), len(webhook.requests)) == (1, 1)
    webhook.on_request = lambda: setattr(webhook, "status", 413 if "alerts" in webhook.requests[-1][2] else 200)
    assert flush(store, monitors=monitors).failures == []
    assert [each["monitor"] for each in webhook.messages] == ["a", "b"]


def test_a_channel_that_got_an_alert_does_not_get_it_again_when_another_failed(store, webhook):
    with Webhook() as flaky:
        flaky.status = 500
        channels = {"flaky": flaky.url, "steady": webhook.url}
        record(outcome(0, "drift"), store=store, channels=channels)
        flaky.status = 200
        flush(store, channels=channels)
    assert flaky.events == webhook.events == ["opened"]


@pytest.mark.slow
def test_concurrent_flushes_send_each_alert_once(store, store_url, webhook, monkeypatch):
    for number in range(6):
        record(outcome(number, ["drift", "ok"][number % 2]), store=store, channels="${HOOK}")
    monkeypatch.setenv("HOOK", webhook.url)
    with ThreadPoolExecutor(4) as pool:
        assert sum(flushed.delivered for flushed in pool.map(flush, [store_url] * 4)) == 6
    assert webhook.events == ["opened", "resolved"] * 3


def test_a_channel_added_during_an_incident_hears_of_it(store, webhook):
    record(outcome(0, "drift"), store=store)
    for number in (1, 2):
        record(outcome(number, "drift"), store=store, channels=webhook.url)
    assert webhook.events == ["opened"]


def test_a_broken_channel_is_reported_on_a_quiet_day(store):
    assert "does not accept" in record(outcome(0), store=store, channels="nosuch://x").failures[0]


def test_waiting_alerts_can_be_discarded(store):
    record(outcome(0, "drift"), store=store, channels="${GONE}")
    assert discard(store, "orders") == 1
    assert record(outcome(1), store=store).failures == ()


def test_a_silent_monitor_pages_once_and_recovers(store, webhook, wait, monkeypatch):
    monkeypatch.setenv("HOOK", webhook.url)
    for number in range(3):
        record(outcome(number), store=store, channels="${HOOK}")
    wait(hours=47)
    assert flush(store).silent == []
    record(outcome(-5), store=store)  # neither a backfill nor a retry is a sign of life
    record(outcome(2), store=store)
    wait(hours=2)
    assert flush(store).silent == flush(store).silent == ["orders"]
    assert [message["title"] for message in webhook.messages] == ["Silent: orders"]
    snooze(1, "1h", store=store)
    wait(hours=2)
    flush(store)
    record(outcome(3), store=store, channels="${HOOK}")
    assert webhook.events == ["opened", "reminder", "resolved"]
    assert flush(store).silent == []


def test_the_health_view_shows_silence_and_closing_retires_the_monitor(store, webhook, wait):
    wait(hours=-3)
    for name, silent_after in {"late": "2h", "on_time": "4h", "retired": "never"}.items():
        record(outcome(0, monitor=name, silent_after=silent_after), store=store)
    wait(hours=3)
    assert store.query("SELECT monitor FROM kmedrift_monitor_health WHERE silent") == [{"monitor": "late"}]
    assert flush(store, channels=webhook.url).delivered == 1
    close_incident(1, store=store)
    assert flush(store, channels=webhook.url).silent == []
    assert webhook.events == ["opened", "resolved"]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([0, 1], None),
        (range(30), timedelta(days=2)),
        ([n for n in range(30) if n % 7 < 5], timedelta(days=4)),
        ([*range(20), *range(60, 70)], timedelta(days=2)),
    ],
)
def test_the_usual_wait_allows_for_weekends_but_not_for_a_past_outage(days, expected):
    assert usual_wait([day(number) for number in days]) == expected


@pytest.fixture
def file_store(tmp_path):
    with Store(tmp_path / "store.db") as store:
        yield store


def drift_and_recover(store, webhook):
    return [record(outcome(n, status), store=store, channels=webhook.url) for n, status in enumerate(["drift", "ok"])]


def states(store):
    return [row["state"] for row in store.query("SELECT state FROM kmedrift_alerts ORDER BY alert_id")]


@pytest.mark.slow
def test_a_webhook_that_is_slower_than_apprise_expects_gets_each_alert_once(file_store, webhook, monkeypatch):
    monkeypatch.setattr("apprise.url.URLBase.socket_read_timeout", 0.05)
    webhook.on_request = lambda: time.sleep(0.2)
    assert [receipt.failures for receipt in drift_and_recover(file_store, webhook)] == [(), ()]
    assert webhook.events == ["opened", "resolved"]


@pytest.mark.slow
def test_a_webhook_that_never_answers_in_time_still_hears_of_the_end(file_store, webhook, monkeypatch):
    monkeypatch.setattr("kmedrift.alerts.sending.TIMEOUT_SECONDS", 0.3)
    webhook.on_request = lambda: time.sleep(1)
    drift_and_recover(file_store, webhook)
    assert "gave up on 'Drift: orders'" in flush(file_store, channels=webhook.url).failures[0]
    assert [body["event"] for *_, body in webhook.requests] == ["opened"] * 3 + ["resolved"]
    assert states(file_store) == ["discarded", "pending"]


@pytest.mark.slow
def test_a_short_retry_after_is_waited_out_even_without_a_store(webhook):
    asked = []

    def limit_once():
        asked.append(time.monotonic())
        webhook.status, webhook.headers = (429, {"Retry-After": "1"}) if len(asked) == 1 else (200, {})

    webhook.on_request = limit_once
    assert record(outcome(0, "drift"), channels=webhook.url).failures == ()
    assert asked[1] - asked[0] >= 1
    assert webhook.events == ["opened"]


@pytest.mark.parametrize(("status", "form"), [(429, "seconds"), (503, "date")])
def test_nothing_is_sent_before_a_long_retry_after_is_over(store, webhook, wait, status, form):
    until = format_datetime(times.now() + timedelta(minutes=10), usegmt=True)
    webhook.status, webhook.headers = status, {"Retry-After": "600" if form == "seconds" else until}
    assert "asked for a pause" in drift_and_recover(store, webhook)[1].failures[0]
    webhook.status = 200
    wait(minutes=9)
    assert (flush(store, channels=webhook.url).delivered, len(webhook.requests)) == (0, 1)
    wait(minutes=1)
    assert flush(store, channels=webhook.url).failures == []
    assert webhook.events == ["opened", "resolved"]


@pytest.mark.parametrize(("status", "tries"), [(400, 2), (413, 2), (500, 3)])
@pytest.mark.slow
def test_a_message_that_is_refused_for_good_does_not_block_its_channel(file_store, webhook, status, tries):
    def refuse_the_opening():
        webhook.status = status if webhook.requests[-1][2]["event"] == "opened" else 200

    webhook.on_request = refuse_the_opening
    failures = [*drift_and_recover(file_store, webhook)[1].failures, *flush(file_store, channels=webhook.url).failures]
    assert failures[-1].endswith(f"HTTP {status}; gave up on 'Drift: orders'")
    assert (webhook.events, len(webhook.requests)) == (["resolved"], tries + 1)
    assert states(file_store) == ["discarded", "delivered"]


@pytest.mark.parametrize("status", [400, 401, 404, 500, 503])
@pytest.mark.slow
def test_a_channel_that_refuses_everything_loses_nothing(file_store, webhook, status):
    webhook.status = status
    drift_and_recover(file_store, webhook)
    for _ in range(4):
        assert len(flush(file_store, channels=webhook.url).failures) == 1
    webhook.status = 200
    flush(file_store, channels=webhook.url)
    assert webhook.events == ["opened", "resolved"]
