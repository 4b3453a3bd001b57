"""Turning Airflow connections into databases, storage paths and alert channels. Only a running task may do this."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from airflow.providers.common.compat.sdk import AirflowNotFoundException
from airflow.sdk import BaseHook, ObjectStoragePath

from kmedrift.airflow.engines import engine_of
from kmedrift.errors import ConfigurationError
from kmedrift.sources import SqlSource

PREFIX = "connection:"
URL_TYPES = ("kmedrift", "generic")  # the password of these is a URL


class MissingConnectionError(ConfigurationError):
    """Airflow says the same when a secrets backend is down, so a retry may mend it."""


def channel_url(conn_id: str) -> str:
    """An Apprise URL is a secret, so it is kept in the password, which Airflow encrypts and masks."""
    url = _connection(conn_id).password
    if not url:
        raise ConfigurationError(f"the connection {conn_id!r} must have its URL in the password field")
    return url


def database(location: Any, cleanup: ExitStack) -> Any:
    """An engine or URL for `connection:ID`. Anything else is returned as it is."""
    connection = named_by(location)
    if connection is None:
        return location
    if connection.conn_type in URL_TYPES:
        return channel_url(connection.conn_id)
    engine = engine_of(connection)
    cleanup.callback(engine.dispose)
    return engine


def named_by(location: Any) -> Any:
    """The connection that `connection:ID` names, or None for any other location."""
    is_named = isinstance(location, str) and location.startswith(PREFIX)
    return _connection(location.removeprefix(PREFIX)) if is_named else None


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
        raise MissingConnectionError(f"Airflow has no connection {conn_id!r}, or cannot reach its secrets") from None
