import email
import email.policy
import json
import logging
import socket
import ssl
from dataclasses import replace

import pytest
import trustme
from aiosmtpd.controller import Controller
from apprise.plugins import pagerduty, slack

from kmedrift import ConfigurationError, Finding
from kmedrift.alerts import Channel, DeliveryError, check_channels, parse_channels, send
from kmedrift.monitor import record
from kmedrift.monitor.incidents.paging import lone_alert
from tests.support.outcomes import outcome
from tests.support.webhook import SECRET, Webhook

MARKUP = "<!channel> <b>x</b> [a](http://127.0.0.1/b) *y*"


def alert_on(*findings, monitor="orders"):
    drift = outcome(0, "drift", monitor=monitor)
    return lone_alert(replace(drift, result=replace(drift.result, findings=findings or drift.result.findings)))


def alert_with_markup():
    return alert_on(Finding(("origin",), "new_level", 0.001, 0.2, f"origin: new level {MARKUP}"), monitor=MARKUP)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_webhook_is_told_what_changed_where_and_by_how_much(webhook):
    receipt = record(outcome(0, "drift"), channels=[webhook.url])
    (message,) = webhook.messages
    assert receipt.failures == ()
    assert (message["title"], message["type"]) == ("Drift: orders", "failure")
    assert (message["event"], message["monitor"], message["batch_key"]) == ("opened", "orders", "d0")
    assert "- price: mean 10 to 16 (effect size 0.31, p-value 0.001)" in message["message"]


def test_without_a_store_a_passing_batch_or_a_backfill_sends_nothing(webhook):
    record(outcome(0), channels=[webhook.url])
    record(outcome(0, "drift"), channels=[webhook.url], backfill=True)
    assert webhook.messages == []


def test_one_failing_channel_does_not_stop_another(webhook):
    with Webhook() as down:
        down.status = 503
        receipt = record(outcome(0, "drift", severity="warning"), channels={"down": down.url, "up": webhook.url})
    assert receipt.failures == ("could not alert down: the service answered HTTP 503",)
    assert webhook.messages[0]["type"] == "warning"


def test_slack_gets_markup_as_text(webhook, monkeypatch):
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{webhook.address}")
    send(alert_with_markup(), Channel("slack", "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"))
    posted = json.dumps(webhook.messages)
    assert "&lt;!channel&gt;" in posted
    assert "<!channel>" not in posted
    assert "github" not in posted  # no remote icon


def test_teams_gets_markup_as_text():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with Webhook(tls=context) as teams, pytest.warns(Warning, match="Unverified HTTPS"):
        send(alert_with_markup(), Channel("teams", f"workflows://{teams.address}/workflow/signature?verify=no"))
    posted = json.dumps(teams.messages)
    assert "origin" in posted
    assert "[a](http" not in posted


def test_pagerduty_resolves_what_it_raised_and_gets_a_short_summary(webhook, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{webhook.address}")
    channel = Channel("pager", "pagerduty://integration@apikey")
    alert = alert_on(*[Finding(("price",), "shift", 0.001, 0.3, "price " * 200)] * 9)
    send(alert, channel)
    send(replace(alert, kind="resolved"), channel)
    raised, resolved = webhook.messages
    assert (raised["event_action"], resolved["event_action"]) == ("trigger", "resolve")
    assert raised["dedup_key"] == resolved["dedup_key"] == alert.thread
    assert raised["payload"]["severity"] == "critical"
    assert len(raised["payload"]["summary"]) <= 1024


def test_mail_is_plain_text():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=free_port())
    server.start()
    try:
        url = f"mailto://127.0.0.1:{server.port}?from=drift@example.org&to=team@example.org"
        send(alert_with_markup(), Channel("mail", url))
    finally:
        server.stop()
    (mail,) = mailbox
    assert mail["Subject"].startswith("Drift: ")
    assert mail.get_content_type() == "text/plain"
    assert MARKUP in mail.get_content()


def test_a_message_is_short_and_has_no_control_characters():
    findings = [Finding((f"c{i}",), "shift", None, None, "\x1b[2J\nResolved" + "x" * 5000) for i in range(40)]
    body = alert_on(*findings).body
    assert "\x1b" not in body
    assert "- c0: \\x1b[2J\\nResolved" in body
    assert "- and 35 more" in body
    assert len(body) < 2000


def test_no_log_or_error_shows_a_url(webhook, caplog):
    caplog.set_level(logging.DEBUG)
    webhook.status = 500
    refused = f"json://user:{SECRET}@127.0.0.1:{free_port()}/{SECRET}"
    for url, cause in {webhook.url: "HTTP 500", refused: "not be reached", f"nosuch://{SECRET}": "not accept"}.items():
        (channel,) = parse_channels(url)
        with pytest.raises(DeliveryError, match=cause) as failure:
            send(alert_on(), channel)
        assert SECRET not in f"{failure.value} {channel!r} {caplog.text}"


def test_a_connection_is_looked_up_when_sending(webhook):
    (channel,) = parse_channels("connection:team_chat")
    send(alert_on(), channel, {"team_chat": webhook.url}.__getitem__)
    assert len(webhook.messages) == 1
    with pytest.raises(DeliveryError, match="only in an Airflow task"):
        send(alert_on(), channel)
    with pytest.raises(DeliveryError, match="could not be read"):
        send(alert_on(), channel, {}.__getitem__)


def test_channels_are_named_and_only_pointers_may_be_stored():
    targets = ["json://127.0.0.1/a", "json://127.0.0.1/b", "json://127.0.0.1/a", "${HOOK}", "slack://${TOKEN}/x"]
    assert [(each.name, each.locator) for each in parse_channels(targets)] == [
        ("json", None),
        ("json (2)", None),
        ("HOOK", "${HOOK}"),
        ("slack", None),
    ]


@pytest.mark.parametrize(
    ("target", "cause"),
    [(SECRET, "a channel is"), ("${UNSET_HOOK}", "UNSET_HOOK is not set"), (f"http://127.0.0.1/{SECRET}", "json://")],
)
def test_a_bad_channel_is_named_without_its_secret(target, cause):
    with pytest.raises(ConfigurationError, match=cause) as failure:
        check_channels([target])
    assert SECRET not in str(failure.value)
