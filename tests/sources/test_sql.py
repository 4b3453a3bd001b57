import re
from datetime import date

import pandas as pd
import psycopg
import pytest
import sqlalchemy as sa

from kmedrift import ConfigurationError, InputError
from kmedrift.sources import SqlSource, Window, read_table
from testbed.postgres import PASSWORD
from tests.support.databases import database_fixture

TABLE = 'Order "lines"; 100%'
SET_UP = """
    CREATE TABLE "Order ""lines""; 100%" (
        id BIGINT, "select" TEXT, "Unit Price" NUMERIC(8, 2), "a:b" INTEGER,
        naive TIMESTAMP, zoned TIMESTAMPTZ, day DATE
    )
    ---
    INSERT INTO "Order ""lines""; 100%" VALUES
        (9007199254740993, '01234', 19.99, 1, '2024-03-01 23:59:59', '2024-03-02T00:59:59+01:00', '2024-03-01'),
        (NULL, 'it''s', 5.25, 2, '2024-03-02 00:00:00', '2024-03-01 19:00:00-05:00', '2024-03-02'),
        (3, NULL, NULL, 3, '2024-03-02T12:00:00', '2024-03-02 12:00:00+00:00', '2024-03-02'),
        (4, 'x', 1.5, 4, '2024-03-03 00:00:00', '2024-03-03 00:00:00+00:00', '2024-03-03')
    ---
    CREATE TABLE plain AS SELECT "a:b" AS n, "select" AS label FROM "Order ""lines""; 100%"
"""


url = database_fixture(*SET_UP.split("---"))


def test_names_are_quoted_and_values_keep_their_types(url):
    frame = read_table(SqlSource(url, table=TABLE), ["id", "select", "Unit Price", "absent"])
    assert list(frame) == ["id", "select", "Unit Price"]
    assert frame.iloc[0].tolist() == [9007199254740993, "01234", 19.99]
    assert frame.isna().sum().tolist() == [1, 1, 1]


@pytest.mark.parametrize("column", ["naive", "zoned", "day"])
def test_a_window_is_half_open(url, column):
    window = Window(column, "2024-03-02T00:00Z", "2024-03-03T00:00Z")
    assert list(read_table(SqlSource(url, table=TABLE, window=window), ["a:b"])["a:b"]) == [2, 3]


@pytest.mark.parametrize("column", ["naive", "zoned"])
def test_bounds_without_a_zone_do_not_depend_on_the_server_s(url, column):
    window = Window(column, date(2024, 3, 2), date(2024, 3, 3))
    assert list(read_table(SqlSource(url, table=TABLE, window=window))["a:b"]) == [2, 3]


def test_an_empty_window_keeps_its_columns(url):
    frame = read_table(SqlSource(url, table=TABLE, window=Window("day", "2030-01-01")), ["id", "day"])
    assert (list(frame), len(frame)) == (["id", "day"], 0)


def test_parameters_are_bound(url):
    query = "SELECT n FROM plain WHERE label = :label OR n IN :some OR label LIKE '01%' -- a comment"
    frame = read_table(SqlSource(url, query=query, params={"label": "it's", "some": [4]}))
    assert list(frame["n"]) == [1, 2, 4]


def test_only_the_needed_columns_and_rows_are_asked_for(url, monkeypatch):
    engine, statements = sa.create_engine(url), []
    sa.event.listen(engine, "before_cursor_execute", lambda _, cursor, sql, *rest: statements.append(sql))
    copy = psycopg.Cursor.copy
    monkeypatch.setattr(psycopg.Cursor, "copy", lambda own, sql: statements.append(sql) or copy(own, sql))
    read_table(SqlSource(engine, table=TABLE, window=Window("day", "2024-03-02")), ["id"])
    engine.dispose()
    assert re.match(r"(COPY \()?SELECT id( AS c0)?\s+FROM .*>=", statements[-1], re.DOTALL)
    assert statements[-1].startswith("COPY") == url.startswith("postgresql")


def test_names_take_the_case_of_the_reference(url):
    assert list(read_table(SqlSource(url, table="plain"), like=pd.DataFrame(columns=["N", "Label"]))) == ["N", "Label"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"table": "absent"}, "absent"),
        ({"query": "SELECT n FROM plain WHERE n > :least"}, "least"),
        ({"table": "plain", "window": Window("when")}, "no column 'when'"),
        ({"table": "plain", "window": Window("n", "2024-03-02")}, "not times"),
    ],
)
def test_errors_are_one_line(url, options, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_table(SqlSource(url, **options))
    assert "\n" not in str(raised.value)


def test_a_wrong_password_is_not_repeated(postgres):
    url = sa.make_url(postgres.new_database()).set(password=f"not-{PASSWORD}")
    with pytest.raises(InputError, match="authentication failed") as raised:
        read_table(SqlSource(url, table="t"))
    assert PASSWORD not in str(raised.value)


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(SqlSource(f"sqlite:///{tmp_path / 'absent.db'}", table="t"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("url", ["user:secret", "nosuchdb://user:secret@host/db"])
def test_a_bad_url_is_not_repeated(url):
    with pytest.raises(ConfigurationError) as raised:
        read_table(SqlSource(url, table="t"))
    assert "secret" not in str(raised.value)
