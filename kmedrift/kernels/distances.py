"""Euclidean distances between rows, tile by tile, and the bandwidth that they suggest."""

from __future__ import annotations

import numpy as np

from kmedrift.kernels.base import Gram, Index
from kmedrift.kernels.rows import Floats

MEDIAN_ROWS = 300

# |x|² + |y|² - 2 x·y is one matrix product, but it rounds in proportion to |x|², not to the distance.
# Beyond this many bandwidths from the centre, differences are taken one by one.
_FARTHEST = 200.0


def squared_distances(points: Floats, unit: float, *, times: float = 1.0) -> Gram:
    """Tiles of `times` |x - y|² / unit². Equal rows give 0, or a rounding error of the sign opposite to `times`."""
    with np.errstate(over="ignore"):
        scaled = (points - np.median(points, axis=0)) / unit
        norms = np.square(scaled).sum(axis=1, keepdims=True)
    if norms.max() > _FARTHEST**2:
        return _by_differences(points, unit, times)
    # Shrunk by more than the product's rounding: the square root of an error of 1e-16 would be 1e-8.
    norms *= 1 - np.finfo(np.float64).eps * (4 + 2 * np.sqrt(points.shape[1]))
    ones = np.ones_like(norms)
    left = np.ascontiguousarray(times * np.hstack([-2 * scaled, norms, ones]))
    right = np.ascontiguousarray(np.hstack([scaled, ones, norms]))
    return lambda first, second: left[first] @ right[second].mT


def distances(points: Floats, unit: float) -> Gram:
    """Tiles of |x - y| / unit."""
    squared = squared_distances(points, unit)

    def gram(first: Index, second: Index) -> Floats:
        tile = squared(first, second)
        return np.sqrt(np.maximum(tile, 0, out=tile), out=tile)

    return gram


def median_distance(points: Floats, rng: np.random.Generator) -> float:
    """The median distance between rows that differ, so that ties cannot make it 0; 1 if all rows are equal."""
    moved = (points != np.median(points, axis=0)).any(axis=1)
    if not moved.any():
        return 1.0
    # Rows at the commonest point are kept from filling one side of the pairs, however many of them there are.
    first, second = (rng.permutation(rows)[:MEDIAN_ROWS] for rows in (np.flatnonzero(moved), len(points)))
    sample = points[np.concatenate([first, second])]
    unit = typical_size(sample - np.median(sample, axis=0))
    apart = distances(sample, unit)(slice(len(first)), slice(len(first), None))
    apart = np.sort(apart[(apart > 0) & np.isfinite(apart)])  # several times quicker than `np.median`
    return float(apart[[(apart.size - 1) // 2, apart.size // 2]].mean() * unit) if apart.size else unit


def typical_size(points: Floats) -> float:
    """The median size of the rows that are not zero, without squaring them; 1 if there are none."""
    sizes = np.abs(points).max(axis=1)
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def _by_differences(points: Floats, unit: float, times: float) -> Gram:
    from scipy.spatial.distance import cdist

    # Dividing by a power of two rounds nothing, and keeps the squares of very large or small units finite.
    mantissa, exponent = np.frexp(unit)
    with np.errstate(over="ignore"):
        limit = np.finfo(np.float64).max / 2
        scaled = np.ascontiguousarray(np.clip(np.ldexp(points, -exponent), -limit, limit))

    def gram(first: Index, second: Index) -> Floats:
        left, right = scaled[first], scaled[second]
        with np.errstate(over="ignore"):
            if left.ndim == 2:
                squared = cdist(left, right, "sqeuclidean")
            else:
                squared = sum(np.square(left[:, :, None, i] - right[:, None, :, i]) for i in range(left.shape[2]))
            return squared * (times / mantissa**2)

    return gram
