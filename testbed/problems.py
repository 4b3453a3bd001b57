"""Drift problems. Each draws a reference and a batch. The defaults were tuned on TUNING, and never on HELD_OUT."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from testbed.tables import digits, embeddings, flights, noise, orders, ring, sensors, weather

Draw = Callable[[int, np.random.Generator], pd.DataFrame]


@dataclass(frozen=True)
class Problem:
    reference: Draw
    batch: Draw
    column: str | None = None  # where the fault is, if in one column
    sizes: tuple[float, float] = (1, 1)  # each side's rows, as multiples of the rows asked for

    def __call__(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self.reference(round(rows * self.sizes[0]), rng), self.batch(round(rows * self.sizes[1]), rng)


def planted(table: Draw, column: str, share: float, change: Callable, sizes: tuple[float, float] = (1, 1)) -> Problem:
    """`change(values, rng)` replaces a random share of one column."""

    def batch(n: int, rng: np.random.Generator) -> pd.DataFrame:
        rows = table(n, rng)
        values = rows[column].astype("float64") if rows[column].dtype.kind in "iub" else rows[column]
        return rows.assign(**{column: values.where(rng.random(n) >= share, change(values, rng))})

    return Problem(table, batch, column, sizes)


def rewritten(table: Draw, change: Callable, sizes: tuple[float, float] = (1, 1)) -> Problem:
    return Problem(table, lambda n, rng: change(table(n, rng), rng), sizes=sizes)


def thinned(table: Draw, condition: str, share: float, sizes: tuple[float, float] = (1, 1)) -> Problem:
    """A share of the rows that meet the condition is lost."""

    def batch(n: int, rng: np.random.Generator) -> pd.DataFrame:
        rows = table(2 * n, rng)
        lost = rows.eval(condition).to_numpy(bool) & (rng.random(2 * n) < share)
        return rows[~lost].head(n).reset_index(drop=True)

    return Problem(table, batch, sizes=sizes)


def times(factor: float, decimals: int = 9) -> Callable:
    return lambda values, rng: (values * factor).round(decimals)


def plus(offset: float) -> Callable:
    return lambda values, rng: values + offset


def jitter(spread: float) -> Callable:
    return lambda values, rng: values + spread * rng.normal(size=len(values))


def becomes(value: object) -> Callable:
    return lambda values, rng: value


def from_other_rows(values: pd.Series, rng: np.random.Generator) -> pd.Series:
    return values.iloc[rng.permutation(len(values))].set_axis(values.index)


def each_column_moves(size: float) -> Callable:
    return lambda rows, rng: rows + size * rng.choice([-1, 1], rows.shape[1])


def coupled(strength: float) -> Callable:
    return lambda rows, rng: rows.assign(x1=strength * rows.x0 + np.sqrt(1 - strength**2) * rows.x1)


wide_noise, wide_sensors = partial(noise, width=200), partial(sensors, width=200)

TUNING = {
    "orders: price up 3%": planted(orders, "price", 1, times(1.03, 2)),
    "orders: total in cents, 1%": planted(orders, "total", 0.01, times(100)),
    "orders: category from other rows": planted(orders, "category", 0.12, from_other_rows),
    "orders: new channel": planted(orders, "channel", 0.012, becomes("kiosk")),
    "orders: age defaults to 35": planted(orders, "age", 0.04, becomes(35)),
    "orders: rating nulls": planted(orders, "rating", 0.22, becomes(np.nan)),
    "orders: app orders lost": thinned(orders, "channel == 'app'", 0.32),
    "orders: slower delivery": planted(orders, "delivery_days", 0.25, plus(1)),
    "orders: new country, 10:1": planted(orders, "country", 0.015, becomes("atlantis"), (3, 0.3)),
    "orders: age shifts, 10:1": planted(orders, "age", 1, times(1.08), (3, 0.3)),
    "sensors: one drifts": planted(sensors, "s4", 1, plus(0.09)),
    "sensors: one is noisier": planted(sensors, "s5", 1, jitter(0.32)),
    "sensors: one sticks": planted(sensors, "s7", 0.012, becomes(10.0)),
    "sensors: spikes": planted(sensors, "s2", 0.015, plus(6)),
    "sensors: misjoined, 1:5": planted(sensors, "s1", 0.08, from_other_rows, (0.5, 2.5)),
    "noise: all move a little": rewritten(noise, each_column_moves(0.05)),
    "noise: all spread a little": rewritten(noise, lambda rows, rng: rows * 1.03),
    "noise: two become correlated": rewritten(noise, coupled(0.21)),
    "noise: one is skewed": planted(noise, "x3", 1, lambda v, rng: v + 0.12 * (v**2 - 1)),
    "wide noise: one moves": planted(wide_noise, "x9", 1, plus(0.22)),
    "wide sensors: one is misjoined": planted(wide_sensors, "s8", 0.1, from_other_rows),
    "ring: thicker": Problem(ring, partial(ring, thickness=0.116)),
    "embeddings: new topic": Problem(embeddings, partial(embeddings, new_topic=0.03)),
    "embeddings: offset": Problem(embeddings, partial(embeddings, offset=0.002)),
    "embeddings: blurred": Problem(embeddings, partial(embeddings, blur=0.018)),
    "flights: long-haul lost": thinned(flights, "distance > 2000", 0.42),
    "flights: delays clipped": planted(flights, "dep_delay", 1, lambda v, rng: v.clip(upper=190)),
}

HELD_OUT = {
    "weather: temperature in Celsius, 1.5%": planted(weather, "temp", 0.015, lambda v, rng: (v - 32) / 1.8),
    "weather: humidity from other rows": planted(weather, "humid", 0.02, from_other_rows),
    "weather: pressure up": planted(weather, "pressure", 1, plus(1.2)),
    "weather: wind direction defaults to 0": planted(weather, "wind_dir", 0.03, becomes(0)),
    "weather: dew point nulls": planted(weather, "dewp", 0.012, becomes(np.nan)),
    "weather: one station thinned": thinned(weather, "origin == 'JFK'", 0.33),
    "weather: dew point noise, 20:1": planted(weather, "dewp", 0.03, jitter(4), (5, 0.25)),
    "digits: threes lost": thinned(digits, "target == 3", 0.6),
    "digits: labels from other rows": planted(digits, "target", 0.06, from_other_rows),
    "digits: dead pixel": planted(digits, "pixel_3_4", 0.1, becomes(0)),
    "flights: carrier from other rows": planted(flights, "carrier", 0.15, from_other_rows),
    "flights: arrival an hour late, 3%": planted(flights, "arr_delay", 0.03, plus(60)),
    "flights: origin swapped": planted(flights, "origin", 0.08, from_other_rows),
    "orders: quantity doubled, 4%": planted(orders, "quantity", 0.04, times(2)),
    "orders: express from other rows": planted(orders, "express", 0.2, from_other_rows),
    "sensors: gain up": planted(sensors, "s10", 1, lambda v, rng: 10 + 1.08 * (v - 10)),
    "wide noise: all move a little": rewritten(wide_noise, each_column_moves(0.025)),
    "wide sensors: one drifts": planted(wide_sensors, "s50", 1, plus(0.11)),
    "ring: five lobes": Problem(ring, partial(ring, twist=0.04)),
    "embeddings: topics shift": Problem(embeddings, partial(embeddings, tilt=0.3)),
}

# Faults in one row of 2,000, for large samples.
RARE = {
    "orders: total in cents": planted(orders, "total", 0.0005, times(100)),
    "orders: new country": planted(orders, "country", 0.0005, becomes("atlantis")),
    "sensors: one sticks": planted(sensors, "s7", 0.0005, becomes(10.0)),
    "flights: distance in km": planted(flights, "distance", 0.0005, times(1.609)),
    "weather: humidity from other rows": planted(weather, "humid", 0.0005, from_other_rows),
}


def mixture(width, rows):
    """Four distant modes, of which one widens (Biggs, Schrab and Gretton 2023)."""

    def side(rng, width):
        corners = rng.choice([-20.0, 20.0], (rows, 2))
        return corners + rng.normal(size=(rows, 2)) * np.where((corners < 0).all(axis=1, keepdims=True), width, 1)

    return lambda rng: (side(rng, 1), side(rng, width))
