"""Tables that produce their rows on request: lazy Polars frames, DuckDB relations, Arrow readers and datasets."""

from __future__ import annotations

from itertools import chain
from typing import Any

import pyarrow as pa

from kmedrift.errors import InputError
from kmedrift.sources.chunks import CHUNK_ROWS, LocalChunks, gather


def open_lazy(source: Any, columns: tuple[str, ...] | None, *, whole: bool) -> pa.Table | LocalChunks | None:
    """Their rows, gathered. None for any other object."""
    kind, where = type(source), f"a {type(source).__name__}"

    def wanted(names: list[str]) -> list[str]:
        return [name for name in names if columns is None or name in columns] or names

    if hasattr(kind, "collect_batches"):
        source = source.select(wanted(list(source.collect_schema())))
        empty = source.clear().collect().to_arrow()
        tables = (frame.to_arrow() for frame in source.collect_batches(chunk_size=CHUNK_ROWS))
    elif hasattr(kind, "scanner") or isinstance(source, pa.RecordBatchReader) or hasattr(kind, "sql_query"):
        if hasattr(kind, "scanner"):
            reader = source.scanner(columns=wanted(source.schema.names), batch_size=CHUNK_ROWS).to_reader()
        else:
            reader = pa.RecordBatchReader.from_stream(source)
        names = wanted(reader.schema.names)
        empty = reader.schema.empty_table().select(names)
        tables = (pa.table(batch).select(names) for batch in reader)
    else:
        return None
    try:
        return gather(chain([empty], tables), where, whole=whole)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {where}: {str(error).partition(chr(10))[0]}") from None
