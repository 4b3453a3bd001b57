"""Nested balls around some centres, each holding a set number of pooled rows. Arrays are coordinates by items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.kernels.landmarks import squared_distances


@dataclass(frozen=True, eq=False)
class Balls:
    centres: np.ndarray
    radii: np.ndarray  # squared; centres by sizes

    @classmethod
    def fit(cls, centres: np.ndarray, points: np.ndarray, sizes: np.ndarray) -> Balls:
        nearest = np.sort(np.partition(squared_distances(centres, points), sizes[-1], axis=1)[:, : sizes[-1] + 1])
        # The margin keeps rounding errors from splitting equal rows.
        return cls(centres, (nearest[:, sizes - 1] + nearest[:, sizes]) / 2 + 1e-3)

    def __len__(self) -> int:
        return self.radii.size

    def counts(self, points: np.ndarray, rows: Rows) -> np.ndarray:
        """Balls by blocks. A point of NaN is in none."""
        apart = squared_distances(self.centres, points)
        centre, row = np.nonzero(apart <= self.radii[:, -1:])
        shell = (apart[centre, row, None] > self.radii[centre]).sum(axis=1)
        cells = (centre * self.radii.shape[1] + shell) * rows.n_blocks + rows.blocks[row]
        shells = np.bincount(cells, minlength=len(self) * rows.n_blocks).reshape(*self.radii.shape, -1)
        return shells.cumsum(axis=1).reshape(len(self), -1)

    def depths(self, points: np.ndarray) -> np.ndarray:
        """Centres by points: the share of the centre's balls that the point is in."""
        apart = squared_distances(self.centres, points)
        return (apart[:, None] <= self.radii[:, :, None]).mean(axis=1, dtype="float32")
