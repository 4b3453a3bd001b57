"""Times each test through each interface in a cold process: read two tables, test, and store in SQLite.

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
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[1]
PAIR = {"x": ["s0"], "y": ["s1"]}


@dataclass(frozen=True)
class Job:
    test: str | dict = "mmd"
    rows: int = 1000
    table: str = "numbers"  # or "text", or "nested"
    ending: str = "parquet"

    @property
    def is_hsic(self):
        return isinstance(self.test, dict) and self.test["kind"] == "hsic"


JOBS = {
    "default": Job(),
    "default-large": Job(rows=1_000_000),
    **{name: Job(name) for name in ("kernel", "learned", "deep", "classifier", "locations")},
    "conditional": Job({"kind": "conditional", "given": ["s0"]}),
    "hsic": Job({"kind": "hsic", **PAIR}),
    "hsic-large": Job({"kind": "hsic", **PAIR}, 1_000_000),
    **{
        f"{name}{suffix}": replace(job, rows=rows)
        for name, job in {
            "text": Job(table="text"),
            "nested": Job(table="nested"),
            "json": Job(table="nested", ending="jsonl"),
            **{ending: Job(table="text", ending=ending) for ending in ("csv", "xlsx", "delta")},
        }.items()
        for suffix, rows in (("", 5000), ("-large", 50_000))
    },
}


def python(job):
    start = time.perf_counter()
    from kmedrift.monitor import Monitor, run

    run(Monitor.load("monitor.yaml"), f"batch.{job.ending}", key="one")
    return start


def command(job):
    start = time.perf_counter()
    from kmedrift.cli import main

    main(["run", "monitor.yaml", f"batch.{job.ending}", "--batch-key", "one"])
    return start


def operator(job):
    """`execute` alone, without the start-up of a task, which is Airflow's."""
    from airflow.sdk import DAG

    start = time.perf_counter()
    from kmedrift.airflow import HSICOperator, MMDDriftOperator

    with DAG("benchmark"):
        files = {"monitor": os.path.abspath("monitor.yaml"), "batch": f"batch.{job.ending}"}
        task = (HSICOperator if job.is_hsic else MMDDriftOperator)(task_id="check", on_drift="continue", **files)
    instance = SimpleNamespace(dag_id="benchmark", task_id="check", map_index=-1, xcom_push=lambda *a, **k: None)
    run = SimpleNamespace(run_after=datetime.now(UTC), run_type="manual")
    task.execute({"ti": instance, "dag_run": run, "run_id": "one"})
    return start


def expectation(job):
    import great_expectations as gx
    import pandas as pd

    context = gx.get_context(mode="ephemeral")
    start = time.perf_counter()
    from kmedrift.gx import ExpectColumnsToBeIndependent, ExpectTableToMatchReference, RecordDriftAction

    kind = ExpectColumnsToBeIndependent if job.is_hsic else ExpectTableToMatchReference
    suite = context.suites.add(gx.ExpectationSuite("suite", [kind(monitor="monitor.yaml", batch_key="one")]))
    data = (
        context.data_sources.add_pandas("frames")
        .add_dataframe_asset("batch")
        .add_batch_definition_whole_dataframe("all")
    )
    definition = context.validation_definitions.add(gx.ValidationDefinition(name="check", data=data, suite=suite))
    checkpoint = gx.Checkpoint(name="check", validation_definitions=[definition], actions=[RecordDriftAction()])
    context.checkpoints.add(checkpoint).run({"dataframe": pd.read_parquet("frame.parquet")})
    return start


INTERFACES = {each.__name__: each for each in (python, command, operator, expectation)}


def measure(interface, name):
    with contextlib.redirect_stdout(io.StringIO()):
        start = INTERFACES[interface](JOBS[name])
    seconds = time.perf_counter() - start
    from kmedrift.store import Store

    with Store("store.db") as store:
        (stored,) = store.query("SELECT pvalue, reason FROM kmedrift_results")
    if stored["pvalue"] is None:
        raise RuntimeError(stored["reason"])
    Path("seconds").write_text(f"{seconds:.1f}")


def make_table(job, seed):
    import numpy as np

    from testbed import tables

    rng = np.random.default_rng(seed)
    if job.table == "numbers":
        return tables.sensors(job.rows, rng, width=20)
    if job.table == "text":
        return tables.tickets(job.rows, rng, first_id=seed * job.rows)
    orders = tables.orders(job.rows, rng)
    details = orders[["price", "quantity", "channel"]].to_dict("records")
    items = [rng.integers(100, size=size % 5).tolist() for size in orders["quantity"]]
    return orders[["category", "country"]].assign(details=details, items=items)


def save(table, path):
    if path.suffix == ".delta":
        from deltalake import write_deltalake

        write_deltalake(path, table)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}[path.suffix](path, index=False)


def time_job(name, folder):
    """An expectation is given the batch as a frame, whatever the reference's format."""
    import yaml

    job = JOBS[name]
    for seed, side in enumerate(["reference", "batch"]):
        save(table := make_table(job, seed), folder / f"{side}.{job.ending}")
    table.to_parquet(folder / "frame.parquet")
    reference = {} if job.is_hsic else {"reference": {"kind": "fixed", "source": f"reference.{job.ending}"}}
    (folder / "monitor.yaml").write_text(
        yaml.safe_dump({"name": "m", "test": job.test, "store": "store.db", **reference})
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "AIRFLOW_HOME": str(folder), "GX_ANALYTICS_ENABLED": "false"}
    for interface in INTERFACES:
        for store in folder.glob("store.db*"):
            store.unlink()
        code = f"from benchmarks.interfaces import measure; measure({interface!r}, {name!r})"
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
            print(*(f"{each:>14}" for each in [name, *time_job(name, Path(folder))]), flush=True)


if __name__ == "__main__":
    main()
