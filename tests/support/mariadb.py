"""A real MariaDB server on loopback, in a temporary folder."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import pytest

PASSWORD = "p%ss-w0rd"


class MariaDbServer:
    def __enter__(self):
        self._driver = pytest.importorskip("pymysql")
        program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("MariaDB is not installed")
        self._folder = Path(tempfile.mkdtemp(prefix="kmedrift-mariadb-"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        options = ["--no-defaults", f"--datadir={self._folder}/data", "--innodb-log-file-size=4M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
        (self._folder / "init.sql").write_text(f"GRANT ALL ON *.* TO kmedrift@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';")
        options += [f"--socket={self._folder}/socket", f"--init-file={self._folder}/init.sql"]
        options += [f"--port={self.port}", "--bind-address=127.0.0.1", "--skip-name-resolve"]
        # A zone other than UTC shows any time that is read or written in the session's zone.
        options += ["--default-time-zone=+09:00"]
        self._process = subprocess.Popen([program, *options], stderr=subprocess.DEVNULL)
        while self._process.poll() is None:
            try:
                self._connect().close()
                return self
            except self._driver.OperationalError:
                time.sleep(0.1)
        raise RuntimeError("MariaDB did not start")

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def new_database(self):
        """The SQLAlchemy URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with self._connect() as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return f"mysql+pymysql://kmedrift:{PASSWORD.replace('%', '%25')}@127.0.0.1:{self.port}/{name}"

    def _connect(self):
        return self._driver.connect(host="127.0.0.1", port=self.port, user="kmedrift", password=PASSWORD)


@cache
def shared_server():
    """One server for all the tests of this process, stopped when it ends."""
    server = MariaDbServer().__enter__()
    atexit.register(server.__exit__)
    return server
