"""Times `compare` on each source, beside the time to merely read both sides with that source's own reader. Needs Linux.

    python -m benchmarks.sources                       everything; writes some 9 GB to the temporary folder
    python -m benchmarks.sources --only parquet spark  some sources
    python -m benchmarks.sources --quick               only the reading, against its targets, in about a minute
    python -m benchmarks.sources --quick --earlier F   also beside the checkout in the folder F
    python -m benchmarks.sources --scale 0.1           a tenth of the rows; writes no results

Each side has 20 numeric columns. Each figure is one run in a fresh process, on files that the system has cached.
Memory is the peak of that whole process, libraries included; for Spark, of the Python driver.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv, parquet

from benchmarks import speed_worker
from benchmarks.speed import Job, Run, run_job
from testbed.postgres import PostgresServer

RESULTS = Path(__file__).resolve().parent / "results" / "sources.json"
COLUMNS = 20
ROWS = {
    "parquet": (2_000_000, 20_000_000),
    "csv": (200_000, 2_000_000),
    "csv.gz": (200_000,),
    "jsonl": (1_000_000,),
    "sqlite": (500_000,),
    "duckdb": (500_000,),
    "postgresql": (500_000,),
    "spark": (2_000_000, 10_000_000),
}
DATABASES = ("sqlite", "duckdb", "postgresql")


def tables(rows, seed):
    """Correlated columns, a million rows at a time."""
    rng = np.random.default_rng(seed)
    for start in range(0, rows, 1_000_000):
        values = rng.standard_normal((COLUMNS, min(rows - start, 1_000_000)))
        values[1:] += 0.5 * values[:-1]
        yield pa.table({f"x{at}": column for at, column in enumerate(values)})


def write(kind, rows, seed, folder, server):
    """The path or URL of one side."""
    path = str(folder / f"{rows}-{seed}.{'parquet' if kind == 'spark' else kind}")
    schema = next(tables(1, seed)).schema
    if kind in DATABASES:
        url = server.new_database() if kind == "postgresql" else f"{kind}:///{path}"
        engine = sa.create_engine(url)
        with engine.begin() as connection:
            connection.exec_driver_sql(f"CREATE TABLE t ({', '.join(f'{name} FLOAT8' for name in schema.names)})")
            for table in tables(rows, seed):
                insert(kind, connection.connection.driver_connection, table)
        engine.dispose()
        return url
    with ExitStack() as stack:
        sink = stack.enter_context(pa.output_stream(path))
        if kind != "jsonl":
            writer = stack.enter_context((csv.CSVWriter if "csv" in kind else parquet.ParquetWriter)(sink, schema))
        for table in tables(rows, seed):
            if kind == "jsonl":
                sink.write(table.to_pandas().to_json(orient="records", lines=True).encode())
            else:
                writer.write_table(table, 250_000)
    return path


def insert(kind, connection, table):
    rows = zip(*(column.to_numpy().tolist() for column in table.columns), strict=True)
    if kind == "duckdb":
        connection.register("arrow_rows", table)
        connection.execute("INSERT INTO t SELECT * FROM arrow_rows")
    elif kind == "sqlite":
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * COLUMNS)})", rows)
    else:
        with connection.cursor().copy("COPY t FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def merely_read(kind, place):
    if kind in DATABASES:
        return speed_worker.cursor(place)
    if kind == "parquet":
        return sum(map(len, parquet.ParquetFile(place, pre_buffer=False).iter_batches()))
    if kind == "jsonl":
        from pyarrow import json as arrow_json

        return len(arrow_json.read_json(place))
    return sum(map(len, csv.open_csv(place)))


def timed(function):
    start = time.perf_counter()
    answer = function()
    return answer, round(time.perf_counter() - start, 2)


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def measure_reading(kind, places):
    before = time.process_time()
    _, seconds = timed(lambda: [merely_read(kind, place) for place in places])
    return {"read_seconds": seconds, "read_cpu_seconds": round(time.process_time() - before, 2)}


def measure_compare(kind, places):
    from kmedrift import compare
    from kmedrift.sources import SqlSource

    sides = [SqlSource(place, table="t") if kind in DATABASES else place for place in places]
    before = time.process_time()
    result, seconds = timed(lambda: compare(*sides))
    spent = {"seconds": seconds, "cpu_seconds": round(time.process_time() - before, 2)}
    return {**spent, "megabytes": peak_megabytes(), "rows_used": result.batch_rows_used}


def cluster_cpu_seconds():
    """Of the Java processes and the executors' Python workers."""
    import psutil

    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def measure_spark(kind, places):
    """Reading is every row sent to Python on the executors, which any Python code there pays."""
    from kmedrift import compare
    from testbed.spark import cluster

    def count(batches):
        yield pa.record_batch({"rows": [sum(map(len, batches))]})

    with tempfile.TemporaryDirectory() as logs:
        options = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": logs, "spark.eventLog.compress": "false"}
        with cluster(options) as spark:
            sides = [spark.read.parquet(place) for place in places]
            compare(*(side.limit(500_000) for side in sides))  # starts the workers, and warms up the JVM
            _, read = timed(lambda: [side.mapInArrow(count, "rows long").collect() for side in sides])
            began, spent = time.time() * 1000, cluster_cpu_seconds()
            result, seconds = timed(lambda: compare(*sides))
            spent = cluster_cpu_seconds() - spent
            partitions = sum(side.rdd.getNumPartitions() for side in sides)
        lines = [line for log in Path(logs).rglob("events*") for line in log.read_text().splitlines()]
    ended = [json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line]
    tasks = [each["Task Metrics"] for each in ended if each["Task Info"]["Launch Time"] >= began]
    return {
        "read_seconds": read,
        "seconds": seconds,
        "megabytes": peak_megabytes(),
        "rows_used": result.batch_rows_used,
        "partitions": partitions,
        "cluster_cpu_seconds": round(spent, 1),
        "megabytes_to_driver": round(sum(task["Result Size"] for task in tasks) / 1e6, 1),
        "megabytes_shuffled": round(sum(t["Shuffle Write Metrics"]["Shuffle Bytes Written"] for t in tasks) / 1e6, 1),
    }


