"""JSON Lines, a block at a time."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import json

from kmedrift.sources.locations import LONGEST_LINE, Part, line_too_long


def read_json_lines(part: Part) -> Iterator[pa.Table]:
    """At least one table. Nested objects stay structs."""
    # Arrow would read some spellings of a time itself, and drop their zone.
    as_text: list[tuple[str, pa.DataType]] = []

    def parse(lines: bytes) -> pa.Table:
        options = json.ParseOptions(explicit_schema=pa.schema(as_text))
        table = json.read_json(pa.BufferReader(lines), json.ReadOptions(block_size=len(lines) + 1), options)
        times = [(field.name, pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)]
        as_text.extend(times)
        return parse(lines) if times else table

    with part.open() as stream:
        lines = stream.read(LONGEST_LINE)
        while more := stream.read(LONGEST_LINE):
            end = lines.rfind(b"\n") + 1
            if not end:
                raise line_too_long(part)
            yield parse(lines[:end])
            lines = lines[end:] + more
        yield parse(lines)


def flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    return table
