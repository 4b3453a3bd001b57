import re
from datetime import timedelta

import pytest

from kmedrift import times
from kmedrift.addresses import action_address, monitor_address, report_address
from kmedrift.monitor import Fixed, Monitor, create_reference, flush, list_incidents, list_references, record, run
from kmedrift.store import incidents
from tests.support.markup import text_of
from tests.support.outcomes import outcome
from tests.support.pages import client_of
from tests.support.stores import store  # noqa: F401
from tests.support.tables import plant, shop

OWN_FORM = {"reads": "*", "edits": "*", "sec-fetch-site": "same-origin"}
SALES = {"dag_id": "sales"}
ORDERS = [
    {"action": "acknowledge"},
    {"action": "snooze"},
    {"action": "close"},
    {"action": "accept", "note": "why"},
    {"action": "label", "label": "expected"},
]


@pytest.fixture
def post(store):  # noqa: F811
    def send(form, headers=OWN_FORM, incident=1, **host):
        return client_of(store, **host).post(action_address(incident), data=form, headers=headers)

    return send


@pytest.fixture
def drifting(store):  # noqa: F811
    return record(outcome(0, "drift"), store=store, origin=SALES)


@pytest.fixture
def incident(store):  # noqa: F811
    return lambda: list_incidents(store, resolved_too=True)[0]


def buttons(response):
    return re.findall(r"<button[^>]*>(.*?)</button>", response.text)


def test_each_action_is_recorded_with_its_user_and_returns_to_its_page(drifting, post, incident, get):
    answer = post({"action": "acknowledge", "result": drifting.result_id})
    assert (answer.status_code, answer.headers["location"]) == (303, report_address("orders", "d0", drifting.result_id))
    assert incident().acknowledged_by == "ana"
    assert post({"action": "snooze", "duration": "3d"}).headers["location"] == monitor_address("orders") + "#incident-1"
    assert incident().snoozed_by == "ana"
    assert timedelta(days=2.9) < incident().snoozed_until - times.now() <= timedelta(days=3)
    post({"action": "close", "note": "<b>reloaded"})
    post({"action": "label", "label": "real"})
    assert (incident().resolution, incident().label, incident().labelled_by) == ("closed", "real", "ana")
    page = get(monitor_address("orders"), edits="*")
    assert "Closed by ana: <b>reloaded" in text_of(page.text)
    assert buttons(page) == ["Label as expected"]


def test_closing_resolves_the_page_that_was_sent(store, post, webhook, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PAGER", webhook.url)
    record(outcome(0, "drift"), store=store, channels=["${PAGER}"])
    post({"action": "close"})
    assert webhook.events == ["opened", "resolved"]


@pytest.mark.slow
def test_accepting_needs_the_right_on_every_monitor_of_the_reference(store, post, get):  # noqa: F811
    own, other = (Monitor(name=name, reference=Fixed(name="shared"), store=store) for name in ("shop", "other"))
    create_reference(own, shop(500, 0))
    run(other, shop(500, 1), key="2024-01-01", origin={"dag_id": "payroll"})
    assert not run(own, plant(shop(500, 2), "city", 0.3, "Atlantis"), key="2024-01-01", origin=SALES).result.passes
    order = {"action": "accept", "note": "a new branch"}
    assert post(order, OWN_FORM | {"edits": "sales"}).status_code == 403
    assert "other monitors share its reference" in get(monitor_address("shop"), edits="sales").text
    assert "needs a reason" in post({"action": "accept", "note": " "}).text
    assert len(list_references(store)) == 1

    assert post(order, OWN_FORM | {"edits": "sales payroll"}).status_code == 303
    assert (list_references(store)[-1].created_by, list_references(store)[-1].reason) == ("ana", "a new branch")
    assert run(own, plant(shop(500, 3), "city", 0.3, "Atlantis"), key="2024-01-02").result.passes
    assert post(order).status_code == 409
    assert len(list_references(store)) == 2


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"sec-fetch-site": "same-origin"}, 401),
        (OWN_FORM | {"edits": "payroll"}, 403),
        (OWN_FORM | {"reads": "payroll"}, 404),
        (OWN_FORM | {"sec-fetch-site": "cross-site"}, 403),
        (OWN_FORM | {"sec-fetch-site": "same-site", "origin": "http://testserver"}, 403),
        ({"reads": "*", "edits": "*", "origin": "http://testserver.example"}, 403),
        ({"reads": "*", "edits": "*", "origin": "http://testserver:81"}, 403),
        ({"reads": "*", "edits": "*", "origin": "null"}, 403),
        ({"reads": "*", "edits": "*", "authorization": "Basic YTpi"}, 403),
    ],
)
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
@pytest.mark.slow
def test_a_request_without_the_right_or_from_another_site_changes_nothing(drifting, post, incident, headers, status):
    before = incident()
    assert [post(order, headers).status_code for order in ORDERS] == [status] * len(ORDERS)
    assert incident() == before


