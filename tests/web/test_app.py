import html
import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from kmedrift import times
from kmedrift.addresses import monitor_address, report_address
from kmedrift.monitor import acknowledge, record, snooze
from kmedrift.store import Store, mutes
from kmedrift.verdicts import Metric, Rule
from kmedrift.web import pages
from kmedrift.web.app import Host, create_app
from tests.support.markup import links, text_of
from tests.support.outcomes import outcome
from tests.support.pages import HOME, client_of, user

ODD = "a/b?c=<d>&#é"
ORDERS = monitor_address("orders")


def changed(made, **fields):
    return replace(made, result=replace(made.result, **fields))


def test_every_link_works_under_a_prefix_whatever_the_names(store, get):
    for day, status in enumerate(["ok", "drift", "error"]):
        record(outcome(day, status, monitor=ODD, key=f"{ODD}{day}"), store=store, origin={"dag_id": "sales"})
    seen, waiting = set(), {HOME}
    while waiting:
        response = get(address := waiting.pop(), edits="*")
        assert response.status_code == 200
        assert "<d>" not in response.text
        seen.add(address)
        waiting |= links(response.text, HOME) - seen
    assert len(seen) == 5


def test_no_route_is_open(store):
    routes = create_app(Host(open_store=None, user=user)).routes
    answers = [client_of(store).request(min(route.methods), route.path.lstrip("/")).status_code for route in routes]
    assert answers == [401] * 4


def test_a_browser_that_is_logged_out_goes_through_the_login_to_its_page(get):
    address = report_address(ODD, "d1", 7)
    sent = get(address, None, accept="text/html")
    assert sent.status_code == 303
    assert parse_qs(urlsplit(sent.headers["location"]).query) == {"next": [HOME + address]}
    assert links(get(address, None).text, HOME) == {"http://testserver" + sent.headers["location"]}


def test_a_shared_monitor_needs_all_of_its_dags(store, get):
    for day, dag_id in enumerate(["payroll", "sales", None]):
        record(outcome(day), store=store, origin={"dag_id": dag_id})
    for address in ORDERS, report_address("orders", "d1"):
        assert get(address, "sales payroll").status_code == 200
        assert get(address, "sales").text == get(monitor_address("absent"), "sales").text
    assert "orders" not in text_of(get("", "sales").text)
    assert "orders" in text_of(get("?dag_id=sales").text)
    assert "orders" not in text_of(get("?dag_id=other").text)


def test_whatever_a_task_records_belongs_to_its_dag_and_links_back_to_it(store, get, monkeypatch):
    for name, value in {"DAG_ID": "checks", "TASK_ID": "validate", "DAG_RUN_ID": "r1"}.items():
        monkeypatch.setenv(f"AIRFLOW_CTX_{name}", value)
    record(outcome(0, "drift"), store=store)
    assert "incident #1" in text_of(get("?dag_id=checks", "checks").text)
    assert "http://testserver/tasks/checks/validate/r1" in links(get(report_address("orders", "d0")).text, HOME)


def test_a_results_id_opens_only_that_monitors_batch(store, get):
    secret = record(outcome(0, "drift", monitor="payroll"), store=store, origin={"dag_id": "payroll"}).result_id
    record(outcome(0, "drift"), store=store, origin={"dag_id": "sales"})
    assert get(report_address("orders", "d0", secret), "sales").status_code == 404


def test_after_a_rerun_the_incident_is_still_listed_and_a_shared_address_shows_the_same_result(store, get):
    record(outcome(0, "drift"), store=store)
    shared = html.unescape(re.search(r'id="share".*?<code>(.*?)</code>', get(report_address("orders", "d0")).text)[1])
    current = record(outcome(0, "ok"), store=store).result_id
    assert "#1 drift corrected" in text_of(get(ORDERS).text)
    assert shared in links(get(ORDERS).text, HOME)
    page = get(shared).text
    assert "price has changed. A rerun of this batch replaced this result" in text_of(page)
    assert "Incident #1 corrected" in text_of(page)
    assert HOME + report_address("orders", "d0", current) in links(page, HOME)
    assert "replaced this result" not in get(report_address("orders", "d0")).text


