"""A real Airflow on loopback: an API server, a DAG processor and a scheduler."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

_SERVICES = (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"])
_PATIENCE = 300  # seconds; it takes a tenth of that on an idle machine


class AirflowStack:
    """`users` are Airflow's `name:role` pairs. Each one's password is `self.password`."""

    def __init__(self, home, dags, users, environment):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        self.home, self.url, self.password = home, f"http://127.0.0.1:{port}", secrets.token_hex(8)
        passwords = {user.partition(":")[0]: self.password for user in users}
        (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps(passwords))
        options = {
            "API__HOST": "127.0.0.1",
            "API__PORT": str(port),
            "API__BASE_URL": self.url,
            "API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "CORE__DAGS_FOLDER": str(dags),
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "CORE__LOAD_EXAMPLES": "false",
            "CORE__PARALLELISM": "2",
            "CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(users),
            "LOGGING__LOGGING_LEVEL": "WARNING",
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        self._environment = inherited | {f"AIRFLOW__{name}": value for name, value in options.items()} | environment
        self._environment |= {"AIRFLOW_HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[2])}
        self._processes = []

    def __enter__(self):
        try:
            assert self._start(["db", "migrate"]).wait() == 0, self.output()
            self._processes += map(self._start, _SERVICES)
            self.wait_for(self._is_up)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @contextmanager
    def client(self, user=None):
        with httpx.Client(base_url=self.url, timeout=_PATIENCE, trust_env=False) as client:
            if user:
                token = client.post("/auth/token", json={"username": user, "password": self.password}).json()
                client.headers["Authorization"] = f"Bearer {token['access_token']}"
            yield client

    def wait_for(self, answer):
        deadline = time.monotonic() + _PATIENCE
        while not (found := answer()):
            assert time.monotonic() < deadline, self.output()
            assert all(process.poll() is None for process in self._processes), self.output()
            time.sleep(0.5)
        return found

    def output(self):
        return "\n".join(f"{log}:\n{log.read_text()[-3000:]}" for log in self.home.rglob("*.log") if log.is_file())

    def _is_up(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/v2/version", trust_env=False).is_success

    def _start(self, arguments):
        with (self.home / f"{arguments[0]}.log").open("w") as log:
            command = [sys.executable, "-m", "airflow", *arguments]
            return subprocess.Popen(command, env=self._environment, stdout=log, stderr=log, start_new_session=True)
