"""The kernel Stein discrepancy between points and a density that is known by its score, the gradient of its log.

Under that density, score_c(x) f(x) + df/dx_c has mean zero for every coordinate c and every smooth, tame function f.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift.kernels.distances import median_distance, squared_distances
from kmedrift.kernels.rows import Floats
from kmedrift.stats.centring import checked
from kmedrift.stats.multipliers import signs
from kmedrift.stats.resampling import Resampled
from kmedrift.stats.threads import thread_map

MAX_ROWS = 20_000  # of the exact test
MAX_COLUMNS = 100

_STRIP = 128
_OWN_FREQUENCIES = np.array([0.7, 1.4, 2.1, 3.0])
_WIDTHS = (1.0, 0.4)  # times the median distance
_FREQUENCIES = 24


def exact_stein(
    points: Floats, scores: Floats, bandwidth: float, n_resamples: int, rng: np.random.Generator
) -> Resampled:
    """The unbiased KSD² under a Gaussian kernel, and its wild bootstrap (Chwialkowski, Strathmann and Gretton 2016)."""
    n, width = points.shape
    x, s = (points - np.median(points, axis=0)) / bandwidth, scores * bandwidth
    own, apart = (x * s).sum(axis=1), squared_distances(x, 1.0)
    multipliers = signs(n, n_resamples, rng).astype("float64")

    def forms(start: int) -> Floats:
        rows, later = slice(start, start + _STRIP), slice(start, None)
        squared = apart(rows, later)
        tile = (s[rows] - x[rows]) @ s[later].T - s[rows] @ x[later].T + own[rows, None] + own[later] + width - squared
        tile = np.triu(tile * np.exp(-squared / 2), 1)
        return (multipliers[rows] * (tile @ multipliers[later])).sum(axis=0)

    values = checked(np.sum(thread_map(forms, range(0, n, _STRIP)), axis=0)) * (2 / (n * (n - 1) * bandwidth**2))
    return Resampled(float(values[0]), values[1:])


@dataclass(frozen=True, eq=False)
class SteinFeatures:
    """Functions f of standardised points, in families: for mean, spread, shape and slopes, then Gaussian ones."""

    bandwidths: list[float]
    frequencies: list[Floats]  # coordinates by random Fourier features, for each bandwidth

    @classmethod
    def fit(cls, points: Floats, rng: np.random.Generator) -> SteinFeatures:
        median = median_distance(points, rng)
        bandwidths = [median * each for each in _WIDTHS]
        return cls(bandwidths, [rng.normal(size=(points.shape[1], _FREQUENCIES)) / each for each in bandwidths])

    def sums(self, points: Floats, scores: Floats) -> Iterator[Floats]:
        """For each family, the sums over these rows: coordinates by functions."""
        tame = np.tanh(points / 3)
        slopes = scores.T @ (3 * tame) + np.diag((1 - np.square(tame)).sum(axis=0))
        yield scores.sum(axis=0)[:, None]
        yield slopes.diagonal()[:, None]
        cos, sin = _waves(points[:, :, None] * _OWN_FREQUENCIES)
        own = scores[:, :, None]
        yield np.dstack([own * cos - _OWN_FREQUENCIES * sin, own * sin + _OWN_FREQUENCIES * cos]).sum(axis=0)
        yield slopes[~np.eye(len(slopes), dtype=bool)].reshape(len(slopes), -1)
        for frequencies in self.frequencies:
            cos, sin = _waves(points @ frequencies)
            yield np.hstack([scores.T @ cos - frequencies * sin.sum(0), scores.T @ sin + frequencies * cos.sum(0)])


def _waves(phases: Floats) -> tuple[np.ndarray, np.ndarray]:
    single = phases.astype("float32")  # several times faster
    return np.cos(single), np.sin(single)
