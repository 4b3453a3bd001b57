"""Views of a whole vector column: its mean, and the shares of its clusters, such as the topics of embeddings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.vectors import VectorAxes
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.features.views.means import linear_views
from kmedrift.stats.deviance import deviance
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

CLUSTERS = (16, 64)
_ROWS_PER_CLUSTER = 10
_CLUSTER_AXES = 64
_STEPS = 3


@dataclass(frozen=True, eq=False)
class VectorViews:
    name: str
    axes: VectorAxes
    directions: list[np.ndarray]  # for each clustering; a vector joins the direction that it lies furthest along

    @classmethod
    def fit(cls, name: str, axes: VectorAxes, sample: Rows) -> VectorViews:
        # Whitened, a small cluster stands out from the few axes that hold most of the variance.
        main = axes.variances[:_CLUSTER_AXES]
        gains = np.sqrt(main[0] / (main + 1e-3 * main[0])).astype("float32")
        whiten = axes.axes[:_CLUSTER_AXES] * gains[:, None]
        points = _unit(axes.centred(sample.vectors[name])[0] @ whiten.T)
        sizes = [size for size in CLUSTERS if size * _ROWS_PER_CLUSTER <= len(points)]
        return cls(name, axes, [_spherical_k_means(points, size) @ whiten for size in sizes])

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
        yield linear_views("vector mean", subject, rotated, self.axes.variances, partial(self._explain_mean, sums[0]))
        for counts in sums[1:]:
            explain = partial(self._explain_clusters, counts)
            yield ViewSet("vector cluster", subject, Form.CELL, counts, even(len(counts)), explain, rising=0.8)
            yield ViewSet("vector mix", subject, Form.KERNEL, counts, even(1), explain, even(len(counts))[None])

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        yield self._mean_effect(sums[0], sides)
        yield from map(sides.effect, sums[1:])

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("linear", (self.name,), None, f"plain and whitened, on {len(self.axes.axes)} pooled axes")
        for directions in self.directions:
            yield KernelChoice("delta", (self.name,), None, f"{len(directions)} pooled clusters of directions")

    def _mean_effect(self, sums: np.ndarray, sides: Sides) -> Effect:
        # The linear kernel, scaled so that vectors within twice the typical distance from the mean stay within 1.
        return sides.effect(sums / (2 * np.sqrt(self.axes.variances.sum())))

    def _explain_mean(self, sums: np.ndarray, _: int, contrast: Contrast) -> Change:
        effect = self._mean_effect(sums, contrast.sides)
        text = f"{self.name}: the mean vector moved by {2 * effect.size:.2g} times the vectors' spread"
        rows = contrast.sides.totals(contrast.sides.rows)
        strength = 2 * effect.squared * rows[0] * rows[1] / sum(rows)
        return Change((self.name,), "shift", text, Cause.COLUMN, strength, effect)

    def _explain_clusters(self, counts: np.ndarray, _: int, contrast: Contrast) -> Change | None:
        reference, batch = contrast.sides.totals(counts)
        if not (reference.any() and batch.any()):
            return None
        strengths = deviance(reference, batch, reference.sum(), batch.sum())
        before, after = (wording.percent(side[strengths.argmax()] / side.sum()) for side in (reference, batch))
        text = f"{self.name}: a cluster of similar vectors went from {before} to {after} of rows"
        return Change(
            (self.name,), "cluster", text, Cause.COLUMN, float(strengths.max()), contrast.sides.effect(counts)
        )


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
