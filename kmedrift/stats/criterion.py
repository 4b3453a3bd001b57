"""The power criterion of a Gaussian kernel, MMD² over its standard error, and the climb to its maximum.

Sutherland et al. (2017) and Liu et al. (2020). Points are in units of the bandwidth, and the first sample's come first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kmedrift.stats.centring import u_centred
from kmedrift.stats.held_out import contrast

_LOWEST_EXPONENT = -30.0  # smaller results would be subnormal, and slow
_LEAST_VARIANCE = 1e-14
_BATCH_ROWS = 192  # of a side, in one step
_SCAN_ROWS = 768
_MOST_AXES, _AXES_KEPT, _RIDGE = 128, 24, 1e-4
_STEPS, _RATE = 40, 0.15


@dataclass(frozen=True, eq=False)
class Sample:
    """The pooled rows of two samples."""

    points: np.ndarray
    m: int  # rows of the first

    @property
    def n(self) -> int:
        return len(self.points) - self.m

    @property
    def contrast(self) -> np.ndarray:
        return contrast(self.m, self.n).astype(self.points.dtype)

    def some(self, most: int, rng: np.random.Generator) -> Sample:
        """Up to `most` random rows of each side, or twice that in all if one side is small."""
        m = min(self.m, max(most, 2 * most - self.n))
        n = min(self.n, 2 * most - m)
        if m + n == len(self.points):
            return self
        rows = [rng.choice(self.m, m, replace=False), self.m + rng.choice(self.n, n, replace=False)]
        return Sample(self.points[np.concatenate(rows)], m)

    def scaled(self, weights: np.ndarray | float) -> Sample:
        return Sample(self.points * np.asarray(weights, self.points.dtype), self.m)


class Adam:
    """Climbs by changing the arrays in place. Each array has one step size, so its noisy entries move little."""

    def __init__(self, arrays: Sequence[np.ndarray], rates: Sequence[float]) -> None:
        self._arrays, self._rates = arrays, rates
        self._means, self._squares = [np.zeros_like(each) for each in arrays], np.zeros(len(arrays))
        self._steps = 0

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        self._steps += 1
        for i, gradient in enumerate(gradients):
            self._means[i] += 0.2 * (gradient - self._means[i])
            self._squares[i] += 0.1 * (float(np.abs(gradient).max()) ** 2 - self._squares[i])
            size = np.sqrt(self._squares[i] / (1 - 0.9**self._steps)) * (1 - 0.8**self._steps)
            self._arrays[i][...] += self._means[i] * float(self._rates[i] / (size + 1e-12))


def exponents(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """-|x - y|² / 2."""
    halves = [-0.5 * np.square(side).sum(axis=1, keepdims=True) for side in (first, second)]
    left = np.hstack([first, halves[0], np.ones_like(halves[0])])
    return left @ np.hstack([second, np.ones_like(halves[1]), halves[1]]).T


def gaussian(exponent: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    out = np.clip(exponent, _LOWEST_EXPONENT, 0, out=out)
    return np.exp(out, out=out)


def criterion_gradient(sample: Sample) -> tuple[float, np.ndarray]:
    """The criterion, and its gradient in the points."""
    points, contrast = sample.points - sample.points.mean(axis=0), sample.contrast
    matrix = exponents(points, points)
    value, slopes = _criterion(gaussian(matrix, out=matrix), sample)
    np.fill_diagonal(matrix, 0)
    # The gradient in the matrix is a sum of three outer products, so that it never has to be formed.
    level = np.full_like(slopes, 2 * (slopes @ contrast) / (len(points) * (len(points) - 1)))
    left, right = np.stack([slopes, contrast, level], 1), np.stack([contrast, slopes, np.ones_like(slopes)], 1)
    extended = np.hstack([points, np.ones_like(points[:, :1])])
    products = matrix @ (right[:, :, None] * extended[:, None]).reshape(len(points), -1)
    pulls = np.einsum("ik,ikj->ij", left, products.reshape(len(points), 3, -1))
    return value, pulls[:, :-1] - pulls[:, -1:] * points


def best_scale(sample: Sample, rng: np.random.Generator) -> float:
    """The factor on the points, the inverse of a bandwidth, that has the highest criterion."""
    sample = sample.some(_SCAN_ROWS, rng)
    centred = sample.points - sample.points.mean(axis=0)
    exponent = exponents(centred, centred)
    scales = scales_to_try(exponent)
    matrix, values = np.empty_like(exponent), []
    for scale in scales:
        np.multiply(exponent, float(scale**2), out=matrix)
        values.append(_criterion(gaussian(matrix, out=matrix), sample)[0])
    return float(scales[np.argmax(values)])


def scales_to_try(exponent: np.ndarray) -> np.ndarray:
    """From twice the median distance down to a fraction of that to a row's nearest few, in steps of 2 or less."""
    apart = np.sqrt(-2 * np.minimum(exponent[:: max(len(exponent) // 64, 1)], 0))
    apart = apart[apart > 2e-3 * apart.max()]  # the others are ties, up to rounding
    if not apart.size:
        return np.ones(1)
    near, median = np.quantile(apart, [0.01, 0.5])
    count = int(np.ceil(np.log2(8 * median / near))) + 1
    return 1 / np.geomspace(2 * median, near / 4, max(count, 6))


def learn_weights(sample: Sample, owners: np.ndarray, start: float, rng: np.random.Generator) -> np.ndarray:
    """A weight, the inverse of a bandwidth, for each column. `owners` gives each coordinate's column."""
    logs = np.full(owners.max() + 1, np.log(start))
    if len(logs) == 1:
        return np.exp(logs)
    if (suspects := _changed_alone(sample, owners)).any() and not suspects.all():
        # Among many columns, the gradient at equal weights hardly shows the few that matter.
        focus = np.where(suspects, 1, 0.5 / np.sqrt(len(owners)))
        logs = np.log(focus * best_scale(sample.scaled(focus[owners]), rng))
    climb = Adam([logs], [_RATE])
    for batch in batches(sample, _STEPS, rng):
        scaled = batch.scaled(np.exp(logs)[owners])
        gradient = criterion_gradient(scaled)[1]
        climb.step([np.bincount(owners, np.einsum("ij,ij->j", gradient, scaled.points))])
    return np.exp(logs)


def _changed_alone(sample: Sample, owners: np.ndarray) -> np.ndarray:
    """Which columns have a coordinate whose centre or spread has moved more than the largest would by chance."""
    squares, noise = np.zeros(len(owners)), 1 / sample.m + 1 / sample.n
    for feature in sample.points, np.minimum(np.square(sample.points), 9):
        gaps = sample.contrast @ (feature - feature.mean(axis=0))
        squares = np.maximum(squares, np.square(gaps) / (noise * feature.var(axis=0) + 1e-12))
    return np.bincount(owners, squares > 2 * np.log(2 * len(owners)) + 1) > 0


def value_of(sample: Sample) -> float:
    centred = sample.points - sample.points.mean(axis=0)
    return _criterion(gaussian(exponents(centred, centred)), sample)[0]


def learn_axes(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """A matrix that projects on the main axes that matter most, each with its weight.

    What breaks a relation between columns moves along an axis of little variance, which no weight of a column shows.
    """
    some = sample.some(_SCAN_ROWS, rng).points.astype(np.float64)
    centred = some - some.mean(axis=0)
    is_wide = centred.shape[1] > len(centred)
    squares, axes = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    squares, axes = np.maximum(squares[-_MOST_AXES:], 1e-9), axes[:, -_MOST_AXES:]
    axes = centred.T @ axes / np.sqrt(squares) if is_wide else axes
    axes /= np.sqrt((squares + _RIDGE * squares.max()) / len(centred))
    white = Sample(sample.points @ axes.astype(np.float32), sample.m)
    weights = learn_weights(white, np.arange(len(squares)), best_scale(white, rng), rng)
    return (axes * weights)[:, np.argsort(-weights, kind="stable")[:_AXES_KEPT]]


def null_spread(points: np.ndarray) -> float:
    """How much a Gaussian kernel's MMD² varies by chance, up to a factor that is the same for every kernel."""
    centred = points - points.mean(axis=0)
    return max(float(u_centred(gaussian(exponents(centred, centred))).std()), 1e-3)


def batches(sample: Sample, steps: int, rng: np.random.Generator) -> Iterator[Sample]:
    return (sample.some(_BATCH_ROWS, rng) for _ in range(steps))


def _criterion(matrix: np.ndarray, sample: Sample) -> tuple[float, np.ndarray]:
    """Also gives its gradient in the witness. The diagonal becomes the mean of the rest, which removes the bias."""
    size, contrast = len(matrix), sample.contrast
    np.fill_diagonal(matrix, 0)
    witness, totals = (matrix @ np.stack([contrast, np.ones_like(contrast)], axis=1)).T
    witness = witness + contrast * (totals.sum() / (size * (size - 1)))
    means = witness[: sample.m].mean(), witness[sample.m :].mean()
    errors = (witness - np.repeat(means, [sample.m, sample.n])) * contrast
    error = float(np.sqrt(4 * (errors @ errors) + _LEAST_VARIANCE))
    value = float(means[1] - means[0]) / error
    return value, contrast * (1 - (4 * value / error) * errors) / error
