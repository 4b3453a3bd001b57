"""Views of the near neighbours of many modes of a vector column. A small new topic is one, but seldom a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.vectors import VectorAxes
from kmedrift.features.views.balls import Balls
from kmedrift.features.views.base import Change, Contrast, Dense, Family, Form, Lens, Scope, ViewAspect, ViewSet, even
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.effect import Sides
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

_NEIGHBOURHOOD = ViewAspect("neighbourhood", Form.CELL, 4.0, rising=0.9)
MODES = 192
SIZES = np.array([12, 20, 32, 50, 80])  # pooled rows in each ball
_NEIGHBOURS, _STEPS = 20, 3
_FIT_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Neighbourhoods(Family):
    name: str
    axes: VectorAxes
    balls: Balls

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        rows = pooled.rows.head(_FIT_ROWS)
        for name, axes in pooled.encoder.axes.items():
            points = axes.directions(rows.vectors[name])
            points = points[~np.isnan(points[:, 0])]
            if len(points) > 4 * SIZES[-1]:
                yield cls(name, axes, Balls.fit(_modes(points).T, points.T, SIZES))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        points = self.axes.directions(rows.vectors[self.name]).T
        return [self.balls.counts(points, rows), np.diff(rows.starts)[None]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        yield ViewSet(_NEIGHBOURHOOD, (self.name,), sums[0], even(len(self.balls)), partial(self._explain, sums))

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("delta", (self.name,), None, f"balls around {len(self.balls.radii)} pooled modes")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        if finding.kind is FindingKind.CLUSTER:
            yield from (Dense(each._depths) for each in Neighbourhoods.fit(pooled))

    def _depths(self, rows: Rows) -> np.ndarray:
        return self.balls.depths(self.axes.directions(rows.vectors[self.name]).T)

    def _explain(self, sums: list[np.ndarray], ball: int, contrast: Contrast) -> Change:
        sides, counts = Sides(sums[1][0], contrast.sides.in_batch), sums[0][ball : ball + 1]
        before, after = (float(side[0]) for side in sides.means(counts))
        figures = Figures(Measure.SHARE, before, after, what="a cluster of similar vectors")
        strength = float(sides.deviance(counts)[0])
        return Change((self.name,), FindingKind.CLUSTER, figures, Scope.COLUMN, strength, sides.effect(counts))


def _modes(points: np.ndarray) -> np.ndarray:
    """Mean shift on the sphere, from the first rows, which are random: each moves to the mean of its neighbours."""
    centres = points[:MODES]
    for _ in range(_STEPS):
        likeness = centres @ points.T
        least = np.partition(likeness, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS, None]
        centres = (likeness >= least).astype("float32") @ points
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-30)
    return centres
