"""Time a write and a monitor's latest history in a store that holds 1,000,000 results.

    python benchmarks/store.py [--results N] [--store URL]

The store must be empty; the default is a SQLite file in a temporary folder. Half of the results belong to the monitor
that is timed. Each has two kernels, and one in fifty has drifted and has a finding.
"""

import argparse
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from kmedrift import Finding, KernelChoice, Result, Status
from kmedrift.monitor import Monitor, Outcome, record
from kmedrift.store import Store, schema

START = datetime(1960, 1, 1, tzinfo=UTC)
CHUNK = 20_000
REPEATS = 200
HISTORY = """
    SELECT batch_time, status, pvalue, effect_size FROM kmedrift_results
    WHERE monitor = :monitor ORDER BY batch_time DESC LIMIT 100
"""


def outcome(monitor, hour, drifted, kernels=2):
    result = Result(
        status=Status.DRIFT if drifted else Status.OK,
        reason="price has changed." if drifted else "The batch is within the usual variation.",
        alpha=0.01,
        statistic=1.0,
        pvalue=0.001 if drifted else 0.5,
        effect_size=0.01,
        findings=(Finding(("price",), "shift", 0.001, 0.2, "price: mean 10 to 16"),) * drifted,
        kernels=tuple(KernelChoice("gaussian", (f"x{i}",), 1.0, "median distance") for i in range(kernels)),
        batch_rows=1000,
    )
    return Outcome.of(Monitor(name=monitor), result, f"hour {hour}", START + timedelta(hours=hour))


def fill(store, count):
    """Copies, in bulk, the rows that `record` wrote for one quiet and one drifted batch."""
    ids = [record(outcome("model", hour, drifted), store=store).result_id for hour, drifted in enumerate((0, 1))]
    with store.read() as connection:
        models = {
            table: [connection.execute(table.select().where(key == each)).mappings().all() for each in ids]
            for table, key in [
                (schema.results, schema.results.c.id),
                (schema.kernels, schema.kernels.c.result_id),
                (schema.findings, schema.findings.c.result_id),
            ]
        }
    for start in range(0, count, CHUNK):
        numbers = range(start, min(start + CHUNK, count))
        rows = [{**models[schema.results][n % 100 < 2][0], **batch_of(n)} for n in numbers]
        with store.write("model") as connection:
            last = connection.scalar(sa.select(sa.func.max(schema.results.c.id)))
            connection.execute(schema.results.insert(), [{k: v for k, v in row.items() if k != "id"} for row in rows])
            for table in (schema.kernels, schema.findings):
                parts = [
                    {**part, "result_id": last + 1 + n - start} for n in numbers for part in models[table][n % 100 < 2]
                ]
                connection.execute(table.insert(), parts)


def batch_of(number):
    hour = number // 2
    return {
        "monitor": f"other {hour % 100}" if number % 2 else "timed",
        "batch_key": f"hour {hour}",
        "batch_time": START + timedelta(hours=hour),
        "incident_id": None,
    }


def report(label, action):
    seconds = []
    for repeat in range(REPEATS):
        started = time.perf_counter()
        action(repeat)
        seconds.append(time.perf_counter() - started)
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"{label:<48} median {median * 1000:6.1f} ms   95th percentile {slow * 1000:6.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--results", type=int, default=1_000_000)
    parser.add_argument("--store", help="the URL of an empty database")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Store(arguments.store or Path(folder, "store.db")) as store:
        if store.exists():
            parser.error("the store must be empty")
        fill(store, arguments.results)
        print(f"{store.engine.dialect.name}, {arguments.results:,} results")
        end = arguments.results // 2 + 1

        def write(hour, drifted):
            record(outcome("timed", hour, drifted, kernels=40), store=store)

        report("write a result with 40 kernels", lambda i: write(end + i, False))
        report("write one that opens or resolves an incident", lambda i: write(end + REPEATS + i, i % 2 == 0))
        report("rerun an old batch", lambda i: write(end // 2 + i, True))
        report("a monitor's latest 100 results", lambda i: store.query(HISTORY, monitor="timed"))


if __name__ == "__main__":
    main()
