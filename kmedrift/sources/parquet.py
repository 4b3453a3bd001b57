"""Parquet files, a few rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
from pyarrow import parquet

from kmedrift.sources.chunks import chunk_rows
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.locations import Part
from kmedrift.sources.names import Selection, needed_columns, window_column
from kmedrift.sources.windows import is_outside

_BUFFER_BYTES = 1 << 16  # for each column; without one, a row group is read whole


def read_parquet(part: Part, source: FileSource, selection: Selection) -> Iterator[pa.Table]:
    """At least one table. Row groups that lie outside the source's window are not read."""
    with _opened(part, source, selection) as (file, schema):
        groups = [at for at in range(file.num_row_groups) if not _is_outside(source, file, at, part)]
        yield schema.empty_table()
        stored = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
        rows = chunk_rows(max(stored / max(file.metadata.num_rows, 1), 8 * len(schema), 1))
        for group in groups:  # one at a time, since Arrow keeps the buffers of all that it is given
            yield from map(pa.table, file.iter_batches(rows, [group], schema.names))


def outline_parquet(part: Part, source: FileSource, selection: Selection) -> tuple[pa.Table, int]:
    """From the footer alone: one row of nulls with the file's types, and its row count."""
    with _opened(part, source, selection) as (file, schema):
        rows = pa.table({"": [0], **{field.name: pa.nulls(1, field.type) for field in schema}}).drop_columns("")
        return rows, file.metadata.num_rows


@contextmanager
def _opened(part: Part, source: FileSource, selection: Selection) -> Iterator[tuple[parquet.ParquetFile, pa.Schema]]:
    with part.open() as stream:
        seekable = stream if stream.seekable() else pa.BufferReader(stream.read_buffer())
        buffer = 0 if part.filesystem else _BUFFER_BYTES  # many small requests to object storage would be slow
        file = parquet.ParquetFile(seekable, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True)
        schema = file.schema_arrow
        # A pandas index is no column, as in a frame, unless it has a name that the reference has too.
        index = [
            name
            for name in (schema.pandas_metadata or {}).get("index_columns", ())
            if isinstance(name, str)
            and (name.startswith("__index_level_") or (selection.like is not None and name not in selection.like))
        ]
        names = [name for name in schema.names if name not in index]
        needed = needed_columns([*names, *(key for key in part.partitions if key not in names)], source, selection)
        yield file, pa.schema([field for field in schema if field.name in needed])


def _is_outside(source: FileSource, file: parquet.ParquetFile, group: int, part: Part) -> bool:
    """Judged by the row group's statistics."""
    if source.window is None or source.date_format:
        return False
    metadata = file.metadata.row_group(group)
    columns = {column.path_in_schema: column for column in map(metadata.column, range(metadata.num_columns))}
    name = window_column(source.window, list({*part.partitions, *file.schema_arrow.names}), source.describe())
    if name not in columns:
        return False
    known = columns[name].statistics
    with suppress(OverflowError, ValueError):  # a year that Python does not have
        return bool(known and known.has_min_max and is_outside(source.window, known.min, known.max))
    return False
