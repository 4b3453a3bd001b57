"""Rows of a mixed table as points, between which a Gaussian kernel gives each column about the same say."""

from __future__ import annotations

import numpy as np

from kmedrift.features.encoding import Encoder, Rows
from kmedrift.features.variables import LevelVariable, Variable, mid_ranks, unit_variance
from kmedrift.tables.columns import Table, stack

_FITTING_ROWS = 20_000


def encoded_together(tables: list[Table]) -> tuple[list[Variable], Rows]:
    """The variables of the pooled tables, and all their rows in order."""
    pooled = {name: stack([table[name] for table in tables]) for name in tables[0]}
    rows = len(next(iter(pooled.values())))
    some = np.random.default_rng(0).permutation(rows)[:_FITTING_ROWS]
    encoder = Encoder.fit([{name: column.take(some) for name, column in pooled.items()}])
    return encoder.variables, encoder.encode(encoder.prepare(pooled), np.arange(rows))


def indicators(variable: LevelVariable, bins: np.ndarray, most: int) -> np.ndarray:
    """Which rows have each of the `most` frequent levels, and which have any other."""
    width = min(len(variable.labels), most)
    others = (bins >= width) & ~is_null(variable, bins)
    return np.vstack([bins == np.arange(width)[:, None], others]).astype("float32")


def is_null(variable: Variable, bins: np.ndarray) -> np.ndarray:
    return bins == len(variable.counts) - 1


def ranks(variables: list[Variable], rows: Rows, index: int) -> np.ndarray:
    """A number's rank from 0 to 1, without steps between its bins. A null is in the middle."""
    variable = variables[index]
    assert not isinstance(variable, LevelVariable)
    positions = np.interp(rows.standard[index], variable.bins.centres, mid_ranks(variable.counts[:-1]))
    return np.nan_to_num(positions, nan=0.5).astype("float32")


def coordinates(variables: list[Variable], rows: Rows, most_levels: int) -> np.ndarray:
    """Coordinates by rows: a number's rank with variance 1, and indicators of levels and of nulls."""
    parts = []
    for index, (variable, bins) in enumerate(zip(variables, rows.bins, strict=True)):
        if isinstance(variable, LevelVariable):
            parts.append(indicators(variable, bins, most_levels))
        else:
            parts.append(unit_variance(ranks(variables, rows, index), np.full(len(rows), 1 / len(rows)))[None])
        parts.append(is_null(variable, bins)[None])
    points = np.vstack(parts, dtype="float32")
    return points[np.ptp(points, axis=1) > 0]
