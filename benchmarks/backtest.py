"""A year of flights, day by day and as one backtest, beside NannyML's univariate and multivariate detectors.

python -m benchmarks.backtest [--alone]

NannyML is fitted once, on the first 56 days, and stores nothing. The monitor's reference rolls, and day by day it
stores each result in SQLite. Imports and reading the table are not timed.
"""

import argparse
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import peers
from kmedrift.monitor import Monitor, run
from kmedrift.monitor.backtest import backtest
from kmedrift.sources.flights import load_flights
from kmedrift.store import Store

ZONE = "America/New_York"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--alone", action="store_true", help="only the backtest")
    options, flights = parser.parse_args(), load_flights()
    monitor = Monitor(name="flights", time_column="time_hour", period="1D", timezone=ZONE)
    start = time.perf_counter()
    done = backtest(monitor, flights)
    print(f"backtest: {(at_once := time.perf_counter() - start):.1f} s")
    print("batches:", dict(Counter(str(each.result.status) for each in done.receipts)))
    print("alerts:", dict(Counter(str(alert.kind) for each in done.receipts for alert in each.alerts)), flush=True)
    if options.alone:
        return
    local = flights["time_hour"].dt.tz_convert(ZONE).dt.tz_localize(None)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "store.db")) as store:
        days, start = list(flights.groupby(local.dt.date)), time.perf_counter()
        for day, rows in days:
            run(monitor, rows, time=str(day), store=store)
        daily = time.perf_counter() - start
        flights.assign(time_hour=local).to_csv(table := Path(folder, "flights.csv"), index=False)
        command = [peers.python_of("nannyml"), "-W", "ignore", "-m", "benchmarks.year_worker", table]
        theirs = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-2:]
    for job, own, other in zip(("day by day", "at once"), (daily, at_once), map(float, theirs), strict=True):
        print(f"{job}: kmedrift {own:.1f} s, NannyML {other:.1f} s, ratio {other / own:.2f}")


if __name__ == "__main__":
    main()
