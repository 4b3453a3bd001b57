"""Null distributions of sums of features that have mean zero, and one statistic for several views of such sums."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kmedrift.stats.evidence import kernel_evidence
from kmedrift.stats.resampling import Resampled, permutation_pvalue

_DRAWS_AT_ONCE = 1 << 21
_STEPS = 1 << 16


def signs(units: int, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """The wild bootstrap's multipliers, units by resamples. The first column, all ones, gives the observed sum."""
    drawn = rng.integers(2, size=(units, n_resamples + 1), dtype=np.int8).astype("float32") * 2 - 1
    drawn[:, 0] = 1
    return drawn


def sums_by(features: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Each feature's sum over the rows of each label."""
    return np.stack([np.bincount(labels, feature, count) for feature in features])


def redrawn_sums(features: np.ndarray, chances: np.ndarray, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Sums of (z - chance) times each feature, where every row's z is drawn afresh: 1 with its chance, or else 0."""
    steps = np.minimum(chances * _STEPS, _STEPS - 1).astype(np.uint16)
    sums = np.zeros((len(features), n_resamples))
    size = max(_DRAWS_AT_ONCE // n_resamples, 1)
    for start in range(0, len(steps), size):
        own = steps[start : start + size, None]
        drawn = rng.integers(_STEPS, size=(len(own), n_resamples), dtype=np.uint16) < own
        sums += features[:, start : start + size] @ drawn.astype("float32")
    return sums - (features @ (steps / np.float32(_STEPS)))[:, None]


@dataclass(frozen=True)
class Evidence:
    """Weighted evidence, about -log p, with a row for each view and a column for each resample, the observed first."""

    values: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, views: Sequence[slice], priors: Sequence[float]) -> Evidence:
        """A view is a span of the features, and its statistic the sum of their squared `scores`."""
        squares = np.square(scores)
        statistics = np.stack([squares[view].sum(axis=0) for view in views])
        degrees = np.array([view.stop - view.start for view in views])
        return cls(kernel_evidence(statistics, degrees) + np.log(np.divide(priors, sum(priors)))[:, None])

    @property
    def fused(self) -> Resampled:
        statistics = np.logaddexp.reduce(self.values, axis=0)
        return Resampled(float(statistics[0]), statistics[1:], scale=10 + abs(statistics[0]))

    @property
    def adjusted_pvalues(self) -> np.ndarray:
        """For each view, by Westfall and Young's single step. The strongest view has that of the whole test."""
        observed, whole = self.values[:, 0], self.fused.pvalue
        adjusted = np.maximum(permutation_pvalue(observed, self.values[:, 1:].max(axis=0)), whole)
        adjusted[observed.argmax()] = whole
        return adjusted
