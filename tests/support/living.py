"""A monitor that lives through seeded batches of sales."""

import numpy as np
import pandas as pd

from kmedrift.monitor import Monitor, evaluate, run

DAYS = pd.date_range("2024-01-01", periods=400)  # from a Monday


def sales(rows, start, seconds=86_400, kinds=None, seed=0):
    rng = np.random.default_rng([int(start.timestamp()), seed])
    columns = {
        "price": rng.lognormal(3, 0.5, rows).round(2),
        "kind": rng.choice(list("abc"), rows, p=kinds),
        "ts": start + pd.to_timedelta(np.sort(rng.integers(0, seconds, rows)), "s"),
    }
    return pd.DataFrame(columns)


def about(rows, start):
    return np.random.default_rng(int(start.timestamp())).poisson(rows)


class Life:
    """`pages` has the time of each batch that opened or updated an incident, and `stopped` of each that failed."""

    def __init__(self, store, **options):
        self.monitor = Monitor(**{"name": "sales", "time_column": "ts", "period": "1D", "n_resamples": 99, **options})
        self.store, self.pages, self.stopped = store, [], []

    def run(self, times, make=lambda time: sales(about(200, time), time)):
        for time in times:
            receipt = run(self.monitor, make(time), time=time, store=self.store)
            assert receipt.error is None, receipt.error
            self.pages += [time for alert in receipt.alerts if alert.kind != "resolved"]
            self.stopped += [] if receipt.result.passes else [time]
        return receipt

    def judge(self, batch, time):
        return evaluate(self.monitor, batch, time=time, store=self.store).result
