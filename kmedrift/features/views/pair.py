"""Views of two columns at once: products of their scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, mid_ranks
from kmedrift.features.views.base import (
    Binned,
    Change,
    Contrast,
    Family,
    Form,
    Lens,
    Scope,
    ViewAspect,
    ViewSet,
    even,
    tilted,
)
from kmedrift.features.views.histogram import MAX_WITNESS_LEVELS
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

MAX_SCORES = 200
MAX_WITH_SQUARES = 64
_ASPECTS = {  # by the sum of the two scores' orders
    2: ViewAspect("correlation", Form.SCORE, 0.7),
    3: ViewAspect("curvature", Form.SCORE, 0.25),
    4: ViewAspect("joint spread", Form.SCORE, 0.4),
}
_ALL_CORRELATIONS = ViewAspect("all correlations", Form.KERNEL, 0.1)


@dataclass(frozen=True, eq=False)
class Pairs(Family):
    scores: list[Score]
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        """Pairs grow with the square of the columns, so in a wide table only the most dependent ones take part."""
        scores = pooled.scores
        if len(scores) > MAX_WITH_SQUARES:
            rank = {index: position for position, index in enumerate(pooled.ranked)}
            scores = sorted((s for s in scores if s.order == 1), key=lambda s: rank[s.index])[:MAX_SCORES]
        owners = np.array([score.index for score in scores])
        first, second = np.nonzero(np.triu(owners[:, None] != owners))
        if len(first):
            yield cls(scores, first, second)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        values = evaluate(self.scores, rows)
        return [rows.block_products(values, self.first * len(values) + self.second), rows.block_sums(values)]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        orders = np.array([score.order for score in self.scores])
        # A pair of columns has the same prior however many levels they have.
        shares = np.array(
            [1 / sum(o.index == s.index and o.order == s.order for o in self.scores) for s in self.scores]
        )
        for order, aspect in _ASPECTS.items():
            pairs = np.flatnonzero(orders[self.first] + orders[self.second] == order)
            if len(pairs):
                prior = shares[self.first[pairs]] * shares[self.second[pairs]]
                products = sums[0][pairs]
                totals = products.sum(axis=1)
                scatter = np.einsum("pb,pb->p", products, products) - totals**2 / products.shape[1]
                dependence = totals / np.sqrt(np.abs(scatter) + 1e-9)
                yield ViewSet(aspect, (), products, tilted(prior, dependence), partial(self._explain, pairs, sums))
                if order == 2 and len(pairs) > 2:
                    weights = prior[None].astype("float32")
                    explain = partial(self._explain_all, pairs, sums)
                    yield ViewSet(_ALL_CORRELATIONS, (), products, even(1), explain, weights)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        reference, batch = sides.means(sums[0])
        yield self._effect(int(np.abs(batch - reference).argmax()), sums[0], sides)

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("product", names_of(self.scores), None, "products of pooled normal scores and common levels")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        """Each frequent combination of a level with another level, or with an eighth of a number's range."""
        pair = pooled.variables[:2]
        is_of_two = len(finding.columns) == 2 or finding.kind is FindingKind.RELATION
        if not is_of_two or len(pair) < 2 or not any(isinstance(each, LevelVariable) for each in pair):
            return
        coarse = [
            np.arange(len(each.counts)) if isinstance(each, LevelVariable) else (8 * mid_ranks(each.counts)).astype(int)
            for each in pair
        ]

        def codes(rows: Rows) -> np.ndarray:
            return coarse[0][rows.bins[0]] * (coarse[1].max() + 1) + coarse[1][rows.bins[1]]

        distinct, counts = np.unique(codes(pooled.rows), return_counts=True)
        kept = np.argsort(-counts, kind="stable")[: min(MAX_WITNESS_LEVELS, (counts > 3).sum())]
        frequent = pd.Index(distinct[kept])
        yield Binned(lambda rows: frequent.get_indexer(codes(rows)) + 1, np.eye(len(frequent) + 1))

    def _effect(self, pair: int, products: np.ndarray, sides: Sides) -> Effect:
        bound = np.prod([np.abs(self.scores[side[pair]].table).max() for side in (self.first, self.second)])
        return sides.effect(products[pair : pair + 1] / bound)

    def _explain(self, pairs: np.ndarray, sums: list[np.ndarray], view: int, contrast: Contrast) -> Change:
        pair, sides = pairs[view], contrast.sides
        both = [self.first[pair], self.second[pair]]
        products, means = sides.means(sums[0][pair]), sides.means(sums[1][both])
        covariances = [float(np.clip(products[side] - means[side].prod(), -1, 1)) for side in (0, 1)]
        scores, rows = [self.scores[position] for position in both], sides.totals(sides.rows)
        strength = (covariances[1] - covariances[0]) ** 2 * rows[0] * rows[1] / sum(rows) / 2
        figures = None
        if all(score.order == 1 and score.level is None for score in scores):
            before, after = (_correlation(scores, covariances[side], contrast.sample(side)) for side in (0, 1))
            what = " with ".join(
                f"its {each.variable.aspect}" if each.variable.aspect else each.variable.name for each in scores
            )
            what = f"correlation of {what}" if any(each.variable.aspect for each in scores) else "correlation"
            figures = Figures(Measure.DEPENDENCE, before, after, what=what)
        effect = self._effect(pair, sums[0], sides)
        return Change(names_of(scores), FindingKind.DEPENDENCE, figures, Scope.PAIR, strength, effect)

    def _explain_all(self, pairs: np.ndarray, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change:
        """Many changed a little. The one that changed most stands for them."""
        reference, batch = contrast.sides.means(products := sums[0][pairs])
        most = self._explain(pairs, sums, int(np.abs(batch - reference).argmax()), contrast)
        figures = most.figures and replace(most.figures, what=f"as one of many that moved, {most.figures.what}")
        effect = contrast.sides.effect(products / (9 * np.sqrt(len(products))))
        return replace(most, figures=figures, cause=Scope.TABLE, strength=0.0, effect=effect)


def _correlation(scores: list[Score], covariance: float, sample: Rows) -> float:
    """Of the normal scores, where neither is null. The `covariance` of all rows corrects the sample's error."""
    values = evaluate(scores, sample).astype("float64")
    known = np.all([sample.bins[each.index] < len(each.table) - 1 for each in scores], axis=0)
    if known.sum() < 3 or not (spreads := values[:, known].std(axis=1).prod()):
        return 0.0
    error = (np.cov(values, bias=True)[0, 1] - covariance) / known.mean()
    return float(np.clip((np.cov(values[:, known], bias=True)[0, 1] - error) / spreads, -1, 1))
