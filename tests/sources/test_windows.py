"""Every form of time column gives a window the same rows, from files and from databases."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from kmedrift import InputError
from kmedrift.monitor import Monitor, run
from kmedrift.sources import FileSource, SqlSource, Window, read_table
from tests.support.databases import DATABASES, execute, new_database

ZONE = ZoneInfo("America/Los_Angeles")
# Around 10 March, which has 23 hours there.
TIMES = pd.Series(pd.date_range("2024-03-04", "2024-03-17", freq="30min", tz=ZONE, inclusive="left"))
UTC = TIMES.dt.tz_convert("UTC")
SECONDS = (UTC - pd.Timestamp(0, tz="UTC")) // pd.Timedelta("1s")
FORMS = {
    "naive": TIMES.dt.strftime("%Y-%m-%dT%H:%M:%S"),
    "minutes": TIMES.dt.strftime("%Y-%m-%d %H:%M"),
    "iso_date": TIMES.dt.strftime("%Y-%m-%d"),
    "day_number": TIMES.dt.strftime("%Y%m%d").astype(int),
    "day_text": TIMES.dt.strftime("%Y%m%d"),
    "seconds": SECONDS,
    "fractions": SECONDS + 0.25,
    "millis": SECONDS * 10**3,
    "micros": SECONDS * 10**6,
    "nanos": SECONDS * 10**9,
    "millis_text": (SECONDS * 10**3).astype(str),
    "zulu": UTC.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "named": UTC.dt.strftime("%Y-%m-%d %H:%M:%S.%f UTC"),
    "spaced": TIMES.dt.strftime("%Y-%m-%d %H:%M:%S %z"),
    "abbreviated": TIMES.dt.strftime("%Y-%m-%d %H:%M:%S %z %Z"),
    "offsets": TIMES.map(pd.Timestamp.isoformat),
}
TABLE = pd.DataFrame({"n": np.arange(len(TIMES)), **FORMS})
DAY = datetime(2024, 3, 10, tzinfo=ZONE), datetime(2024, 3, 11, tzinfo=ZONE)
ROWS = list(range(6 * 48, 6 * 48 + 46))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    TABLE.to_csv(folder / "t.csv", index=False)
    TABLE.to_json(folder / "t.jsonl", orient="records", lines=True)
    TABLE.to_parquet(folder / "t.parquet", row_group_size=48, use_dictionary=False)
    # With its first page destroyed, this one can be read only if the first row group is skipped.
    content = (folder / "t.parquet").read_bytes()
    (folder / "pruned.parquet").write_bytes(content[:4] + bytes(100) + content[104:])
    return folder


@pytest.fixture(scope="module", params=DATABASES)
def engine(request, tmp_path_factory):
    kinds = {"i": "BIGINT", "f": "DOUBLE PRECISION", "O": "VARCHAR(40)"}
    columns = ", ".join(f"{name} {kinds[dtype.kind]}" for name, dtype in TABLE.dtypes.items())
    rows = ", ".join(map(str, TABLE.itertuples(index=False, name=None))).replace(":", r"\:")
    url = new_database(request.param, tmp_path_factory.mktemp("windows"))
    engine = sa.create_engine(execute(url, f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES {rows}"))
    yield engine
    engine.dispose()


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "pruned.parquet"])
@pytest.mark.parametrize("form", FORMS)
def test_in_files(folder, name, form):
    assert list(read_table(FileSource(folder / name, window=Window(form, *DAY)), ["n"])["n"]) == ROWS


def test_the_pruned_file_cannot_be_read_whole(folder):
    with pytest.raises(InputError, match="corrupt"):
        read_table(folder / "pruned.parquet")


@pytest.mark.parametrize("form", ["iso_date", "day_number"])
def test_files_in_folders_far_from_the_window_are_not_opened(tmp_path, form):
    TABLE[["n", form]].to_parquet(tmp_path, partition_cols=[form])
    min(tmp_path.glob("*/*")).write_bytes(b"damaged")
    assert list(read_table(FileSource(tmp_path, window=Window(form, *DAY)))["n"]) == ROWS


@pytest.mark.parametrize("form", FORMS)
def test_in_databases(engine, form):
    assert sorted(read_table(SqlSource(engine, table="t", window=Window(form, *DAY)), ["n"])["n"]) == ROWS


@pytest.mark.parametrize("form", ["day_number", "millis", "spaced"])
def test_an_index_serves_the_window(tmp_path, form):
    engine, statements = sa.create_engine(new_database("sqlite", tmp_path)), []
    TABLE.to_sql("t", engine, index=False)
    execute(engine.url, f"CREATE INDEX by_time ON t ({form})")
    sa.event.listen(engine, "before_cursor_execute", lambda _, cursor, *rest: statements.append(rest[:2]))
    read_table(SqlSource(engine, table="t", window=Window(form, *DAY)))
    sql, parameters = statements[-1]
    with engine.connect() as connection:
        assert "USING INDEX by_time" in str(connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", parameters).all())


def test_placeholders_in_the_first_rows_do_not_hide_the_unit(engine):
    query = "SELECT n, CASE WHEN n < 200 THEN 0 ELSE millis END AS stamp FROM t"
    assert sorted(read_table(SqlSource(engine, query=query, window=Window("stamp", *DAY)))["n"]) == ROWS


def test_a_row_whose_time_cannot_be_read_is_not_left_out_silently(tmp_path):
    TABLE.assign(named=[*TABLE["named"][:-1], "last Tuesday"]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="'named' holds text that is not all times"):
        read_table(FileSource(tmp_path / "t.csv", window=Window("named", *DAY)))


@pytest.mark.parametrize("form", ["day_number", "millis", "named", "spaced"])
@pytest.mark.slow
def test_a_monitor_cuts_its_batches_by_them(tmp_path, form):
    TABLE[[form]].assign(price=np.random.default_rng(0).normal(size=len(TABLE))).to_csv(tmp_path / "t.csv", index=False)
    options = {"time_column": form, "period": "1D", "timezone": str(ZONE)}
    monitor = Monitor(name="m", source=str(tmp_path / "t.csv"), store=str(tmp_path / "s.db"), **options)
    assert [run(monitor, time=f"2024-03-{day}").result.batch_rows for day in ("09", "10", "11")] == [48, 46, 48]
