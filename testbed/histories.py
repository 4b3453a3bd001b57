"""Tables with a history, and faults to plant in a day of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kmedrift.sources.flights import load_flights

COUNTRIES = ["US", "DE", "FR", "GB", "JP", "BR", "IN", "SE", "NZ", "KE"]


@dataclass(frozen=True)
class Shop:
    """Simulated orders. Every day has its own prices, mix of countries, null rate and latency."""

    rows: int = 1000
    days: int = 116
    swing: float = 0.04  # of a day's own level, as a share
    tail: float = 30  # degrees of freedom of those levels: few make rare, wild days
    weekly: float = 0.0  # how much a weekend differs
    trend: float = 0.0  # in a day
    memory: float = 0.0  # correlation of one row with the next
    weather: bool = False  # a column that differs more between days than within one
    extra_columns: int = 0

    def table(self, seed=0):
        rng = np.random.default_rng(seed)
        temperatures = 12 + 6 * autoregressive(self.days, 0.8, rng) + 0.1 * np.arange(self.days)
        table = pd.concat([self.day(day, temperatures[day], rng) for day in range(self.days)], ignore_index=True)
        return table.assign(order_id=np.arange(len(table)))

    def day(self, day, temperature, rng):
        start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
        weekend = self.weekly * (start.weekday() >= 5)
        rows = rng.poisson(self.rows * np.exp(-weekend + self.trend * day + rng.normal(0, 0.04)))

        def level(size=None):
            return self.swing * rng.standard_t(self.tail, size)

        def noise():
            return autoregressive(rows, self.memory, rng)

        shares = np.exp(-0.45 * np.arange(10) + 2 * level(10) + weekend * (np.arange(10) % 3 == 1))
        price = np.exp(3 + 0.6 * noise() + level() + weekend + self.trend * day).round(2)
        quantity = 1 + rng.poisson(1.5 * np.exp(level() + weekend), rows)
        distance = np.exp(5 + 0.8 * noise()).round()
        columns = {
            "ts": start + pd.to_timedelta(np.sort(rng.integers(86_400, size=rows)), "s"),
            "price": price,
            "quantity": quantity,
            "total": (price * quantity * rng.uniform(0.9, 1.1, rows)).round(2),
            "distance": distance,
            "hours": (5 + distance / 20 * np.exp(level() + 0.1 * noise()) + noise()).round(1),
            "latency": np.exp(4 + 5 * level() + 0.7 * noise() + self.trend * day),
            "rating": np.where(rng.random(rows) < 0.2 * np.exp(3 * level()), np.nan, rng.integers(1, 6, rows)),
            "country": rng.choice(COUNTRIES, rows, p=shares / shares.sum()),
            "product": np.char.add("p", (rng.zipf(1.3, rows) % 3000 + day // 10 * (self.trend > 0)).astype(str)),
            "gift": rng.random(rows) < 0.1 * np.exp(2 * level() + weekend),
        }
        if self.weather:
            columns["temperature"] = (temperature + 2 * noise()).round(1)
        common = noise()
        columns |= {f"sensor_{i}": 0.6 * common + noise() + 2 * level() for i in range(self.extra_columns)}
        return pd.DataFrame(columns)


def autoregressive(size, memory, rng):
    shocks = rng.standard_normal(size)
    shocks[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks)


def edit(column, share, new_values):
    def fault(day, rng):
        values = day[column].astype(float) if day[column].dtype.kind in "iu" else day[column]
        return day.assign(**{column: values.mask(rng.random(len(day)) < share, new_values(values, rng))})

    return fault


def other_rows(values, rng):
    return rng.permutation(values.to_numpy())


def shop_faults(share):
    return {
        "unit": edit("price", 2 * share, lambda values, rng: values * 100),
        "nulls": edit("distance", share, lambda values, rng: np.nan),
        "bad join": edit("hours", 8 * share, other_rows),
        "default": edit("latency", 2 * share, lambda values, rng: 50.0),
        "new level": edit("country", share, lambda values, rng: "XX"),
        "lost level": lambda day, rng: day[day["country"] != "DE"],
    }


FLIGHT_FAULTS = {
    "unit": edit("air_time", 0.05, lambda values, rng: values * 60),
    "nulls": edit("carrier", 0.02, lambda values, rng: None),
    "bad join": edit("distance", 0.2, other_rows),
    "default": edit("sched_arr_time", 0.05, lambda values, rng: 1200.0),
    "new level": edit("carrier", 0.03, lambda values, rng: "ZZ"),
    "lost level": lambda day, rng: day[day["origin"] != "LGA"],
}


def flights():
    table = load_flights()
    return table.assign(ts=table.pop("time_hour").dt.tz_convert("America/New_York"))


def with_bad_days(table, faults, seed=0):
    """One day in 56 has every fault. It is never a batch, but always in the reference."""
    rng = np.random.default_rng(seed)
    days = [day for _, day in table.groupby(table["ts"].dt.date)]
    bad = range(55, len(days), 56)
    for position in bad:
        for fault in faults.values():
            days[position] = fault(days[position], rng)
    spoilt = pd.concat(days, ignore_index=True)
    spoilt.attrs["bad days"] = bad
    return spoilt


# Name: how to make the table from a seed, and its faults.
HISTORIES = {
    "flights": (lambda seed: flights(), FLIGHT_FAULTS),
    "steady": (Shop(swing=0).table, shop_faults(0.02)),
    "shop": (Shop().table, shop_faults(0.02)),
    "100 rows a day": (Shop(rows=100).table, shop_faults(0.1)),
    "weekly cycle": (Shop(weekly=0.6).table, shop_faults(0.02)),
    "autocorrelated": (Shop(memory=0.97).table, shop_faults(0.02)),
    "one bad day": (lambda seed: with_bad_days(Shop().table(seed), shop_faults(0.05)), shop_faults(0.02)),
    "heavy tails": (Shop(tail=2.5).table, shop_faults(0.02)),
    "trend": (Shop(trend=0.01).table, shop_faults(0.02)),
    "weather": (Shop(weather=True).table, shop_faults(0.02)),
    "20,000 rows a day": (Shop(rows=20_000).table, shop_faults(0.002)),
    "100 columns": (Shop(rows=500, extra_columns=88).table, shop_faults(0.04)),
}
