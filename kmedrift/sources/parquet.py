"""Parquet files, a few rows at a time."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from kmedrift.errors import InputError
from kmedrift.sources.arrow_types import plain_table
from kmedrift.sources.chunks import CHUNK_BYTES, chunk_rows
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.names import Selection, needed_columns, window_column
from kmedrift.sources.parts import Part
from kmedrift.sources.windows import is_outside

MAX_ROW_VALUES = 10_000_000
_BUFFER_BYTES = 1 << 16  # for each column; without one, a row group is read whole
_MAGIC = b"PAR1"
_PROBED_ROWS = 4


def read_parquet(part: Part, source: FileSource, selection: Selection) -> Iterator[pa.Table]:
    """At least one table. Row groups that lie outside the source's window are not read."""
    with _opened(part, source, selection) as (stream, file, schema):
        yield plain_table(schema.empty_table())
        for group in range(file.num_row_groups):  # one at a time, since Arrow keeps the buffers of all that it is given
            if file.metadata.row_group(group).num_rows and not _is_outside(source, file, group, part):
                size, rows = (
                    _row_bytes(stream, file, group, schema.names, part),
                    file.metadata.row_group(group).num_rows,
                )
                rows = rows if rows * size <= 4 * CHUNK_BYTES else chunk_rows(size)  # pieces would have to be joined
                yield from (plain_table(pa.table(batch)) for batch in file.iter_batches(rows, [group], schema.names))


def outline_parquet(part: Part, source: FileSource, selection: Selection) -> tuple[pa.Table, int, float]:
    """Without reading the rows: one row of nulls with the file's types, the row count, and the bytes a row may take."""
    with _opened(part, source, selection) as (stream, file, schema):
        rows = pa.table({"": [0], **{field.name: pa.nulls(1, field.type) for field in schema}}).drop_columns("")
        groups = (at for at in range(file.num_row_groups) if file.metadata.row_group(at).num_rows)
        largest = max((_row_bytes(stream, file, at, schema.names, part) for at in groups), default=0)
        return plain_table(rows), file.metadata.num_rows, largest


@contextmanager
def _opened(
    part: Part, source: FileSource, selection: Selection
) -> Iterator[tuple[Any, parquet.ParquetFile, pa.Schema]]:
    with ExitStack() as stack:
        stream = stack.enter_context(part.open())
        if stream.read(len(_MAGIC)) != _MAGIC:  # x.parquet.gz mostly names the codec of its pages
            stream = stack.enter_context(tempfile.TemporaryFile())
            for block in part.blocks():
                if not stream.tell() and not block.startswith(_MAGIC):
                    raise part.corrupt()
                stream.write(block)
        file = parquet.ParquetFile(
            stream,
            buffer_size=0 if part.filesystem else _BUFFER_BYTES,  # many small requests to object storage would be slow
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, 9999-12-31 overflows
        )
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
        yield stream, file, pa.schema([field for field in schema if field.name in needed])


def _row_bytes(stream: Any, file: parquet.ParquetFile, group: int, names: list[str], part: Part) -> float:
    """What a row may take once it is decoded. The footer has only encoded sizes, in which a repeated value is free."""
    metadata, read = file.metadata.row_group(group), set(names)
    columns = [
        each
        for each in map(metadata.column, range(metadata.num_columns))
        if {each.path_in_schema, each.path_in_schema.partition(".")[0]} & read
    ]
    rows = metadata.num_rows
    if sum(each.num_values for each in columns) > MAX_ROW_VALUES * rows:
        raise InputError(f"a row of {part.name} has more values than the limit of {MAX_ROW_VALUES:,}")
    size = sum(max(each.total_uncompressed_size, 8 * each.num_values) for each in columns) / rows
    texts = [
        each
        for each in columns
        if each.physical_type.endswith("BYTE_ARRAY") and each.total_uncompressed_size * each.num_values > CHUNK_BYTES
    ]
    if texts:
        # Its first rows bring a column's whole dictionary, and so the longest value that it can repeat.
        coded = [each.path_in_schema for each in texts if each.has_dictionary_page]
        probe = parquet.ParquetFile(stream, metadata=file.metadata, read_dictionary=coded, buffer_size=_BUFFER_BYTES)
        for each in texts:
            first = next(probe.iter_batches(_PROBED_ROWS, [group], [each.path_in_schema], use_threads=False))
            size += sum(map(_longest, first.columns)) * each.num_values / rows
    return max(size, 1)


def _longest(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_longest, array.flatten()))
    if pa.types.is_nested(array.type):
        return _longest(array.values)
    with suppress(pa.ArrowNotImplementedError):  # a decimal
        return pc.max(pc.binary_length(getattr(array, "dictionary", array))).as_py() or 0
    return 0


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
