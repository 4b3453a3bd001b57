"""Arrow columns without the types and values that pandas and Python cannot take."""

from __future__ import annotations

import operator
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.compute as pc

# On any zone's clock these are still in Python's years.
FIRST_INSTANT, LAST_INSTANT = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without the views and unsigned indices of Polars and DuckDB, which much of Arrow and pandas cannot take."""
    if pa.types.is_dictionary(kind):
        index = kind.index_type if pa.types.is_signed_integer(kind.index_type) else pa.int32()
        return pa.dictionary(index, plain_type(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(plain_type(field.type)) for field in kind])
    if pa.types.is_large_list(kind) or pa.types.is_list(kind):
        list_of = pa.large_list if pa.types.is_large_list(kind) else pa.list_
        return list_of(kind.value_field.with_type(plain_type(kind.value_type)))
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = plain_type(column.type)
    return column if kind == column.type else column.cast(kind)


def plain_table(table: pa.Table) -> pa.Table:
    return pa.table(list(map(plain, table.columns)), table.column_names) if table.num_columns else table


def within_calendar(array: pa.Array) -> pa.Array:
    """Times before the year 1 or after 9999, at any depth, become the first or the last. Mostly the array itself."""
    kind = array.type
    if pa.types.is_struct(kind):
        fields = [array.field(at) for at in range(kind.num_fields)]
        moved = list(map(within_calendar, fields))
        if any(map(operator.is_not, moved, fields)):
            return pa.StructArray.from_arrays(moved, fields=list(kind), mask=array.is_null())
    elif isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        items = array.values
        if (moved_items := within_calendar(items)) is not items:
            own = array.buffers()[: kind.num_buffers]
            return pa.Array.from_buffers(kind, len(array), own, offset=array.offset, children=[moved_items])
    elif pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.unit != "ns"):
        ends: tuple[date, date] = (date.min, date.max)
        if pa.types.is_timestamp(kind):
            ends = (FIRST_INSTANT, LAST_INSTANT) if kind.tz else (datetime.min, datetime.max)
        first, last = pa.array(ends, kind)
        early, late = pc.less(array, first), pc.greater(array, last)
        if early.true_count or late.true_count:
            return pc.if_else(early, first, pc.if_else(late, last, array))
    return array
