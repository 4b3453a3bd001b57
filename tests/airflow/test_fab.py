"""The pages under the FAB auth manager, whose roles are per DAG.

Its provider holds python-dateutil back, so it is not among the `dev` dependencies. Install it to run these tests.
"""

import os
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest

from kmedrift.addresses import action_address, report_address
from kmedrift.monitor import list_incidents, record
from tests.support.airflow_stack import ROOT, free_port, stop, wait_for
from tests.support.browser import chromium
from tests.support.outcomes import outcome

pytest.importorskip("airflow.providers.fab")

PASSWORD = "only-on-loopback"
MONITORS = {"sales": "sales", "payroll": "payroll", "cron": None}  # and their DAGs, in the order of their incidents
MAKE_USERS = f"""
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    security = builder.sm
    security.sync_roles()
    reads = [("can_read", "Website"), ("can_read", "DAG:sales")]
    edits = [*reads, ("can_edit", "DAG:sales")]
    security.bulk_sync_roles([{{"role": "reader", "perms": reads}}, {{"role": "editor", "perms": edits}}])
    for role in "reader", "editor", "Viewer", "Admin":
        assert security.add_user(role, role, "Test", role + "@example.com", security.find_role(role), "{PASSWORD}")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("fab"), free_port()
    url, store = f"http://127.0.0.1:{port}", home / "store.db"
    for name, dag_id in MONITORS.items():
        record(outcome(0, "drift", monitor=name), store=store, origin={"dag_id": dag_id})
    environment = os.environ | {
        "PYTHONPATH": str(ROOT),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW_CONN_KMEDRIFT_DEFAULT": f'{{"conn_type": "sqlite", "host": "{store}"}}',
    }
    for command in ["-m", "airflow", "db", "migrate"], ["-c", MAKE_USERS]:
        subprocess.run([sys.executable, *command], env=environment, cwd=home, check=True)
    command = [sys.executable, "-m", "airflow", "api-server"]
    process = subprocess.Popen(command, env=environment, cwd=home, start_new_session=True)
    try:
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            wait_for(lambda: client.get("/api/v2/monitor/health").is_success)
            yield SimpleNamespace(url=url, store=store, client=client)
    finally:
        stop(process)


@pytest.mark.parametrize(
    ("user", "answers"),
    [("reader", [403, 404, 404]), ("editor", [303, 404, 404]), ("Viewer", [403] * 3), ("Admin", [303] * 3)],
)
def test_only_those_who_may_edit_the_dag_act(server, user, answers):
    token = server.client.post("/auth/token", json={"username": user, "password": PASSWORD}).json()["access_token"]
    headers, listed = {"Authorization": f"Bearer {token}"}, []
    for number, (name, answer) in enumerate(zip(MONITORS, answers, strict=True), 1):
        page = server.client.get("/kmedrift/" + report_address(name, "d0"), headers=headers)
        assert (page.status_code, "<form" in page.text) == (404 if answer == 404 else 200, answer == 303)
        sent = server.client.post("/kmedrift/" + action_address(number), data={"action": "snooze"}, headers=headers)
        listed.append(sent.status_code)
    assert listed == answers
    acted = [str(each.snoozed_by).startswith(user) for each in list_incidents(server.store)]
    assert acted == [answer == 303 for answer in answers]


def test_a_shared_address_leads_through_the_login_to_its_report_and_its_buttons(server):
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.goto(f"{server.url}/kmedrift/{report_address('sales', 'd0', 1)}")
        page.fill("input[name=username]", "editor")
        page.fill("input[name=password]", PASSWORD)
        page.click("[type=submit]")
        page.wait_for_url(f"{server.url}/kmedrift/{report_address('sales', 'd0', 1)}")
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_text("by editor").first.wait_for()
    assert list_incidents(server.store, "sales")[0].acknowledged_by.startswith("editor")
