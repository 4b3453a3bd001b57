"""Reading a file source: its parts are parsed, joined, typed and cut to the window."""

from __future__ import annotations

import lzma
import zipfile
import zlib
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from kmedrift.errors import InputError, KmedriftError
from kmedrift.sources.cells import type_columns, type_times
from kmedrift.sources.definitions import FileSource, Window
from kmedrift.sources.delimited import read_delimited
from kmedrift.sources.frames import from_arrow
from kmedrift.sources.locations import Part, find_parts
from kmedrift.sources.names import Selection, window_column

_JSON_BLOCK_BYTES = 1 << 24  # also the longest line
_UNREADABLE = (OSError, EOFError, UnicodeError, pa.ArrowException, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_files(source: FileSource, selection: Selection) -> pd.DataFrame:
    where = source.describe()
    parts = find_parts(source)
    tables = [_read_part(part, source, selection) for part in parts]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the files in {where} do not form one table: {error}") from None
    names = _needed(table.column_names, source, selection)
    wanted = selection.choose(table.column_names, where).values()
    if parts[0].format == "csv":
        untyped = list(names.values())
    else:
        untyped = [names[key] for key in parts[0].partitions if key in names and table[key].type == pa.string()]
    table = table.select(list(names)).rename_columns(list(names.values()))
    if parts[0].format == "jsonl":
        table = type_times(table, source, selection)
    frame = from_arrow(type_columns(table, untyped, source, selection))
    if source.window:
        times = frame[window_column(source.window, table.column_names, where)]
        frame = frame[_within(times, source.window, where)].reset_index(drop=True)
    return frame if len(wanted) == len(names) else frame[list(wanted)]


def _needed(names: Sequence[str], source: FileSource, selection: Selection) -> dict[str, str]:
    """The wanted columns, and the one that the window limits."""
    chosen = selection.choose(names, source.describe())
    if source.window:
        column = window_column(source.window, names, source.describe())
        chosen.setdefault(column, column)
    return chosen


def _read_part(part: Part, source: FileSource, selection: Selection) -> pa.Table:
    try:
        if part.format == "csv":
            table = read_delimited(part, source, selection)
        elif part.format == "parquet":
            table = _read_parquet(part, source, selection)
        else:
            table = _read_json_lines(part)
    except KmedriftError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"cannot read {part.name}: {_cause(error, part, source)}") from None
    for key, value in part.partitions.items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return table


def _cause(error: Exception, part: Part, source: FileSource) -> str:
    if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
        return f"it is not {source.encoding} text; name its encoding, such as cp1252 or utf-16"
    if isinstance(error, OSError) and error.errno:
        return str(error.strerror)
    return f"it is cut short, corrupt or not {part.format} ({str(error).partition(chr(10))[0]})"


def _read_parquet(part: Part, source: FileSource, selection: Selection) -> pa.Table:
    from pyarrow import parquet

    with part.open() as stream:
        seekable = stream if stream.seekable() else pa.BufferReader(stream.read_buffer())
        file = parquet.ParquetFile(seekable, page_checksum_verification=True)
        schema = file.schema_arrow
        # A pandas index is no column, as in a frame, unless it has a name that the reference has too.
        index = [
            name
            for name in (schema.pandas_metadata or {}).get("index_columns", ())
            if isinstance(name, str)
            and (name.startswith("__index_level_") or (selection.like is not None and name not in selection.like))
        ]
        names = [name for name in schema.names if name not in index]
        needed = _needed(list(dict.fromkeys([*names, *part.partitions])), source, selection)
        return file.read([name for name in names if name in needed])


def _read_json_lines(part: Part) -> pa.Table:
    from pyarrow import json

    blocks = json.ReadOptions(block_size=_JSON_BLOCK_BYTES)
    with part.open() as stream:
        head = stream.read(_JSON_BLOCK_BYTES >> 4)
    whole_lines = head[: head.rfind(b"\n") + 1]
    seen = json.read_json(pa.BufferReader(whole_lines), blocks).schema if whole_lines else ()
    # Arrow would read some spellings of a time itself, and drop their zone.
    as_text = pa.schema([(field.name, pa.string()) for field in seen if pa.types.is_timestamp(field.type)])
    with part.open() as stream:
        table = json.read_json(stream, blocks, json.ParseOptions(explicit_schema=as_text))
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    return table


def _within(column: pd.Series, window: Window, where: str) -> pd.Series:
    if not pd.api.types.is_datetime64_any_dtype(column):
        try:
            column = pd.to_datetime(column.astype("string"), format="ISO8601")
        except ValueError:
            raise InputError(f"column {window.column!r} of {where} does not hold times, so it has no window") from None

    def rows_from(bound: pd.Timestamp) -> pd.Series:
        if bound.tz is None or column.dt.tz is None:
            return column.dt.tz_localize(None) >= bound.tz_localize(None)
        return column >= bound

    start, end = window.bounds()
    inside = column.notna()
    if start:
        inside &= rows_from(pd.Timestamp(start))
    if end:
        inside &= ~rows_from(pd.Timestamp(end))
    return inside
