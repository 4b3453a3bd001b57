"""Small tables of each kind, whose history ends on the day before `TODAY`."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from kmedrift import times
from tests.support.tables import shop

TODAY = datetime(2024, 5, 16, 9, tzinfo=UTC)


@pytest.fixture
def today(monkeypatch):
    """The monitors' clock runs on from `TODAY`."""
    offset = TODAY - times.now()
    monkeypatch.setattr(times, "now", lambda: datetime.now(UTC) + offset)


def last_days(count):
    return pd.date_range(end=pd.Timestamp(TODAY.date()) - pd.Timedelta(days=1), periods=count)


def orders(days=12, rows=150):
    """Events, with a second timestamp that comes first and is not their time."""
    frame, rng = shop(days * rows, 0), np.random.default_rng(0)
    created = np.sort(last_days(days).repeat(rows) + pd.to_timedelta(rng.integers(86_400, size=len(frame)), "s"))
    updated = created + pd.to_timedelta(rng.integers(60, size=len(frame)), "s")
    return pd.DataFrame({"order_id": np.arange(len(frame)) + 1000, "updated_at": updated, "created_at": created}).join(
        frame
    )


def stock(days=12, items=80, every="1D"):
    """Snapshots, whose items also have the time at which they were made."""
    dates = pd.date_range(end=last_days(1)[0], periods=days, freq=every)
    made = dates[0] - pd.to_timedelta(np.arange(items)[::-1] * 3600, "s")
    return pd.DataFrame(
        {
            "created_at": np.tile(made, days),
            "taken_on": dates.repeat(items),
            "sku": np.tile([f"SKU-{number:04}" for number in range(items)], days),
            "on_hand": np.random.default_rng(0).poisson(40, days * items),
        }
    )


def revenue(days=12):
    return pd.DataFrame({"day": last_days(days).date, "revenue": np.random.default_rng(0).normal(5000, 200, days)})


def customers(rows=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "customer_id": np.arange(rows) + 1,
            "birth_date": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(15_000, size=rows), "D"),
            "signed_up_at": last_days(1)[0] - pd.to_timedelta(np.sort(rng.integers(9e7, size=rows))[::-1], "s"),
            "tier": rng.choice(["free", "paid"], rows),
        }
    )


def load(url, tables, schema=None, if_exists="replace"):
    engine = sa.create_engine(url)
    for name, frame in tables.items():
        frame.to_sql(name, engine, schema=schema, index=False, if_exists=if_exists)
    engine.dispose()
    return url
