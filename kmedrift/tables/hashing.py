"""64-bit hashes of cells and of rows, which do not depend on how a table was saved."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Times
from kmedrift.tables.nested import Cells

MIX = np.uint64(0x9E3779B97F4A7C15)


def cell_hashes(column: Column) -> np.ndarray:
    if isinstance(column, Levels):
        return column.spread(pd.util.hash_array(column.labels.to_numpy(object), categorize=False), 0)
    if isinstance(column, Forms):
        return column.nulls.astype("uint64") if column.hashes is None else column.hashes
    if isinstance(column, Times):
        return pd.util.hash_array(column.values.as_unit("us").asi8)
    if isinstance(column, Numbers):
        values = column.values
        if values.dtype.kind in "iu" and len(values) and values.max() > 2**53:
            return pd.util.hash_array(values)
        return np.where(column.missing(), np.uint64(0), pd.util.hash_array(values.astype("float64") + 0.0))
    return combined_hashes(list(pd.util.hash_array(column.values.T.ravel()).reshape(-1, len(column))), len(column))


def series_hashes(series: pd.Series) -> np.ndarray:
    cells = Cells.of(series, as_vectors=True)
    return cells.hashes() if isinstance(cells, Cells) else cell_hashes(cells)


def combined_hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    combined = np.zeros(rows, "uint64")
    for hashes in columns:
        combined *= MIX
        combined += hashes
    return combined
