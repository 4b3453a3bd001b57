"""Views of all columns at once: Gaussian kernels through landmarks. They see any change, up to their rank."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable, unit_variance
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

LANDMARKS = 128
MOST_COORDINATES = 512
DISTANCE_QUANTILES = (0.5, 0.1, 0.02)
_RANKS = (6, 12, 24, 48, 96)


def coordinates_of(scores: list[Score], ranked: list[int]) -> list[Score]:
    """Standardised values, whose geometry ranks would bend; normal scores where a few rows dominate the values."""
    coordinates = []
    for score in scores:
        variable = score.variable
        if score.order == 1 and isinstance(variable, NumberVariable):
            mass = variable.counts[:-1] / variable.counts[:-1].sum()
            step = variable.steps[0]
            values = unit_variance(variable.bounded(variable.bins.centres[np.searchsorted(step, step)]), mass)
            if mass @ values**4 < 6:
                score = replace(score, table=np.append(values, 0).astype("float32"))
            coordinates.append(score)
        elif score.order == 1:
            coordinates.append(replace(score, table=score.table / np.ptp(score.table)))
    kept = set(ranked[:MOST_COORDINATES])
    return [score for score in coordinates if score.index in kept]


def squared_distances(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Points by rows, from two arrays of coordinates by items."""
    distances = (-2 * points.T) @ values
    distances += np.square(points).sum(axis=0)[:, None]
    distances += np.square(values).sum(axis=0)
    return np.maximum(distances, 0, out=distances)


@dataclass(frozen=True, eq=False)
class _Width:
    bandwidth: float
    quantile: float
    means: np.ndarray
    axes: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Joint:
    coordinates: list[Score]
    landmarks: np.ndarray
    widths: list[_Width]

    @classmethod
    def fit(cls, coordinates: list[Score], sample: Rows) -> Joint | None:
        """`sample` is in random order, so its first rows are random landmarks."""
        if len(coordinates) < 2:
            return None
        values = evaluate(coordinates, sample)
        landmarks = values[:, :LANDMARKS]
        distances = squared_distances(landmarks, values)
        apart = distances[:, -256:][distances[:, -256:] > 1e-3]
        if not len(apart):
            return None
        widths: list[_Width] = []
        for quantile, squared in zip(DISTANCE_QUANTILES, np.quantile(apart, DISTANCE_QUANTILES), strict=True):
            bandwidth = float(np.sqrt(squared / 2))
            if widths and bandwidth > widths[-1].bandwidth / 1.3:
                continue  # in many dimensions, all distances are alike
            features = _gaussian(distances, bandwidth)
            means = features.mean(axis=1)
            features -= means[:, None]
            variances, axes = np.linalg.eigh(features @ features.T)
            kept = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1]
            if len(kept):
                widths.append(_Width(bandwidth, quantile, means, axes.T[kept], variances[kept]))
        return cls(coordinates, landmarks, widths) if widths else None

    def sums(self, rows: Rows) -> list[np.ndarray]:
        distances = squared_distances(self.landmarks, evaluate(self.coordinates, rows))
        counts = np.diff(rows.starts)
        sums = [rows.block_sums(_gaussian(distances, w.bandwidth)) - np.outer(w.means, counts) for w in self.widths]
        return [*sums, counts[None]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for width, landmark_sums in zip(self.widths, sums, strict=False):
            ranks = [rank for rank in _RANKS if rank < len(width.variances)] or [len(width.variances) - 1]
            weights = 1 / (1 + (width.variances[ranks, None] / width.variances) ** 2)
            explain = partial(self._explain, sums)
            yield ViewSet("joint", (), Form.KERNEL, width.axes @ landmark_sums, even(len(ranks)), explain, weights)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        gram = _gaussian(squared_distances(self.landmarks, self.landmarks), self.widths[0].bandwidth)
        nystrom = np.linalg.inv(gram + 1e-2 * np.eye(len(gram)))
        yield Sides(sums[-1][0], sides.in_batch).effect(sums[0], nystrom)

    def kernels(self) -> Iterator[KernelChoice]:
        for width in self.widths:
            how = f"{width.quantile:.0%} quantile of pooled standardised distances; {self.landmarks.shape[1]} landmarks"
            yield KernelChoice("gaussian", names_of(self.coordinates), width.bandwidth, how)

    def _explain(self, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change:
        names = names_of(self.coordinates)
        text = f"{wording.listed(names)}: their joint distribution changed, though no one of them stands out"
        return Change(names, "joint", text, Cause.TABLE, 0.0, next(self.effects(sums, contrast.sides)))


def _gaussian(squared: np.ndarray, bandwidth: float) -> np.ndarray:
    exponents = np.maximum(squared * np.float32(-0.5 / bandwidth**2), -30)  # denormal numbers are slow
    return np.exp(exponents, out=exponents)
