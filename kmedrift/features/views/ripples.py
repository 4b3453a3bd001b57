"""Views of fine structure in two numbers at once: products of cosines of their ranks. For tables of few columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable, rank_cosines
from kmedrift.features.views.base import (
    Change,
    Contrast,
    Family,
    Form,
    Scope,
    ViewAspect,
    ViewSet,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate, names_of
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import FindingKind, KernelChoice

_RIPPLES = ViewAspect("ripples", Form.KERNEL, 0.8, is_fine=True)
MAX_VARIABLES = 6
WAVES = 7
_FREQUENCIES = np.hypot(*np.meshgrid(np.arange(1, WAVES + 1), np.arange(1, WAVES + 1))).ravel()
_KERNELS = np.stack([np.exp(-((_FREQUENCIES / top) ** 6)) for top in (4, 6, 8)]).astype("float32")


@dataclass(frozen=True, eq=False)
class Ripples(Family):
    waves: list[Score]  # WAVES for each variable

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        variables = {index: each for index, each in enumerate(pooled.variables) if not each.is_form}
        varying = sum(np.count_nonzero(variable.counts[:-1]) > 1 for variable in variables.values())
        waves = [
            Score(index, variable, np.append(table, np.float32(0)), order)
            for index, variable in (variables.items() if varying <= MAX_VARIABLES else ())
            if isinstance(variable, NumberVariable) and np.count_nonzero(variable.steps[1]) >= 2 * WAVES
            for order, table in enumerate(rank_cosines(variable.steps[1], WAVES)[:, variable.steps[0]], 1)
        ]
        if len(waves) > WAVES:
            yield cls(waves)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        position = np.arange(len(self.waves)).reshape(-1, WAVES)
        pairs = np.stack([np.add.outer(a * len(self.waves), b).ravel() for a, b in combinations(position, 2)])
        return np.split(rows.block_products(evaluate(self.waves, rows), pairs.ravel()), len(pairs))

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for pair, products in zip(combinations(self.waves[::WAVES], 2), sums, strict=True):
            explain = partial(_explain, names_of(pair), products)
            yield ViewSet(_RIPPLES, (), products, even(len(_KERNELS)), explain, _KERNELS)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        return (sides.effect(products / WAVES) for products in sums)

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("product", names_of(self.waves), None, f"products of {WAVES} cosines of pooled ranks")


def _explain(names: tuple[str, ...], products: np.ndarray, _: int, contrast: Contrast) -> Change:
    return Change(names, FindingKind.DEPENDENCE, None, Scope.PAIR, 0.0, contrast.sides.effect(products / WAVES))
