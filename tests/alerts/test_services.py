"""What pagers and chats are sent. Every request goes to a webhook on loopback, whatever host the service has."""

import importlib.util
import json
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from kmedrift import Finding
from kmedrift.alerts import Channel, DeliveryError, send
from kmedrift.alerts.messages import digest
from kmedrift.cli import main
from kmedrift.monitor import Monitor, flush, run
from kmedrift.monitor.incidents.paging import lone_alert
from tests.support.outcomes import outcome
from tests.support.tables import shop

KEY = "0123456789abcdef0123456789abcdef"
UUID = "01234567-89ab-cdef-0123-456789abcdef"
# Each pager's URL, and what its requests hold only when they resolve.
PAGERS = {
    "pagerduty": ("pagerduty://integration@apikey?dedup=shared", '"resolve"'),
    "splunk": ("splunk://routing@apikey", '"RECOVERY"'),
    "opsgenie": ("opsgenie://apikey", "/close"),
    "jira": ("jira://apikey", "/close"),
    "pagertree": ("pagertree://int_0123456789", '"resolve"'),
    "signl4": ("signl4://secret", '"resolved"'),
    "goalert": (f"goalert://pager.test/{UUID}", '"close"'),
    "ilert": (f"ilert://il1api{KEY}", '"RESOLVE"'),
    "incidentio": (f"incidentio://{KEY}/01HXYZ0123456789ABCDEFGHJK", '"resolved"'),
    "squadcast": (f"squadcast://{KEY}01234567", '"resolve"'),
    "firehydrant": (f"firehydrant://{KEY}", '"CLOSED"'),
    "opsimate": (f"opsimate://{KEY}@pager.test", '"resolved"'),
    "teampager": (f"teampager://0123456789/tpwh_{KEY}", '"resolve'),
    "amonit": (f"amonit://{KEY}@instance", '"resolve"'),
}
TEAMS = "ab12.0a.environment.api.powerplatform.com"


