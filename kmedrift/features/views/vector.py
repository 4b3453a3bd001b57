"""Views of a whole vector column: its mean, and the shares of its clusters, such as the topics of embeddings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.vectors import VectorAxes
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
from kmedrift.features.views.histogram import tail_cells
from kmedrift.features.views.means import linear_views
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.deviance import deviance
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

_MEAN = ViewAspect("vector mean", Form.KERNEL, 8.0)
_CLUSTER = ViewAspect("vector cluster", Form.CELL, 1.5, rising=0.8)
_MIX = ViewAspect("vector mix", Form.KERNEL, 1.0)
CLUSTERS = (16, 64)
_WITNESS_AXES = 128
_ROWS_PER_CLUSTER = 10
_STEPS = 3


@dataclass(frozen=True, eq=False)
class VectorViews(Family):
    name: str
    axes: VectorAxes
    directions: list[np.ndarray]  # for each clustering; a vector joins the direction that it lies furthest along

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        return (cls._of_column(name, axes, pooled.few) for name, axes in pooled.encoder.axes.items())

    @classmethod
    def _of_column(cls, name: str, axes: VectorAxes, sample: Rows) -> Self:
        points = np.nan_to_num(axes.directions(sample.vectors[name]))
        sizes = [size for size in CLUSTERS if size * _ROWS_PER_CLUSTER <= len(points)]
        return cls(name, axes, [_spherical_k_means(points, size) @ axes.whitening for size in sizes])

    def sums(self, rows: Rows) -> list[np.ndarray]:
        offsets, missing = self.axes.centred(rows.vectors[self.name])
        sums = [rows.block_sums(offsets.T)]
        for directions in self.directions:
            nearest = np.where(missing, len(directions), (offsets @ directions.T).argmax(axis=1))
            sums.append(rows.histogram(nearest, len(directions) + 1)[:-1])
        return sums

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        subject = (self.name,)
        rotated = self.axes.axes @ sums[0] / np.sqrt(self.axes.variances.sum())
        yield linear_views(_MEAN, subject, rotated, self.axes.variances, partial(self._explain_mean, sums[0]))
        for counts in sums[1:]:
            explain = partial(self._explain_clusters, counts)
            yield ViewSet(_CLUSTER, subject, counts, even(len(counts)), explain)
            yield ViewSet(_MIX, subject, counts, even(1), explain, even(len(counts))[None])

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        yield self._mean_effect(sums[0], sides)
        yield from map(sides.effect, sums[1:])

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("linear", (self.name,), None, f"plain and whitened, on {len(self.axes.axes)} pooled axes")
        for directions in self.directions:
            yield KernelChoice("delta", (self.name,), None, f"{len(directions)} pooled clusters of directions")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        """A vector's position on the main axes, the clusters that it joins, and the tails that it is in."""
        name = finding.columns[0]
        if len(finding.columns) > 1 or name not in pooled.encoder.axes:
            return
        axes = pooled.encoder.axes[name]
        directions = VectorViews._of_column(name, axes, pooled.few).directions
        tails = [np.pad(tail_cells(each.counts[:-1])[::3], ((0, 0), (0, 1))) for each in pooled.variables]

        def features(rows: Rows) -> np.ndarray:
            offsets, _ = axes.centred(rows.vectors[name])
            clusters = [np.equal.outer(range(len(each)), (each @ offsets.T).argmax(axis=0)) for each in directions]
            in_tails = [cells[:, bins] for cells, bins in zip(tails, rows.bins, strict=True)]
            return np.vstack([axes.axes[:_WITNESS_AXES] @ offsets.T / np.sqrt(axes.variances[0]), *clusters, *in_tails])

        yield Dense(features)

    def _mean_effect(self, sums: np.ndarray, sides: Sides) -> Effect:
        # The linear kernel, scaled so that vectors within twice the typical distance from the mean stay within 1.
        return sides.effect(sums / (2 * np.sqrt(self.axes.variances.sum())))

    def _explain_mean(self, sums: np.ndarray, _: int, contrast: Contrast) -> Change:
        effect = self._mean_effect(sums, contrast.sides)
        what, unit = "the mean vector moved by", "times the vectors' spread"
        figures = Figures(Measure.DISTANCE, None, 2 * effect.size, what=what, unit=unit)
        rows = contrast.sides.totals(contrast.sides.rows)
        strength = 2 * effect.squared * rows[0] * rows[1] / sum(rows)
        return Change((self.name,), FindingKind.SHIFT, figures, Scope.COLUMN, strength, effect)

    def _explain_clusters(self, counts: np.ndarray, _: int, contrast: Contrast) -> Change | None:
        reference, batch = contrast.sides.totals(counts)
        if not (reference.any() and batch.any()):
            return None
        strengths = deviance(reference, batch, reference.sum(), batch.sum())
        before, after = (float(side[strengths.argmax()]) for side in contrast.sides.means(counts))
        figures = Figures(Measure.SHARE, before, after, what="a cluster of similar vectors")
        effect = contrast.sides.effect(counts)
        return Change((self.name,), FindingKind.CLUSTER, figures, Scope.COLUMN, float(strengths.max()), effect)


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-30)


def _spherical_k_means(points: np.ndarray, size: int) -> np.ndarray:
    """Seeded by rows that are far from one another, so that a small new cluster gets a centre of its own."""
    chosen, likeness = [0], points @ points[0]
    while len(chosen) < size:
        chosen.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, points @ points[chosen[-1]])
        likeness[chosen[-1]] = 2
    centres = points[chosen]
    for _ in range(_STEPS):
        members = np.equal.outer(np.arange(size), (points @ centres.T).argmax(axis=1))
        centres = _unit(members.astype("float32") @ points)
    return centres
