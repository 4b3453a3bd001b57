"""Reading a SQL source. Names are quoted and values are bound; nothing is ever committed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.definitions import SqlSource, Window
from kmedrift.sources.names import Selection, window_column

_FETCH_ROWS = 50_000


def read_sql(source: SqlSource, selection: Selection) -> pd.DataFrame:
    where = source.describe()
    rows = _selectable(source)
    with _connect(source) as connection:
        everything: sa.Select = sa.select(sa.text("*")).select_from(rows)
        names = list(connection.execute(everything.where(sa.false())).keys())
        chosen = selection.choose(names, where)
        query = sa.select(*map(_column, chosen)).select_from(rows)
        if source.window:
            times = _column(window_column(source.window, names, where))
            query = query.where(*_within(connection, rows, times, source.window))
        with connection.execution_options(yield_per=_FETCH_ROWS).execute(query) as result:
            chunks = [pd.DataFrame(list(map(tuple, chunk)), dtype=object) for chunk in result.partitions()]
    if not chunks:
        return pd.DataFrame(columns=list(chosen.values()))
    # Types are settled on whole columns, so that they do not depend on where a chunk ends.
    frame = pd.concat(chunks, ignore_index=True)
    return pd.DataFrame({name: _typed(frame[at]) for at, name in enumerate(chosen.values())})


def _typed(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind == "integer" and column.hasnans:
        return column.astype("Int64")  # as floats, long identifiers would lose digits
    if kind == "decimal":
        return column.astype("float64")
    return column.infer_objects()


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
