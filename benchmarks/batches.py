"""Batches as points, herding, and the time of the conditional and goodness-of-fit tests on many rows.

python -m benchmarks.batches [--only similar|predict|herding|time] [--days 120]
"""

import argparse
import time

import numpy as np
import pandas as pd

import kmedrift
from kmedrift.monitor import Monitor, predict_metric, run, similar_batches
from kmedrift.sources.flights import load_flights
from kmedrift.store import Store
from testbed.tables import rentals

FAULTS = {
    "kilometres": lambda day, hit: day.assign(distance=day["distance"] * np.where(hit, 1.609, 1)),
    "new origin": lambda day, hit: day.assign(origin=day["origin"].mask(hit, "HPN")),
    "default distance": lambda day, hit: day.assign(distance=day["distance"].mask(hit, 0)),
    "lost carrier": lambda day, hit: day.assign(carrier=day["carrier"].mask(hit)),
}


def replayed(count, store, faulty):
    """The first days of flights, through a monitor with a short reference. `faulty` plants a fault in every fifth."""
    flights, rng = load_flights(), np.random.default_rng(0)
    days = dict(list(flights.groupby(pd.to_datetime(flights[["year", "month", "day"]])))[:count])
    monitor = Monitor(name="flights", reference={"kind": "rolling", "batches": 14, "anchor": False})
    planted = {}
    for number, (start, day) in enumerate(days.items()):
        if faulty and number > 14 and number % 5 == 0:
            name = planted[f"{start:%Y-%m-%d}"] = list(FAULTS)[number // 5 % len(FAULTS)]
            day = FAULTS[name](day, rng.random(len(day)) < rng.uniform(0.1, 0.2))
        run(monitor, day, time=start, store=store)
    return days, planted


def similar(count):
    with Store("sqlite://") as store:
        _, planted = replayed(count, store, faulty=True)
        repeats = list(planted)[len(FAULTS) :]
        nearest = {key: similar_batches("flights", key, store=store).incidents[:1] for key in repeats}
    right = sum(planted.get(each.batch_key) == planted[key] for key, found in nearest.items() for each in found)
    print(f"similar: the nearest incident had the same of {len(FAULTS)} faults in {right} of {len(repeats)} batches")


def predict(count):
    with Store("sqlite://") as store:
        days, _ = replayed(count, store, faulty=False)
        # The error of a model that says a flight arrives as late as it left.
        errors = pd.Series({start: (day["arr_delay"] - day["dep_delay"]).abs().mean() for start, day in days.items()})
        late = count // 4
        forecast = predict_metric("flights", errors[:-late], store=store)
    told, actual = forecast.predictions, errors[-late:].to_numpy()
    print(
        f"predict: cross-validated R² {forecast.score:.2f}, error {forecast.error:.2f} against "
        f"{forecast.baseline_error:.2f}; next {late} days: error {np.abs(told['predicted'] - actual).mean():.2f}"
        f" and {((told['low'] <= actual) & (actual <= told['high'])).mean():.0%} inside the 90% interval"
    )


def herding(_):
    """The MMD is what herding minimises. The columns' distribution functions are a check that it never saw."""
    table = load_flights().sample(10_000, random_state=0)
    numbers = table[["dep_delay", "arr_delay", "air_time", "distance", "dep_time"]]
    deciles = numbers.quantile(np.arange(1, 10) / 10).to_numpy()[:, None]

    def gap(labels):
        shares = [(part.to_numpy() <= deciles).mean(axis=1) for part in (numbers.loc[labels], numbers)]
        return np.abs(shares[0] - shares[1]).mean()

    for count in (10, 100, 1000):
        summary = kmedrift.summarise(table, count)
        random = np.mean([gap(table.sample(count, random_state=seed).index) for seed in range(100)])
        print(
            f"herding {count}: MMD {summary.error:.4f} against {summary.random_error:.4f}, worth {summary.worth} "
            f"rows; error in the share below each decile {gap(summary.rows.index):.4f} against {random:.4f}"
        )


def timing(_):
    rng = np.random.default_rng(0)
    tables, points = (rentals(100_000, rng), rentals(100_000, rng, rush=4)), rng.normal(size=(1_000_000, 10))
    test = {"kind": "conditional", "given": ["hour", "temp", "sky"]}
    jobs = {
        "conditional, 100,000 rows a side": lambda: kmedrift.compare(*tables, test=test),
        "goodness of fit, 1,000,000 rows by 10": lambda: kmedrift.ksd_test(points, np.negative),
    }
    for name, job in jobs.items():
        wall, cpu = time.perf_counter(), time.process_time()
        pvalue = job().pvalue
        print(f"{name}: {time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU), p = {pvalue}")


def main():
    parts = {"similar": similar, "predict": predict, "herding": herding, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--days", type=int, default=120)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.days)


if __name__ == "__main__":
    main()
