"""One real Airflow: runs without a logical date under its scheduler, then the pages in its UI."""

from types import SimpleNamespace
from urllib.parse import urljoin

import pytest

from kmedrift.monitor import Monitor, list_incidents, run
from kmedrift.store import Store
from tests.support.airflow_stack import running_stack, wait_for
from tests.support.browser import chromium
from tests.support.tables import plant, shop
from tests.support.webhook import Webhook

DAG, MONITOR, FAULTY = "flights_publish_gate", "flights_publish_gate.gate", "staged_with_fault"
RUNS = f"/api/v2/dags/{DAG}/dagRuns"
MARKUP = "<img src=x onerror=alert(1)>"
SETTINGS = {
    "AIRFLOW__KMEDRIFT__STORE_CONN_ID": "shown_store",
    "AIRFLOW__CORE__AUTH_MANAGER": "tests.support.auth_manager.DagAuthManager",
    "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"admin:admin,only_{DAG}:viewer,only_payroll:viewer",
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The stack, once the gate has met a clean table and a faulty one. Its store also has a monitor without a DAG."""
    home = tmp_path_factory.mktemp("stack")
    with Webhook() as webhook, running_stack(home, webhook.url, SETTINGS) as stack, stack.client("admin") as admin:
        connection = {"connection_id": "shown_store", "conn_type": "kmedrift", "password": stack.store_url}
        admin.post("/api/v2/connections", json=connection).raise_for_status()
        wait_for(lambda: admin.patch(f"/api/v2/dags/{DAG}", json={"is_paused": False}).is_success)
        for table in ("staged", FAULTY):
            admin.post(
                RUNS, json={"dag_run_id": table, "logical_date": None, "conf": {"table": table}}
            ).raise_for_status()
        marked_up = plant(shop(1000, 1), "city", 0.1, MARKUP)
        run(Monitor(name="by/cron"), marked_up, key="first", reference=shop(1000, 0), store=stack.store_url)
        states(admin, FAULTY)
        yield SimpleNamespace(stack=stack, admin=admin, webhook=webhook)


def states(admin, run_id):
    wait_for(lambda: admin.get(f"{RUNS}/{run_id}").json()["state"] in ("success", "failed"))
    instances = admin.get(f"{RUNS}/{run_id}/taskInstances").json()["task_instances"]
    return {each["task_id"]: (each["state"], each["try_number"]) for each in instances}


def link(admin):
    return wait_for(
        lambda: admin.get(f"{RUNS}/{FAULTY}/taskInstances/gate/links").json()["extra_links"]["Drift report"]
    )


def test_a_real_scheduler_stops_the_fault_once_however_often_it_is_cleared(ran):
    assert states(ran.admin, "staged") == {"gate": ("success", 1), "publish": ("success", 1)}
    assert states(ran.admin, FAULTY) == {"gate": ("failed", 1), "publish": ("upstream_failed", 0)}
    first_link = link(ran.admin)
    ran.admin.post(f"{RUNS}/{FAULTY}/clear", json={"dry_run": False}).raise_for_status()
    assert states(ran.admin, FAULTY)["gate"] == ("failed", 2)
    assert link(ran.admin) == first_link

    with Store(ran.stack.store_url) as store:
        sql = "SELECT batch_key, status FROM kmedrift_results WHERE monitor = :name ORDER BY batch_time"
        rows = store.query(sql, name=MONITOR)
    assert [tuple(row.values()) for row in rows] == [("staged", "ok"), (FAULTY, "drift")]
    assert ran.webhook.events == ["opened"]
    logs = "".join(path.read_text() for path in (ran.stack.home / "logs").glob("dag_id=*/**/*.log"))
    assert "Drift in distance" in logs
    assert ran.webhook.url not in logs


@pytest.mark.parametrize("route", ["", f"monitor?name={MONITOR}", f"report?monitor={MONITOR}&batch={FAULTY}"])
def test_every_route_needs_a_login_and_the_right_to_read_the_dag(ran, route):
    def get(user):
        with ran.stack.client(user) as client:
            return client.get(f"/kmedrift/{route}")

    refused, hidden, shown = get(None), get("only_payroll"), get(f"only_{DAG}")
    assert (refused.status_code, hidden.status_code, shown.status_code) == (401, 404 if route else 200, 200)
    assert "Drift in distance" in shown.text
    assert "distance" not in refused.text + hidden.text
    assert "by/cron" not in shown.text  # it needs the right to read every DAG
    assert "default-src 'none'" in shown.headers["Content-Security-Policy"]


def test_in_a_browser_the_pages_open_only_after_a_login(ran):
    url = ran.stack.url
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.goto(urljoin(url, link(ran.admin)))
        page.fill("input[name=username]", "admin")
        page.fill("input[name=password]", ran.stack.password("admin"))
        page.click("button[type=submit]")
        page.wait_for_url(lambda address: "/auth/" not in address)
        assert page.inner_text("h1").startswith("Drift in distance")
        page.goto(f"{url}/dags/{DAG}/runs/{FAULTY}/tasks/gate/details")
        page.goto(page.get_by_role("link", name="Drift report").evaluate("link => link.href"))
        assert page.inner_text("h1").startswith("Drift in distance")
        assert page.locator("#findings svg").first.is_visible()

        frame = page.frame_locator("iframe")
        page.goto(f"{url}/dags/{DAG}/plugin/kmedrift-dag")
        assert frame.locator("#monitors .name").inner_text() == MONITOR

        page.goto(f"{url}/plugin/kmedrift")
        frame.get_by_role("link", name="by/cron").click()
        assert "OPEN" in frame.locator("#incidents").inner_text()
        frame.locator("#batches a").click()
        assert MARKUP in frame.locator("#findings figure").text_content()
        assert frame.locator("img").count() == 0
        frame.get_by_role("button", name="Acknowledge").click()
        frame.get_by_text("by admin").first.wait_for()
        frame.locator("#share summary").click()
        assert frame.locator("#share code").inner_text().startswith(f"{url}/kmedrift/report?monitor=by%2Fcron")

        page.goto(urljoin(url, link(ran.admin)))
        page.get_by_role("link", name="task gate").click()
        page.wait_for_url(f"{url}/dags/{DAG}/runs/{FAULTY}/tasks/gate")
        page.get_by_text("Report: ").first.wait_for()


def test_a_viewer_cannot_act_and_nor_can_a_form_of_another_origin(ran):
    (incident,) = list_incidents(ran.stack.store_url, MONITOR)
    address, order = f"/kmedrift/act?incident={incident.id}", {"action": "close"}
    with ran.stack.client(f"only_{DAG}") as viewer:
        assert viewer.post(address, data=order).status_code == 403
    assert ran.admin.post(address, data=order, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert list_incidents(ran.stack.store_url, MONITOR) == [incident]
