"""Views of tight clumps of rows: counts in small balls, where the pooled rows are far denser than around them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable
from kmedrift.features.views.balls import Balls
from kmedrift.features.views.base import Change, Contrast, Dense, Family, Form, Lens, Scope, ViewAspect, ViewSet
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.kernels.landmarks import squared_distances
from kmedrift.rounding import rounded
from kmedrift.stats.effect import Sides
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

_CLUMP = ViewAspect("clump", Form.CELL, 0.4, rising=0.9)
CLUMPS = 6
SIZES = np.array([8, 11, 15, 20, 27, 36, 48, 64, 96])  # pooled rows in each ball
_FIT_ROWS = 4096
_ROWS_PER_SEED = 4
_GROUPS = 256
_NAMED = 3
_INNER, _OUTER = 8, 64


@dataclass(frozen=True, eq=False)
class Clumps(Family):
    coordinates: list[Score]
    balls: Balls

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        if len(pooled.coordinates) < 2 or len(pooled.rows) < 2 * SIZES[-1]:
            return
        points = evaluate(pooled.coordinates, pooled.rows.head(_FIT_ROWS))
        yield cls(pooled.coordinates, Balls.fit(_densest(points), points, SIZES))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [self.balls.counts(evaluate(self.coordinates, rows), rows), np.diff(rows.starts)[None]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        prior = np.repeat(np.arange(1, len(self.balls.radii) + 1) ** -1.5, len(SIZES))  # the tightest first
        yield ViewSet(_CLUMP, (), sums[0], prior, partial(self._explain, sums))

    def kernels(self) -> Iterator[KernelChoice]:
        how = f"balls around the {len(self.balls.radii)} tightest clumps of pooled rows"
        yield KernelChoice("delta", names_of(self.coordinates), None, how)

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        if finding.kind is FindingKind.JOINT:
            yield from (Dense(each._depths) for each in Clumps.fit(pooled))

    def _depths(self, rows: Rows) -> np.ndarray:
        return self.balls.depths(evaluate(self.coordinates, rows))

    def _explain(self, sums: list[np.ndarray], ball: int, contrast: Contrast) -> Change:
        sides, counts = Sides(sums[1][0], contrast.sides.in_batch), sums[0][ball : ball + 1]
        before, after = (float(side[0]) for side in sides.means(counts))
        centre = self.balls.centres[:, ball // len(SIZES)]
        oddest = [(self.coordinates[at], centre[at]) for at in np.argsort(-np.abs(centre), kind="stable")]
        near = [
            f"{score.variable.name} = {wording.amounts([value], score.variable.unit, digits=2)[0]}"
            for score, place in oddest
            if isinstance(score.variable, NumberVariable) and not score.variable.aspect
            for value in [float(rounded(score.variable.centres[np.abs(score.table[:-1] - place).argmin()], 2))]
        ][:_NAMED]
        what = "a clump of similar rows" + (f", near {wording.listed(near)}" if near else "")
        columns, figures = names_of(score for score, _ in oddest), Figures(Measure.SHARE, before, after, what=what)
        return Change(columns, FindingKind.JOINT, figures, Scope.TABLE, 0.0, sides.effect(counts))


def _densest(points: np.ndarray) -> np.ndarray:
    """Centres of the places where a row's 8th neighbour is nearest, against its 64th. `points` is in random order."""
    count = points.shape[1]
    seeds = points[:, : max(count // _ROWS_PER_SEED, _GROUPS)]
    apart = squared_distances(points[:, : count - count % min(_GROUPS, count)], seeds)
    # The nearest row of each group stands for it: near neighbours seldom share a group, and sorting is costly.
    nearest = np.sort(apart.reshape(-1, min(_GROUPS, count), seeds.shape[1]).min(axis=0).T, axis=1) + 1e-3
    tightness = nearest[:, _OUTER] / nearest[:, 1 : _INNER + 1].mean(axis=1)
    centres: list[np.ndarray] = []
    while len(centres) < CLUMPS and tightness.max() > 0:
        seed = int(tightness.argmax())
        centre = seeds[:, seed : seed + 1]
        for size in _INNER, 2 * _INNER:
            distances = squared_distances(centre, points)[0]
            centre = points[:, np.argpartition(distances, size)[:size]].mean(axis=1, keepdims=True)
        tightness[distances[: len(tightness)] <= np.partition(distances, _OUTER)[_OUTER]] = tightness[seed] = 0
        centres.append(centre)
    return np.hstack(centres)
