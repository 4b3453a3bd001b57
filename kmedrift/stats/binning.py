"""Histogram bins that follow a sample: its quantiles, its frequent values and, ever finer, its tails."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

QUANTILES = 64
MAX_ATOMS = 128
MIN_ATOM_ROWS = 4
TAIL_RATIO = 1.6
_TABLE_PAYS_FROM = 8192  # values in one call


@dataclass(frozen=True, eq=False)
class Bins:
    """Bin i holds the float32 values from `edges[i - 1]` up to `edges[i]`. One more bin, the last, holds NaN.

    The first and the last bin of numbers lie beyond the whole sample.
    """

    edges: np.ndarray
    centres: np.ndarray  # the sample's middle value in each bin of numbers
    is_atom: np.ndarray  # whether that bin holds one value only, and a frequent one

    @classmethod
    def fit(cls, sample: np.ndarray, resolution: float, *, atoms: bool = True, quantiles: int = QUANTILES) -> Bins:
        """Values closer than `resolution` count as one, so that rounding errors never straddle an edge."""
        values = np.sort(sample[np.isfinite(sample)]).astype("float64")
        if not len(values):
            values = np.zeros(1)
        size = len(values)
        starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > resolution + 2e-7 * np.abs(values))
        repeats = np.diff(starts, append=size)

        frequent = np.flatnonzero(repeats >= MIN_ATOM_ROWS) if atoms else np.zeros(0, int)
        frequent = frequent[np.argsort(-repeats[frequent], kind="stable")[:MAX_ATOMS]]
        tail = geometric_ranks(size / 16)
        ranks = np.concatenate([np.arange(1, quantiles) * size // quantiles, tail, size - tail])
        after = np.searchsorted(starts, ranks, "right")
        inside_a_run = starts[after - 1] < ranks
        cuts = np.concatenate([[0, len(starts)], after - 1, after[inside_a_run], frequent, frequent + 1])
        first = np.append(starts, size)[np.unique(cuts)]

        low, high = values[first[:-1]], values[first[1:] - 1]
        margin = max(resolution, 4e-7 * max(abs(low[0]), abs(high[-1])))
        edges = np.concatenate([[low[0] - margin], (high[:-1] + low[1:]) / 2, [high[-1] + margin]])
        middle = values[(first[:-1] + first[1:]) // 2]
        with np.errstate(over="ignore"):
            return cls(
                edges=edges.astype("float32"),
                centres=np.concatenate([edges[:1], middle, edges[-1:]]),
                is_atom=np.concatenate([[False], np.isin(first[:-1], starts[frequent]), [False]]),
            )

    def __len__(self) -> int:
        return len(self.edges) + 2

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The bin of each float32 value."""
        if len(values) < _TABLE_PAYS_FROM:
            return self._search(values)
        # A binary search costs 35 ns a value. A table on the leading 16 bits leaves it to few of them: 3 ns.
        bins = self._lowest_bin.take(values.view(np.uint32) >> 16).astype(np.intp)
        bins += values >= self._upper_edges.take(bins)
        further = np.flatnonzero(values >= self._upper_edges.take(bins))
        bins[further] = self._search(values[further])
        return bins

    def _search(self, values: np.ndarray) -> np.ndarray:
        # NaN sorts last, so it passes the NaN that closes the edges.
        return self._upper_edges[:-1].searchsorted(values, "right")

    @cached_property
    def _upper_edges(self) -> np.ndarray:
        return np.append(self.edges, np.full(2, np.nan, "float32"))

    @cached_property
    def _lowest_bin(self) -> np.ndarray:
        keys = np.arange(1 << 16, dtype=np.uint32)
        lowest = keys << 16
        lowest[0x8000:0xFF80] |= 0xFFFF  # among finite negative floats, more bits mean a lower value
        return self._search(lowest.view(np.float32)).astype(np.int16)


def geometric_ranks(limit: float) -> np.ndarray:
    """Row counts 4, 6, 10, 16, ... below `limit`: the sizes of the tails that are looked at."""
    steps = np.log(max(limit, 1) / MIN_ATOM_ROWS) / np.log(TAIL_RATIO)
    return (MIN_ATOM_ROWS * TAIL_RATIO ** np.arange(max(steps, 0))).astype(int)
