"""Faults of identifiers that no aspect of a single cell shows."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import kmedrift
from kmedrift.sources import SqlSource
from tests.support.replays import Replay


def events(seed, low=10**18, rows=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"event_id": rng.integers(low, 2 * low, rows), "amount": rng.normal(size=rows)})


def through(table, *types):
    for each in types:
        table = table.astype({"event_id": each})
    return table


def is_rounded(result):
    return any("lost their last digits" in each.description for each in result.findings)


@pytest.mark.parametrize(
    ("low", "types"),
    [(10**18, [float]), (10**18, [float, "int64"]), (10**18, [float, "int64", str]), (10**9, ["float32", "int64"])],
)
def test_identifiers_that_went_through_a_float_have_lost_precision(low, types):
    reference = through(events(0, low), *(each for each in types if each is str))
    assert is_rounded(kmedrift.compare(reference, through(events(1, low), *types)))
    assert kmedrift.compare(through(events(0, low), *types), through(events(1, low), *types)).status == "ok"


def test_a_monitor_remembers_that_they_were_exact():
    life = Replay.of(map(events, range(3)))
    assert is_rounded(life.judges(through(events(3), float)))


@pytest.mark.parametrize("source", ["frame", "parquet", "csv", "jsonl", "sql"])
def test_a_null_among_long_identifiers_rounds_none(source, tmp_path):
    batch, path = through(events(1), "Int64"), tmp_path / f"batch.{source}"
    batch.loc[0, "event_id"] = None
    if source == "sql":
        batch.to_sql("events", sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool), index=False)
        batch = SqlSource(f"sqlite:///{path}", table="events")
    elif source == "jsonl":
        path.write_text(
            "".join(f'{{"event_id": {a}, "amount": {b}}}\n' for a, b in batch.itertuples(False)).replace("<NA>", "null")
        )
    elif source != "frame":
        getattr(batch, f"to_{source}")(path, index=False)
    assert not is_rounded(kmedrift.compare(events(0), batch if source in ("frame", "sql") else path))


def visits(users, first_day, days):
    rng = np.random.default_rng(first_day)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(first_day + rng.random(600 * days) * days, "D")
    who = [f"{users}{each}@example.org" for each in rng.integers(300, size=len(at))]
    return pd.DataFrame({"at": at, "who": who, "amount": rng.normal(size=len(at))})


def test_values_that_came_back_for_days_may_not_all_be_new():
    assert kmedrift.compare(visits("a", 0, 3), visits("a", 3, 1)).status == "ok"
    [finding] = kmedrift.compare(visits("a", 0, 3), visits("b", 3, 1)).findings
    assert (finding.columns, finding.figures.after) == (("who",), 100)


def test_they_may_if_each_day_has_its_own_or_much_time_has_passed():
    assert kmedrift.compare(pd.concat(map(visits, "abc", range(3), [1] * 3)), visits("d", 3, 1)).status == "ok"
    assert kmedrift.compare(visits("a", 0, 3), visits("b", 300, 1)).status == "ok"
