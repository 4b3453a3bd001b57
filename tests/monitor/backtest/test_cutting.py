import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa

from kmedrift.monitor import Monitor
from kmedrift.monitor.backtest import backtest
from kmedrift.monitor.backtest.cutting import cut
from kmedrift.sources import SqlSource, parquet, read_table
from tests.support.histories import readings
from tests.support.warehouses import orders, revenue, stock

MONITOR = Monitor(name="readings", n_resamples=199)


@pytest.fixture(scope="module")
def table():
    """Unsorted, without day 5, and with one row on the last day."""
    table = readings(days=31, rows=1000)[:30_001]
    return table[table["ts"].dt.day != 5].sample(frac=1, random_state=0)


def ids_by_day(periods):
    batches = (read_table(periods.batch(number)) for number in range(len(periods.starts)))
    return {start.day: list(batch["reading_id"]) for start, batch in zip(periods.starts, batches, strict=True)}


def expected(table, days):
    return {day: list(table["reading_id"][table["ts"].dt.day == day]) for day in days}


@pytest.mark.parametrize("name", ["all.parquet", "all.csv"])
@pytest.mark.slow
def test_a_large_file_gives_each_period_its_rows(table, saved, name):
    periods = cut(MONITOR, saved(table, name), None, None)
    assert isinstance(periods.batch(0), pa.RecordBatchReader)
    assert ids_by_day(periods) == expected(table, range(1, 32))


def test_a_large_file_is_not_read_again_for_each_period(table, saved, monkeypatch):
    reads, read = [], parquet.read_parquet
    monkeypatch.setattr(parquet, "read_parquet", lambda *arguments: reads.append(1) or read(*arguments))
    ids_by_day(cut(MONITOR, saved(table, "all.parquet"), None, None))
    assert 0 < len(reads) <= 4


@pytest.mark.slow
def test_a_database_is_asked_once_for_the_periods_wanted(table, tmp_path, little_memory):
    engine, statements = sa.create_engine(f"sqlite:///{tmp_path / 'source.db'}"), []
    table.to_sql("readings", engine, index=False)
    sa.event.listen(engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    monitor = Monitor(name="m", source=SqlSource(engine, table="readings"), time_column="ts")
    assert ids_by_day(cut(monitor, None, "2024-01-04", "2024-01-12")) == expected(table, range(4, 13))
    (fetch,) = (each for each in statements if "reading_id" in each)
    assert "WHERE" in fetch
    engine.dispose()


@pytest.mark.slow
def test_a_large_file_gets_the_verdicts_of_its_frame(saved):
    table = readings(days=9, rows=600)
    table.loc[table["ts"] >= pd.Timestamp("2024-01-09"), "load"] *= 10
    large, held = (backtest(MONITOR, each, faults=False).to_dict() for each in (saved(table, "all.parquet"), table))
    assert large == held
    assert [each["status"] for each in large["batches"][-2:]] == ["ok", "drift"]


@pytest.mark.parametrize(
    ("table", "clock", "period"),
    [
        (stock(24, 5, "MS"), "taken_on", "1M"),
        (stock(every="7D"), "taken_on", "1W"),
        (revenue(), "day", "1D"),
        (orders(60, 3), "created_at", "1W"),
        (orders(1), "created_at", "1D"),
    ],
)
def test_the_period_follows_the_pace_unless_it_is_given(table, clock, period):
    strays = table[:2].assign(**{clock: [pd.Timestamp(0), None]})
    table = pd.concat([strays, table]).astype({clock: "datetime64[us]"})
    for given, expected in (None, period), ("2D", "2D"):
        assert cut(Monitor(name="m", time_column=clock, period=given), table, None, None).monitor.period == expected
