"""A real PostgreSQL server on loopback, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

PASSWORD = "p%ss-w0rd"


def _programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        raise FileNotFoundError("PostgreSQL is not installed")
    return Path(found).resolve().parent


class PostgresServer:
    def __enter__(self):
        self._programs = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="kmedrift-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (self._folder / "password").write_text(PASSWORD)
        self._run("initdb", "-U", "kmedrift", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-sync")
        # A zone other than UTC shows any time that is read or written in the session's zone.
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c timezone=Asia/Tokyo"
        self._run("pg_ctl", "-o", options, "-l", "log", "-w", "start")
        return self

    def __exit__(self, *exception):
        self._run("pg_ctl", "-m", "immediate", "-w", "stop")
        shutil.rmtree(self._folder)

    def new_database(self):
        """The SQLAlchemy URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        login = {"host": "127.0.0.1", "port": self.port, "user": "kmedrift", "password": PASSWORD}
        with psycopg.connect(**login, dbname="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://kmedrift:{PASSWORD.replace('%', '%25')}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, check=True, cwd=self._folder, user=self._user, stdout=subprocess.DEVNULL)
