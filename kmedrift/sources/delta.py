"""A Delta Lake table, through the `deltalake` package: only its log knows which rows it has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from kmedrift.errors import ConfigurationError, InputError, KmedriftError
from kmedrift.sources.definitions import FileSource, Window
from kmedrift.sources.names import Selection, needed_columns, window_column
from kmedrift.sources.parts import Part
from kmedrift.sources.windows import bounds_like, within

_IN_ORDER = {"datafusion.execution.target_partitions": 1}  # so that a seed gives one result


def read_delta(part: Part, source: FileSource, selection: Selection) -> Iterator[pa.Table]:
    """At least one table. Files and row groups that lie outside the source's window are not read."""
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise ConfigurationError(f"{part.name} is a Delta table: install kmedrift with its `delta` extra") from None
    with _explaining_errors(part, "it is no Delta table, or its log cannot be read"):
        table = DeltaTable(part.path, storage_options=dict(source.storage_options) or None)
    if source.version is not None:
        with _explaining_errors(part, f"it has no version {source.version}; the latest is {table.version()}"):
            table.load_as_version(source.version)
    with _explaining_errors(part, "a file is missing or corrupt, or the table has a feature that deltalake lacks"):
        whole = pa.schema(table.schema().to_arrow())
        schema = pa.schema([whole.field(name) for name in needed_columns(whole.names, source, selection)])
        predicate = None
        if source.window and not source.date_format:
            predicate = _around(source.window, window_column(source.window, whole.names, part.name), table, whole)
        yield schema.empty_table()
        yield from _scan(table, schema, predicate)


def _scan(table: Any, schema: pa.Schema, predicate: str | None) -> Iterator[pa.Table]:
    for batch in pa.RecordBatchReader.from_stream(table.scan(schema.names, predicate, _IN_ORDER)):
        yield pa.table(batch).select(schema.names).cast(schema)


def _around(window: Window, name: str, table: Any, schema: pa.Schema) -> str | None:
    """A condition that keeps the window and a little more, in the form that the column's first values show."""
    column = '"' + name.replace('"', '""') + '"'
    first = next(filter(len, _scan(table, pa.schema([schema.field(name)]), f"{column} IS NOT NULL")), None)
    if first is None:
        return None
    within(window, first[0])  # refuses what is no time
    bounds = bounds_like(first[0].sort()[len(first) // 2].as_py(), window) or (None, None)
    conditions = [f"{column} {sign} {bound!r}" for sign, bound in zip((">=", "<"), bounds, strict=True) if bound]
    return " AND ".join(conditions) or None


@contextmanager
def _explaining_errors(part: Part, cause: str) -> Iterator[None]:
    """The package's own message may quote a signed URL or a cell."""
    try:
        yield
    except KmedriftError:
        raise
    except Exception as error:
        raise InputError(f"cannot read {part.name}: {cause} ({type(error).__name__})") from None
