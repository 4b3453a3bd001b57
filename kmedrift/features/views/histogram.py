"""Views on the histogram of one ordered scalar, shared by columns and by scalars derived from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from kmedrift.features.variables import normal_scores, rank_cosines
from kmedrift.features.views.base import Change, Contrast, Form, ViewSet, even
from kmedrift.stats.binning import MIN_ATOM_ROWS, geometric_ranks

_WAVES = np.arange(1, 33)
# Kernels on the ranks, as weights of cosines: Cramér-von Mises, then ever finer ripples. The first wave is a
# plain shift, which has views of its own.
_SHAPES = np.stack([1 / _WAVES**2, *((_WAVES > 1) * np.exp(-((_WAVES / top) ** 6)) for top in (4, 7, 14, 28))])
_SHAPE_PRIOR = np.array([0.1, 0.25, 0.35, 0.2, 0.1])


def ordered_views(
    prefix: str,
    subject: tuple[str, ...],
    counts: np.ndarray,
    explain: Callable[[int, Contrast], Change | None],
    *,
    prior: float = 1.0,
    rising: float = 0.75,
) -> Iterator[ViewSet]:
    """Location, spread, shape and tails. `counts` is bins by blocks, without the null bin."""
    totals = counts.sum(axis=1)
    occupied = int(np.count_nonzero(totals))
    if occupied < 2:
        return
    one = np.array([prior])
    scores = normal_scores(totals) @ counts
    yield ViewSet(f"{prefix}location", subject, Form.SCORE, scores[:1], one, explain)
    if occupied >= 4:
        yield ViewSet(f"{prefix}spread", subject, Form.SCORE, scores[1:], one, explain)
    if occupied >= 8 and not prefix:
        features = rank_cosines(totals, min(occupied // 2, len(_WAVES)))
        weights = _SHAPES[:, : len(features)].astype("float32")
        yield ViewSet("shape", subject, Form.KERNEL, features @ counts, prior * _SHAPE_PRIOR, explain, weights)
    if len(cells := tail_cells(totals)):
        yield ViewSet(
            f"{prefix}tail", subject, Form.CELL, cells @ counts, even(len(cells), prior), explain, rising=rising
        )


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
