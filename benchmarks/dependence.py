"""Level and power of the test of matching dependence, and what the dependence monitors do on real days of flights.

    python -m benchmarks.dependence level [--repeats 200] [--rows 1000 1000] [--only NAME ...]
    python -m benchmarks.dependence power [--repeats 100]
    python -m benchmarks.dependence flights [--days 365] [--only NAME ...]

Level and power are those of the p-value alone, before any tolerance.
"""

import argparse
import zlib
from itertools import pairwise

import numpy as np
import pandas as pd

from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.sources.flights import load_flights
from kmedrift.store import Store
from testbed.dependence import (
    LEVEL,
    POWER,
    draw_tables,
    matching_pvalue,
)


def pvalues(name, rows, repeats):
    """NaN where the result was inconclusive."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), *rows])
    problem = (LEVEL | POWER)[name]
    return np.array([matching_pvalue(draw_tables(problem, rows, rng), seed) for seed in range(repeats)], float)


def shuffled(column, share):
    def plant(day, rng):
        values, rows = day[column].to_numpy(copy=True), np.flatnonzero(rng.random(len(day)) < share)
        values[rows] = values[rng.permutation(rows)]
        return day.assign(**{column: values})

    return plant


def kilometres_from_noon(day, rng):
    return day.assign(distance=day["distance"] * np.where(day["hour"] >= 12, 1.609, 1))


MONITORS = {
    "must-depend": (
        {"test": {"kind": "hsic", "x": "distance", "y": "air_time", "min_effect": 0.5}},
        shuffled("air_time", 0.4),
    ),
    "dependence": (
        {
            "test": {
                "kind": "dependence",
                "x": ["distance", "carrier", "dep_delay"],
                "y": ["air_time", "arr_delay", "origin"],
            }
        },
        shuffled("air_time", 0.2),
    ),
    "time": ({"test": "time", "time_column": "time_hour"}, kilometres_from_noon),
    "paired": (
        {"test": {"kind": "paired", "key": ["carrier", "flight"]}, "columns": ["dest", "distance", "air_time"]},
        shuffled("dest", 1),
    ),
}


def replay(name, count):
    """The untouched days that drifted, of those judged, and whether a fault was found on every tenth."""
    options, plant = MONITORS[name]
    monitor, rng = Monitor(name=name, n_resamples=199, **options), np.random.default_rng(0)
    flights = load_flights()
    days = list(flights.groupby(pd.to_datetime(flights[["year", "month", "day"]])))[: count + 1]
    alarms, found, judged = [], [], 0
    with Store("sqlite://") as store:
        for number, ((_, before), (start, day)) in enumerate(pairwise(days)):
            given = {"time": start, "store": store, "reference": before if name == "paired" else None}
            if number > 10 and number % 10 == 0:
                found.append(evaluate(monitor, plant(day, rng), **given).result.status == "drift")
            result = run(monitor, day, **given).result
            judged += result.rule != "warming_up"
            if not result.passes:
                alarms.append(f"{start:%Y-%m-%d} {result.reason}")
    return alarms, judged, found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["level", "power", "flights"])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs=2, default=[1000, 1000], metavar=("REFERENCE", "BATCH"))
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    every = []
    for name in options.only or {"level": LEVEL, "power": POWER, "flights": MONITORS}[options.study]:
        if options.study == "flights":
            alarms, judged, found = replay(name, options.days)
            print(f"{name}: {len(alarms)} of {judged} days alarm; {sum(found)} of {len(found)} faults found")
            print(*(f"    {alarm}\n" for alarm in alarms), sep="", end="", flush=True)
        else:
            every.append(pvalues(name, options.rows, options.repeats))
            print(_rates(name, every[-1]), flush=True)
    if every:
        print(_rates("all", np.concatenate(every)))


def _rates(name, found):
    tested = found[~np.isnan(found)]
    rates = (f"{(tested <= alpha).sum() / max(len(tested), 1):.3f} at {alpha}" for alpha in (0.05, 0.01))
    return f"{name:<18}{', '.join(rates)}, of {len(tested)}"


if __name__ == "__main__":
    main()
