import html
import re
from contextlib import nullcontext
from urllib.parse import urljoin

import pytest
from fastapi import FastAPI, Header, HTTPException
from fastapi.testclient import TestClient

from kmedrift.monitor import record
from kmedrift.store import Store
from kmedrift.web import app as pages
from kmedrift.web.addresses import monitor_address, report_address
from tests.support.outcomes import outcome

ODD = "a/b?c=<d>&#é"


def access(dags: str | None = Header(None)):
    if dags is None:
        raise HTTPException(401)
    return lambda dag_id: dags == "*" or dag_id in dags.split()


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture
def get(store):
    host = FastAPI()
    host.mount("/some/prefix", pages.create_app(lambda: nullcontext(store), access))
    client = TestClient(host, "http://testserver/some/prefix/")
    return lambda address, dags="*": client.get(address, headers={} if dags is None else {"dags": dags})


def links(response):
    return {
        urljoin(str(response.url), html.unescape(each)) for each in re.findall(r'<a [^>]*href="([^"]*)"', response.text)
    }


def test_every_link_works_under_a_prefix_whatever_the_names(store, get):
    for day, status in enumerate(["ok", "drift", "error"]):
        record(outcome(day, status, monitor=ODD, key=f"{ODD}{day}"), store=store, origin={"dag_id": "sales"})
    seen, waiting = set(), {"http://testserver/some/prefix/"}
    while waiting:
        response = get(address := waiting.pop())
        assert response.status_code == 200
        assert "<d>" not in response.text
        seen.add(address)
        waiting |= links(response) - seen
    assert len(seen) == 5


def test_no_route_is_open(get):
    routes = [route.path for route in pages.create_app(None, access).routes]
    assert [get(route.lstrip("/"), dags=None).status_code for route in routes] == [401] * 3


def test_a_shared_monitor_needs_all_of_its_dags(store, get):
    for day, dag_id in enumerate(["payroll", "sales", None]):
        record(outcome(day), store=store, origin={"dag_id": dag_id})
    for address in monitor_address("orders"), report_address("orders", "d1"):
        assert get(address, "sales payroll").status_code == 200
        assert get(address, "sales").text == get(monitor_address("absent"), "sales").text
    assert "orders" not in get("", "sales").text
    assert "orders" in get("?dag_id=sales").text
    assert "orders" not in get("?dag_id=other").text


def test_a_results_id_opens_only_that_monitors_batch_and_says_if_it_was_replaced(store, get):
    secret = record(outcome(0, "drift", monitor="payroll"), store=store, origin={"dag_id": "payroll"}).result_id
    first = record(outcome(0, "drift"), store=store, origin={"dag_id": "sales"}).result_id
    record(outcome(0, "ok"), store=store, origin={"dag_id": "sales"})
    assert get(report_address("orders", "d0", secret), "sales").status_code == 404
    assert "replaced this result" in get(report_address("orders", "d0", first), "sales").text
    assert "replaced this result" not in get(report_address("orders", "d0"), "sales").text


def test_a_long_history_comes_in_pages(store, get, monkeypatch):
    monkeypatch.setattr(pages, "_BATCHES_IN_A_PAGE", 3)
    for day in range(5):
        record(outcome(day), store=store)
    newest = get(monitor_address("orders"))
    (older,) = (address for address in links(newest) if "until" in address)
    assert [re.findall(r">(d\d)<", page.text) for page in (newest, get(older))] == [
        ["d4", "d3", "d2"],
        ["d2", "d1", "d0"],
    ]


def test_an_empty_store_and_wrong_addresses_are_explained(store, get):
    assert "No monitor" in get("").text
    assert get(monitor_address("orders")).status_code == 503
    assert not store.exists()
    assert get("report").status_code == get(report_address("orders", "d0", 2**70)).status_code == 400
