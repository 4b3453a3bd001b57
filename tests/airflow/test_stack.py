"""One real Airflow: a run without a logical date under its scheduler, then the pages in its UI."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from kmedrift.monitor import record
from kmedrift.store import Store
from tests.support.airflow_stack import AirflowStack
from tests.support.browser import chromium
from tests.support.outcomes import outcome
from tests.support.tables import plant, shop
from tests.support.webhook import Webhook

MARKUP = "<img src=x onerror=alert(1)>"
RUN = "/api/v2/dags/shop/dagRuns/by_hand"
ROUTES = ["/kmedrift/", "/kmedrift/monitor?name=shop/orders", "/kmedrift/report?monitor=shop/orders"]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The stack, after the DAG `shop` has met a drifted batch. Its store also has a monitor that no DAG runs."""
    home = tmp_path_factory.mktemp("stack")
    shop(2000, 0).to_parquet(home / "reference.parquet")
    plant(shop(2000, 1), "city", 0.1, MARKUP).to_parquet(home / "batch.parquet")
    record(outcome(0, monitor="by_cron"), store=home / "store.db")
    users = ["admin:admin", "only_shop:viewer", "only_payroll:viewer"]
    environment = {
        "TABLES": str(home),
        "AIRFLOW__KMEDRIFT__STORE_CONN_ID": "drift_store",
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.support.auth_manager.DagAuthManager",
    }
    dags = Path(__file__).parent / "stack_dags"
    with Webhook() as webhook, AirflowStack(home, dags, users, environment) as stack, stack.client("admin") as admin:
        for connection in (
            {"connection_id": "drift_store", "conn_type": "sqlite", "host": str(home / "store.db")},
            {"connection_id": "drift_alerts", "conn_type": "kmedrift", "password": webhook.url},
        ):
            admin.post("/api/v2/connections", json=connection).raise_for_status()
        stack.wait_for(lambda: admin.get("/api/v2/dags/shop/tasks/check").is_success)
        admin.post("/api/v2/dags/shop/dagRuns", json={"dag_run_id": "by_hand", "logical_date": None}).raise_for_status()
        stack.wait_for(lambda: admin.get(RUN).json()["state"] in ("success", "failed"))
        yield SimpleNamespace(stack=stack, admin=admin, webhook=webhook, store=home / "store.db")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def task(ran, task_id="check", part=""):
    return ran.admin.get(f"{RUN}/taskInstances/{task_id}{part}").json()


def stored(ran):
    with Store(ran.store) as store:
        return store.query("SELECT status, run_id FROM kmedrift_results WHERE monitor = 'shop/orders'")


def link(ran):
    return task(ran, part="/links")["extra_links"]["Drift report"]


def test_a_drift_is_stored_and_alerted_and_then_fails_the_task_without_a_retry(ran):
    assert ran.admin.get(RUN).json()["logical_date"] is None
    assert stored(ran) == [{"status": "drift", "run_id": "by_hand"}], ran.stack.output()
    assert (task(ran)["state"], task(ran)["try_number"]) == ("failed", 1)
    assert task(ran, "publish")["state"] == "upstream_failed"
    assert task(ran, part="/xcomEntries/return_value")["value"]["findings"][0]["columns"] == ["city"]
    assert ran.webhook.events == ["opened"]


def test_a_cleared_task_duplicates_nothing(ran):
    before = link(ran)
    cleared = {"dry_run": False, "dag_run_id": "by_hand", "task_ids": ["check"]}
    ran.admin.post("/api/v2/dags/shop/clearTaskInstances", json=cleared).raise_for_status()
    ran.stack.wait_for(lambda: (now := task(ran))["try_number"] == 2 and now["state"] == "failed")
    assert len(stored(ran)) == 1
    assert ran.webhook.events == ["opened"]
    assert ran.stack.wait_for(lambda: link(ran)) == before


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_needs_a_login_and_the_right_to_read_the_dag(ran, route):
    with ran.stack.client() as anonymous, ran.stack.client("only_payroll") as other:
        refused, hidden = anonymous.get(route), other.get(route)
    with ran.stack.client("only_shop") as owner:
        shown = owner.get(route)
    assert (refused.status_code, shown.status_code) == (401, 200)
    assert "new level" in shown.text
    assert "new level" not in refused.text + hidden.text
    assert "default-src 'none'" in shown.headers["Content-Security-Policy"]


def test_a_monitor_without_a_dag_needs_the_right_to_read_every_dag(ran):
    with ran.stack.client("only_shop") as owner:
        assert "by_cron" not in owner.get("/kmedrift/").text
    assert "by_cron" in ran.admin.get("/kmedrift/").text


def test_in_a_browser_the_task_leads_to_its_report_only_after_a_login(ran, browser):
    page = browser.new_page()
    page.set_default_timeout(60_000)
    assert page.goto(link(ran)).status == 401
    assert page.inner_text("main").strip() == "Log in to see this page."

    page.goto(f"{ran.stack.url}/dags/shop/runs/by_hand/tasks/check/details")
    page.fill("input[name=username]", "admin")
    page.fill("input[name=password]", ran.stack.password)
    page.click("button[type=submit]")
    page.wait_for_url(lambda url: "/auth/" not in url)
    page.goto(f"{ran.stack.url}/dags/shop/runs/by_hand/tasks/check/details")
    page.goto(page.get_by_role("link", name="Drift report").get_attribute("href"))
    assert f"new level {MARKUP}" in page.inner_text("h1")

    page.goto(f"{ran.stack.url}/dags/shop/plugin/kmedrift-dag")
    frame = page.frame_locator("iframe")
    assert "by_cron" not in frame.locator("#monitors").inner_text()
    frame.get_by_role("link", name="shop/orders").click()
    assert "OPEN" in frame.locator("#incidents").inner_text()
    frame.locator("#batches a").click()
    assert MARKUP in frame.locator("#findings svg").text_content()
    assert frame.locator("img").count() == 0

    page.goto(f"{ran.stack.url}/plugin/kmedrift")
    frame.locator("#monitors").wait_for()
    assert frame.locator("#monitors td:first-child b").all_inner_texts() == ["shop/orders", "by_cron"]
