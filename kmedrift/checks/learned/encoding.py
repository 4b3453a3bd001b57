"""Aligned tables as the frames that kernels read, and a storable map from those to numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift.checks.samples import Samples
from kmedrift.errors import InputError
from kmedrift.kernels import Joined, OneHot, Standardised
from kmedrift.kernels.tables import OfColumn
from kmedrift.tables import text
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Vectors, stack

MAX_WIDTH = 8192

_FITTING_ROWS = 8192
_MAX_LEVELS = 24
_MIN_ROWS_OF_A_LEVEL = 3


def in_one_precision(samples: Samples) -> Samples:
    """Where one side holds single-precision numbers, the other is rounded too: a learned kernel would see the rest."""
    sides = dict(samples.reference), dict(samples.batch)
    for name in samples.reference:
        values = [column.values for side in sides if isinstance(column := side[name], Numbers)]
        with np.errstate(over="ignore"):
            singles = [each.astype(np.float32) for each in values]
        is_single = [np.array_equal(*pair, equal_nan=True) for pair in zip(values, singles, strict=True)]
        if any(is_single) and not all(is_single):
            for side, each, single in zip(sides, values, singles, strict=True):
                side[name] = Numbers(np.where(np.isinf(single), each, single))
    return replace(samples, reference=sides[0], batch=sides[1])


def independent_rows(samples: Samples, rng: np.random.Generator) -> list[np.ndarray]:
    """Each side's rows in a random order. Of a group, whose rows are alike, only one."""
    if samples.groups is None:
        return [rng.permutation(count) for count in samples.units]
    shuffled = [(groups, rng.permutation(len(groups))) for groups in samples.groups]
    return [rng.permutation(rows[np.unique(groups[rows], return_index=True)[1]]) for groups, rows in shuffled]


def worth_using(rows: Sequence[np.ndarray], ratio: int, most: int) -> list[np.ndarray]:
    """The first rows of each side: a few times the other side's, or a thousand, and at most `most`."""
    return [side[: min(max(ratio * min(map(len, rows)), 1000), most)] for side in rows]


def pooled_table(samples: Samples, rows: Sequence[np.ndarray]) -> Table:
    """Some rows of the reference, then some of the batch."""
    return {
        name: stack([old.take(rows[0]), samples.batch[name].take(rows[1])]) for name, old in samples.reference.items()
    }


def as_frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame({name: _cells(column) for name, column in table.items()}, copy=False)


def fit_encoding(table: Table, rng: np.random.Generator) -> Joined:
    """It is fitted on pooled rows, so it does not know which side a row is on."""
    rows = rng.permutation(len(next(iter(table.values()))))[:_FITTING_ROWS]
    parts = tuple(_encoder(name, column, rows) for name, column in table.items())
    if (width := sum(part.width for part in parts)) > MAX_WIDTH:
        raise InputError(f"the columns make {width:,} numbers a row, and this test takes {MAX_WIDTH:,}: choose fewer")
    return Joined(parts)


def encoders_of(encoding: Joined) -> list[OfColumn]:
    return [each for each in encoding.maps if isinstance(each, OfColumn)]


def owners_of(encoding: Joined) -> np.ndarray:
    """For each number that the encoding gives, the position of its column."""
    widths = [each.width for each in encoders_of(encoding)]
    return np.repeat(np.arange(len(widths)), widths)


def _cells(column: Column) -> np.ndarray | pd.Categorical:
    if isinstance(column, Levels):
        return pd.Categorical.from_codes(column.codes, column.labels)
    if isinstance(column, Vectors):
        cells = np.fromiter(column.values, object, len(column))
        cells[column.missing()] = None
        return cells
    assert isinstance(column, Numbers)
    return column.values


def _encoder(name: str, column: Column, rows: np.ndarray) -> OfColumn:
    if isinstance(column, Levels):
        frequent = np.argsort(-column.counts, kind="stable")[:_MAX_LEVELS]
        frequent = frequent[text.quotable(name, column.labels, column.counts)[frequent]]  # a trained kernel is stored
        return OneHot(name, tuple(column.labels[frequent[column.counts[frequent] >= _MIN_ROWS_OF_A_LEVEL]]))
    assert isinstance(column, Numbers | Vectors)
    values, nulls = column.values[rows].reshape(len(rows), -1).astype(np.float64), bool(column.missing().any())
    values = np.clip(values[np.isfinite(values).all(axis=1)], -1e300, 1e300)
    centre, scale = _centre_and_scale(values) if len(values) else (np.zeros(values.shape[1]), 1.0)
    return Standardised(name, centre if isinstance(column, Vectors) else centre[0], scale, nulls)


def _centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Without the farthest hundredths, unless nothing else varies. A vector's coordinates share one scale."""
    inner = np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0, method="nearest"))
    inner = inner if np.ptp(inner, axis=0).any() else values
    size = float(np.abs(inner).max()) or 1.0
    scale = float(np.sqrt((inner / size).var(axis=0).mean()))
    return (inner / size).mean(axis=0) * size, scale * size or 1.0
