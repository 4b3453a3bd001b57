"""Views of two columns at once: products of their scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

MOST_SCORES = 200
MOST_WITH_SQUARES = 64
_ASPECTS = {2: "correlation", 3: "curvature", 4: "joint spread"}  # by the sum of the two scores' orders


@dataclass(frozen=True, eq=False)
class Pairs:
    scores: list[Score]
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def fit(cls, scores: list[Score], ranked: list[int]) -> Pairs | None:
        """Pairs grow with the square of the columns, so in a wide table only the most dependent ones take part."""
        if len(scores) > MOST_WITH_SQUARES:
            rank = {index: position for position, index in enumerate(ranked)}
            scores = sorted((s for s in scores if s.order == 1), key=lambda s: rank[s.index])[:MOST_SCORES]
        owners = np.array([score.index for score in scores])
        first, second = np.nonzero(np.triu(owners[:, None] != owners))
        return cls(scores, first, second) if len(first) else None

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
                yield ViewSet(aspect, (), Form.SCORE, products, prior, partial(self._explain, pairs, sums))
                if order == 2 and len(pairs) > 2:
                    weights = prior[None].astype("float32")
                    explain = partial(self._explain_all, products)
                    yield ViewSet("all correlations", (), Form.KERNEL, products, even(1), explain, weights)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        reference, batch = sides.means(sums[0])
        yield self._effect(int(np.abs(batch - reference).argmax()), sums[0], sides)

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("product", names_of(self.scores), None, "products of pooled normal scores and common levels")

    def _effect(self, pair: int, products: np.ndarray, sides: Sides) -> Effect:
        bound = np.prod([np.abs(self.scores[side[pair]].table).max() for side in (self.first, self.second)])
        return sides.effect(products[pair : pair + 1] / bound)

    def _explain(self, pairs: np.ndarray, sums: list[np.ndarray], view: int, contrast: Contrast) -> Change:
        pair, sides = pairs[view], contrast.sides
        both = [self.first[pair], self.second[pair]]
        products, means = sides.means(sums[0][pair]), sides.means(sums[1][both])
        before, after = (float(np.clip(products[side] - means[side].prod(), -1, 1)) for side in (0, 1))
        a, b = (self.scores[position] for position in both)
        text = f"{_subject(a)} and {_subject(b)}: correlation {before:.2f} to {after:.2f}"
        rows = sides.totals(sides.rows)
        strength = (after - before) ** 2 * rows[0] * rows[1] / sum(rows) / 2
        columns = tuple(dict.fromkeys([a.variable.name, b.variable.name]))
        return Change(columns, "dependence", text, Cause.PAIR, strength, self._effect(pair, sums[0], sides))

    def _explain_all(self, products: np.ndarray, _: int, contrast: Contrast) -> Change:
        text = f"the correlations among {wording.listed(names_of(self.scores))} changed, each a little"
        effect = contrast.sides.effect(products / (9 * np.sqrt(len(products))))
        return Change(names_of(self.scores), "dependence", text, Cause.TABLE, 0.0, effect)


def _subject(score: Score) -> str:
    variable = score.variable
    if score.level is not None:
        return f"{variable.name} = {wording.short(score.level)}"
    name = f"{variable.name} ({aspect})" if (aspect := getattr(variable, "aspect", None)) else variable.name
    return name if score.order == 1 else f"the spread of {name}"
