"""How much the dependence of each pair of columns differs between a reference and a batch, and what chance would give.

Each side is ranked by itself, so its rows cannot be swapped with the other's as in a permutation test. Each is
resampled by itself instead, and the p-values are asymptotic.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kmedrift.stats.copulas import ContingencyAxis, gaps, norms
from kmedrift.stats.resampling import permutation_pvalue
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Column, Levels, Numbers, stack

_RANK_BINS, _MAX_LEVELS = 32, 48
_MIN_OF_A_CLASS = 8  # rows on each side; with fewer, a bootstrap says too little about a level or the nulls
_BLOCKS = 256
_RESAMPLES_AT_ONCE = 128


@dataclass(frozen=True)
class BinnedColumn:
    """A column's bin in each row of the reference and of the batch. A row with -1 takes no part."""

    axis: ContingencyAxis
    codes: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, before: Column, after: Column, periods: np.ndarray) -> BinnedColumn | None:
        """None if too little varies on a side. Numbers are ranked within each of the reference's `periods`."""
        if isinstance(before, Levels):
            pooled = stack([before, after])
            assert isinstance(pooled, Levels)
            return cls._of_levels(pooled.codes[: len(before)], pooled.codes[len(before) :])
        assert isinstance(before, Numbers)
        assert isinstance(after, Numbers)
        few = [_few_values(side) for side in (before, after)]
        if few[0] is not None and few[1] is not None:
            return cls._of_levels(few[0], few[1])
        codes = _rank_bins(before, periods), _rank_bins(after, np.zeros(len(after), int))
        counts = np.array([np.bincount(each, minlength=_RANK_BINS + 1) for each in codes])
        has_values, has_nulls = counts[:, :-1].sum(axis=1).min(), counts[:, -1].min()
        if has_values < _MIN_OF_A_CLASS:
            return None
        if has_nulls < _MIN_OF_A_CLASS:
            if np.count_nonzero(counts[:, :-1], axis=1).min() < 2:
                return None
            codes = np.where(codes[0] < _RANK_BINS, codes[0], -1), np.where(codes[1] < _RANK_BINS, codes[1], -1)
        return cls(ContingencyAxis(_RANK_BINS + 1, is_ordered=True), codes)

    @classmethod
    def _of_levels(cls, before: np.ndarray, after: np.ndarray) -> BinnedColumn | None:
        """Null is a level. One that comes or goes is a change of the margin, so only those of both sides count."""
        size = max(before.max(), after.max()) + 2
        fewest = np.minimum(*(np.bincount(each + 1, minlength=size) for each in (before, after)))
        kept = np.argsort(-fewest, kind="stable")[: min(np.count_nonzero(fewest >= _MIN_OF_A_CLASS), _MAX_LEVELS)]
        bins = np.full(size, -1)
        bins[kept] = np.arange(len(kept))
        return (
            cls(ContingencyAxis(len(kept), is_ordered=False), (bins[before + 1], bins[after + 1]))
            if len(kept) > 1
            else None
        )


def _few_values(column: Numbers) -> np.ndarray | None:
    """A flag as the levels 0 and 1, whatever its two values are."""
    missing = column.missing()
    present = column.values[~missing]
    if not len(present):
        return None
    is_high = column.values > present.min()
    return np.where(missing, -1, is_high) if (present[is_high[~missing]] == present.max()).all() else None


def _rank_bins(column: Numbers, periods: np.ndarray) -> np.ndarray:
    within = pd.Series(column.values.astype("float64")).groupby(periods)
    middles = ((within.rank() - 0.5) / within.transform("count")).to_numpy()
    return np.nan_to_num(middles * _RANK_BINS, nan=_RANK_BINS).astype(np.int16)


@dataclass(frozen=True)
class PairChanges:
    """An entry or a row for each pair. Sizes are less what ties could explain, and 1 from a copy to independence."""

    sizes: np.ndarray
    strengths: np.ndarray  # the size that the loss of all the reference's dependence would have
    noise: np.ndarray  # the size of each resample's own error
    periods: np.ndarray  # the size of each period's change against the others, if the reference's periods were asked

    @property
    def debiased(self) -> np.ndarray:
        return np.sqrt(np.maximum(np.square(self.sizes) - np.square(self.noise).mean(axis=1), 0))

    @cached_property
    def scores(self) -> np.ndarray:
        """In standard deviations of the resamples, the observed one first."""
        every = np.column_stack([self.sizes, self.noise])
        return (every - self.noise.mean(axis=1, keepdims=True)) / (self.noise.std(axis=1, keepdims=True) + 1e-4)

    @property
    def pvalues(self) -> np.ndarray:
        """Adjusted for all pairs, against the strongest pair of each resample."""
        return permutation_pvalue(self.scores[:, 0], self.scores[:, 1:].max(axis=0))


def measure_changes(
    pairs: Sequence[tuple[BinnedColumn, BinnedColumn]],
    units: tuple[np.ndarray, np.ndarray],
    periods: np.ndarray | None,
    n_resamples: int,
    rng: np.random.Generator,
) -> PairChanges:
    """`units` numbers each side's rows or groups from 0. They are dealt into blocks, and the blocks are resampled."""
    blocks = [rng.permutation(each.max() + 1)[each] % _BLOCKS for each in units]
    weights = [_bootstrap_weights(each.max() + 1, n_resamples, rng) for each in blocks]

    def measure(pair: tuple[BinnedColumn, BinnedColumn]) -> tuple[float, float, np.ndarray, np.ndarray]:
        axes = pair[0].axis, pair[1].axis
        tables = [_tables(pair, side, blocks[side]) for side in (0, 1)]
        observed = gaps(tables[0].sum(axis=0)[None], tables[1].sum(axis=0)[None], *axes)
        noise = []
        for start in range(0, n_resamples, _RESAMPLES_AT_ONCE):
            some = slice(start, start + _RESAMPLES_AT_ONCE)
            before, after = (np.tensordot(weights[side][some], tables[side], 1) for side in (0, 1))
            noise.append(norms(gaps(before, after, *axes).difference - observed.difference))
        usual = np.zeros(0)
        if periods is not None:
            own = _tables(pair, 0, periods)
            usual = gaps(own.sum(axis=0) - own, own, *axes).excess
        return float(observed.excess[0]), float(observed.strength[0]), np.concatenate(noise), usual

    return PairChanges(*map(np.array, zip(*thread_map(measure, pairs), strict=True)))


def _bootstrap_weights(blocks: int, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    return rng.multinomial(blocks, np.full(blocks, 1 / blocks), n_resamples).astype(np.float32)


def _tables(pair: tuple[BinnedColumn, BinnedColumn], side: int, parts: np.ndarray) -> np.ndarray:
    """A contingency table for each part of a side's rows."""
    x, y = pair
    shape = parts.max() + 1, x.axis.size, y.axis.size
    used = (x.codes[side] >= 0) & (y.codes[side] >= 0)
    cells = np.ravel_multi_index((parts[used], x.codes[side][used], y.codes[side][used]), shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(np.float32)
