"""Views of all columns at once: Gaussian kernels through landmarks. They see any change, up to their rank."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import (
    Change,
    Contrast,
    Dense,
    Family,
    Form,
    Lens,
    Scope,
    ViewAspect,
    ViewSet,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.kernels.landmarks import gaussian, similarities, squared_distances
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import Finding, FindingKind, KernelChoice

_JOINT = ViewAspect("joint", Form.KERNEL, 0.5, is_fine=True)
LANDMARKS = 128
_FEW_COORDINATES = 8  # with more, no affordable number of landmarks resolves fine structure, and half as many do
DISTANCE_QUANTILES = (0.5, 0.1, 0.02)
_RANKS = (6, 12, 24, 48, 96)
_WITNESS_LANDMARKS = 96
_MAX_TO_MULTIPLY = 24


@dataclass(frozen=True, eq=False)
class _Width:
    bandwidth: float
    quantile: float
    means: np.ndarray
    axes: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Joint(Family):
    coordinates: list[Score]
    landmarks: np.ndarray
    widths: list[_Width]

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        """The rows are in random order, so the first are random landmarks."""
        if len(pooled.coordinates) < 2:
            return
        values = evaluate(pooled.coordinates, pooled.few)
        landmarks = values[:, : LANDMARKS if len(values) <= _FEW_COORDINATES else LANDMARKS // 2]
        distances = squared_distances(landmarks, values)
        apart = distances[:, -256:][distances[:, -256:] > 1e-3]
        if not len(apart):
            return
        widths: list[_Width] = []
        for quantile, squared in zip(DISTANCE_QUANTILES, np.quantile(apart, DISTANCE_QUANTILES), strict=True):
            bandwidth = float(np.sqrt(squared / 2))
            if widths and bandwidth > widths[-1].bandwidth / 1.3:
                continue  # in many dimensions, all distances are alike
            features = gaussian(distances, bandwidth)
            means = features.mean(axis=1)
            features -= means[:, None]
            variances, axes = np.linalg.eigh(features @ features.T)
            kept = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1]
            if len(kept):
                widths.append(_Width(bandwidth, quantile, means, axes.T[kept], variances[kept]))
        if widths:
            yield cls(pooled.coordinates, landmarks, widths)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        distances = squared_distances(self.landmarks, evaluate(self.coordinates, rows))
        counts = np.diff(rows.starts)
        sums = [rows.block_sums(gaussian(distances, w.bandwidth)) - np.outer(w.means, counts) for w in self.widths]
        return [*sums, counts[None]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for width, landmark_sums in zip(self.widths, sums, strict=False):
            ranks = [rank for rank in _RANKS if rank < len(width.variances)] or [len(width.variances) - 1]
            weights = 1 / (1 + (width.variances[ranks, None] / width.variances) ** 2)
            explain = partial(self._explain, sums)
            yield ViewSet(_JOINT, (), width.axes @ landmark_sums, even(len(ranks)), explain, weights)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        gram = similarities(self.landmarks, self.landmarks, self.widths[0].bandwidth)
        nystrom = np.linalg.inv(gram + 1e-2 * np.eye(len(gram)))
        yield Sides(sums[-1][0], sides.in_batch).effect(sums[0], nystrom)

    def kernels(self) -> Iterator[KernelChoice]:
        for width in self.widths:
            how = f"{width.quantile:.0%} quantile of pooled standardised distances; {self.landmarks.shape[1]} landmarks"
            yield KernelChoice("gaussian", names_of(self.coordinates), width.bandwidth, how)

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        if len(finding.columns) > 1 and finding.kind not in (FindingKind.RELATION, FindingKind.NULLS):
            yield joint_lens(pooled)

    def _explain(self, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change:
        effect = next(self.effects(sums, contrast.sides))
        return Change(names_of(self.coordinates), FindingKind.JOINT, None, Scope.TABLE, 0.0, effect)


def joint_lens(pooled: Pooled) -> Dense:
    """Each column's scores and nulls, the scores' products, and Gaussian bumps of two widths around random rows."""
    scores, variables = pooled.scores, pooled.variables
    first = [position for position, score in enumerate(scores) if score.order == 1]
    factors = np.array(first[:_MAX_TO_MULTIPLY] if len(scores) > 8 else range(len(scores)), int)
    left, right = (factors[side] for side in np.triu_indices(len(factors), 1))
    landmarks = evaluate(scores, pooled.few)[first, :_WITNESS_LANDMARKS]
    apart = squared_distances(landmarks, landmarks)
    bandwidths = np.sqrt(np.quantile(apart[apart > 1e-3], (0.02, 0.2)) / 2) if (apart > 1e-3).any() else ()

    def features(rows: Rows) -> np.ndarray:
        values = evaluate(scores, rows)
        distances = squared_distances(landmarks, values[first])
        nulls = [bins == len(each.counts) - 1 for bins, each in zip(rows.bins, variables, strict=True)]
        return np.vstack([values, values[left] * values[right], *nulls, *(gaussian(distances, h) for h in bandwidths)])

    return Dense(features)