def test_the_list_puts_what_needs_attention_first_and_says_how_old_each_verdict_is(store, get, wait):
    record(outcome(0, monitor="a-fine"), store=store)
    record(changed(outcome(0, "inconclusive", monitor="b-new"), rule=Rule.WARMING_UP), store=store)
    acknowledge(record(outcome(0, "drift", monitor="c-owned"), store=store).incident_id, store=store, by="ben")
    record(outcome(0, monitor="d-late", silent_after="1h"), store=store)
    record(outcome(0, "drift", monitor="e-bad"), store=store)
    wait(hours=5)
    text = text_of(get("").text)
    assert "1 broken 1 overdue 1 taken or snoozed 1 without a verdict yet 1 ok" in text
    badged = re.findall(r"(warming up|\w+) ([a-e]-\w+)", text)
    assert badged == [
        ("drift", "e-bad"),
        ("overdue", "d-late"),
        ("drift", "c-owned"),
        ("warming up", "b-new"),
        ("ok", "a-fine"),
    ]
    assert text.count("tested 5 h ago") == 5
    assert "taken by ben" in text
    assert "A batch was due 4 h ago" in text
    assert "badge inconclusive" not in get(monitor_address("b-new")).text


def test_a_snooze_shows_only_while_it_lasts(store, get, wait):
    snooze(record(outcome(0, "drift"), store=store).incident_id, "2h", store=store, by="ben")
    addresses = "", ORDERS, report_address("orders", "d0")
    assert all("snoozed by ben until" in get(each).text for each in addresses)
    wait(hours=3)
    assert not any("snoozed" in get(each).text for each in addresses)


def test_a_mute_shows_only_while_it_lasts(store, get, wait):
    record(outcome(0), store=store)
    now = times.now()
    with store.write("orders") as connection:
        mutes.add(connection, mutes.Mute(monitor=None, starts_at=now, ends_at=now + timedelta(hours=2), created_at=now))
    assert all("muted until" in get(each).text for each in ("", ORDERS))
    wait(hours=3)
    assert "muted" not in get("").text


def test_times_are_in_the_monitors_zone(store, get):
    record(outcome(0, timezone="Asia/Tokyo"), store=store)
    for address in ORDERS, report_address("orders", "d0"):
        assert "2024-01-01 09:00 JST" in get(address).text
        assert "UTC" not in get(address).text


def test_a_long_history_comes_in_pages_and_a_cut_list_says_so(store, get, monkeypatch):
    monkeypatch.setattr(pages, "BATCHES_IN_A_PAGE", 3)
    monkeypatch.setattr(pages, "_ENDED_INCIDENTS_IN_A_PAGE", 1)
    for day in range(5):
        record(outcome(day, "drift" if day % 2 else "ok"), store=store)
    newest = get(ORDERS).text
    (older,) = (address for address in links(newest, HOME) if "until" in address)
    listed = [re.findall(r">(d\d)<", page.partition('id="batches"')[2]) for page in (newest, get(older).text)]
    assert listed == [["d4", "d3", "d2"], ["d2", "d1", "d0"]]
    assert "These are 1 of 2 incidents" in newest
    assert ('id="incident-2"' in newest, 'id="incident-1"' in get(older).text) == (True, True)


def test_a_monitors_page_charts_each_metric_in_its_band_with_changed_columns_first(store, get):
    for day in range(4):
        figures = [
            ("weight", "median", 5.0 + day, 4, 9),
            ("price", "null share", 0, 0, 0.01),
            ("price", "median", 10 + 90 * (day == 3), 9, 12),
        ]
        made = changed(outcome(day, "drift" if day == 3 else "ok"), metrics=tuple(Metric(*each) for each in figures))
        record(made, store=store)
    price, weight = get(ORDERS).text.partition('id="metrics"')[2].split("<details")[1:]
    assert text_of("<" + price).startswith("price changed median")
    assert "Throughout: null share 0%." in price
    assert (price.count('path class="usual"'), weight.count('path class="usual"')) == (1, 1)
    assert re.search(r'path class="dot outside" d="(.*?)"', price)[1].count("M") == 1
    assert "dot outside" not in weight
    assert "price changed median 9 to 12 100" in text_of(get(report_address("orders", "d3")).text)


def test_an_empty_store_and_wrong_addresses_are_explained(store, get):
    assert "No monitor" in get("").text
    assert get(ORDERS).status_code == 503
    assert not store.exists()
    assert get("report").status_code == get(report_address("orders", "d0", 2**70)).status_code == 400


@pytest.mark.parametrize("opener", [lambda: Store("mysql://me:hunter2@db/x"), lambda: {}["hunter2"]])
def test_a_store_that_cannot_be_opened_is_explained_without_its_secrets(opener):
    answer = client_of(None, open_store=opener).get("", headers={"reads": "*"})
    assert answer.status_code == 503
    assert "SQLite or PostgreSQL" in answer.text
    assert "hunter2" not in answer.text
