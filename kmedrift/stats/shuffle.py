"""A random permutation of row numbers that is computed and never stored, so that any chunk can be dealt by itself."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

_ROUNDS = 3  # each moves both coordinates


@dataclass(frozen=True)
class Shuffle:
    """A Feistel network on a nearly square grid of `size` cells, with random tables as its round functions."""

    size: int
    key: int

    def places(self, start: int, count: int) -> np.ndarray:
        """Where the rows from `start` on go. Over all rows, every place from 0 to `size - 1` is taken once."""
        places = self._on_grid(np.arange(start, start + count))
        # The grid's last line has spare cells. Following the cycle from one leads back to a row's place.
        while len(spare := np.flatnonzero(places >= self.size)):
            places[spare] = self._on_grid(places[spare])
        return places

    def _on_grid(self, cells: np.ndarray) -> np.ndarray:
        bits = math.isqrt(self.size).bit_length()
        width, height = 1 << bits, -(-self.size >> bits)
        line, column = cells >> bits, cells & (width - 1)
        for down, across in _tables(width, height, self.key):
            line += down.take(column)
            line -= height * (line >= height)
            column ^= across.take(line)
        return line << bits | column


@lru_cache(maxsize=4)
def _tables(width: int, height: int, key: int) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(key)
    return [(rng.integers(height, size=width), rng.integers(width, size=height)) for _ in range(_ROUNDS)]
