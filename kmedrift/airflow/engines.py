"""The SQL hook of an Airflow connection, and an engine that connects as that hook itself does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kmedrift.errors import ConfigurationError

if TYPE_CHECKING:
    from sqlalchemy import Engine

_BIGQUERY = ("google_cloud_platform", "gcpbigquery")
_NOT_FOR_LIBPQ = ("autocommit", "prepare_threshold")  # psycopg's own arguments, which a URL would turn into text


def sql_hook(connection: Any) -> Any:
    """The hook that is registered for a Databricks or Google connection is not the one that speaks SQL."""
    if connection.conn_type == "databricks":
        from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

        extra = connection.extra_dejson
        return DatabricksSqlHook(connection.conn_id, catalog=extra.get("catalog"), schema=extra.get("schema"))
    if connection.conn_type in _BIGQUERY:
        from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook

        return BigQueryHook(gcp_conn_id=connection.conn_id, use_legacy_sql=False)
    hook = connection.get_hook()
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise ConfigurationError(f"the connection {connection.conn_id!r} is not to a SQL database")
    return hook


def engine_of(connection: Any) -> Engine:
    from sqlalchemy.exc import NoSuchModuleError

    try:
        hook = sql_hook(connection)
        if connection.conn_type in _BIGQUERY:
            return _bigquery(hook)
        if connection.conn_type == "databricks":
            return _databricks(hook, connection)
        return _postgres(hook, connection) if connection.conn_type == "postgres" else hook.get_sqlalchemy_engine()
    except (ImportError, NoSuchModuleError) as error:
        needs = f"the provider and the SQLAlchemy driver for {connection.conn_type}"
        raise ConfigurationError(f"the connection {connection.conn_id!r} needs {needs}: {error}") from None


def _postgres(hook: Any, connection: Any) -> Engine:
    """The hook's engine lacks the extras, such as `sslmode` and `options`. In the URL they reach the store too."""
    from sqlalchemy import create_engine

    url, ignored = hook.get_sqlalchemy_engine().url, {*hook.ignored_extra_options, *_NOT_FOR_LIBPQ}
    extra = connection.extra_dejson
    query = {name: str(value) for name, value in extra.items() if name not in ignored and value is not None}
    return create_engine(url.set(query={**query, **url.query}))


def _databricks(hook: Any, connection: Any) -> Engine:
    extra = connection.extra_dejson
    if not extra.get("http_path"):
        raise ConfigurationError(f"the connection {connection.conn_id!r} needs its warehouse's http_path as an extra")
    return hook.get_sqlalchemy_engine({"connect_args": {"session_configuration": extra.get("session_configuration")}})


def _bigquery(hook: Any) -> Engine:
    """The hook's engine would act as the worker, where the connection impersonates or keeps its key in a secret."""
    from sqlalchemy import create_engine

    client = hook.get_client(project_id=hook.project_id, location=hook.location)
    return create_engine(f"{hook.get_uri()}?user_supplied_client=true", connect_args={"client": client})
