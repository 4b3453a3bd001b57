"""Tables that are already in memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.errors import InputError
from kmedrift.sources.arrow_types import plain, within_calendar
from kmedrift.stats.threads import thread_map
from kmedrift.tables.origin import TIDIED, mark_as_read

_THREADED_ROWS = 100_000  # chunks are smaller, and have a thread each


def read_frame(source: Any, columns: tuple[str, ...] | None) -> pd.DataFrame:
    frame = _as_pandas(source, columns)
    if columns is None:
        return frame
    wanted = [str(name) in columns for name in frame.columns]
    return frame if all(wanted) else frame.loc[:, wanted]


def from_arrow(table: pa.Table) -> pd.DataFrame:
    columns = dict(enumerate(thread_map(as_series, table.columns, worthwhile=len(table) > _THREADED_ROWS)))
    frame = pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)
    frame.columns = table.column_names
    return mark_as_read(frame, (field.name for field in table.schema if TIDIED.encode() in (field.metadata or ())))


def _as_pandas(source: Any, columns: tuple[str, ...] | None) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series):
        return source.to_frame("x0" if source.name is None else source.name)
    if hasattr(source, "__arrow_c_stream__") and (hasattr(source, "schema") or hasattr(source, "columns")):
        table = source.to_arrow() if hasattr(source, "to_arrow") else pa.table(source)
        return from_arrow(
            table.select([at for at, name in enumerate(table.column_names) if columns is None or name in columns])
        )
    if isinstance(source, Mapping | list | tuple) or hasattr(source, "__array__"):
        try:
            return _from_values(source)
        except ValueError as error:
            raise InputError(f"the values do not form a table: {error}") from None
    raise InputError(f"cannot read a {type(source).__name__}: give a data frame, an array, a path or a source")


def _from_values(values: Any) -> pd.DataFrame:
    if isinstance(values, list | tuple | Mapping):
        frame = pd.DataFrame(values)  # NumPy would turn the numbers in mixed rows into strings
    else:
        array = np.asanyarray(values)
        if array.ndim not in (1, 2):
            raise ValueError(f"an array needs one or two dimensions, not {array.ndim}")
        frame = pd.DataFrame(array, copy=False)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"x{at}" for at in frame.columns]
    return frame


def as_series(column: pa.ChunkedArray) -> pd.Series:
    column = plain(column)
    column = pa.chunked_array(map(within_calendar, column.chunks), column.type)
    if pa.types.is_nested(column.type):  # as Python objects they would take ten times the memory, and lose their types
        return pd.Series(pd.arrays.ArrowExtensionArray(column), copy=False)
    if pa.types.is_decimal(column.type) and column.type.scale > 0:
        # Through text, since Arrow's own cast is not the nearest float, and tied values would stop being tied.
        column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pd.Series(pd.arrays.ArrowStringArray(column.cast(pa.large_string())), copy=False)
    if column.null_count and (pa.types.is_int64(column.type) or pa.types.is_boolean(column.type)):
        # As floats, long identifiers would lose digits.
        return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get)
    return column.to_pandas(date_as_object=False)
