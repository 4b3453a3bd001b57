"""The time that a backtest of a year of flights takes, and what it finds.

python -m benchmarks.backtest
"""

import time
from collections import Counter

from kmedrift.monitor import Monitor
from kmedrift.monitor.backtest import backtest
from kmedrift.sources.flights import load_flights


def main():
    flights = load_flights()
    monitor = Monitor(name="flights", time_column="time_hour", period="1D", timezone="America/New_York")
    wall, cpu = time.perf_counter(), time.process_time()
    done = backtest(monitor, flights)
    print(f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")
    print("batches:", dict(Counter(str(each.result.status) for each in done.receipts)))
    print("alerts:", dict(Counter(str(alert.kind) for each in done.receipts for alert in each.alerts)))


if __name__ == "__main__":
    main()
