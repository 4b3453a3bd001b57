"""Histogram bins that follow a sample: its quantiles, its frequent values and, ever finer, its tails."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

QUANTILES = 64
MAX_ATOMS = 128
MIN_ATOM_ROWS = 4
TAIL_RATIO = 1.6
_TABLE_PAYS_FROM = 8192  # values in one call
_TRAILING_BITS = 14


def _leading_bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32)) >> _TRAILING_BITS


_POSITIVE_KEYS = np.append(0, np.arange(_leading_bits(2.0**-10), _leading_bits(2.0**14))).astype(np.uint32)
_NEGATIVE_KEYS = _POSITIVE_KEYS[::-1] | _leading_bits(-0.0)
_NULL_KEYS = np.array([_leading_bits(np.nan), _leading_bits(-np.nan)], np.uint32)
_KEYS = np.concatenate([_NEGATIVE_KEYS, _POSITIVE_KEYS, _NULL_KEYS])
# The first and the last value with each of those leading bits, both rising.
_ENDS_OF_KEYS = [(_KEYS << _TRAILING_BITS | rest).view(np.float32) for rest in (0, (1 << _TRAILING_BITS) - 1)]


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
        starts = run_starts(values[1:] - values[:-1] > resolution + 2e-7 * np.abs(values[1:]))
        repeats = starts[1:] - starts[:-1]

        frequent = (repeats >= MIN_ATOM_ROWS).nonzero()[0] if atoms else np.zeros(0, int)
        frequent = frequent[(-repeats[frequent]).argsort(kind="stable")[:MAX_ATOMS]]
        tail = geometric_ranks(size / 16)
        ranks = np.concatenate([np.arange(1, quantiles) * size // quantiles, tail, size - tail])
        after = starts[:-1].searchsorted(ranks, "right")
        inside_a_run = starts[after - 1] < ranks
        is_cut, is_frequent = np.zeros((2, len(starts)), bool)
        is_cut[np.concatenate([[0, -1], after - 1, after[inside_a_run], frequent, frequent + 1])] = True
        is_frequent[frequent] = True
        first = starts[is_cut]

        low, high = values[first[:-1]], values[first[1:] - 1]
        margin = max(resolution, 4e-7 * max(abs(low[0]), abs(high[-1])))
        edges = np.concatenate([[low[0] - margin], (high[:-1] + low[1:]) / 2, [high[-1] + margin]])
        middle = values[(first[:-1] + first[1:]) // 2]
        with np.errstate(over="ignore"):
            return cls(
                edges=edges.astype("float32"),
                centres=np.concatenate([edges[:1], middle, edges[-1:]]),
                is_atom=np.concatenate([[False], is_frequent[is_cut][:-1], [False]]),
            )

    def __len__(self) -> int:
        return len(self.edges) + 2

    def __getstate__(self) -> dict[str, np.ndarray]:
        """Spark's workers build the table again, which is quicker than sending it."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The bin of each float32 value."""
        if len(values) < _TABLE_PAYS_FROM:
            return self._search(values)
        # A binary search costs 35 ns a value. A table on the leading bits leaves it to one in fifty: 2 ns.
        bins = self._bin_of_leading_bits.take(values.view(np.uint32) >> _TRAILING_BITS, mode="wrap")
        unsure = np.flatnonzero(bins == 0)
        bins[unsure] = self._search(values.take(unsure))
        return bins

    def counts(self, ordered: np.ndarray) -> np.ndarray:
        """How many of these sorted values each bin holds."""
        ends = np.concatenate([[0], ordered.searchsorted(self._upper_edges), [len(ordered)]])
        return ends[1:] - ends[:-1]

    def _search(self, values: np.ndarray) -> np.ndarray:
        # NaN sorts last, so it passes the NaN that closes the edges.
        return self._upper_edges.searchsorted(values, "right").astype(np.int16)

    @cached_property
    def _upper_edges(self) -> np.ndarray:
        return np.append(self.edges, np.float32("nan"))

    @cached_property
    def _bin_of_leading_bits(self) -> np.ndarray:
        """0 where they do not settle it, and for extreme sizes, whose part of the table then takes no memory."""
        table = np.zeros(1 << 32 - _TRAILING_BITS, np.int16)
        first, last = (np.arange(len(self), dtype=np.int16).repeat(self.counts(ends)) for ends in _ENDS_OF_KEYS)
        table[_KEYS] = first * (first == last)
        return table


def run_starts(differs: np.ndarray) -> np.ndarray:
    """Where each run of alike values starts, and last where they end, given whether each differs from the next."""
    return np.concatenate([[True], differs, [True]]).nonzero()[0]


def geometric_ranks(limit: float) -> np.ndarray:
    """Row counts 4, 6, 10, 16, ... below `limit`: the sizes of the tails that are looked at."""
    steps = np.log(max(limit, 1) / MIN_ATOM_ROWS) / np.log(TAIL_RATIO)
    return (MIN_ATOM_ROWS * TAIL_RATIO ** np.arange(max(steps, 0))).astype(int)
