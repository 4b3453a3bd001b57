"""Dealing the units of two samples (rows, or groups of rows) into equal random blocks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.stats.resampling import relabelings

FEWEST_BLOCKS, MOST_BLOCKS = 64, 128  # on the smaller side; 64 or more lose no visible power
MAX_RATIO = 20
ALWAYS_USED = 2000


def units_worth_using(own: int, other: int) -> int:
    """Beyond 20 times the other side, more units add almost no power."""
    return min(own, max(MAX_RATIO * other, ALWAYS_USED))


@dataclass(frozen=True)
class Blocks:
    """Each side has `full` blocks of `size` units, then one for its remainder, which may be empty.

    Only full blocks are permuted, so the test is exact. A remainder counts in every statistic, on its own side.
    """

    size: int
    full: tuple[int, int]

    @classmethod
    def plan(cls, reference_units: int, batch_units: int) -> Blocks:
        smaller, total = min(reference_units, batch_units), reference_units + batch_units
        wanted = int(np.clip(4 * MOST_BLOCKS * smaller / total, FEWEST_BLOCKS, MOST_BLOCKS))
        size = max(1, min(round(smaller / wanted), smaller // FEWEST_BLOCKS))
        return cls(size, (reference_units // size, batch_units // size))

    @property
    def in_batch(self) -> np.ndarray:
        return np.repeat([False, True], np.add(self.full, 1))

    def deal(self, side: int, units: int, rng: np.random.Generator) -> np.ndarray:
        """A random block, counted within its side, for each unit."""
        sizes = np.append(np.full(self.full[side], self.size), units % self.size)
        return rng.permutation(np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes))

    def of_places(self, side: int, places: np.ndarray, units: int) -> np.ndarray:
        """The block of units that a shuffle has put in these places. Beyond the first `units` it is -1."""
        full = self.full[side]
        return np.where(places < full * self.size, places % full, np.where(places < units, full, -1))

    def relabelings(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Which blocks form the batch: as observed in row 0, at random in the others."""
        return np.insert(relabelings(*self.full, n_resamples, rng), [self.full[0], sum(self.full)], [0, 1], axis=1)
