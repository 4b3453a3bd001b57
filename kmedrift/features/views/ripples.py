"""Views of fine structure in two numbers at once: products of cosines of their ranks. For tables of few columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable, Variable, rank_cosines
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

MOST_VARIABLES = 6
WAVES = 7
_FREQUENCIES = np.hypot(*np.meshgrid(np.arange(1, WAVES + 1), np.arange(1, WAVES + 1))).ravel()
_KERNELS = np.stack([np.exp(-((_FREQUENCIES / top) ** 6)) for top in (4, 6, 8)]).astype("float32")


@dataclass(frozen=True, eq=False)
class Ripples:
    waves: list[Score]  # WAVES for each variable

    @classmethod
    def fit(cls, variables: list[Variable]) -> Ripples | None:
        varying = sum(np.count_nonzero(variable.counts[:-1]) > 1 for variable in variables)
        waves = [
            Score(index, variable, np.append(table, np.float32(0)), order)
            for index, variable in enumerate(variables if varying <= MOST_VARIABLES else ())
            if isinstance(variable, NumberVariable) and np.count_nonzero(variable.steps[1]) >= 2 * WAVES
            for order, table in enumerate(rank_cosines(variable.steps[1], WAVES)[:, variable.steps[0]], 1)
        ]
        return cls(waves) if len(waves) > WAVES else None

    def sums(self, rows: Rows) -> list[np.ndarray]:
        position = np.arange(len(self.waves)).reshape(-1, WAVES)
        pairs = np.stack([np.add.outer(a * len(self.waves), b).ravel() for a, b in combinations(position, 2)])
        return np.split(rows.block_products(evaluate(self.waves, rows), pairs.ravel()), len(pairs))

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for pair, products in zip(combinations(self.waves[::WAVES], 2), sums, strict=True):
            explain = partial(_explain, names_of(pair), products)
            yield ViewSet("ripples", (), Form.KERNEL, products, even(len(_KERNELS)), explain, _KERNELS)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        return (sides.effect(products / WAVES) for products in sums)

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("product", names_of(self.waves), None, f"products of {WAVES} cosines of pooled ranks")


def _explain(names: tuple[str, ...], products: np.ndarray, _: int, contrast: Contrast) -> Change:
    text = f"{' and '.join(names)}: some combinations of their values became more common, and others less"
    return Change(names, "dependence", text, Cause.PAIR, 0.0, contrast.sides.effect(products / WAVES))
