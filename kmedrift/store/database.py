"""Connections, transactions and the schema's version."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from kmedrift.errors import StoreError
from kmedrift.store.schema import REVISION, VERSION_TABLE

DEFAULT_STORE = "kmedrift.db"
LOCK_WAIT_SECONDS = 120
_LOCK_SPACE = 0x6B6D6564  # "kmed": keeps our advisory locks apart from those of others in the database
_SCHEMA_LOCK = ""  # no monitor has this name
# A mistyped URL must not become a file's name, which messages show.
_SCHEME = re.compile(r"^[\w+]{2,}:|://")
_LOGIN = re.compile(r"(?<!^[a-z]):.*@|^[a-z]:[^\\/].*@|(password|pwd)\s*=", re.IGNORECASE | re.DOTALL)
_UNESCAPED_AT = re.compile(r"://[^:/]*:[^@]*@[^=]*@")  # the password's tail would be read as the host
_NOT_PERMITTED = ("42501", "3F000")  # PostgreSQL's codes for a missing privilege, and for no schema to create in
_ALEMBIC = threading.Lock()  # Alembic keeps the running migration in module globals


class Store:
    """A SQLite or PostgreSQL database that holds results, references, incidents and alerts.

    `location` is a SQLAlchemy URL or engine, or the path of a SQLite file. The default is `$KMEDRIFT_STORE`, or else
    `kmedrift.db`. The first write creates the schema. Any number of processes may share a store: writes to one monitor
    take turns, and each is a single transaction.
    """

    def __init__(self, location: str | os.PathLike[str] | sa.URL | sa.Engine | None = None) -> None:
        self._owns_engine = not isinstance(location, sa.Engine)
        if isinstance(location, sa.Engine):
            _check_backend(location.url)
            self.engine = location
        else:
            self.engine = _create_engine(location or os.environ.get("KMEDRIFT_STORE") or DEFAULT_STORE)
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        self._up_to_date = False
        self.is_scratch = False

    @classmethod
    def scratch(cls) -> Store:
        """One for a backtest, in a file without a name. Nobody will see its plots, metrics or embeddings."""
        store = cls(sa.create_engine("sqlite://", creator=lambda: sqlite3.connect(""), poolclass=sa.StaticPool))
        store._owns_engine = store.is_scratch = True
        return store

    @property
    def label(self) -> str:
        """The URL without its login and options, fit to print."""
        url = self.engine.url
        return str(sa.URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))

    def exists(self) -> bool:
        """Whether anything was ever written. Asking creates no store."""
        if self._up_to_date:
            return True
        url = self.engine.url
        is_file = self._is_sqlite and url.database not in (None, "", ":memory:") and "uri" not in url.query
        if is_file and not Path(str(url.database)).exists():
            return False
        with self._connect() as connection:
            revision = self._revision(connection)
        self._up_to_date = revision == REVISION
        return revision is not None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        if not self.exists():
            raise StoreError(f"nothing has been stored in {self.label}: is it the right store?")
        self.upgrade()
        with self._connect() as connection:
            yield connection

    @contextmanager
    def write(self, name: str) -> Iterator[sa.Connection]:
        """A transaction during which nobody else writes to the monitor or reference of this name."""
        self.upgrade()
        with self._locked(name) as connection:
            yield connection

    def query(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        """The rows of a SELECT, in which `:name` stands for a keyword argument."""
        with self.read() as connection:
            return [dict(row) for row in connection.execute(sa.text(sql), parameters).mappings()]

    def upgrade(self) -> bool:
        """Create the schema, or bring it up to this release's. Returns whether there was anything to do."""
        is_old = self.exists()
        if is_old and self._up_to_date:
            return False
        if is_old:
            self._compact()  # now too, or a kill just after the migration would leave what was deleted before it
        is_behind = self._migrate()
        if is_old and is_behind:
            self._compact()
        self._up_to_date = True
        return is_behind

    def close(self) -> None:
        if self._owns_engine:
            self.engine.dispose()
            self._up_to_date = False

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self.label!r})"

    def _migrate(self) -> bool:
        """In one transaction."""
        from alembic import command, config

        with _ALEMBIC, self._locked(_SCHEMA_LOCK) as connection:
            is_behind = self._revision(connection) != REVISION
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "kmedrift.store:migrations")
            try:
                command.upgrade(settings, REVISION)
            except sa.exc.DBAPIError as error:
                if (getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)) not in _NOT_PERMITTED:
                    raise
                raise StoreError(
                    f"the store {self.label} needs schema {REVISION}, which this user may not create: "
                    "have its owner run `kmedrift store upgrade`"
                ) from None
        return is_behind

    def _compact(self) -> None:
        """Rewrite a SQLite file and empty its log, since deleted rows linger in both."""
        if not self._is_sqlite:
            return
        try:
            with self._connect() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        except StoreError as error:
            logging.getLogger("kmedrift").warning("%s; run VACUUM on it, to be rid of deleted rows", error)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection, _unprepared(connection):
                yield connection
        except sa.exc.SQLAlchemyError as error:
            # SQLAlchemy's own message, and so its traceback, quotes the statement's parameters.
            cause = str(getattr(error, "orig", None) or type(error).__name__).strip().partition("\n")[0]
            raise StoreError(f"cannot use the store {self.label}: {cause}") from None

    @contextmanager
    def _locked(self, name: str) -> Iterator[sa.Connection]:
        with self._connect() as connection:
            # A borrowed engine may autocommit, or read from a snapshot older than the lock.
            connection.execution_options(isolation_level="SERIALIZABLE" if self._is_sqlite else "READ COMMITTED")
            with connection.begin():
                if self._is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    key = zlib.crc32(name.encode(errors="replace"))
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_SPACE << 32 | key)))
                yield connection

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        revision = connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))
        if revision is not None and revision > REVISION:
            raise StoreError(
                f"the store {self.label} was written by a newer kmedrift (schema {revision}; "
                f"this release knows {REVISION}): upgrade kmedrift"
            )
        return revision


