"""The SQL for warehouses that cannot run here, compiled by their own dialects. One that is not installed is skipped."""

from contextlib import nullcontext
from datetime import UTC, date, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from kmedrift.sources import SqlSource, Window
from kmedrift.sources.sql.statements import find_relation
from kmedrift.sources.sql.times import within

DAY = Window("at", *(datetime(2024, 3, day, tzinfo=ZoneInfo("America/New_York")) for day in (2, 3)))
START = datetime(2024, 3, 2, 5, tzinfo=UTC)


class Warehouse:
    """Stands for a connection to a table of `n` and `at`, and keeps what it is sent."""

    def __init__(self, name, monkeypatch, example, kind=sa.TIMESTAMP):
        try:
            self.dialect = sa.make_url(f"{name}://").get_dialect()(paramstyle="pyformat")
        except sa.exc.NoSuchModuleError:
            pytest.skip(f"the dialect of {name} is not installed")
        self.sent, self._examples, self._kind = [], [[example]], kind
        columns = [{"name": "n", "type": sa.Integer()}, {"name": "at", "type": kind()}]
        monkeypatch.setattr(
            "kmedrift.sources.sql.statements.sa", SimpleNamespace(**vars(sa) | {"inspect": lambda _: self})
        )
        self.get_columns = lambda name: columns

    def execute(self, statement):
        compiled = statement.compile(dialect=self.dialect)
        self.sent.append(" ".join(str(compiled).split()))
        self.values = list(compiled.params.values())
        cursor = SimpleNamespace(description=[("n", "INTEGER"), ("at", self._kind.__name__)])
        return nullcontext(SimpleNamespace(keys=lambda: ["n", "at"], cursor=cursor))

    def scalars(self, statement):
        self.execute(statement)
        return SimpleNamespace(all=lambda: self._examples.pop() if self._examples else [])

    def read(self, **rows):
        relation = find_relation(self, SqlSource("unused", **rows))
        self.execute(relation.rows.add_columns(sa.column("n")).where(within(self, relation, "at", DAY)))
        return self.sent[-1]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("snowflake", 'lake.analytics."Order lines"'),
        ("trino", 'lake.analytics."Order lines"'),
        ("bigquery", "`lake`.`analytics`.`Order lines`"),
        ("mssql", "lake.analytics.[Order lines]"),
    ],
)
@pytest.mark.parametrize(
    "names", [{"table": "lake.analytics.Order lines"}, {"schema": "lake.analytics", "table": "Order lines"}]
)
def test_each_part_of_a_name_is_quoted_by_itself(monkeypatch, name, table, names):
    warehouse = Warehouse(name, monkeypatch, START)
    assert f"FROM {table} WHERE" in warehouse.read(**names)
    assert warehouse.values[0] == START


@pytest.mark.parametrize(
    ("kind", "start"), [(sa.TIMESTAMP, START), (sa.DATETIME, datetime(2024, 3, 2)), (sa.DATE, date(2024, 3, 2))]
)
def test_bigquery_gets_one_query_with_bounds_of_the_column_s_type(monkeypatch, kind, start):
    warehouse = Warehouse("bigquery", monkeypatch, None, kind)
    assert warehouse.read(table="analytics.orders").count(f":{kind.__name__})s") == 2
    assert (len(warehouse.sent), warehouse.values[0]) == (1, start)


@pytest.mark.parametrize(("kind", "example"), [(sa.Integer, 20240302), (sa.String, "2024-03-02 10:00:00")])
def test_bigquery_is_never_asked_for_a_whole_column(monkeypatch, kind, example):
    warehouse = Warehouse("bigquery", monkeypatch, example, kind)
    warehouse.read(table="analytics.orders")
    assert all("`at` >=" in each and "`at` <" in each for each in warehouse.sent)


def test_bigquery_gets_a_parameter_with_a_zone_as_a_timestamp(monkeypatch):
    warehouse = Warehouse("bigquery", monkeypatch, None)
    assert "%(start:TIMESTAMP)s" in warehouse.read(query="SELECT * FROM t WHERE at >= :start", params={"start": START})
    assert "WHERE false LIMIT" in warehouse.sent[0]


def test_sql_server_gets_no_with_and_no_bare_order_in_a_subquery(monkeypatch):
    warehouse = Warehouse("mssql", monkeypatch, START)
    named = "a (n) AS (SELECT ')' /* SELECT */), [select] AS (SELECT TOP 3 * FROM t WHERE n > :least ORDER BY n)"
    warehouse.read(query=f";with {named} SELECT * FROM [select] ORDER BY n;", params={"least": 2})
    opening = (
        f"WITH kmedrift_opening AS (SELECT 1 AS one), {named.replace(':least', '%(least)s')} , "
        "kmedrift_batch AS (SELECT * FROM [select] ORDER BY n OFFSET 0 ROWS) SELECT "
    )
    assert [each[: len(opening)] for each in warehouse.sent] == [opening] * 3
    assert all("FROM kmedrift_batch WHERE" in each for each in warehouse.sent)
