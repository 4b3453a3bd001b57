"""What a stored reference keeps of a column."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.tables.columns import Column, Levels, Numbers, Times, Vectors


def stored_array(column: Column, *, values: bool) -> pa.Array:
    """Without `values`, every cell that is not null holds the same filler, of the column's type."""
    missing = column.missing()
    if missing.all():
        return pa.nulls(len(column))
    if isinstance(column, Times):
        times = column.values if values else pd.DatetimeIndex(np.zeros(len(column), "datetime64[s]"))
        array = pa.array(
            times.tz_localize(None).as_unit("us") if times.tz is None else times.as_unit("us"), mask=missing
        )
        return array if values else array.cast(pa.timestamp("us", "UTC" if column.values.tz else None))
    if isinstance(column, Numbers):
        return pa.array(column.values if values else np.zeros_like(column.values), mask=missing)
    if isinstance(column, Vectors) and values:
        ends = np.arange(len(column) + 1, dtype="int32") * column.values.shape[1]
        return pa.ListArray.from_arrays(ends, column.values.ravel()).take(
            pa.array(np.arange(len(column)), mask=missing)
        )
    if isinstance(column, Levels) and values:
        return column.text.cast(pa.string()).take(pa.array(column.codes, mask=missing))
    return pa.array(["-"]).take(pa.array(np.zeros(len(column), "int8"), mask=missing))