@contextmanager
def _unprepared(connection: sa.Connection) -> Iterator[None]:
    """Psycopg 3 prepares a repeated statement on the server's session, which a pooler gives to others in between."""
    driver: Any = connection.connection.driver_connection
    threshold = driver.prepare_threshold if connection.dialect.driver == "psycopg" else None
    if threshold is not None:
        driver.prepare_threshold = None
    try:
        yield
    finally:
        if threshold is not None:
            driver.prepare_threshold = threshold


def _create_engine(location: str | os.PathLike[str] | sa.URL) -> sa.Engine:
    url = _parse(location)
    _check_backend(url)
    options: dict[str, Any] = {"connect_args": {"timeout": LOCK_WAIT_SECONDS}}
    if url.get_backend_name() == "postgresql":
        options = {"pool_pre_ping": True}  # a long test may outlast an idle connection
        if url.get_driver_name().startswith("psycopg"):
            url = url.set(query={"connect_timeout": "15", **url.query})
        if url.get_driver_name() == "psycopg":
            options["connect_args"] = {"prepare_threshold": None}  # for the ping too: see `_unprepared`
    try:
        return sa.create_engine(url, **options)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise StoreError(f"the driver for {url.drivername} is missing: install kmedrift's `postgres` extra") from None
    except sa.exc.ArgumentError:
        raise StoreError("a SQLite URL has three slashes before its path, as in sqlite:///kmedrift.db") from None


def _parse(location: str | os.PathLike[str] | sa.URL) -> sa.URL:
    text = "" if isinstance(location, sa.URL) else os.fspath(location)
    is_path = isinstance(location, os.PathLike) or (bool(text) and not _SCHEME.search(text))
    if is_path and (not _LOGIN.search(text) or os.path.isfile(text)):
        return sa.URL.create("sqlite", database=os.path.expanduser(text))
    try:
        url = location if isinstance(location, sa.URL) else sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or is_path or _UNESCAPED_AT.search(text) or "@" in (url.host or ""):
        raise StoreError("the store's URL is not like sqlite:///kmedrift.db or postgresql://user:password@host/name")
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg" if find_spec("psycopg") else "postgresql+psycopg2")
    return url


def _check_backend(url: sa.URL) -> None:
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise StoreError(f"a store is SQLite or PostgreSQL, not {url.get_backend_name()}")
