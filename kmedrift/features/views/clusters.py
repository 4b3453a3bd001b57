"""Views within clusters of rows: their shares, and their own means and covariances (a mixture's Fisher kernel)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import (
    Change,
    Contrast,
    Family,
    Form,
    Scope,
    ViewAspect,
    ViewSet,
    centred,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.kernels.landmarks import squared_distances
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import FindingKind, KernelChoice

_SHARE = ViewAspect("cluster share", Form.SCORE, 0.2)
_RADIUS = ViewAspect("cluster radius", Form.SCORE, 0.25)
_SHAPE = ViewAspect("cluster shape", Form.KERNEL, 0.5, is_fine=True)
SIZES = (2, 4, 8, 16)
MAX_AXES = 4  # for the moments within a cluster
_ROWS_PER_CLUSTER = 30
_STEPS = 6


@dataclass(frozen=True, eq=False)
class Clusters(Family):
    coordinates: list[Score]
    axes: np.ndarray
    centres: list[np.ndarray]  # coordinates by clusters, for each clustering

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        coordinates, sample = pooled.coordinates, pooled.few
        sizes = [size for size in SIZES if size * _ROWS_PER_CLUSTER <= len(sample)]
        if len(coordinates) < 2 or not sizes:
            return
        values = evaluate(coordinates, sample)
        axes = (
            np.linalg.eigh(values @ values.T)[1].T[::-1][:MAX_AXES]
            if len(values) <= 64
            else np.zeros((0, len(values)), "float32")
        )
        yield cls(coordinates, axes, [_k_means(values, size) for size in sizes])

    def sums(self, rows: Rows) -> list[np.ndarray]:
        values = evaluate(self.coordinates, rows)
        first, second = np.triu_indices(len(self.axes))
        sums = []
        for centres in self.centres:
            distances = squared_distances(centres, values)
            nearest = distances.argmin(axis=0)
            offsets = self.axes @ values - (self.axes @ centres)[:, nearest]
            features = [
                np.ones(len(rows)),
                np.sqrt(distances.min(axis=0)),
                *offsets,
                *(offsets[first] * offsets[second]),
            ]
            cells = nearest * rows.n_blocks + rows.blocks
            size = centres.shape[1] * rows.n_blocks
            sums.append(np.concatenate([np.bincount(cells, f, size) for f in features]).reshape(-1, rows.n_blocks))
        return sums

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for centres, flat in zip(self.centres, sums, strict=True):
            size = centres.shape[1]
            features = flat.reshape(-1, size, flat.shape[1])
            counts = features[0]
            within = features[1:] - features[1:].sum(axis=2, keepdims=True) * (
                counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            )
            explain = partial(self._explain, counts)
            yield ViewSet(_SHARE, (), centred(counts, counts.sum(axis=0)), even(size), explain)
            radii = np.vstack([within[0], within[0].sum(axis=0)])
            yield ViewSet(_RADIUS, (), radii, np.append(even(size), 0.5), explain)
            if len(self.axes):
                moments = within[1:].reshape(-1, flat.shape[1])
                own = np.tile(np.eye(size, dtype="float32"), len(within) - 1)
                orders = np.repeat(np.arange(len(within) - 1) < len(self.axes), size)
                weights = np.vstack([own, orders, ~orders]).astype("float32")
                yield ViewSet(_SHAPE, (), moments, np.append(even(size), [1, 1]), explain, weights)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        counts = sums[-1][: self.centres[-1].shape[1]]
        yield Sides(counts.sum(axis=0), sides.in_batch).effect(counts)

    def kernels(self) -> Iterator[KernelChoice]:
        sizes = wording.listed([str(centres.shape[1]) for centres in self.centres], most=len(SIZES))
        yield KernelChoice(
            "fisher", names_of(self.coordinates), None, f"moments within {sizes} pooled k-means clusters"
        )

    def _explain(self, counts: np.ndarray, _: int, contrast: Contrast) -> Change:
        effect = Sides(counts.sum(axis=0), contrast.sides.in_batch).effect(counts)
        return Change(names_of(self.coordinates), FindingKind.JOINT, None, Scope.TABLE, 0.0, effect)


def _k_means(values: np.ndarray, size: int) -> np.ndarray:
    """Lloyd's steps from well-spread rows. `values` is in random order."""
    candidates = values[:, : 8 * size + 32]
    apart = squared_distances(candidates, candidates)
    chosen, nearest = [0], apart[0]
    while len(chosen) < size:
        # The candidate that brings the most others closer: an outlier helps only itself.
        chosen.append(int(np.minimum(apart, nearest).sum(axis=1).argmin()))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    centres = candidates[:, chosen]
    for _ in range(_STEPS):
        distances = squared_distances(centres, values)
        members = (distances == distances.min(axis=0)).astype("float32")
        counts = members.sum(axis=1)
        centres = np.where(counts > 0, values @ members.T / np.maximum(counts, 1), centres)
    return centres
