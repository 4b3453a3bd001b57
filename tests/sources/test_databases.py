"""What is particular to one database."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import psycopg
import pytest
import sqlalchemy as sa

from kmedrift import InputError, compare
from kmedrift.sources import SqlSource, Window, read_table
from tests.support.databases import DATABASES, execute, new_database

pytestmark = pytest.mark.integration
NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture(scope="module", params=DATABASES)
def url(request, tmp_path_factory):
    return execute(
        new_database(request.param, tmp_path_factory.mktemp("sql")),
        "CREATE TABLE orders (n INTEGER, day DATE, email VARCHAR(40))",
        "INSERT INTO orders VALUES (1, '2024-03-01', 'ann@secret.org'), (2, '2024-03-02', 'bob@secret.org')",
    )


def test_text_parameters_stand_for_dates(url):
    query = "WITH chosen AS (SELECT * FROM orders WHERE day = :day OR day IN :days) SELECT n FROM chosen ORDER BY n;"
    source = SqlSource(url, query=query, params={"day": "2024-03-02", "days": ["2024-03-05"]})
    assert list(read_table(source)["n"]) == [2]


def test_an_autocommit_engine_is_left_as_it_was(url):
    if url.startswith("duckdb"):
        pytest.skip("its dialect has no isolation levels")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
    assert len(read_table(SqlSource(engine, table="orders"))) == 2
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE afterwards (n INTEGER)")
    engine.dispose()
    assert list(read_table(SqlSource(url, table="afterwards"))) == ["n"]


def test_names_with_a_schema_and_a_catalog(url):
    database = sa.make_url(url).database
    schema = {"sqlite": "main", "duckdb": "shop.main", "postgresql": f"{database}.public", "mysql": database}[
        sa.make_url(url).get_backend_name()
    ]
    for names in ({"table": f"{schema}.orders"}, {"table": "orders", "schema": schema}):
        assert list(read_table(SqlSource(url, **names, window=Window("day", "2024-03-02")))["n"]) == [2]
    with pytest.raises(InputError, match="absent"):
        read_table(SqlSource(url, table=f"{schema}.absent"))


def test_a_table_with_a_dot_in_its_own_name(url):
    quote = "`" if url.startswith("mysql") else '"'
    execute(url, f"CREATE TABLE {quote}orders.v2{quote} AS SELECT n FROM orders")
    assert len(read_table(SqlSource(url, table="orders.v2"))) == 2


@pytest.mark.parametrize("grouping", ["", " GROUP BY email"])
def test_an_error_quotes_no_cell(url, grouping):
    failing = {"sqlite": "json_extract('1', email)", "mysql": "as_number(email)"}
    if url.startswith("mysql"):
        execute(url, "CREATE OR REPLACE FUNCTION as_number(cell TEXT) RETURNS INTEGER DETERMINISTIC RETURN cell")
    query = f"SELECT {failing.get(sa.make_url(url).get_backend_name(), 'CAST(email AS INTEGER)')} AS n FROM orders"
    query += grouping
    with pytest.raises(sa.exc.DBAPIError, match="secret"):
        execute(url, query)
    with pytest.raises(InputError, match="cannot read a SQL query") as raised:
        read_table(SqlSource(url, query=query))
    assert "secret" not in str(raised.value)


def test_postgres_infinity_is_the_last_day(tmp_path):
    url = execute(
        new_database("postgresql", tmp_path),
        "CREATE TABLE t AS SELECT n % 7 AS n, at::date AS day, at::timestamp AS naive, at::timestamptz AS zoned "
        "FROM unnest(ARRAY['infinity', '2024-03-01 12:00', '-infinity']) at, generate_series(1, 100) n",
    )
    frame = read_table(SqlSource(url, table="t"))
    for column in ("day", "naive", "zoned"):
        assert set(frame[column].dt.year) == {9999, 2024, 1}
        assert len(read_table(SqlSource(url, table="t", window=Window(column, "2024-03-01", "2024-03-02")))) == 100
    result = compare(frame[::2], SqlSource(url, table="t"))
    assert result.status == "ok", result.reason


@pytest.fixture(scope="module")
def mysql_times():
    """Each hour from 1 March, written in UTC to a server in Tokyo, and one row of zero dates."""
    return execute(
        new_database("mariadb", None),
        "SET time_zone = '+00:00'",
        "CREATE TABLE t (n INTEGER, instant TIMESTAMP(6) NULL, clock DATETIME, day DATE)",
        "INSERT INTO t VALUES (-1, 0, 0, 0)",
        "INSERT INTO t SELECT seq, @at \\:= '2024-03-01' + INTERVAL seq HOUR, @at, DATE(@at) FROM seq_0_to_71",
    )


@pytest.mark.parametrize(("column", "first"), [("instant", 29), ("clock", 24), ("day", 24)])
def test_a_new_york_day_on_mysql(mysql_times, column, first):
    window = Window(column, datetime(2024, 3, 2, tzinfo=NEW_YORK), datetime(2024, 3, 3, tzinfo=NEW_YORK))
    for rows in ({"table": "t"}, {"query": "SELECT * FROM t"}):
        assert list(read_table(SqlSource(mysql_times, **rows, window=window))["n"]) == list(range(first, first + 24))


def test_a_mysql_timestamp_has_a_zone_and_a_zero_date_is_missing(mysql_times):
    frame = read_table(SqlSource(mysql_times, table="t"))
    assert frame.iloc[0, 1:].isna().all()
    assert list(frame.iloc[1, 1:]) == [pd.Timestamp("2024-03-01", tz="UTC"), *[pd.Timestamp(date(2024, 3, 1))] * 2]


@pytest.mark.parametrize("rows", ["true", "n < 0", "n = 0"])
def test_postgres_copy_gives_what_a_cursor_gives(postgres, monkeypatch, rows):
    columns = {
        "boolean": ["true", "false"],
        "smallint": [-32768, 7],
        "integer": [-1, 2**31 - 1],
        "bigint": [2**63 - 1, -5],
        "real": [19.99, "-Infinity"],
        "float8": [0.1, 1e300],
        "numeric": ["12345678901234567890.123", "-0.10"],
        "text": ["", "né\t100%"],
        "char(4)": ["a", "abcd"],
        "json": ['{"a":  1}', "[]"],
        "jsonb": ['{"b": [1,2]}', "null"],
        "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"] * 2,
        "mood": ["sad", "glad"],
        "date": ["1999-12-31", "infinity"],
        "timestamp": ["0044-03-15 BC", "2024-03-01 23:59:59.000001"],
        "timestamptz": ["1969-07-20 20:17:40+00", "12000-01-01"],
    }
    cells = (f"CAST((ARRAY['{a}', '{b}'])[n % 3] AS {kind}) AS \"{kind}\"" for kind, (a, b) in columns.items())
    url = execute(
        postgres.new_database(),
        "CREATE TYPE mood AS ENUM ('sad', 'glad')",
        f"CREATE TABLE t AS SELECT n, {', '.join(cells)} FROM generate_series(0, 299) n".replace(":", "\\:"),
    )
    query = f"SELECT * FROM t WHERE {rows}"
    fetched = read_table(SqlSource(url, query=sa.text(query).columns()))
    monkeypatch.setattr("kmedrift.sources.sql.binary_copy._BLOCK_BYTES", 5000)
    monkeypatch.delattr("kmedrift.sources.sql.reading._fetched")
    copied = read_table(SqlSource(url, query=query))
    pd.testing.assert_frame_equal(copied.isna(), fetched.isna())
    if rows == "true":
        pd.testing.assert_frame_equal(copied, fetched, check_exact=True)


@pytest.mark.parametrize(("value", "params"), [("'%s'", {}), (":text", {"text": "%s'); --\\"})])
def test_postgres_copy_keeps_percent_signs_and_quotes(postgres, monkeypatch, value, params):
    monkeypatch.delattr("kmedrift.sources.sql.reading._fetched")
    source = SqlSource(postgres.new_database(), query=f"SELECT '100%' AS a, 7 % 4 AS b, {value} AS c", params=params)
    assert read_table(source).iloc[0].tolist() == ["100%", 3, params.get("text", "%s")]


def test_postgres_failing_amid_the_rows_is_an_error(postgres):
    query = "SELECT 1 / (50000 - n) AS share FROM generate_series(1, 60000) n"
    with pytest.raises(InputError, match="DivisionByZero"):
        read_table(SqlSource(postgres.new_database(), query=query))


def test_a_postgres_that_refuses_copy_is_read_by_a_cursor(postgres, monkeypatch):
    copy = psycopg.Cursor.copy
    monkeypatch.setattr(psycopg.Cursor, "copy", lambda cursor, sql: copy(cursor, f"NO {sql}"))
    assert read_table(SqlSource(postgres.new_database(), query="SELECT 7 AS n"))["n"].tolist() == [7]
