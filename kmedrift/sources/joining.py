"""Tables whose columns differ in type from one piece to the next, as one table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import pyarrow as pa

from kmedrift.sources.arrow_types import plain_type
from kmedrift.sources.objects import as_text


def join(tables: Sequence[pa.Table]) -> pa.Table:
    with suppress(pa.ArrowException):
        return pa.concat_tables(tables, promote_options="permissive")
    schema = common_schema(table.schema for table in tables).with_metadata(tables[0].schema.metadata or {})
    return pa.concat_tables(conformed(table, schema) for table in tables)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, by name. One whose types have nothing in common is text."""
    first, *others = dict.fromkeys(each.remove_metadata() for each in schemas)
    if not others:
        return first
    return pa.schema({name: common_type(kinds) or pa.string() for name, kinds in types_of([first, *others]).items()})


def types_of(schemas: Iterable[pa.Schema]) -> dict[str, list[pa.DataType]]:
    kinds: dict[str, dict[pa.DataType, None]] = {}
    for schema in dict.fromkeys(each.remove_metadata() for each in schemas):  # older PyArrow cannot hash metadata
        for field in schema:
            kinds.setdefault(field.name, {})[field.type] = None
    return {name: list(own) for name, own in kinds.items()}


def common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    if len(kinds) == 1:
        return kinds[0]
    kinds = [plain_type(each.value_type if pa.types.is_dictionary(each) else each) for each in kinds]
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({"": each}) for each in kinds], promote_options="permissive")[0].type
    kinds = [each for each in kinds if each != pa.null()]
    return kinds[0] if all(map(pa.types.is_timestamp, kinds)) else None


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    own = dict(zip(table.column_names, table.columns, strict=True))
    columns = [
        _cast(own[each.name], each.type) if each.name in own else pa.nulls(len(table), each.type) for each in schema
    ]
    return pa.table(columns, schema=schema)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    with suppress(pa.ArrowNotImplementedError, pa.ArrowTypeError):
        return column.cast(kind, safe=False)
    if kind == pa.string():
        return pa.chunked_array([as_text(chunk.to_pylist()) for chunk in column.chunks], kind)
    return pa.chunked_array([pa.array(chunk.to_pylist(), kind) for chunk in column.chunks], kind)
