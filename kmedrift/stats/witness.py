"""Witness functions: where one sample has more rows than another."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import Floats
from kmedrift.stats.centring import checked
from kmedrift.stats.threads import thread_map

_TILE = (256, 1024)
_MOST_SINGLED_OUT = 12


def kernel_means(gram: Gram, points: np.ndarray, rows: np.ndarray, weights: Floats) -> Floats:
    """The weighted sum of k(point, row) over the rows, for each point, in bounded memory."""

    def of_tile(start: int) -> Floats:
        some = points[start : start + _TILE[0]]
        spans = (slice(first, first + _TILE[1]) for first in range(0, len(rows), _TILE[1]))
        return np.sum([gram(some, rows[span]) @ weights[span] for span in spans], axis=0)

    return checked(np.concatenate([np.zeros(0), *thread_map(of_tile, range(0, len(points), _TILE[0]))]))


@dataclass(frozen=True, eq=False)
class FeatureWitness:
    """The witness of a regularised kernel on finite features: it estimates (q - p) / (q + p) for densities p and q.

    The plain witness, a smoothed q - p, is largest where rows are many, and so overlooks a few rows in a new place.
    """

    slopes: Floats
    intercept: float
    strength: float  # a chi-squared statistic of the difference that it follows
    share: float = 0.5  # of q in the mixture m; the linear fit is to (q - p) / m

    @classmethod
    def fit(cls, features: np.ndarray, first: Floats, second: Floats, *, differs: bool = True) -> FeatureWitness:
        """`features` is features by cells, and `first` (p) and `second` (q) count each sample's rows in the cells.

        The features that stand out from sampling noise keep their whole weight, and so does the strongest if the
        samples are known to differ. The others are shrunk as far as they look like noise.
        """
        if not (first.any() and second.any()):
            return cls(np.zeros(len(features)), 0.0, 0.0)
        p, q = first / first.sum(), second / second.sum()
        # A large sample that lacks some rows says more than a small one, but one stray row must not stand out.
        share = float(np.clip(second.sum() / (first.sum() + second.sum()), 0.25, 0.75))
        mixture = p + share * (q - p)
        means = features @ mixture
        centred = features - means[:, None]
        weighted = centred * np.sqrt(mixture)
        covariance = weighted @ weighted.T
        varies = np.flatnonzero(covariance.diagonal() > 1e-12)
        slopes = np.zeros(len(features))
        if not len(varies):
            return cls(slopes, 0.0, 0.0)
        scales = np.sqrt(covariance.diagonal()[varies])
        correlation = covariance[np.ix_(varies, varies)] / np.outer(scales, scales)
        gaps = (centred @ (q - p))[varies] / scales
        noise = 1 / first.sum() + 1 / second.sum()
        solved = np.linalg.solve(correlation + np.diag(_penalties(correlation, gaps, noise, differs)), gaps)
        slopes[varies] = solved / scales
        return cls(slopes, -float(slopes @ means), float(solved @ gaps / noise), share)

    def __call__(self, features: np.ndarray) -> Floats:
        fitted = self.slopes @ features + self.intercept
        return fitted / np.maximum(2 + (1 - 2 * self.share) * fitted, 0.5)


def _penalties(correlation: Floats, gaps: Floats, noise: float, differs: bool) -> Floats:
    """Each feature's ridge: none for those that forward selection singles out, and by empirical Bayes for the rest."""
    left, gaps = correlation.copy(), gaps.copy()
    singled_out: list[int] = []
    while len(singled_out) < _MOST_SINGLED_OUT:
        squares = gaps**2 / noise / np.maximum(left.diagonal(), 1e-3)
        best = int(squares.argmax())
        if squares[best] < (1e-9 if differs and not singled_out else 2 * np.log(len(gaps)) + 5):
            break
        singled_out.append(best)
        along = left[best] / left[best, best]
        gaps -= along * gaps[best]
        left -= np.outer(along, left[best])
    excess = (gaps @ gaps / noise - np.trace(left)) / max(np.square(left).sum(), 1e-9)
    penalties = np.full(len(gaps), 1e-3 + 1 / max(excess, 0.2 / len(gaps)))
    penalties[singled_out] = 1e-6
    return penalties
