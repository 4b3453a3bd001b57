"""Views on the histogram of one ordered scalar, shared by columns and by scalars derived from them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift.features.variables import LevelVariable, Variable, normal_scores, rank_cosines
from kmedrift.features.views.base import Explain, ViewAspect, ViewSet, even
from kmedrift.stats.binning import MIN_ATOM_ROWS, geometric_ranks

MAX_WITNESS_LEVELS = 300
_WAVES = np.arange(1, 33)
# Kernels on the ranks, as weights of cosines: Cramér-von Mises, then ever finer ripples. The first wave is a
# plain shift, which has views of its own.
_SHAPES = np.stack([1 / _WAVES**2, *((_WAVES > 1) * np.exp(-((_WAVES / top) ** 6)) for top in (4, 7, 14, 28))])
_SHAPE_PRIOR = np.array([0.1, 0.25, 0.35, 0.2, 0.1])


@dataclass(frozen=True)
class OrderedAspects:
    location: ViewAspect
    spread: ViewAspect
    tail: ViewAspect
    shape: ViewAspect | None = None

    def views(
        self, subject: tuple[str, ...], counts: np.ndarray, explain: Explain, prior: float = 1.0
    ) -> Iterator[ViewSet]:
        """`counts` is bins by blocks, without the null bin."""
        totals = counts.sum(axis=1)
        occupied = int(np.count_nonzero(totals))
        if occupied < 2:
            return
        scores = normal_scores(totals) @ counts
        yield ViewSet(self.location, subject, scores[:1], even(1, prior), explain)
        if occupied >= 4:
            yield ViewSet(self.spread, subject, scores[1:], even(1, prior), explain)
        if occupied >= 8 and self.shape:
            features = rank_cosines(totals, min(occupied // 2, len(_WAVES)))
            weights = _SHAPES[:, : len(features)].astype("float32")
            yield ViewSet(self.shape, subject, features @ counts, prior * _SHAPE_PRIOR, explain, weights)
        if len(cells := tail_cells(totals)):
            yield ViewSet(self.tail, subject, cells @ counts, even(len(cells), prior), explain)


def witness_features(variable: Variable) -> np.ndarray:
    """Features by bins: single levels; or location, spread, waves, tails and ranges. Nulls are scored apart."""
    counts = variable.counts[:-1]
    if isinstance(variable, LevelVariable):
        features = np.eye(len(counts))[np.argsort(-counts)[:MAX_WITNESS_LEVELS]]
        features = np.vstack([features, 1 - features.sum(axis=0)])
    elif counts.any():
        cells = [tail_cells(counts), *_ranges(variable.bins.is_atom)]
        features = np.vstack([normal_scores(counts), rank_cosines(counts, 12), *cells])
    else:
        features = np.zeros((1, len(counts)))
    return np.column_stack([features, features @ counts / max(counts.sum(), 1)])


def _ranges(is_atom: np.ndarray) -> list[np.ndarray]:
    """Each frequent value; all other values together; and runs of these, each half over the one before."""
    others, position = np.flatnonzero(~is_atom), np.arange(len(is_atom))
    runs = [others[start : start + size] for size in (2, 8) for start in range(0, len(others), size // 2)]
    return [np.isin(position, cells) for cells in (*np.flatnonzero(is_atom), others, *runs)]


def tail_cells(totals: np.ndarray) -> np.ndarray:
    """0/1 rows that pick the lowest bins, the highest bins, and both, at geometrically growing sizes."""
    ranks = geometric_ranks(totals.sum() / 5)
    below, above = np.cumsum(totals), np.cumsum(totals[::-1])
    low, high = np.searchsorted(below, ranks), np.searchsorted(above, ranks)
    small_low, small_high = below[low] < 0.4 * below[-1], above[high] < 0.4 * below[-1]
    both = small_low & small_high
    bounds = {(int(end), -1) for end in low[small_low]} | {(-1, int(end)) for end in high[small_high]}
    bounds |= set(zip(low[both].tolist(), high[both].tolist(), strict=True))
    ends = np.array(sorted(bounds), dtype=int).reshape(-1, 2)
    position = np.arange(len(totals))
    return ((position <= ends[:, :1]) | (position[::-1] <= ends[:, 1:])).astype("float64")


def countable(totals: np.ndarray) -> np.ndarray:
    """The cells with enough rows, and enough rows outside, to ever give evidence."""
    return (totals >= MIN_ATOM_ROWS) & (totals < totals.sum())


def gaussian_gram(centres: np.ndarray, bandwidth: float) -> np.ndarray:
    """A Gaussian kernel between bins. Null, the last bin, is a point far from them all."""
    gram = np.eye(len(centres) + 1)
    gaps = np.subtract.outer(centres, centres).clip(-9 * bandwidth, 9 * bandwidth)
    gram[:-1, :-1] = np.exp(-0.5 * np.square(gaps / bandwidth))
    return gram
