"""Tables in which nothing changes, of the kinds that make permutation tests go wrong."""

import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd

import kmedrift
from testbed.tables import flights, noise, orders, sensors, tickets

Draw = Callable[[int, np.random.Generator], pd.DataFrame]


def ties(n: int, rng: np.random.Generator) -> pd.DataFrame:
    mostly_zero = (rng.random(n) < 0.1) * rng.exponential(size=n)
    return pd.DataFrame({"mostly_zero": mostly_zero, "flag": rng.random(n) < 0.03, "count": rng.poisson(0.5, n)})


def long_tail(n: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"page": rng.zipf(1.3, n).astype(str), "seconds": rng.pareto(0.8, n)})


def nulls(n: int, rng: np.random.Generator) -> pd.DataFrame:
    return sensors(n, rng, width=5).mask(rng.random((n, 5)) < [0.001, 0.02, 0.1, 0.5, 0.97])


def in_order(n: int, rng: np.random.Generator) -> pd.DataFrame:
    return orders(n, rng).sort_values(["channel", "price"])


def customers(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Customers of very unequal activity, whose rows are much alike."""
    count = n // 8
    customer = np.repeat(np.arange(count), rng.geometric(1 / 8, count))
    own = rng.normal(size=(count, 2))[customer]
    return pd.DataFrame(
        {
            "customer": customer,
            "spend": np.exp(own[:, 0] + 0.3 * rng.normal(size=len(customer))),
            "age": (40 + 10 * own[:, 1]).round(),
            "region": rng.choice(list("abcdefgh"), count)[customer],
        }
    )


def loaded_again(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """A feed that always sends some rows twice."""
    rows = tickets(n, rng, first_id=int(rng.integers(10**6, 9 * 10**6)))[["ticket_id", "opened_at", "plan", "minutes"]]
    return pd.concat([rows, rows[rng.random(n) < 0.02]])


def tickets_from(start: str, span: str, first_id: int) -> Draw:
    return lambda n, rng: tickets(n, rng, pd.Timestamp(start), span, first_id)


A_WEEK = tickets_from("2024-03-04 13:00", "155h", 7000)
ROW_BY_ROW = {"rule": "plain", "volume": False}

# Each is a table or one for each side, the rows of the reference and of the batch, and options.
CASES: dict[str, tuple[Draw | tuple[Draw, Draw], int, int, dict]] = {
    "ties": (ties, 1000, 1000, {}),
    "long-tailed levels": (long_tail, 3000, 2000, {}),
    "nulls": (nulls, 1000, 700, {}),
    "sorted rows": (in_order, 1003, 997, {}),
    "flights": (flights, 1000, 1000, {}),
    "1,000 rows against 20": (orders, 1000, 20, {}),
    "200 rows against 1,000,000": (
        lambda n, rng: noise(n, rng, width=2).assign(k=rng.integers(4, size=n)),
        200,
        10**6,
        {},
    ),
    "40,000 rows a side": (ties, 40_000, 40_000, {}),
    "clustered rows, with group=": (customers, 2000, 1000, {"group": "customer"}),
    "text, ids and times: the next day": ((A_WEEK, tickets_from("2024-03-11", "1D", 9500)), 2000, 700, ROW_BY_ROW),
    "text, ids and times: three hours": (
        (A_WEEK, tickets_from("2024-04-06 22:00", "3h", 99_900)),
        2000,
        300,
        ROW_BY_ROW,
    ),
    "text, ids and times: four days": (
        (A_WEEK, tickets_from("2024-12-30 15:00", "100h", 500_000)),
        1500,
        1500,
        ROW_BY_ROW,
    ),
    "the usual duplicates": (loaded_again, 3000, 1000, ROW_BY_ROW),
}


def false_alarms(name: str, repeats: int, n_resamples: int = 999) -> pd.DataFrame:
    """For each draw, the p-value and the smallest adjusted p-value of a finding."""
    table, reference_rows, batch_rows, options = CASES[name]
    draws = []
    for repeat in range(repeats):
        rng = np.random.default_rng([zlib.crc32(name.encode()), repeat])
        earlier, later = table if isinstance(table, tuple) else (table, table)
        reference, batch = earlier(reference_rows, rng), later(batch_rows, rng)
        result = kmedrift.compare(reference, batch, alpha=0.05, n_resamples=n_resamples, rng=repeat, **options)
        draws.append((result.pvalue, min((finding.pvalue or 0 for finding in result.findings), default=1)))
    return pd.DataFrame(draws, columns=["test", "findings"])
