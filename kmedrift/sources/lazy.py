"""Tables that produce their rows on request: lazy Polars frames, DuckDB relations, Arrow readers and datasets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from kmedrift.errors import InputError, KmedriftError
from kmedrift.sources.arrow_types import plain_table
from kmedrift.sources.chunks import CHUNK_ROWS, LocalChunks, gather
from kmedrift.sources.names import Selection


def open_lazy(source: Any, selection: Selection, *, whole: bool) -> pa.Table | LocalChunks | None:
    """Their rows, gathered. None for any other object."""
    kind, where = type(source), f"a {type(source).__name__}"
    is_lazy = any(hasattr(kind, name) for name in ("collect_batches", "scanner", "sql_query"))
    if not (is_lazy or isinstance(source, pa.RecordBatchReader)):
        return None
    try:
        return gather(map(plain_table, _tables(source, selection)), where, whole=whole)
    except KmedriftError:
        raise
    except Exception as error:  # each engine has its own classes
        cause = f"{type(error).__name__}; its message is left out, as it may quote data"
        raise InputError(f"cannot read {where}: {cause}") from None


def _tables(source: Any, selection: Selection) -> Iterator[pa.Table]:
    """At least one."""

    def wanted(names: list[str]) -> list[str]:
        return [name for name in names if selection.columns is None or name in selection.columns] or names

    if hasattr(type(source), "collect_batches"):
        source = source.select(wanted(list(source.collect_schema())))
        yield source.clear().collect().to_arrow()
        yield from (frame.to_arrow() for frame in source.collect_batches(chunk_size=CHUNK_ROWS))
        return
    if hasattr(type(source), "scanner"):
        reader = source.scanner(columns=wanted(source.schema.names), batch_size=CHUNK_ROWS).to_reader()
    else:
        reader = pa.RecordBatchReader.from_stream(source)
    names = wanted(reader.schema.names)
    yield reader.schema.empty_table().select(names)
    yield from (pa.table(batch).select(names) for batch in reader)
