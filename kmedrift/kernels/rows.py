"""The rows a kernel is evaluated on. They travel as data frames, so that columns keep their names and types."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmedrift.errors import InputError

Floats = NDArray[np.float64]
Names = tuple[Any, ...]


def as_rows(data: Any, name: str) -> pd.DataFrame:
    """A data frame of any library, a series or an array as a pandas frame. One dimension is one column."""
    if not isinstance(data, pd.DataFrame | pd.Series) and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        data = pd.DataFrame(data)
    elif not isinstance(data, pd.DataFrame):
        # A list is read as objects, since NumPy would turn [1.5, "a"] into text.
        array = np.asanyarray(data, dtype=None if hasattr(data, "dtype") else object)
        if array.ndim not in (1, 2):
            raise InputError(f"{name} must be a table, or an array of one or two dimensions")
        data = pd.DataFrame(array, copy=False)
        data = data.infer_objects() if array.dtype == object else data
    if data.shape[1] == 0:
        raise InputError(f"{name} has no columns")
    if not data.columns.is_unique:
        raise InputError(f"{name} has two columns named {data.columns[data.columns.duplicated()][0]!r}")
    return data


def matched(x: pd.DataFrame, y: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two samples with the same columns in the same order: by name, or by position if either has no names."""
    if x.shape[1] != y.shape[1]:
        raise InputError(f"x has {x.shape[1]} columns and y has {y.shape[1]}: they need the same")
    if set(x.columns) == set(y.columns):
        return x, y[x.columns]
    if isinstance(x.columns, pd.RangeIndex):
        return x.set_axis(y.columns, axis=1), y
    if isinstance(y.columns, pd.RangeIndex) or x.shape[1] == 1:
        return x, y.set_axis(x.columns, axis=1)
    raise InputError(f"column {next(name for name in x.columns if name not in y.columns)!r} is in x but not in y")


def pooled(x: pd.DataFrame, y: pd.DataFrame) -> pd.DataFrame:
    """The rows of `x`, then those of `y`."""
    return pd.concat(matched(x, y), ignore_index=True)


def numbers(rows: pd.DataFrame) -> Floats:
    """The rows as a matrix of finite numbers. A column of vectors gives a column for each coordinate."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in rows.dtypes):
        matrix = rows.to_numpy(np.float64)
        if np.isfinite(matrix).all():
            return matrix
    return np.column_stack([_column_numbers(name, column) for name, column in rows.items()])


def _column_numbers(name: Any, column: pd.Series) -> Floats:
    if not column.hasnans:
        try:
            cells = np.array(column.tolist())
            if cells.dtype.kind not in "biufO":  # text that looks like numbers, such as postcodes, stays text
                raise TypeError
            values = cells.astype(np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"column {name!r} does not hold numbers: give it a Delta kernel, as in Delta().on({name!r}), "
                "or test without a kernel"
            ) from None
        if np.isfinite(values).all():
            return values
    raise InputError(
        f"column {name!r} has missing or infinite values, for which this kernel is not defined: "
        "fill or drop them, or test without a kernel"
    )
