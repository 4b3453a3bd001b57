"""Seeds, random relabelings and the one p-value routine that every test shares."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kmedrift.errors import ConfigurationError

# About a hundred float32 roundings: statistics that are equal on paper come out of different sums.
TIE_TOLERANCE = 1e-5
SEED_LIMIT = 2**63  # a seed is stored in a signed 64-bit column
_KEYS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Resampled:
    """A statistic, its values under the null hypothesis, and the size of the terms they were summed from."""

    observed: float
    null: NDArray[np.float64]
    scale: float | None = None

    @property
    def pvalue(self) -> float:
        return permutation_pvalue(self.observed, self.null, self.scale)


def seed_of(rng: int | np.random.Generator | None) -> int:
    """The seed to use and store: `rng` itself, a draw from a generator, or a fresh one for None."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(SEED_LIMIT))
    if isinstance(rng, Integral) and not isinstance(rng, bool) and 0 <= int(rng) < SEED_LIMIT:
        return int(rng)
    raise ConfigurationError(f"rng must be a whole number from 0 to 2**63 - 1, a NumPy Generator or None, not {rng!r}")


def permutation_pvalue(observed: ArrayLike, null: ArrayLike, scale: ArrayLike | None = None) -> Any:
    """The share of resamples at least as large as `observed`, counting the observed one, so never 0.

    `null` holds the resampled statistics only. `observed` is a number, which gives a float, or an array, which gives
    a p-value for each of its entries. A resample within `TIE_TOLERANCE * scale` of the observed value is a tie, and
    counts. `scale` is the size of the terms the statistic was summed from; by default, that of the statistic itself
    or of a typical resample, whichever is larger. A NaN is never evidence against the null hypothesis.
    """
    values = np.asarray(observed, dtype=np.float64)
    ordered = np.sort(np.asarray(null, dtype=np.float64), axis=None)
    if scale is None:
        finite = np.abs(ordered[np.isfinite(ordered)])
        scale = np.maximum(np.where(np.isfinite(values), np.abs(values), 0), np.median(finite) if finite.size else 0)
    lowest_tie = values - TIE_TOLERANCE * np.asarray(scale, dtype=np.float64)
    smaller = np.where(np.isnan(lowest_tie), 0, np.searchsorted(ordered, lowest_tie))
    pvalues = (1 + ordered.size - smaller) / (1 + ordered.size)
    return float(pvalues) if pvalues.ndim == 0 else pvalues


def relabelings(n_first: int, n_second: int, n_resamples: int, rng: int | np.random.Generator) -> NDArray[np.float32]:
    """A 0/1 matrix with a row for each labelling of the pooled items, in which 1 marks the second side.

    Row 0 is the observed labelling; the other `n_resamples` are independent and uniform.
    """
    generator = np.random.default_rng(rng)
    total = n_first + n_second
    labels = np.empty((n_resamples + 1, total), dtype=np.float32)
    labels[:] = np.arange(total) >= n_first
    if n_first and n_second:
        step = max(1, _KEYS_AT_ONCE // total)
        for start in range(1, n_resamples + 1, step):
            rows = labels[start : start + step]
            rows[:] = _random_subsets(len(rows), total, n_second, generator)
    return labels


def _random_subsets(count: int, total: int, size: int, generator: np.random.Generator) -> NDArray[np.bool_]:
    """Marks the `size` smallest of `total` random keys, which is several times faster than shuffling."""
    pairs = generator.integers(2**64, size=(count, (total + 1) // 2), dtype=np.uint64)
    keys = pairs.view(np.uint32)[:, :total]
    chosen = keys < np.partition(keys, size, axis=1)[:, size, None]
    tied = np.count_nonzero(chosen, axis=1) != size
    if tied.any():
        chosen[tied] = _random_subsets(int(tied.sum()), total, size, generator)
    return chosen
