"""Small tables with a history."""

import numpy as np
import pandas as pd


def readings(days, rows=240, first="2024-01-01", zone=None, seed=0):
    """Evenly timed rows, all from one distribution, in which `cost` follows `load`."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(first, periods=days * rows, freq=pd.Timedelta(days=1) / rows, tz=zone)
    load = rng.normal(100, 10, len(times))
    columns = {
        "ts": times,
        "reading_id": [f"r-{number}" for number in range(len(times))],
        "hour": times.hour,
        "site": rng.choice(list("abcd"), len(times)),
        "load": load,
        "cost": 2 * load + rng.normal(0, 5, len(times)),
    }
    return pd.DataFrame(columns)


def split_last_day(table):
    is_last = table["ts"].dt.date == table["ts"].iloc[-1].date()
    return table[~is_last], table[is_last]


def troubled_readings():
    """Twenty days, of which day 11 has a wrong unit, day 14 half its rows, and day 17 none."""
    table = readings(days=20)
    day = table["ts"].dt.day
    table.loc[day == 11, "load"] *= 10
    return table[(day != 17) & ((day != 14) | (table["hour"] < 12))]
