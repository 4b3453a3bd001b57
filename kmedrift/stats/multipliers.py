"""Null distributions of sums of features that have mean zero."""

from __future__ import annotations

import numpy as np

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
