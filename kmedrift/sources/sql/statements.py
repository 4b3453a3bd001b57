"""The rows that a source names, as a statement that its database accepts, and their columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.definitions import SqlSource

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\[[^\]]*\]|[()]|[:@#]?\w+""", re.DOTALL)


@dataclass(frozen=True)
class Relation:
    """`rows` selects no column yet. `types` has each column's type as its driver names it."""

    rows: sa.Select
    types: dict[str, Any]


def find_relation(connection: sa.Connection, source: SqlSource) -> Relation:
    """No row is read."""
    dialect = connection.dialect
    if source.table is None:
        return _described(connection, _query(source, dialect))
    # Dots part a catalog, a schema and a table, unless only a name with dots in it exists.
    whole = [each for each in (source.schema, source.table) if each]
    parts = [*source.schema.split("."), source.table] if source.schema else source.table.split(".")
    parts = parts if all(parts) else whole
    if dialect.name == "bigquery":  # a query is billed, or refused without a filter on the partitions
        columns = sa.inspect(connection).get_columns(".".join(parts))
        types = {each["name"]: type(each["type"]).__name__ for each in columns if "." not in each["name"]}
        return Relation(_table(parts, dialect), types)
    try:
        return _described(connection, _table(parts, dialect))
    except sa.exc.DBAPIError:
        if parts != whole:
            connection.rollback()
            with suppress(sa.exc.DBAPIError):
                return _described(connection, _table(whole, dialect))
        raise


def bound(value: Any, name: str | None = None) -> sa.BindParameter:
    """Text has no type, so that it can stand for a date. A time with a zone is BigQuery's TIMESTAMP, not DATETIME."""
    is_list = isinstance(value, list | tuple)
    example = value[0] if is_list and value else value
    kind: sa.types.TypeEngine | None = None
    if isinstance(example, str):
        kind = sa.types.NullType()
    elif isinstance(example, datetime) and example.tzinfo:
        kind = sa.TIMESTAMP(timezone=True)
    return sa.bindparam(name, value, kind, expanding=is_list, unique=name is None)


def _described(connection: sa.Connection, rows: sa.Select) -> Relation:
    probe = rows.add_columns(sa.text("*")).where(sa.false())
    with connection.execute(probe.limit(0) if connection.dialect.name == "bigquery" else probe) as result:
        names, types = list(result.keys()), [column[1] for column in result.cursor.description]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"the SQL query has more than one column named {repeated!r}")
    return Relation(rows, dict(zip(names, types, strict=True)))


def _table(parts: list[str], dialect: sa.Dialect) -> sa.Select:
    name = ".".join(map(dialect.identifier_preparer.quote, parts))
    return sa.select().select_from(sa.table(sa.quoted_name(name, quote=False)))


def _query(source: SqlSource, dialect: sa.Dialect) -> sa.Select:
    query = source.query
    if not isinstance(query, str):
        return sa.select().select_from(query.subquery() if isinstance(query, sa.SelectBase) else query)
    query = query.strip().strip(";") + "\n"  # the line break keeps a closing comment from swallowing a bracket
    if dialect.name == "mssql":
        return _sql_server_query(query, source.params)
    return sa.select().select_from(_text(query, source.params).subquery("batch"))


def _sql_server_query(query: str, params: Mapping[str, Any]) -> sa.Select:
    """SQL Server allows no WITH in a subquery, and no ORDER BY unless it limits the rows."""
    words = list(_outer_words(query))
    spelt = [word[0].upper() for word in words]
    if "ORDER" in spelt and not {"TOP", "OFFSET"} & set(spelt):
        query += "OFFSET 0 ROWS"
    if spelt[:1] != ["WITH"] or "SELECT" not in spelt:
        return sa.select().select_from(_text(query, params).subquery("batch"))
    start = words[spelt.index("SELECT")].start()
    # SQLAlchemy writes `WITH opening AS (` and `)` around this, which makes the final SELECT one more named query.
    named = f"SELECT 1 AS one), {query[words[0].end() : start]}, kmedrift_batch AS ({query[start:]}"
    return sa.select().select_from(sa.table("kmedrift_batch")).add_cte(_text(named, params).cte("kmedrift_opening"))


def _outer_words(query: str) -> Iterator[re.Match[str]]:
    """The tokens outside brackets and comments."""
    depth = 0
    for token in _TOKEN.finditer(query):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth and not token[0].startswith(("--", "/*")):
            yield token


def _text(query: str, params: Mapping[str, Any]) -> sa.TextualSelect:
    try:
        return sa.text(query).bindparams(*(bound(value, name) for name, value in params.items())).columns()
    except sa.exc.ArgumentError as error:
        raise ConfigurationError(f"the query does not use one of its params: {error}") from None
