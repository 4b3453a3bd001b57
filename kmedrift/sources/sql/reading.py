"""Fetching a SQL source's rows, or a sample of them, as Arrow tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import sqlalchemy as sa

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.chunks import LocalChunks, gather, size_of
from kmedrift.sources.definitions import SqlSource
from kmedrift.sources.names import Selection, refuse_too_many, window_column
from kmedrift.sources.objects import as_array
from kmedrift.sources.sql.connections import connect, hiding_cells
from kmedrift.sources.sql.statements import Relation, find_relation
from kmedrift.sources.sql.times import is_mysql_timestamp, within

_FETCH_CELLS = 200_000
# A number from 0 to 1 for each row.
_RANDOM = {"postgresql": "random()", "duckdb": "random()", "sqlite": "(random() / 18446744073709551616.0 + 0.5)"}


def open_sql(source: SqlSource, selection: Selection, group: str | None, *, whole: bool) -> pa.Table | LocalChunks:
    where = source.describe()
    with connect(source) as connection:
        relation = find_relation(connection, source)
        chosen = selection.choose(list(relation.types), where)
        refuse_too_many(chosen, where)
        columns: dict[str, sa.ColumnClause] = {new: sa.column(old) for old, new in chosen.items()}
        with hiding_cells(source):
            query = relation.rows
            if source.window:
                name = window_column(source.window, list(relation.types), where)
                query = query.where(within(connection, relation, name, source.window))
            total = connection.scalar(query.add_columns(sa.func.count())) if source.sample else None
            share = source.sample / (total if source.sample > 1 else 1) if source.sample and total else 1
            sent = query if share >= 1 else _sampled(connection, query, share, columns.get(group or ""))
            blocks = _blocks(connection, relation, sent, list(chosen), is_plain=isinstance(source.query, str | None))
            table = gather((pa.table(each, list(chosen.values())) for each in blocks), where, whole=whole)
    if share >= 1 or whole or not total:
        return table
    if isinstance(table, pa.Table):
        if not (held := table):
            raise InputError(f"the sample of the {total:,} rows of {where} is empty: raise `sample`")
        table = LocalChunks(lambda _: [held], held.column_names, len(held), size_of(held) / len(held), where)
    return _Sample(**vars(table), source=source, query=query, selected=columns, sampled_from=total)


@dataclass(kw_only=True)
class _Sample(LocalChunks):
    """The rows that a database sent. It still has them all, so it counts the repeated keys."""

    source: SqlSource
    query: sa.Select
    selected: dict[str, sa.ColumnClause]
    sampled_from: int

    def repeats(self, key: Sequence[str]) -> int:
        columns = [self.selected[name] for name in key]
        keys = self.query.with_only_columns(sa.func.count().label("n")).where(*(each.is_not(None) for each in columns))
        counts = keys.group_by(*columns).subquery()
        with connect(self.source) as connection, hiding_cells(self.source):
            return int(connection.scalar(sa.select(sa.func.sum(counts.c.n - 1))) or 0)


def _sampled(connection: sa.Connection, query: sa.Select, share: float, group: sa.ColumnClause | None) -> sa.Select:
    """Each row, or each whole group, by its own throw. Sampling pages would be quicker, but their rows are alike."""
    dialect = connection.dialect.name
    if dialect not in _RANDOM:
        raise ConfigurationError(f"`sample` works on {', '.join(_RANDOM)}: on {dialect}, sample in the query")
    is_drawn = sa.literal_column(_RANDOM[dialect]) < share
    if group is None:
        return query.where(is_drawn)
    drawn = query.with_only_columns(group).group_by(group).having(is_drawn).correlate(None)
    return query.where(sa.case((group.is_(None), is_drawn), else_=group.in_(drawn)))


def _blocks(
    connection: sa.Connection, relation: Relation, rows: sa.Select, names: list[str], *, is_plain: bool
) -> Iterator[list[pa.Array]]:
    """At least one block of columns. COPY would bypass the types and options of a statement that SQLAlchemy built."""
    if is_plain and (connection.dialect.name, connection.dialect.driver) == ("postgresql", "psycopg"):
        from kmedrift.sources.sql.binary_copy import copied

        blocks = copied(connection, rows, {name: relation.types[name] for name in names})
        if first := next(blocks, None):
            return chain([first], blocks)
    return _fetched(connection, relation, rows, names)


def _fetched(
    connection: sa.Connection, relation: Relation, rows: sa.Select, names: list[str]
) -> Iterator[list[pa.Array]]:
    instants = {name for name in names if is_mysql_timestamp(connection, relation, name)}
    query = rows.add_columns(*(_microseconds(name) if name in instants else sa.column(name) for name in names))
    with connection.execution_options(yield_per=_FETCH_CELLS // len(names)).execute(query) as result:
        for fetched in chain(result.partitions(), [[]]):
            cells = zip(*fetched, strict=True) if fetched else [()] * len(names)
            arrays = dict(zip(names, map(as_array, cells), strict=True))
            arrays |= {name: arrays[name].cast(pa.int64()).cast(pa.timestamp("us", "UTC")) for name in instants}
            yield list(arrays.values())


def _microseconds(name: str) -> sa.ColumnElement:
    """Of a MySQL TIMESTAMP, whose 0 stands for no time."""
    return sa.cast(sa.func.nullif(sa.func.unix_timestamp(sa.column(name)), 0) * 1_000_000, sa.BigInteger)
