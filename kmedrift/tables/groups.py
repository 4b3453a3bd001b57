"""The groups of a large table. Those with the smallest keyed hashes are a random choice that every chunk agrees on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.tables.columns import Numbers, read_column
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.large import Chunks

MOST_GROUPS = 1_000_000
_FEWEST_IN_A_SAMPLE = 500


@dataclass(frozen=True, eq=False)
class Groups:
    """The chosen groups by rising hash, and the rows of each."""

    column: str
    key: int
    hashes: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, chunks: Chunks, column: str, key: int) -> Groups:
        def count(frame: pd.DataFrame, start: int) -> tuple[np.ndarray, np.ndarray]:
            return np.unique(_hashes(frame[column], start, key), return_counts=True)

        return cls(column, key, *chunks.fold(count, partial(_smallest, MOST_GROUPS), [column]))

    def __len__(self) -> int:
        return len(self.hashes)

    def numbers(self, frame: pd.DataFrame, start: int) -> np.ndarray:
        """Each row's position among these groups, or -1."""
        hashes = _hashes(frame[self.column], start, self.key)
        found = np.minimum(self.hashes.searchsorted(hashes), len(self) - 1)
        return np.where(self.hashes[found] == hashes, found, -1)

    def take(self, chosen: np.ndarray | slice) -> Groups:
        return Groups(self.column, self.key, self.hashes[chosen], self.rows[chosen])

    def within(self, rows: int) -> Groups | None:
        """Whole groups of at most so many rows together. None if groups are so large that few would fit."""
        small = self.take(self.rows <= rows // 4)
        chosen = small.take(small.rows.cumsum() <= rows)
        return chosen if len(chosen) >= _FEWEST_IN_A_SAMPLE else None


def _hashes(series: pd.Series, start: int, key: int) -> np.ndarray:
    column = read_column(series)
    if isinstance(column, Numbers):  # integers are floats in a chunk that has a null
        column = Numbers(column.values.astype("float64"))
    alone = np.arange(start, start + len(column), dtype="uint64")  # a row without a group stands alone
    return pd.util.hash_array(np.where(column.missing(), alone, cell_hashes(column)) ^ np.uint64(key))


def _smallest(
    most: int, own: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    hashes, rows = map(np.concatenate, zip(own, other, strict=True))
    order = np.argsort(hashes, kind="stable")  # a merge, since both are sorted
    hashes = hashes[order]
    firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    return hashes[firsts[:most]], np.add.reduceat(rows[order], firsts)[:most]