def spark_estimate(small, large, rows=10_000_000_000):
    """From the growth between two sizes, which leaves out the fixed costs. Each partition sends one set of sums."""

    def growth(*names):
        return sum(large[name] - small[name] for name in names)

    seconds = growth("cluster_cpu_seconds") / (2 * growth("rows"))
    megabytes = growth("megabytes_to_driver", "megabytes_shuffled") / max(growth("partitions"), 1)
    partitions = rows * large["partitions"] / (2 * large["rows"])
    return {
        "cpu_microseconds_a_row": round(1e6 * seconds, 2),
        "megabytes_a_partition": round(megabytes, 1),
        "estimated_core_hours": round(seconds * rows / 3600, 1),
        "estimated_gigabytes_between_executors": round(megabytes * partitions / 1000),
    }


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(kind, rows, server):
    with tempfile.TemporaryDirectory() as folder:
        places = [write(kind, rows, seed, Path(folder), server) for seed in (1, 2)]
        os.sync()
        figures = {"source": kind, "rows": rows}
        for measure in [measure_spark] if kind == "spark" else [measure_reading, measure_compare]:
            figures |= in_fresh_process(measure, kind, places)
    print(*(f"{name}={value}" for name, value in figures.items()), flush=True)
    return figures


def reading_jobs(folder, server, earlier):
    from testbed.tables import orders

    def reading(place, tool="read_table", label="kmedrift"):
        return Run(label, tool, "no_data", 0, 0, (("place", str(place)),))

    def of_earlier(place):
        return replace(reading(place, label="the earlier checkout"), checkout=earlier.resolve())

    text = write("csv", 2_000_000, 1, folder, server)
    arrow = reading(text, "arrow_csv", "pyarrow.csv.read_csv")
    yield Job("read_table, 2,000,000 rows of CSV", reading(text), [arrow], within=2)
    yield Job("the same, spooled and sampled for compare", reading(text, "open_table"), [arrow], within=2)
    url = write("postgresql", 500_000, 1, folder, server)
    others = [reading(url, "cursor", "fetching from a cursor"), *([of_earlier(url)] if earlier else [])]
    yield Job("read_table, 500,000 rows from PostgreSQL", reading(url), others, faster=4)
    if earlier:
        mixed = pa.table(orders(500_000, np.random.default_rng(0)))
        for kind, save in ("csv", csv.write_csv), ("parquet", parquet.write_table):
            save(mixed, path := folder / f"orders.{kind}")
            for what, place in ("numbers", write(kind, 500_000, 1, folder, server)), ("orders", path):
                yield Job(
                    f"read_table, 500,000 rows of {what} as {kind}", reading(place), [of_earlier(place)], within=1
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--earlier", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if arguments.quick:
        with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
            for job in reading_jobs(Path(folder), server, arguments.earlier):
                os.sync()
                run_job(job)
        return
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for kind in arguments.only:
        with ExitStack() as stack:
            server = stack.enter_context(PostgresServer()) if kind == "postgresql" else None
            results[kind] = [run(kind, int(rows * arguments.scale), server) for rows in ROWS[kind]]
        if kind == "spark":
            results["spark, 10,000,000,000 rows"] = estimate = spark_estimate(*results[kind])
            print(estimate)
    if arguments.scale == 1:
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
