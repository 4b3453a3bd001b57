"""The faults that a backtest plants in a column."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kmedrift.explain.smallest_faults import CONSTANT, FAULTS, JOIN, NULLS, UNIT
from kmedrift.settings import Role
from kmedrift.tables.columns import Column, Levels, Numbers, Times, Vectors


def faults_for(role: Role) -> Sequence[str]:
    if role is Role.CALENDAR:
        return [NULLS]
    return FAULTS if role in (Role.NUMBER, Role.VECTOR) else [NULLS, CONSTANT, JOIN]


def planted(column: Column, fault: str, share: float, rng: np.random.Generator) -> Column:
    """With the fault in a random share of its rows."""
    rows = np.arange(len(column))
    hit = rng.permutation(rows) < round(share * len(rows))
    if fault == JOIN:
        return column.take(np.where(hit, rng.permutation(rows), rows))
    if isinstance(column, Levels):
        if fault == NULLS:
            return Levels(np.where(hit, -1, column.codes), column.labels)
        new = "?" * (1 + max(map(len, column.labels), default=0))
        labels = column.labels.astype(object).insert(len(column.labels), new)
        return Levels(np.where(hit, len(column.labels), column.codes), labels)
    assert isinstance(column, Numbers | Times | Vectors)
    if fault == CONSTANT:
        return column.take(np.where(hit, _middle_row(column), rows))
    if isinstance(column, Times):
        return Times(column.values.where(~hit))
    values = column.values.astype(np.result_type(column.values, "float32"))
    values[hit] = values[hit] * 10 if fault == UNIT else np.nan
    return Vectors(values) if isinstance(column, Vectors) else Numbers(values, column.unit)


def _middle_row(column: Numbers | Times | Vectors) -> int:
    """That of the median, by the first number of a vector."""
    present = np.flatnonzero(~column.missing())
    values = column.values[present]
    return int(present[np.argsort(values[:, 0] if isinstance(column, Vectors) else values)[len(present) // 2]])
