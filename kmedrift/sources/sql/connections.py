"""Connecting to a source's database, and saying what went wrong there without quoting a secret or a cell."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from kmedrift.errors import ConfigurationError, InputError, KmedriftError
from kmedrift.sources.definitions import SqlSource


@contextmanager
def connect(source: SqlSource) -> Iterator[sa.Connection]:
    """An error inside is given in the database's words, so rows are read only under `hiding_cells`."""
    engine = source.url if isinstance(source.url, sa.Engine) else _create_engine(source.url)
    try:
        with engine.connect() as connection:
            if connection.dialect.name == "postgresql":
                _prepare_postgres(connection)
            yield connection
    except sa.exc.DataError as error:
        raise _without_cells(source, error) from None
    except sa.exc.SQLAlchemyError as error:
        # The driver's first line has the cause, without the statement and its parameters.
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        if engine.url.password:
            cause = cause.replace(engine.url.password, "***")
        raise InputError(f"cannot read {source.describe()}: {cause}") from None
    finally:
        if engine is not source.url:
            engine.dispose()


@contextmanager
def hiding_cells(source: SqlSource) -> Iterator[None]:
    """Once rows are read, the message of a database or its driver may quote any of them."""
    try:
        yield
    except KmedriftError:
        raise
    except Exception as error:  # drivers raise their own classes, and Python's, while they fetch
        raise _without_cells(source, error) from None


def _without_cells(source: SqlSource, error: Exception) -> InputError:
    cause = getattr(error, "orig", None) or error
    number = next((each for each in cause.args[:1] if isinstance(each, int)), None)
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None) or number
    kind = f"{type(cause).__name__} {code}" if code else type(cause).__name__
    return InputError(f"cannot read {source.describe()}: {kind}; its message is left out, as it may quote data")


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


def _prepare_postgres(connection: sa.Connection) -> None:
    """Both changes end with this use of the connection, which may belong to the caller's pool."""
    if getattr(connection.connection.dbapi_connection, "autocommit", False):
        connection.execution_options(isolation_level="READ COMMITTED")  # a server-side cursor needs a transaction
    if connection.dialect.driver == "psycopg":
        from kmedrift.sources.sql.postgres import use_loaders

        sa.event.listen(connection, "before_cursor_execute", lambda _, cursor, *rest: use_loaders(cursor))
