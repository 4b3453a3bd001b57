"""docker/compose.yaml, checked as a file and then run without Docker: its own commands and settings, on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest
import requests
import yaml

from kmedrift.store import Store
from tests.support.postgres import PASSWORD, PostgresServer

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker" / "compose.yaml"
VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}")


def make_env(path):
    subprocess.run([sys.executable, ROOT / "docker" / "make_env.py", path], check=True)
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


def test_ports_are_on_loopback_and_secrets_are_fresh(tmp_path):
    services = yaml.safe_load(COMPOSE.read_text())["services"].values()
    assert [port[:10] for service in services for port in service.get("ports", ())] == ["127.0.0.1:"] * 2
    for name, value in (pair for service in services for pair in service["environment"].items()):
        if re.search("SECRET|KEY|PASSWORD", name) or "@" in value:
            assert VARIABLE.search(value), name

    first, again, other = (make_env(tmp_path / name) for name in ("a", "a", "b"))
    assert first == again
    assert set(first) > set(VARIABLE.findall(COMPOSE.read_text()))
    assert set(first.values()) & set(other.values()) == {"", "kmedrift"}
    assert (tmp_path / "a").stat().st_mode & 0o077 == 0


def test_docker_compose_accepts_the_file_but_not_without_secrets(tmp_path):
    compose = [shutil.which("docker-compose")] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Docker Compose is not installed")
    command = [*compose, "--file", COMPOSE, "--env-file", tmp_path / "env", "config", "--quiet"]
    make_env(tmp_path / "env")
    subprocess.run(command, check=True)
    (tmp_path / "env").write_text("")
    assert "make_env.py" in subprocess.run(command, capture_output=True, text=True).stderr


def wait_for(condition, seconds=240):
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        with suppress(requests.ConnectionError, FileNotFoundError):
            if value := condition():
                return value
        time.sleep(0.5)
    raise TimeoutError


def stop(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.fixture
def stack(tmp_path, webhook):
    """The services, each started as the file says. Gives the API's address, Airflow's home and its environment."""
    with ExitStack() as cleanup:
        postgres = cleanup.enter_context(PostgresServer())
        login = {"host": "127.0.0.1", "port": postgres.port, "user": "kmedrift", "password": PASSWORD}
        with psycopg.connect(**login, dbname="postgres", autocommit=True) as connection:
            for statement in (ROOT / "docker" / "databases.sql").read_text().splitlines():
                connection.execute(statement)
            secrets = make_env(tmp_path / "env") | {"ALERT_URL": webhook.url}
            connection.execute(f"ALTER USER kmedrift PASSWORD '{secrets['POSTGRES_PASSWORD']}'")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]

        text = VARIABLE.sub(lambda match: secrets[match[1]], COMPOSE.read_text())
        text = text.replace("@postgres:5432", f"@127.0.0.1:{postgres.port}")
        services = yaml.safe_load(text.replace("api-server:8080", f"127.0.0.1:{port}"))["services"]
        home = tmp_path / "airflow"
        for folder in ("dags", "docker"):
            shutil.copytree(ROOT / folder, home / folder)
        native = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
        }

        def start(name):
            environment = os.environ | services[name]["environment"] | native
            return subprocess.Popen(services[name]["command"], cwd=home, env=environment, start_new_session=True)

        assert start("set-up").wait() == 0
        for name in ("api-server", "scheduler", "dag-processor"):
            cleanup.callback(stop, start(name))
        yield f"http://127.0.0.1:{port}", home, services["scheduler"]["environment"]


def test_a_real_scheduler_stops_the_fault_once_however_often_it_is_cleared(stack, webhook):
    address, home, environment = stack
    passwords = home / "simple_auth_manager_passwords.json.generated"
    wait_for(lambda: requests.get(f"{address}/api/v2/monitor/health").ok)
    login = {"username": "admin", "password": json.loads(passwords.read_text())["admin"]}
    headers = {"Authorization": "Bearer " + requests.post(f"{address}/auth/token", json=login).json()["access_token"]}

    def call(method, path="", **body):
        url = f"{address}/api/v2/dags/flights_publish_gate{path}"
        return requests.request(method, url, json=body or None, headers=headers)

    def states(run):
        wait_for(lambda: call("GET", f"/dagRuns/{run}").json()["state"] in ("success", "failed"))
        instances = call("GET", f"/dagRuns/{run}/taskInstances").json()["task_instances"]
        return {each["task_id"]: (each["state"], each["try_number"]) for each in instances}

    wait_for(lambda: call("PATCH", is_paused=False).ok)
    for table in ("staged", "staged_with_fault"):
        call("POST", "/dagRuns", dag_run_id=table, logical_date=None, conf={"table": table}).raise_for_status()
    assert states("staged") == {"gate": ("success", 1), "publish": ("success", 1)}
    assert states("staged_with_fault") == {"gate": ("failed", 1), "publish": ("upstream_failed", 0)}
    call("POST", "/dagRuns/staged_with_fault/clear", dry_run=False).raise_for_status()
    assert states("staged_with_fault")["gate"] == ("failed", 2)

    with Store(environment["KMEDRIFT_STORE"]) as store:
        rows = store.query("SELECT batch_key, status FROM kmedrift_results ORDER BY batch_time")
    assert [tuple(row.values()) for row in rows] == [("staged", "ok"), ("staged_with_fault", "drift")]
    assert webhook.events == ["opened"]
    logs = "".join(path.read_text() for path in (home / "logs").glob("dag_id=*/**/*.log"))
    assert "Drift in distance" in logs
    assert webhook.url not in logs
