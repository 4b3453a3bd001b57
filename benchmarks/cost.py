"""What one run of a monitor costs with 56 batches behind it: time beside `compare`, memory, and the store's growth.

python -m benchmarks.cost [--only NAME ...]

The timed runs and comparisons are in a fresh process, after one of each, and read their reference from the store.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import kmedrift
from kmedrift.monitor import Monitor, run
from kmedrift.monitor.references import snapshots

BEHIND, TIMED = 56, 3
DAYS = pd.date_range("2024-01-01", periods=BEHIND + TIMED + 1)
SHAPES = {  # rows, columns, and the width of an embedding
    "small": (1_000, 20, 0),
    "medium": (20_000, 20, 0),
    "large": (300_000, 20, 0),
    "wide": (5_000, 200, 0),
    "embeddings": (5_000, 4, 1_536),
}


def batch(seed, rows, columns, width):
    """A quarter each of amounts, measurements, counts and levels."""
    rng = np.random.default_rng(seed)
    levels = np.array([f"level {each}" for each in range(30)], object)
    kinds = (
        lambda: rng.lognormal(3, 1, rows).round(2),
        lambda: rng.normal(size=rows),
        lambda: rng.poisson(30, rows),
        lambda: levels[rng.zipf(1.3, rows) % len(levels)],
    )
    table = pd.DataFrame({f"x{at}": kinds[at % 4]() for at in range(columns)})
    return table.assign(embedding=list(rng.standard_normal((rows, width), "float32"))) if width else table


def seconds(job, *arguments, **options):
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def timed(monitor, shape):
    runs = []
    for number in range(BEHIND, len(DAYS)):
        snapshots._cache.clear()  # as in a scheduled task
        runs.append(seconds(run, monitor, batch(number, *shape), time=DAYS[number]))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    compares = [seconds(kmedrift.compare, batch(0, *shape), batch(at + 1, *shape)) for at in range(TIMED + 1)]
    return statistics.median(runs[1:]), statistics.median(compares[1:]), megabytes


def fill(monitor, shape):
    """The store's growth for each batch after the warm-up, in KB."""
    sizes = []
    for number in range(BEHIND):
        if error := run(monitor, batch(number, *shape), time=DAYS[number]).error:
            raise error
        sizes.append(Path(monitor.store).stat().st_size)
    return (sizes[-1] - sizes[7]) / (BEHIND - 8) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="*", default=list(SHAPES), choices=list(SHAPES))
    for name in parser.parse_args().only:
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
        with tempfile.TemporaryDirectory() as folder, fresh:
            monitor = Monitor(name=name, store=str(Path(folder, "store.db")))
            growth = fresh.submit(fill, monitor, SHAPES[name]).result()
            own, compared, megabytes = fresh.submit(timed, monitor, SHAPES[name]).result()
        ratio = f"run {own:.2f} s, compare {compared:.2f} s, ratio {own / compared:.1f}"
        print(f"{name} {SHAPES[name]}: {ratio}; {megabytes:.0f} MB; {growth:.0f} KB a batch", flush=True)


if __name__ == "__main__":
    main()
