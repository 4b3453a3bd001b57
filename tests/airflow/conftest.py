import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from kmedrift.store import Store
from tests.airflow import inside

ROOT = Path(__file__).parents[2]
BASE_URL = "http://airflow.invalid/team"


class Airflow:
    """A migrated Airflow with the example DAGs and those in dags/ here, which runs them all in one other process."""

    def __init__(self, home, samples, **settings):
        self.home = home
        self.log = home / "output.log"
        for folder in (ROOT / "dags", Path(__file__).parent / "dags"):
            shutil.copytree(folder, home / "dags", dirs_exist_ok=True)
        self.environment = {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "sqlite", "host": str(home / "warehouse.db")}),
            "AIRFLOW_CONN_LAKE": json.dumps({"conn_type": "fs"}),
            "WAREHOUSE_URL": f"sqlite:///{home / 'warehouse.db'}",
            "SAMPLES": str(samples),
            **settings,
        }
        for command in (["-m", "airflow", "db", "migrate"], [ROOT / "docker" / "load_flights.py"]):
            subprocess.run([sys.executable, *command], env=os.environ | self.environment, check=True)
        spawn = multiprocessing.get_context("spawn")
        self.process = ProcessPoolExecutor(1, spawn, inside.start, (self.environment, self.log))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.submit(inside.end_children).result()

    def set(self, **environment):
        self.process.submit(inside.set_environment, environment).result()

    def run(self, dag_id, date="2024-03-01T00:00Z", backfill=False, partition=None, **conf):
        columns = {"run_type": "backfill"} if backfill else {}
        if partition:
            key, start = partition
            columns |= {"partition_key": key, "partition_date": start and datetime.fromisoformat(start)}
        logical_date = date and datetime.fromisoformat(date)
        return SimpleNamespace(**self.process.submit(inside.run_dag, dag_id, logical_date, conf, columns).result())


@pytest.fixture(scope="session")
def shared_airflow(tmp_path_factory, samples):
    with Airflow(tmp_path_factory.mktemp("airflow"), samples, AIRFLOW__API__BASE_URL=BASE_URL) as airflow:
        yield airflow


@pytest.fixture
def airflow(shared_airflow, tmp_path, webhook):
    """With a new store and alert channel behind its connections. Its output is shown if the test fails."""
    shared_airflow.log.write_text("")
    shared_airflow.set(
        AIRFLOW_CONN_KMEDRIFT_DEFAULT=json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "store.db")}),
        AIRFLOW_CONN_DRIFT_ALERTS=json.dumps({"conn_type": "kmedrift", "password": webhook.url}),
        KMEDRIFT_STORE=str(tmp_path / "store.db"),
        ALERT_URL=webhook.url,
        SCRATCH=str(tmp_path),
    )
    yield shared_airflow
    print(shared_airflow.log.read_text()[-20_000:])


@pytest.fixture
def stored(tmp_path):
    """`stored("status")` gives those columns of the current results."""

    def query(columns, view="kmedrift_results"):
        with Store(tmp_path / "store.db") as store:
            return sorted(tuple(row.values()) for row in store.query(f"SELECT {columns} FROM {view}"))

    return query
