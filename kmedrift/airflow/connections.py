"""Turning Airflow connections into databases, storage paths and alert channels. Only a running task may do this."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from airflow.providers.common.compat.sdk import AirflowNotFoundException
from airflow.sdk import BaseHook, ObjectStoragePath

from kmedrift.errors import ConfigurationError
from kmedrift.sources import SqlSource

PREFIX = "connection:"


def channel_url(conn_id: str) -> str:
    """An Apprise URL is a secret, so it is kept in the password, which Airflow encrypts and masks."""
    url = _connection(conn_id).password
    if not url:
        raise ConfigurationError(f"the connection {conn_id!r} must have its URL in the password field")
    return url


def database(location: Any, cleanup: ExitStack) -> Any:
    """An engine or URL for `connection:ID`. Anything else is returned as it is."""
    if not (isinstance(location, str) and location.startswith(PREFIX)):
        return location
    connection = _connection(location.removeprefix(PREFIX))
    if connection.conn_type in ("kmedrift", "generic"):
        return channel_url(connection.conn_id)
    # A connection's own URI is not a SQLAlchemy URL; only its provider's hook knows the driver and the options.
    hook = connection.get_hook()
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise ConfigurationError(f"the connection {connection.conn_id!r} is not to a SQL database")
    engine = hook.get_sqlalchemy_engine()
    cleanup.callback(engine.dispose)
    return engine


def with_conn_id(source: Any) -> Any:
    """A source's `conn_id`, which only Airflow knows, put in the terms of `kmedrift.sources`."""
    if not (isinstance(source, Mapping) and "conn_id" in source):
        return source
    options = dict(source)
    conn_id = options.pop("conn_id")
    if "path" in options:
        return options | {"path": ObjectStoragePath(options["path"], conn_id=conn_id)}
    return options | {"url": PREFIX + conn_id}


def connected(source: Any, cleanup: ExitStack) -> Any:
    return replace(source, url=database(source.url, cleanup)) if isinstance(source, SqlSource) else source


def _connection(conn_id: str) -> Any:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise ConfigurationError(f"Airflow has no connection {conn_id!r}") from None
