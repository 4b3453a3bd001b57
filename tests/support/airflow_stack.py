"""The services of docker/compose.yaml, run without Docker: its own commands and settings, on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg
import yaml

from testbed.postgres import PASSWORD, PostgresServer

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker" / "compose.yaml"
VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}")
_PATIENCE = 240  # seconds


@dataclass
class Stack:
    url: str
    home: Path
    store_url: str

    def password(self, user):
        return json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text())[user]

    @contextmanager
    def client(self, user=None):
        with httpx.Client(base_url=self.url, timeout=_PATIENCE, trust_env=False) as client:
            if user:
                token = client.post("/auth/token", json={"username": user, "password": self.password(user)}).json()
                client.headers["Authorization"] = f"Bearer {token['access_token']}"
            yield client


def make_env(path):
    subprocess.run([sys.executable, ROOT / "docker" / "make_env.py", path], check=True)
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    give_up = time.monotonic() + _PATIENCE
    while time.monotonic() < give_up:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.5)
    raise TimeoutError


@contextmanager
def running_stack(home, alert_url, settings):
    """PostgreSQL, the API server, the scheduler and the DAG processor, with more `settings` in their environment."""
    with ExitStack() as cleanup:
        postgres = cleanup.enter_context(PostgresServer())
        secrets = make_env(home / "env") | {"ALERT_URL": alert_url}
        login = {"host": "127.0.0.1", "port": postgres.port, "user": "kmedrift", "password": PASSWORD}
        with psycopg.connect(**login, dbname="postgres", autocommit=True) as connection:
            for statement in (ROOT / "docker" / "databases.sql").read_text().splitlines():
                connection.execute(statement)
            connection.execute(f"ALTER USER kmedrift PASSWORD '{secrets['POSTGRES_PASSWORD']}'")
        port = free_port()

        text = VARIABLE.sub(lambda match: secrets[match[1]], COMPOSE.read_text())
        text = text.replace("@postgres:5432", f"@127.0.0.1:{postgres.port}")
        services = yaml.safe_load(text.replace("api-server:8080", f"127.0.0.1:{port}"))["services"]
        for folder in ("dags", "docker"):
            shutil.copytree(ROOT / folder, home / folder)
        native = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
        }

        def start(name):
            environment = os.environ | services[name]["environment"] | native | settings
            return subprocess.Popen(services[name]["command"], cwd=home, env=environment, start_new_session=True)

        assert start("set-up").wait() == 0
        for name in ("api-server", "scheduler", "dag-processor"):
            cleanup.callback(stop, start(name))
        stack = Stack(f"http://127.0.0.1:{port}", home, services["scheduler"]["environment"]["KMEDRIFT_STORE"])
        with stack.client() as client:
            wait_for(lambda: client.get("/api/v2/monitor/health").is_success)
        yield stack


def stop(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
