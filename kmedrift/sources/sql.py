"""Reading a SQL source. Names are quoted and values are bound; nothing is ever committed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.chunks import LocalChunks, gather, size_of
from kmedrift.sources.definitions import SqlSource, Window
from kmedrift.sources.names import Selection, refuse_too_many, window_column

_FETCH_CELLS = 200_000
_NATIVE = (str, bytes, int, float, date, time, timedelta, list)
# A number from 0 to 1 for each row.
_RANDOM = {"postgresql": "random()", "duckdb": "random()", "sqlite": "(random() / 18446744073709551616.0 + 0.5)"}


def open_sql(source: SqlSource, selection: Selection, group: str | None, *, whole: bool) -> pa.Table | LocalChunks:
    where = source.describe()
    rows = _selectable(source)
    with _connect(source) as connection:
        everything: sa.Select = sa.select(sa.text("*")).select_from(rows)
        names = list(connection.execute(everything.where(sa.false())).keys())
        chosen = selection.choose(names, where)
        refuse_too_many(chosen, where)
        query = sa.select(*map(_column, chosen)).select_from(rows)
        if source.window:
            times = _column(window_column(source.window, names, where))
            query = query.where(*_within(connection, rows, times, source.window))
        columns = {new: _column(old) for old, new in chosen.items()}
        total = connection.scalar(query.with_only_columns(sa.func.count())) if source.sample else None
        share = source.sample / (total if source.sample > 1 else 1) if source.sample and total else 1
        sent = query if share >= 1 else _sampled(connection, query, share, columns.get(group or ""))
        with connection.execution_options(yield_per=_FETCH_CELLS // len(chosen)).execute(sent) as result:
            tables = (_as_table(fetched, list(columns)) for fetched in chain(result.partitions(), [[]]))
            table = gather(tables, where, whole=whole)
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
        with _connect(self.source) as connection:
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


def _as_table(rows: Sequence[Any], names: list[str]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table(list(map(_as_array, columns)), names)


def _as_array(cells: tuple[Any, ...]) -> pa.Array:
    """What has no type in Arrow becomes text, and so does a column of SQLite that mixes numbers and words."""
    first = next((cell for cell in cells if cell is not None), "")
    with suppress(pa.ArrowException, OverflowError):
        if isinstance(first, Decimal):
            return pa.array(np.array(cells, "float64"), from_pandas=True)
        if isinstance(first, _NATIVE):
            return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _column(name: str) -> sa.ColumnClause:
    # The dialect quotes a name wherever its case or characters need it.
    return sa.column(name)


def _selectable(source: SqlSource) -> Any:
    if source.table is not None:
        return sa.table(source.table, schema=source.schema)
    if not isinstance(source.query, str):
        return source.query.subquery() if isinstance(source.query, sa.SelectBase) else source.query
    # The line break keeps a closing comment from swallowing the bracket that follows it.
    text = sa.text(source.query.strip().removesuffix(";") + "\n")
    bound: list[sa.BindParameter] = [
        sa.bindparam(name, value, expanding=isinstance(value, list | tuple)) for name, value in source.params.items()
    ]
    try:
        return text.bindparams(*bound).columns().subquery("batch")
    except sa.exc.ArgumentError as error:
        raise ConfigurationError(f"the query does not use one of its params: {error}") from None


@contextmanager
def _connect(source: SqlSource) -> Iterator[sa.Connection]:
    engine = source.url if isinstance(source.url, sa.Engine) else _create_engine(source.url)
    try:
        with engine.connect() as connection:
            yield connection
    except sa.exc.SQLAlchemyError as error:
        # The driver's first line has the cause, without the statement and its parameters.
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        if engine.url.password:
            cause = cause.replace(engine.url.password, "***")
        raise InputError(f"cannot read {source.describe()}: {cause}") from None
    finally:
        if engine is not source.url:
            engine.dispose()


def _create_engine(address: Any) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigurationError("a SQL source's URL must look like dialect://user:password@host/database") from None
    if url.host and "@" in url.host:
        raise ConfigurationError("a SQL source's URL has an @ in its password: write it as %40")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    # These would create an empty database, and then report a missing table.
    if url.get_backend_name() in ("sqlite", "duckdb") and not url.query and not os.path.isfile(url.database or ""):
        raise InputError(f"cannot read the database {url.database}: no such file")
    try:
        return sa.create_engine(url)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise ConfigurationError(f"no driver for {url.drivername} is installed: {error}") from None


def _within(connection: sa.Connection, rows: Any, times: sa.ColumnClause, window: Window) -> list[Any]:
    """The conditions of a window. One value is fetched to learn whether the column holds dates, or has a zone."""
    example = connection.scalar(sa.select(times).select_from(rows).where(times.is_not(None)).limit(1))
    if example is None:
        return [sa.false()]
    as_text = isinstance(example, str)
    try:
        example = datetime.fromisoformat(example) if as_text else example
    except ValueError:
        example = None
    if not isinstance(example, date):
        raise InputError(f"column {window.column!r} does not hold times or ISO text, so it has no window")
    zoned = getattr(example, "tzinfo", None) is not None

    def comparable(value: Any) -> Any:
        if connection.dialect.name == "sqlite":  # it keeps times as text, in any of several spellings
            return sa.func.julianday(value.isoformat() if isinstance(value, datetime) else value)
        return sa.cast(value, sa.DateTime(zoned)) if as_text and value is times else value

    def bound(time: datetime) -> Any:
        return comparable(time.replace(tzinfo=(time.tzinfo or UTC) if zoned else None))

    start, end = window.bounds()
    conditions = [times.is_not(None)]
    if start:
        conditions.append(comparable(times) >= bound(start))
    if end:
        conditions.append(comparable(times) < bound(end))
    return conditions
