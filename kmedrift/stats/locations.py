"""A few points near which two samples differ most (Jitkrittum, Szabó, Chwialkowski and Gretton 2016).

The criterion is Hotelling's statistic of the rows' Gaussian similarities to the points.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.stats.criterion import Adam, Sample, best_scale, exponents, gaussian, learn_weights, scales_to_try

_CANDIDATES, _CHOOSING_ROWS, _CLIMBING_ROWS = 384, 2048, 8192
_STEPS, _RATES = 30, (0.06, 0.06)


@dataclass(frozen=True, eq=False)
class Optimised:
    weights: np.ndarray  # of the columns
    centres: np.ndarray  # among the weighted points
    slopes: np.ndarray  # of the similarities, in the sum that best tells the second sample from the first


def optimise_locations(sample: Sample, owners: np.ndarray, count: int, rng: np.random.Generator) -> Optimised:
    """Starts from the best rows, under equal weights or under those of the power criterion, and climbs from there."""
    some = sample.some(_CHOOSING_ROWS, rng)
    candidates = some.some(_CANDIDATES // 2, rng).points
    weightings = [np.ones(owners.max() + 1), learn_weights(sample, owners, best_scale(sample, rng), rng)]
    _, weights, chosen = max((_start(some, candidates, w, owners, count) for w in weightings), key=lambda each: each[0])

    sample, logs = sample.some(_CLIMBING_ROWS, rng), np.log(weights)
    start, moves = candidates[chosen], np.zeros((len(chosen), len(owners)))  # moves are in bandwidths
    climb = Adam([moves, logs], _RATES)
    for step in range(_STEPS + 1):
        spread = np.exp(logs)[owners]
        points, centres = sample.points * spread, start * spread + moves
        features = gaussian(exponents(points, centres))
        gaps, covariance, centred, shares = _moments(features, sample)
        slopes = np.linalg.solve(covariance, gaps)
        if step < _STEPS:
            pulls = np.outer(sample.contrast - shares * (centred @ slopes), slopes) * features
            towards, totals = pulls.T @ points, pulls.sum(axis=0)[:, None]
            by_centres = towards - totals * centres
            by_points = (towards * centres).sum(axis=0) - pulls.sum(axis=1) @ np.square(points)
            climb.step([by_centres, np.bincount(owners, by_points + (by_centres * start * spread).sum(axis=0))])
    return Optimised(np.exp(logs), centres, slopes)


def _start(
    sample: Sample, candidates: np.ndarray, weights: np.ndarray, owners: np.ndarray, count: int
) -> tuple[float, np.ndarray, list[int]]:
    """The criterion, the rescaled weights and the chosen candidates, at the best bandwidth."""
    spread = weights[owners].astype(np.float32)
    exponent = exponents(sample.points * spread, candidates * spread)
    best: tuple[float, np.ndarray, list[int]] = (-1.0, weights, [0])
    for scale in scales_to_try(exponent):
        value, chosen = _select(gaussian(exponent * float(scale**2)), sample, count)
        best = (value, weights * scale, chosen) if value > best[0] else best
    return best


def _select(features: np.ndarray, sample: Sample, count: int) -> tuple[float, list[int]]:
    """Forward selection: each is the candidate that adds most to those before it."""
    gaps, centred, shares = sample.contrast @ features, features - features.mean(axis=0), _shares(sample)
    variances = shares @ np.square(centred) + _ridge(sample)
    value, directions = 0.0, np.zeros((0, len(gaps)))
    chosen: list[int] = []
    while len(chosen) < min(count, len(gaps)):
        gains = np.square(gaps) / np.maximum(variances, _ridge(sample))
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        root = np.sqrt(max(variances[best], _ridge(sample)))
        along = ((shares * centred[:, best]) @ centred - directions[:, best] @ directions) / root
        value, gaps, variances = value + gains[best], gaps - along * gaps[best] / root, variances - along**2
        directions = np.vstack([directions, along])
    return float(value), chosen


def _moments(features: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    centred, shares = features - features.mean(axis=0), _shares(sample)
    covariance = (centred.T * shares) @ centred + _ridge(sample) * np.eye(features.shape[1])
    return sample.contrast @ features, covariance, centred, shares


def _shares(sample: Sample) -> np.ndarray:
    """Each row's weight in the variance of a gap, if the samples are alike."""
    return np.full(len(sample.points), (1 / sample.m + 1 / sample.n) / len(sample.points), sample.points.dtype)


def _ridge(sample: Sample) -> float:
    """As if one more row of the smaller side were at each location, so that none settles on a single row."""
    return 1 / min(sample.m, sample.n) ** 2