@pytest.mark.parametrize(
    "proof", [{"origin": "http://testserver"}, {"origin": "http://proxy.example"}, {"authorization": "Bearer token"}]
)
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_plain_http_a_proxy_and_a_script_may_act(drifting, post, incident, proof):
    post(ORDERS[0], {"reads": "*", "edits": "sales"} | proof, url="http://proxy.example/drift/")
    assert incident().acknowledged_by == "ana"


def test_wrong_orders_are_explained_and_a_link_cannot_act(drifting, post, get, incident):
    before = incident()
    wrong = [{"action": "delete"}, {"action": "label", "label": "maybe"}, {"action": "close", "note": "x" * 501}]
    assert [post(order).status_code for order in wrong] == [400] * 3
    assert "is not a duration" in post({"action": "snooze", "duration": "soon"}).text
    assert "real or expected" in post({"action": "label"}).text
    assert post(ORDERS[0], incident=2).status_code == 404
    assert get(action_address(1) + "&action=close", edits="*").status_code == 405
    assert incident() == before


def test_a_reader_gets_no_buttons_and_is_told_whom_to_ask(drifting, get):
    for address in monitor_address("orders"), report_address("orders", "d0"):
        assert buttons(get(address)) == []
        assert "ask someone who may edit" in get(address).text
        assert {"Acknowledge", "Snooze for", "Close", "Label as real"} <= set(buttons(get(address, edits="sales")))


@pytest.mark.parametrize(
    ("kind", "instead"),
    [("silent", "check the job"), ("untested", "run them again"), ("given", "put the new normal in that table")],
)
@pytest.mark.slow
def test_where_accepting_does_not_apply_the_page_says_what_to_do(store, post, get, wait, kind, instead):  # noqa: F811
    if kind == "given":
        run(Monitor(name="orders"), shop(300, 1).assign(price=0), reference=shop(300, 0), key="a", store=store)
    for day, status in enumerate({"silent": ["ok"], "untested": ["error"] * 2}.get(kind, ())):
        record(outcome(day, status, silent_after="1h" if kind == "silent" else "never"), store=store)
    wait(hours=2)
    flush(store)
    page, refusal = get(monitor_address("orders"), edits="*"), post(ORDERS[3])
    assert "Accept as the new normal" not in buttons(page)
    assert instead in page.text
    assert (refusal.status_code, instead in refusal.text) == (409, True)


def test_a_label_covers_only_the_batches_that_its_user_could_see(store, drifting, post, wait):  # noqa: F811
    post({"action": "label", "label": "expected"})
    wait(hours=1)
    record(outcome(1, "drift", ("weight",)), store=store)
    with store.read() as connection:
        assert incidents.labelled_results(connection, "orders", incidents.EXPECTED) == {drifting.result_id}
        assert incidents.labelled_results(connection, "orders", incidents.REAL) == set()
    assert store.query("SELECT label, labelled_by FROM kmedrift_incidents") == [
        {"label": "expected", "labelled_by": "ana"}
    ]
