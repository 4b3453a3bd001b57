"""Times each test through each interface in a cold process: read two Parquet files, test, and store in SQLite.

python -m benchmarks.interfaces [--only NAME ...]

The clock starts once Airflow or Great Expectations is imported, and includes kmedrift's own imports.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[1]
PAIR = {"x": ["s0"], "y": ["s1"]}
JOBS = {
    "default": ("mmd", 1000),
    "default-large": ("mmd", 1_000_000),
    "kernel": ("kernel", 1000),
    "learned": ("learned", 1000),
    "deep": ("deep", 1000),
    "classifier": ("classifier", 1000),
    "locations": ("locations", 1000),
    "conditional": ({"kind": "conditional", "given": ["s0"]}, 1000),
    "hsic": ({"kind": "hsic", **PAIR}, 1000),
    "hsic-large": ({"kind": "hsic", **PAIR}, 1_000_000),
}


def python(is_hsic):
    start = time.perf_counter()
    from kmedrift.monitor import Monitor, run

    run(Monitor.load("monitor.yaml"), "batch.parquet", key="one")
    return start


def command(is_hsic):
    start = time.perf_counter()
    from kmedrift.cli import main

    main(["run", "monitor.yaml", "batch.parquet", "--batch-key", "one"])
    return start


def operator(is_hsic):
    """`execute` alone, without the start-up of a task, which is Airflow's."""
    from airflow.sdk import DAG

    start = time.perf_counter()
    from kmedrift.airflow import HSICOperator, MMDDriftOperator

    with DAG("benchmark"):
        files = {"monitor": os.path.abspath("monitor.yaml"), "batch": "batch.parquet"}
        task = (HSICOperator if is_hsic else MMDDriftOperator)(task_id="check", on_drift="continue", **files)
    instance = SimpleNamespace(dag_id="benchmark", task_id="check", map_index=-1, xcom_push=lambda *a, **k: None)
    run = SimpleNamespace(run_after=datetime.now(UTC), run_type="manual")
    task.execute({"ti": instance, "dag_run": run, "run_id": "one"})
    return start


def expectation(is_hsic):
    import great_expectations as gx
    import pandas as pd

    context = gx.get_context(mode="ephemeral")
    start = time.perf_counter()
    from kmedrift.gx import ExpectColumnsToBeIndependent, ExpectTableToMatchReference, RecordDriftAction

    kind = ExpectColumnsToBeIndependent if is_hsic else ExpectTableToMatchReference
    suite = context.suites.add(gx.ExpectationSuite("suite", [kind(monitor="monitor.yaml", batch_key="one")]))
    data = (
        context.data_sources.add_pandas("frames")
        .add_dataframe_asset("batch")
        .add_batch_definition_whole_dataframe("all")
    )
    definition = context.validation_definitions.add(gx.ValidationDefinition(name="check", data=data, suite=suite))
    checkpoint = gx.Checkpoint(name="check", validation_definitions=[definition], actions=[RecordDriftAction()])
    context.checkpoints.add(checkpoint).run({"dataframe": pd.read_parquet("batch.parquet")})
    return start


INTERFACES = {each.__name__: each for each in (python, command, operator, expectation)}


def measure(interface, is_hsic):
    with contextlib.redirect_stdout(io.StringIO()):
        start = INTERFACES[interface](is_hsic)
    seconds = time.perf_counter() - start
    from kmedrift.store import Store

    with Store("store.db") as store:
        (stored,) = store.query("SELECT pvalue, reason FROM kmedrift_results")
    if stored["pvalue"] is None:
        raise RuntimeError(stored["reason"])
    Path("seconds").write_text(f"{seconds:.1f}")


def time_job(test, rows, folder):
    import numpy as np
    import yaml

    from testbed.tables import sensors

    for seed, name in enumerate(["reference", "batch"]):
        sensors(rows, np.random.default_rng(seed), width=20).to_parquet(folder / f"{name}.parquet")
    is_hsic = isinstance(test, dict) and test["kind"] == "hsic"
    reference = {} if is_hsic else {"reference": {"kind": "fixed", "source": "reference.parquet"}}
    (folder / "monitor.yaml").write_text(yaml.safe_dump({"name": "m", "test": test, "store": "store.db", **reference}))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "AIRFLOW_HOME": str(folder), "GX_ANALYTICS_ENABLED": "false"}
    for interface in INTERFACES:
        for store in folder.glob("store.db*"):
            store.unlink()
        code = f"from benchmarks.interfaces import measure; measure({interface!r}, {is_hsic})"
        done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        yield (folder / "seconds").read_text()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="NAME")
    names = parser.parse_args().only
    print(*(f"{each:>14}" for each in ["seconds", *INTERFACES]))
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print(*(f"{each:>14}" for each in [name, *time_job(*JOBS[name], Path(folder))]), flush=True)


if __name__ == "__main__":
    main()
