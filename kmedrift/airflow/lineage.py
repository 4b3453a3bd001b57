"""What a task tells OpenLineage: the tables and files that it read. Only that provider's listener imports this."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from airflow.providers.openlineage.extractors import ExtractorManager, OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from openlineage.client.event_v2 import Dataset

from kmedrift.airflow import connections
from kmedrift.airflow.engines import sql_hook
from kmedrift.sources import FileSource, SqlSource

# OpenLineage's scheme, the default port and the default schema, for a database that is given by its URL.
_NAMING = {
    "postgresql": ("postgres", 5432, "public"),
    "postgres": ("postgres", 5432, "public"),
    "mssql": ("mssql", 1433, "dbo"),
    "mysql": ("mysql", 3306, None),
}


def lineage_of(task: Any, sources: Iterable[FileSource | SqlSource]) -> OperatorLineage:
    inputs = [
        each for source in sources for each in (_tables(source) if isinstance(source, SqlSource) else [_file(source)])
    ]
    lineage: OperatorLineage[Any, Any] = OperatorLineage(inputs=inputs)
    if inputs:  # OpenLineage looks at a task's assets only if the task declares nothing
        ExtractorManager().extract_inlets_and_outlets(lineage, task)
    lineage.inputs = list({(each.namespace, each.name): each for each in lineage.inputs}.values())
    return lineage


def _file(source: FileSource) -> Dataset:
    location = source.describe()
    if "://" not in location or location.startswith("file://"):
        return Dataset(namespace="file", name=os.path.abspath(location.removeprefix("file://")))
    url = urlsplit(location)
    return Dataset(namespace=f"{url.scheme}://{url.netloc}", name=url.path.strip("/") or "/")


def _tables(source: SqlSource) -> list[Dataset]:
    """Named as Airflow's SQL operators name them, so that they meet the tasks that wrote them."""
    database, dialect, schema = _database(source.url)
    query = str(source.query)
    if source.table is not None:
        parts = ".".join(filter(None, (source.schema, source.table))).replace('"', "").split(".")
        query, dialect = "SELECT * FROM " + ".".join(f'"{part}"' for part in parts), "generic"
    parser = SQLParser(dialect=dialect, default_schema=schema)
    hook: Any = None  # only a connection would use it
    return parser.generate_openlineage_metadata_from_sql(query, hook, database, use_connection=False).inputs


def _database(location: Any) -> tuple[DatabaseInfo, str, str | None]:
    """The database, its dialect of SQL and its default schema."""
    connection = connections.named_by(location)
    if connection is not None and connection.conn_type in connections.URL_TYPES:
        location = connection.password
    elif connection is not None:
        hook = sql_hook(connection)
        if database := hook.get_openlineage_database_info(connection):
            return database, hook.get_openlineage_database_dialect(connection), hook.get_openlineage_default_schema()
        location = hook.get_uri()
    url = location.url if isinstance(location, sa.Engine) else sa.make_url(location)
    scheme, port, schema = _NAMING.get(url.get_backend_name(), (url.get_backend_name(), None, None))
    if url.host is None and scheme in ("sqlite", "duckdb"):
        return DatabaseInfo(scheme=scheme, authority=os.path.abspath(url.database or "")), "generic", "main"
    authority = ":".join(str(part) for part in (url.host, url.port or port) if part)
    if schema is None:  # the database is the only level above a table
        return DatabaseInfo(scheme=scheme, authority=authority), "generic", (url.database or "").replace("/", ".")
    return DatabaseInfo(scheme=scheme, authority=authority, database=url.database), "generic", schema
