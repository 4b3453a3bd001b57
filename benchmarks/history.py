"""How often untouched days alarm, and planted faults are found, when each day is judged by the days before it.

python -m benchmarks.history [--only NAME ...] [--window 56] [--every 3] [--fault-every 12] [--seed 1]
"""

import argparse

import numpy as np
import pandas as pd

import kmedrift
from testbed.histories import HISTORIES

FIRST_BATCH = 56


def replay(table, faults, window, every, fault_every):
    """The name of each batch's fault, or "untouched", and whether it was not `ok`."""
    days = pd.factorize(table["ts"].dt.date, sort=True)[0]
    rng = np.random.default_rng(0)
    for day in range(FIRST_BATCH, days.max() + 1, every):
        if day in table.attrs.get("bad days", ()):
            continue
        reference, batch = table[(days >= day - window) & (days < day)], table[days == day]
        yield "untouched", kmedrift.compare(reference, batch, time_column="ts", period="1D").status != "ok"
        for name, fault in faults.items() if (day - FIRST_BATCH) % fault_every == 0 else ():
            yield name, kmedrift.compare(reference, fault(batch, rng), time_column="ts", period="1D").status == "drift"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=HISTORIES, default=list(HISTORIES), metavar="NAME")
    parser.add_argument("--window", type=int, default=56, help="days in the reference")
    parser.add_argument("--every", type=int, default=3, help="test every n-th day")
    parser.add_argument("--fault-every", type=int, default=12, help="plant faults in every n-th day")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated tables; the limits were tuned on 0")
    arguments = parser.parse_args()
    for name in arguments.only:
        make, faults = HISTORIES[name]
        outcomes = replay(make(arguments.seed), faults, arguments.window, arguments.every, arguments.fault_every)
        counts = pd.DataFrame(outcomes, columns=["fault", "alarm"]).groupby("fault", sort=False)["alarm"]
        print(f"{name}:", ", ".join(f"{fault} {alarms.sum()}/{len(alarms)}" for fault, alarms in counts), flush=True)


if __name__ == "__main__":
    main()