@pytest.fixture
def service(webhook, monkeypatch):
    """The webhook, which gets the host that was meant as the start of its path."""
    send_request = requests.Session.send

    def to_loopback(session, request, **options):
        request.url = f"http://{webhook.address}/{request.url.partition('://')[2]}"
        return send_request(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", to_loopback)
    webhook.answer = b'{"requestId": "r1"}'
    return webhook


def alert_on(text="price: mean 10 to 16", monitor="orders", **fields):
    drift = outcome(0, "drift", monitor=monitor)
    findings = tuple(Finding((), "new_level", None, None, line) for line in text.splitlines())
    return replace(lone_alert(replace(drift, result=replace(drift.result, findings=findings))), **fields)


def sent(service):
    return [f"{path} {json.dumps(body)}" for path, _, body in service.requests]


@pytest.mark.parametrize("pager", PAGERS)
def test_a_recovery_resolves_its_own_page_and_no_other(service, pager):
    if importlib.util.find_spec(f"apprise.plugins.{pager}") is None:
        pytest.skip("this release of Apprise does not have the service")
    url, resolves = PAGERS[pager]
    orders, users = alert_on(), alert_on(monitor="users")
    for alert in (orders, users, replace(orders, kind="resolved")):
        send(alert, Channel(pager, url))
    assert [(orders.thread in each, users.thread in each, resolves in each) for each in sent(service)] == [
        (True, False, False),
        (False, True, False),
        (True, False, True),
    ]


@pytest.mark.parametrize(
    ("url", "alerts"),
    [
        ("opsgenie://apikey/%23data/%23ops?region=eu", "/api.eu.opsgenie.com/v2/alerts"),
        ("jira://apikey/%23data/%23ops", "/api.atlassian.com/jsm/ops/integration/v2/alerts"),
    ],
)
def test_opsgenie_and_jira_open_an_alert_of_any_severity_and_close_it_by_alias(service, url, alerts):
    alert, service.status = alert_on(severity="info"), 202
    send(alert, Channel("pager", url))
    send(replace(alert, kind="resolved"), Channel("pager", url))
    (created, _, body), (closed, headers, _) = service.requests
    assert (created, body["alias"], len(body["responders"])) == (alerts, alert.thread, 2)
    assert closed == f"{alerts}/{alert.thread}/close?identifierType=alias"
    assert headers["Authorization"] == "GenieKey apikey"
    service.status = 500
    with pytest.raises(DeliveryError, match="HTTP 500"):
        send(replace(alert, kind="resolved"), Channel("pager", url))


@pytest.mark.slow
def test_a_pager_gets_each_incident_of_a_digest_and_resolves_each(service, tmp_path):
    channels, store = ["pagerduty://integration@apikey", service.url], tmp_path / "store.db"
    monitors = [Monitor(name=name, channels=channels, n_resamples=199, volume=False) for name in ("a", "b")]
    for key, batch in {"2024-01-01": shop(300, 1).assign(price=1.0), "2024-01-02": shop(300, 1)}.items():
        for monitor in monitors:
            run(monitor, batch, reference=shop(300, 0), key=key, store=store, deliver=False)
        assert flush(store, monitors=monitors).delivered == 4
    pages = [(each["event_action"], each["dedup_key"]) for each in service.messages if "dedup_key" in each]
    opened, resolved = (each for each in service.messages if "alerts" in each)
    threads = [each["thread"] for each in opened["alerts"]]
    assert pages == [(action, thread) for action in ("trigger", "resolve") for thread in threads]
    assert (opened["event"], resolved["event"]) == ("opened", "resolved")


def test_a_short_message_keeps_its_link_and_a_digest_names_every_monitor(service):
    link = "Report: https://example.org/report?monitor=daily_orders"
    long = alert_on("\n".join(["x" * 280] * 5))
    send(replace(long, body=f"{long.body}\n{link}"), Channel("pager", PAGERS["pagerduty"][0]))
    many = digest([alert_on("x" * 280, monitor=f"table-{number}") for number in range(20)])
    send(many, Channel("chat", f"discord://{'1' * 24}/{'t' * 64}"))
    send(replace(long, body=link), Channel("chat", f"discord://{'1' * 24}/{'t' * 64}"))
    page, chat, linked = service.messages
    assert page["payload"]["summary"].endswith(link)
    assert len(chat["content"]) <= 2000
    assert all(f"Drift: table-{number}" in chat["content"] for number in range(20))
    assert linked["content"].endswith("daily%5Forders")


def test_the_test_command_leaves_no_page_open_and_tells_a_chat_once(service, tmp_path):
    definition = tmp_path / "orders.yaml"
    definition.write_text(f"name: orders\nchannels: ['pagerduty://integration@apikey', '{service.url}']")
    assert main(["alerts", "test", str(definition)]) == 0
    raised, resolved, chat = service.messages
    assert (raised["event_action"], resolved["event_action"], chat["event"]) == ("trigger", "resolve", "test")
    assert raised["dedup_key"] == resolved["dedup_key"]


@pytest.mark.parametrize(
    ("url", "route"),
    [
        (
            f"https://{TEAMS}:443/powerautomate/automations/direct{route}/workflows/{KEY}/triggers/manual/paths/invoke"
            "?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=Si_g-1",
            route,
        )
        for route in ("", "/cu/20")
    ]
    + [(f"workflows://{TEAMS}:443/{KEY}/Si_g-1?ver=1", "")],
)
def test_teams_takes_the_link_that_workflows_gives_and_gets_a_paragraph_for_each_finding(service, url, route):
    send(alert_on("first\nsecond"), Channel("teams", url))
    ((address, _, message),) = service.requests
    path, query = urlsplit(address).path, parse_qs(urlsplit(address).query)
    assert path == f"/{TEAMS}:443/powerautomate/automations/direct{route}/workflows/{KEY}/triggers/manual/paths/invoke"
    assert (query["sig"], query["api-version"]) == (["Si_g-1"], ["1"])
    text = message["attachments"][0]["content"]["body"][-1]["text"]
    assert "- first\n\n- second\n\n" in text.replace("\\", "")


@pytest.mark.parametrize(
    "url",
    [
        f"mmost://chat.test/{KEY}",
        f"discord://123456/{KEY}",
        f"discord://123456/{KEY}?format=markdown",
        f"rocket://{KEY[:17]}/{KEY}@chat.test",
        "gchat://workspace/key/token",
        f"workflows://{TEAMS}/{KEY}/signature",
    ],
)
def test_a_value_of_the_data_calls_nobody_in_a_chat(service, url):
    calls = ["@channel", "@everyone", "@here", "@all", "<@123>", "<@&45>", "<users/all>", "<at>ann</at>", "[a](b)"]
    send(alert_on(f"origin: new levels {' '.join(calls)}"), Channel("chat", url))
    (posted,) = (json.dumps(each, ensure_ascii=False).replace("\\", "") for each in service.messages)
    assert [call for call in calls if call in posted] == []
    assert "@channel" in posted.replace("\u200b", "")


@pytest.mark.parametrize(("url", "field"), [(f"mmost://chat.test/{KEY}", "text"), (f"discord://123/{KEY}", "content")])
def test_mattermost_and_discord_get_markdown_as_text(service, url, field):
    send(alert_on("new level *a* `b`"), Channel("chat", url))
    assert r"new level \*a\* \`b\`" in service.messages[0][field]


def test_a_webhook_gets_the_text_as_it_is(service):
    send(alert_on("new level ann@example.org *a*"), Channel("hook", service.url))
    assert "new level ann@example.org *a*" in service.messages[0]["message"]


def test_a_service_that_would_sleep_on_a_rate_limit_hands_the_alert_back(service):
    service.status, service.headers = 429, {"Retry-After": "60"}
    with pytest.raises(DeliveryError, match="HTTP 429") as failure:
        send(alert_on(), Channel("chat", f"discord://123456/{KEY}"))
    assert (failure.value.retry_after, len(service.requests)) == (60, 1)
