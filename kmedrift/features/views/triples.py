"""Views of three columns that interact: products of their scores, where the pooled rows show one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import Change, Contrast, Family, Form, Scope, ViewAspect, ViewSet, centred, even
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.stats.effect import Sides
from kmedrift.verdicts import Figures, FindingKind, KernelChoice, Measure

_TRIPLE = ViewAspect("triple", Form.SCORE, 0.3)
MAX_SCORES = 32
MAX_TRIPLES = 16
_FIT_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Triples(Family):
    """An interaction that only one side has is also in the pooled rows, at half its strength. That picks a few."""

    scores: list[Score]
    triples: np.ndarray  # three positions each

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        rank = {index: position for position, index in enumerate(pooled.ranked)}
        scores = sorted((s for s in pooled.scores if s.order == 1), key=lambda s: rank[s.index])[:MAX_SCORES]
        owners = np.array([rank[score.index] for score in scores])
        rising = owners[:, None] < owners
        triples = np.argwhere(rising[:, :, None] & rising)
        if not len(triples):
            return
        values = evaluate(scores, pooled.rows.head(_FIT_ROWS))
        moments = np.zeros((len(values),) * 3, "float32")
        for middle in range(1, len(values) - 1):
            moments[:middle, middle, middle:] = (values[:middle] * values[middle]) @ values[middle:].T
        strengths = np.square(moments[tuple(triples.T)]) / values.shape[1]
        best = np.argsort(-strengths, kind="stable")[:MAX_TRIPLES]
        if len(best := best[strengths[best] > 2 * np.log(len(triples)) + 2]):  # beyond what chance gives
            used, positions = np.unique(triples[best], return_inverse=True)
            yield cls([scores[at] for at in used], positions.reshape(-1, 3))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.block_sums(evaluate(self.scores, rows)[self.triples].prod(axis=1)), np.diff(rows.starts)[None]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        yield ViewSet(_TRIPLE, (), centred(sums[0], sums[1][0]), even(len(self.triples)), partial(self._explain, sums))

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("product", names_of(self.scores), None, "triples of pooled normal scores that interact")

    def _explain(self, sums: list[np.ndarray], view: int, contrast: Contrast) -> Change:
        sides, products = Sides(sums[1][0], contrast.sides.in_batch), sums[0][view : view + 1]
        scores = [self.scores[at] for at in self.triples[view]]
        before, after = (float(side[0]) for side in sides.means(products))
        what = "their interaction (the mean product of their standard scores) went from"
        effect = sides.effect(products / np.prod([np.abs(score.table).max() for score in scores]))
        figures = Figures(Measure.DEPENDENCE, before, after, what=what)
        return Change(names_of(scores), FindingKind.DEPENDENCE, figures, Scope.TABLE, 0.0, effect)
